"""How a study is going: what was due and taken, where the lists have gaps, and who has gone quiet."""

from collections import deque
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from skewscope.feed_data.attendance import missed_by_day
from skewscope.feed_data.schema import Schema
from skewscope.study.loading import fit_to_show, read_coverage
from skewscope.study.pseudonyms import withdrawn
from skewscope.study.schedule import unsettled
from skewscope.study.settings import Plan
from skewscope.study.store import Connection, read_fact, reading, select
from skewscope.tables.times import TIME

TEXT = pl.String()
OUTCOMES = {"ok": "taken", "partial": "partial", "failed": "failed", "missed": "missed"}
_TAKEN = pl.col("status").is_in(["ok", "partial"])
_SNAPSHOTS: Schema = {
    "viewer": TEXT,
    "feed": TEXT,
    "slot": TIME,
    "seen_at": TIME,
    "status": TEXT,
    "cause": TEXT,
    "history": pl.Boolean(),  # views that were donated, which follow no routine
}


@dataclass(frozen=True, slots=True)
class Health:
    viewers: pl.DataFrame
    days: pl.DataFrame
    failures: pl.DataFrame
    lists: pl.DataFrame
    gaps: pl.DataFrame
    quiet_viewers: pl.DataFrame  # viewer, feed, last_taken, cause
    quiet_lists: pl.DataFrame
    posts: int
    impressions: int


def check_health(db: Connection, plan: Plan, now: datetime, quiet_after: int) -> Health:
    with reading(db):
        gone = withdrawn(db, (viewer.name for viewer in plan.viewers))
        active = [viewer.name for viewer in plan.viewers if viewer.name not in gone]
        snapshots = _snapshots(db, plan, active, now)
        coverage = read_coverage(db)
        lists, coverage = fit_to_show(db, {"lists": _lists(db, coverage), "coverage": coverage}).values()
        since = _expected_since(db, plan, now, quiet_after)
        everyone = select(db, "SELECT viewer, label FROM viewers", {"viewer": TEXT, "label": TEXT})
        posts, impressions = db.execute(
            "SELECT (SELECT count(*) FROM published), count(*) FROM impressions"
        ).get

    last_taken = pl.col("seen_at").filter(_TAKEN).max().alias("last_taken")
    everyone = pl.concat([everyone, _streams(snapshots, active).select("viewer")], how="diagonal").unique(
        "viewer", keep="first"
    )
    days = _days(snapshots, everyone, plan.schedule.timezone)
    totals = days.drop("day").group_by("viewer").sum()
    viewers = everyone.join(totals, on="viewer", how="left").with_columns(
        pl.col("due", *OUTCOMES.values()).fill_null(0)
    )
    viewers = viewers.join(snapshots.group_by("viewer").agg(last_taken), on="viewer", how="left")
    streams = _streams(snapshots, active).group_by("viewer", "feed").agg(last_taken, pl.col("cause").last())
    return Health(
        viewers=viewers.sort("viewer"),
        days=days.drop_nulls("day"),
        failures=snapshots.filter(pl.col("status").is_in(["partial", "failed"])).drop("slot", "history"),
        lists=lists,
        gaps=_gaps(coverage),
        quiet_viewers=_stale(streams, "last_taken", since).sort("viewer", "feed"),
        quiet_lists=_stale(lists.filter(_is_fetched(plan)), "complete_to", since),
        posts=posts,
        impressions=impressions,
    )


def _snapshots(db: Connection, plan: Plan, active: list[str], now: datetime) -> pl.DataFrame:
    """Every snapshot, and a missed one for each slot that has closed since the collector last ran."""
    stored = select(
        db,
        "SELECT v.viewer, feed, slot, seen_at, status, cause, snapshot = '' "
        "FROM snapshots s JOIN viewers v ON v.id = s.viewer",
        _SNAPSHOTS,
    )
    slots = pl.DataFrame({"slot": unsettled(db, plan.schedule, now)}, {"slot": TIME})
    missed = (
        _streams(stored, active)
        .select("viewer", "feed")
        .unique()
        .join(slots, how="cross")
        .join(stored, on=["viewer", "feed", "slot"], how="anti")
        .with_columns(seen_at="slot", status=pl.lit("missed"), cause=pl.lit("the collector did not run"))
    )
    return pl.concat([stored, missed], how="diagonal").sort("seen_at", "viewer", "feed")


def _days(snapshots: pl.DataFrame, viewers: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Each viewer's snapshots on every day from the study's first to its last. Undated ones have no day."""
    day = pl.coalesce("slot", "seen_at").dt.convert_time_zone(timezone).dt.date()
    snapshots = snapshots.with_columns(day=day)
    dated = snapshots["day"].drop_nulls().sort()
    calendar: Any = pl.date_range(dated[0], dated[-1], eager=True) if len(dated) else dated
    counted = snapshots.select(
        "viewer", "day", **{name: pl.col("status") == status for status, name in OUTCOMES.items()}
    )
    parts = [
        viewers.select("viewer").join(calendar.to_frame("day"), how="cross"),
        counted,
        _unrecorded(snapshots, calendar),
    ]
    outcomes = pl.col(*OUTCOMES.values())
    days = (
        pl.concat(parts, how="diagonal_relaxed").group_by("viewer", "day").agg(outcomes.sum().cast(pl.Int64))
    )
    return days.select("viewer", "day", pl.sum_horizontal(outcomes).alias("due"), outcomes).sort(
        "viewer", "day"
    )


def _unrecorded(snapshots: pl.DataFrame, calendar: pl.Series) -> pl.DataFrame:
    """The snapshots that feeds with no schedule lack, as an audit counts them."""
    scheduled = (pl.col("slot").is_not_null() | ~_TAKEN).any().over("viewer", "feed")
    taken = snapshots.with_columns(scheduled=scheduled).filter(_TAKEN & ~pl.col("history")).drop_nulls("day")
    cells = taken.select("viewer", "feed", "scheduled").unique().join(calendar.to_frame("day"), how="cross")
    if cells.is_empty():
        return cells.select("viewer", "day")
    counts = taken.group_by("viewer", "feed", "day").len()
    cells = cells.join(counts, on=["viewer", "feed", "day"], how="left").sort("viewer", "feed", "day")
    missed = missed_by_day(cells["len"].fill_null(0).to_numpy().astype(int).reshape(-1, len(calendar)))
    return (
        cells.with_columns(missed=missed.ravel())
        .filter(~pl.col("scheduled"))
        .select("viewer", "day", "missed")
    )


def _streams(snapshots: pl.DataFrame, active: list[str]) -> pl.DataFrame:
    """The snapshots of the feeds now being collected, and an empty row for each viewer who has none."""
    scheduled = snapshots.filter(pl.col("slot").is_not_null())
    feeds = scheduled.filter(pl.col("slot") == pl.col("slot").max())["feed"].unique().to_list()
    current = snapshots.filter(pl.col("feed").is_in(feeds)) if feeds else snapshots
    viewers = pl.DataFrame({"viewer": active}, {"viewer": TEXT})
    return viewers.join(current, on="viewer", how="left").sort("seen_at")


def _lists(db: Connection, coverage: pl.DataFrame) -> pl.DataFrame:
    sources = select(
        db,
        "SELECT source, label, at, cause FROM sources LEFT JOIN fetches USING (source)",
        {"source": TEXT, "label": TEXT, "fetched_at": TIME, "cause": TEXT},
    )
    spans = coverage.group_by("source").agg(
        pl.col("complete_from").min(), pl.col("complete_to").max(), gaps=pl.len() - 1
    )
    lists = sources.join(spans, on="source", how="left").sort("source")
    return lists.select("source", "label", "complete_from", "complete_to", "gaps", "fetched_at", "cause")


def _gaps(coverage: pl.DataFrame) -> pl.DataFrame:
    return coverage.select(
        "source", gap_from="complete_to", gap_to=pl.col("complete_from").shift(-1).over("source")
    ).drop_nulls()


def _is_fetched(plan: Plan) -> pl.Expr:
    return pl.col("fetched_at").is_not_null() & pl.col("source").is_in(
        [source.name for source in plan.sources]
    )


def _expected_since(db: Connection, plan: Plan, now: datetime, quiet_after: int) -> datetime | None:
    """The start of the last `quiet_after` closed slots, or None if no collection is expected."""
    schedule = plan.schedule
    if schedule.following(now) is None:
        return None
    earliest = now - timedelta(days=quiet_after + 2)
    created = datetime.fromisoformat(read_fact(db, "created_at") or earliest.isoformat())
    recent = deque(
        schedule.slots(max(created - schedule.grace, earliest), schedule.closed_until(now)),
        maxlen=quiet_after,
    )
    return recent[0] if len(recent) == quiet_after else None


def _stale(rows: pl.DataFrame, column: str, since: datetime | None) -> pl.DataFrame:
    return rows.filter((pl.col(column) < since).fill_null(True)) if since else rows.clear()
