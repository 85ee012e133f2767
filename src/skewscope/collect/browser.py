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
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from skewscope.collect.account import Page
from skewscope.collect.limits import Patience, Refused
from skewscope.collect.listening import LOGIN_WALL, Listener
from skewscope.errors import InputError, import_extra
from skewscope.platforms import PLATFORMS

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


def feed_name(platform: str, feed: str) -> str:
    if feed not in SITES[platform].feeds:
        known = ", ".join(f'"{name}"' for name in SITES[platform].feeds)
        raise InputError(f'"{feed}" is no feed of {PLATFORMS[platform].name}. Choose from {known}.')
    return feed


def home_server(platform: str) -> str:
    return f"https://{urlsplit(PLATFORMS[platform].home).netloc}"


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
        raise Refused(LOGIN_WALL)
    with open_browser(profile, headless=headless) as context:
        if not _logged_in(context, platform, server):
            raise Refused(LOGIN_WALL)
        tab = context.pages[0]
        listener = Listener(platform, server, feed, context)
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
                last_post = time.monotonic()
                yield page
            _stop_at_wall(tab)
            tab.mouse.move(640, 360)
            tab.mouse.wheel(0, 1400)
    other = f' (the site showed "{listener.other}" and not "{feed}")' if listener.other else ""
    raise Refused(f"scrolling brought no more posts{other}")


def _logged_in(context: Any, platform: str, server: str) -> bool:
    return any(cookie["name"] == SITES[platform].login_cookie for cookie in context.cookies(server))


def _stop_at_wall(tab: Any) -> None:
    path = urlsplit(tab.url).path
    if _CHALLENGE_PATH.search(path) or tab.locator(_CHALLENGE).count():
        raise Refused("a challenge, which only a person may answer: run `skewscope study login`")
    if _LOGIN_PATH.search(path) or tab.locator("input[type=password]:visible").count():
        raise Refused(LOGIN_WALL)
