"""The difference of two independent shares."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from skewscope.stats.arrays import Floats, divide
from skewscope.stats.intervals import LEVEL, Interval

Z = NormalDist().inv_cdf((1 + LEVEL) / 2)


def difference_interval(
    hits: ArrayLike, size: ArrayLike, other_hits: ArrayLike, other_size: ArrayLike
) -> Interval:
    """Newcombe's (1998) hybrid score bounds, which have width at shares of 0 and 1. NaN for no trials."""
    share, below, above = _wilson(hits, size)
    other, other_below, other_above = _wilson(other_hits, other_size)
    gap = share - other
    return Interval(gap, gap - np.hypot(below, other_above), gap + np.hypot(above, other_below))


def _wilson(hits: ArrayLike, size: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The share, and how far its interval reaches below and above it."""
    share, size = divide(hits, size), np.asarray(size, float)
    centre = (share * size + Z**2 / 2) / (size + Z**2)
    half_width = Z * np.sqrt(size * share * (1 - share) + Z**2 / 4) / (size + Z**2)
    return share, share - centre + half_width, centre + half_width - share
