"""Parsing kept replies again, so that a mended parser reaches snapshots already taken."""

import zlib
from collections import Counter
from typing import Any

from skewscope.collect.client import Reply
from skewscope.collect.networks import parse_reply
from skewscope.collect.recording import impression_frame
from skewscope.collect.snapshots import UNREAD, Snapshot, assemble
from skewscope.progress import progress
from skewscope.study.clock import from_stored
from skewscope.study.impressions import fill_snapshots
from skewscope.study.store import Connection, transaction

BATCH = 200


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
