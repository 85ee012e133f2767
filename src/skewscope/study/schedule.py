"""When snapshots are due, and which slots went by without one. A schedule is in local time, its slots in UTC."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from msgspec import Meta, Struct, field

from skewscope.clock import to_stored
from skewscope.study.store import Connection, read_fact, write_fact

DAY = timedelta(days=1)
HOUR = timedelta(hours=1)
TICK = timedelta(microseconds=1)

# Up to this time, every slot has a snapshot or is recorded as missed.
SETTLED = "settled_until"

Stream = tuple[int, str]  # a viewer's id and one of their feeds


class Schedule(Struct, kw_only=True, forbid_unknown_fields=True):
    timezone: str = "UTC"
    times: list[str] = []
    every: str | None = None
    first: str = field(default="00:00", name="from")
    last: str = field(default="23:59", name="to")
    start: date = date.min
    end: date = date.max
    grace_minutes: Annotated[int, Meta(ge=1, le=1440)] = 15

    def __post_init__(self) -> None:
        self.timezone = zone_name(self.timezone)
        if self.times and self.every:
            raise ValueError("give either `times` or `every`, not both")
        if self.end < self.start:
            raise ValueError("`end` is before `start`")
        self.clock_times()

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def grace(self) -> timedelta:
        return timedelta(minutes=self.grace_minutes)

    def clock_times(self) -> list[time]:
        if self.times:
            return sorted({time(*divmod(_minute_of_day(text), 60)) for text in self.times})
        first, last = _minute_of_day(self.first), _minute_of_day(self.last)
        length = last - first if last >= first else last + 1440 - first  # a night runs past midnight
        minutes = range(first, first + length + 1, self._step() // timedelta(minutes=1))
        return sorted(time(*divmod(minute % 1440, 60)) for minute in minutes)

    def slots(self, after: datetime, until: datetime) -> Iterator[datetime]:
        """The slots later than `after`, up to and including `until`, in order.

        A time that the clocks skip falls an hour later. One that they repeat is taken once,
        unless slots come at least hourly, when leaving it out would make a gap.
        """
        zone, times = self.zone, self.clock_times()
        repeats = not self.times and self._step() <= HOUR
        day = max(self.start, after.astimezone(zone).date() - DAY)
        previous = after
        while day <= min(self.end, until.astimezone(zone).date()):
            local = [datetime.combine(day, clock_time, zone) for clock_time in times]
            moments = {moment.astimezone(UTC) for moment in local}
            if repeats:
                moments |= {max(m.astimezone(UTC), m.replace(fold=1).astimezone(UTC)) for m in local}
            for slot in sorted(moments):
                if previous < slot <= until:
                    yield (previous := slot)
            day += DAY

    def due(self, now: datetime) -> datetime | None:
        """The slot that may still be taken at `now`."""
        return max(self.slots(now - self.grace - TICK, now), default=None)

    def closed_until(self, now: datetime) -> datetime:
        """The time up to which every slot is past taking."""
        due = self.due(now)
        return due - TICK if due else now

    def following(self, now: datetime) -> datetime | None:
        """The next slot, or None when the schedule has ended."""
        horizon = datetime.combine(max(self.start, now.date()), time(), UTC) + 4 * DAY
        return next(self.slots(now, horizon), None)

    def local(self, moment: datetime) -> str:
        return moment.astimezone(self.zone).strftime("%Y-%m-%d %H:%M %Z")

    def _step(self) -> timedelta:
        found = re.fullmatch(r"(\d{1,4})\s*(m|min|minutes?|h|hours?)", (self.every or "1h").strip().lower())
        step = int(found[1]) * (HOUR if found[2][0] == "h" else timedelta(minutes=1)) if found else None
        if not step or step > DAY:
            raise ValueError(f'`every` is "{self.every}". Write it as "30m" or "2h", a day at most')
        return step


def zone_name(name: str) -> str:
    """The proper spelling of a time zone."""
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        wanted = name.strip().replace(" ", "_").lower()
        for known in available_timezones():
            if known.lower() == wanted:
                return known
    raise ValueError(f'"{name}" is no time zone. Use a name such as Europe/Rome or America/New_York')


def _minute_of_day(text: str) -> int:
    found = re.fullmatch(r"([01]?\d|2[0-3])[:.]([0-5]\d)(:00)?", text.strip())
    if not found:
        raise ValueError(f'"{text}" is no time of day. Use the 24-hour clock, as in "07:00" or "19:30"')
    return int(found[1]) * 60 + int(found[2])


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
