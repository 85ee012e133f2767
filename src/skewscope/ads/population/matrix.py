"""Who has which attribute. 0/1 columns are packed into bits; categories and interests list their people."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from skewscope.stats.arrays import Bools, Ints, Numbers

# Words of bits to work on at a time: a block and its scratch copy stay in the processor's cache.
BLOCK_WORDS = 1 << 16
THREADED_PEOPLE = 500_000  # below this, a column is done before another thread can start

Result = TypeVar("Result")


def in_threads(work: Callable[[int], Result], items: range, people: int) -> list[Result]:
    """NumPy releases the GIL, so long columns are worked on side by side."""
    if people < THREADED_PEOPLE:
        return [*map(work, items)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        return [*threads.map(work, items)]


def words_for(people: int) -> int:
    return -(-people // 64)


def pack(flags: Numbers) -> Ints:
    """One bit for each person, in 64-bit words."""
    words = np.zeros(words_for(len(flags)), np.uint64)
    packed = np.packbits(flags, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    return words


def unpack(words: Ints, people: int) -> Bools:
    return np.unpackbits(words.view(np.uint8), count=people, bitorder="little").view(np.bool_)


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
        listed = len(self.starts) - 1
        cell = np.repeat(np.arange(listed) * (groups + 1) + 1, np.diff(self.starts)) + group[self.holders]
        sparse = np.bincount(cell, minlength=listed * (groups + 1)).reshape(listed, groups + 1)[:, 1:]
        masks = [pack(group == code) for code in range(groups if len(self.bits) else 0)]
        rows = max(BLOCK_WORDS // max(self.bits.shape[1], 1), 1)

        def dense(start: int) -> Ints:
            block = self.bits[start : start + rows]
            return np.stack([np.bitwise_count(block & mask).sum(1, np.uint32) for mask in masks], axis=1)

        return np.concatenate([*in_threads(dense, range(0, len(self.bits), rows), self.people), sparse])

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


def shuffled(matrix: Matrix, weights: Ints, labels: list[Ints], seed: int) -> Ints:
    """The people in a random order that depends on what they are, and not on their place in the file.

    `weights` are random numbers, one for each attribute. People who tie on their sum and on all
    `labels` are interchangeable.
    """
    canonical = np.lexsort([*labels, matrix.weighted_sum(weights)])
    return np.random.default_rng(seed).permutation(canonical)
