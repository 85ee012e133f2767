"""The one-sided permutation test: how often does a random split give the first set so large a sum?"""

from dataclasses import dataclass
from math import comb, log

import numpy as np

from skewscope.stats.arrays import Floats

EXACT_SUMS = 2**20  # subset sums in each half: enough for 20 and 20 words
DRAWS = 40_000
_TIE = 1e-11  # sums of standardised scores that differ by less are equal but for rounding


@dataclass(frozen=True, slots=True)
class Tail:
    p: float
    error: float  # the standard error of p; 0 when every split was counted
    exact: bool


def permutation_p(x: Floats, y: Floats, *, seed: int) -> Tail:
    """The share of splits, the observed one included, in which the first set's sum is at least `x`'s."""
    scores, size, observed = _standardised(x, y)
    half = (len(scores) + 1) // 2
    if sum(comb(half, chosen) for chosen in range(size + 1)) <= EXACT_SUMS:
        return Tail(_count_splits(scores, size, observed) / comb(len(scores), size), 0.0, exact=True)
    return sampled_p(x, y, seed=seed)


def sampled_p(x: Floats, y: Floats, *, seed: int) -> Tail:
    """Importance sampling: draw splits in proportion to exp(tilt × sum), then weigh the tilt out again.

    The tilt centres the draws on the observed sum, so the relative error stays small however far out it is.
    """
    scores, size, observed = _standardised(x, y)
    tilt = _centring_tilt(scores, size, observed)
    log_totals = _log_subset_totals(tilt * scores, size)

    rng = np.random.default_rng(seed)
    sums, wanted = np.zeros(DRAWS), np.full(DRAWS, size)
    for i, score in enumerate(scores):
        reachable = min(size, len(scores) - i)
        chance = np.zeros(size + 1)
        chance[1 : reachable + 1] = np.exp(
            tilt * score + log_totals[i + 1, :reachable] - log_totals[i, 1 : reachable + 1]
        )
        taken = rng.random(DRAWS) < chance[wanted]
        sums += taken * score
        wanted -= taken

    log_splits = log(comb(len(scores), size))
    weights = np.exp(-tilt * np.abs(sums - observed)) * (sums >= observed)
    scale = np.exp(log_totals[0, size] - tilt * observed - log_splits)
    smallest = max(np.exp(-log_splits), np.finfo(float).tiny)
    p = np.clip(scale * weights.mean(), smallest, 1)
    # When every draw lands on one side, their spread is no guide: the error is then that of one draw.
    return Tail(float(p), float(scale * max(weights.std() / DRAWS**0.5, 1 / DRAWS)), exact=False)


def _standardised(x: Floats, y: Floats) -> tuple[Floats, int, float]:
    """Sorted scores, the size of the smaller set, and the least sum of it that counts as extreme."""
    if len(x) > len(y):
        x, y = -y, -x
    scores = np.sort(np.concatenate([x, y]))
    centre, spread = scores.mean(), scores.std() or 1.0
    observed = float(((np.sort(x) - centre) / spread).sum())
    return (scores - centre) / spread, len(x), observed - _TIE * len(x)


def _count_splits(scores: Floats, size: int, observed: float) -> int:
    """Meet in the middle: pair each subset of one half with those of the other that complete it."""
    left, right = _subset_sums(scores[::2], size), _subset_sums(scores[1::2], size)
    return sum(
        len(ours) * len(theirs) - int(np.searchsorted(theirs, observed - ours[::-1]).sum())
        for ours, theirs in zip(left, reversed(right), strict=True)
    )


def _subset_sums(scores: Floats, largest: int) -> list[Floats]:
    """For each size up to `largest`, the sorted sums of all subsets of that size."""
    sums = [np.zeros(1)] + [np.zeros(0)] * largest
    for score in scores:
        for size in range(largest, 0, -1):
            sums[size] = np.concatenate([sums[size], sums[size - 1] + score])
    return [np.sort(of_size) for of_size in sums]


def _centring_tilt(scores: Floats, size: int, observed: float) -> float:
    """The saddlepoint: the tilt at which independent draws have the right size and sum on average."""
    tilts = np.concatenate([[0], np.geomspace(1e-3, 1e3, 100)])[:, None]
    low, high = tilts * -scores[-1] - 20, tilts * -scores[0] + 20
    for _ in range(30):
        offset = (low + high) / 2
        chances = (1 + np.tanh((offset + tilts * scores) / 2)) / 2
        too_many = chances.sum(axis=1, keepdims=True) > size
        low, high = np.where(too_many, low, offset), np.where(too_many, offset, high)
    means = size * (chances @ scores) / chances.sum(axis=1)
    return float(np.interp(observed, np.maximum.accumulate(means), tilts[:, 0]))


def _log_subset_totals(log_weights: Floats, largest: int) -> Floats:
    """[i, k]: the log of the total weight of all k-subsets of the items from i on."""
    totals = np.full((len(log_weights) + 1, largest + 1), -np.inf)
    totals[:, 0] = 0
    for i in reversed(range(len(log_weights))):
        totals[i, 1:] = np.logaddexp(totals[i + 1, 1:], log_weights[i] + totals[i + 1, :-1])
    return totals
