"""Gather what describes a feed, from files, data frames, a study or a study's export."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.errors import InputError
from skewscope.feed._options import DESCRIBING
from skewscope.feed_data.feed_rows import DAY, FeedRows, Reading, extra_name
from skewscope.feed_data.read import impression_files, read_posts
from skewscope.feed_data.rosters import FOLLOWED, read_lookup, read_sources, read_viewers
from skewscope.feed_data.schema import IMPRESSIONS, POSTS, SNAPSHOTS, SOURCES, VIEWERS
from skewscope.options import Tables
from skewscope.report import Participant
from skewscope.report.provenance import digest_frame, start_hashing
from skewscope.study.exporting import MANIFEST
from skewscope.study.loading import StudyTables, is_study, load
from skewscope.tables.cells import to_flags
from skewscope.tables.files import Problem, read_json, stem_of
from skewscope.tables.read import each_input, read_tables

_FOLDERS = re.compile(r"^.*[/\\](?=[^/\\]*\.\w+(,|$))")  # of a file that was added, which no report may name
_STORED = {
    "posts": [*POSTS, "counted_at"],
    "sources": [*SOURCES, "viewer", *FOLLOWED],
    "viewers": [*VIEWERS],
    "snapshots": [*SNAPSHOTS],
}


@dataclass(frozen=True, slots=True)
class Inputs:
    """The small tables, read, and the impressions, which may be too large to read at once."""

    impressions: list[Any]  # paths, data frames, or `FeedRows` that are tidy already
    reading: Reading
    hashed: list[Any]  # the files or frames whose digests stand for the impressions
    tables: dict[str, FeedRows] = field(default_factory=dict)  # posts, sources, viewers, lookup, snapshots
    stored: bool = False  # `hashed` holds the tables of a study
    participants: list[Participant] = field(default_factory=list)  # as a study knows them
    pseudonymised: bool = False

    def start_hashing(self) -> Callable[[], list[dict[str, Any]]]:
        """Returns the function that waits for the digests."""
        return (lambda: list(map(digest_frame, self.hashed))) if self.stored else start_hashing(self.hashed)


def gather(impressions: Tables, reading: Reading, options: Mapping[str, Any]) -> Inputs:
    """A table among `options` replaces the one that a study has."""
    items = list(impressions) if isinstance(impressions, list | tuple) else [impressions]
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    tables = {role: options[role] for role in DESCRIBING if options.get(role) is not None}
    if studies := [path for path in paths if path.is_file() and is_study(path)]:
        if len(items) > 1:
            raise InputError(
                f"{studies[0]} is a study. Give it alone, or add the other files with `study add`."
            )
        inputs = _from_study(studies[0], reading)
    else:
        named = {
            file.resolve()
            for source in tables.values()
            for file in each_input(source)
            if isinstance(file, Path)
        }
        files = [
            item
            for item in impression_files(impressions)
            if not isinstance(item, Path) or item in paths or item.resolve() not in named
        ]
        inputs = Inputs(files, reading, files)
        if len(items) == len(paths) == 1 and paths[0].is_dir():
            inputs, beside = _from_folder(paths[0], inputs)
            tables = beside | tables
    if not inputs.impressions:
        raise InputError(f"{paths[0]} holds no impressions, only the tables that describe them.")
    read = inputs.tables | {role: _read(role, source, reading) for role, source in tables.items()}
    lookup = read["lookup"].rows if "lookup" in read else None
    listed = set(read["viewers"].rows["viewer"]) if "viewers" in read else ()
    return replace(
        inputs,
        reading=replace(inputs.reading, lookup=lookup, listed=listed).of(inputs.impressions),
        tables=read,
    )


def _from_study(path: Path, reading: Reading) -> Inputs:
    study = load(path)
    if study.impressions.is_empty():
        raise InputError(
            f"{path} holds no impressions yet. Fill it with `skewscope collect` or `skewscope study add`."
        )
    details = (
        study.details
        if reading.extra or study.impressions["seen_at"].has_nulls() or _says_pinned(study)
        else []
    )
    impressions = study.impressions.with_columns(_asked_for(details, IMPRESSIONS, reading))
    if "pinned" in impressions:
        impressions = impressions.with_columns(to_flags(impressions["pinned"], yes=("pinned",)))
    columns = [*IMPRESSIONS, *(column.name for column in details)]
    tables = {}
    for role, schema in _STORED.items():
        if (rows := getattr(study, role)).height:
            kept = rows.select(name for name in rows.columns if name in schema)
            kept = kept.with_columns(_asked_for(rows.get_columns(), schema, reading))
            tables[role] = FeedRows(str(path), kept, columns=rows.columns if reading.extra else [])
    problems = [Problem(_FOLDERS.sub("", place), cause) for place, cause in study.problems.iter_rows()]
    # The file's bytes are not its content, and opening it here would drop this process's SQLite locks.
    hashed = [impressions.drop("text", "url"), *(table.rows for table in tables.values())]
    return Inputs(
        [FeedRows(str(path), impressions, problems, columns=columns if reading.extra else [])],
        replace(reading, timezone=reading.timezone or study.timezone),
        hashed,
        tables,
        stored=True,
        participants=study.participants,
    )


def _says_pinned(study: StudyTables) -> bool:
    """Unpacking the details is slow, and an audit needs them only for this column."""
    return bool(study.packed.str.contains('"pinned"', literal=True).any())


def _asked_for(columns: list[pl.Series], ours: Collection[str], reading: Reading) -> list[pl.Series]:
    asked = {DAY, "pinned", *map(extra_name, reading.extra)}.difference(ours)
    return [column.alias(name) for column in columns if (name := extra_name(column.name)) in asked]


def _from_folder(folder: Path, inputs: Inputs) -> tuple[Inputs, dict[str, Tables]]:
    """Files named as in a study's export describe the impressions beside them."""
    beside = {stem_of(file).lower(): file for file in inputs.impressions if file.parent == folder}
    others = {beside[name] for name in (*_STORED, "coverage", "interactions", "study") if name in beside}
    if (folder / MANIFEST).is_file() and isinstance(manifest := read_json(folder / MANIFEST), dict):
        reading = replace(inputs.reading, timezone=inputs.reading.timezone or manifest.get("timezone"))
        inputs = replace(inputs, reading=reading, pseudonymised=manifest.get("pseudonymised") is True)
    impressions = [file for file in inputs.impressions if file not in others]
    tables: dict[str, Tables] = {role: beside[role] for role in _STORED if role in beside}
    return replace(inputs, impressions=impressions), tables


def _read(role: str, source: Tables, reading: Reading) -> FeedRows:
    if role == "posts":
        return read_posts(
            source,
            column=reading.column,
            date_order=reading.date_order,
            timezone=reading.timezone,
            extra=reading.extra,
            needs=reading.needs,
            keep={*(reading.keep or ()), "available_at", "removed_at"},
        )
    if role == "snapshots":
        (table,) = read_tables(source)
        return FeedRows(table.name, table.frame)
    readers = {"sources": read_sources, "viewers": read_viewers, "lookup": read_lookup}
    return readers[role](
        source,
        column=reading.column,
        date_order=reading.date_order,
        timezone=reading.timezone,
        extra=reading.extra,
    )
