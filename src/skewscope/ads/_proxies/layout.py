"""Attributes packed with the people sorted by group, so that one pass counts an overlap in every group."""

from dataclasses import dataclass

import numpy as np

from skewscope.people.matrix import Matrix, pack
from skewscope.stats.arrays import Ints


@dataclass(frozen=True, slots=True)
class Layout:
    """`columns` has a column for each attribute. Group `g` fills the words `edges[g]:edges[g + 1]`."""

    columns: Ints
    edges: Ints
    everyone: Ints

    def counts(self, rows: Ints) -> Ints:
        """People of each group in each row of packed bits."""
        running = np.zeros((len(rows), rows.shape[1] + 1), np.int32)
        np.cumsum(np.bitwise_count(rows), axis=1, out=running[:, 1:])
        return np.diff(running[:, self.edges], axis=1)

    def overlaps(self, bases: Ints, first: int = 0) -> Ints:
        """Counts by base, group and attribute (from `first` on) of the people who have both."""
        from skewscope.ads._proxies.kernels import overlaps

        out = np.zeros((len(bases), len(self.edges) - 1, self.columns.shape[1] - first), np.int64)
        overlaps(np.ascontiguousarray(bases), self.columns, self.edges, first, out)
        return out


def lay_out(matrix: Matrix, attributes: Ints, members: list[Ints]) -> Layout:
    """Pack `attributes` for the people of each list in `members`."""
    padded = [np.pad(people, (0, -len(people) % 64), constant_values=-1) for people in members]
    order = np.concatenate(padded)
    everyone = pack(order >= 0)
    rows = np.empty((len(attributes), len(everyone)), np.uint64)
    for at, attribute in enumerate(attributes):
        rows[at] = pack(matrix.flags(attribute).take(order, mode="clip")) & everyone
    edges = np.cumsum([0, *(len(people) // 64 for people in padded)])
    return Layout(np.ascontiguousarray(rows.T), edges, everyone)
