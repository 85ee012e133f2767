"""A reader's settings, ratings and posts.

Whatever writes runs inside the caller's transaction. Each query walks an index, so none slows down as a study grows.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from skewscope.clock import now, to_stored
from skewscope.feed_data.identity import identity
from skewscope.feed_data.schema import INTERACTIONS, POSTS, Schema
from skewscope.study.store import Connection, as_json, select
from skewscope.tables.times import TIME

OWNER = "me"
LEARNED = 50  # the strictness at which the filter's own threshold applies
RATINGS: Schema = {"post": pl.String(), "relevant": pl.Boolean(), "rated_at": TIME}

_SHOWN = ("post", "source", "published_at", "type", "text", "url", "likes", "comments", "shares")
READABLE: Schema = {
    "id": pl.Int64(),
    **{name: POSTS[name] for name in _SHOWN},
    **dict.fromkeys(("link", "picture"), pl.String()),
}
_AMONG = "IN (SELECT value FROM json_each(?))"
_LAST = 2**63 - 1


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


def save_rating(db: Connection, reader: Reader, post: str, relevant: bool | None) -> None:
    """Rate a post, or with None take the rating back."""
    save_reader(db, reader)
    db.execute("DELETE FROM ratings WHERE reader = ? AND post = ?", (reader.name, post))
    if relevant is not None:
        db.execute("INSERT INTO ratings VALUES (?, ?, ?, ?)", (reader.name, post, relevant, to_stored(now())))


def read_ratings(db: Connection, reader: Reader, latest: int = -1) -> pl.DataFrame:
    """The reader's ratings, newest first: all of them, or the `latest`."""
    sql = "SELECT post, relevant, at FROM ratings WHERE reader = ? ORDER BY at DESC LIMIT ?"
    return select(db, sql, RATINGS, (reader.name, latest))


def ratings_of(db: Connection, reader: Reader, posts: Collection[str]) -> dict[str, bool]:
    sql = "SELECT post, relevant FROM ratings WHERE reader = ? AND post IN (SELECT value FROM json_each(?))"
    return {post: bool(relevant) for post, relevant in db.execute(sql, (reader.name, as_json(posts)))}


def labels_of(db: Connection, reader: Reader, sources: Collection[str]) -> dict[str, str]:
    """The reader's own label for each source, or else the study's. Letter case and an `@` do not count."""
    rows = db.execute(
        "SELECT source, label FROM sources WHERE label NOT NULL UNION ALL "
        "SELECT alias, label FROM aliases JOIN sources USING (source) WHERE label NOT NULL UNION ALL "
        "SELECT source, label FROM reader_labels WHERE reader = ?",
        (reader.name,),
    )
    spellings: dict[str, str] = {}
    known = {identity(name): spellings.setdefault(identity(label), label) for name, label in rows}
    return {source: label for source in sources if (label := known.get(identity(source)))}


def save_labels(db: Connection, reader: Reader, labels: Mapping[str, str]) -> None:
    """Only what differs is kept, so that a later change in the study's own labels still shows."""
    save_reader(db, reader)
    before = labels_of(db, reader, labels)
    changed = [
        (reader.name, identity(name), label)
        for name, label in labels.items()
        if label != before.get(name, "")
    ]
    db.executemany("INSERT OR REPLACE INTO reader_labels VALUES (?, ?, ?)", changed)


def _viewer_called(db: Connection, name: str) -> int | None:
    sql = "SELECT id FROM viewers WHERE ?1 IN (viewer, account) ORDER BY viewer != ?1, id LIMIT 1"
    if (viewer := db.execute(sql, (name,)).get) or name != OWNER:
        return viewer
    return db.execute("SELECT min(id) FROM viewers WHERE account NOT NULL HAVING count(*) = 1").get


def newest_posts(db: Connection, limit: int, after: int | None = None) -> list[int]:
    """The ids of the newest posts, or of those that follow the post `after`. Undated posts come last."""
    start = db.execute("SELECT published_at, id FROM posts WHERE id = ?", (after,)).get or (_LAST, _LAST)
    dated = (
        "SELECT id FROM posts WHERE (published_at, id) < (?, ?) ORDER BY published_at DESC, id DESC LIMIT ?"
    )
    undated = "SELECT id FROM posts WHERE published_at IS NULL AND id < ? ORDER BY id DESC LIMIT ?"
    found = [*db.execute(dated, (*start, limit))]
    found += db.execute(undated, (start[1] if start[0] is None else _LAST, limit - len(found)))
    return [number for (number,) in found]


def newer_post(db: Connection, start: int, steps: int) -> int | None:
    """The id of the post that stands so many before `start` in the order of `newest_posts`, if there is one."""
    when = db.execute("SELECT published_at FROM posts WHERE id = ?", (start,)).get
    undated = "SELECT id FROM posts WHERE published_at IS NULL AND id > ? ORDER BY id LIMIT ?"
    dated = "SELECT id FROM posts WHERE (published_at, id) > (?, ?) ORDER BY published_at, id LIMIT ?"
    found = [*db.execute(undated, (start, steps))] if when is None else []
    found += db.execute(dated, (-_LAST if when is None else when, start, steps - len(found)))
    return found[-1][0] if len(found) == steps else None


def posts_of(db: Connection, account: str, limit: int) -> list[int]:
    """The ids of the posts that an account last wrote, and of those that it last interacted with."""
    sql = """
        SELECT * FROM (SELECT id FROM posts WHERE source = ?1 ORDER BY published_at DESC LIMIT ?2) UNION
        SELECT id FROM posts WHERE post IN
            (SELECT post FROM interactions WHERE actor = ?1 ORDER BY at DESC, id DESC LIMIT ?2)"""
    return [number for (number,) in db.execute(sql, (account, limit))]


def post_numbers(db: Connection, posts: Collection[str]) -> dict[str, int]:
    """The study's id for each of the platform's."""
    return dict(db.execute(f"SELECT post, id FROM posts WHERE post {_AMONG}", (as_json(posts),)))


def read_posts(db: Connection, numbers: Collection[int]) -> pl.DataFrame:
    return select(
        db, f"SELECT {', '.join(READABLE)} FROM posts WHERE id {_AMONG}", READABLE, (as_json(numbers),)
    )


def read_interactions(db: Connection, posts: Collection[str]) -> pl.DataFrame:
    sql = f"SELECT {', '.join(INTERACTIONS)} FROM interactions WHERE post {_AMONG}"
    return select(db, sql, INTERACTIONS, (as_json(posts),))
