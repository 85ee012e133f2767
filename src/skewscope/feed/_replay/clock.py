"""When each snapshot was really taken, judged by the posts in it.

A clock that is behind shows posts from its future. One that is ahead never shows a fresh post, and neither does a
platform that is slow to deliver. Each would set the feed against the wrong posts, and sources that publish at other
hours would seem favoured.
"""

import numpy as np

from skewscope.feed._replay.pool import HOUR, MINUTE, Pool
from skewscope.stats.arrays import Bools, Ints, run_starts

STEP = 30 * MINUTE  # time zones differ by halves of an hour
LARGEST_ERROR = 26 * HOUR  # between the two furthest time zones
NOTHING = -(1 << 60)
# A clock is ahead only if the feed passed over this many fresh posts, of this many sources that it does show.
FEWEST_PASSED_POSTS, FEWEST_PASSED_SOURCES = 30, 3
FEWEST_IN_ORDER = 4  # posts; a ranked feed often has fewer in the order of their times by chance
LEAST_IN_ORDER = 1 / 3  # of the snapshots; fewer are accidents of a feed that hides some posts


def clock_errors(pool: Pool, post: Ints, seen: Ints, snapshot: Ints, started: Ints, day: Ints) -> Ints:
    """What to add to each snapshot's start. `post`, `seen` and `snapshot` describe the impressions, in order."""
    early, source = pool.time[post] - seen, pool.source[post]
    if (early > 0).any():
        early[early > _largest_true_lead(early, source, day[snapshot])] = NOTHING
    lead = np.full(len(started), NOTHING)
    np.maximum.at(lead, snapshot, early)
    correction, shown = _catch_up(lead, day), _shown_sources(pool, post)
    if correction.any() or not (ahead := _error_ahead(pool, shown, lead, started, 1)):
        # A clock may be put right in the course of a study, so each day is looked at too.
        freshest = np.maximum.reduceat(lead, np.searchsorted(day, np.arange(day[-1] + 1)))
        for stale in np.flatnonzero(freshest <= -STEP):
            on = day == stale
            correction[on] -= _error_ahead(pool, shown, lead[on], started[on], STEP)
        return correction
    return correction - ahead


def as_delivered(pool: Pool, moments: Ints, post: Ints, rank: Ints, snapshot: Ints) -> Ints:
    """Move a snapshot that is exactly the newest-first feed of another moment to that moment.

    This allows for slow delivery, for the time that a scroll takes and for rounded times. It never excuses
    passing over a source that the viewer does not get at all.
    """
    starts = np.flatnonzero(run_starts(snapshot))
    if not len(starts):
        return moments
    first, size = pool.ties
    top = first[post] + rank - 1  # the newest post, if this one stands where its time puts it
    least, most = np.maximum.reduceat(top, starts), np.minimum.reduceat(top + size[post] - 1, starts)
    in_order = (
        (least <= most) & (least < len(pool.time)) & (np.diff(starts, append=len(post)) >= FEWEST_IN_ORDER)
    )
    if in_order.mean() < LEAST_IN_ORDER:
        return moments
    at, top = snapshot[starts[in_order]], least[in_order]
    following = np.append(pool.time, pool.time[-1] + LARGEST_ERROR)[first[top] + size[top]]
    fitted = np.clip(moments[at], pool.time[top], following - 1)
    unshown = np.append(0, np.cumsum(~_shown_sources(pool, post)[pool.source]))
    passed = unshown[np.searchsorted(pool.time, moments[at], side="right")] > unshown[top + 1]
    moved = moments.copy()
    moved[at] = np.where(passed | (np.abs(fitted - moments[at]) > LARGEST_ERROR), moments[at], fitted)
    return moved


def _shown_sources(pool: Pool, post: Ints) -> Bools:
    return np.bincount(pool.source[post], minlength=pool.source.max(initial=0) + 1) > 0


def _largest_true_lead(early: Ints, source: Ints, day: Ints) -> int:
    """A clock's error shows in at least two sources, which fill most of the feed on those days.

    Any other post from the future is misdated.
    """
    by_source = np.zeros(source.max() + 2, np.int64)
    np.maximum.at(by_source, source, early)
    on_those_days = np.isin(day, day[early > 0])
    if np.count_nonzero(by_source) < 2 or (by_source[source[on_those_days]] > 0).mean() < 0.5:
        return 0
    return min(-(-int(np.sort(by_source)[-2]) // STEP) * STEP, LARGEST_ERROR)


def _catch_up(lead: Ints, day: Ints) -> Ints:
    """From a day's first snapshot with a post from its future to its last, add the day's largest lead."""
    leading = np.flatnonzero(lead > 0)
    largest, first, last = (np.full(day[-1] + 1, start) for start in (0, len(day), -1))
    np.maximum.at(largest, day[leading], lead[leading])
    np.minimum.at(first, day[leading], leading)
    np.maximum.at(last, day[leading], leading)
    at = np.arange(len(day))
    return np.where((first[day] <= at) & (at <= last[day]), largest[day], 0)


def _error_ahead(pool: Pool, shown: Bools, lead: Ints, started: Ints, step: int) -> int:
    """The age of the freshest post that was shown, in whole steps, if many fresher ones were passed over."""
    error = int(-lead.max()) // step * step
    if not 0 < error <= LARGEST_ERROR:
        return 0
    since, until = np.searchsorted(pool.time, [started - error, started], side="right")
    since[1:] = np.maximum(since[1:], until[:-1])
    sizes = np.maximum(until - since, 0)
    passed = pool.source[np.repeat(since - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())]
    passed = passed[shown[passed]]
    many = len(passed) >= FEWEST_PASSED_POSTS and len(np.unique(passed)) >= FEWEST_PASSED_SOURCES
    return error if many else 0
