"""A source's list of posts from its RSS or Atom feed, which holds only the latest."""

import io
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Any

import httpx

from skewscope.collect.account import Item, Page, plain_text, sort_time
from skewscope.collect.client import Client, Reply
from skewscope.collect.limits import Patience
from skewscope.collect.lists import Listing, read_list
from skewscope.errors import InputError
from skewscope.formats.platforms import Post, Slot
from skewscope.formats.platforms.post import NO_ID
from skewscope.study.clock import EPOCH


def check_address(address: str) -> None:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(address)
        if url.scheme in ("http", "https") and url.host and not url.userinfo:
            return
    raise InputError("`rss` must be an address that begins with https:// or http://, without a password.")


def rss_list(source: str, address: str, patience: Patience) -> Listing:
    with closing(Client(address, patience)) as client:
        return read_list(source, lambda _: parse(client.get("", redirects=True), source), EPOCH)


def parse(reply: Reply, source: str) -> Page:
    import feedparser  # only studies with such lists pay for loading it

    # Given bytes, feedparser would first try them as the name of a file.
    feed = feedparser.parse(io.BytesIO(reply.body))
    if not feed.get("version"):
        return Page(reply, [], damage="the address does not give an RSS or Atom feed")
    links = Counter(entry.get("link") for entry in feed.entries)
    slots = [_item(entry, source, own_link=links[entry.get("link")] == 1) for entry in feed.entries]
    slots.sort(key=lambda slot: (isinstance(slot, Post) and sort_time(slot)) or EPOCH, reverse=True)
    return Page(reply, slots)


def _item(entry: Any, source: str, *, own_link: bool) -> Slot:
    # Feeds of news know an article by its link, and Bluesky a post by its at:// address.
    by_link = own_link and not entry.get("id", "").startswith("at://")
    if not (post := (by_link and entry.get("link")) or entry.get("id") or entry.get("link")):
        return NO_ID
    stamp = entry.get("published_parsed") or entry.get("updated_parsed")
    published = None
    with suppress(TypeError, ValueError):
        published = datetime(*stamp[:6]).replace(tzinfo=UTC)  # noqa: DTZ001
    return Item(
        # Two sites can both number their posts from 1.
        post=post if ":" in post else f"{source}:{post}",
        source=source,
        published_at=published,
        type="link",
        text=plain_text(f"{entry.get('title', '')}\n{entry.get('summary', '')}"),
        url=entry.get("link"),
        link=entry.get("link"),
    )
