"""The bias of one viewer's feed: by replay, with days as the unit, or by the paper's equation 4."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from skewscope.feed.exposure import days_in_block
from skewscope.feed.pool import DAY
from skewscope.feed.replay import Slots
from skewscope.feed.thinning import kept_share, thinning_shift
from skewscope.stats.arrays import Bools, Floats, Ints, divide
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
    expected: Floats
    agreed: Floats  # the feed and the newest-first feed both gave it the slot
    thinning: Floats  # the bias of each that hiding posts at random would explain
    block: int  # days that make one independent unit


def tallies(
    slots: Slots, day: Ints, group: Ints, shape: tuple[int, int], top: tuple[int, ...]
) -> Iterator[Tally]:
    """One `Tally` for each depth. `day` is each snapshot's row and `group` each post's column in `shape`."""
    offset = day[slots.snapshot] * shape[1]
    shown = offset + group[slots.shown]
    slot, weight = slots.holders.slot, slots.holders.weight
    held, held_rank = offset[slot] + group[slots.holders.post], slots.rank[slot]
    agreeing = weight * (held == shown[slot])
    for k in top:
        rows, holding = np.flatnonzero(slots.rank <= k), np.flatnonzero(held_rank <= k)
        cells = held[holding]
        counts = (
            np.bincount(shown[rows], np.ones(len(rows)), shape[0] * shape[1]),
            np.bincount(cells, weight[holding], shape[0] * shape[1]),
            np.bincount(cells, agreeing[holding], shape[0] * shape[1]),
        )
        rank = slots.rank[rows]
        kept, filled = (
            kept_share(rank, slots.age_rank[rows]),
            np.bincount(slots.snapshot[rows], minlength=len(day)),
        )
        thinning = thinning_shift(slots.newest, filled, group, shape[1], int(rank.max(initial=1)), kept)
        block = days_in_block(slots.age[rows].mean() / DAY / kept if len(rows) else 0)
        yield Tally(
            counts[0].reshape(shape), counts[1].reshape(shape), counts[2].reshape(shape), thinning, block
        )


def replay_bias(tally: Tally, dates: Ints, as_shown: Tally | None = None) -> Bias:
    """`as_shown` is the tally with ties broken as the feed broke them.

    Equal times may only be rounded ones, so the bounds and the p-value must hold for that tally too.
    """
    unit = (dates - dates[0]) // tally.block
    observed, expected, agreed = (
        merge_clusters(counts, unit) for counts in (tally.observed, tally.expected, tally.agreed)
    )
    slots = observed.sum(1)
    bounds, p = paired_interval(observed - agreed, expected - agreed, slots, excused=tally.thinning)
    shares = divide(observed.sum(0), slots.sum(), 0), divide(expected.sum(0), slots.sum(), 0)
    bias = Bias(*shares, bounds.low, bounds.high, np.where(shares[0] + shares[1] > 0, p, np.nan))
    if as_shown is None:
        return bias
    other = replay_bias(as_shown, dates)
    same_sign = (bias.observed - bias.expected) * (other.observed - other.expected) > 0
    p = np.maximum(bias.p, np.where(same_sign, other.p, 1))
    return replace(bias, low=np.minimum(bias.low, other.low), high=np.maximum(bias.high, other.high), p=p)


def within_crowding(bias: Bias) -> Bools:
    """Whether each bias is of the size that making room for others, or filling their room, would explain.

    Shares add up to one, so boosting one source lowers all the rest by about one ratio, the typical source's.
    Sources that publish at the same hours lose more, so up to the square of that ratio is put down to it.
    """
    tested = np.flatnonzero(bias.expected > 0)
    if len(tested) < 3:
        return np.zeros(len(bias.expected), bool)
    ratio, weight = bias.observed[tested] / bias.expected[tested], np.sqrt(bias.expected[tested])
    order = np.argsort(ratio, kind="stable")
    typical = ratio[order[np.searchsorted(np.cumsum(weight[order]), weight.sum() / 2)]]
    if typical == 0:  # most sources were never shown, which is more than crowding
        return np.zeros(len(bias.expected), bool)
    reach = (typical**2 - 1) * bias.expected
    return ((bias.high < 0) & (bias.high >= reach)) | ((bias.low > 0) & (bias.low <= reach))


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
