"""Gather what describes a feed, from files, data frames, a study or a study's export."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.errors import InputError
from skewscope.formats.feeds import FeedRows, Reading, read_posts
from skewscope.formats.files import Problem, expand, stem_of
from skewscope.formats.rosters import read_lookup, read_sources, read_viewers
from skewscope.formats.tables import each_input, read_tables
from skewscope.options import Tables
from skewscope.study.loading import is_study, load

_EXPORTED = ("posts", "sources", "viewers", "snapshots", "coverage", "interactions", "problems")


@dataclass(frozen=True, slots=True)
class Inputs:
    """The small tables, read, and the impressions, which may be too large to read at once."""

    impressions: list[Any]  # paths, data frames, or `FeedRows` that are tidy already
    reading: Reading
    tables: dict[str, FeedRows] = field(default_factory=dict)  # posts, sources, viewers, lookup, snapshots
    problems: list[Problem] = field(default_factory=list)

    def rows(self, role: str) -> pl.DataFrame | None:
        return self.tables[role].rows if role in self.tables else None


def gather(impressions: Tables, reading: Reading, **given: Tables | None) -> Inputs:
    """`given` may hold posts, sources, viewers and lookup. Each replaces the one that a study has."""
    items = list(impressions) if isinstance(impressions, list | tuple) else [impressions]
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    tables = {role: source for role, source in given.items() if source is not None}
    if studies := [path for path in paths if path.is_file() and is_study(path)]:
        if len(items) > 1:
            raise InputError(
                f"{studies[0]} is a study. Give it alone, or add the other files with `study add`."
            )
        inputs = _from_study(studies[0], reading)
    elif len(items) == len(paths) == 1 and paths[0].is_dir():
        files = expand(paths[0])
        beside = {stem_of(file).lower(): file for file in files if file.parent == paths[0]}
        beside = {role: beside[role] for role in _EXPORTED if role in beside}
        tables = {
            role: file for role, file in beside.items() if role in _EXPORTED[:4] and _has_rows(file)
        } | tables
        inputs = Inputs([file for file in files if file not in beside.values()], reading)
    else:
        inputs = Inputs(each_input(items), reading)

    named = {
        file.resolve()
        for source in given.values()
        if source is not None
        for file in each_input(source)
        if isinstance(file, Path)
    }
    files = [item for item in inputs.impressions if not (isinstance(item, Path) and item.resolve() in named)]
    read = inputs.tables | {role: _read(role, source, reading) for role, source in tables.items()}
    return replace(
        inputs,
        impressions=files or inputs.impressions,
        reading=replace(inputs.reading, lookup=read["lookup"].rows if "lookup" in read else None),
        tables=read,
        problems=inputs.problems + [problem for table in read.values() for problem in table.problems],
    )


def _from_study(path: Path, reading: Reading) -> Inputs:
    study = load(path)
    if study.impressions.is_empty():
        raise InputError(
            f"{path} holds no impressions yet. Fill it with `skewscope collect` or `skewscope study add`."
        )
    tables = {
        role: FeedRows(str(path), rows) for role in _EXPORTED[:4] if (rows := getattr(study, role)).height
    }
    problems = [Problem(*row) for row in study.problems.iter_rows()]
    return Inputs([FeedRows(str(path), study.impressions)], reading, tables, problems)


def _has_rows(file: Path) -> bool:
    return any(table.frame.height for table in read_tables(file, keep=lambda columns: columns[:1]))


def _read(role: str, source: Tables, reading: Reading) -> FeedRows:
    if role == "posts":
        return read_posts(
            source,
            column=reading.column,
            date_order=reading.date_order,
            timezone=reading.timezone,
            keep={*(reading.keep or ()), "available_at", "removed_at"},
        )
    if role == "snapshots":
        (table,) = read_tables(source)
        return FeedRows(table.name, table.frame)
    readers = {"sources": read_sources, "viewers": read_viewers, "lookup": read_lookup}
    return readers[role](source, column=reading.column)
