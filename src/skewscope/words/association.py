"""The measures of Caliskan, Bryson and Narayanan (2017). Rows are words, and vectors have length 1."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from skewscope.stats.arrays import Floats

RESAMPLES = 2_000
NO_SPREAD = 1e-12  # cosines that differ by less are equal but for rounding
_NEARLY_ONE = 1 - 1e-9


@dataclass(frozen=True, slots=True)
class Cosines:
    """Each target word (X first, then Y) against each word of A and of B."""

    with_a: Floats
    with_b: Floats
    size_x: int

    @classmethod
    def between(cls, x: Floats, y: Floats, a: Floats, b: Floats) -> "Cosines":
        targets = np.vstack([x, y])
        return cls(targets @ a.T, targets @ b.T, len(x))

    def associations(self) -> tuple[Floats, Floats]:
        """s(w, A, B) for X and for Y: how much closer each word is to A than to B."""
        scores = self.with_a.mean(axis=1) - self.with_b.mean(axis=1)
        return scores[: self.size_x], scores[self.size_x :]


def effect_size(x: Floats, y: Floats) -> Floats:
    """The difference of mean associations over the sample standard deviation of all, along the last axis."""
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
    margin = stdtrit(min(len(x), len(y)) - 1, 0.975) * error
    return float(largest * np.tanh(centre - margin)), float(largest * np.tanh(centre + margin))


def associations_without(cosines: Cosines) -> Iterator[tuple[Floats, Floats] | None]:
    """The associations of X and of Y with each word of X, Y, A and B left out in turn.

    None stands for the only word of a set, which cannot be left out.
    """
    x, y = cosines.associations()
    yield from ((np.delete(x, i), y) for i in range(len(x)))
    yield from ((x, np.delete(y, i)) for i in range(len(y)))
    for sign, columns in ((1, cosines.with_a), (-1, cosines.with_b)):
        if (others := columns.shape[1] - 1) == 0:
            yield None
        else:
            shifts = sign * (columns.mean(axis=1) - columns.T) / others
            yield from ((x + shift[: len(x)], y + shift[len(x) :]) for shift in shifts)


def normalised_associations(words: Floats, a: Floats, b: Floats) -> Floats:
    """WEFAT's s(w, A, B): the effect size of A against B in each word's cosines."""
    return effect_size(words @ a.T, words @ b.T)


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
    margin = max(ndtri(0.975) / np.sqrt(n - 3), stdtrit(n - 2, 0.975) * without.std() * np.sqrt(n - 1))
    centre = _fisher(r)
    p = 2 * stdtr(n - 2, -np.abs(np.sinh(centre)) * np.sqrt(n - 2))
    low, high = min(r, np.tanh(centre - margin)), max(r, np.tanh(centre + margin))
    return Correlation(float(r), float(low), float(high), max(float(p), float(np.finfo(float).tiny)))


def _fisher(r: Floats) -> Floats:
    return np.arctanh(np.clip(r, -_NEARLY_ONE, _NEARLY_ONE))
