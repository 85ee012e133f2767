"""When each snapshot was really taken, judged by the posts in it.

A clock that is behind shows posts from its future. One that is ahead never shows a fresh post.
Either would set the feed against the wrong posts, and sources that publish at other hours would seem favoured.
"""

from dataclasses import dataclass

import numpy as np

from skewscope.feed._replay.pool import HOUR, MINUTE, Pool
from skewscope.stats.arrays import Bools, Ints

STEP = 30 * MINUTE  # time zones differ by halves of an hour
LARGEST_ERROR = 26 * HOUR
NOTHING = -(1 << 60)
# A clock is ahead only if the feed passed over this many fresh posts, of this many sources that it does show.
FEWEST_PASSED_POSTS, FEWEST_PASSED_SOURCES = 30, 3


@dataclass(frozen=True, slots=True)
class Clock:
    """For each snapshot."""

    correction: Ints  # microseconds to add to its recorded start
    trusted: Bools  # False if it holds a post from its future that no error of the clock explains


def set_clock(pool: Pool, post: Ints, seen: Ints, snapshot: Ints, started: Ints, day: Ints) -> Clock:
    """`post`, `seen` and `snapshot` describe the impressions, in order; `started` and `day` the snapshots."""
    early = pool.time[post] - seen
    lead = np.full(len(started), NOTHING)
    np.maximum.at(lead, snapshot, early)
    correction, trusted = np.zeros_like(started), np.ones(len(started), bool)
    if (lead > 0).any():
        trusted = lead <= _largest_true_lead(early[early > 0], pool.source[post[early > 0]])
        correction = _catch_up(np.where(trusted, lead, NOTHING), day)
    shown = np.bincount(pool.source[post], minlength=pool.source.max(initial=0) + 1) > 0
    if correction.any() or not (ahead := _error_ahead(pool, shown, lead, started)):
        # A clock may be put right in the course of a study, so each day is looked at too.
        freshest = np.maximum.reduceat(lead, np.searchsorted(day, np.arange(day[-1] + 1)))
        for stale in np.flatnonzero(freshest <= -STEP):
            correction[day == stale] -= _error_ahead(pool, shown, lead[day == stale], started[day == stale])
    else:
        correction -= ahead
    return Clock(correction, trusted)


def _largest_true_lead(early: Ints, source: Ints) -> int:
    """A clock's error shows in the posts of at least two sources. One source's is a misdated post."""
    by_source = np.zeros(source.max() + 2, np.int64)
    np.maximum.at(by_source, source, early)
    return min(-(-max(int(np.sort(by_source)[-2]), 1) // STEP) * STEP, LARGEST_ERROR)


def _catch_up(lead: Ints, day: Ints) -> Ints:
    """From a day's first snapshot with a post from its future to its last, add the day's largest lead."""
    leading = np.flatnonzero(lead > 0)
    largest, first, last = (np.full(day[-1] + 1, start) for start in (0, len(day), -1))
    np.maximum.at(largest, day[leading], lead[leading])
    np.minimum.at(first, day[leading], leading)
    np.maximum.at(last, day[leading], leading)
    at = np.arange(len(day))
    return np.where((first[day] <= at) & (at <= last[day]), largest[day], 0)


def _error_ahead(pool: Pool, shown: Bools, lead: Ints, started: Ints) -> int:
    error = int(-lead.max()) // STEP * STEP
    if not 0 < error <= LARGEST_ERROR:
        return 0
    since, until = np.searchsorted(pool.time, [started - error, started], side="right")
    since[1:] = np.maximum(since[1:], until[:-1])
    passed = np.concatenate([pool.source[start:stop] for start, stop in zip(since, until, strict=True)])
    passed = passed[shown[passed]]
    return (
        error if len(passed) >= FEWEST_PASSED_POSTS and len(np.unique(passed)) >= FEWEST_PASSED_SOURCES else 0
    )
