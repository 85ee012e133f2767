"""What the module of a platform that is read in a browser provides, and what is made of it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

import msgspec

from skewscope.documents import dig, page_documents, reply_documents, why_undecodable
from skewscope.errors import InputError
from skewscope.platforms.post import Slot, Unreadable

_LANGUAGE = re.compile("[a-z]{2}(-[A-Z]{2})?")


class Template(NamedTuple):
    """What `study init` writes into a study file for a platform."""

    account: str
    source: str
    settings: str


@dataclass(frozen=True, slots=True)
class FeedRequest:
    """A request for a stretch of a feed."""

    feed: str | None  # None when only the reply can tell whether it holds a feed
    top: bool | None = None  # whether it asks for the top; None when it does not say
    cursor: str | None = None
    count: int | None = None  # how many posts it asks for, if the site keeps to that


@dataclass(frozen=True, slots=True)
class Batch:
    """What one reply or page delivered, in feed order. Each slot takes one position."""

    slots: list[Slot] = field(default_factory=list)
    served_at: datetime | None = None
    refresh: str | None = None  # the cursor that asks for posts above these, which makes a new top
    onward: str | None = None  # the cursor that asks for the posts below these
    damage: str | None = None  # why the reply could not be read to its end


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Site:
    name: str
    domains: tuple[str, ...]
    home: str
    home_feed: str  # the feed that the home page shows
    layout: Any  # the type that a post's JSON is decoded into
    parse_post: Callable[[Any], Slot]
    # The rest is needed for HAR files and for live collection.
    feeds: Mapping[str, str] = field(default_factory=dict)  # the path of each
    login_cookie: str = ""
    embeds: bool = True  # whether the home page can hold the first posts
    markers: tuple[str, ...] = ()  # text that gives away a document with posts
    parse_documents: Callable[[list[Any]], Batch] = lambda documents: Batch()
    parse_request: Callable[[str, Mapping[str, Any]], FeedRequest | None] = lambda path, parameters: None

    template = Template(
        "anna",
        "thepost",
        "# Show the browser's window while it scrolls with `headless = false`.\nheadless = true",
    )

    def feed_name(self, feed: str) -> str:
        if feed not in self.feeds:
            known = ", ".join(f'"{name}"' for name in self.feeds)
            raise InputError(f'"{feed}" is no feed of {self.name}. Choose from {known}.')
        return feed

    def usual_server(self, login: str) -> str:
        return urlsplit(self.home).netloc

    def request(self, url: str, body: str | None = None) -> FeedRequest | None:
        """What a request asks for, or None if it cannot be for a feed. The host is not looked at."""
        try:
            parts = urlsplit(url)
        except ValueError:
            return None
        parameters: dict[str, Any] = dict(parse_qsl(parts.query))
        if body and body.lstrip().startswith("{"):
            parameters |= _object(body) or {}
        elif body:
            parameters |= parse_qsl(body)
        if isinstance(parameters.get("variables"), str):
            parameters["variables"] = _object(parameters["variables"])
        return self.parse_request(parts.path, parameters)

    def feed_of_page(self, url: str) -> str:
        """Which feed the page at `url` shows."""
        section = _section(url)
        if section in ("", "home.php", _section(self.home)) or _LANGUAGE.fullmatch(section):
            return self.home_feed
        return section if section in ("explore", "following", "reels", "search") else "other"

    def reply(self, body: bytes | str) -> Batch:
        """The posts in the body of a reply. It never raises: see `Unreadable` and `Batch.damage`."""
        documents, damage = reply_documents(body.encode(errors="replace") if isinstance(body, str) else body)
        return replace(self.parse_documents(documents), damage=damage)

    def page(self, html: str) -> Batch:
        """The first posts of the feed, which some platforms embed in the page."""
        documents, damage = page_documents(html, self.markers) if self.embeds else ([], None)
        return replace(self.parse_documents(documents), damage=damage)

    def post(self, raw: Any) -> Slot:
        """One post from its decoded JSON."""
        return read_post(raw, self.layout, self.parse_post)


def read_post(raw: Any, layout: Any, parse: Callable[[Any], Slot]) -> Slot:
    try:
        return parse(msgspec.convert(raw, layout))
    except (msgspec.ValidationError, RecursionError) as error:
        return Unreadable(why_undecodable(error))


def paged_request(feed: str | None, parameters: Mapping[str, Any], cursor_name: str) -> FeedRequest:
    """A GraphQL request, which asks for the top unless its variables hold a cursor."""
    variables = parameters.get("variables")
    if not isinstance(variables, dict):
        return FeedRequest(feed)
    cursor = variables.get(cursor_name)
    return FeedRequest(feed, top=not cursor, cursor=cursor if isinstance(cursor, str) else None)


def _section(url: str) -> str:
    return [*re.split("[?#]", url)[0].split("/")[3:], ""][0]


def _object(text: str) -> dict[str, Any] | None:
    document = dig(reply_documents(text.encode(errors="replace"))[0], 0)
    return document if isinstance(document, dict) else None
