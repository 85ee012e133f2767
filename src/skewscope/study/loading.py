"""A study's contents as tidy tables."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from skewscope.feed_data.details import DETAILS, unpack_details
from skewscope.feed_data.schema import (
    COVERAGE,
    IMPRESSIONS,
    POSTS,
    SNAPSHOTS,
    VIEWERS,
    Schema,
    conform,
)
from skewscope.options import PathLike
from skewscope.study.impressions import ENTRY
from skewscope.study.posts import CONTENT, COUNTS
from skewscope.study.settings import is_settings, store_path, study_timezone
from skewscope.study.sources import lapses, read_sources
from skewscope.study.store import Connection, is_store, open_store, reading, select, select_all

PROBLEMS: Schema = {"place": pl.String(), "cause": pl.String()}


@dataclass(frozen=True)
class StudyTables:
    impressions: pl.DataFrame  # of ok and partial snapshots
    packed: pl.Series  # each impression's `details`, as stored
    posts: pl.DataFrame  # the lists of published posts, not those merely seen
    sources: pl.DataFrame  # with `viewer`, if each viewer follows a list of their own
    viewers: pl.DataFrame
    snapshots: pl.DataFrame
    coverage: pl.DataFrame
    problems: pl.DataFrame
    timezone: str | None

    @cached_property
    def details(self) -> list[pl.Series]:
        """For each impression, the other columns of the file that it came from."""
        return unpack_details(self.packed)


def is_study(path: PathLike) -> bool:
    """Whether `path` is a study's SQLite file or its file of settings."""
    return is_settings(Path(path)) or is_store(Path(path))


def load(path: PathLike) -> StudyTables:
    with open_store(store_path(path)) as db:
        return read_tables(db, path)


def read_tables(db: Connection, study: PathLike) -> StudyTables:
    with reading(db):
        content = select_all(db, "posts", _part(POSTS, "post", *CONTENT), step=20_000)
        listed = select_all(db, "published", {name: POSTS[name] for name in POSTS if name not in CONTENT})
        snapshots = select(
            db,
            "SELECT s.id, v.viewer, nullif(feed, ''), snapshot, seen_at, status "
            "FROM snapshots s JOIN viewers v ON v.id = s.viewer ORDER BY s.id",
            {"id": pl.Int64(), **SNAPSHOTS},
        )
        impressions = _read_impressions(db, snapshots, content)
        return StudyTables(
            impressions=conform(impressions, IMPRESSIONS),
            packed=impressions[DETAILS],
            posts=listed.join(content, on="post", how="left", maintain_order="left").select(*POSTS),
            sources=read_sources(db),
            viewers=select(db, "SELECT viewer, label FROM viewers ORDER BY viewer", VIEWERS),
            snapshots=snapshots.drop("id"),
            coverage=read_coverage(db),
            problems=_read_problems(db),
            timezone=study_timezone(db, study),
        )


def read_coverage(db: Connection) -> pl.DataFrame:
    return select(db, "SELECT * FROM coverage ORDER BY source, complete_from", COVERAGE)


def _read_problems(db: Connection) -> pl.DataFrame:
    stored = select(db, "SELECT place, cause FROM problems ORDER BY id", PROBLEMS)
    unfollowed = lapses(db).select(
        place=pl.format("viewer {}", "viewer"),
        cause=pl.format("did not follow {} throughout, so it is not in this viewer's baseline", "source"),
    )
    return pl.concat([stored, unfollowed])


def _read_impressions(db: Connection, snapshots: pl.DataFrame, content: pl.DataFrame) -> pl.DataFrame:
    own: dict[str, pl.DataType] = {"snapshot": pl.Int64(), "entry": pl.Int64(), DETAILS: pl.String()}
    own |= _part(IMPRESSIONS, "seen_at", "position", "sponsored", *COUNTS)
    rows = select_all(db, "impressions", own, key="snapshot", step=5_000)
    entries = select_all(db, "entries", {"id": pl.Int64(), **ENTRY})
    entries = entries.join(content, on="post", how="left", maintain_order="left")
    return (
        rows.join(
            snapshots.drop("seen_at", "status").rename({"snapshot": "name"}),
            left_on="snapshot",
            right_on="id",
            maintain_order="left",
        )
        .with_columns(snapshot="name")
        .join(entries, left_on="entry", right_on="id", maintain_order="left")
    )


def _part(schema: Schema, *names: str) -> dict[str, pl.DataType]:
    return {name: schema[name] for name in names}
