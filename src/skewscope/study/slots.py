"""Which slots of a schedule have a snapshot, and which went by without one."""

from collections.abc import Sequence
from datetime import datetime

from skewscope.study.clock import to_stored
from skewscope.study.schedule import Schedule
from skewscope.study.store import Connection, read_fact, write_fact

# Up to this time, every slot has a snapshot or is recorded as missed.
SETTLED = "settled_until"

Stream = tuple[int, str]  # a viewer's id and one of their feeds


def slot_name(slot: datetime) -> str:
    return slot.strftime("%Y-%m-%dT%H:%M:%SZ")


def taken(db: Connection, stream: Stream, slot: datetime) -> bool:
    sql = "SELECT count(*) FROM snapshots WHERE viewer = ? AND feed = ? AND slot = ?"
    return bool(db.execute(sql, (*stream, to_stored(slot))).get)


def unsettled(db: Connection, schedule: Schedule, now: datetime) -> list[datetime]:
    """The slots that have closed since the collector last ran. None have before its first run."""
    settled = read_fact(db, SETTLED)
    return (
        list(schedule.slots(datetime.fromisoformat(settled), schedule.closed_until(now))) if settled else []
    )


def record_missed(db: Connection, schedule: Schedule, streams: Sequence[Stream], now: datetime) -> int:
    """Record each closed slot that has no snapshot as missed, so that nothing can fill it in later."""
    before = db.total_changes()
    db.executemany(
        "INSERT INTO snapshots (viewer, feed, snapshot, slot, seen_at, status, cause) "
        "VALUES (?1, ?2, ?3, ?4, ?4, 'missed', 'the collector did not run') ON CONFLICT DO NOTHING",
        (
            (*stream, slot_name(slot), to_stored(slot))
            for slot in unsettled(db, schedule, now)
            for stream in streams
        ),
    )
    missed = db.total_changes() - before
    write_fact(db, SETTLED, schedule.closed_until(now).isoformat())
    return missed
