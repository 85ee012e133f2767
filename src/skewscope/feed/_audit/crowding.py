"""Tell the sources that a platform favours or demotes from those that only gave or took their room.

Shares add up to one, so one boosted source lowers all the others, and most of all those that publish at its hours.
"""

from collections.abc import Callable

import numpy as np

from skewscope.feed._audit.bias import Bias
from skewscope.stats.arrays import Bools, divide

MOST_CAUSES = 4
DOMINANT = 0.2  # of all absolute bias, of which one source can have at most a half
CLEAR, STILL_THERE = 0.005, 0.01  # p-values


def side_effects(bias: Bias, replay_without: Callable[[Bools], Bias | None] | None = None) -> Bools:
    """For each depth, whether each source's bias could come from the bias of others.

    The source that stands out most is taken out of both the feed and its baseline, and then the next. A bias that
    goes with them was theirs.
    """
    causes, rest = np.zeros(bias.p.shape[1], bool), bias
    while (
        replay_without
        and causes.sum() < min(MOST_CAUSES, len(causes) - 2)
        and (cause := _dominant(rest)) is not None
    ):
        causes[cause] = True
        if (replayed := replay_without(causes)) is None:  # the feed showed nothing else
            return np.zeros(bias.p.shape, bool)
        rest = replayed
    if not causes.any():
        return _proportional(bias)
    remains = (rest.p < STILL_THERE) & ((rest.low > 0) == (bias.low > 0)) & ~_proportional(rest)
    return ~causes & ~remains


def _dominant(bias: Bias) -> int | None:
    """The source furthest from its baseline for its size, among those with a clear and large part of the bias."""
    size = np.abs(bias.observed - bias.expected)
    distance = np.abs(np.sqrt(bias.observed) - np.sqrt(bias.expected))
    scores = (distance * ((bias.p < CLEAR) & (size >= DOMINANT * size.sum(1, keepdims=True)))).max(0)
    return int(scores.argmax()) if scores.any() else None


def _proportional(bias: Bias) -> Bools:
    """Whether each source moved by no more than the square of the ratio by which the typical source did."""
    ratio, depth = divide(bias.observed, bias.expected, 0), np.arange(len(bias.p))[:, None]
    order = np.argsort(ratio, kind="stable")
    weight = np.sqrt(bias.expected)[depth, order].cumsum(1)
    typical = ratio[depth, order[depth, (weight < weight[:, -1:] / 2).sum(1, keepdims=True)]]
    reach = (typical**2 - 1) * bias.expected
    within = ((bias.high < 0) & (bias.high >= reach)) | ((bias.low > 0) & (bias.low <= reach))
    # Where most sources were never shown, that is more than crowding.
    return within & (typical > 0) & ((bias.expected > 0).sum(1, keepdims=True) >= 3)
