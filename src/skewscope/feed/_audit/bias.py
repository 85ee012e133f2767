"""The bias of one viewer's feed in points of the top K: by replay, or by the paper's equation 4.

It describes. Shares add up to one, so boosting one source lowers all the others, and only `lift` tells them apart.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from skewscope.feed._depths import bands, count_by_depth
from skewscope.feed._replay.pool import Holders
from skewscope.feed._replay.replay import Lineup
from skewscope.stats.arrays import Floats, Ints, divide
from skewscope.stats.clustered import merge_blocks, paired_interval
from skewscope.stats.intervals import percentile_interval

RESAMPLES = 1000  # as in the paper


@dataclass(frozen=True, slots=True)
class Bias:
    """Shares of the top K, by depth and by source or label, with the bounds of their difference."""

    observed: Floats
    expected: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, slots=True)
class Slots:
    snapshot: Ints
    rank: Ints
    shown: Ints  # the post that the feed had there
    holders: Holders  # the posts that a newest-first feed had there


@dataclass(frozen=True, slots=True)
class Tally:
    """Slots of the top K, by depth, by day and by source or label."""

    observed: Ints
    gained: Floats  # the feed gave it a slot that a newest-first feed did not
    lost: Floats


def pair(lineup: Lineup, snapshot: Ints, depth: int) -> Slots:
    """The slots down to `depth`. One that a newest-first feed would have left empty has no pair, and is left out."""
    top: Ints = np.flatnonzero(lineup.rank <= depth)
    snapshot, rank = snapshot[top], lineup.rank[top]
    held = lineup.pool.newest(lineup.moment, int(rank.max(initial=1)))[snapshot, rank - 1]
    if (held < 0).any():
        top, snapshot, rank, held = (values[held >= 0] for values in (top, snapshot, rank, held))
    return Slots(snapshot, rank, lineup.post[top], lineup.pool.holders(held, lineup.moment[snapshot]))


def tally_slots(slots: Slots, day: Ints, group: Ints, shape: tuple[int, int], top: tuple[int, ...]) -> Tally:
    """`day` is each snapshot's row and `group` each post's column in `shape`."""
    band, row = bands(slots.rank, top), day[slots.snapshot] * shape[1]
    shown, (slot, post, weight) = row + group[slots.shown], slots.holders
    held = row[slot] + group[post]
    moved = np.flatnonzero(held != shown[slot])
    slot, held, weight = slot[moved], held[moved], weight[moved]
    gained, lost = (
        count_by_depth(band[slot], cell, top, *shape, weights=weight) for cell in (shown[slot], held)
    )
    return Tally(count_by_depth(band, shown, top, *shape), gained, lost)


def replay_bias(tally: Tally, dates: Ints, blocks: list[int]) -> Bias:
    """`blocks` are the days that make one independent unit, at each depth."""
    in_units = partial(merge_blocks, days=dates - dates[0], blocks=blocks)
    slots = in_units(tally.observed.sum(2))
    bounds = paired_interval(in_units(tally.gained), in_units(tally.lost), slots)
    observed = divide(tally.observed.sum(1), slots.sum(1, keepdims=True), 0)
    expected = np.maximum(observed - bounds.estimate, 0)
    # A share lies between 0 and 1, and so does the baseline's share plus either bound.
    return Bias(observed, expected, np.maximum(bounds.low, -expected), np.minimum(bounds.high, 1 - expected))


def paper_bias(unique_posts: Ints, published: Ints, random: np.random.Generator) -> Bias:
    """Equation 4 of Hargreaves et al., divided by K, with posts resampled on both sides."""
    observed = divide(unique_posts, unique_posts.sum(1, keepdims=True), 0)
    expected = np.broadcast_to(divide(published, published.sum(), 0), observed.shape)
    low, high = -expected, 1 - expected
    for at in np.flatnonzero(unique_posts.any(1) & published.any()):
        seen, listed = (
            random.multinomial(counts.sum(), shares, RESAMPLES) / counts.sum()
            for counts, shares in ((unique_posts[at], observed[at]), (published, expected[at]))
        )
        bounds = percentile_interval(observed[at] - expected[at], seen - listed)
        low[at], high[at] = np.maximum(bounds.low, low[at]), np.minimum(bounds.high, high[at])
    return Bias(observed, expected, low, high)
