"""Who has which attribute. 0/1 columns are packed into bits; categories and interests list their people."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from skewscope.stats.arrays import Bools, Floats, Ints, Numbers

# Words of bits to work on at a time: a block and its scratch copy stay in the processor's cache.
BLOCK_WORDS = 1 << 16
COMPILED_WORDS = 100_000_000  # in all pairs of attributes: NumPy does fewer before numba has loaded
THREADED_PEOPLE = 500_000  # below this, a column is done before another thread can start

Result = TypeVar("Result")


def in_threads(work: Callable[[int], Result], items: range, people: int) -> list[Result]:
    """NumPy releases the GIL, so long columns are worked on side by side."""
    if people < THREADED_PEOPLE:
        return [*map(work, items)]
    workers = min(os.cpu_count() or 1, 8)
    share = max(-(-len(items) // workers), 1)
    with ThreadPoolExecutor(workers) as threads:
        parts = threads.map(
            lambda start: [*map(work, items[start : start + share])], range(0, len(items), share)
        )
        return [*chain.from_iterable(parts)]


def words_for(people: int) -> int:
    return -(-people // 64)


def pack(flags: Numbers, out: Ints | None = None) -> Ints:
    """One bit for each person, in 64-bit words."""
    words = np.empty(words_for(len(flags)), np.uint64) if out is None else out
    packed, words[-1:] = np.packbits(flags, bitorder="little"), 0
    words.view(np.uint8)[: len(packed)] = packed
    return words


def unpack(words: Ints, people: int) -> Bools:
    return np.unpackbits(words.view(np.uint8), count=people, bitorder="little").view(np.bool_)


def count_by(row: Ints, rows: int, group: Ints, groups: int, weights: Floats | None = None) -> Numbers:
    """A cross-tabulation, without those whose group is −1."""
    cells = np.bincount(row * np.int64(groups + 1) + group + 1, weights, minlength=rows * (groups + 1))
    return cells.reshape(rows, groups + 1)[:, 1:]


@dataclass(frozen=True, slots=True)
class Matrix:
    """Packed attributes come first. Listed attribute `k` is held by `holders[starts[k]:starts[k + 1]]`."""

    people: int
    bits: Ints
    starts: Ints
    holders: Ints

    def __len__(self) -> int:
        return len(self.bits) + len(self.starts) - 1

    def flags(self, attribute: int) -> Bools:
        """Whether each person has the attribute."""
        if attribute < len(self.bits):
            return unpack(self.bits[attribute], self.people)
        at = attribute - len(self.bits)
        flags = np.zeros(self.people, np.bool_)
        flags[self.holders[self.starts[at] : self.starts[at + 1]]] = True
        return flags

    def counts(self, group: Ints, groups: int) -> Ints:
        """Holders of each attribute in each group. A person whose group is −1 is not counted."""
        return self.counts_by([(group, groups)])[0]

    def counts_by(self, divisions: list[tuple[Ints, int]]) -> list[Ints]:
        """`counts` for several divisions of the same people, in one pass.

        Each has the same total, so in all but the first, the last group is what the others leave.
        """
        asked = [groups - (at > 0) for at, (_, groups) in enumerate(divisions)]
        masks = (
            pack(group == code)
            for (group, _), groups in zip(divisions, asked, strict=True)
            for code in range(groups)
        )
        dense = self._overlaps([*masks]) if len(self.bits) else np.zeros((0, sum(asked)), np.int64)
        first, *others = np.split(dense, np.cumsum(asked)[:-1], axis=1)
        parts = [first, *(np.column_stack([part, first.sum(1) - part.sum(1)]) for part in others)]
        listed = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        for at, (group, groups) in enumerate(divisions):
            cells = count_by(listed, len(self.starts) - 1, group.take(self.holders), groups)
            parts[at] = np.concatenate([parts[at], cells])
        return parts

    def sums(self, group: Ints, groups: int, values: Floats) -> Floats:
        """As `counts`, but adding up each person's value."""
        dense = np.zeros((len(self.bits), groups))
        step = 64 * max(BLOCK_WORDS // (4 * max(len(self.bits), groups)), 1)
        for start in range(0, self.people, step) if len(self.bits) else ():
            part = slice(start, start + step)
            block = np.ascontiguousarray(self.bits[:, start // 64 : (start + step) // 64]).view(np.uint8)
            held = np.unpackbits(block, axis=1, count=len(group[part]), bitorder="little")
            dense += held @ ((group[part, None] == np.arange(groups)) * values[part, None])
        listed = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        sparse = count_by(listed, len(self.starts) - 1, group[self.holders], groups, values[self.holders])
        return np.concatenate([dense, sparse])

    def _overlaps(self, masks: list[Ints]) -> Ints:
        rows = max(BLOCK_WORDS // self.bits.shape[1], 1)

        def count(start: int) -> Ints:
            block = self.bits[start : start + rows]
            both, ones = np.empty_like(block), np.empty((len(masks), *block.shape), np.uint8)
            for mask, out in zip(masks, ones, strict=True):
                np.bitwise_count(np.bitwise_and(block, mask, out=both), out=out)
            return ones.sum(2, np.uint32).T

        return np.concatenate(in_threads(count, range(0, len(self.bits), rows), self.people), dtype=np.int64)

    def weighted_sum(self, weights: Ints) -> Ints:
        """Each person's sum of the weights of their attributes: in integers, so exact in any order."""
        total = np.zeros(self.people, np.int64)
        dense, sparse = weights[: len(self.bits)], weights[len(self.bits) :]
        patterns = np.arange(256)[:, None] >> np.arange(8) & 1
        for start in range(0, len(dense), 8):
            eight = dense[start : start + 8]
            pattern = np.zeros(self.people, np.uint8)
            for at in reversed(range(len(eight))):
                pattern += pattern
                pattern += self.flags(start + at).view(np.uint8)
            total += (patterns[:, : len(eight)] @ eight).take(pattern)
        np.add.at(total, self.holders, np.repeat(sparse, np.diff(self.starts)))
        return total


def first_alike(*columns: Numbers | pl.Series) -> Ints:
    """For each row, the first row with the same values."""
    rows = pl.DataFrame([pl.Series(str(at), column) for at, column in enumerate(columns)])
    return rows.with_row_index().select(pl.first("index").over(rows.columns))["index"].to_numpy().astype(int)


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
        if self.columns.size * self.columns.shape[1] < COMPILED_WORDS:
            both = np.bitwise_count(bases[:, :, None] & self.columns[:, first:])
            return np.stack(
                [both[:, start:end].sum(1, np.int32) for start, end in pairwise(self.edges)], axis=1
            )
        from skewscope.people.kernels import overlaps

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
