"""A source's list of posts from its RSS or Atom feed, which holds only the latest."""

import io
import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from itertools import pairwise
from operator import itemgetter
from statistics import median_low
from typing import Any
from urllib.parse import urljoin

import httpx
import polars as pl

from skewscope.documents import dig
from skewscope.errors import InputError
from skewscope.http import Reply
from skewscope.platforms import Post, Slot, Unreadable
from skewscope.platforms.account import Item, Page, sort_time
from skewscope.platforms.post import NO_ID, as_time, plain_text
from skewscope.tables.cells import CellError
from skewscope.tables.times import ZONES, check_zone, to_times

_ZONES = ZONES | {
    "CST": -6,
    "AST": -4,
    "ADT": -3,
    "BST": 1,
    "MET": 1,
    "MEST": 2,
    "MEZ": 1,
    "MESZ": 2,
    "SAST": 2,
}
_RFC_822 = re.compile(r"(\w{3}, )?\d\d? \w{3} \d{4} \d\d:\d\d(:\d\d)? (GMT|\+\d{4}|-(?!0000)\d{4})")
# A pause this many times the usual one parts a feed's latest posts from those that stay in it for good.
LONG_PAUSE, LONGEST_PAUSE = 10, timedelta(days=30)


def check_address(address: str) -> None:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(address)
        if url.scheme in ("http", "https") and url.host and not url.userinfo:
            return
    raise InputError("`rss` must be an address that begins with https:// or http://, without a password.")


def parse(reply: Reply, source: str) -> Page:
    import feedparser  # only studies with such lists pay for loading it

    # Given bytes, feedparser would first try them as the name of a file.
    feed = feedparser.parse(io.BytesIO(reply.body), response_headers=_charset(reply))
    if not feed.get("version"):
        return Page(reply, [], damage="the address does not give an RSS or Atom feed")
    links = Counter(entry.get("link") for entry in feed.entries)
    slots = [
        _item(entry, source, reply.url, own_link=links[entry.get("link")] == 1) for entry in feed.entries
    ]
    return Page(reply, _newest_first(slots, reply.received_at))


def _charset(reply: Reply) -> dict[str, str]:
    """Without a charset, a type such as text/xml would make feedparser ignore the one that the XML states."""
    charset = re.search(r"(?i)charset=\S+", reply.content_type)
    return {"content-type": f"application/xml; {charset[0]}"} if charset else {}


def _newest_first(slots: list[Slot], now: datetime) -> list[Slot]:
    """In an order whose last post tells how far back the list is whole. A feed's own order means nothing.

    Old posts that were pinned or corrected stay in a feed long after those around them, so they go first.
    """
    dated = [(at, slot) for slot in slots if isinstance(slot, Post) and (at := sort_time(slot))]
    dated.sort(key=itemgetter(0), reverse=True)
    pauses = [
        max(later - earlier, timedelta()) for later, earlier in pairwise([now, *(at for at, _ in dated)])
    ]
    usual = median_low([pause for pause in pauses if pause] or [timedelta()])
    ends = (
        n
        for n, pause in enumerate(pauses)
        # A night or a weekend is a long pause too, but one that most of the posts can lie behind.
        if n and pause > LONG_PAUSE * usual and (2 * n >= len(dated) or pause > LONGEST_PAUSE)
    )
    end = next(ends, len(dated))
    return [
        *(slot for slot in slots if not isinstance(slot, Post)),
        *(slot for _, slot in dated[end:] + dated[:end]),
    ]


def _item(entry: Any, source: str, address: str, *, own_link: bool) -> Slot:
    link = urljoin(address, entry["link"]) if entry.get("link") else None
    # Feeds of news know an article by its link, and Bluesky a post by its at:// address.
    by_link = own_link and not entry.get("id", "").startswith("at://")
    if not (post := (by_link and link) or entry.get("id") or link):
        return NO_ID
    stated = entry.get("published") or entry.get("updated") or ""
    if not (published := _time(stated)):
        return Unreadable(f'the time "{stated[:60]}"' if stated else "a post without a time")
    parts = (entry.get("title_detail"), entry.get("summary_detail") or dig(entry, "content", 0))
    texts = (part.value if part.type == "text/plain" else plain_text(part.value) for part in parts if part)
    return Item(
        # Two sites can both number their posts from 1.
        post=post if ":" in post else f"{source}:{post}",
        source=source,
        published_at=published,
        type="link",
        text="\n".join(filter(None, texts)) or None,
        url=link,
        link=link,
    )


def _time(stated: str) -> datetime | None:
    """feedparser reads much of what departs from the standards as another time. An ambiguous zone gives none."""
    with suppress(ValueError, OverflowError):
        if _RFC_822.fullmatch(stated):
            return parsedate_to_datetime(stated).astimezone(UTC)
    if not stated or (iso := as_time(stated)):
        return iso if stated else None
    local, _, zone = stated.strip().rpartition(" ")
    if zone.upper() in _ZONES:
        stated = f"{local} {_ZONES[zone.upper()]:+03}00"
    with suppress(InputError, CellError):
        named = check_zone(zone) if "/" in zone and zone[0].isalpha() else None
        return to_times(pl.Series([local if named else stated]), timezone=named)[0]
    return None
