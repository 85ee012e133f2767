"""Faults in one source's data that would pass for bias. Such a source gets no verdict."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skewscope.feed._replay.pool import DAY, HOUR, MINUTE, Pool
from skewscope.stats.arrays import Bools, Ints, divide

CLOCK_NOISE = 2 * MINUTE  # clocks that are set by hand, and times that are rounded to the minute
MOST_MISDATED = 0.05  # of a source's posts; fewer cannot move its lift past the least that gets a verdict
FEWEST_POSTS = 10  # to judge the times of a source by
BY_CHANCE = 1e-4  # for each source and viewer, so that few studies of hundreds of both lose a verdict
IN_ORDER = 0.9  # of neighbouring posts, in a feed that is newest first but for accidents

AHEAD = "many of its posts are dated after they were seen: another time zone, edits or scheduled posts"
SHIFTED = (
    "its posts stand where a fixed shift of their times would put them: another time zone, or a head start"
)
DATE_ONLY = "its posts have dates without a time of day"
UNSEEN = "never seen: hidden, or not followed"
PARTLY_UNSEEN = "not seen for days on end: hidden, or not followed then"


@dataclass(frozen=True, slots=True)
class Sightings:
    """A viewer's impressions of the pool, in order."""

    pool: Pool
    moments: Ints  # of each snapshot
    snapshot: Ints
    rank: Ints
    post: Ints
    age: Ints  # when it was seen, by the corrected clock
    sources: int


def find_flaws(seen: Sightings, assumed: bool) -> tuple[dict[int, str], Bools]:
    """The cause for each source that has one, and the posts of the pool that cannot be used.

    `assumed` says that nothing states whom the viewer follows.
    """
    pool, source = seen.pool, seen.pool.source[seen.post]
    shown, early = np.zeros((2, len(pool.time)), bool)
    shown[seen.post], early[seen.post[seen.age < -CLOCK_NOISE]] = True, True
    posts, misdated = (np.bincount(pool.source[mask], minlength=seen.sources) for mask in (shown, early))
    causes = dict.fromkeys(_never_fresh(seen, source, shown, posts), SHIFTED)
    causes |= dict.fromkeys(_out_of_step(seen, source, posts), SHIFTED)
    causes |= dict.fromkeys(np.flatnonzero(misdated > np.maximum(2, MOST_MISDATED * posts)).tolist(), AHEAD)
    causes |= dict.fromkeys(pool.undated_sources, DATE_ONLY)
    unusable = early | np.isin(pool.source, list(causes)) if causes else early
    for code, absent in _absences(seen, source, shown, posts) if assumed else ():
        causes.setdefault(code, PARTLY_UNSEEN)
        unusable[absent] = True
    return causes, unusable


def _never_fresh(seen: Sightings, source: Ints, shown: Bools, posts: Ints) -> Iterator[int]:
    """Sources that are never shown young, as others are, and yet reach the top as often: their times are behind."""
    pool, youngest = seen.pool, np.full(seen.sources, DAY)
    np.minimum.at(youngest, source, seen.moments[seen.snapshot] - pool.time[seen.post])
    on_top = divide(np.bincount(source[seen.rank <= 3], minlength=seen.sources), posts, 0)
    usual = np.count_nonzero(seen.rank <= 3) / max(posts.sum(), 1)
    suspects = np.flatnonzero((posts >= FEWEST_POSTS) & (youngest > 5 * CLOCK_NOISE) & (on_top > usual / 2))
    if not len(suspects):
        return
    published = np.searchsorted(pool.time, np.maximum.accumulate(seen.moments)[:-1], side="right")
    at = np.repeat(np.arange(len(seen.moments)), np.diff(published, prepend=0, append=len(pool.time)))
    wait = seen.moments[at] - pool.time  # until the first snapshot that could have held the post
    at_once = np.zeros(len(wait), bool)
    at_once[seen.post[seen.snapshot == at[seen.post]]] = True
    young = np.flatnonzero((wait >= 0) & (wait < youngest[suspects].max()))
    wait, at_once, young_source = wait[young], at_once[young], pool.source[young]
    for code in suspects.tolist():
        chances, its = wait < youngest[code], young_source == code
        rate = divide(np.count_nonzero(at_once & chances & ~its), np.count_nonzero(chances & ~its) + 1)
        if (1 - rate) ** np.count_nonzero(chances & its) < BY_CHANCE:
            yield code


def _out_of_step(seen: Sightings, source: Ints, posts: Ints) -> Iterator[int]:
    """In a feed that is otherwise newest first, sources that one shift of all their times would put in order."""
    time = seen.pool.time[seen.post]
    above, post, below, its = time[:-2], time[1:-1], time[2:], source[1:-1]
    flanked = (seen.snapshot[:-2] == seen.snapshot[2:]) & (source[:-2] != its) & (source[2:] != its)
    between = np.bincount(its[flanked], minlength=seen.sources)
    fits = np.bincount(its[flanked & (above >= post) & (post >= below)], minlength=seen.sources)
    if fits.sum() < between.sum() / 2:
        return
    for code in np.flatnonzero((posts >= FEWEST_POSTS) & (fits < between / 2)).tolist():
        rows = np.flatnonzero(flanked & (its == code))
        least, most = np.sort(below[rows] - post[rows]), np.sort(above[rows] - post[rows])
        admitted = np.arange(1, len(rows) + 1) - np.searchsorted(most, least)
        if admitted.max() >= IN_ORDER * len(rows) and abs(least[admitted.argmax()]) <= 26 * HOUR:
            yield code


def _absences(seen: Sightings, source: Ints, shown: Bools, posts: Ints) -> Iterator[tuple[int, Ints]]:
    """Sources that a viewer saw only from some day on, or until one, and their posts of the other days."""
    pool, start, end = seen.pool, seen.moments.min(), seen.moments.max()
    first, last = np.full(seen.sources, len(pool.time) - 1), np.zeros(seen.sources, np.intp)
    np.minimum.at(first, source, seen.post)
    np.maximum.at(last, source, seen.post)
    rate = posts / np.maximum(pool.ordinal[last] - pool.ordinal[first] + 3, posts + 2)
    before_start, before_end = (
        np.bincount(pool.source[:stop], minlength=seen.sources)
        for stop in np.searchsorted(pool.time, [start, end])
    )
    late = (pool.ordinal[first] - before_start) * (pool.time[first] > start + DAY)
    gone = (before_end - pool.ordinal[last] - 1) * (pool.time[last] < end - DAY)
    for missed, edge, beyond in ((late, first, np.less), (gone, last, np.greater)):
        for code in np.flatnonzero(
            (posts >= FEWEST_POSTS) & ((1 - rate) ** missed.clip(0) < BY_CHANCE)
        ).tolist():
            # A viewer whose snapshots grew short misses every source alike.
            places, its = np.flatnonzero(shown), pool.posts_of(code)
            share = posts[code] / (np.count_nonzero(shown[first[code] : last[code] + 1]) + 2)
            if (1 - share) ** np.count_nonzero(beyond(places, edge[code])) < BY_CHANCE:
                yield code, its[beyond(its, edge[code])]
