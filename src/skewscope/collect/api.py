"""The public functions that talk to platforms."""

from __future__ import annotations

from contextlib import nullcontext

from skewscope.errors import InputError
from skewscope.options import PathLike
from skewscope.report import Report, command
from skewscope.text import count


@command("collect")
def collect(study: PathLike, *, watch: bool = False, now: bool = False) -> Report:
    """Take the snapshots that are due, and fetch what the sources have published.

    Run it every few minutes from cron or a systemd timer, or once with --watch. It exits with
    status 1 if a snapshot or a list failed.

    Args:
        study: The study, or its TOML file.
        watch: Keep running until the schedule ends.
        now: Take snapshots at once, outside the schedule.
    """
    from skewscope.collect.watching import collect_on, collect_once

    return (collect_on if watch else collect_once)(study, unscheduled=now)


@command("study prepare")
def prepare(study: PathLike, *, yes: bool = False) -> Report:
    """Assign treatments, follow the sources, and like what each treatment says.

    Run it again to treat newer posts: nothing is done twice.

    Args:
        study: The study, or its TOML file.
        yes: Do it. Without this, it only shows what it would do.
    """
    from skewscope.collect.preparing import prepare_viewers
    from skewscope.collect.preparing_report import preparing_report
    from skewscope.collect.session import alone, open_session

    with (
        open_session(study) as session,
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

    For Bluesky and Mastodon it asks for an app password or a token, tries it, and keeps it in the
    system keyring. For the other platforms it opens a browser, whose profile is kept.

    Args:
        study: The study, or its TOML file.
        viewer: A viewer's name, or `graph` for the token of the Facebook Graph API.
    """
    from skewscope.collect.logging_in import log_in
    from skewscope.collect.session import open_session

    with open_session(study) as session:
        return Report(f"Logging in {viewer}", summary=[log_in(session, viewer)])


@command("study reparse")
def reparse(study: PathLike) -> Report:
    """Parse the kept replies of every snapshot again, after an upgrade has mended a parser.

    Args:
        study: The study, or its TOML file.
    """
    from skewscope.collect.reparsing import reparse_snapshots
    from skewscope.study.location import store_path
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
