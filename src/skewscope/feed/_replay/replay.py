"""Set a viewer's impressions against the posts that a newest-first feed could have held at the same moments."""

from dataclasses import dataclass

import numpy as np

from skewscope.feed._load import UNDATED, Impressions, Posts
from skewscope.feed._replay.clock import as_delivered, clock_errors
from skewscope.feed._replay.flaws import UNSEEN, Sightings, find_flaws
from skewscope.feed._replay.pool import DAY, Pool
from skewscope.stats.arrays import Bools, Ints

# A post is old when it is a week old, and ten times as old as the viewer's median post.
OLD, TIMES_THE_MEDIAN = 7 * DAY, 10


@dataclass(frozen=True, slots=True)
class Lineup:
    """A viewer's impressions as the replay counts them, and what it leaves out."""

    pool: Pool  # of the sources that this viewer follows, without posts whose times cannot be used
    follows: Bools  # for each source
    flaws: dict[int, str]  # why a source can get no verdict
    moment: Ints  # for each snapshot, by the corrected clock
    usable: Bools  # for each snapshot
    row: Ints  # the impressions that count
    post: Ints  # their places in `pool`
    rank: Ints  # their ranks, from 1, once the others are taken out
    left_out: dict[str, Bools]  # for each impression, by the reason


def stated_follows(line: Impressions, posts: Posts) -> Bools:
    followed = posts.sources.followed
    return followed if line.viewer.follows is None else np.isin(np.arange(len(followed)), line.viewer.follows)


def followed_by(line: Impressions, posts: Posts) -> Bools:
    """Where nothing says whom a viewer follows, only the sources that it saw are known to be followed."""
    follows = stated_follows(line, posts)
    if posts.assumed:
        return follows & (np.bincount(line.credited[~line.sponsored], minlength=len(follows)) > 0)
    return follows


def line_up(line: Impressions, posts: Posts) -> Lineup:
    """Take out what a newest-first feed could not have held, and close the ranks."""
    follows = followed_by(line, posts)
    pool, place = posts.pool.while_followed(line.viewer.spells), line.place
    pinned, old = line.pinned & ~line.sponsored, _old(line, posts)
    place = np.where(line.sponsored | pinned | old, -1, place)
    if not np.array_equal(follows, posts.sources.followed):
        pool, place = _only(pool, place, follows[pool.source])

    row: Ints = np.flatnonzero(place >= 0)
    snapshot = line.snapshot[row]
    error = clock_errors(pool, place[row], line.seen[row], snapshot, line.started, line.day)
    moment: Ints = line.started + error
    age = line.seen[row] + error[snapshot] - pool.time[place[row]]
    rank = line.ranks_without(place < 0)[row]
    seen = Sightings(pool, moment, snapshot, rank, place[row], age, len(follows))
    flaws, unusable = find_flaws(seen, posts.assumed) if len(row) else ({}, np.zeros(0, bool))
    misdated = np.zeros(len(line), bool)
    if unusable.any():
        misdated[row] = unusable[place[row]]
        pool, place = _only(pool, place, ~unusable)
        row = np.flatnonzero(place >= 0)
    if posts.assumed:
        flaws |= dict.fromkeys(np.flatnonzero(posts.sources.followed & ~follows).tolist(), UNSEEN)
    if pool.available is not None:
        place[row[~pool.exists(place[row], moment[line.snapshot[row]])]] = -1

    pooled = place >= 0
    outside = ~(pooled | line.sponsored | pinned | old | misdated) & follows[line.credited]
    # When most of a snapshot is missing from the pool, the pool does not cover that time.
    missing = outside & (posts.published > 0)[line.credited]
    usable = np.add.reduceat(missing.astype(np.intp) - pooled, line.first) <= 0
    repeated = line.repeats(place + 1) & pooled
    counted = pooled & ~repeated
    row = np.flatnonzero(counted if usable.all() else counted & usable[line.snapshot])
    post, rank = place[row], line.ranks_without(~counted)[row]
    left_out = {
        "pinned": pinned,
        "old_posts": old & ~pinned & follows[line.credited],
        "misdated_posts": misdated,
        "outside_pool": outside,
        "repeated_posts": repeated,
    }
    moment = as_delivered(pool, moment, post, rank, line.snapshot[row])
    return Lineup(pool, follows, flaws, moment, usable, row, post, rank, left_out)


def _only(pool: Pool, place: Ints, kept: Bools) -> tuple[Pool, Ints]:
    """The pool of the `kept` posts, and the impressions' places in it."""
    return pool.only(kept), np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[place]


def _old(line: Impressions, posts: Posts) -> Bools:
    """Such posts are no rivals of fresh ones, so they are reported on their own."""
    time = posts.table["time"].gather(line.entry).fill_null(UNDATED).to_numpy()
    old = (time < line.seen - OLD) & (time != UNDATED) & ~line.sponsored
    if old.any():
        dated = time != UNDATED
        old &= time < line.seen - TIMES_THE_MEDIAN * np.median(line.seen[dated] - time[dated])
    return old
