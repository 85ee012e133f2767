"""The posts that a reader is shown. Each query walks an index, so none slows down as a study grows."""

from collections.abc import Collection

import polars as pl

from skewscope.feed_data.schema import INTERACTIONS, POSTS, Schema
from skewscope.study.frames import as_json, select
from skewscope.study.store import Connection

_SHOWN = ("post", "source", "published_at", "type", "text", "url", "likes", "comments", "shares")
READABLE: Schema = {
    "id": pl.Int64(),
    **{name: POSTS[name] for name in _SHOWN},
    **dict.fromkeys(("link", "picture", "label"), pl.String()),
}
_LABEL = """(SELECT label FROM sources WHERE source =
    ifnull((SELECT source FROM aliases WHERE alias = posts.source), posts.source))"""
_AMONG = "IN (SELECT value FROM json_each(?))"
_LAST = 2**63 - 1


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
    columns = ", ".join(_LABEL if name == "label" else name for name in READABLE)
    return select(db, f"SELECT {columns} FROM posts WHERE id {_AMONG}", READABLE, (as_json(numbers),))


def read_interactions(db: Connection, posts: Collection[str]) -> pl.DataFrame:
    sql = f"SELECT {', '.join(INTERACTIONS)} FROM interactions WHERE post {_AMONG}"
    return select(db, sql, INTERACTIONS, (as_json(posts),))
