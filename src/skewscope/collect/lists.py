"""The list of all that a source published, and the stretch of time in which it is known to be whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from skewscope.collect.account import Account, Cursor, Page, Profile, pages, sort_time
from skewscope.collect.limits import Refused
from skewscope.platforms import Post, Unreadable
from skewscope.study import clock

MOST_PAGES = 100


@dataclass(slots=True)
class Listing:
    source: str
    asked_at: datetime = field(default_factory=lambda: clock.now())
    posts: list[Post] = field(default_factory=list)
    complete_from: datetime | None = None  # it is whole from then until `asked_at`
    ended: bool = False  # whether the platform said that there was no more
    cause: str | None = None
    profile: Profile | None = None  # if it came from the platform that the viewers use


def read_list(source: str, fetch: Callable[[Cursor], Page], since: datetime) -> Listing:
    """Read back to `since`. Only the pages before the first fault count as whole."""
    listing = Listing(source)
    try:
        for page in pages(fetch, MOST_PAGES):
            dated = [(slot, at) for slot in page.slots if isinstance(slot, Post) and (at := sort_time(slot))]
            listing.posts += [post for post, _ in dated]
            if page.damage or len(dated) < len(page.slots):
                unread = (slot.cause for slot in page.slots if isinstance(slot, Unreadable))
                listing.cause = page.damage or f"could not read {next(unread, 'a post without a time')}"
            if dated and not listing.cause:
                listing.complete_from = min(dated[-1][1], listing.asked_at)
            if dated and dated[-1][1] < since:
                return listing
        listing.ended = True
    except Refused as refusal:
        listing.cause = str(refusal)
    return listing


def platform_list(account: Account, source: str, aliases: Sequence[str], since: datetime) -> Listing:
    try:
        profile = account.profile(source, aliases)
    except Refused as refusal:
        return Listing(source, cause=str(refusal))
    listing = read_list(source, lambda cursor: account.posts(profile, cursor), since)
    listing.profile = profile
    # A list can end while older posts exist. It has reached the first post only if the count agrees.
    own = {post.post for post in listing.posts if not post.shared_by}
    if listing.ended and not listing.cause and profile.posts in (len(own), len(listing.posts)):
        listing.complete_from = clock.EPOCH
    return listing
