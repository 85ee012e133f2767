"""Whether groups of units differ in any of many measures, by permuting the units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from math import comb, prod

import numpy as np

from skewscope.stats.arrays import Floats, Ints, Numbers, divide

MOST_ENUMERATED, RESAMPLES = 20_000, 9_999  # p then has a standard error of 0.002 at 0.05
MOST_DEALT = 10_000_000  # resamples × units; a very large panel gets fewer resamples, and at least 999
_CELLS_AT_ONCE = 250_000  # so that they stay in the cache
_TIE = 1e-9


@dataclass(frozen=True, slots=True)
class GroupTest:
    """Two-sided p-values. Together, `overall` and `adjusted` hold the chance of any false finding."""

    overall: float
    p: Floats
    adjusted: Floats
    exact: bool


def smallest_p(a: int | Ints, b: int | Ints) -> float:
    """The least p that two groups of these sizes, in each block, can give. Equal groups can swap."""
    sizes = [(int(m), int(n)) for m, n in np.broadcast(a, b) if m and n]
    return min((1 + all(m == n for m, n in sizes)) / prod(comb(m + n, m) for m, n in sizes), 1)


def group_test(
    a: Floats, b: Floats, seed: int, resamples: int = RESAMPLES, weights: Floats | None = None
) -> GroupTest:
    """`permutation_test` of two groups with no blocks."""
    return permutation_test([a, b], seed, resamples=resamples, favour=weights)


def permutation_test(
    groups: Sequence[Floats],
    seed: int,
    *,
    blocks: Ints | None = None,
    weights: Floats | None = None,
    favour: Floats | None = None,
    resamples: int = RESAMPLES,
) -> GroupTest:
    """Each group has a row for each unit and a column for each measure, with NaN where a unit has none.

    Units keep their `weights`, and are permuted within their `blocks`. Measures are corrected by Westfall and
    Young's step-down on the standardised spread of the groups' means. The overall test takes the more extreme
    of the largest spread and the sum of their squares, so that it sees both one large shift and many small
    ones. `favour` weighs the measures, and must not depend on who is in which group.
    """
    values, sizes = np.vstack(groups), [len(group) for group in groups]
    block = np.zeros(len(values), int) if blocks is None else np.unique(blocks, return_inverse=True)[1]
    labels = np.arange(len(groups)).repeat(sizes)
    dealt, exact = _dealings(tuple(labels.tolist()), tuple(block.tolist()), seed, resamples)
    present = ~np.isnan(values) * (np.ones(len(values)) if weights is None else weights)[:, None]
    values, sums = np.nan_to_num(values), np.zeros((block.max() + 1, 2, values.shape[1]))
    np.add.at(sums, block, np.stack([present * values, present], axis=1))
    values = (values - divide(sums[:, 0], sums[:, 1], 0)[block]) * present / present.max(initial=1e-300)
    varied = np.flatnonzero(np.abs(values).max(0) > 1e-12)
    p, adjusted = np.ones(values.shape[1]), np.ones(values.shape[1])
    if not len(varied):
        return GroupTest(1.0, p, adjusted, exact)
    values = values[:, varied] / np.linalg.norm(values[:, varied], axis=0)
    values = values.T if favour is None else (values * favour[varied]).T

    def spread(rows: Floats, some: slice = slice(None)) -> Floats:
        if len(groups) == 2:  # the second group's sum is minus the first's
            return np.abs(rows @ dealt[0, some].T)
        return np.sqrt(
            sum((rows @ marks[some].T) ** 2 / size for marks, size in zip(dealt, sizes, strict=True))
        )

    overall, p[varied], adjusted[varied] = _step_down(values, spread, dealt.shape[1])
    return GroupTest(overall, p, adjusted, exact)


def _step_down(values: Floats, spread: Callable[..., Floats], dealings: int) -> tuple[float, Floats, Floats]:
    observed = spread(values, slice(1))[:, 0]
    order = np.argsort(observed, kind="stable")
    alone, stepped = np.zeros(len(order)), np.zeros(len(order))
    largest, energy = np.zeros(dealings), np.zeros(dealings)
    step = max(1, _CELLS_AT_ONCE // dealings)
    for start in range(0, len(order), step):
        shifts = spread(values[order[start : start + step]])
        energy += np.einsum("ij,ij->j", shifts, shifts)
        for at, shift in zip(order[start : start + step], shifts, strict=True):
            np.maximum(largest, shift, out=largest)
            alone[at] = np.count_nonzero(shift >= observed[at] - _TIE)
            stepped[at] = np.count_nonzero(largest >= observed[at] - _TIE)
    rarest = np.minimum(_as_large(largest), _as_large(energy))
    overall = float(np.mean(rarest <= rarest[0]))
    stepped[order[::-1]] = np.maximum.accumulate(stepped[order[::-1]])
    return overall, alone / dealings, np.maximum(stepped / dealings, overall)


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


@lru_cache(maxsize=4)
def _dealings(
    labels: tuple[int, ...], blocks: tuple[int, ...], seed: int, resamples: int
) -> tuple[Floats, bool]:
    """Groups × dealings × units: who is in each group, or of two in the first. The first dealing was observed."""
    label, block = np.array(labels, np.int16), np.array(blocks)
    members = np.split(np.argsort(block, kind="stable"), np.bincount(block).cumsum()[:-1])
    firsts = [int((label[units] == 0).sum()) for units in members]
    ways = prod(comb(len(units), size) for units, size in zip(members, firsts, strict=True))
    if label.max() == 1 and ways <= max(resamples, MOST_ENUMERATED * (resamples >= RESAMPLES)):
        marks, earlier = np.zeros((ways, len(label))), 1
        for units, size in zip(members, firsts, strict=True):
            chosen = np.array(list(combinations(units, size)), int)
            np.put_along_axis(marks, chosen[np.arange(ways) // earlier % len(chosen)], 1, axis=1)
            earlier *= len(chosen)
        return marks[None], True
    random = np.random.default_rng(seed)
    dealt = np.tile(label, (min(resamples, max(MOST_DEALT // len(label), 999)) + 1, 1))
    for units in members:
        dealt[1:, units] = random.permuted(dealt[1:, units], axis=1)
    return 1.0 * (dealt == np.arange(label.max() + 1 if label.max() > 1 else 1)[:, None, None]), False


def _as_large(statistic: Floats) -> Numbers:
    order = np.argsort(statistic)
    ordered, counts = statistic[order], np.empty(len(order))
    counts[order] = len(order) - np.searchsorted(ordered, ordered - _TIE)
    return counts
