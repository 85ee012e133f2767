"""From pages of a feed to one snapshot, and whether it is whole."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from skewscope.collect.account import Account, Page, pages
from skewscope.collect.limits import Refused
from skewscope.platforms import Post, Slot, Unreadable
from skewscope.study import clock

# Causes that lie in the parsing, which `study reparse` may mend, begin with this.
UNREAD = "could not read "
NO_POSTS = f"{UNREAD}a single post: the feed came back empty"


@dataclass(frozen=True, slots=True)
class Snapshot:
    seen_at: datetime
    pages: list[Page]
    slots: list[Slot]  # one for each position, from the top
    status: str
    cause: str | None

    @property
    def posts(self) -> list[Post]:
        return [slot for slot in self.slots if isinstance(slot, Post)]


def api_pages(account: Account, feed: str, depth: int) -> Generator[Page, None, None]:
    # Enough for pages that are mostly short. Discover's cursor grows until it fails, so there is a cap.
    yield from pages(account.feed(feed, depth), most=10 + depth // 10)


def take_snapshot(feed: Iterable[Page], depth: int) -> Snapshot:
    """Read pages until there are `depth` posts. What came before a fault is kept."""
    began, read, fault = clock.now(), [], None
    try:
        for page in feed:
            read.append(page)
            if len(_in_order(read)) >= depth:
                break
    except Refused as refusal:
        fault = str(refusal)
    return assemble(read[0].reply.received_at if read else began, read, depth, fault)


def failed(cause: str, status: str = "failed") -> Snapshot:
    return Snapshot(clock.now(), [], [], status, cause)


def assemble(seen_at: datetime, read: list[Page], depth: int, fault: str | None) -> Snapshot:
    slots = _in_order(read)[:depth]
    unread = [slot.cause for slot in slots if isinstance(slot, Unreadable)]
    if len(slots) < depth:
        unread += [page.damage for page in read if page.damage]
    cause = fault or (UNREAD + unread[0] if unread else None)
    if not any(isinstance(slot, Post) for slot in slots):
        return Snapshot(seen_at, read, [], "failed", cause or NO_POSTS)
    return Snapshot(seen_at, read, slots, "partial" if cause else "ok", cause)


def _in_order(read: Sequence[Page]) -> list[Slot]:
    """The pages end to end, as far as positions are certain. A page that only repeats takes none."""
    slots: list[Slot] = []
    seen: set[tuple[str, str | None]] = set()
    for page in read:
        posts = {(slot.post, slot.shared_by) for slot in page.slots if isinstance(slot, Post)}
        if not (posts and posts <= seen):
            slots += page.slots
            seen |= posts
        if page.damage:
            break
    return slots
