"""A reader's settings and ratings. Whatever writes runs inside the caller's transaction."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import polars as pl

from skewscope.feed_data.schema import Schema
from skewscope.study.clock import now, to_stored
from skewscope.study.frames import as_json, select
from skewscope.study.store import Connection
from skewscope.tables.times import TIME

OWNER = "me"
LEARNED = 50  # the strictness at which the filter's own threshold applies
RATINGS: Schema = {"post": pl.String(), "relevant": pl.Boolean(), "rated_at": TIME}


@dataclass(frozen=True, slots=True)
class Reader:
    name: str
    viewer: int | None
    account: str  # how they are spelled among the authors and actors
    strictness: int
    balanced: bool


def find_reader(db: Connection, name: str = OWNER) -> Reader:
    """The reader called `name`, which may also be a viewer or an account. Nothing is written.

    The owner is taken to be the study's viewer if only one has an account, and stays so once saved.
    """
    viewer = _viewer_called(db, name)
    saved: list[Any] = db.execute(
        "SELECT name, viewer, strictness, balanced FROM readers "
        "WHERE name = ?1 OR viewer = ?2 ORDER BY name != ?1",
        (name, viewer),
    ).fetchall()
    name, linked, strictness, balanced = saved[0] if saved else (name, None, LEARNED, False)
    if linked or len(saved) > 1:  # a viewer belongs to one reader
        viewer = linked
    account = db.execute("SELECT ifnull(account, viewer) FROM viewers WHERE id = ?", (viewer,)).get or name
    return Reader(name, viewer, account, strictness, bool(balanced))


def save_reader(db: Connection, reader: Reader) -> None:
    db.execute(
        "INSERT INTO readers VALUES (?1, ?2, ?3, ?4) "
        "ON CONFLICT (name) DO UPDATE SET viewer = ?2, strictness = ?3, balanced = ?4",
        (reader.name, reader.viewer, reader.strictness, reader.balanced),
    )


def save_rating(db: Connection, reader: Reader, post: str, relevant: bool | None) -> bool | None:
    """Rate a post, or with None take the rating back. Returns the rating that it had."""
    save_reader(db, reader)
    was = db.execute(
        "DELETE FROM ratings WHERE reader = ? AND post = ? RETURNING relevant", (reader.name, post)
    ).get
    if relevant is not None:
        db.execute("INSERT INTO ratings VALUES (?, ?, ?, ?)", (reader.name, post, relevant, to_stored(now())))
    return None if was is None else bool(was)


def read_ratings(db: Connection, reader: Reader, latest: int = -1) -> pl.DataFrame:
    """The reader's ratings, newest first: all of them, or the `latest`."""
    sql = "SELECT post, relevant, at FROM ratings WHERE reader = ? ORDER BY at DESC LIMIT ?"
    return select(db, sql, RATINGS, (reader.name, latest))


def ratings_of(db: Connection, reader: Reader, posts: Collection[str]) -> dict[str, bool]:
    sql = "SELECT post, relevant FROM ratings WHERE reader = ? AND post IN (SELECT value FROM json_each(?))"
    return {post: bool(relevant) for post, relevant in db.execute(sql, (reader.name, as_json(posts)))}


def _viewer_called(db: Connection, name: str) -> int | None:
    sql = "SELECT id FROM viewers WHERE ?1 IN (viewer, account) ORDER BY viewer != ?1, id LIMIT 1"
    if (viewer := db.execute(sql, (name,)).get) or name != OWNER:
        return viewer
    return db.execute("SELECT min(id) FROM viewers WHERE account NOT NULL HAVING count(*) = 1").get
