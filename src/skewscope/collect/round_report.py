"""What a round did, in sentences and tables."""

from collections import Counter, defaultdict

import polars as pl

from skewscope.collect.rounds import Outcome
from skewscope.collect.session import Session
from skewscope.report import Report
from skewscope.study import clock
from skewscope.tables.times import TIME
from skewscope.text import count, listing

TEXT = pl.String()
SNAPSHOTS = {
    "viewer": TEXT,
    "feed": TEXT,
    "status": TEXT,
    "posts": pl.Int64(),
    "seen_at": TIME,
    "cause": TEXT,
}
LISTS = {"source": TEXT, "posts": pl.Int64(), "complete_from": TIME, "cause": TEXT}


def round_report(session: Session, outcome: Outcome) -> Report:
    rows = sorted(
        (visit.viewer.name, feed, snapshot.status, len(snapshot.posts), snapshot.seen_at, snapshot.cause)
        for visit in outcome.visits
        for feed, snapshot in visit.snapshots.items()
    )
    lists = [(one.source, len(one.posts), one.complete_from, one.cause) for one in outcome.listings]
    statuses = Counter(row[2] for row in rows)
    return Report(
        f"Collecting {session.store.name}",
        {
            "snapshots": pl.DataFrame(rows, SNAPSHOTS, orient="row"),
            "lists": pl.DataFrame(lists, LISTS, orient="row"),
        },
        summary=_summary(session, outcome, statuses),
        warnings=_warnings(session, outcome),
        failed=bool(statuses["failed"] or statuses["missed"] or any(one.cause for one in outcome.listings)),
    )


def _summary(session: Session, outcome: Outcome, statuses: Counter[str]) -> list[str]:
    schedule, lines = session.plan.schedule, []
    if statuses:
        when = f"for {schedule.local(outcome.slot)}" if outcome.slot else "outside the schedule"
        tally = listing(f"{n:,} {status}" for status, n in statuses.most_common())
        lines.append(f"{count(statuses.total(), 'snapshot')} {when}: {tally}.")
    if outcome.listings:
        read = sum(bool(one.posts) or not one.cause for one in outcome.listings)
        of = f"{read:,} of " if read < len(outcome.listings) else ""
        sources = count(len(outcome.listings), "source")
        lines.append(f"{count(outcome.new_posts, 'new post')} from {of}{sources}.")
    if outcome.interactions:
        lines.append(
            f"{count(outcome.interactions, 'new like, reply or repost', 'new likes, replies and reposts')}."
        )
    lines = lines or ["Nothing is due. To take snapshots outside the schedule, add --now."]
    following = schedule.following(clock.now())
    return [
        *lines,
        f"The next round is due at {schedule.local(following)}." if following else "The schedule has ended.",
    ]


def _warnings(session: Session, outcome: Outcome) -> list[str]:
    by_cause: dict[tuple[str, str], set[str]] = defaultdict(set)
    for visit in outcome.visits:
        for feed, snapshot in visit.snapshots.items():
            if snapshot.cause:
                by_cause[f"The snapshot of {feed} for", snapshot.cause].add(visit.viewer.name)
    for one in outcome.listings:
        if one.cause:
            by_cause["The list of", one.cause].add(one.source)
    warnings = [
        f"{what} {listing(sorted(names))} fell short: {cause}."
        for (what, cause), names in sorted(by_cause.items())
    ]
    if outcome.missed:
        warnings.append(
            f"{count(outcome.missed, 'snapshot')} fell due while no collector ran: recorded as missed."
        )
    warnings += [
        f"{name} does not follow {listing(sources)}, so cannot be audited for that. Run `study prepare`."
        for name, sources in outcome.unfollowed.items()
    ]
    if left := len(session.plan.viewers) - len(session.viewers):
        warnings.append(
            f"The study file still names {count(left, 'forgotten viewer')}, now passed over. Remove them."
        )
    return warnings
