"""What a platform with an API provides: the contract that bluesky.py and mastodon.py keep."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from skewscope.collect.client import Client, Reply
from skewscope.collect.limits import Refused
from skewscope.platforms import Post, Slot

Kind = Literal["like", "comment", "share"]
Cursor = Any  # whatever a platform needs to give the next page; None at the start and at the end
Paged = TypeVar("Paged", bound="HasCursor")


class Item(Post, kw_only=True, gc=False):
    """A post, with what an API tells beyond the tidy columns."""

    available_at: datetime | None = None
    link: str | None = None
    picture: str | None = None
    ref: str = ""  # what the platform wants in order to act on it
    liked: bool = False  # by the account that asked
    reposted: bool = False
    reply_to: str | None = None  # the parent post
    replied_to: str | None = None  # its author, as a `Profile.ref`


class Interaction(NamedTuple):
    actor: str
    post: str
    kind: Kind
    at: datetime | None


@dataclass(frozen=True, slots=True)
class Profile:
    handle: str  # as it stands in `Post.source`
    id: str  # as it stands in `Post.source_id`
    ref: str  # what the platform wants in order to act on it
    posts: int | None = None  # how many it has written


@dataclass(frozen=True, slots=True)
class Page:
    reply: Reply
    slots: list[Slot]
    cursor: Cursor = None
    damage: str | None = None  # why the reply could not be read to its end


@dataclass(frozen=True, slots=True)
class People:
    """A page of accounts, each with the time at which it acted, where that is known."""

    found: list[tuple[Profile, datetime | None]]
    cursor: Cursor = None


class HasCursor(Protocol):
    @property
    def cursor(self) -> Cursor: ...


class Account(Protocol):
    """Every method raises `Refused` when the platform does not answer as asked."""

    client: Client
    me: Profile

    def log_in(self, login: str, secret: str) -> None: ...

    def feed(self, feed: str, limit: int) -> Callable[[Cursor], Page]:
        """A function that gives one page of a feed."""

    def profile(self, name: str, aliases: Sequence[str] = ()) -> Profile: ...

    def posts(self, profile: Profile, cursor: Cursor) -> Page:
        """One page of what an account published, newest first, reposts included."""

    def following(self, cursor: Cursor) -> People: ...

    def reactions(self, item: Item, kind: Kind, cursor: Cursor) -> People: ...

    def follow(self, profile: Profile) -> None: ...

    def like(self, item: Item) -> None: ...


def pages(fetch: Callable[[Cursor], Paged], most: int) -> Iterator[Paged]:
    """Follow cursors to their end. A short or empty page is no end; a loop or too many pages is a fault."""
    cursor, used = None, []
    for _ in range(most):
        yield (page := fetch(cursor))
        if not (cursor := page.cursor):
            return
        if cursor in used:
            raise Refused("the platform's cursor went round in a loop")
        used.append(cursor)
    raise Refused(f"there was no end after {most} pages")


def sort_time(post: Post) -> datetime | None:
    """The time that a newest-first feed sorts by."""
    return post.shared_at or post.published_at


def as_text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def plain_text(markup: str) -> str | None:
    """The words of a post that comes as HTML, which its server or feedparser has already tidied."""
    lines = re.sub(r"<br\s*/?>|</(?:p|li|div|h\d)>", "\n", markup)
    return html.unescape(re.sub(r"<[^<>]*>", "", lines)).strip() or None
