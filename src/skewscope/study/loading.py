"""A study's contents as tidy tables, with clean links, and with whoever withdrew hidden."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl
import polars.selectors as cs

from skewscope.feed_data.details import DETAILS, unpack_details
from skewscope.feed_data.schema import COVERAGE, IMPRESSIONS, POSTS, SNAPSHOTS, VIEWERS, Schema, conform
from skewscope.feed_data.secrets import clean_links
from skewscope.options import PathLike
from skewscope.report import Participant
from skewscope.study.impressions import ENTRY, UNRANKED
from skewscope.study.posts import BY_SOURCE, CONTENT, COUNTS, LISTED
from skewscope.study.pseudonyms import Tables, hide, participants, withdrawn_in
from skewscope.study.settings import is_settings, store_path, study_timezone
from skewscope.study.sources import lapses, read_sources
from skewscope.study.store import Connection, is_store, open_store, reading, select, select_all

PROBLEMS: Schema = {"place": pl.String(), "cause": pl.String()}
WITHDRAWN = "withdrawn-"  # begins the pseudonyms of those who withdrew, and the ids of their posts
ROWS_A_PART = 200_000

_ID, _PACKED = {"id": pl.Int64()}, {DETAILS: pl.String()}
_SEEN = {name: IMPRESSIONS[name] for name in ("seen_at", "position", "sponsored", *COUNTS)}


@dataclass(frozen=True)
class StudyTables:
    """`posts`, `sources` and `viewers` also have the other columns of the tables that they came from, as text."""

    impressions: pl.DataFrame  # of ok and partial snapshots
    packed: pl.Series  # each impression's `details`, as stored
    posts: pl.DataFrame  # the lists of published posts, then the labels; not the posts merely seen
    sources: pl.DataFrame  # with `viewer`, if each viewer follows a list of their own
    viewers: pl.DataFrame
    snapshots: pl.DataFrame
    coverage: pl.DataFrame
    problems: pl.DataFrame
    timezone: str | None
    participants: list[Participant]

    @cached_property
    def details(self) -> list[pl.Series]:
        """For each impression, the other columns of the file that it came from."""
        return unpack_details(self.packed)


def is_study(path: PathLike) -> bool:
    """Whether `path` is a study's SQLite file or its file of settings."""
    return is_settings(Path(path)) or is_store(Path(path))


def load(path: PathLike) -> StudyTables:
    with open_store(store_path(path)) as db, reading(db):
        tables = read_tables(db)
        impressions = pl.concat(read_impressions(db, tables))
        return StudyTables(
            impressions=impressions.drop(DETAILS),
            packed=impressions[DETAILS],
            **{name: tables[name] for name in ("posts", "sources", "viewers", "coverage")},
            snapshots=tables["snapshots"].drop("id"),
            problems=_read_problems(db),
            timezone=study_timezone(db, path),
            participants=participants(db, tables),
        )


def read_tables(db: Connection) -> Tables:
    """All but the impressions, which are rows of `snapshots` and `entries` by their `id`."""
    content = select_all(db, "posts", {name: POSTS[name] for name in ("post", *CONTENT)}, step=20_000)
    listed = _with_content(select_all(db, "published", LISTED), content)
    entries = _with_content(select_all(db, "entries", {**_ID, **ENTRY}), content)
    labels = select_all(db, "labels", {"post": pl.String(), **_PACKED})
    listed = pl.concat([listed, labels], how="diagonal")
    tables = {
        "entries": entries,
        "posts": listed.select(*POSTS, *["counted_at"] * bool(listed["counted_at"].count()), DETAILS),
        "sources": read_sources(db),
        "viewers": select(
            db, "SELECT viewer, label, details FROM viewers ORDER BY viewer", {**VIEWERS, **_PACKED}
        ),
        "snapshots": select(
            db,
            "SELECT s.id, v.viewer, nullif(feed, ''), nullif(snapshot, ''), seen_at, status "
            "FROM snapshots s JOIN viewers v ON v.id = s.viewer ORDER BY s.id",
            {**_ID, **SNAPSHOTS},
        ),
        "coverage": read_coverage(db),
    }
    return fit_to_show(db, tables)


def read_impressions(db: Connection, tables: Tables) -> Iterator[pl.DataFrame]:
    """The impressions in parts, as `schema.IMPRESSIONS` and `details`."""
    stored = {**_SEEN, **_PACKED}
    # Most studies leave most of these empty, and an empty column costs as much to read as a full one.
    counts = db.execute(f"SELECT {', '.join(f'count({name})' for name in stored)} FROM impressions").get
    filled = {name: kind for (name, kind), n in zip(stored.items(), counts, strict=True) if n}
    schema = {"shown_in": pl.Int64(), "entry": pl.Int64(), **filled}
    sql = (
        f"SELECT {', '.join(['snapshot', 'entry', *filled])} FROM impressions WHERE snapshot BETWEEN ? AND ?"
    )
    sizes = select(db, "SELECT snapshot, count(*) FROM impressions GROUP BY 1", {**_ID, "rows": pl.Int64()})
    parts = sizes.group_by(pl.col("rows").cum_sum() // ROWS_A_PART, maintain_order=True).agg(
        first=pl.min("id"), last=pl.max("id")
    )
    snapshots = tables["snapshots"].drop("seen_at", "status")
    for span in parts.select("first", "last").rows() or [(0, 0)]:
        rows = conform(select(db, sql, schema, span), schema | stored)
        rows = rows.with_columns(pl.col("position").replace(UNRANKED, None))
        rows = rows.join(snapshots, left_on="shown_in", right_on="id", maintain_order="left")
        rows = rows.join(tables["entries"], left_on="entry", right_on="id", maintain_order="left")
        rows = rows.with_columns(
            pl.when(~pl.col("source").str.starts_with(WITHDRAWN).fill_null(False)).then(DETAILS)
        )
        if rows[DETAILS].count() and _may_hold_anything_private(db, rows[DETAILS]):
            details = fit_to_show(db, {DETAILS: rows.select(DETAILS)})[DETAILS]
            rows = rows.with_columns(details.select(pl.struct(pl.all()).struct.json_encode().alias(DETAILS)))
        yield conform(rows, {**IMPRESSIONS, **_PACKED})


def read_coverage(db: Connection) -> pl.DataFrame:
    return select(db, "SELECT * FROM coverage ORDER BY source, complete_from", COVERAGE)


def _with_content(rows: pl.DataFrame, content: pl.DataFrame) -> pl.DataFrame:
    key = pl.when(BY_SOURCE.is_in(content["post"].implode())).then(BY_SOURCE).otherwise("post")
    return (
        rows.with_columns(key=key)
        .join(content, left_on="key", right_on="post", how="left", maintain_order="left")
        .drop("key")
    )


def _may_hold_anything_private(db: Connection, details: pl.Series) -> bool:
    return details.str.contains("=|%3[Dd]|@").any() or db.execute("SELECT count(*) FROM forgotten").get > 0


def fit_to_show(db: Connection, tables: Tables) -> Tables:
    """Unpack details, hide whoever withdrew, and clean links again: a viewer may have joined since."""
    names = [name for row in db.execute("SELECT viewer, account FROM viewers") for name in row if name]
    for name, rows in tables.items():
        if DETAILS in rows.columns:
            rows = pl.DataFrame([*rows.drop(DETAILS), *unpack_details(rows[DETAILS])])
        texts = rows.select(cs.string() - cs.by_name("viewer", "snapshot", require_all=False)).columns
        tables[name] = rows.with_columns(clean_links(pl.col(text), names) for text in texts)
    gone = withdrawn_in(db, tables)
    return hide(tables, gone, WITHDRAWN) if gone else tables


def _read_problems(db: Connection) -> pl.DataFrame:
    stored = select(db, "SELECT place, cause FROM problems ORDER BY id", PROBLEMS)
    unfollowed = lapses(db).select(
        place=pl.format("viewer {}", "viewer"),
        cause=pl.format("did not follow {} throughout, so it is not in this viewer's baseline", "source"),
    )
    return fit_to_show(db, {"problems": pl.concat([stored, unfollowed])})["problems"]
