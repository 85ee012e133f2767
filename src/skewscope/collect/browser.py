"""Scrolling a feed in a browser in which the user has logged in.

Posts are read from the site's own replies. Nothing is clicked or typed, and nothing hides that the
browser is automated.
"""

import os
import re
import shutil
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from skewscope import clock
from skewscope.documents import page_documents, reply_documents
from skewscope.errors import import_extra
from skewscope.feed_data.secrets import feed_branches, scrub
from skewscope.http import LARGEST_REPLY, Patience, Refused, Reply
from skewscope.platforms import FeedRequest, Post, Site
from skewscope.platforms.account import Page

SCROLL_MS = 400
STALL_SECONDS = 20.0
MOST_SECONDS = 600.0

LOGIN_WALL = "a login wall: run `skewscope study login` and log in by hand"
SHORTEST_COOKIE = 16  # a shorter value is a setting, and could be part of any text


_CHALLENGE_PATH = re.compile(r"/(checkpoint|challenge|captcha|account/access|accounts/suspended|consent)\b")
_LOGIN_PATH = re.compile(r"/(login|signup|i/flow)\b")
_CHALLENGE = ":is([id*=captcha i], [class*=captcha i], iframe[src*=captcha i], iframe[src*=arkose]):visible"


@contextmanager
def open_browser(profile: Path, *, headless: bool) -> Iterator[Any]:
    """Chromium with a viewer's kept profile, as a Playwright context."""
    api = import_extra("playwright.sync_api", extra="browser")
    names = (os.environ.get("SKEWSCOPE_CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    profile.mkdir(parents=True, exist_ok=True, mode=0o700)
    with api.sync_playwright() as playwright:
        try:
            context = playwright.chromium.launch_persistent_context(
                profile,
                executable_path=program,
                headless=headless,
                chromium_sandbox=bool(program) and not (hasattr(os, "geteuid") and os.geteuid() == 0),
                service_workers="block",  # a reply that one of these serves is not reported
                accept_downloads=False,
                args=["--disable-quic", "--disable-sync"],
            )
        except api.Error:
            raise Refused(
                "Chromium did not start. Install it (or run `playwright install chromium`), close any window "
                "that has this viewer's profile open, and check that there is a screen to show it on"
            ) from None
        try:
            yield context
        except api.Error as error:
            # Playwright's messages quote addresses, which can be signed.
            code = re.search(r"net::\w+", str(error))
            raise Refused(f"the browser gave up ({code[0] if code else type(error).__name__})") from None
        finally:
            with suppress(api.Error):
                context.close()


def log_in_by_hand(site: Site, server: str, profile: Path) -> None:
    """Show the site until the user closes the window."""
    print("Log in in the browser's window, open the feed, then close the window.", file=sys.stderr)
    api = import_extra("playwright.sync_api", extra="browser")
    logged_in = False
    with open_browser(profile, headless=False) as context:
        context.pages[0].goto(server, wait_until="commit")
        while context.pages:
            try:
                logged_in = _logged_in(context, site, server)
                context.pages[0].wait_for_timeout(SCROLL_MS)
            except (api.Error, IndexError):
                break
    if not logged_in:
        raise Refused("the window was closed before the login was complete")


def browser_pages(
    site: Site, server: str, feed: str, profile: Path, patience: Patience, *, headless: bool
) -> Generator[Page, None, None]:
    """The feed's pages as scrolling brings them. A feed has no last page, so this ends only in a refusal."""
    if not profile.exists():
        raise Refused(LOGIN_WALL)
    with open_browser(profile, headless=headless) as context:
        if not _logged_in(context, site, server):
            raise Refused(LOGIN_WALL)
        tab = context.pages[0]
        listener = Listener(site, server, feed, context)
        tab.on("requestfinished", listener.finished.append)
        document = tab.goto(server + site.feeds[feed], wait_until="domcontentloaded")
        _stop_at_wall(tab)
        if not document.ok:
            raise Refused(f"the site answered HTTP {document.status}")
        if (first := listener.embedded(document.text())).slots:
            yield first
        began = last_post = time.monotonic()
        while time.monotonic() < min(last_post + STALL_SECONDS, began + MOST_SECONDS):
            patience.wait()
            tab.wait_for_timeout(SCROLL_MS)
            for page in listener.pages():
                last_post = time.monotonic()
                yield page
            _stop_at_wall(tab)
            tab.mouse.move(640, 360)
            tab.mouse.wheel(0, 1400)
    other = f' (the site showed "{listener.other}" and not "{feed}")' if listener.other else ""
    raise Refused(f"scrolling brought no more posts{other}")


def _logged_in(context: Any, site: Site, server: str) -> bool:
    return any(cookie["name"] == site.login_cookie for cookie in context.cookies(server))


def _stop_at_wall(tab: Any) -> None:
    path = urlsplit(tab.url).path
    if _CHALLENGE_PATH.search(path) or tab.locator(_CHALLENGE).count():
        raise Refused("a challenge, which only a person may answer: run `skewscope study login`")
    if _LOGIN_PATH.search(path) or tab.locator("input[type=password]:visible").count():
        raise Refused(LOGIN_WALL)


def parse_kept(site: Site, reply: Reply) -> Page:
    """A kept reply, which is a JSON list of scrubbed documents."""
    return Page(reply, site.parse_documents(reply.json()).slots)


class Listener:
    def __init__(self, site: Site, server: str, feed: str, context: Any) -> None:
        self.finished: list[Any] = []  # Playwright's requests, as they end
        self.other: str | None = None  # another feed that the site loaded
        self._site = site
        self._server, self._feed, self._context = server, feed, context
        self._seen: set[str] = set()
        self._upwards: set[str] = set()  # cursors that ask for posts above the top
        self._scrolled = False

    def embedded(self, html: str) -> Page:
        """The first posts, which come inside the page."""
        site = self._site
        documents = page_documents(html, site.markers)[0] if self._feed == site.home_feed else []
        page = self._page(self._server, feed_branches(documents, [word.strip('"') for word in site.markers]))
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
        same_site = f".{urlsplit(request.url).hostname}".endswith(f".{domain}")
        if not same_site or request.resource_type not in ("xhr", "fetch"):
            return None
        asked = self._site.request(request.url, (request.post_data_buffer or b"").decode(errors="replace"))
        if asked and (asked.feed or self._site.home_feed) != self._feed:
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
        batch = self._site.parse_documents(documents)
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
        return parse_kept(self._site, Reply(url, clock.now(), msgspec.json.encode(scrub(documents, cookies))))


def _ids(page: Page) -> set[str]:
    return {slot.post for slot in page.slots if isinstance(slot, Post)}
