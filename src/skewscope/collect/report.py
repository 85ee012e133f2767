"""What a round did, and what `study prepare` did or would do."""

from collections import Counter, defaultdict

import polars as pl

from skewscope import clock
from skewscope.collect.preparing import Preparation
from skewscope.collect.rounds import Round
from skewscope.collect.session import Session
from skewscope.report import Report
from skewscope.tables.times import TIME
from skewscope.text import count, listing, percent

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

VIEWERS = {"viewer": TEXT, "treatment": TEXT, "assigned": TEXT, "follows": pl.Int64(), "likes": pl.Int64()}
ACTIONS = {"viewer": TEXT, "action": TEXT, "source": TEXT, "target": TEXT, "done": pl.Boolean()}


def round_report(outcome: Round) -> Report:
    session = outcome.session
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
        participants=session.participants(),
        failed=bool(statuses["failed"] or statuses["missed"] or any(one.cause for one in outcome.listings)),
    )


def _summary(session: Session, outcome: Round, statuses: Counter[str]) -> list[str]:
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


def _warnings(session: Session, outcome: Round) -> list[str]:
    by_cause: dict[tuple[str, str], set[str]] = defaultdict(set)
    for visit in outcome.visits:
        for feed, snapshot in visit.snapshots.items():
            if snapshot.cause:
                by_cause[f"The snapshot of {feed} for viewer", snapshot.cause].add(visit.viewer.name)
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
        f"Viewer {name} does not follow {listing(sources)}, so cannot be audited for that. Run `study prepare`."
        for name, sources in outcome.unfollowed.items()
    ]
    if left := len(session.plan.viewers) - len(session.viewers):
        warnings.append(
            f"The study file still names {count(left, 'forgotten viewer')}, now passed over. Remove them."
        )
    return warnings


def preparing_report(session: Session, preparations: list[Preparation], *, acted: bool) -> Report:
    actions = [
        (one.viewer.name, action.kind, action.source, action.target, action.done)
        for one in preparations
        for action in one.actions
    ]
    viewers = []
    for one in preparations:
        kinds = Counter(action.kind for action in one.actions)
        treatment = (one.treatment.name, one.assigned) if one.treatment else (None, None)
        viewers.append((one.viewer.name, *treatment, kinds["follow"], kinds["like"]))
    faults = [f"Viewer {one.viewer.name}: {fault}." for one in preparations for fault in one.faults]
    summary = _by_api(preparations, acted) if session.social else _by_hand(session, preparations)
    if not acted:
        summary.append("Nothing was written, to the platform or to the study. To go ahead, add --yes.")
    return Report(
        f"Preparing {session.store.name}",
        {
            "viewers": pl.DataFrame(viewers, VIEWERS, orient="row"),
            "actions": pl.DataFrame(actions, ACTIONS, orient="row"),
        },
        summary=summary,
        warnings=faults,
        captions={
            "viewers": "Each viewer's treatment, and what was left to do.",
            "actions": "Each follow and like.",
        },
        provenance={"seed": session.plan.seed},
        participants=session.participants(),
        failed=bool(faults),
    )


def _by_api(preparations: list[Preparation], acted: bool) -> list[str]:
    actions = [action for one in preparations for action in one.actions]
    if not actions and not any(one.faults for one in preparations):
        return ["Every viewer follows the sources and has had their treatment. There is nothing to do."]
    kinds = Counter(action.kind for action in actions if action.done or not acted)
    verb = "Made" if acted else "This would make"
    return [f"{verb} {count(kinds['follow'], 'follow')} and {count(kinds['like'], 'like')}."]


def _by_hand(session: Session, preparations: list[Preparation]) -> list[str]:
    sources = session.plan.sources
    lines = [
        "skewscope never clicks in a browser. In the window of `study login`, have each viewer follow "
        f"{listing((source.name for source in sources), 50) or 'the sources'}."
    ]
    for one in preparations:
        if (treatment := one.treatment) and treatment.like:
            liked = listing((source.name for source in sources if source.label == treatment.like), 50)
            lines.append(
                f"Viewer {one.viewer.name} is to like {percent(treatment.rate)} of the posts of {liked}."
            )
    return lines
