"""Rank-biased overlap (Webber, Moffat and Zobel 2010) between feeds that were recorded at the same time."""

from collections.abc import Sequence

import numpy as np

from skewscope.feed._compare.contrast import Seen
from skewscope.feed._replay.pool import MINUTE
from skewscope.stats.arrays import Floats, Ints, divide

PERSISTENCE = 0.9
DEEPEST = 50  # deeper ranks hold under 0.1% of the weight
TOGETHER = 15 * MINUTE


def mean_overlap(viewers: Sequence[Seen], depth: int) -> tuple[Floats, Ints]:
    """For each two viewers, the mean overlap of their simultaneous snapshots, and the number of those."""
    depth = min(depth, DEEPEST, max(seen.deepest for seen in viewers))
    moments = np.unique(np.concatenate([seen.started for seen in viewers]))
    rounds = _rounds(moments)
    parts = []
    for at, seen in enumerate(viewers):
        own = np.searchsorted(rounds, seen.started, side="right")
        is_first = np.diff(own, prepend=-1) > 0
        rank = np.arange(len(seen.snapshot)) - np.searchsorted(seen.snapshot, seen.snapshot)
        rows = np.flatnonzero(is_first[seen.snapshot] & (rank < depth))
        parts.append(
            np.stack([own[seen.snapshot[rows]], np.full(len(rows), at), rank[rows], seen.post[rows]])
        )
    entries = np.concatenate(parts, axis=1)
    entries = entries[:, np.argsort(entries[0], kind="stable")]
    total, pairs = np.zeros((len(viewers),) * 2), np.zeros((len(viewers),) * 2, np.int64)
    for _, viewer, rank, post in np.split(entries, np.flatnonzero(np.diff(entries[0])) + 1, axis=1):
        present, viewer = np.unique(viewer, return_inverse=True)
        if len(present) > 1:
            where = (slice(None),) * 2 if len(present) == len(viewers) else np.ix_(present, present)
            total[where] += overlaps(viewer, rank, post, depth)
            pairs[where] += 1
    return divide(total, pairs), pairs


def overlaps(ranking: Ints, rank: Ints, post: Ints, depth: int) -> Floats:
    """The extrapolated overlap of each two rankings, whose ranks count from 0.

    It is a weighted sum of the posts shared down to each depth, and so of matrix products. A ranking that is
    shorter than `depth` is scaled to overlap fully with itself.
    """
    distinct, post = np.unique(post, return_inverse=True)
    best = np.full((ranking.max() + 1, len(distinct)), depth, np.int8)
    np.minimum.at(best, (ranking, post), rank.astype(np.int8))
    weights = (1 - PERSISTENCE) * PERSISTENCE ** np.arange(depth) / np.arange(1, depth + 1)
    weights[-1] += PERSISTENCE**depth / depth
    own = np.append(np.cumsum(weights[::-1])[::-1], 0)[best].sum(1)
    best = best[:, (best < depth).sum(0) > 1]
    within = (best <= np.arange(depth, dtype=np.int8)[:, None, None]).astype(np.float32)
    # The products are whole counts, and so exact on any machine.
    shared = np.einsum("d,dij->ij", weights, within @ within.swapaxes(1, 2))
    return np.minimum(shared / np.sqrt(np.outer(own, own)), 1)


def _rounds(moments: Ints) -> Ints:
    """The start of each round: the snapshots that begin within `TOGETHER` of its first."""
    starts, at = [], 0
    while at < len(moments):
        starts.append(moments[at])
        at = int(np.searchsorted(moments, moments[at] + TOGETHER, side="right"))
    return np.array(starts)
