"""Means of a stream of draws that visit a fixed set of strata in turn, in constant memory."""

import numpy as np

from skewscope.stats.arrays import Bools, Floats

LEAST_FREEDOM = 20  # below this, the variance within strata is too uncertain to be worth using
MOST_STRATA = 4096


class RunningMean:
    """Draw number i belongs to stratum i mod `strata`. The strata are equally likely, and in a random order.

    Each of the `width` columns has seen the first `count` draws. Once every stratum has been visited, only
    the variance within strata is left. Before that, or with very many strata, the draws count as
    independent, which overstates the variance.
    """

    def __init__(self, strata: int, width: int) -> None:
        self.strata = strata
        self.count = np.zeros(width, int)
        self._squares = np.zeros(width)
        self._sums = np.zeros((strata if strata <= MOST_STRATA else 1, width))

    def add(self, start: int, values: Floats, seen: Bools | None = None) -> None:
        """Take the draws from number `start` on. `values` is 0 where `seen` is false."""
        self.count += len(values) if seen is None else seen.sum(0)
        self._squares += np.einsum("ij,ij->j", values, values)
        size = len(self._sums)
        head, rest = np.split(values, [-start % size])
        whole, tail = np.split(rest, [len(rest) - len(rest) % size])
        self._sums[start % size :][: len(head)] += head
        self._sums[: len(tail)] += tail
        if len(whole):
            self._sums += whole.reshape(-1, *self._sums.shape).sum(0)

    def moments(self) -> tuple[Floats, Floats, Floats]:
        """The mean, its variance times the count, and the degrees of freedom."""
        count, size = self.count, len(self._sums)
        mean, freedom = self._sums.sum(0) / count, count - 1.0
        spread = (self._squares - count * mean**2) / np.maximum(freedom, 1)
        if (covered := count >= size).any():
            visits = np.maximum((count - 1 - np.arange(size)[:, None]) // size + 1, 1)
            means = self._sums / visits
            within = (self._squares - (means * self._sums).sum(0)) / np.maximum(count - size, 1)
            known = count >= size + LEAST_FREEDOM
            uneven = np.where(covered, count * (1 / visits).sum(0) / size**2, 1)
            mean = np.where(covered, means.mean(0), mean)
            spread, freedom = np.where(known, within, spread) * uneven, np.where(known, count - size, freedom)
        return mean, np.maximum(spread, 0), freedom
