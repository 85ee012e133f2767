"""The bias of one viewer's feed: by replay, with days as the unit, or by the paper's equation 4."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from skewscope.feed._depths import bands, count_by_depth
from skewscope.feed._replay.pool import DAY
from skewscope.feed._replay.replay import Slots
from skewscope.feed._replay.thinning import kept_share, thinning_shifts
from skewscope.stats.arrays import Floats, Ints, divide
from skewscope.stats.blocks import days_in_block
from skewscope.stats.clustered import merge_blocks, paired_interval
from skewscope.stats.intervals import percentile_interval

RESAMPLES = 1000


@dataclass(frozen=True, slots=True)
class Bias:
    """Shares of the top K, by depth and by source or label. `p` is NaN where there was nothing to test."""

    observed: Floats
    expected: Floats
    low: Floats
    high: Floats
    p: Floats


@dataclass(frozen=True, slots=True)
class Tally:
    """Slots of the top K, by depth, by day and by source or label."""

    observed: Ints
    gained: Floats  # the feed gave it a slot that a newest-first feed did not
    lost: Floats
    as_shown: list[Floats] | None  # gained and lost with ties broken as the feed broke them, if that differs
    thinning: Floats  # by depth, the bias of each that hiding posts at random would explain
    blocks: list[int]  # by depth, the days that make one independent unit


def tally_slots(slots: Slots, day: Ints, group: Ints, shape: tuple[int, int], top: tuple[int, ...]) -> Tally:
    """`day` is each snapshot's row and `group` each post's column in `shape`."""
    deepest, band, row = int(slots.rank.max()), bands(slots.rank, top), day[slots.snapshot] * shape[1]
    shown, (slot, post, weight) = row + group[slots.shown], slots.holders
    observed = count_by_depth(band, shown, top, *shape)
    tied = np.zeros(len(shown), bool)
    tied[slot[(weight < 1) & (post == slots.shown[slot])]] = True

    held = row[slot] + group[post]
    moved = np.flatnonzero(held != shown[slot])
    slot, held, weight = slot[moved], held[moved], weight[moved]

    def moves(weights: Floats) -> list[Floats]:
        return [
            count_by_depth(band[slot], cell, top, *shape, weights=weights) for cell in (shown[slot], held)
        ]

    gained, lost = moves(weight)
    as_shown = moves(weight * ~tied[slot]) if tied[slot].any() else None

    number, ranks, age_ranks, ages = (
        np.bincount(band, values, len(top)).cumsum()
        for values in (None, slots.rank, slots.age_rank, slots.age)
    )
    kept = list(map(kept_share, ranks, age_ranks))
    thinning = thinning_shifts(slots.newest, group, shape[1], [min(k, deepest) for k in top], kept)
    blocks = list(map(days_in_block, divide(ages, number, 0) / DAY / kept / 2))
    return Tally(observed, gained, lost, as_shown, thinning, blocks)


def replay_bias(tally: Tally, dates: Ints) -> Bias:
    """Equal times may only be rounded ones, so the bounds and p must also hold with ties broken as they were shown."""
    in_units = partial(merge_blocks, days=dates - dates[0], blocks=tally.blocks)
    slots = in_units(tally.observed.sum(2))
    bounds, p = paired_interval(in_units(tally.gained), in_units(tally.lost), slots, excused=tally.thinning)
    low, high = bounds.low, bounds.high
    if tally.as_shown:
        gained, lost = tally.as_shown
        tied = np.flatnonzero(((gained[-1] != tally.gained[-1]) | (lost[-1] != tally.lost[-1])).any(0))
        broken, broken_p = paired_interval(
            in_units(gained[..., tied]), in_units(lost[..., tied]), slots, excused=tally.thinning[:, tied]
        )
        agree = bounds.estimate[:, tied] * broken.estimate > 0
        p[:, tied] = np.maximum(p[:, tied], np.where(agree, broken_p, 1))
        low[:, tied], high[:, tied] = (
            np.minimum(low[:, tied], broken.low),
            np.maximum(high[:, tied], broken.high),
        )
    observed = divide(tally.observed.sum(1), slots.sum(1, keepdims=True), 0)
    expected = np.maximum(observed - bounds.estimate, 0)
    return Bias(observed, expected, low, high, np.where(observed + expected > 0, p, np.nan))


def paper_bias(unique_posts: Ints, published: Ints, random: np.random.Generator) -> Bias:
    """Equation 4 of Hargreaves et al., divided by K, with posts resampled on both sides."""
    observed = divide(unique_posts, unique_posts.sum(1, keepdims=True), 0)
    expected = np.broadcast_to(divide(published, published.sum(), 0), observed.shape)
    low, high, p = (np.full_like(observed, untested) for untested in (-1, 1, np.nan))
    for at in np.flatnonzero(unique_posts.any(1) & published.any()):
        seen, listed = (
            random.multinomial(counts.sum(), shares, RESAMPLES) / counts.sum()
            for counts, shares in ((unique_posts[at], observed[at]), (published, expected[at]))
        )
        bounds = percentile_interval(observed[at] - expected[at], seen - listed)
        tail = np.minimum((seen <= listed).sum(0), (seen >= listed).sum(0))
        low[at], high[at], p[at] = bounds.low, bounds.high, np.minimum(2 * (tail + 1) / (RESAMPLES + 1), 1)
    return Bias(observed, expected, low, high, np.where(observed + expected > 0, p, np.nan))
