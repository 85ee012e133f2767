"""The registry of platforms. Each is one module, whose `PLATFORM` is a `Site` or a kind of `Account`."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from skewscope.errors import InputError
from skewscope.platforms.post import Post, Slot, Unreadable
from skewscope.platforms.site import Batch, FeedRequest, Site

if TYPE_CHECKING:
    from skewscope.platforms.account import Account

__all__ = ["APIS", "SITES", "Batch", "FeedRequest", "Post", "Site", "Slot", "Unreadable", "site_at"]

# Read through their APIs. Each is imported when it is used, since reading a file needs no HTTP client.
APIS = ("bluesky", "mastodon", "python")
# Read from what they send to a browser, live or in a capture.
SITES: dict[str, Site] = {
    name: import_module(f"{__name__}.{name}").PLATFORM for name in ("x", "tiktok", "instagram", "facebook")
}
# Read only from Zeeschuimer's captures.
CAPTURED: list[Site] = [import_module(f"{__name__}.{name}").PLATFORM for name in ("threads", "truth", "gab")]
DEFAULT = APIS[0]


def platform_name(text: str) -> str:
    name = text.strip().lower().replace("twitter", "x")
    if name not in (*APIS, *SITES):
        raise InputError(f'There is no collector for "{text}". Choose from {", ".join((*APIS, *SITES))}.')
    return name


def platform_named(name: str) -> Site | type[Account]:
    return import_module(f"{__name__}.{platform_name(name)}").PLATFORM


def site_at(url: str) -> Site | None:
    """The site that serves `url`, if it is a known one."""
    try:
        host = f".{urlsplit(url).hostname}"
    except ValueError:
        return None
    sites = (*SITES.values(), *CAPTURED)
    return next((site for site in sites if any(host.endswith(f".{d}") for d in site.domains)), None)
