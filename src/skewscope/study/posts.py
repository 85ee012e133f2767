"""Storing posts and what people did with them.

Each function runs inside the caller's transaction, returns how many rows it added or changed, and
changes nothing when given the same rows again.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import polars as pl

from skewscope.clock import to_stored
from skewscope.feed_data.details import DETAILS
from skewscope.feed_data.schema import INTERACTIONS, POSTS, Schema, conform
from skewscope.study.store import Connection, as_json, insert, select
from skewscope.tables.times import TIME

COUNTS = ("likes", "comments", "shares")
CONTENT = ("type", "text", "url")
BY_SOURCE = pl.format("{}/{}", "source", "post")
LISTED: Schema = {name: POSTS[name] for name in POSTS if name not in CONTENT}
LISTED = {**LISTED, "counted_at": TIME, DETAILS: pl.String()}
ATTACHMENTS = ("link", "picture")  # kept when given, though no part of the tidy tables


def add_posts(db: Connection, posts: pl.DataFrame, *, overwrite: bool = False) -> int:
    """Keep the content of posts. What is known stays, unless `overwrite` says that these rows are better."""
    known = ["source", "published_at", *CONTENT, *(name for name in ATTACHMENTS if name in posts.columns)]
    once = (
        _namesakes_apart(db, posts.filter(pl.col("post").is_not_null()))
        .group_by("post", maintain_order=True)
        .agg(pl.col(known).first(ignore_nulls=True), pl.col(COUNTS).max())
    )
    rule = merging(replace=known, highest=COUNTS) if overwrite else merging(fill=known, highest=COUNTS)
    return insert(db, "posts", once, rule)


def _namesakes_apart(db: Connection, posts: pl.DataFrame) -> pl.DataFrame:
    """Where sources number their own posts, another source's words under a known id go under `BY_SOURCE`."""
    rows = posts.with_columns(words=pl.coalesce("text", "url"))
    worded = (
        rows.select("post", "source", "words").drop_nulls().unique(["post", "source"], maintain_order=True)
    )
    if worded.is_empty():
        return posts
    sql = "SELECT post, source, ifnull(text, url) FROM posts WHERE post IN (SELECT value FROM json_each(?))"
    stored = select(db, sql, worded.schema, (as_json(worded["post"]),))
    first = pl.concat([stored.drop_nulls(), worded]).unique("post", keep="first")
    other = (pl.col("source") != pl.col("source_right")) & (pl.col("words") != pl.col("words_right"))
    rows = rows.join(first, on="post", how="left", maintain_order="left")
    return rows.with_columns(post=pl.when(other).then(BY_SOURCE).otherwise("post"))


def add_published(db: Connection, posts: pl.DataFrame) -> int:
    """Add to the lists of all that the sources published."""
    tidy = conform(posts, POSTS)
    add_posts(db, tidy.hstack(posts.select(name for name in ATTACHMENTS if name in posts.columns)))
    fill = ["source_id", "published_at", "available_at", "removed_at", "sponsored"]
    rule = merging(fill=fill, highest=[*COUNTS, "counted_at"], details=True)
    return insert(db, "published", conform(posts, LISTED), rule)


def add_interactions(db: Connection, interactions: pl.DataFrame) -> int:
    return insert(db, "interactions", conform(interactions, INTERACTIONS), "ON CONFLICT DO NOTHING")


def add_coverage(db: Connection, source: str, complete_from: datetime, complete_to: datetime) -> None:
    """Record that a source's list is whole between two times, joining the stretches that this touches."""
    start, end = to_stored(complete_from), to_stored(complete_to)
    touched: list[Any] = db.execute(
        "DELETE FROM coverage WHERE source = ? AND complete_from <= ? AND complete_to >= ? "
        "RETURNING complete_from, complete_to",
        (source, end, start),
    ).fetchall()
    ends = [start, end, *(time for stretch in touched for time in stretch)]
    db.execute("INSERT INTO coverage VALUES (?, ?, ?)", (source, min(ends), max(ends)))


def merging(
    *,
    fill: Sequence[str] = (),
    replace: Sequence[str] = (),
    highest: Sequence[str] = (),
    details: bool = False,
) -> str:
    """An ON CONFLICT clause under which a null erases nothing and an unchanged row is not written."""
    merged = {
        **{name: f"ifnull({name}, excluded.{name})" for name in fill},
        **{name: f"ifnull(excluded.{name}, {name})" for name in replace},
        **{name: f"coalesce(max({name}, excluded.{name}), {name}, excluded.{name})" for name in highest},
    }
    if details:  # the inner patch drops the nulls, which would delete
        patched = "json_patch(ifnull(details, '{}'), json_patch('{}', excluded.details))"
        merged[DETAILS] = f"ifnull({patched}, details)"
    columns, values = f"({', '.join(merged)})", f"({', '.join(merged.values())})"
    return f"ON CONFLICT DO UPDATE SET {columns} = {values} WHERE {columns} IS NOT {values}"
