"""Small feeds for the tests."""

from datetime import UTC, datetime, timedelta

import polars as pl
from polars.testing import assert_frame_equal

from skewscope import feed

START = datetime(2026, 3, 2, tzinfo=UTC)

ITALY_COLUMNS = [
    "viewer=bot",
    "snapshot=timelineId",
    "position=impressionOrder",
    "seen_at=impressionTime",
    "post=postId",
    "source=publisher",
    "published_at=publicationTime",
]


def at(hours):
    return START + timedelta(hours=hours)


def audit_of(study, **options):
    tables = {"posts": study.posts, "sources": study.sources, "viewers": study.viewers} | options
    return feed.audit(tables.pop("impressions", study.impressions), **tables)


def small(**options):
    return feed.simulate(
        **{"viewers": 2, "days": 8, "snapshots_per_day": 7, "depth": 12, "sources": 6} | options
    )


def counts(report, check):
    rows = report.tables["quality"].filter(check=check)
    return dict(zip(rows["viewer"], rows["count"], strict=True))


def largest_bias(report):
    """Ties aside: two posts of one second share their slots."""
    return report.tables["bias"]["bias"].abs().max()


def without_ties(study):
    tied = study.posts.filter(pl.col("published_at").is_duplicated())["post"].implode()
    nudge = pl.duration(
        milliseconds=pl.when(pl.col("post").is_in(tied))
        .then(pl.col("post").str.slice(1).cast(pl.Int64, strict=False) % 900 - 900)
        .otherwise(0)
    )
    impressions, posts = (
        rows.with_columns(pl.col("published_at") + nudge) for rows in (study.impressions, study.posts)
    )
    return type(study)(impressions, posts, study.sources, study.viewers, study.truth)


def assert_same_tables(one, other, skip=()):
    assert one.tables.keys() == other.tables.keys()
    for name in one.tables.keys() - set(skip):
        assert_frame_equal(one.tables[name], other.tables[name], check_exact=True)
