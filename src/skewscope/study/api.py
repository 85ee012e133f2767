"""The public functions that keep and share a study."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Literal

from skewscope.errors import InputError
from skewscope.options import Columns, DateOrder, PathLike, Tables, check_choice
from skewscope.report import Participant, Report, command
from skewscope.text import count, listing


@command("study init")
def init(study: PathLike, *, platform: str = "bluesky", timezone: str = "UTC") -> Report:
    """Start a study: one SQLite file for its data and, beside it, a TOML file of settings.

    Args:
        study: Where to keep it, such as election.study. Either file's path names the study afterwards.
        platform: For a live study: bluesky, mastodon, facebook, instagram, tiktok or x.
        timezone: The zone of the schedule, of the study's days, and of added times that name none.
    """
    from skewscope.platforms import platform_name
    from skewscope.study.settings import create_study

    store, settings = create_study(study, platform_name(platform), timezone)
    return Report(
        f"Started the study {store}",
        summary=[
            f"To add files that you have: skewscope study add {store} FILE",
            f"To collect live: fill in {settings}, then run skewscope collect {store}",
        ],
    )


@command("study add")
def add(
    study: PathLike,
    impressions: Tables | None = None,
    *,
    posts: Tables | None = None,
    sources: Tables | None = None,
    viewers: Tables | None = None,
    interactions: Tables | None = None,
    lookup: Tables | None = None,
    viewer: str | None = None,
    column: Columns = (),
    date_order: DateOrder | None = None,
    timezone: str | None = None,
) -> Report:
    """Add captures and tables to a study: all of them or, if anything goes wrong, none.

    Only what is new or corrected is stored, so a growing export can be added again and again.

    Args:
        study: The study, or its TOML file.
        impressions: What viewers saw: captures or tables, as for `feed audit`. An export of published
            posts, such as CrowdTangle's, is stored as posts.
        posts: All that the sources published.
        sources: The followed sources, with labels and aliases.
        viewers: The viewers, with labels.
        interactions: Who liked, commented or shared: actor, post, kind, at.
        lookup: A table from link to source.
        viewer: The viewer of files that name none. By default it is each file's own name.
        column: A column that is called something else, as position=rank. Repeatable.
        date_order: How to read a date such as 01/02/2024.
        timezone: The zone of times that name none. By default it is the study's.
    """
    from skewscope.study.adding import add_files
    from skewscope.study.settings import store_path, study_timezone
    from skewscope.study.store import open_store

    offered = {"impressions": impressions, "posts": posts, "sources": sources, "viewers": viewers}
    offered |= {"interactions": interactions, "lookup": lookup}
    given = {kind: files for kind, files in offered.items() if files is not None}
    with open_store(store := store_path(study)) as db:
        if not given.keys() - {"lookup"}:
            raise InputError(
                "Nothing to add. Name a file of impressions, or give --posts, --sources or --viewers."
            )
        zone = timezone or study_timezone(db, study)
        return add_files(db, store, given, column=column, viewer=viewer, date_order=date_order, timezone=zone)


@command("study status")
def status(study: PathLike, *, quiet_after: int = 3) -> Report:
    """Count the snapshots due, taken and failed, and find gaps in the lists of published posts.

    It exits with status 1 when a viewer or a list has gone quiet, so that cron can raise the alarm.

    Args:
        study: The study, or its TOML file.
        quiet_after: How many slots in a row may go by with nothing collected.
    """
    from skewscope import clock
    from skewscope.study.health import check_health
    from skewscope.study.pseudonyms import participants
    from skewscope.study.report import health_report
    from skewscope.study.settings import plan_of, store_path
    from skewscope.study.store import open_store

    if not 1 <= quiet_after <= 1000:
        raise InputError(f"--quiet-after is {quiet_after}. Give a number of slots from 1 to 1,000.")
    with open_store(store := store_path(study)) as db:
        plan, now = plan_of(db, study), clock.now()
        report = health_report(store, check_health(db, plan, now, quiet_after), plan, now)
        return replace(report, participants=participants(db))


@command("study export")
def export(
    study: PathLike,
    folder: PathLike,
    *,
    format: Literal["parquet", "csv"] = "parquet",
    real_names: bool = False,
) -> Report:
    """Write a study as a folder of tables, which `feed audit FOLDER` audits to the same numbers.

    Raw replies, interactions and ratings are never exported.

    Args:
        study: The study, or its TOML file.
        folder: Where to write. An earlier export there is replaced.
        format: The format of the tables.
        real_names: Keep the viewers' names, and the files' own columns. By default each viewer gets a
            random pseudonym that stays the same.
    """
    import polars as pl

    from skewscope.study.exporting import write_folder
    from skewscope.study.settings import store_path, study_timezone
    from skewscope.study.store import open_store, reading

    check_choice("--format", format, ("parquet", "csv"))
    with open_store(store_path(study)) as db, reading(db):
        written, notes = write_folder(
            db, Path(folder), format, study_timezone(db, study), real_names=real_names
        )
    names = "Viewers have their real names." if real_names else "Viewers have pseudonyms."
    return Report(
        f"Exported to {folder}",
        {"files": pl.DataFrame({"file": list(written), "rows": list(written.values())})},
        summary=[f"{names} To audit it: skewscope feed audit {folder}"],
        notes=[*notes, "--real-names keeps all of this."] if notes else [],
    )


@command("study forget")
def forget(study: PathLike, viewer: str) -> Report:
    """Remove a participant for good: their snapshots, raw replies, likes, ratings and browser profile.

    Args:
        study: The study, or its TOML file.
        viewer: The viewer's name in the study.
    """
    from skewscope.study.forgetting import forget_viewer
    from skewscope.study.settings import settings_path, store_path
    from skewscope.study.store import open_store

    with open_store(store_path(study)) as db:
        (snapshots, impressions, replies), wiped = forget_viewer(db, viewer)
    removed = [count(snapshots, "snapshot"), count(impressions, "impression")]
    removed.append(count(replies, "raw reply", "raw replies"))
    busy = "Another program is reading the study, so old pages are not wiped yet. Stop it and run this again."
    return Report(
        f"Forgot {viewer}",
        summary=[
            f"Removed {listing(removed)}. This viewer will not be collected or added again.",
            f"Left to you: their lines in {settings_path(study)}, their secret, old exports and backups.",
        ],
        warnings=[] if wiped else [busy],
        failed=not wiped,
        participants=[Participant(viewer, pseudonym="a participant")],
    )
