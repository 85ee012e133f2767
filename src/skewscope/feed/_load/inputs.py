"""Gather what describes a feed, from files, data frames, a study or a study's export."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from skewscope.errors import InputError
from skewscope.feed._options import DESCRIBING
from skewscope.feed_data.feed_rows import FeedRows, Reading, extra_name
from skewscope.feed_data.read import read_posts
from skewscope.feed_data.repairs import owners_of
from skewscope.feed_data.rosters import read_lookup, read_sources, read_viewers
from skewscope.feed_data.schema import IMPRESSIONS
from skewscope.options import Tables
from skewscope.report.provenance import digest_in_order, start_hashing
from skewscope.study.exporting import MANIFEST
from skewscope.study.loading import is_study, load
from skewscope.tables.files import Problem, read_json, stem_of
from skewscope.tables.read import each_input, read_tables
from skewscope.tables.sheet import key

_STORED = ("posts", "sources", "viewers", "snapshots")


@dataclass(frozen=True, slots=True)
class Inputs:
    """The small tables, read, and the impressions, which may be too large to read at once."""

    impressions: list[Any]  # paths, data frames, or `FeedRows` that are tidy already
    reading: Reading
    hashed: list[Any]  # the files or frames whose digests stand for the impressions
    tables: dict[str, FeedRows] = field(default_factory=dict)  # posts, sources, viewers, lookup, snapshots
    stored: bool = False  # `hashed` holds the tables of a study

    def start_hashing(self) -> Callable[[], list[dict[str, Any]]]:
        """Returns the function that waits for the digests."""
        return (
            (lambda: list(map(digest_in_order, self.hashed))) if self.stored else start_hashing(self.hashed)
        )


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
            for item in each_input(impressions)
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
    return replace(
        inputs,
        reading=replace(inputs.reading, lookup=lookup, owners=owners_of(inputs.impressions)),
        tables=read,
    )


def _from_study(path: Path, reading: Reading) -> Inputs:
    study = load(path)
    if study.impressions.is_empty():
        raise InputError(
            f"{path} holds no impressions yet. Fill it with `skewscope collect` or `skewscope study add`."
        )
    tables = {role: FeedRows(str(path), rows) for role in _STORED if (rows := getattr(study, role)).height}
    asked = {key(name): extra_name(name) for name in reading.extra if extra_name(name) not in IMPRESSIONS}
    details = study.details if asked else []
    impressions = study.impressions.with_columns(
        column.alias(asked[key(column.name)]) for column in details if key(column.name) in asked
    )
    columns = [*IMPRESSIONS, *(column.name for column in details)]
    problems = [Problem(*row) for row in study.problems.iter_rows()]
    # The file's bytes are not its content, and opening it here would drop this process's SQLite locks.
    hashed = [impressions.drop("text", "url"), *(table.rows for table in tables.values())]
    return Inputs(
        [FeedRows(str(path), impressions, problems, columns=columns if asked else [])],
        replace(reading, timezone=reading.timezone or study.timezone),
        hashed,
        tables,
        stored=True,
    )


def _from_folder(folder: Path, inputs: Inputs) -> tuple[Inputs, dict[str, Tables]]:
    """Files named as in a study's export describe the impressions beside them."""
    beside = {stem_of(file).lower(): file for file in inputs.impressions if file.parent == folder}
    others = {beside[name] for name in (*_STORED, "coverage", "interactions", "study") if name in beside}
    reading = inputs.reading
    if (folder / MANIFEST).is_file() and isinstance(manifest := read_json(folder / MANIFEST), dict):
        reading = replace(reading, timezone=reading.timezone or manifest.get("timezone"))
    impressions = [file for file in inputs.impressions if file not in others]
    tables: dict[str, Tables] = {role: beside[role] for role in _STORED if role in beside}
    return replace(inputs, impressions=impressions, reading=reading), tables


def _read(role: str, source: Tables, reading: Reading) -> FeedRows:
    if role == "posts":
        return read_posts(
            source,
            column=reading.column,
            date_order=reading.date_order,
            timezone=reading.timezone,
            extra=reading.extra,
            keep={*(reading.keep or ()), "available_at", "removed_at"},
        )
    if role == "snapshots":
        (table,) = read_tables(source)
        return FeedRows(table.name, table.frame)
    readers = {"sources": read_sources, "viewers": read_viewers, "lookup": read_lookup}
    return readers[role](source, column=reading.column, extra=reading.extra)
