"""The feed audit, turned on the personal filter."""

import polars as pl

from skewscope.feed import audit
from skewscope.relevance.ranking import NO_LABEL, PAGE, Ranking
from skewscope.report import Report

AUDITED = 100 * PAGE
TOP = (1, 5, 10)


def audit_ranking(ranking: Ranking, seed: int) -> Report:
    """Each page is a snapshot, taken when its newest post appeared. Pages share no post."""
    posts = ranking.posts.filter("dated")
    impressions = posts.select(
        "post",
        "source",
        "published_at",
        viewer=pl.lit(ranking.reader.account),
        snapshot=pl.col("page").cast(pl.String),
        seen_at=pl.col("published_at").max().over("page"),
        position=pl.int_range(1, pl.len() + 1).over("page"),
    )
    return audit(
        impressions,
        posts=posts.select("post", "source", "published_at"),
        sources=posts.select("source", "label").unique().sort("source"),
        top=TOP,
        seed=seed,
    )


def kept_shares(posts: pl.DataFrame) -> pl.DataFrame:
    """Each label's share of the posts and of those kept, largest first. Without labels, each source's."""
    name = pl.col("label").fill_null(NO_LABEL) if posts["label"].count() else pl.col("source")
    counts = posts.group_by(name).agg(published=pl.len(), kept=pl.col("kept").sum())
    numbers = pl.col("published", "kept")
    shares = counts.with_columns(numbers / numbers.sum().clip(1))
    return shares.sort("published", counts.columns[0], descending=[True, False])
