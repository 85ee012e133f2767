"""The tables of a feed audit that are about all viewers together."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from skewscope.feed._audit.measuring import Audit, Measured
from skewscope.feed._exposure import Exposure
from skewscope.stats.arrays import Floats, Ints, Numbers, divide
from skewscope.stats.clustered import merge_blocks, share_interval
from skewscope.stats.intervals import Interval
from skewscope.stats.sides import own_and_others, own_side_test

LARGEST = 50  # sources in `shares`
FEWEST_ACCOUNTS = 5  # to be the unit; fewer give intervals from nearly 0 to 1


def shares_table(audit: Audit, measured: Sequence[Measured]) -> pl.DataFrame:
    """The largest sources' shares of the top K: the mean of the accounts' own shares."""
    size = np.zeros(len(audit.posts.sources.names))
    for one in measured:
        size[one.exposure.sources] += one.exposure.share.estimate[-1, :-2]
    codes = np.argsort(-size.round(12), kind="stable")[: min(LARGEST, np.count_nonzero(size))]
    column = np.full(len(size), len(codes))
    column[codes] = np.arange(len(codes))
    hits = _by_account(measured, [_counts(one, column, len(codes)) for one in measured])
    share = _together([_of_sources(one.exposure, codes) for one in measured], hits[..., :-1], hits.sum(2))
    return pl.DataFrame(
        {
            "source": audit.posts.sources.names.gather(np.tile(codes, len(audit.top))),
            "k": np.repeat(audit.top, len(codes)),
            **_bounded(share),
        }
    )


def network_table(audit: Audit, measured: Sequence[Measured]) -> pl.DataFrame | None:
    """The share of the top K from sources that are not followed. None if nothing says which are."""
    known = [(one, one.outsiders) for one in measured if one.outsiders]
    if audit.posts.assumed or not known:
        return None
    shares = []
    for one, outsiders in known:
        hits, slots = (
            merge_blocks(counts, np.unique(one.recording.dates), one.exposure.blocks)
            for counts in (outsiders.from_strangers, outsiders.slots)
        )
        shares.append(share_interval(hits[..., None], slots))
    totals = [np.column_stack([found.from_strangers.sum(1), found.slots.sum(1)]) for _, found in known]
    counts = _by_account([one for one, _ in known], totals)
    together = _together(shares, counts[..., :1], counts[..., 1])
    names = [None, *(one.viewer.name for one, _ in known)]
    return pl.concat(
        pl.DataFrame(
            {"viewer": pl.Series([name] * len(audit.top), dtype=pl.String), "k": audit.top, **_bounded(share)}
        )
        for name, share in zip(names, [together, *shares], strict=True)
    )


def own_side_table(audit: Audit, measured: Sequence[Measured]) -> pl.DataFrame | None:
    """None unless some viewers, but not all, have one of the sources' labels."""
    sources = audit.posts.sources
    sides = {name.casefold(): at for at, name in enumerate(sources.label_names)}
    size, labels = len(sources.label_names), {one.viewer.account: one.viewer.label or "" for one in measured}
    side = np.array([sides.get(label.casefold(), size) for label in labels.values()])
    if len(set(side)) < 2:
        return None
    hits, rows = _by_account(measured, [_counts(one, sources.label_codes, size) for one in measured]), []
    for k, counts in zip(audit.top, hits, strict=True):
        recorded = counts.any(1)
        if len(set(side[recorded])) > 1:
            shares = divide(counts[recorded, :-1], counts[recorded].sum(1, keepdims=True))
            gap, p = own_side_test(shares, side[recorded], audit.seed)
            rows.append((k, *own_and_others(shares, side[recorded]), gap.estimate, gap.low, gap.high, p))
    numbers = dict.fromkeys(("own", "others", "difference", "low", "high", "p"), pl.Float64)
    return pl.DataFrame(rows, {"k": pl.Int64} | numbers, orient="row") if rows else None


def _counts(one: Measured, column: Ints, size: int) -> Floats:
    """By depth, the impressions in each of `size` columns of sources, and in all others."""
    return np.array(
        [np.bincount(column[one.exposure.sources], hits, size + 1) for hits in one.exposure.impressions]
    )


def _by_account(measured: Sequence[Measured], counts: Sequence[Numbers]) -> Floats:
    """Add up the feeds of each account: depth × account × column."""
    totals: dict[str, Numbers] = {}
    for one, values in zip(measured, counts, strict=True):
        totals[one.viewer.account] = totals.get(one.viewer.account, 0) + values
    return np.stack(list(totals.values()), axis=1).astype(float)


def _of_sources(exposure: Exposure, codes: Ints) -> Interval:
    at = np.searchsorted(exposure.sources, codes)
    at[np.append(exposure.sources, -1)[at] != codes] = len(
        exposure.sources
    )  # the column of any unseen source
    share = exposure.share
    return Interval(share.estimate[:, at], share.low[:, at], share.high[:, at])


def _together(shares: Sequence[Interval], hits: Floats, slots: Floats) -> Interval:
    """The mean of the accounts' shares, with bounds that hold for other days and, if there are enough, other accounts.

    Viewers have the same days, so their errors may all go one way, and their own bounds are averaged. Each account is
    scaled to the same slots, their harmonic mean, so that one who scrolls more does not count more.
    """
    recorded = slots > 0
    alike = divide(recorded.sum(1), divide(1, slots, 0).sum(1), 0)[:, None] * recorded
    accounts = share_interval(hits * divide(alike, slots, 0)[..., None], alike)
    low, high = np.mean([(one.low, one.high) for one in shares], axis=0)
    if slots.shape[1] < FEWEST_ACCOUNTS:
        return Interval(
            accounts.estimate, np.minimum(low, accounts.estimate), np.maximum(high, accounts.estimate)
        )
    # With a single day each, the days say nothing, and the claim is about that day.
    known = high - low < 1
    return Interval(
        accounts.estimate,
        np.fmin(accounts.low, np.where(known, low, 1)),
        np.fmax(accounts.high, high * known),
    )


def _bounded(share: Interval) -> dict[str, Floats]:
    return {"share": share.estimate.ravel(), "low": share.low.ravel(), "high": share.high.ravel()}
