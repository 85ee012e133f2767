"""Find where interventions leave the data: pairs of common values that never occur together."""

from dataclasses import dataclass

import numpy as np

from skewscope.model._influence.question import Question
from skewscope.stats.arrays import Floats, Ints

MOST_INPUTS, MOST_BINS, BLOCK = 20, 8, 8192  # the table of all pairs of bins stays small
LEAST_EXPECTED = 12  # rows that an empty cell would hold by chance; e⁻¹² makes a false alarm rare
LEAST_SHARE = 0.02  # of the mixes: fewer cannot move an influence by much more than the tolerance


@dataclass(frozen=True, slots=True)
class Clash:
    first: int
    second: int
    share: float  # of the rows that take the two inputs from different people


def clashes(question: Question, weight: Floats) -> list[Clash]:
    """The pairs, among the inputs of most `weight`, that often leave the data when they are mixed."""
    size = question.size
    bins = min(MOST_BINS, int(np.sqrt(size / LEAST_EXPECTED)))
    chosen = np.sort(np.argsort(-weight, kind="stable")[:MOST_INPUTS])
    chosen = chosen[weight[chosen] > 0]
    if bins < 2 or len(chosen) < 2:
        return []
    cells = np.array([_bins(question, at, bins) for at in chosen])
    together = np.zeros((len(chosen) * bins,) * 2)
    for start in range(0, size, BLOCK):
        marks = (cells[:, None, start : start + BLOCK] == np.arange(bins)[:, None]).astype(np.float32)
        marks = marks.reshape(len(together), -1)
        together += marks @ marks.T
    expected = np.outer(together.diagonal(), together.diagonal()) / size
    # One row in a hundred of what chance would put there is an entry error, not support.
    unseen = np.where((together <= 0.01 * expected) & (expected >= LEAST_EXPECTED), expected, 0)
    shares = np.triu(unseen.reshape(len(chosen), bins, len(chosen), bins).sum((1, 3)), 1) / size
    found = [Clash(chosen[a], chosen[b], shares[a, b]) for a, b in np.argwhere(shares >= LEAST_SHARE)]
    return sorted(found, key=lambda clash: -clash.share)


def outside(question: Question) -> list[int]:
    """The inputs in which a row that came from outside the data lies beyond its range or categories."""
    game, size = question.game, question.size
    if size == len(game.answers):
        return []
    known, new = question.numbers[:, :size], question.numbers[:, size:]
    beyond = (new < np.fmin.reduce(known, 1, keepdims=True)) | (new > np.fmax.reduce(known, 1, keepdims=True))
    return [
        at
        for at, numeric in enumerate(question.numeric)
        if (beyond[at].any() if numeric else not np.isin(game.keys[size:, at], game.keys[:size, at]).all())
    ]


def _bins(question: Question, at: int, bins: int) -> Ints:
    """Quantiles of a number, or the commonest categories and one bin for the rest."""
    size = question.size
    if question.numeric[at]:
        values = question.numbers[at, :size]
        ordered = np.sort(values)
        if np.count_nonzero(ordered[1:] != ordered[:-1]) >= bins:
            return ordered[np.arange(1, bins) * size // bins].searchsorted(values)
    _, level, counts = np.unique(question.game.keys[:size, at], return_inverse=True, return_counts=True)
    return np.minimum(np.argsort(np.argsort(-counts, kind="stable")), bins - 1)[level]
