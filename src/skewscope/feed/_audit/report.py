"""The sentences of a feed audit."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from skewscope.feed._audit.charts import AuditFigures
from skewscope.feed._audit.measuring import Audit, Measured
from skewscope.feed._audit.quality import CHECKS
from skewscope.feed._audit.tables import BOOSTED, BURIED, CANNOT_TELL, audit_tables
from skewscope.feed._audit.trend import Daily
from skewscope.feed._load import Feed
from skewscope.report import Finding, Report
from skewscope.text import count, listing, percent, period, points, where

Tables = dict[str, pl.DataFrame]

FEW_DAYS = 10

CAPTIONS = {
    "bias": "Each source's share of the top K, and its share under the baseline. "
    "`side_effect` marks a verdict that the boosting or burying of other sources could explain.",
    "label_bias": "The same for each label of sources.",
    "exposure": (
        "What the top K held, at the recorded positions and with ads. `low` and `high` bound `share`."
    ),
    "weekly_bias": "The bias of the largest sources in each week, for all viewers together.",
    "changes": "The days on which the bias shifted, with the source that shows it most.",
    "diversity": (
        "How concentrated the top K is, and how fast it changes. `low` and `high` bound `sponsored_share`."
    ),
    "set_aside": "Ads, and posts of sources that are not followed, at any depth. A repost is its sharer's.",
    "quality": "Every fault that was found. A check that is not listed found none.",
    "viewers": "How much was recorded of each viewer, at any depth.",
}
_OF_INPUTS = {
    "merged_spellings": (
        "name",
        "names",
        "differed from another only in letter case, in form or by a shared id",
    ),
    "similar_names": (
        "name",
        "names",
        "looked like another and stayed apart. To merge them, list aliases in --sources",
    ),
    "unlisted_sources": (
        "followed source",
        "followed sources",
        "had no post in the list of posts, and so no bias",
    ),
}


def interval(low: float, high: float) -> str:
    return f"95% interval {points(low)} to {points(high)}"


def audit_report(feed: Feed, audit: Audit, measured: list[Measured], daily: Daily | None) -> Report:
    tables = audit_tables(feed, audit, measured, daily)
    whose = dict.fromkeys(("exposure", "diversity"), audit.reposts or "author") | dict.fromkeys(
        ("bias", "label_bias", "weekly_bias", "changes"), audit.reposts or "sharer"
    )
    return Report(
        "Which sources does this feed boost or bury?" if "bias" in tables else "Who fills this feed?",
        tables,
        findings(tables, audit.method),
        summary(feed, audit, tables),
        warnings(audit, measured, tables),
        AuditFigures(audit, tables).figures(),
        method(audit, tables, feed.reading.timezone or "UTC"),
        CAPTIONS | {name: f"{CAPTIONS[name]} A repost is its {who}'s." for name, who in whose.items()},
    )


def findings(tables: Tables, method: str) -> list[Finding]:
    """One for each source or label and direction, quoting its clearest case; then the changes."""
    if "bias" not in tables:
        return []
    viewers = tables["bias"]["viewer"].n_unique()
    by_source, by_label = _clearest(tables["bias"], "source"), _clearest(tables["label_bias"], "label")
    found = [_bias_finding(row, "source", method, viewers) for row in by_source if not row["side_effect"]]
    found += [_bias_finding(row, "label", method, viewers) for row in by_label]
    for verdict in (BURIED, BOOSTED):
        if rows := [row for row in by_source if row["side_effect"] and row["verdict"] == verdict]:
            found.append(_side_effect_finding(rows))
    for row in tables["changes"].iter_rows(named=True) if "changes" in tables else ():
        text = (
            f"The feed changed around {row['date'].day} {row['date']:%B %Y}: in {where(row['k'])}, the bias "
            f"of {row['source']} went from {points(row['before'])} points "
            f"({interval(row['before_low'], row['before_high'])}) to {points(row['after'])} "
            f"({interval(row['after_low'], row['after_high'])})."
        )
        found.append(Finding("behaviour_changed", text))
    return found


def summary(feed: Feed, audit: Audit, tables: Tables) -> list[str]:
    viewers = tables["viewers"]
    first, last, impressions, snapshots = viewers.select(
        pl.min("first"), pl.max("last"), pl.sum("impressions", "snapshots")
    ).row(0)
    lines = [
        f"{count(impressions, 'impression')} of {count((feed.posts.shown > 0).sum(), 'source')}, in "
        f"{count(snapshots, 'snapshot')} by {count(viewers.height, 'viewer')}, {period(first, last)}."
    ]
    if "bias" not in tables:
        lines += _who_fills_it(tables, audit.top[-1])
    elif (tables["bias"]["verdict"] == CANNOT_TELL).all():
        reach = (
            tables["bias"]
            .filter(k=audit.top[0])
            .select(pl.max_horizontal(-pl.col("low"), "high").max())
            .item()
        )
        lines.append(
            "No source can be told to be boosted or buried. That does not show that there is no bias: in "
            f"{where(audit.top[0])}, the intervals reach as far as {points(reach)[1:]} points."
        )
        nearest = (
            tables["bias"]
            .filter(pl.col("bias") != 0)
            .top_k(1, by=[pl.max_horizontal("low", -pl.col("high")), "source", "viewer", "k"])
        )
        lines += [
            f"The clearest case, which may be chance: {_case(row, 'source', audit.method)}"
            for row in nearest.to_dicts()
        ]
    if (ads := viewers["sponsored"].sum()) > 0:
        known = viewers.drop_nulls("sponsored")["impressions"].sum()
        lines.append(
            f"{count(ads, 'impression')} ({percent(int(ads) / int(known))}) {'was' if ads == 1 else 'were'} "
            "sponsored."
        )
    return lines


def warnings(audit: Audit, measured: Sequence[Measured], tables: Tables) -> list[str]:
    return [*_of_baseline(audit, measured, tables), *quality_warnings(tables["quality"])]


def quality_warnings(quality: pl.DataFrame) -> Iterator[str]:
    by_check = quality.partition_by("check", as_dict=True)
    for check, (noun, nouns, what) in _OF_INPUTS.items():
        if (rows := by_check.get((check,))) is not None:
            yield f"{count(rows['count'].sum(), noun, nouns)} {what}: {listing(rows['detail'], 3)}."
    for check, (noun, what, handling) in CHECKS.items():
        if (rows := by_check.get((check,))) is not None:
            rows = rows.sort("count", "viewer", descending=[True, False])
            who = listing(
                (
                    f"viewer {viewer}: {number:,}"
                    for viewer, number in rows.select("viewer", "count").iter_rows()
                ),
                3,
            )
            detail = f"; for viewer {rows['viewer'][0]}: {rows['detail'][0]}" if rows["detail"][0] else ""
            scope = (
                f"{who}{detail}"
                if rows.height > 1
                else ": ".join(filter(None, [f"viewer {rows['viewer'][0]}", rows["detail"][0]]))
            )
            yield f"{count(rows['count'].sum(), noun)} {what} ({scope}). {handling}"


def method(audit: Audit, tables: Tables, timezone: str) -> list[str]:
    paragraphs = [
        "Exposure follows Hargreaves et al. (2018). Over a viewer's snapshots, a source's occupancy is its "
        "mean number of posts in the top K, its visibility the share of snapshots with one there, and its "
        "effective rate its distinct posts there per snapshot. The FIFO model predicts the first two from "
        "the third.",
        "A post stays on top for hours, so impressions are not independent: the unit is the day "
        f"({timezone}), or a few days where posts stay that long. Shares have Korn–Graubard intervals.",
    ]
    if "bias" in tables and audit.method == "paper":
        paragraphs.append(
            "The bias is the paper's equation 4, divided by K: a source's share of the distinct posts in "
            "the top K, minus its share of all posts. Its interval comes from 1,000 resamples of the posts "
            "on both sides."
        )
    elif "bias" in tables:
        paragraphs.append(
            "Each recorded slot is paired with the post that a newest-first feed of the followed sources "
            "held in that slot at that moment, after ads and other sources are taken out. "
            "The bias is the difference of the two shares, with a Bonett–Price interval at "
            "the effective number of slots. Shares add up to one, so boosting one source lowers the "
            "others. A feed that hides posts at random reaches further back in the day, which shifts "
            "shares too, so p tests only the bias beyond that."
        )
    if "bias" in tables:
        paragraphs.append(
            "A verdict needs p below 0.05 after the Benjamini–Hochberg correction over all cells of one K, "
            "and in one overall test of every depth, source and label. An interval that leaves out zero is "
            "not enough, since one in twenty may do so by chance."
        )
    return paragraphs


def _clearest(cells: pl.DataFrame, by: str) -> list[dict[str, Any]]:
    """For each name and verdict, the cell whose interval is furthest from zero, the furthest of all first."""
    told = cells.filter(pl.col("verdict") != CANNOT_TELL).with_columns(
        sure=pl.min_horizontal(pl.col("low", "high").abs()),
        viewers=pl.col("viewer").n_unique().over(by, "verdict"),
    )
    order = ["side_effect"] * (by == "source")
    told = told.sort(*order, -pl.col("sure"), by, "viewer", "k")
    return told.unique([by, "verdict"], keep="first", maintain_order=True).to_dicts()


def _side_effect_finding(rows: list[dict[str, Any]]) -> Finding:
    most = rows[0]
    change, cause = (
        ("lost", "making room for") if most["verdict"] == BURIED else ("gained", "taking the room of")
    )
    return Finding(
        "side_effect",
        f"{count(len(rows), 'source')} {change} share, but no more than {cause} others could explain; the "
        f"clearest case is {most['source']} in {where(most['k'])} of viewer {most['viewer']} "
        f"({points(most['bias'])} points, {interval(most['low'], most['high'])}).",
    )


def _case(row: dict[str, Any], by: str, method: str) -> str:
    name = row[by] if by == "source" else f'sources labelled "{row[by]}"'
    if method == "paper":
        seen = (
            f"{name} had {percent(row['observed'])} of the distinct posts that viewer {row['viewer']} saw, "
            f"against {percent(row['expected'])} of all posts"
        )
    else:
        unit = "snapshots" if row["k"] == 1 else "slots"
        seen = (
            f"viewer {row['viewer']} saw {name} in {percent(row['observed'])} of {unit}; a newest-first "
            f"feed would have shown {'it' if by == 'source' else 'them'} in {percent(row['expected'])}"
        )
    return (
        f"in {where(row['k'])}, {seen} ({points(row['bias'])} points, {interval(row['low'], row['high'])})."
    )


def _bias_finding(row: dict[str, Any], by: str, method: str, viewers: int) -> Finding:
    text = "I" + _case(row, by, method)[1:]
    if viewers > 1:
        text += (
            f" {'Boosted' if row['verdict'] == BOOSTED else 'Buried'} for {row['viewers']:,} of {viewers:,} "
            "viewers."
        )
    return Finding(f"{by}_{row['verdict']}", text)


def _who_fills_it(tables: Tables, k: int) -> Iterator[str]:
    totals = tables["exposure"].filter(k=k).group_by("source").agg(pl.sum("impressions"))
    totals = totals.sort("impressions", "source", descending=[True, False]).with_columns(
        share=pl.col("impressions") / pl.sum("impressions")
    )
    if totals["impressions"].sum():
        largest = listing(
            f"{name} ({percent(share)})" for name, number, share in totals.head(3).iter_rows() if number
        )
        effective = tables["diversity"].filter(k=k)["effective_sources"].to_numpy().mean()
        yield (
            f"The largest shares of {where(k)} went to {largest}. A viewer's {where(k)[4:]} was as "
            f"concentrated as {effective:.1f} equal sources would be."
        )


def _of_baseline(audit: Audit, measured: Sequence[Measured], tables: Tables) -> Iterator[str]:
    posts = audit.posts
    if audit.method == "none":
        return
    if "bias" not in tables:
        yield (
            posts.no_baseline
            or posts.no_replay
            or (
                "There is no bias table, because the pool of posts does not cover any slot of the top K. "
                "Check that the posts were published before they were seen, and that any --posts has the "
                "same days and ids or times."
            )
        )
        return
    if without := [one.viewer.name for one in measured if not one.bias]:
        yield (
            f"Viewers {listing(without)}: no bias table, because the feed has no followed sources or the pool does "
            "not cover it."
        )
    if audit.method == "paper":
        yield (
            "The paper's method ignores that sources publish at different hours, and finds bias even in a "
            "purely newest-first feed. Use it to reproduce the paper; for a claim, use the default, "
            "--method replay."
        )
    elif few := [one for one in measured if one.bias and one.units < FEW_DAYS]:
        most = max(one.units for one in few)
        yield (
            f"Viewers {listing((one.viewer.name for one in few), 3)}: at most {count(most, 'independent day')} of "
            "data. "
            + (
                "An interval needs two, so nothing can be told."
                if most < 2
                else "Only a large bias can be told from chance; `feed plan` says how many days it takes."
            )
        )
    if not posts.listed:
        yield (
            "The pool is every post that any viewer saw, so posts that were hidden from everyone are "
            "invisible to this audit, and a buried source may be buried more than it seems. Give all that "
            "was published with --posts."
        )
