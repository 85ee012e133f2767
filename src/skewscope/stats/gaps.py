"""The gap between the means of two independent samples of people."""

import numpy as np

from skewscope.stats.arrays import Floats
from skewscope.stats.differences import difference_interval
from skewscope.stats.intervals import Interval, t_quantile
from skewscope.stats.ratios import ratio_p


def gap_test(a: Floats, b: Floats) -> tuple[Interval, float]:
    """The interval of mean(a) − mean(b), and its two-sided p.

    Shares get Newcombe's interval and a likelihood ratio test. Other numbers get the wider of Welch's and
    Student's, because a small group often misses the tail of a skewed score, and then Welch's is too narrow.
    """
    from scipy import special

    n, m, gap = len(a), len(b), np.asarray(a.mean() - b.mean())
    if np.isin(a, (0, 1)).all() and np.isin(b, (0, 1)).all():
        first, second = (a.sum(), n), (b.sum(), m)
        p = min(float(ratio_p(*first, *second, 1)), float(ratio_p(*second, *first, 1)))
        return difference_interval(*first, *second), p
    if min(n, m) < 2:
        return Interval(gap, gap - np.inf, gap + np.inf), 1.0
    pooled = np.concatenate([a - a.mean(), b - b.mean()]).var(ddof=2)
    parts = np.array([a.var(ddof=1) / n, b.var(ddof=1) / m]) + np.finfo(float).tiny ** 0.5
    errors = np.sqrt([parts.sum(), pooled * (1 / n + 1 / m) + np.finfo(float).tiny])
    freedom = np.array([parts.sum() ** 2 / (parts**2 / [n - 1, m - 1]).sum(), n + m - 2])
    half_width = (t_quantile(freedom) * errors).max()
    p = 2 * special.stdtr(freedom, -np.abs(gap) / errors).max()
    return Interval(gap, gap - half_width, gap + half_width), float(p)
