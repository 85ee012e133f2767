"""What one viewer's top K held, at the positions that were recorded."""

from dataclasses import dataclass

import numpy as np

from skewscope.feed.timeline import Timeline
from skewscope.stats.arrays import Bools, Floats, Ints, divide
from skewscope.stats.clustered import merge_clusters, share_interval
from skewscope.stats.intervals import Interval


@dataclass(frozen=True, slots=True)
class Exposure:
    """Counts for each of `sources`, which are those that the viewer saw at any depth."""

    sources: Ints
    impressions: Ints
    unique_posts: Ints
    present: Ints  # snapshots with a post of the source
    sponsored: Ints
    share: Interval  # with two more entries: any source that was never seen, and all sponsored posts
    turnover: float


def measure_exposure(line: Timeline, top: tuple[int, ...]) -> list[Exposure]:
    """One `Exposure` for each depth."""
    sources = np.flatnonzero(np.bincount(line.source))
    local = np.zeros(sources[-1] + 1, np.intp)
    local[sources] = np.arange(len(sources))
    return [_at_depth(line, np.flatnonzero(line.position <= k), sources, local) for k in top]


def count_top(line: Timeline, k: int, width: int) -> Ints:
    """Impressions, snapshots present and distinct posts of each of `width` sources, without the intervals."""
    rows = np.flatnonzero(line.position <= k)
    showings = _Showings.of(line.post[rows], line.source[rows], line.snapshot[rows], width, len(line.started))
    return np.array(
        [np.bincount(line.source[rows], minlength=width), showings.present, showings.unique_posts]
    )


def fifo_model(rates: Floats, k: int) -> tuple[Floats, Floats]:
    """Occupancy and visibility in a first-in, first-out list of `k` posts (Hargreaves et al., equation 3)."""
    share = divide(rates, rates.sum(-1, keepdims=True), 0)
    return k * share, 1 - (1 - share) ** k


def days_in_block(mean_age_in_days: float) -> int:
    """How many days make one independent unit. It is one, unless posts stay in the top for days."""
    return max(1, int(3 * mean_age_in_days))


def gini(counts: Ints) -> float:
    """0 when all sources have the same count; near 1 when one has everything."""
    ordered = np.sort(counts)
    return float(
        divide((2 * np.arange(len(ordered)) + 1 - len(ordered)) @ ordered, len(ordered) * ordered.sum())
    )


@dataclass(frozen=True, slots=True)
class _Showings:
    """Each post's appearances, one after another in time."""

    keys: Ints  # those of one post in neighbouring snapshots differ by one
    snapshot: Ints
    debuts: Ints  # where each post's appearances begin
    unique_posts: Ints  # for each source
    present: Ints

    @classmethod
    def of(cls, post: Ints, source: Ints, snapshot: Ints, width: int, snapshots: int) -> "_Showings":
        # One sort does it, on keys that are packed with shifts because division is slow.
        time_bits, source_bits = snapshots.bit_length(), width.bit_length()
        keys = _distinct((post.astype(np.int64) << source_bits | source) << time_bits | snapshot)
        debuts = np.flatnonzero(_starts(keys >> time_bits))
        unique_posts = np.bincount((keys[debuts] >> time_bits) & ((1 << source_bits) - 1), minlength=width)
        present = np.bincount(_distinct(source << time_bits | snapshot) >> time_bits, minlength=width)
        return cls(keys, keys & ((1 << time_bits) - 1), debuts, unique_posts, present)


def _at_depth(line: Timeline, rows: Ints, sources: Ints, local: Ints) -> Exposure:
    width, days, snapshots = len(sources), len(line.dates), len(line.started)
    source, snapshot, sponsored = local[line.source[rows]], line.snapshot[rows], line.sponsored[rows]
    day = line.day[snapshot]
    hits = np.bincount(day * (width + 2) + source, minlength=days * (width + 2)).reshape(days, width + 2)
    slots = hits.sum(1)
    hits[:, -1] = np.bincount(day[sponsored], minlength=days)

    showings = _Showings.of(line.post[rows], source, snapshot, width, snapshots)
    when, debuts = showings.snapshot, showings.debuts
    date = line.date[when]
    age = divide(date.sum() - date[debuts] @ np.diff(debuts, append=len(when)), len(when), 0)
    block = line.dates // days_in_block(float(age))
    repeats = float(divide(len(rows), len(debuts), 1))
    share = share_interval(merge_clusters(hits, block), merge_clusters(slots, block), least_effect=repeats)

    filled = np.bincount(snapshot, minlength=snapshots + 1) > 0
    comparable = np.count_nonzero(filled[when - 1])
    turnover = 1 - float(divide(np.count_nonzero(np.diff(showings.keys) == 1), comparable))
    return Exposure(
        sources,
        hits[:, :width].sum(0),
        showings.unique_posts,
        showings.present,
        np.bincount(source[sponsored], minlength=width),
        share,
        turnover,
    )


def _distinct(keys: Ints) -> Ints:
    keys = np.sort(keys)
    return keys[_starts(keys)]


def _starts(ordered: Ints) -> Bools:
    new = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=new[1:])
    return new
