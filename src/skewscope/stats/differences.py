"""The difference of two independent shares."""

import numpy as np
from numpy.typing import ArrayLike

from skewscope.stats.arrays import Floats, divide
from skewscope.stats.intervals import LEVEL, Interval, t_quantile


def difference_interval(
    hits: ArrayLike, size: ArrayLike, other_hits: ArrayLike, other_size: ArrayLike, *, level: float = LEVEL
) -> Interval:
    """Newcombe's (1998) hybrid score bounds, which keep their width at shares of 0 and 1. NaN for no trials."""
    z = float(t_quantile(np.inf, level))
    (share, below, above), (other, other_below, other_above) = (
        _wilson(hits, size, z),
        _wilson(other_hits, other_size, z),
    )
    difference = share - other
    return Interval(
        difference, difference - np.hypot(below, other_above), difference + np.hypot(above, other_below)
    )


def _wilson(hits: ArrayLike, size: ArrayLike, z: float) -> tuple[Floats, Floats, Floats]:
    """The share, and how far its interval reaches below and above it."""
    share, size = divide(hits, size), np.asarray(size, float)
    centre = (share * size + z**2 / 2) / (size + z**2)
    reach = z * np.sqrt(size * share * (1 - share) + z**2 / 4) / (size + z**2)
    return share, share - centre + reach, centre + reach - share
