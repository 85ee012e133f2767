"""Keeping the study's pool of published posts in step with the sources' lists."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from skewscope.collect import mastodon
from skewscope.collect.account import sort_time
from skewscope.collect.lists import Listing
from skewscope.collect.recording import item_frame
from skewscope.collect.renaming import rename_source
from skewscope.platforms import Post
from skewscope.study import clock
from skewscope.study.clock import from_stored, to_stored
from skewscope.study.frames import as_json
from skewscope.study.plan import Plan
from skewscope.study.posts import add_coverage, add_published
from skewscope.study.store import Connection

# Posts turn up late and get deleted, so each fetch reads again the last day of the one before.
OVERLAP = timedelta(days=1)
SORT_TIME = "ifnull(shared_at, published_at)"
_HANDLES = "(SELECT alias FROM aliases WHERE source = ?3 UNION SELECT ?3)"  # all that a source has had


def resume_from(db: Connection, source: str, history_days: int) -> datetime:
    """How far back a source's list has to be read."""
    end = _covered_until(db, source)
    return from_stored(end) - OVERLAP if end is not None else clock.now() - timedelta(days=history_days)


def fetched_since(db: Connection, source: str, slot: datetime) -> bool:
    return bool(
        db.execute("SELECT count(*) FROM fetches WHERE source = ? AND at >= ?", (source, to_stored(slot))).get
    )


def known_aliases(db: Connection, source: str) -> list[str]:
    return [alias for (alias,) in db.execute("SELECT alias FROM aliases WHERE source = ?", (source,))]


def record_lists(db: Connection, listings: Sequence[Listing], plan: Plan) -> int:
    """Store lists with their coverage, and return how many of their posts are new."""
    for listing in listings:
        account = listing.profile and listing.profile.id
        if old := db.execute("SELECT source FROM aliases WHERE alias = ?", (account,)).get:
            rename_source(db, old, listing.source, {source.name for source in plan.sources})
    posts = [post for listing in listings for post in listing.posts]
    if plan.platform == "mastodon":
        posts = _as_home_timeline(db, listings) + [
            p for one in listings if not one.profile for p in one.posts
        ]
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


def _as_home_timeline(db: Connection, listings: Sequence[Listing]) -> list[Post]:
    """The listed posts that a home timeline takes in, which depends on those already stored."""
    fresh = {(p.post, p.shared_by): p for listing in listings if listing.profile for p in listing.posts}
    if not fresh:
        return []
    earliest = min(to_stored(sort_time(post) or clock.EPOCH) for post in fresh.values())
    rows = db.execute(
        f"SELECT post, shared_by, {SORT_TIME} FROM published WHERE {SORT_TIME} >= ifnull((SELECT {SORT_TIME} "
        f"FROM published WHERE {SORT_TIME} < ? ORDER BY 1 DESC LIMIT 1 OFFSET ?), 0)",
        (earliest, mastodon.BOOST_FALLOFF),
    )
    stored = {
        (post, sharer): Post(post=post, source="", shared_by=sharer, published_at=from_stored(at))
        for post, sharer, at in rows
    }
    ordered = sorted((stored | fresh).values(), key=lambda post: (sort_time(post), post.shared_by or ""))
    followed = {listing.profile.ref for listing in listings if listing.profile}
    return [post for post in mastodon.in_timeline(ordered, followed) if (post.post, post.shared_by) in fresh]
