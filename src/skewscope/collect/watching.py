"""Running rounds: once, or for as long as the schedule lasts."""

import sys
from time import sleep

from skewscope.collect.round_report import round_report
from skewscope.collect.rounds import Round
from skewscope.collect.session import alone, open_session
from skewscope.errors import InputError
from skewscope.options import PathLike
from skewscope.report import Report
from skewscope.study import clock
from skewscope.study.location import settings_path
from skewscope.study.plan import read_plan

# Sleep stands still while a laptop is shut, and the file may be edited, so both are looked at this often.
NAP_SECONDS = 30.0


def collect_once(study: PathLike, *, unscheduled: bool) -> Report:
    with open_session(study) as session, alone(session.store, "collect") as free:
        if not (session.plan.viewers or any(source.rss or source.graph for source in session.plan.sources)):
            raise InputError(
                f"{settings_path(study)} lists no viewers. Add a [[viewers]] block for each account."
            )
        if not free:
            return Report(
                f"Collecting {session.store.name}", summary=["Another collector is at work on this study."]
            )
        return round_report(session, Round(session, unscheduled=unscheduled).run())


def collect_on(study: PathLike, *, unscheduled: bool) -> Report:
    """Only a fault in the first round ends the watch. Later ones are shown, and the next slot is awaited."""
    report = _shown(collect_once(study, unscheduled=unscheduled))
    schedule = read_plan(settings_path(study)).schedule
    handled = None
    while True:
        woke = clock.now()
        try:
            schedule = read_plan(settings_path(study)).schedule
            if (due := schedule.due(woke)) not in (None, handled):
                latest = collect_once(study, unscheduled=False)
                handled = due if latest.tables else handled  # else another collector had it, and may yet die
                if any(table.height for table in latest.tables.values()):
                    report = _shown(latest)
        except (InputError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr, flush=True)
        # Counted from before the round, so that a slot which came due during it is not slept through.
        if (following := schedule.following(woke)) is None:
            return report
        sleep(min(NAP_SECONDS, max((following - clock.now()).total_seconds(), 0)))


def _shown(report: Report) -> Report:
    for line in (" ".join(report.summary), *report.warnings):
        print("".join(filter(str.isprintable, line)), file=sys.stderr, flush=True)
    return report
