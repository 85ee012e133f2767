"""A standardised difference of means and a correlation, each with bounds on Fisher's scale."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from skewscope.stats.arrays import Floats
from skewscope.stats.intervals import t_quantile

RESAMPLES = 2_000  # a standard error is then known to 2%
NO_SPREAD = 1e-12  # values that differ by less are equal but for rounding
_NEARLY_ONE = 1 - 1e-9


def effect_size(x: Floats, y: Floats) -> Floats:
    """The difference of means over the sample standard deviation of all, along the last axis."""
    spread = np.concatenate([x, y], axis=-1).std(axis=-1, ddof=1)
    difference = x.mean(axis=-1) - y.mean(axis=-1)
    return np.divide(difference, spread, out=np.zeros_like(spread), where=spread > NO_SPREAD)


def effect_interval(x: Floats, y: Floats, *, seed: int) -> tuple[float, float]:
    """95% bounds from resampling the words of X and of Y. A and B stay, as in the permutation test.

    The effect size is a multiple of the correlation between association and set, so it is bounded and
    skewed. Percentiles of it cover too seldom with 8 words a set; a t interval on Fisher's scale does not.
    """
    rng = np.random.default_rng(seed)
    effects = effect_size(*(rng.choice(np.sort(scores), (RESAMPLES, len(scores))) for scores in (x, y)))
    n = len(x) + len(y)
    largest = np.sqrt(n * (n - 1) / (len(x) * len(y)))
    centre = _fisher(effect_size(x, y) / largest)
    # A few words that happen to be alike hide the true spread, so the error is at least that of normal data.
    error = max(_fisher(effects / largest).std(ddof=1), np.sqrt((1 - np.tanh(centre) ** 2 / 2) / (n - 3)))
    margin = t_quantile(min(len(x), len(y)) - 1) * error
    return float(largest * np.tanh(centre - margin)), float(largest * np.tanh(centre + margin))


@dataclass(frozen=True, slots=True)
class Correlation:
    r: float
    low: float
    high: float
    p: float


def correlate(first: Floats, second: Floats) -> Correlation:
    """Pearson's r over at least 4 words, with 95% bounds and the usual two-sided t test.

    The interval is the wider of Fisher's and the jackknife's, because real-world figures are often far
    from normal.
    """
    n = len(first)
    u, v = ((values - values.mean()) / values.std() for values in (first, second))
    r = np.clip(u @ v / n, -1, 1)
    share = n / (n - 1)
    spread = np.sqrt(np.maximum((n - share * u * u) * (n - share * v * v), NO_SPREAD))
    without = _fisher((n * r - share * u * v) / spread)
    margin = max(t_quantile(np.inf) / np.sqrt(n - 3), t_quantile(n - 2) * without.std() * np.sqrt(n - 1))
    centre = _fisher(r)
    p = 2 * stdtr(n - 2, -np.abs(np.sinh(centre)) * np.sqrt(n - 2))
    low, high = min(r, np.tanh(centre - margin)), max(r, np.tanh(centre + margin))
    return Correlation(float(r), float(low), float(high), max(float(p), float(np.finfo(float).tiny)))


def _fisher(r: Floats) -> Floats:
    return np.arctanh(np.clip(r, -_NEARLY_ONE, _NEARLY_ONE))
