"""Writing what a round collected into the study, inside the caller's transaction."""

import zlib
from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import datetime

import polars as pl

from skewscope.collect.account import Interaction
from skewscope.collect.snapshots import Snapshot
from skewscope.feed_data.schema import IMPRESSIONS
from skewscope.feed_data.secrets import clean_links
from skewscope.platforms import Post, post_frame
from skewscope.study.clock import to_stored
from skewscope.study.forgetting import withdrawn
from skewscope.study.frames import as_json
from skewscope.study.impressions import fill_snapshots
from skewscope.study.posts import ATTACHMENTS
from skewscope.study.slots import Stream, slot_name
from skewscope.study.store import Connection
from skewscope.tables.times import TIME


def item_frame(posts: Sequence[Post]) -> pl.DataFrame:
    extra = {"available_at": TIME, "removed_at": TIME, **dict.fromkeys(ATTACHMENTS, pl.String())}
    columns = [
        pl.Series(name, [getattr(post, name, None) for post in posts], kind) for name, kind in extra.items()
    ]
    return post_frame(posts).hstack(columns).with_columns(clean_links(pl.col("url", *ATTACHMENTS)))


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
    return pl.DataFrame(places, schema, orient="row").hstack(item_frame(posts))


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
                for number, reply in enumerate(page.reply for page in snapshot.pages)
            ),
        )
    if any(snapshot.slots for snapshot in stored.values()):
        fill_snapshots(db, impression_frame(stored))


def record_interactions(db: Connection, interactions: Iterable[Interaction]) -> int:
    """One person likes or shares a post once, whether or not the time is known."""
    found = set(interactions)
    gone = withdrawn(db, {interaction.actor for interaction in found})
    before = db.total_changes()
    db.executemany(
        "INSERT INTO interactions (actor, post, kind, at) SELECT ?1, ?2, ?3, ?4 "
        "WHERE NOT EXISTS (SELECT 1 FROM interactions "
        "WHERE post = ?2 AND actor = ?1 AND kind = ?3 AND (?3 != 'comment' OR at IS ?4))",
        (
            (actor, post, kind, to_stored(at) if at else None)
            for actor, post, kind, at in sorted(found, key=lambda one: (one.at is None, one[:3]))
            if actor not in gone
        ),
    )
    return db.total_changes() - before


def known_interactions(db: Connection, posts: Set[str]) -> dict[tuple[str, str], int]:
    sql = "SELECT post, kind, count(*) FROM json_each(?) JOIN interactions ON post = value GROUP BY 1, 2"
    rows = db.execute(sql, (as_json(posts),))
    return {(post, kind): count for post, kind, count in rows}
