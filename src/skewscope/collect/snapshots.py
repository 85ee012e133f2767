"""From the pages of a feed to a snapshot in the study, and from its kept replies to that snapshot again."""

import zlib
from collections import Counter
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from numbers import Real
from typing import Any

import polars as pl

from skewscope import clock
from skewscope.clock import from_stored, to_stored
from skewscope.collect.browser import parse_kept
from skewscope.feed_data.details import with_details
from skewscope.feed_data.schema import IMPRESSIONS, post_frame
from skewscope.feed_data.secrets import clean_links
from skewscope.http import Refused, Reply
from skewscope.platforms import Post, Site, Slot, Unreadable, platform_named
from skewscope.platforms.account import Account, Page, pages
from skewscope.progress import progress
from skewscope.study.impressions import fill_snapshots
from skewscope.study.posts import ATTACHMENTS
from skewscope.study.schedule import Stream, slot_name
from skewscope.study.store import Connection, transaction
from skewscope.tables.times import TIME

# Causes that lie in the parsing, which `study reparse` may mend, begin with this.
UNREAD = "could not read "
NO_POSTS = f"{UNREAD}a single post: the feed came back empty"

BATCH = 200  # snapshots parsed again in one transaction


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


def item_frame(posts: Sequence[Post]) -> pl.DataFrame:
    extra = {"available_at": TIME, "removed_at": TIME, **dict.fromkeys(ATTACHMENTS, pl.String())}
    columns = [
        pl.Series(name, [getattr(post, name, None) for post in posts], kind) for name, kind in extra.items()
    ]
    return (
        post_frame(posts)
        .hstack(columns)
        .with_columns(
            *(clean_links(pl.col(name)) for name in ("post", "url", *ATTACHMENTS)),
            pl.col("source").replace("", None),
        )
    )


def impression_frame(snapshots: Mapping[int, Snapshot]) -> pl.DataFrame:
    """The posts of snapshots, with `snapshot` the key that each has here."""
    places = [
        (key, position, snapshot.seen_at)
        for key, snapshot in snapshots.items()
        for position, slot in enumerate(snapshot.slots, 1)
        if isinstance(slot, Post)
    ]
    schema = {"snapshot": pl.Int64(), "position": IMPRESSIONS["position"], "seen_at": TIME}
    posts = [post for snapshot in snapshots.values() for post in snapshot.posts]
    rows = pl.DataFrame(places, schema, orient="row").hstack(item_frame(posts))
    others = [getattr(post, "details", None) or {} for post in posts]
    names = dict.fromkeys(name for fields in others for name in fields)
    frame = pl.DataFrame(
        pl.Series(name, [_cell(fields.get(name)) for fields in others], pl.String) for name in names
    )
    return with_details(rows, frame, (), []) if names else rows


def _cell(value: Any) -> str | None:
    """Single values and lists of them are kept. Anything nested could hold a secret."""
    if isinstance(value, list | tuple):
        return "|".join(filter(None, map(_cell, value))) or None
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | Real | date) and value == value else None


def record_snapshots(
    db: Connection, taken: Iterable[tuple[Stream, Snapshot]], platform: str, depth: int, slot: datetime | None
) -> None:
    """Store snapshots with their replies. A slot that has one keeps it, and a forgotten viewer gets none."""
    stored: dict[int, Snapshot] = {}
    for (viewer, feed), snapshot in taken:
        name = slot_name(slot) if slot else snapshot.seen_at.isoformat()
        times = (to_stored(slot) if slot else None, to_stored(snapshot.seen_at))
        key = db.execute(
            "INSERT INTO snapshots (viewer, feed, snapshot, slot, seen_at, depth, status, cause) "
            "SELECT id, ?, ?, ?, ?, ?, ?, ? FROM viewers WHERE id = ? ON CONFLICT DO NOTHING RETURNING id",
            (feed, name, *times, depth, snapshot.status, snapshot.cause, viewer),
        ).get
        if key is None:
            continue
        stored[key] = snapshot
        db.executemany(
            "INSERT INTO replies VALUES (?, ?, ?, ?, ?, ?)",
            (
                (key, number, platform, reply.url, to_stored(reply.received_at), zlib.compress(reply.body, 3))
                for number, reply in enumerate(page.reply for page in snapshot.pages if page.reply.body)
            ),
        )
    if any(snapshot.slots for snapshot in stored.values()):
        fill_snapshots(db, impression_frame(stored))


def parse_reply(name: str, reply: Reply) -> Page:
    platform = platform_named(name)
    return parse_kept(platform, reply) if isinstance(platform, Site) else platform.parse(reply)


def reparse_snapshots(db: Connection) -> Counter[str]:
    """Count the snapshots that were `read` again, those that `gained` posts and those `kept` as they were."""
    keys = [key for (key,) in db.execute("SELECT DISTINCT snapshot FROM replies")]
    tally: Counter[str] = Counter()
    with progress("Parsing", len(keys)) as advance:
        for start in range(0, len(keys), BATCH):
            with transaction(db):
                tally += _reparse(db, keys[start : start + BATCH])
            advance(BATCH)
    with transaction(db):
        db.execute("DELETE FROM entries WHERE id NOT IN (SELECT entry FROM impressions)")
    return tally


def _reparse(db: Connection, keys: list[int]) -> Counter[str]:
    tally: Counter[str] = Counter()
    fresh: dict[int, Snapshot] = {}
    for key in keys:
        stored = db.execute(
            "SELECT seen_at, depth, cause, (SELECT count(*) FROM impressions WHERE snapshot = ?1) "
            "FROM snapshots WHERE id = ?1",
            (key,),
        ).get
        if stored is None:  # forgotten meanwhile
            continue
        seen_at, depth, cause, before = stored
        replies: list[Any] = db.execute(
            "SELECT platform, url, received_at, body FROM replies WHERE snapshot = ? ORDER BY page", (key,)
        ).fetchall()
        read = [
            parse_reply(name, Reply(url, from_stored(at), zlib.decompress(body)))
            for name, url, at, body in replies
        ]
        snapshot = assemble(
            from_stored(seen_at), read, depth, None if (cause or "").startswith(UNREAD) else cause
        )
        # A parser that has forgotten an old layout must not erase what an earlier one read.
        if len(snapshot.posts) < before:
            tally["kept"] += 1
            continue
        tally.update(read=1, gained=len(snapshot.posts) > before)
        fresh[key] = snapshot
        db.execute("DELETE FROM impressions WHERE snapshot = ?", (key,))
        db.execute(
            "UPDATE snapshots SET status = ?, cause = ? WHERE id = ?", (snapshot.status, snapshot.cause, key)
        )
    if any(snapshot.slots for snapshot in fresh.values()):
        fill_snapshots(db, impression_frame(fresh), overwrite=True)
    return tally
