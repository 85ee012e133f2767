"""What each platform sends to a browser, read by captures and by live collection alike."""

from urllib.parse import urlsplit

from skewscope.platforms import facebook, instagram, tiktok, x
from skewscope.platforms.platform import Batch, FeedRequest, Platform
from skewscope.platforms.post import Post, Slot, Unreadable, post_frame

__all__ = [
    "PLATFORMS",
    "Batch",
    "FeedRequest",
    "Platform",
    "Post",
    "Slot",
    "Unreadable",
    "platform_at",
    "post_frame",
]

PLATFORMS: dict[str, Platform] = {
    "x": x.PLATFORM,
    "tiktok": tiktok.PLATFORM,
    "instagram": instagram.PLATFORM,
    "facebook": facebook.PLATFORM,
}


def platform_at(url: str) -> Platform | None:
    """The platform that serves `url`, if it is a known one."""
    try:
        host = f".{urlsplit(url).hostname}"
    except ValueError:
        return None
    return next((p for p in PLATFORMS.values() if any(host.endswith(f".{d}") for d in p.domains)), None)
