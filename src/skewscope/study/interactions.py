"""Reading a table of who liked, commented on or shared what."""

import polars as pl

from skewscope.feed_data.schema import INTERACTIONS, conform
from skewscope.tables.read import Table
from skewscope.tables.sheet import key
from skewscope.text import listing

ACTOR = ("actor", "actor_id", "user", "user_id")
POST = ("post", "post_id", "id", "uri")
_FACEBOOK = ("love", "care", "haha", "wow", "sad", "angry", "sorry", "anger")  # its other reactions
KINDS = {
    "like": ("like", "liked", "likes", "reaction", "react", "favourite", "favorite", "upvote", *_FACEBOOK),
    "comment": ("comment", "commented", "comments", "reply", "replied"),
    "share": ("share", "shared", "shares", "repost", "retweet", "reblog", "boost", "quote"),
}


def interaction_rows(table: Table) -> pl.DataFrame:
    """The table as `schema.INTERACTIONS`. One that names no kinds holds likes."""
    kind = table.find("kind", "type", "interaction", "action")
    at = table.find("at", "created_at", "timestamp", "time", "date")
    rows = pl.DataFrame(
        {
            "actor": table.ids(table.require(*ACTOR), required=True),
            "post": table.ids(table.require(*POST), required=True),
            "kind": one_of(table, kind, KINDS) if kind else "like",
            "at": table.times(at) if at else None,
        }
    )
    if key(table.require(*POST)) == "id" and "post" not in table.renamed and rows["post"].is_unique().all():
        raise table.missing("post")  # that column numbers the interactions themselves
    return conform(rows, INTERACTIONS)


def one_of(table: Table, column: str, spellings: dict[str, tuple[str, ...]]) -> pl.Series:
    """A column of words from a short list, each of which has several spellings."""
    meaning = {spelling: word for word, others in spellings.items() for spelling in others}
    values = table.text(column, required=True).str.to_lowercase().replace_strict(meaning, default=None)
    if values.has_nulls():
        row = values.is_null().arg_true()[0]
        raise table.error(row, column, f"is none of {listing(spellings)}. Use one of those.")
    return values
