"""The depths K at which a feed is measured, and counting at all of them in one pass."""

import math
from collections.abc import Sequence
from numbers import Integral

import numpy as np

from skewscope.errors import InputError
from skewscope.stats.arrays import Floats, Ints, Numbers

MOST_DEPTHS = 100


def depths(top: int | Sequence[int]) -> tuple[int, ...]:
    given = [top] if isinstance(top, Integral) else list(top)  # type: ignore[arg-type]
    if not 0 < len(given) <= MOST_DEPTHS or not all(
        isinstance(k, Integral) and 1 <= int(k) < 2**31 for k in given
    ):
        raise InputError(
            f"--top takes up to {MOST_DEPTHS} whole numbers from 1 up, such as --top 1 --top 10, not {top}."
        )
    return tuple(sorted(set(map(int, given))))


def one_depth(top: int | Sequence[int]) -> int:
    if len(given := depths(top)) > 1:
        raise InputError("This command works at one depth. Give --top once.")
    return given[0]


def bands(position: Ints, top: tuple[int, ...]) -> Ints:
    """For each position, the first of the depths `top` that includes it."""
    return np.searchsorted(top, np.arange(position.max(initial=0) + 1))[position]


def count_by_depth(
    band: Ints, cell: Ints, top: tuple[int, ...], *shape: int, weights: Floats | None = None
) -> Numbers:
    """For each depth, how often each cell of `shape` occurs at that depth or above. `cell` is a flat index."""
    size = math.prod(shape)
    counts = np.bincount(band * size + cell, weights, len(top) * size).reshape(len(top), *shape)
    counts = counts if weights is None else counts.astype(float, copy=False)  # an empty bincount is integer
    for at in range(1, len(top)):  # cumsum is several times slower along the first axis
        counts[at] += counts[at - 1]
    return counts
