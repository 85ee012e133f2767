"""The bias of one viewer's feed: by replay, with days as the unit, or by the paper's equation 4."""

from dataclasses import dataclass

import numpy as np

from skewscope.feed.depths import bands, count_by_depth
from skewscope.feed.exposure import days_in_block
from skewscope.feed.pool import DAY
from skewscope.feed.replay import Slots
from skewscope.feed.thinning import kept_share, thinning_shifts
from skewscope.stats.arrays import Floats, Ints, divide
from skewscope.stats.clustered import merge_clusters, paired_interval
from skewscope.stats.intervals import percentile_interval

RESAMPLES = 1000


@dataclass(frozen=True, slots=True)
class Bias:
    """Shares of the top K, for each source or label. `p` is NaN where there was nothing to test."""

    observed: Floats
    expected: Floats
    low: Floats
    high: Floats
    p: Floats


@dataclass(frozen=True, slots=True)
class Tally:
    """Slots of the top K, by day and by source or label."""

    observed: Floats
    gained: Floats  # the feed gave it a slot that a newest-first feed did not
    lost: Floats
    as_shown: (
        tuple[Floats, Floats] | None
    )  # gained and lost with ties broken as the feed broke them, if that differs
    thinning: Floats  # the bias of each that hiding posts at random would explain
    block: int  # days that make one independent unit


def tallies(
    slots: Slots, day: Ints, group: Ints, shape: tuple[int, int], top: tuple[int, ...]
) -> list[Tally]:
    """One `Tally` for each depth. `day` is each snapshot's row and `group` each post's column in `shape`."""
    deepest, band, row = int(slots.rank.max()), bands(slots.rank, top), day[slots.snapshot] * shape[1]
    shown, (slot, post, weight) = row + group[slots.shown], slots.holders
    observed = count_by_depth(band, shown, top, *shape).astype(float)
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
    first_tie = band[slot[tied[slot]]].min(initial=len(top))
    if first_tie < len(top):
        broken = moves(weight * ~tied[slot])

    number, ranks, age_ranks, ages = (
        np.bincount(band, values, len(top)).cumsum()
        for values in (None, slots.rank, slots.age_rank, slots.age)
    )
    kept = list(map(kept_share, ranks, age_ranks))
    thinning = thinning_shifts(slots.newest, group, shape[1], [min(k, deepest) for k in top], kept)
    blocks = divide(ages, number, 0) / DAY / kept
    return [
        Tally(
            observed[at],
            gained[at],
            lost[at],
            (broken[0][at], broken[1][at]) if at >= first_tie else None,
            thinning[at],
            days_in_block(blocks[at]),
        )
        for at in range(len(top))
    ]


def replay_bias(tally: Tally, dates: Ints) -> Bias:
    """Equal times may only be rounded ones, so the bounds and p must also hold with ties broken as they were shown."""
    unit = (dates - dates[0]) // tally.block
    slots = merge_clusters(tally.observed.sum(1), unit)
    gained, lost, excused, width = tally.gained, tally.lost, tally.thinning, len(tally.thinning)
    tied = np.zeros(0, np.intp)
    if tally.as_shown:
        # The few columns that ties touch are tested a second time, beside the others.
        tied = np.flatnonzero(
            (gained.sum(0) != tally.as_shown[0].sum(0)) | (lost.sum(0) != tally.as_shown[1].sum(0))
        )
        gained, lost = (
            np.hstack([own, other[:, tied]])
            for own, other in zip((gained, lost), tally.as_shown, strict=True)
        )
        excused = np.append(excused, excused[tied])
    bounds, p = paired_interval(
        merge_clusters(gained, unit), merge_clusters(lost, unit), slots, excused=excused
    )
    p[tied] = np.maximum(p[tied], np.where(bounds.estimate[tied] * bounds.estimate[width:] > 0, p[width:], 1))
    low, high, p = bounds.low[:width], bounds.high[:width], p[:width]
    low[tied], high[tied] = (
        np.minimum(low[tied], bounds.low[width:]),
        np.maximum(high[tied], bounds.high[width:]),
    )
    observed = divide(tally.observed.sum(0), slots.sum(), 0)
    expected = np.maximum(observed - bounds.estimate[:width], 0)
    return Bias(observed, expected, low, high, np.where(observed + expected > 0, p, np.nan))


def paper_bias(unique_posts: Ints, published: Ints, random: np.random.Generator) -> Bias:
    """Equation 4 of Hargreaves et al., divided by K, with posts resampled on both sides."""
    observed, expected = (divide(counts, counts.sum(), 0) for counts in (unique_posts, published))
    if not (unique_posts.sum() and published.sum()):
        return Bias(
            observed,
            expected,
            np.full_like(observed, -1),
            np.ones_like(observed),
            np.full_like(observed, np.nan),
        )
    resampled = random.multinomial(unique_posts.sum(), observed, RESAMPLES) / unique_posts.sum()
    resampled -= random.multinomial(published.sum(), expected, RESAMPLES) / published.sum()
    bounds = percentile_interval(observed - expected, resampled)
    tail = np.minimum((resampled <= 0).sum(0), (resampled >= 0).sum(0))
    p = np.minimum(2 * (tail + 1) / (RESAMPLES + 1), 1)
    return Bias(observed, expected, bounds.low, bounds.high, np.where(observed + expected > 0, p, np.nan))
