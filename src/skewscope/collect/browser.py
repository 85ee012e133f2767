"""Facebook, Instagram, TikTok and X: scrolling a feed in a browser in which the user has logged in.

Posts are read from the site's own replies. Nothing is clicked or typed, and nothing hides that the
browser is automated.
"""

import os
import re
import shutil
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from skewscope.collect.account import Page
from skewscope.collect.client import LARGEST_REPLY, Reply
from skewscope.collect.limits import Patience, Refused
from skewscope.collect.scrubbing import feed_branches, scrub
from skewscope.errors import InputError, import_extra
from skewscope.formats.platforms import PLATFORMS
from skewscope.formats.platforms.documents import page_documents, reply_documents
from skewscope.study import clock

SCROLL_MS = 400
STALL_SECONDS = 20.0
MOST_SECONDS = 600.0


@dataclass(frozen=True, slots=True)
class Site:
    login_cookie: str
    feeds: dict[str, str]  # the path of each; the first is the default


SITES = {
    "facebook": Site("c_user", {"home": "/"}),
    "instagram": Site("sessionid", {"home": "/"}),
    "tiktok": Site("sessionid", {"for you": "/foryou", "following": "/following", "explore": "/explore"}),
    "x": Site("auth_token", {"for you": "/home", "following": "/home"}),
}

_CHALLENGE_PATH = re.compile(r"/(checkpoint|challenge|captcha|account/access|accounts/suspended|consent)\b")
_LOGIN_PATH = re.compile(r"/(login|signup|i/flow)\b")
_CHALLENGE = ":is([id*=captcha i], [class*=captcha i], iframe[src*=captcha i], iframe[src*=arkose]):visible"
_LOGIN_WALL = "a login wall: run `skewscope study login` and log in by hand"


def feed_name(platform: str, feed: str) -> str:
    if feed not in SITES[platform].feeds:
        known = ", ".join(f'"{name}"' for name in SITES[platform].feeds)
        raise InputError(f'"{feed}" is no feed of {PLATFORMS[platform].name}. Choose from {known}.')
    return feed


def home_server(platform: str) -> str:
    return f"https://{urlsplit(PLATFORMS[platform].home).netloc}"


def parse(platform: str, reply: Reply) -> Page:
    """A kept reply: a JSON list of scrubbed documents."""
    return Page(reply, PLATFORMS[platform].parse_documents(reply.json()).slots)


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


def log_in_by_hand(platform: str, server: str, profile: Path) -> bool:
    """Show the site until the user closes the window, and say whether they were logged in by then."""
    api = import_extra("playwright.sync_api", extra="browser")
    logged_in = False
    with open_browser(profile, headless=False) as context:
        context.pages[0].goto(server, wait_until="commit")
        while context.pages:
            try:
                logged_in = _logged_in(context, platform, server)
                context.pages[0].wait_for_timeout(SCROLL_MS)
            except (api.Error, IndexError):
                break
    return logged_in


def browser_pages(
    platform: str, server: str, feed: str, profile: Path, patience: Patience, *, headless: bool
) -> Generator[Page, None, None]:
    """The feed's pages as scrolling brings them. A feed has no last page, so this ends only in a refusal."""
    if not profile.exists():
        raise Refused(_LOGIN_WALL)
    with open_browser(profile, headless=headless) as context:
        if not _logged_in(context, platform, server):
            raise Refused(_LOGIN_WALL)
        tab = context.pages[0]
        listener = _Listener(platform, server, feed, context)
        tab.on("requestfinished", listener.finished.append)
        document = tab.goto(server + SITES[platform].feeds[feed], wait_until="domcontentloaded")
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
                last_post = time.monotonic() if page.slots else last_post
                yield page
            _stop_at_wall(tab)
            tab.mouse.move(640, 360)
            tab.mouse.wheel(0, 1400)
    other = f' (the site showed "{listener.other}" and not "{feed}")' if listener.other else ""
    raise Refused(f"scrolling brought no more posts{other}")


class _Listener:
    """Turns a tab's finished requests into pages of one feed."""

    def __init__(self, platform: str, server: str, feed: str, context: Any) -> None:
        self.finished: list[Any] = []
        self.other: str | None = None  # another feed that the site loaded
        self._name, self._platform = platform, PLATFORMS[platform]
        self._domain = (urlsplit(server).hostname or "").removeprefix("www.")
        self._server, self._feed, self._context = server, feed, context

    def embedded(self, html: str) -> Page:
        documents = (
            page_documents(html, self._platform.markers) if self._feed == self._platform.home_feed else []
        )
        markers = [marker.strip('"') for marker in self._platform.markers]
        return self._page(self._server, feed_branches(documents, markers))

    def pages(self) -> Iterator[Page]:
        while self.finished:
            request = self.finished.pop(0)
            address = urlsplit(request.url)
            if request.resource_type not in ("xhr", "fetch") or not f".{address.hostname}".endswith(
                f".{self._domain}"
            ):
                continue
            sent = (request.post_data_buffer or b"").decode(errors="replace")
            if not (asked := self._platform.request(request.url, sent)):
                continue
            if (asked.feed or self._platform.home_feed) != self._feed:
                self.other = asked.feed or self.other
                continue
            response = request.response()
            if not response.ok:
                if asked.feed:
                    raise Refused(
                        _LOGIN_WALL if response.status == 401 else f"the site answered HTTP {response.status}"
                    )
                continue
            if len(body := response.body()) > LARGEST_REPLY:
                raise Refused(f"a reply is larger than {LARGEST_REPLY // 2**20} MB")
            documents, damage = reply_documents(body)
            page = replace(
                self._page(f"{address.scheme}://{address.netloc}{address.path}", documents), damage=damage
            )
            # Other queries go to the same address, private messages among them. Those are not kept.
            if asked.feed or page.slots:
                yield page
                if damage:
                    raise Refused(f"the site sent {damage}")

    def _page(self, url: str, documents: list[Any]) -> Page:
        cookies = [cookie["value"] for cookie in self._context.cookies() if len(cookie["value"]) >= 16]
        return parse(self._name, Reply(url, clock.now(), msgspec.json.encode(scrub(documents, cookies))))


def _logged_in(context: Any, platform: str, server: str) -> bool:
    return any(cookie["name"] == SITES[platform].login_cookie for cookie in context.cookies(server))


def _stop_at_wall(tab: Any) -> None:
    path = urlsplit(tab.url).path
    if _CHALLENGE_PATH.search(path) or tab.locator(_CHALLENGE).count():
        raise Refused("a challenge, which only a person may answer: run `skewscope study login`")
    if _LOGIN_PATH.search(path) or tab.locator("input[type=password]:visible").count():
        raise Refused(_LOGIN_WALL)
