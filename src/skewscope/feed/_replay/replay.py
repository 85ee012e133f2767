"""Pair each slot of a viewer's feed with the post that a newest-first feed held there at that moment."""

from dataclasses import dataclass, replace

import numpy as np

from skewscope.feed._load import Impressions, Posts
from skewscope.feed._replay.clock import Clock, set_clock
from skewscope.feed._replay.pool import Holders, Pool
from skewscope.stats.arrays import Bools, Ints

# With no list of sources, a viewer who never saw this much of the others' sources follows other ones.
MOST_UNSEEN, FEWEST_UNSEEN = 0.25, 3


@dataclass(frozen=True, slots=True)
class Lineup:
    """A viewer's impressions as the replay counts them, and what it leaves out."""

    pool: Pool  # of the sources that this viewer follows
    follows: Bools  # for each source
    clock: Clock
    moment: Ints  # for each snapshot
    usable: Bools  # for each snapshot
    row: Ints  # the impressions that count
    post: Ints  # their places in `pool`
    rank: Ints  # their ranks, from 1
    outside: Bools  # for each impression: of a followed source, but not in the pool
    repeated: Bools  # for each impression: shown further up in the same snapshot

    def only(self, line: Impressions, kept: Bools) -> "Lineup":
        """The lineup if the pool had only the posts in `kept`."""
        stays, out = kept[self.post], np.zeros(len(line), bool)
        out[self.row[~stays]] = True
        rank = self.rank - (line.position - line.ranks_without(out))[self.row]
        post = (np.cumsum(kept) - 1)[self.post[stays]]
        return replace(self, pool=self.pool.only(kept), row=self.row[stays], post=post, rank=rank[stays])


@dataclass(frozen=True, slots=True)
class Slots:
    snapshot: Ints
    rank: Ints
    shown: Ints  # the post that the feed had there
    holders: Holders  # the posts that a newest-first feed had there
    age: Ints  # of those, in microseconds
    age_rank: Ints  # where a newest-first feed had the post that was shown
    newest: Ints  # for each usable snapshot, the top post of a newest-first feed


def followed_by(line: Impressions, posts: Posts) -> Bools:
    followed = posts.sources.followed
    if line.viewer.follows is not None:
        return np.isin(np.arange(len(followed)), line.viewer.follows)
    if posts.assumed:
        unseen = followed & (np.bincount(line.credited[~line.sponsored], minlength=len(followed)) == 0)
        many = unseen.sum() >= max(FEWEST_UNSEEN, MOST_UNSEEN * followed.sum())
        if many and posts.published[unseen].sum() >= MOST_UNSEEN * posts.published.sum():
            return followed & ~unseen
    return followed


def line_up(line: Impressions, posts: Posts) -> Lineup:
    """Take out what a newest-first feed could not have held, and close the ranks."""
    pool, follows = posts.pool, followed_by(line, posts)
    place = np.where(line.sponsored, -1, line.place)
    if not np.array_equal(follows, posts.sources.followed):
        followed = follows[pool.source]
        pool, place = (
            pool.only(followed),
            np.append(np.where(followed, np.cumsum(followed) - 1, -1), -1)[place],
        )
    row = np.flatnonzero(place >= 0)
    clock = set_clock(pool, place[row], line.seen[row], line.snapshot[row], line.started, line.day)
    moment = line.started + clock.correction
    if pool.available is not None:
        place[row[~pool.exists(place[row], moment[line.snapshot[row]])]] = -1

    pooled = place >= 0
    outside = ~pooled & ~line.sponsored & follows[line.credited]
    # When most of a snapshot is missing from the pool, the pool does not cover that time.
    missing = outside & (posts.published > 0)[line.credited]
    covered = np.add.reduceat(missing, line.first, dtype=np.intp) <= np.add.reduceat(
        pooled, line.first, dtype=np.intp
    )
    usable, repeated = covered & clock.trusted, line.repeats(place + 1) & pooled
    counted = pooled & ~repeated
    row = np.flatnonzero(counted if usable.all() else counted & usable[line.snapshot])
    return Lineup(
        pool,
        follows,
        clock,
        moment,
        usable,
        row,
        place[row],
        line.ranks_without(~counted)[row],
        outside,
        repeated,
    )


def pair(line: Impressions, lineup: Lineup, depth: int) -> Slots:
    """The slots down to `depth`. One that a newest-first feed would have left empty has no pair, and is left out."""
    top = np.flatnonzero(lineup.rank <= depth)
    snapshot, rank = line.snapshot[lineup.row[top]], lineup.rank[top]
    newest = lineup.pool.newest(lineup.moment, int(rank.max(initial=1)))
    held = newest[snapshot, rank - 1]
    if (held < 0).any():
        paired = held >= 0
        top, snapshot, rank, held = top[paired], snapshot[paired], rank[paired], held[paired]
    moments, shown = lineup.moment[snapshot], lineup.post[top]
    holders, age = lineup.pool.holders(held, moments), moments - lineup.pool.time[held]
    return Slots(snapshot, rank, shown, holders, age, rank + held - shown, newest[lineup.usable, 0])
