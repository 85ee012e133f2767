"""Whether units get more of their own side than the other units get of it, by dealing the sides among the units."""

from itertools import permutations
from math import factorial

import numpy as np

from skewscope.stats.arrays import Floats, Ints, divide
from skewscope.stats.intervals import Interval, t_quantile

MOST_ENUMERATED, RESAMPLES = 40_320, 9_999  # all orders of eight units
_TIE = 1e-12


def own_and_others(shares: Floats, side: Ints) -> tuple[float, float]:
    """The mean share of a unit's own side, and of that side for the units that do not have it.

    `shares` is units × sides, and a unit with no side has the code after the last.
    """
    member = side[:, None] == np.arange(shares.shape[1])
    size = member.sum(0)
    others = divide((shares * ~member).sum(0), len(side) - size, 0)
    return float(divide((shares * member).sum(), size.sum())), float(divide(others @ size, size.sum()))


def own_side_test(shares: Floats, side: Ints, seed: int) -> tuple[Interval, float]:
    """The difference of `own_and_others` with jackknife bounds, and its one-sided permutation p."""
    n, sides = shares.shape
    if factorial(min(n, 20)) <= MOST_ENUMERATED:
        orders = np.array(list(permutations(range(n))))
    else:
        orders = np.tile(np.arange(n), (RESAMPLES + 1, 1))
        np.random.default_rng(seed).permuted(orders[1:], axis=1, out=orders[1:])
    # The difference is a constant plus the units' own shares, each weighted by the size of its side.
    weight = np.append(divide(n, n - np.bincount(side, minlength=sides + 1)[:sides], 0), 0)
    statistic = (np.column_stack([shares, np.zeros(n)]) * weight)[orders, side].sum(1)
    difference = np.subtract(*own_and_others(shares, side))
    without = np.array(
        [np.subtract(*own_and_others(np.delete(shares, at, 0), np.delete(side, at))) for at in range(n)]
    )
    # With fewer than two units left on different sides, nothing is known of the spread.
    half_width = t_quantile(n - 2) * np.sqrt((n - 1) * without.var()) if _has_spread(side, sides) else 2
    bounds = np.clip([difference - half_width, difference + half_width], -1, 1)
    return Interval(difference, *bounds), float(np.mean(statistic >= statistic[0] - _TIE))


def _has_spread(side: Ints, sides: int) -> bool:
    """Whether some unit has a side, and some other lacks it, whichever unit is left out."""
    return bool((side < sides).sum() > 1 and len(side) - np.bincount(side).max() > 1)
