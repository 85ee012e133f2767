"""Confidence intervals for shares and means."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skewscope.stats.arrays import Floats, divide

ALPHA = 0.05  # the conventional chance of a false finding, for every test
LEVEL = 1 - ALPHA  # of every interval


@dataclass(frozen=True, slots=True)
class Interval:
    estimate: Floats
    low: Floats
    high: Floats


def t_quantile(freedom: ArrayLike, level: float = LEVEL) -> Floats:
    """The two-sided critical value of Student's t; infinite without a degree of freedom."""
    from scipy import special  # slow to import, and many who need `Interval` never come here

    freedom = np.asarray(freedom, dtype=float)
    return np.where(freedom > 0, special.stdtrit(freedom, (1 + level) / 2), np.inf)


def clopper_pearson(hits: ArrayLike, trials: ArrayLike, *, level: float = LEVEL) -> Interval:
    """Exact binomial bounds. The counts need not be whole, and no trials give 0 to 1."""
    from scipy import special

    hits, trials = np.broadcast_arrays(np.asarray(hits, dtype=float), np.asarray(trials, dtype=float))
    tail, misses = (1 - level) / 2, trials - hits
    low = special.betaincinv(hits, misses + 1, tail, out=np.zeros(hits.shape), where=hits > 0)
    high = special.betaincinv(hits + 1, misses, 1 - tail, out=np.ones(hits.shape), where=misses > 0)
    return Interval(divide(hits, trials), low, high)


def mean_interval(values: ArrayLike, *, axis: int = 0, level: float = LEVEL) -> Interval:
    """Student's bounds for the mean of independent `values`; unbounded when there is only one."""
    values = np.asarray(values, dtype=float)
    n, mean = values.shape[axis], values.mean(axis)
    half_width = t_quantile(n - 1, level) * values.std(axis, ddof=1) / np.sqrt(n) if n > 1 else np.inf
    return Interval(mean, mean - half_width, mean + half_width)


def percentile_interval(estimate: ArrayLike, resamples: ArrayLike, *, level: float = LEVEL) -> Interval:
    """Bootstrap bounds from `resamples`, one along each index of the first axis."""
    low, high = np.quantile(np.asarray(resamples, dtype=float), [(1 - level) / 2, (1 + level) / 2], axis=0)
    return Interval(np.asarray(estimate, dtype=float), low, high)
