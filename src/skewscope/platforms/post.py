"""One post of any platform, and the checks that its values pass on the way in."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from skewscope.feed_data.schema import POSTS
from skewscope.feed_data.secrets import clean_links

Id = str | int | None

_LARGEST_COUNT = 2**62
_LAST_SECOND = 2**33


class Post(msgspec.Struct, kw_only=True, gc=False):
    """A row of `schema.POSTS`. Only these fields leave a reply, so its tokens and media links cannot."""

    post: str
    source: str
    source_id: str | None = None
    published_at: datetime | None = None
    shared_by: str | None = None
    shared_at: datetime | None = None
    sponsored: bool | None = None
    type: str | None = None
    text: str | None = None
    url: str | None = None
    likes: int | None = None
    comments: int | None = None
    shares: int | None = None


class Unreadable(msgspec.Struct, frozen=True):
    """Something that took up a position and could not be read. The cause quotes nothing from it."""

    cause: str


Slot = Post | Unreadable

NO_ID = Unreadable("a post in an unknown layout: it has no id")
NO_AUTHOR = Unreadable("a post in an unknown layout: it has no author")


def repost(original: Post, share: Post) -> Post:
    """The original post, with who shared it and when."""
    return msgspec.structs.replace(
        original,
        shared_by=share.source,
        shared_at=share.published_at,
        sponsored=share.sponsored,
        type="repost",
    )


def as_id(value: Any) -> str | None:
    """An id or a name as text. A float is no id: it has lost digits."""
    return str(value) if value and type(value) in (str, int) else None


def as_count(value: Any) -> int | None:
    """A count, which comes as a number or as digits. Anything else is unknown."""
    kind = type(value)
    if kind is int or (kind is float and value.is_integer()):
        return int(value) if 0 <= value < _LARGEST_COUNT else None
    return int(value) if kind is str and len(value) < 19 and value.isdecimal() else None


def as_milliseconds(epoch: Any) -> int | None:
    """Milliseconds since 1970, from those or from seconds. Platforms send 0 when they have no time."""
    if not (whole := as_count(int(epoch) if type(epoch) is float and 0 < epoch < _LARGEST_COUNT else epoch)):
        return None
    return whole * 1000 if whole < _LAST_SECOND else whole if whole < _LAST_SECOND * 1000 else None


def as_time(value: Any) -> datetime | None:
    """A time from an epoch number or from ISO 8601, which is in UTC unless it says otherwise."""
    if milliseconds := as_milliseconds(value):
        return datetime.fromtimestamp(milliseconds / 1000, UTC)
    try:
        at = datetime.fromisoformat(value)
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (TypeError, ValueError, OverflowError):
        return None


def post_frame(posts: Sequence[Post], keep: Collection[str] | None = None) -> pl.DataFrame:
    """The posts as a table, with `post`, `source` and the columns in `keep` (all by default)."""
    names = [n for n in Post.__struct_fields__ if keep is None or n in keep or n in ("post", "source")]
    frame = pl.DataFrame([pl.Series(n, list(map(attrgetter(n), posts)), POSTS[n]) for n in names])
    return frame.with_columns(clean_links(pl.col("text"))) if "text" in names else frame
