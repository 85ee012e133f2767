"""The tables of a feed audit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from skewscope.feed._audit.measuring import Audit, Measured, Results
from skewscope.feed._audit.network import KINDS
from skewscope.feed._audit.pooled import network_table, own_side_table, shares_table
from skewscope.feed._audit.quality import CHECKS, recording_faults
from skewscope.feed._audit.trend import Change, Daily, by_week, find_changes
from skewscope.feed._audit.verdicts import BOOSTED, BURIED, COLUMNS, SHARES
from skewscope.feed._exposure import Exposure, fifo_model, gini
from skewscope.feed._load import Feed
from skewscope.feed_data.identity import look_alikes
from skewscope.stats.arrays import Ints, Numbers
from skewscope.stats.intervals import ALPHA
from skewscope.stats.verdicts import CANNOT_TELL
from skewscope.tables.times import TIME

# Past these, rows of zeros would be most of `exposure`.
MOST_WITH_ZEROS, MOST_PAIRS = 1000, 100_000
MOST_PROBLEMS = 1000  # rows of `quality` for unreadable places


def audit_tables(
    feed: Feed, audit: Audit, results: Results, lift: pl.DataFrame | None
) -> dict[str, pl.DataFrame]:
    measured, daily = results.viewers, results.daily
    changes = find_changes(daily, ALPHA * SHARES["changes"], audit.seed) if daily else None
    tables = {
        "lift": None if lift is None else lift.select(COLUMNS),
        "shares": shares_table(audit, measured) if lift is None else None,
        "own_side": own_side_table(audit, measured),
        "network": network_table(audit, measured),
        "viewers": viewers_table(measured),
        "quality": quality_table(feed, measured),
        "exposure": exposure_table(audit, measured),
        "bias": bias_table(audit, measured, "source", lift),
        "label_bias": bias_table(audit, measured, "label", lift),
        "weekly_bias": weekly_table(audit, daily) if daily else None,
        "changes": None if changes is None else changes_table(audit, changes),
        "diversity": diversity_table(audit, measured),
        "set_aside": set_aside_table(audit, measured),
    }
    if (bias := tables["bias"]) is not None and tables["label_bias"] is None:
        tables["label_bias"] = bias.clear().drop("side_effect").rename({"source": "label"})
    return {name: table for name, table in tables.items() if table is not None}


def has_zeros(viewers: int, sources: int) -> bool:
    """Whether a table has a row for every source and viewer, or only for the sources that a viewer saw or follows."""
    return sources <= MOST_WITH_ZEROS and viewers * sources <= MOST_PAIRS


def exposure_table(audit: Audit, measured: Sequence[Measured]) -> pl.DataFrame:
    sources = audit.posts.sources
    few = has_zeros(len(measured), len(sources.names))
    parts = []
    for at, one in enumerate(measured):
        always = (
            np.arange(len(sources.names))
            if few
            else np.flatnonzero([] if one.follows is None else one.follows)
        )
        parts.append(_exposure_rows(one.exposure, always, at, audit.top, one.snapshots))
    rows = pl.DataFrame(_joined(parts))
    per_snapshot = {"occupancy": "impressions", "visibility": "present", "effective_rate": "unique_posts"}
    return rows.select(
        _names(measured).gather(rows["viewer"]),
        sources.names.gather(rows["code"]).alias("source"),
        *("k", "snapshots", "impressions", "unique_posts"),
        *((pl.col(count) / pl.col("snapshots")).alias(name) for name, count in per_snapshot.items()),
        *("fifo_occupancy", "fifo_visibility", "share", "low", "high", "sponsored"),
    )


def bias_table(
    audit: Audit, measured: Sequence[Measured], by: str, lift: pl.DataFrame | None
) -> pl.DataFrame | None:
    """By "source" or by "label", with each viewer's verdict from `lift`. None if no viewer has such a bias."""
    codes, parts = audit.groupings.source_codes, []
    names = (audit.groupings.sources if by == "source" else audit.groupings.labels).names
    for at, one in enumerate(measured):
        if (bias := one.bias if by == "source" else one.label_bias) and one.follows is not None:
            followed = one.follows[codes] | ~audit.posts.sources.followed[codes]
            shown = np.flatnonzero(followed) if by == "source" else np.arange(len(names))
            numbers = {
                name: getattr(bias, name)[:, shown] for name in ("observed", "expected", "low", "high")
            }
            parts.append(_rows(numbers, shown, at, audit.top))
    if not parts:
        return None
    rows = pl.DataFrame(_joined(parts))
    rows = rows.with_columns(_names(measured).gather(rows["viewer"]), value=names.gather(rows["code"]))
    if lift is None:
        rows = rows.with_columns(p_adjusted=pl.lit(None, pl.Float64), verdict=pl.lit(None, pl.String))
    else:
        judged = lift.filter(by=by).select("viewer", "value", "p_adjusted", "verdict")
        rows = rows.join(judged, on=["viewer", "value"], how="left", maintain_order="left")
    gap, verdict = pl.col("observed") - pl.col("expected"), pl.col("verdict")
    # At one depth a share may move against the lift, which is over all of them.
    against = ((verdict == BOOSTED) & (gap <= 0)) | ((verdict == BURIED) & (gap >= 0))
    verdict = pl.when(~against).then(verdict).otherwise(pl.lit(CANNOT_TELL))
    shifted = ((pl.col("low") > 0) | (pl.col("high") < 0)) & ~verdict.is_in([BOOSTED, BURIED])
    return rows.select(
        *("viewer", pl.col("value").alias(by), "k", "observed", "expected", gap.alias("bias"), "low", "high"),
        pl.col("p_adjusted").fill_null(1),
        verdict,
        *([shifted.alias("side_effect")] if by == "source" else []),
    )


def diversity_table(audit: Audit, measured: Sequence[Measured]) -> pl.DataFrame:
    rows, names = [], audit.posts.sources.names.to_list()
    for one in measured:
        top, share, effective = one.exposure, one.exposure.share, one.exposure.effective_sources
        for at, k in enumerate(audit.top):
            if len(counts := top.impressions[at][top.impressions[at] > 0]):
                ads = [
                    bound[at, -1] if one.ads_known else None
                    for bound in (share.estimate, share.low, share.high)
                ]
                largest, shares = names[top.sources[top.impressions[at].argmax()]], counts / counts.sum()
                # Pielou's evenness: Shannon's entropy over the most that so many sources can have.
                evenness = -(shares @ np.log(shares)) / np.log(len(counts)) if len(counts) > 1 else None
                rows.append(
                    (
                        *(
                            one.viewer.name,
                            k,
                            len(counts),
                            largest,
                            shares.max(),
                            gini(counts),
                            effective.estimate[at],
                        ),
                        *(
                            top.turnover[at],
                            *ads,
                            effective.low[at],
                            effective.high[at],
                            evenness,
                            top.hours_on_show[at],
                        ),
                    )
                )
    numbers: tuple[str, ...] = (
        "top_share",
        "gini",
        "effective_sources",
        "turnover",
        "sponsored_share",
        "low",
        "high",
    )
    numbers += ("effective_low", "effective_high", "evenness", "hours_on_show")
    schema = {"viewer": pl.String, "k": pl.Int64, "sources": pl.Int64, "top_source": pl.String}
    return pl.DataFrame(rows, schema | dict.fromkeys(numbers, pl.Float64), orient="row").fill_nan(None)


def set_aside_table(audit: Audit, measured: Sequence[Measured]) -> pl.DataFrame:
    """Sponsored posts and outsiders, at any depth."""
    parts = []
    for at, one in enumerate(measured):
        parts.append(
            np.stack(np.broadcast_arrays(at, 0, one.exposure.sources, one.ads, one.impressions))[
                :, one.ads > 0
            ]
        )
        if one.outsiders:
            kind, codes, counts = one.outsiders.by_source.T[:3]
            parts.append(np.stack(np.broadcast_arrays(at, kind + 1, codes, counts, one.impressions)))
    viewer, reason, source, counts, total = np.concatenate(parts, axis=1)
    rows = {
        "viewer": _names(measured).gather(viewer),
        "source": audit.posts.sources.names.gather(source),
        "reason": pl.Series(["sponsored", *KINDS]).gather(reason),
        "impressions": counts,
        "share": counts / total,
    }
    return pl.DataFrame(rows).sort(
        "viewer", "reason", "impressions", "source", descending=[False, True, True, False]
    )


def viewers_table(measured: Sequence[Measured]) -> pl.DataFrame:
    rows = [
        (
            one.viewer.name,
            one.viewer.label,
            one.snapshots,
            one.days,
            one.impressions,
            len(one.ads),
            int(one.ads.sum()) if one.ads_known else None,
            one.deepest,
            one.first,
            one.last,
        )
        for one in measured
    ]
    counts = dict.fromkeys(
        ("snapshots", "days", "impressions", "sources", "sponsored", "deepest", "first", "last"), pl.Int64
    )
    table = pl.DataFrame(rows, schema={"viewer": pl.String, "label": pl.String} | counts, orient="row")
    return table.cast({"first": TIME, "last": TIME})


def quality_table(feed: Feed, measured: Sequence[Measured]) -> pl.DataFrame:
    """Each viewer's faults, then those of the inputs as a whole, which have no viewer."""
    sources = feed.posts.sources
    recording = recording_faults([one.viewer for one in measured], [one.recording for one in measured])
    rows: list[tuple[Any, ...]] = [
        (one.viewer.name, f.check, f.count, f.out_of, f.detail)
        for one, more in zip(measured, recording, strict=True)
        for f in sorted([*one.faults, *more], key=lambda fault: list(CHECKS).index(fault.check))
        if f.count
    ]
    rows += [
        (None, "unreadable", 1, None, f"{problem.place}: {problem.cause}")
        for problem in feed.problems[:MOST_PROBLEMS]
    ]
    if len(feed.problems) > MOST_PROBLEMS:
        rows.append((None, "unreadable", len(feed.problems) - MOST_PROBLEMS, None, "further places"))
    rows += [
        (None, "merged_spellings", 1, None, f'"{spelling}" is counted as "{name}"')
        for spelling, name in sources.merged
    ]
    ranked = np.lexsort((-feed.posts.shown, ~sources.followed))
    listed = set(feed.tables["sources"].rows["source"]) if "sources" in feed.tables else set()
    pairs = [
        pair for pair in look_alikes(sources.names.gather(ranked).to_list()) if not listed.issuperset(pair)
    ]
    rows += [(None, "similar_names", 1, None, f'"{other}" may be "{name}"') for name, other in pairs]
    if feed.posts.listed:
        unlisted = sources.names.filter(sources.followed & (feed.posts.published == 0))
        rows += [(None, "unlisted_sources", 1, None, name) for name in unlisted]
    schema = {
        "viewer": pl.String,
        "check": pl.String,
        "count": pl.Int64,
        "out_of": pl.Int64,
        "detail": pl.String,
    }
    return pl.DataFrame(rows, schema=schema, orient="row")


def weekly_table(audit: Audit, daily: Daily) -> pl.DataFrame:
    weeks = [(k, *week) for depth, k in enumerate(audit.top) for week in by_week(daily, depth)]
    k, monday, days, bias = zip(*weeks, strict=True)
    width = len(audit.over_time)
    return pl.DataFrame(
        {
            "week": pl.Series(np.repeat(monday, width)).cast(pl.Int32).cast(pl.Date),
            "source": audit.groupings.sources.names.gather(np.tile(audit.over_time, len(weeks))),
            "k": np.repeat(k, width),
            "days": np.repeat(days, width),
            "bias": np.concatenate([week.estimate for week in bias]),
            "low": np.concatenate([week.low for week in bias]),
            "high": np.concatenate([week.high for week in bias]),
        }
    )


def changes_table(audit: Audit, changes: Sequence[Change]) -> pl.DataFrame:
    names = audit.groupings.sources.names.gather(audit.over_time)
    rows = [
        (
            change.date,
            names[change.source],
            audit.top[change.depth],
            *(
                bound[change.source]
                for side in (change.before, change.after)
                for bound in (side.estimate, side.low, side.high)
            ),
            change.p,
        )
        for change in changes
    ]
    numbers = dict.fromkeys(
        ("before", "before_low", "before_high", "after", "after_low", "after_high", "p"), pl.Float64
    )
    return pl.DataFrame(
        rows, schema={"date": pl.Int32, "source": pl.String, "k": pl.Int64} | numbers, orient="row"
    ).cast({"date": pl.Date})


def _names(measured: Sequence[Measured]) -> pl.Series:
    return pl.Series("viewer", [one.viewer.name for one in measured])


def _exposure_rows(
    seen: Exposure, always: Ints, viewer: int, top: tuple[int, ...], snapshots: int
) -> dict[str, Numbers]:
    """A row for each depth and each source that is in it, or is one of `always`."""
    codes = np.union1d(always, seen.sources[seen.impressions[-1] > 0])
    at = np.searchsorted(seen.sources, codes)
    known = np.append(seen.sources, -1)[at] == codes
    at[~known] = len(seen.sources)
    numbers = {
        name: getattr(seen, name).take(at, axis=1, mode="clip") * known
        for name in ("impressions", "unique_posts", "present", "sponsored")
    }
    occupancy, visibility = fifo_model(numbers["unique_posts"] / snapshots, np.array(top)[:, None])
    numbers |= {
        "snapshots": np.full(occupancy.shape, snapshots),
        "fifo_occupancy": occupancy,
        "fifo_visibility": visibility,
        "share": seen.share.estimate[:, at],
        "low": seen.share.low[:, at],
        "high": seen.share.high[:, at],
    }
    rows = _rows(numbers, codes, viewer, top)
    if len(codes) == len(always):
        return rows
    kept = (rows["impressions"] > 0) | np.isin(rows["code"], always)
    return {name: column[kept] for name, column in rows.items()}


def _rows(numbers: dict[str, Any], codes: Ints, viewer: int, top: tuple[int, ...]) -> dict[str, Numbers]:
    """Columns of one viewer's rows, from arrays by depth and code."""
    return {name: values.ravel() for name, values in numbers.items()} | {
        "viewer": np.full(len(top) * len(codes), viewer, np.int32),
        "code": np.tile(codes.astype(np.int32), len(top)),
        "k": np.repeat(top, len(codes)),
    }


def _joined(parts: list[dict[str, Numbers]]) -> dict[str, Numbers]:
    """The parts below one another. They are emptied on the way, since together they may be large."""
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
