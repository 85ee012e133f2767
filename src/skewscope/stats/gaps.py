"""The gap between the means of two independent samples."""

from typing import NamedTuple

import numpy as np

from skewscope.stats.arrays import Floats, divide
from skewscope.stats.differences import difference_interval
from skewscope.stats.intervals import Interval, t_quantile
from skewscope.stats.ratios import ratio_p
from skewscope.stats.weights import kish_size

TINY = np.finfo(float).tiny ** 0.25  # added to a variance, so that two samples without any can be compared


class Moments(NamedTuple):
    """Of one sample, or of one for each element. `variance` is the unbiased one."""

    size: Floats
    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "Moments":
        """The size is the effective one: Kish's, or less where the weights go with the values."""
        mean = np.average(values, weights=weights)
        squares, size = np.square(values - mean), kish_size(weights.sum(), weights @ weights)
        spread = np.average(squares, weights=weights)
        size = np.minimum(size, divide(spread * weights.sum() ** 2, squares @ weights**2, np.inf).round(9))
        return cls(size, np.asarray(mean), divide(spread * size, size - 1, 0))


def mean_gap(a: Moments, b: Moments) -> tuple[Interval, Floats]:
    """The interval of a's mean less b's, and its two-sided p. A sample of one gives no bounds.

    It is the wider of Welch's and Student's, because a small sample often misses the tail of a skewed
    value, and then Welch's is too narrow.
    """
    from scipy import special

    gap, enough = np.asarray(a.mean - b.mean), np.minimum(a.size, b.size) >= 2
    n, m = np.maximum(a.size, 2), np.maximum(b.size, 2)
    first, second = a.variance / n + TINY, b.variance / m + TINY
    pooled = ((n - 1) * a.variance + (m - 1) * b.variance) / (n + m - 2) + TINY
    errors = np.sqrt([first + second, pooled * (1 / n + 1 / m)])
    freedom = np.array([(first + second) ** 2 / (first**2 / (n - 1) + second**2 / (m - 1)), n + m - 2])
    half_width = np.where(enough, (t_quantile(freedom) * errors).max(0), np.inf)
    p = np.where(enough, 2 * special.stdtr(freedom, -np.abs(gap) / errors).max(0), 1)
    return Interval(gap, gap - half_width, gap + half_width), p


def gap_test(a: Floats, b: Floats, weights: tuple[Floats, Floats] | None = None) -> tuple[Interval, float]:
    """As `mean_gap`, but values of 0 and 1 get Newcombe's interval and a likelihood ratio test."""
    one, other = map(Moments.of, (a, b), weights or (np.ones(len(a)), np.ones(len(b))))
    if np.isin(a, (0, 1)).all() and np.isin(b, (0, 1)).all():
        first, second = (one.mean * one.size, one.size), (other.mean * other.size, other.size)
        p = min(float(ratio_p(*first, *second, 1)), float(ratio_p(*second, *first, 1)))
        return difference_interval(*first, *second), p
    gap, chance = mean_gap(one, other)
    return gap, float(chance)
