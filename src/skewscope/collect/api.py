"""The public functions that talk to platforms."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from time import sleep

from skewscope import clock
from skewscope.errors import InputError
from skewscope.options import PathLike
from skewscope.report import Report, command
from skewscope.text import count

# Sleep stands still while a laptop is shut, and the file may be edited, so both are looked at this often.
NAP_SECONDS = 30.0


@command("collect")
def collect(study: PathLike, *, watch: bool = False, now: bool = False, allow_code: bool = False) -> Report:
    """Take the snapshots that are due, and fetch what the sources have published.

    Run it every few minutes from cron or a systemd timer, or once with --watch. It exits with
    status 1 if a snapshot or a list failed.

    Args:
        study: The study, or its TOML file.
        watch: Keep running until the schedule ends.
        now: Take snapshots at once, outside the schedule.
        allow_code: Run the Python function that the study file names.
    """
    return (_collect_on if watch else _collect_once)(study, unscheduled=now, allow_code=allow_code)


@command("study prepare")
def prepare(study: PathLike, *, yes: bool = False) -> Report:
    """Assign treatments, follow the sources, and like what each treatment says.

    Run it again to treat newer posts: nothing is done twice.

    Args:
        study: The study, or its TOML file.
        yes: Do it. Without this, it only shows what it would do.
    """
    from skewscope.collect.preparing import prepare_viewers
    from skewscope.collect.report import preparing_report
    from skewscope.collect.session import Session, alone

    with (
        Session(study) as session,
        alone(session.store, "prepare") if yes else nullcontext(True) as free,
    ):
        if not session.viewers:
            raise InputError("The study file lists no viewers. Add a [[viewers]] block for each account.")
        if not free:
            raise InputError(f"{session.store} is being prepared by another process. Wait for it to end.")
        return preparing_report(session, prepare_viewers(session, act=yes), acted=yes)


@command("study login")
def login(study: PathLike, viewer: str) -> Report:
    """Log a viewer in by hand, once.

    For a platform with an API it asks for an app password or a token, tries it, and keeps it in the
    system keyring. For the other platforms it opens a browser, whose profile is kept.

    Args:
        study: The study, or its TOML file.
        viewer: A viewer's name, or `graph` for the token of the Facebook Graph API.
    """
    from skewscope.collect.session import Session

    with Session(study) as session:
        return Report(
            f"Logging in {viewer}",
            summary=[session.log_in_by_hand(viewer)],
            participants=session.participants(),
        )


@command("study reparse")
def reparse(study: PathLike) -> Report:
    """Parse the kept replies of every snapshot again, after an upgrade has mended a parser.

    Args:
        study: The study, or its TOML file.
    """
    from skewscope.collect.snapshots import reparse_snapshots
    from skewscope.study.settings import store_path
    from skewscope.study.store import open_store

    with open_store(store := store_path(study)) as db:
        tally = reparse_snapshots(db)
    kept = f"{count(tally['kept'], 'snapshot')} would have lost posts, and stayed as they were."
    return Report(
        f"Parsing {store.name} again",
        summary=[
            f"{count(tally['read'], 'snapshot')} parsed again, of which {tally['gained']:,} gained posts."
        ],
        warnings=[kept] if tally["kept"] else [],
    )


def _collect_once(study: PathLike, *, unscheduled: bool, allow_code: bool) -> Report:
    from skewscope.collect.report import round_report
    from skewscope.collect.rounds import Round
    from skewscope.collect.session import Session, alone
    from skewscope.study.settings import settings_path

    with Session(study, allow_code=allow_code) as session, alone(session.store, "collect") as free:
        if session.plan.function and not allow_code:
            raise InputError(
                f"{settings_path(study)} asks to run {session.plan.function}, which could do anything that you can. "
                "If you trust it, add --allow-code."
            )
        if not (session.plan.viewers or any(source.rss or source.graph for source in session.plan.sources)):
            raise InputError(
                f"{settings_path(study)} lists no viewers. Add a [[viewers]] block for each account."
            )
        if not free:
            return Report(
                f"Collecting {session.store.name}", summary=["Another collector is at work on this study."]
            )
        (current := Round(session, unscheduled=unscheduled)).run()
        return round_report(current)


def _collect_on(study: PathLike, *, unscheduled: bool, allow_code: bool) -> Report:
    """Only a fault in the first round ends the watch. Later ones are shown, and the next slot is awaited."""
    from skewscope.study.settings import read_plan, settings_path

    report = _shown(_collect_once(study, unscheduled=unscheduled, allow_code=allow_code))
    schedule = read_plan(settings_path(study)).schedule
    handled = None
    while True:
        woke = clock.now()
        try:
            schedule = read_plan(settings_path(study)).schedule
            if (due := schedule.due(woke)) not in (None, handled):
                latest = _collect_once(study, unscheduled=False, allow_code=allow_code)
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
