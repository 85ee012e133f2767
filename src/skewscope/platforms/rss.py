"""A source's list of posts from its RSS or Atom feed, which holds only the latest."""

import io
import re
from calendar import timegm
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any
from urllib.parse import urljoin

import httpx

from skewscope.clock import EPOCH
from skewscope.errors import InputError
from skewscope.http import Reply
from skewscope.platforms import Post, Slot, Unreadable
from skewscope.platforms.account import Item, Page, sort_time
from skewscope.platforms.post import NO_ID, plain_text
from skewscope.tables.times import ZONES

_KNOWN_TO_FEEDPARSER = r"GMT|UTC|[ACEMP][SD]T|MES?T"
_ZONES = ZONES | {"BST": 1, "MEZ": 1, "MESZ": 2, "SAST": 2}


def check_address(address: str) -> None:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(address)
        if url.scheme in ("http", "https") and url.host and not url.userinfo:
            return
    raise InputError("`rss` must be an address that begins with https:// or http://, without a password.")


def parse(reply: Reply, source: str) -> Page:
    import feedparser  # only studies with such lists pay for loading it

    # Given bytes, feedparser would first try them as the name of a file.
    feed = feedparser.parse(io.BytesIO(reply.body))
    if not feed.get("version"):
        return Page(reply, [], damage="the address does not give an RSS or Atom feed")
    links = Counter(entry.get("link") for entry in feed.entries)
    slots = [
        _item(entry, source, reply.url, own_link=links[entry.get("link")] == 1) for entry in feed.entries
    ]
    return Page(reply, _newest_first(slots))


def _newest_first(slots: list[Slot]) -> list[Slot]:
    """The feed's own order, turned round if need be. Its last entry then tells how far back it is whole.

    Its oldest entry does not: an old post that was pinned or corrected stands among the new ones.
    """
    times = [at for slot in slots if isinstance(slot, Post) and (at := sort_time(slot))]
    rising = sum((later > earlier) - (later < earlier) for earlier, later in pairwise(times))
    return slots[::-1] if rising > 0 else slots


def _item(entry: Any, source: str, address: str, *, own_link: bool) -> Slot:
    link = urljoin(address, entry["link"]) if entry.get("link") else None
    # Feeds of news know an article by its link, and Bluesky a post by its at:// address.
    by_link = own_link and not entry.get("id", "").startswith("at://")
    if not (post := (by_link and link) or entry.get("id") or link):
        return NO_ID
    field = "published" if entry.get("published_parsed") else "updated"
    if not (published := _time(entry.get(field, ""), entry.get(f"{field}_parsed"))):
        stated = entry.get("published") or entry.get("updated")
        return Unreadable(f'the time "{stated[:60]}"' if stated else "a post without a time")
    parts = (entry.get(f"{name}_detail") for name in ("title", "summary"))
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


def _time(stated: str, parsed: Any) -> datetime | None:
    """feedparser takes a zone that it does not know for UTC. An ambiguous one, such as IST, gives no time."""
    zone = re.search(r"\d ([A-Z]{3,4})$", stated.strip())
    hours = _ZONES.get(zone[1]) if zone and not re.fullmatch(_KNOWN_TO_FEEDPARSER, zone[1]) else 0
    if not parsed or hours is None:
        return None
    return EPOCH + timedelta(seconds=timegm(parsed), hours=-hours)
