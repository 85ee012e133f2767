"""The feed audit, turned on the personal filter."""

from typing import Any

import polars as pl

from skewscope.feed import audit
from skewscope.relevance.ranking import NO_LABEL, PAGE, Ranking
from skewscope.report import Figure, Finding, Participant, Report, charts
from skewscope.study.reader import OWNER
from skewscope.text import count, interval, period

AUDITED = 100 * PAGE  # enough days for most feeds, in about half a second
DEPTH = 20  # the first screens of a page
DRAWN = 12

_LIFT = {
    **dict.fromkeys(("by", "value"), pl.String),
    "posts": pl.Int64,
    **dict.fromkeys(("lift", "low", "high", "p_adjusted"), pl.Float64),
    "verdict": pl.String,
}
_METHOD = (
    f"Each page of {PAGE} posts is ranked by today's filter, and given to `feed audit` as one look at a feed. A "
    f"post's exposure is 1 / log2(place + 1) within the first {DEPTH} places. Lift is the exposure of a source's "
    "posts over that of equally old posts by a typical source."
)


def audit_ranking(ranking: Ranking, seed: int) -> Report:
    """The lift of each source and label, told to the reader. All pages had one filter, so it has no trend."""
    posts = ranking.posts.filter("dated")
    lifts = _lifts(posts, seed)
    told = lifts.filter(pl.col("verdict").is_in(["boosted", "buried"]))
    pages = (
        f"{count(posts['page'].n_unique(), 'page')} of posts {period(*posts['published_at'].sort()[[0, -1]])}"
    )
    summary = [f"This is how your filter, as it is today, orders {pages}."]
    if told.is_empty():
        summary.append(
            "No source or label can be told to be moved up or down. With few posts, only a large shift shows."
        )
    chart = charts.estimates(lifts.head(DRAWN).sort("lift", descending=True), "name", "lift", unit="ratio")
    return Report(
        "Whom does my filter favour?",
        {"lift": lifts.drop("name")},
        list(map(_finding, told.iter_rows(named=True))),
        summary,
        figures=[
            Figure(
                "Lift under my filter",
                "Above 1, posts stand higher than their age would put them.",
                lambda: [chart],
            )
        ],
        method=[_METHOD],
        context=pages,
        participants=[
            Participant(ranking.reader.account, (ranking.reader.name,) * (ranking.reader.name != OWNER), "me")
        ],
    )


def _lifts(posts: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Each page is a snapshot, taken when its newest post appeared. Labels come first, then the clearest."""
    listed = posts.select("post", "source", "published_at")
    impressions = posts.select(
        *listed.columns,
        viewer=pl.lit("the reader"),
        snapshot=pl.col("page").cast(pl.String),
        seen_at=pl.col("published_at").max().over("page"),
        position=pl.int_range(1, pl.len() + 1).over("page"),
    )
    sources = posts.select("source", "label").unique().sort("source")
    tables = audit(impressions, posts=listed, sources=sources, depth=DEPTH, top=[DEPTH], seed=seed).tables
    lifts = (
        tables["lift"].filter(pl.col("viewer").is_null()) if "lift" in tables else pl.DataFrame(schema=_LIFT)
    )
    name = pl.when(by="label").then(pl.format("sources labelled “{}”", "value")).otherwise("value")
    lifts = lifts.sort(pl.col("by") != "label", "p_adjusted", -pl.col("posts"), "value", nulls_last=True)
    return lifts.select(*_LIFT, name=name)


def _finding(row: dict[str, Any]) -> Finding:
    lift, low, high = (f"{row[name]:.{1 if row[name] >= 1 else 2}f}" for name in ("lift", "low", "high"))
    return Finding(
        f"{row['by']}_{row['verdict']}",
        f"Your filter moves posts by {row['name']} {'up' if row['verdict'] == 'boosted' else 'down'}: they get "
        f"{lift} times the exposure of equally old posts by a typical source ({interval(low, high)}).",
        "lift",
        {"by": row["by"], "value": row["value"]},
    )


def kept_shares(posts: pl.DataFrame) -> pl.DataFrame:
    """Each label's share of the posts and of those kept, largest first. Without labels, each source's."""
    name = pl.col("label").fill_null(NO_LABEL) if posts["label"].count() else pl.col("source")
    counts = posts.group_by(name).agg(published=pl.len(), kept=pl.col("kept").sum())
    numbers = pl.col("published", "kept")
    shares = counts.with_columns(numbers / numbers.sum().clip(1))
    return shares.sort("published", counts.columns[0], descending=[True, False])
