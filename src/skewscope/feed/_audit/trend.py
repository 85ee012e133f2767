"""Bias over time, for all viewers together, and the days on which it changed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skewscope.feed._audit.bias import Tally
from skewscope.stats.arrays import Floats, Ints, divide
from skewscope.stats.changes import change_points
from skewscope.stats.clustered import merge_clusters, paired_interval
from skewscope.stats.intervals import Interval

FOLLOWED_OVER_TIME = 40  # sources
LEAST_CHANGE = 0.02  # of the top K; less is not worth a sentence
_EXACT = 2.0**16  # multiples of its inverse add up to the same sum in any order


@dataclass(frozen=True, slots=True)
class Daily:
    dates: Ints
    counts: Floats  # day × (gained, lost, residual, slots) × depth × source
    block: int


@dataclass(frozen=True, slots=True)
class Change:
    date: int  # the first day of the new behaviour
    depth: int  # index of the depth, and
    source: int  # of the source, at which it shows most
    before: Interval
    after: Interval
    p: float


def daily_of(tally: Tally, dates: Ints, sources: Ints, block: int) -> Daily:
    counts = np.empty((4, len(tally.gained), len(dates), len(sources)))
    gained, lost = (side[..., sources] for side in (tally.gained, tally.lost))
    slots, change = tally.observed.sum(2, keepdims=True), gained - lost
    # Measured from the viewer's own mean, so that a viewer who joins or leaves changes nothing.
    residual = change - slots * divide(change.sum(1, keepdims=True), slots.sum(1, keepdims=True), 0)
    counts[0], counts[1], counts[2], counts[3] = gained, lost, residual, slots
    return Daily(dates, np.moveaxis(np.rint(counts * _EXACT) / _EXACT, 2, 0), block)


def add_daily(one: Daily | None, other: Daily | None) -> Daily | None:
    if one is None or other is None:
        return one or other
    if np.array_equal(one.dates, other.dates):
        return Daily(one.dates, one.counts + other.counts, max(one.block, other.block))
    dates = np.union1d(one.dates, other.dates)
    counts = np.zeros((len(dates), *one.counts.shape[1:]))
    for part in (one, other):
        counts[np.searchsorted(dates, part.dates)] += part.counts
    return Daily(dates, counts, max(one.block, other.block))


def by_week(daily: Daily, depth: int) -> Iterator[tuple[int, int, Interval]]:
    """Each week's Monday, its days of data, and the bias of each source."""
    monday = daily.dates - (daily.dates + 3) % 7
    for start in np.unique(monday):
        days = np.flatnonzero((monday == start) & (daily.counts[:, 3, depth, 0] > 0))
        if len(days):
            yield int(start), len(days), _bias(daily, days, depth)


def find_changes(daily: Daily, level: float, seed: int) -> list[Change]:
    unit = (daily.dates - daily.dates[0]) // daily.block
    merged = merge_clusters(daily.counts, unit)
    series = divide(merged[:, 2], np.sqrt(merged[:, 3]), 0).reshape(len(merged), -1)
    points = change_points(series, np.random.default_rng(seed), level=level)
    first_day = np.searchsorted(unit, np.unique(unit))
    edges = [0, *(int(first_day[point.row]) for point in points), len(unit)]
    changes = []
    for at, point in enumerate(points):
        depth, source = divmod(point.column, daily.counts.shape[3])
        before, after = (_bias(daily, np.arange(*edges[side : side + 2]), depth) for side in (at, at + 1))
        if not _is_clear(before, after, source):
            continue
        changes.append(Change(int(daily.dates[edges[at + 1]]), depth, source, before, after, point.p))
    return changes


def _is_clear(before: Interval, after: Interval, source: int) -> bool:
    """A shift worth a sentence: not tiny, and beyond the bounds of at least one of the periods."""
    was, now = before.estimate[source], after.estimate[source]
    within = (
        before.low[source] <= now <= before.high[source] and after.low[source] <= was <= after.high[source]
    )
    return abs(now - was) >= LEAST_CHANGE and not within


def _bias(daily: Daily, days: Ints, depth: int) -> Interval:
    counts = merge_clusters(
        daily.counts[days, :, depth], (daily.dates[days] - daily.dates[days[0]]) // daily.block
    )
    return paired_interval(counts[:, 0], counts[:, 1], counts[:, 3, 0])
