"""Tell the sources that a platform favours or demotes from those that only gave or took their room.

Shares add up to one, so one boosted source lowers all the others, and most of all those that publish at its hours.
"""

from collections.abc import Callable, Sequence

import numpy as np

from skewscope.feed.bias import Bias
from skewscope.stats.arrays import Bools

MOST_CAUSES = 4
DOMINANT = 0.2  # of all absolute bias, of which one source can have at most a half
CLEAR, STILL_THERE = 0.005, 0.01  # p-values


def side_effects(
    by_depth: Sequence[Bias], replay_without: Callable[[Bools], list[Bias]] | None = None
) -> list[Bools]:
    """For each depth, whether each source's bias could come from the bias of others.

    The source that stands out most is taken out of both the feed and its baseline, and then the next. A bias that
    goes with them was theirs.
    """
    causes, rest = np.zeros(len(by_depth[0].p), bool), by_depth
    while (
        replay_without
        and causes.sum() < min(MOST_CAUSES, len(causes) - 2)
        and (cause := _dominant(rest)) is not None
    ):
        causes[cause] = True
        if not (rest := replay_without(causes)):  # the feed showed nothing else
            return [np.zeros_like(causes) for _ in by_depth]
    if not causes.any():
        return [_proportional(bias) for bias in by_depth]
    remains = [
        (after.p < STILL_THERE) & ((after.low > 0) == (before.low > 0)) & ~_proportional(after)
        for before, after in zip(by_depth, rest, strict=True)
    ]
    return [~causes & ~own for own in remains]


def _dominant(by_depth: Sequence[Bias]) -> int | None:
    """The source furthest from its baseline for its size, among those with a clear and large part of the bias."""
    scores = np.zeros(len(by_depth[0].p))
    for bias in by_depth:
        size = np.abs(bias.observed - bias.expected)
        distance = np.abs(np.sqrt(bias.observed) - np.sqrt(bias.expected))
        scores = np.maximum(scores, distance * ((bias.p < CLEAR) & (size >= DOMINANT * size.sum())))
    return int(scores.argmax()) if scores.any() else None


def _proportional(bias: Bias) -> Bools:
    """Whether each source moved by no more than the square of the ratio by which the typical source did."""
    tested = np.flatnonzero(bias.expected > 0)
    if len(tested) < 3:
        return np.zeros(len(bias.expected), bool)
    ratio, weight = bias.observed[tested] / bias.expected[tested], np.sqrt(bias.expected[tested])
    order = np.argsort(ratio, kind="stable")
    typical = ratio[order[np.searchsorted(np.cumsum(weight[order]), weight.sum() / 2)]]
    if typical == 0:  # most sources were never shown, which is more than crowding
        return np.zeros(len(bias.expected), bool)
    reach = (typical**2 - 1) * bias.expected
    return ((bias.high < 0) & (bias.high >= reach)) | ((bias.low > 0) & (bias.low <= reach))
