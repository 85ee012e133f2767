"""A study's health in sentences and a chart."""

from collections.abc import Collection
from datetime import datetime
from pathlib import Path

import polars as pl
import polars.selectors as cs

from skewscope.report import Figure, Finding, Report, charts
from skewscope.study.health import Health
from skewscope.study.settings import Plan
from skewscope.text import count, listing

# One snapshot in twenty may go astray in a study that is going well.
TOLERATED = 0.05


def health_report(store: Path, health: Health, plan: Plan, now: datetime) -> Report:
    findings = _findings(health, plan)
    local = cs.datetime().dt.convert_time_zone(plan.schedule.timezone)
    tables = {
        name: getattr(health, name).with_columns(local)
        for name in ("viewers", "days", "failures", "lists", "gaps")
    }
    figure = Figure(
        "Snapshots taken",
        f"How many snapshots were taken in full on each day, in {plan.schedule.timezone}.",
        lambda: [_chart(health.days)],
    )
    return Report(
        f"How is {store.name} going?",
        tables,
        findings=findings,
        summary=[_verdict(health, findings), *_summary(health, plan, now)],
        warnings=_warnings(health, plan),
        figures=[figure] if health.days["day"].drop_nulls().len() else [],
        captions={
            "viewers": "Each viewer's snapshots. A partial one ended early. A missed one was never begun: "
            "where no schedule says what was due, it is one fewer than usual on a day.",
            "days": f"The same for each day, in {plan.schedule.timezone}.",
            "failures": "Each failed or partial snapshot, and why.",
            "lists": "How far each source's list of published posts is known to be whole.",
            "gaps": "Stretches of time in which a list may lack posts.",
        },
        failed=bool(findings),
    )


def _verdict(health: Health, findings: list[Finding]) -> str:
    lost = pl.col("failed") + pl.col("missed")
    behind = health.viewers.filter(lost > TOLERATED * pl.col("due"))["viewer"]
    causes = [
        *["Collection has gone quiet."] * bool(findings),
        *[f"Over {TOLERATED:.0%} of the snapshots of {_viewers(behind)} are missing."] * bool(len(behind)),
        *["A list of posts has gaps."] * bool(health.gaps.height),
    ]
    return f"Needs attention. {' '.join(causes)}" if causes else "All is well."


def _viewers(names: Collection[str]) -> str:
    return f"viewer{'s' * (len(names) > 1)} {listing(names)}"


def _summary(health: Health, plan: Plan, now: datetime) -> list[str]:
    totals = health.viewers.select(pl.col("due", "taken", "partial", "failed", "missed").sum()).row(0)
    lines = [
        f"{count(health.viewers.height, 'viewer')}, {count(health.lists.height, 'source')}, "
        f"{count(health.impressions, 'impression')} and {count(health.posts, 'listed post')}."
    ]
    if totals[0]:
        lines.append(
            "Of {:,} snapshots, {:,} were taken, {:,} partial, {:,} failed and {:,} missed.".format(*totals)
        )
    if plan.viewers:
        following = plan.schedule.following(now)
        lines.append(
            f"The next is due at {plan.schedule.local(following)}."
            if following
            else "The schedule has ended."
        )
    return lines


def _findings(health: Health, plan: Plan) -> list[Finding]:
    def since(moment: datetime | None) -> str:
        return f"since {plan.schedule.local(moment)}" if moment else "yet"

    def why(cause: str | None) -> str:
        return f": {cause}." if cause else ". Check that `skewscope collect` is being run."

    viewers = health.quiet_viewers.group_by("feed", "cause", maintain_order=True).agg(
        "viewer", pl.max("last_taken")
    )
    lists = health.quiet_lists.group_by("cause", maintain_order=True).agg("source", pl.max("complete_to"))
    return [
        *(
            Finding(
                "quiet",
                f"No snapshot of {_viewers(names)}{f' ({feed})' if feed else ''} {since(last)}{why(cause)}",
            )
            for feed, cause, names, last in viewers.iter_rows()
        ),
        *(
            Finding("quiet-list", f"No list of the posts of {listing(names)} {since(last)}{why(cause)}")
            for cause, names, last in lists.iter_rows()
        ),
    ]


def _warnings(health: Health, plan: Plan) -> list[str]:
    local = plan.schedule.local
    failures = health.failures.group_by("cause", maintain_order=True).agg(
        pl.len(), pl.col("viewer").unique().sort()
    )
    return [
        *(
            f"{count(n, 'snapshot')} of {_viewers(names)} fell short: {cause}."
            for cause, n, names in failures.iter_rows()
        ),
        *(
            f"The list of {source} may lack posts from {local(start)} to {local(end)}."
            for source, start, end in health.gaps.iter_rows()
        ),
        *(
            f"The last fetch of the posts of {source} fell short: {cause}."
            for source, cause in health.lists.select("source", "cause").drop_nulls().iter_rows()
        ),
    ]


def _chart(days: pl.DataFrame) -> charts.Chart:
    cells = days.sort("day", "viewer").select("viewer", pl.col("day").dt.strftime("%Y-%m-%d"), "taken")
    return charts.heatmap(cells, "day", "viewer", "taken", diverging=False, form="d")
