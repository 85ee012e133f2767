"""From the requests that a browser tab makes to the pages of one feed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import msgspec

from skewscope.collect.account import Page
from skewscope.collect.client import LARGEST_REPLY, Reply
from skewscope.collect.limits import Refused
from skewscope.collect.scrubbing import feed_branches, scrub
from skewscope.platforms import PLATFORMS, FeedRequest, Post
from skewscope.platforms.documents import page_documents, reply_documents
from skewscope.study import clock

LOGIN_WALL = "a login wall: run `skewscope study login` and log in by hand"
SHORTEST_COOKIE = 16  # a shorter value is a setting, and could be part of any text


def parse(platform: str, reply: Reply) -> Page:
    """A kept reply, which is a JSON list of scrubbed documents."""
    return Page(reply, PLATFORMS[platform].parse_documents(reply.json()).slots)


class Listener:
    def __init__(self, platform: str, server: str, feed: str, context: Any) -> None:
        self.finished: list[Any] = []  # Playwright's requests, as they end
        self.other: str | None = None  # another feed that the site loaded
        self._name, self._platform = platform, PLATFORMS[platform]
        self._server, self._feed, self._context = server, feed, context
        self._seen: set[str] = set()
        self._upwards: set[str] = set()  # cursors that ask for posts above the top
        self._scrolled = False

    def embedded(self, html: str) -> Page:
        """The first posts, which come inside the page."""
        platform = self._platform
        documents = page_documents(html, platform.markers) if self._feed == platform.home_feed else []
        page = self._page(
            self._server, feed_branches(documents, [word.strip('"') for word in platform.markers])
        )
        self._seen |= _ids(page)
        return page

    def pages(self) -> Iterator[Page]:
        """The pages that have come since the last call, and that carry the feed further down."""
        while self.finished:
            request = self.finished.pop(0)
            if not (asked := self._asks_for_more(request)):
                continue
            response = request.response()
            if response.ok:
                yield from self._read(
                    request.url.partition("?")[0], response.body(), certain=bool(asked.feed)
                )
            elif asked.feed:
                raise Refused(
                    LOGIN_WALL if response.status == 401 else f"the site answered HTTP {response.status}"
                )

    def _asks_for_more(self, request: Any) -> FeedRequest | None:
        domain = (urlsplit(self._server).hostname or "").removeprefix("www.")
        own = f".{urlsplit(request.url).hostname}".endswith(f".{domain}")
        if not own or request.resource_type not in ("xhr", "fetch"):
            return None
        asked = self._platform.request(
            request.url, (request.post_data_buffer or b"").decode(errors="replace")
        )
        if asked and (asked.feed or self._platform.home_feed) != self._feed:
            self.other = asked.feed or self.other
            return None
        # Sites look for newer posts in the background. Those belong above the top, not below.
        if asked and (asked.cursor in self._upwards or (asked.top and self._scrolled)):
            return None
        return asked

    def _read(self, url: str, body: bytes, *, certain: bool) -> Iterator[Page]:
        if len(body) > LARGEST_REPLY:
            raise Refused(f"a reply is larger than {LARGEST_REPLY // 2**20} MB")
        documents, damage = reply_documents(body)
        batch = self._platform.parse_documents(documents)
        # Other queries go to the same address, private messages among them. Those are not kept.
        if not (certain or batch.slots):
            return
        page = replace(self._page(url, documents), damage=damage)
        self._upwards |= {batch.refresh} if batch.refresh else set()
        # Posts that cannot be read still take positions, and a first reply is kept for a mended parser.
        if not _ids(page) <= self._seen or (not _ids(page) and (page.slots or not self._scrolled)):
            yield page
        self._seen |= _ids(page)
        self._scrolled = True
        if damage:
            raise Refused(f"the site sent {damage}")

    def _page(self, url: str, documents: list[Any]) -> Page:
        values = (cookie["value"] for cookie in self._context.cookies())
        cookies = [value for value in values if len(value) >= SHORTEST_COOKIE]
        return parse(self._name, Reply(url, clock.now(), msgspec.json.encode(scrub(documents, cookies))))


def _ids(page: Page) -> set[str]:
    return {slot.post for slot in page.slots if isinstance(slot, Post)}
