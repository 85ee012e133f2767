"""Everything that people could be targeted by: 0/1 columns, categories, ranges of numbers and interests."""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import polars as pl

from skewscope.people.groups import Grouping
from skewscope.people.matrix import Matrix, count_by, shuffled
from skewscope.people.predicates import quoted
from skewscope.people.withholding import Cells, Disclosure, cells_of, withhold, withhold_partition
from skewscope.stats.arrays import Bools, Ints
from skewscope.tables.frames import is_frame


@dataclass(frozen=True, slots=True)
class Partition:
    """The attributes of one column. `codes` gives each person's part of it, numbered in order.

    The attribute `name` holds the parts from `spans[name][0]` up to `spans[name][1]`.
    """

    codes: Ints
    spans: dict[str, tuple[int, int]]


@dataclass(frozen=True, slots=True)
class Attributes:
    """`origins` holds the column that each attribute comes from; a 0/1 column or an interest is its own.

    `with_gaps` are the origins in which some people have no value to compare.
    """

    names: list[str]
    origins: list[str]
    matrix: Matrix
    notes: list[str]
    with_gaps: frozenset[str]
    partitions: list[Partition]

    def disclose(self, groupings: list[Grouping], min_cell: int) -> list[Disclosure]:
        """What may be published of each attribute's holders, for each grouping."""
        cells, divisions = cells_of(groupings)
        counts = cells.expanded(np.hstack(self.matrix.counts_by(divisions)))
        shown = withhold(cells, counts, min_cell)
        for attributes, parts, spans in self._partitions(cells, divisions, counts) if min_cell > 1 else ():
            found = withhold_partition(cells, parts, spans, min_cell)
            shown.low[attributes], shown.high[attributes] = found.low, found.high
        return cells.disclosures(shown)

    def _partitions(
        self, cells: Cells, divisions: list[tuple[Ints, int]], counts: Ints
    ) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Sets of attributes whose counts add up to the groups' sizes, the counts of their parts, and spans."""
        names = pl.Series(self.names, dtype=pl.String)
        for partition in self.partitions:
            parts = int(partition.codes.max()) + 1
            by_part = [count_by(partition.codes, parts, codes, size) for codes, size in divisions]
            attributes = names.is_in(list(partition.spans)).arg_true()
            spans = np.array([partition.spans[name] for name in names.gather(attributes)])
            yield attributes.to_numpy(), cells.expanded(np.hstack(by_part)), spans
        # A column that was spread over 0/1 columns or interests: neighbours by name that add up to everyone.
        order = names.arg_sort().to_numpy()
        order = order[(names == pl.Series(self.origins, dtype=pl.String)).to_numpy()[order]]
        running = np.append(0, counts[order, -1].cumsum())
        ends = np.searchsorted(running, running + cells.sizes[-1]).clip(max=len(order))
        for start in np.flatnonzero(running[ends] - running == cells.sizes[-1]):
            attributes = order[start : ends[start]]
            if (counts[attributes].sum(0) == cells.sizes).all():
                yield attributes, counts[attributes], np.arange(len(attributes))[:, None] + [0, 1]

    def sql(self, at: int, negated: bool = False) -> str:
        name, origin = self.names[at], self.origins[at]
        text = quoted(name) if name == origin else name
        if not negated:
            return text
        # SQL's NOT would leave out the people without a value, who do not have the attribute either.
        return f"({text}) IS NOT TRUE" if origin in self.with_gaps else f"NOT {text}"

    def named(self, patterns: list[str]) -> tuple[Bools, list[str]]:
        """The attributes that `patterns` name (singly, by column or with `*`), and the unused patterns."""
        places: dict[str, list[int]] = {}
        for at, (name, origin) in enumerate(zip(self.names, self.origins, strict=True) if patterns else ()):
            for label in {name.lower(), origin.lower()}:
                places.setdefault(label, []).append(at)
        found, unused = np.zeros(len(self.names), np.bool_), []
        for pattern in patterns:
            text = pattern.strip().lower()
            labels = (
                [text] if text in places or "*" not in text else [n for n in places if fnmatchcase(n, text)]
            )
            matches = [at for label in labels for at in places.get(label, ())]
            found[matches] = True
            unused += [] if matches else [pattern]
        return found, unused

    def shuffled(self, groupings: list[Grouping], seed: int, *marks: Bools) -> Ints:
        """The people in an order that the seed fixes, whatever the order of the file's rows and columns."""
        weights = np.empty(len(self.names), np.int64)
        weights[pl.Series(self.names, dtype=pl.String).str.to_lowercase().arg_sort().to_numpy()] = (
            np.random.default_rng(0).integers(1 << 44, size=len(weights))
        )
        labels = [*(grouping.codes for grouping in groupings), *(mark.view(np.int8) for mark in marks)]
        return shuffled(self.matrix, weights, labels, seed)

    def start_digest(self, source: object, groupings: list[Grouping]) -> Callable[[], dict[str, Any]]:
        """Begin to hash what was read from a data frame: hashing its rows would outlast the scan.

        The function that is returned waits for the entry of the report's provenance.
        """
        if not is_frame(source):
            return dict
        digest = hashlib.sha256(repr([self.names, [grouping.names for grouping in groupings]]).encode())
        arrays = (self.matrix.bits, self.matrix.starts, self.matrix.holders, *(g.codes for g in groupings))
        hasher = ThreadPoolExecutor(1)
        for array in arrays:
            hasher.submit(digest.update, array.ravel().view(np.uint8).data)
        done = hasher.submit(digest.hexdigest)
        hasher.shutdown(wait=False)
        return lambda: {"inputs": {"people": [{"rows": self.matrix.people, "sha256": done.result()}]}}
