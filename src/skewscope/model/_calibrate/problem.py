"""What the solver is given: each instance picks one option, and the picks together must meet constraints.

An option counts in some cells. A cell is a pair of an output and a group, numbered output × groups + group.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from skewscope.model._amplification.bias import ROUNDING
from skewscope.stats.arrays import Bools, Floats, Ints, Numbers, divide, run_starts

FIRST_MAX_REGRET = 2.0  # in units of log-probability; the search adapts it to scores of any scale


@dataclass(frozen=True)
class Options:
    """Sorted by instance, with at least one option for each instance that occurs."""

    instance: Ints
    score: Floats
    cells: sparse.csr_array
    tag: Ints  # by which the problem recognises an option

    @classmethod
    def merged(cls, parts: Sequence["Options"]) -> tuple["Options", Ints]:
        """The options of all parts, and the new place of each."""
        instance = np.concatenate([part.instance for part in parts])
        cells = sparse.vstack([part.cells for part in parts], format="csr")
        score, tag = (np.concatenate([getattr(part, name) for part in parts]) for name in ("score", "tag"))
        order = instance.argsort(kind="stable")
        return cls(instance, score, cells, tag).take(order), order.argsort()

    def take(self, rows: Ints) -> "Options":
        return Options(self.instance[rows], self.score[rows], self.cells[rows], self.tag[rows])

    @cached_property
    def starts(self) -> Ints:
        return np.flatnonzero(run_starts(self.instance))

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.instance))

    def each(self, values: Numbers) -> Numbers:
        """One value for each instance, repeated for each of its options."""
        return values.repeat(self.sizes)

    def adjusted(self, penalties: Floats) -> Floats:
        return self.score - self.cells @ penalties.ravel()

    def regrets(self, penalties: Floats) -> Floats:
        """How far each option falls short of its instance's best, under the penalties."""
        adjusted = self.adjusted(penalties)
        return self.each(np.maximum.reduceat(adjusted, self.starts)) - adjusted

    def best(self, penalties: Floats) -> Ints:
        """Each instance's first best option."""
        return self._first_best(self.regrets(penalties))

    def within(self, penalties: Floats, max_regret: Floats) -> "Options":
        """Those whose regret is at most `max_regret` for an output of theirs, or of their instance's best."""
        regrets = self.regrets(penalties)
        if max_regret.min() == max_regret.max():
            return self.take(np.flatnonzero(regrets <= max_regret[0]))
        allowed, ends = np.full(len(regrets), max_regret.min()), self.cells.indptr
        max_regrets = max_regret.repeat(penalties.shape[1]).take(self.cells.indices)
        wide = np.flatnonzero(max_regrets > max_regret.min())
        np.maximum.at(allowed, ends.searchsorted(wide.astype(ends.dtype), "right") - 1, max_regrets[wide])
        return self.take(
            np.flatnonzero(regrets <= np.maximum(allowed, self.each(allowed[self._first_best(regrets)])))
        )

    def _first_best(self, regrets: Floats) -> Ints:
        ties = np.flatnonzero(regrets == 0)
        return ties if len(ties) == len(self.starts) else ties[ties.searchsorted(self.starts)]

    def counts(self, shape: tuple[int, int]) -> Floats:
        return (
            np.bincount(self.cells.indices, self.cells.data, shape[0] * shape[1]).reshape(shape).astype(float)
        )


class Problem(Protocol):
    """Instances 0, 1, … and their options, which may be too many to list."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of outputs and of groups."""

    @property
    def available(self) -> Floats:
        """At most how many instances can count in each cell."""

    def near(self, penalties: Floats, max_regret: Floats, *, thorough: bool = False) -> tuple[Options, bool]:
        """Each instance's best option and others within `max_regret`, and whether these are all that are."""


def incidence(sizes: Ints, cells: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    """The matrix of options that count in `sizes` consecutive `cells` each."""
    bounds = np.concatenate([[0], sizes.cumsum()])
    return sparse.csr_array((np.ones(len(cells)), cells, bounds), shape=(len(sizes), shape[0] * shape[1]))


@dataclass(frozen=True)
class Constraints:
    """For each output, some rows of the form `weights · counts + floor ≤ 0`."""

    target: Floats  # outputs × groups; NaN leaves an output's shares free
    margin: float | Floats  # one for all outputs, or one for each
    least: Ints  # the fewest instances that each output may be left with

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """The lowest and the highest share of each output and group."""
        margin = np.reshape(self.margin, (-1, 1)) + ROUNDING
        return self.target - margin, self.target + margin

    @cached_property
    def weights(self) -> Floats:
        """Outputs × rows × groups: the ceilings on the shares, their floors, and the floor on the size."""
        identity = np.eye(self.target.shape[1])
        low, high = (limit[..., None] for limit in self.limits)
        rows = [np.where(high < 1, identity - high, 0)]
        if len(identity) > 2:  # with two groups, one's floor is the other's ceiling
            rows.append(np.where(low > 0, low - identity, 0))
        return np.concatenate(
            [*rows, -np.ones((len(self.target), 1, len(identity))) * (self.least > 0)[:, None, None]], 1
        )

    @cached_property
    def floors(self) -> Floats:
        floors = np.zeros(self.weights.shape[:2])
        floors[:, -1] = self.least
        return floors

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """All rows × all cells."""
        outputs, rows, groups = self.weights.shape
        blocks = (self.weights, np.arange(outputs), np.arange(outputs + 1))
        return sparse.bsr_array(blocks, shape=(outputs * rows, outputs * groups)).tocsr()

    def excess(self, counts: Floats, outputs: Ints | slice = slice(None)) -> Floats:
        """By how many instances each row of these outputs is broken; negative where there is room."""
        return np.einsum("org,og->or", self.weights[outputs], counts) + self.floors[outputs]

    def broken(self, counts: Floats) -> Bools:
        return self.excess(counts).max(1) > 0

    def distances(self, counts: Floats) -> Floats:
        """The narrowest margin that each output meets; NaN for one that is empty or free."""
        return np.abs(divide(counts, counts.sum(1, keepdims=True)) - self.target).max(1)

    def penalties(self, multipliers: Floats) -> Floats:
        """What one instance in each cell costs, at these Lagrange multipliers."""
        return np.einsum("org,or->og", self.weights, multipliers)

    def waiving(self, outputs: Bools, least: Ints) -> "Constraints":
        """Free the shares of some outputs, and put their floors back to `least`."""
        target = np.where(outputs[:, None], np.nan, self.target)
        return replace(self, target=target, least=np.where(outputs, least, self.least))

    def smallest_sizes(self, available: Floats, instances: int) -> Floats:
        """The fewest instances, from `least` up, that can be shared out within the margin; else NaN.

        A share of 1/3 ± 0.05 needs three. An output without a floor may stay empty.
        """
        found = np.where(np.isnan(self.target[:, 0]) | (self.least == 0), self.least, np.nan)
        start, step = 0, 32
        most = np.minimum(available.sum(1), np.where(np.isinf(available).any(1), 16 * instances, np.inf))
        while len(open_ := np.flatnonzero(np.isnan(found) & (self.least + start <= most))):
            sizes = self.least[open_, None] + np.arange(start, start + step)
            low, high = (limit[open_, None] * sizes[..., None] for limit in self.limits)
            low, high = np.ceil(low).clip(0), np.minimum(np.floor(high), available[open_, None])
            fits = (low <= high).all(2) & (low.sum(2) <= sizes) & (sizes <= high.sum(2))
            found[open_] = np.where(fits.any(1), self.least[open_] + start + fits.argmax(1), np.nan)
            start, step = start + step, min(4 * step, 4096)
        return found
