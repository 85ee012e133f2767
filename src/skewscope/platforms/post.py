"""One post of any platform, and the checks that its values pass on the way in."""

import html
import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl, urlencode

import msgspec

Id = str | int | None

FOLLOWERS_ONLY = "followers-only"  # the type of a post that its author did not make public

_LARGEST_COUNT = 2**62  # fits SQLite's integers
_LAST_SECOND = 2**33  # the year 2242: a larger number counts milliseconds
_PUBLIC_PARAMETERS = ("story_fbid", "fbid", "id", "v")  # these name a post or a page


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


def as_text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def plain_text(markup: str) -> str | None:
    """The words of a post that comes as HTML, which its server or feedparser has already tidied."""
    lines = re.sub(r"<br\s*/?>|</(?:p|li|div|h\d)>", "\n", markup)
    return html.unescape(re.sub(r"<[^<>]*>", "", lines)).strip() or None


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


def permalink(link: str | None) -> str | None:
    """A link without the parameters that identify the viewer, such as `__cft__`."""
    if not link:
        return None
    address, _, query = link.partition("#")[0].partition("?")
    public = urlencode([(name, value) for name, value in parse_qsl(query) if name in _PUBLIC_PARAMETERS])
    return f"{address}?{public}" if public else address
