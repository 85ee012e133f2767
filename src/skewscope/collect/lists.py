"""The lists of all that the sources published: reading them, and keeping the study's pool in step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from skewscope import clock
from skewscope.clock import from_stored, to_stored
from skewscope.collect.snapshots import item_frame
from skewscope.http import Refused
from skewscope.platforms import Post, Unreadable
from skewscope.platforms.account import Account, Cursor, Page, Profile, pages, sort_time
from skewscope.study.posts import add_coverage, add_published
from skewscope.study.settings import Plan
from skewscope.study.sources import rename_source
from skewscope.study.store import Connection, as_json

# Posts turn up late and get deleted, so each fetch reads again the last day of the one before.
OVERLAP = timedelta(days=1)
SORT_TIME = "ifnull(shared_at, published_at)"
_HANDLES = "(SELECT alias FROM aliases WHERE source = ?3 UNION SELECT ?3)"  # all that a source has had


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
        for page in pages(fetch):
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


def platform_list(
    account: Account, source: str, aliases: Sequence[str], since: datetime, watched: datetime | None
) -> Listing:
    """`watched` is the start of the latest stretch in which the list was whole."""
    profile = account.profile(source, aliases)
    listing = read_list(source, lambda cursor: account.posts(profile, cursor), since)
    listing.profile = profile
    # A list can end while older posts exist. It has reached the first post only if the count agrees.
    written = {post.post for post in listing.posts if not post.shared_by}
    if listing.ended and not listing.cause and profile.posts in (len(written), len(listing.posts)):
        listing.complete_from = clock.EPOCH
    elif profile.remote:
        # What came before the study may be a few strays. What came since is all there, up to the list's end.
        read_to = since if listing.ended and not listing.cause else listing.complete_from
        listing.complete_from = read_to and max(read_to, watched or listing.asked_at)
    return listing


def resume_from(db: Connection, source: str, history_days: int) -> datetime:
    """How far back a source's list has to be read."""
    end = _covered_until(db, source)
    return from_stored(end) - OVERLAP if end is not None else clock.now() - timedelta(days=history_days)


def watched_from(db: Connection, source: str) -> datetime | None:
    start = db.execute("SELECT max(complete_from) FROM coverage WHERE source = ?", (source,)).get
    return None if start is None else from_stored(start)


def fetched_since(db: Connection, source: str, slot: datetime) -> bool:
    return bool(
        db.execute("SELECT count(*) FROM fetches WHERE source = ? AND at >= ?", (source, to_stored(slot))).get
    )


def known_aliases(db: Connection, source: str) -> list[str]:
    return [alias for (alias,) in db.execute("SELECT alias FROM aliases WHERE source = ?", (source,))]


def record_lists(db: Connection, listings: Sequence[Listing], plan: Plan, reader: Account | None) -> int:
    """Store lists with their coverage, and return how many of their posts are new."""
    for listing in listings:
        account = listing.profile and listing.profile.id
        if old := db.execute("SELECT source FROM aliases WHERE alias = ?", (account,)).get:
            rename_source(db, old, listing.source, {source.name for source in plan.sources})
    posts = [post for listing in listings if not listing.profile for post in listing.posts]
    posts += _as_timeline(db, [listing for listing in listings if listing.profile], reader) if reader else []
    renamed = {repost for listing in listings for repost in _under_an_old_handle(db, listing)}
    posts = [post for post in posts if (post.post, post.shared_by, post.shared_at) not in renamed]
    count = "SELECT ifnull(max(id), 0) FROM published"
    before = db.execute(count).get
    if posts:
        add_published(db, item_frame(posts))
    for listing in listings:
        source, profile = listing.source, listing.profile
        if profile:
            names = {(name, source) for name in (profile.handle, profile.id) if name != source}
            db.executemany("INSERT INTO aliases VALUES (?, ?) ON CONFLICT DO NOTHING", names)
            _mark_removed(db, listing, profile.id)
        if listing.complete_from:
            add_coverage(db, source, listing.complete_from, listing.asked_at)
        db.execute(
            "INSERT OR REPLACE INTO fetches VALUES (?, ?, ?)",
            (source, to_stored(listing.asked_at), listing.cause),
        )
    return db.execute(count).get - before


def _covered_until(db: Connection, source: str) -> int | None:
    return db.execute("SELECT max(complete_to) FROM coverage WHERE source = ?", (source,)).get


def _under_an_old_handle(db: Connection, listing: Listing) -> list[tuple[str, str, datetime]]:
    """The listed reposts that were stored before their source changed its handle."""
    if listing.profile is None:
        return []
    handle = listing.profile.handle
    rows = db.execute(
        "SELECT post, shared_at FROM json_each(?1) JOIN published ON post = value "
        f"WHERE shared_at NOT NULL AND shared_by != ?2 AND shared_by IN {_HANDLES}",
        (as_json({post.post for post in listing.posts if post.shared_by}), handle, listing.source),
    )
    return [(post, handle, from_stored(shared_at)) for post, shared_at in rows]


def _mark_removed(db: Connection, listing: Listing, account: str) -> None:
    """A post that has left a whole list was deleted. No feed can be expected to show it any longer."""
    last_whole = _covered_until(db, listing.source)
    if last_whole is None or listing.complete_from is None:
        return
    present = {(post.post, to_stored(post.shared_at) if post.shared_at else None) for post in listing.posts}
    stored = db.execute(
        f"SELECT id, post, shared_at, removed_at FROM published WHERE {SORT_TIME} > ? "
        f"AND iif(shared_by IS NULL, source_id = ?2, shared_by IN {_HANDLES})",
        (to_stored(listing.complete_from), account, listing.source),
    ).fetchall()
    db.executemany(
        "UPDATE published SET removed_at = ? WHERE id = ?",
        [
            (last_whole if gone else None, key)
            for key, post, shared_at, removed_at in stored
            if (gone := (post, shared_at) not in present) != (removed_at is not None)
        ],
    )


def _as_timeline(db: Connection, listings: Sequence[Listing], reader: Account) -> list[Post]:
    """The listed posts that a follower's timeline takes in, which can depend on those already stored."""
    listed = [post for listing in listings for post in listing.posts]
    if not (listed and reader.timeline_memory()):
        return listed
    fresh = {(post.post, post.shared_by): post for post in listed}
    earliest = min(to_stored(sort_time(post) or clock.EPOCH) for post in fresh.values())
    rows = db.execute(
        f"SELECT post, shared_by, {SORT_TIME} FROM published WHERE {SORT_TIME} >= ifnull((SELECT {SORT_TIME} "
        f"FROM published WHERE {SORT_TIME} < ? ORDER BY 1 DESC LIMIT 1 OFFSET ?), 0)",
        (earliest, reader.timeline_memory()),
    )
    stored = {
        (post, sharer): Post(post=post, source="", shared_by=sharer, published_at=from_stored(at))
        for post, sharer, at in rows
    }
    ordered = sorted((stored | fresh).values(), key=lambda post: (sort_time(post), post.shared_by or ""))
    followed = {listing.profile.ref for listing in listings if listing.profile}
    return [post for post in reader.in_timeline(ordered, followed) if (post.post, post.shared_by) in fresh]
