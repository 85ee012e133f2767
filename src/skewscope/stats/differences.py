"""The difference of two independent shares."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from skewscope.stats.arrays import Floats, divide
from skewscope.stats.intervals import LEVEL, Interval

Z = NormalDist().inv_cdf((1 + LEVEL) / 2)


def difference_interval(
    hits: ArrayLike, size: ArrayLike, other_hits: ArrayLike, other_size: ArrayLike, *, level: float = LEVEL
) -> Interval:
    """Newcombe's (1998) hybrid score bounds, which have width at shares of 0 and 1. NaN for no trials."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    share, below, above = _wilson(hits, size, z)
    other, other_below, other_above = _wilson(other_hits, other_size, z)
    gap = share - other
    return Interval(gap, gap - np.hypot(below, other_above), gap + np.hypot(above, other_below))


def standardised_gap(
    mix: Floats, share: Floats, size: Floats, other_share: Floats, other_size: Floats
) -> tuple[Floats, Interval, Floats]:
    """A share, its gap to another population's in the same strata (the last axis), and a two-sided p.

    Strata count by `mix`, and not at all where the other population has nobody. The variance in each is
    that of the two samples pooled, with one hit and one miss added so that it is never zero.
    """
    from scipy import special

    mix = mix * (other_size > 0)
    mix = divide(mix, mix.sum(-1, keepdims=True))
    pooled = (share * size + other_share * other_size + 1) / (size + other_size + 2)
    variance = pooled * (1 - pooled) * (divide(1, size, 0) + divide(1, other_size, 0))
    gap, error = (mix * (share - other_share)).sum(-1), np.sqrt((mix**2 * variance).sum(-1))
    p = 2 * special.ndtr(-np.abs(gap) / error)
    return (mix * share).sum(-1), Interval(gap, gap - Z * error, gap + Z * error), p


def _wilson(hits: ArrayLike, size: ArrayLike, z: float) -> tuple[Floats, Floats, Floats]:
    """The share, and how far its interval extends below and above it."""
    share, size = divide(hits, size), np.asarray(size, float)
    centre = (share * size + z**2 / 2) / (size + z**2)
    half_width = z * np.sqrt(size * share * (1 - share) + z**2 / 4) / (size + z**2)
    return share, share - centre + half_width, centre + half_width - share
