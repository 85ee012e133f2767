"""Whether two groups of units differ in any of many measures, by permuting the units."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from math import comb

import numpy as np

from skewscope.stats.arrays import Floats, Numbers, divide
from skewscope.stats.intervals import LEVEL, Interval, t_quantile

MOST_ENUMERATED, RESAMPLES = 20_000, 9_999
_CELLS_AT_ONCE = 250_000
_TIE = 1e-9


@dataclass(frozen=True, slots=True)
class GroupTest:
    """Two-sided p-values. Together, `overall` and `adjusted` hold the chance of any false finding."""

    overall: float
    p: Floats
    adjusted: Floats
    exact: bool


def smallest_p(a: int, b: int, paired: bool = False) -> float:
    """The least p that groups of these sizes can give. Equal groups can swap, so each split comes twice."""
    return 2 * 0.5**a if paired else (1 + (a == b)) / comb(a + b, a)


def group_test(
    a: Floats,
    b: Floats,
    seed: int,
    resamples: int = RESAMPLES,
    weights: Floats | None = None,
    paired: bool = False,
) -> GroupTest:
    """`a` and `b` have a row for each unit and a column for each measure. Pairs are swapped within themselves.

    Measures are corrected by Westfall and Young's step-down on the standardised difference of means. The overall
    test takes the more extreme of the largest difference and the sum of their squares, so that it sees both one
    large shift and many small ones. `weights` favour some measures, and must not depend on who is in which group.
    """
    splits, exact = _swaps(len(a), seed, resamples) if paired else _splits(len(a), len(b), seed, resamples)
    values = np.vstack([a - b, b - a] if paired else [a, b])
    varied = np.flatnonzero(np.ptp(values, axis=0) > 1e-12)
    p, adjusted = np.ones(values.shape[1]), np.ones(values.shape[1])
    if not len(varied):
        return GroupTest(1.0, p, adjusted, exact)
    values = values[:, varied] - values[:, varied].mean(0)
    values /= np.sqrt((values**2).sum(0))
    if weights is not None:
        values *= weights[varied]
    seen = np.abs(values[: len(a)].sum(0))
    order = np.argsort(seen, kind="stable")
    values, seen = values.T[order], seen[order, None] - _TIE

    alone, stepped = np.zeros(len(order)), np.zeros(len(order))
    largest, energy = np.zeros(len(splits)), np.zeros(len(splits))
    step = max(1, _CELLS_AT_ONCE // len(splits))
    for start in range(0, len(order), step):
        rows = slice(start, start + step)
        shifts = np.abs(values[rows] @ splits.T)
        energy += np.einsum("ij,ij->j", shifts, shifts)
        for at, shift in enumerate(shifts, start):
            np.maximum(largest, shift, out=largest)
            alone[at], stepped[at] = (
                np.count_nonzero(shift >= seen[at]),
                np.count_nonzero(largest >= seen[at]),
            )

    rarest = np.minimum(_as_large(largest), _as_large(energy))
    overall = float(np.mean(rarest <= rarest[0]))
    p[varied[order]] = alone / len(splits)
    adjusted[varied[order]] = np.maximum(np.maximum.accumulate(stepped[::-1])[::-1] / len(splits), overall)
    return GroupTest(overall, p, adjusted, exact)


def dispersion_weights(values: Floats, shares: Floats) -> Floats:
    """Weights that favour the shares which vary most for their size, as one that was shifted does.

    With few units, chance alone gives some quiet measure a huge t. This moderates it, as limma does with genes.
    The units are along the first axis, and the shares that are compared with each other along the last.
    """
    mean = shares.mean(0)
    dispersion = divide(values.var(0), mean * (1 - mean), 0)
    typical = divide(
        (dispersion * np.sqrt(mean)).sum(-1, keepdims=True), np.sqrt(mean).sum(-1, keepdims=True), 0
    )
    return np.sqrt(divide(dispersion, dispersion + typical, 1)).ravel()


def difference_of_means(
    a: Floats, b: Floats, least: tuple[Numbers, Numbers], *, level: float = LEVEL
) -> Interval:
    """Welch's bounds; unbounded when a group has one unit. `least` floors the variance of each group's units."""
    difference = a.mean(0) - b.mean(0)
    if min(len(a), len(b)) < 2:
        return Interval(difference, np.full_like(difference, -np.inf), np.full_like(difference, np.inf))
    first, second = (
        np.maximum(group.var(0, ddof=1), floor) / len(group)
        for group, floor in zip((a, b), least, strict=True)
    )
    freedom = (first + second) ** 2 / (first**2 / (len(a) - 1) + second**2 / (len(b) - 1))
    half_width = t_quantile(freedom, level) * np.sqrt(first + second)
    return Interval(difference, difference - half_width, difference + half_width)


@lru_cache(maxsize=2)
def _splits(a: int, b: int, seed: int, resamples: int) -> tuple[Floats, bool]:
    """Rows that mark the first group. The first row is the split that was observed."""
    if comb(a + b, a) <= max(resamples, MOST_ENUMERATED * (resamples >= RESAMPLES)):
        members = np.array(list(combinations(range(a + b), a)))
        splits = np.zeros((len(members), a + b))
        np.put_along_axis(splits, members, 1, axis=1)
        return splits, True
    splits = np.tile(1.0 * (np.arange(a + b) < a), (resamples + 1, 1))
    np.random.default_rng(seed).permuted(splits[1:], axis=1, out=splits[1:])
    return splits, False


def _swaps(pairs: int, seed: int, resamples: int) -> tuple[Floats, bool]:
    """As `_splits`, where each pair has one unit in each group."""
    if exact := 2**pairs <= MOST_ENUMERATED:
        swapped = np.arange(2**pairs)[:, None] >> np.arange(pairs) & 1
    else:
        swapped = np.random.default_rng(seed).integers(2, size=(resamples + 1, pairs))
        swapped[0] = 0
    return np.hstack([1.0 - swapped, swapped]), exact


def _as_large(statistic: Floats) -> Numbers:
    order = np.argsort(statistic)
    ordered, counts = statistic[order], np.empty(len(order))
    counts[order] = len(order) - np.searchsorted(ordered, ordered - _TIE)
    return counts
