"""What the solver knows of a problem: each instance picks one option, which counts in some cells.

A cell is a pair of an output and a group, numbered output × groups + group.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from skewscope.stats.arrays import Floats, Ints, Numbers, run_starts

FIRST_REACH = 2.0  # in units of log-probability; the search adapts it to scores of any scale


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

    def within(self, penalties: Floats, reach: Floats) -> "Options":
        """Those whose regret is within the reach of an output of theirs, or of their instance's best."""
        regrets = self.regrets(penalties)
        if reach.min() == reach.max():
            return self.take(np.flatnonzero(regrets <= reach[0]))
        own, ends = np.full(len(regrets), reach.min()), self.cells.indptr
        reaches = reach.repeat(penalties.shape[1]).take(self.cells.indices)
        wide = np.flatnonzero(reaches > reach.min())
        np.maximum.at(own, ends.searchsorted(wide.astype(ends.dtype), "right") - 1, reaches[wide])
        return self.take(
            np.flatnonzero(regrets <= np.maximum(own, self.each(own[self._first_best(regrets)])))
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

    def near(self, penalties: Floats, reach: Floats, *, thorough: bool = False) -> tuple[Options, bool]:
        """Each instance's best option and others `within` reach, and whether these are all that are."""


def incidence(sizes: Ints, cells: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    """The matrix of options that count in `sizes` consecutive `cells` each."""
    bounds = np.concatenate([[0], sizes.cumsum()])
    return sparse.csr_array((np.ones(len(cells)), cells, bounds), shape=(len(sizes), shape[0] * shape[1]))
