"""Rank-biased overlap (Webber, Moffat and Zobel 2010) between feeds that were recorded at the same time."""

import numpy as np
import polars as pl

from skewscope.feed._measure.outcomes import coded
from skewscope.feed._measure.rows import Rows
from skewscope.feed._measure.units import combined
from skewscope.feed._replay.pool import MINUTE
from skewscope.stats.arrays import Floats, Ints, divide, run_starts

PERSISTENCE = 0.9  # the paper's, which gives the first ten ranks 86% of the weight
DEEPEST = 50  # deeper ranks hold under 0.1% of the weight
TOGETHER = 15 * MINUTE
MOST_OVERLAPPED = 1000  # viewers; the table grows with their square


def overlap_table(rows: Rows, depth: int) -> pl.DataFrame:
    """For each two viewers, the mean overlap of their simultaneous snapshots, and the number of those."""
    viewer, example = combined(rows["viewer"])
    total, pairs = np.zeros((len(example),) * 2), np.zeros((len(example),) * 2, np.int64)
    depth, entries = min(depth, DEEPEST, rows.deepest), _entries(rows, viewer)
    entries = entries[:, entries[2] < depth]
    for _, owner, rank, post in np.split(entries, np.flatnonzero(np.diff(entries[0])) + 1, axis=1):
        present, owner = np.unique(owner, return_inverse=True)
        if len(present) > 1:
            where = (slice(None),) * 2 if len(present) == len(example) else np.ix_(present, present)
            total[where] += overlaps(owner, rank, post, depth)
            pairs[where] += 1
    viewers = [rows.feed.viewers[at] for at in rows["viewer"][example]]
    names, labels = (
        pl.Series([getattr(each, name) for each in viewers], dtype=pl.String) for name in ("name", "label")
    )
    a, b = np.triu_indices(len(viewers), 1)
    columns = {"viewer_a": names[a], "viewer_b": names[b], "label_a": labels[a], "label_b": labels[b]}
    return pl.DataFrame(columns | {"snapshots": pairs[a, b], "overlap": divide(total, pairs)[a, b]}).fill_nan(
        None
    )


def _entries(rows: Rows, viewer: Ints) -> Ints:
    """Round, viewer, rank and post, of each viewer's first snapshot in each round."""
    turn = np.searchsorted(_rounds(np.unique(rows["started"])), rows["started"], side="right")
    snapshot, visit = (
        np.cumsum(run_starts(viewer) | run_starts(codes)) for codes in (rows["snapshot"], turn)
    )
    rank = np.arange(len(rows)) - np.searchsorted(snapshot, snapshot)
    post, ids = coded(rows.table["post"])
    post = np.where(ids.is_null().to_numpy()[post], len(ids) + np.arange(len(rows)), post)
    entries = np.stack([turn, viewer, rank, post])[:, snapshot == snapshot[np.searchsorted(visit, visit)]]
    return entries[:, np.argsort(entries[0], kind="stable")]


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
