"""The ratio of two independent proportions: its interval, and the test that the interval inverts.

Both rest on the likelihood ratio, after moving half a count in each sample towards the hypothesis.
The Wald and score tests are far too bold in the tail when a count is small, and a scan of thousands
of ratios lives in that tail.
"""

from __future__ import annotations

from math import erfc
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from skewscope.stats.arrays import Bools, Floats
from skewscope.stats.intervals import LEVEL

NEWTON_STEPS = 60


def ratio_low(
    hits: ArrayLike, size: ArrayLike, other_hits: ArrayLike, other_size: ArrayLike, *, level: float = LEVEL
) -> Floats:
    """The lower of the two bounds. The upper is one over the lower bound with the samples swapped."""
    usable, (a, n, b, m) = _corrected(hits, size, other_hits, other_size)
    z = NormalDist().inv_cdf((1 + level) / 2)
    log_ratio = np.log(a / n / (b / m)) - z * np.sqrt(1 / a - 1 / n + 1 / b - 1 / m)
    # The deviance is convex in the log ratio, so Newton's method converges from the Wald bound.
    moving = np.arange(len(a))
    for _ in range(NEWTON_STEPS):
        deviance, score = _deviance(a[moving], n[moving], b[moving], m[moving], np.exp(log_ratio[moving]))
        step = (deviance - z * z) / (2 * score)
        log_ratio[moving] += step
        moving = moving[np.abs(step) > 1e-9]
        if not len(moving):
            break
    low = np.zeros(usable.shape)
    low[usable] = np.exp(log_ratio)
    return low


def ratio_p(
    hits: ArrayLike, size: ArrayLike, other_hits: ArrayLike, other_size: ArrayLike, ratio: float
) -> Floats:
    """Two-sided p-value for a true ratio above `ratio`: under 0.05 just when the 95% lower bound is."""
    usable, (a, n, b, m) = _corrected(hits, size, other_hits, other_size)
    above = a * m > ratio * b * n
    deviance, _ = _deviance(a[above], n[above], b[above], m[above], ratio)
    tails = np.ones(len(a))
    tails[above] = np.fromiter(map(erfc, np.sqrt(np.maximum(deviance, 0) / 2).tolist()), float)
    p = np.ones(usable.shape)
    p[usable] = tails
    return p


def _floats(*counts: ArrayLike) -> tuple[Floats, ...]:
    return tuple(np.broadcast_arrays(*(np.asarray(count, dtype=np.float64) for count in counts)))


def _corrected(*counts: ArrayLike) -> tuple[Bools, tuple[Floats, ...]]:
    """Which cases can have a lower bound above zero, and their continuity-corrected counts."""
    a, n, b, m = _floats(*counts)
    usable = (np.minimum(a, n) >= 0.75) & (m > 0)
    a, n, b, m = a[usable], n[usable], b[usable], m[usable]
    return usable, (np.minimum(a, n) - 0.5, n, np.minimum(b + 0.5, m), m)


def _deviance(a: Floats, n: Floats, b: Floats, m: Floats, ratio: Floats | float) -> tuple[Floats, Floats]:
    """Deviance of the best fit with this ratio, and the log likelihood's slope in the log ratio."""
    # The smaller root of Koopman's (1984) quadratic, in the form that does not cancel.
    left, right = ratio * (n + b), a + m
    root = np.sqrt((left - right) ** 2 + 4 * ratio * (n - a) * (m - b))
    other = np.minimum(2 * (a + b) / (left + right + root), 1.0)
    first = ratio * other
    return 2 * (_divergence(a, n, first) + _divergence(b, m, other)), (a - n * first) / (1 - first)


def _divergence(hits: Floats, size: Floats, fitted: Floats) -> Floats:
    seen = hits / size
    with np.errstate(divide="ignore", invalid="ignore"):
        misses = (size - hits) * (np.log1p(-seen) - np.log1p(-fitted))
    return hits * np.log(seen / fitted) + np.where(hits < size, misses, 0.0)
