"""Impressions and lists of posts, from any table or capture, as the tidy tables of `schema`."""

import os
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.errors import InputError
from skewscope.feed_data import captures, donations, websearcher
from skewscope.feed_data.details import with_clean_links, with_details
from skewscope.feed_data.feed_rows import FeedRows, Reading, combine, extra_name, joined
from skewscope.feed_data.feed_tables import table_rows
from skewscope.feed_data.plausibility import likely_column, refuse_copy, why_implausible
from skewscope.feed_data.repairs import date_names, undated
from skewscope.feed_data.schema import IMPRESSIONS
from skewscope.feed_data.snapshots import (
    DERIVED,
    FILE,
    RULE,
    derive_snapshots,
    position_columns,
)
from skewscope.options import Columns, Tables, column_map
from skewscope.tables.cells import as_text
from skewscope.tables.columns import (
    CARRIED,
    DAY_NAMES,
    IMPRESSION_NAMES,
    NOT_USED,
    POST_NAMES,
    ROLES,
    Aliases,
    check_renamed,
    every_name,
    match_columns,
)
from skewscope.tables.files import Problem, files_below, stem_of, suffix_of
from skewscope.tables.read import each_input, read_tables
from skewscope.tables.sheet import coded_text, key
from skewscope.text import listing

_PLATFORM_IDS = ("videoid", "tweetid", "uri")  # unique across sources, so that they need none beside them
_SHEETS = (".csv", ".tsv", ".xlsx", ".parquet")
ALWAYS = {"viewer", "snapshot", "seen_at", "position", "post", "source"}


def read_impressions(source: Tables, **options: Any) -> FeedRows:
    """What viewers saw. `options` are those of `Reading`."""
    items = impression_files(source)
    reading = Reading(**options).of(items)
    read = joined(combine([part for item in items for part in impression_parts(item, reading)]))
    return replace(read, notes=read.remarks, no_views=0)


def impression_files(source: Tables) -> list[Any]:
    """The files and frames that `source` stands for. Of an unpacked donation, only the history is one."""
    items: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    found = []
    for item in items or each_input(items):
        folder = Path(item) if isinstance(item, str | os.PathLike) and Path(item).is_dir() else None
        files = files_below(folder) if folder else []
        if any(map(donations.recognises, files)):
            beside = [file for file in files if file.parent == folder and suffix_of(file) in _SHEETS]
            found += [file for file in files if file in beside or is_donation(file)]
        else:
            found += each_input(item)
    searches = {item.parent for item in found if isinstance(item, Path) and websearcher.recognises(item)}
    return [
        item
        for item in found
        if not (isinstance(item, Path) and item.parent in searches and websearcher.is_companion(item))
    ]


def one_scan(items: list[Any], reading: Reading) -> pl.LazyFrame | None:
    """Parquet files of one schema that name their viewers and snapshots, so that their ids are checked together."""
    if (
        len(items) < 2
        or reading.arms
        or not all(isinstance(item, Path) and item.suffix == ".parquet" for item in items)
    ):
        return None
    try:
        schema, *others = map(pl.read_parquet_schema, items)
    except pl.exceptions.PolarsError:
        return None
    found = match_columns(list(schema), IMPRESSION_NAMES, column_map(reading.column))
    named = {"viewer", "snapshot", "position"} <= found.keys() and not any(
        "=" in str(item.parent) for item in items
    )
    timed = (
        "seen_at" in found and schema[found["seen_at"]] != pl.String
    )  # each file settles its own order of dates
    same = named and timed and all(other == schema for other in others)
    return pl.scan_parquet(items, glob=False, hive_partitioning=False) if same else None


def recognise(path: Path) -> str | None:
    """The name of the format of a donation or of search results, after a look at the file's head."""
    return (
        donations.FORMAT
        if donations.recognises(path)
        else websearcher.FORMAT
        if websearcher.recognises(path)
        else None
    )


def is_donation(path: Path) -> bool:
    """A zip that is no single table is taken for a donation that lacks its history."""
    return donations.recognises(path) or suffix_of(path) == ".zip"


def read_posts(source: Tables, **options: Any) -> FeedRows:
    """What sources published. `options` are those of `Reading`."""
    reading = Reading(**options)
    parts = [part for item in each_input(source) for part, _ in _parts(item, "posts", POST_NAMES, reading)]
    return combine(parts)


def impression_parts(item: Any, reading: Reading) -> Iterator[FeedRows]:
    """The impressions of one file or frame: one part for each sheet."""
    parts = list(_parts(item, "impressions", IMPRESSION_NAMES, reading))
    sheets = undated(stem for _, stem in parts)
    for at, (part, stem) in enumerate(parts):
        rows, notes = part.rows, list(part.notes)
        if rows.is_empty():
            yield part
            continue
        if "seen_at" not in rows and "seen_at" in reading.needs:
            raise InputError(
                f"{part.name} does not say when it was captured. Save the whole visit as a HAR file."
            )
        if guessed := "viewer" not in rows and not reading.viewer:
            if "seen_at" in rows:
                refuse_copy(item, reading)
            notes.append(
                "A file that names no viewer is the viewer of its own or its folder's name, less any date. "
                "Name the viewer with --viewer, or its column with --column viewer=NAME."
            )
        if "viewer" not in rows:
            of_file = reading.owners.get(item, stem) if isinstance(item, Path) else stem
            name = reading.viewer or (sheets[stem] if len(parts) > 1 else None) or of_file
            rows = rows.with_columns(viewer=pl.lit(name).cast(coded_text() if reading.coded else pl.String))
        ranked = rows["position"].count() if "position" in rows else 0
        if ranked < rows.height and "seen_at" in rows and isinstance(item, Path):
            rows = rows.with_columns(pl.lit(zlib.crc32(bytes(item)), pl.UInt32).alias(FILE))
        if derived := bool(ranked) and "snapshot" not in rows:
            rows = rows.with_columns(derive_snapshots(rows), pl.lit(True).alias(DERIVED))
            notes.append(f"No column names the snapshot, so {RULE}.")
        alone = guessed and len(reading.owners) <= 1 and bool(part.mapping)
        doubtful = ranked and (guessed or derived or "seen_at" not in rows)
        if doubtful and (why := why_implausible(rows, derived=derived, alone=alone)):
            everything = replace(reading, extra=part.columns)
            whole, _ = list(_parts(item, "impressions", IMPRESSION_NAMES, everything))[at]
            step = likely_column(rows, whole, guessed=guessed, derived=derived)
            raise InputError(
                f"The columns of {part.name} do not tell its viewers or snapshots apart: {why}. {step}"
            )
        arm = reading.arms.get(item) if isinstance(item, Path) else None
        arms = [(viewer, arm) for viewer in rows["viewer"].unique()] if arm else []
        yield replace(part, rows=rows, notes=notes, arms=arms)


def check_used(column: Columns, columns: Mapping[str, Iterable[str]]) -> None:
    """Refuse a --column that no input takes. `columns` has those of the impressions, the posts and so on."""
    renamed = column_map(column)
    for name, other in ((name, other) for name, others in renamed.items() for other in others):
        check_renamed({name: [other]}, (header for names in columns.values() for header in names))
        having = [role for role, names in columns.items() if key(other) in map(key, names)]
        if (
            other != NOT_USED
            and name not in CARRIED
            and not any(name in ROLES.get(role, [name]) for role in having)
        ):
            takers = " or ".join(role for role, names in ROLES.items() if name in names)
            raise InputError(
                f'--column {name}={other}: "{other}" is a column of the {listing(having)}, but {name} is read '
                f"only from the {takers}. Leave it out; --by and --of take any column by its own name."
            )


def _parts(item: Any, kind: str, aliases: Aliases, reading: Reading) -> Iterator[tuple[FeedRows, str]]:
    renamed = column_map(reading.column)
    keep = None if reading.keep is None else {*ALWAYS, "feed", *reading.keep, *map(extra_name, reading.extra)}
    when: dict[str, Any] = {"date_order": reading.date_order, "timezone": reading.timezone}
    if kind == "impressions" and isinstance(item, Path) and is_donation(item):
        skipped = {"source", "source_id"} if "source" in reading.unused else set()
        history, others = donations.read(item, keep and keep - skipped, **when)
        history = replace(history, problems=_without_file_name(history.problems, item, reading))
        yield replace(_from_capture(history, str(item), kind, reading), no_views=others), stem_of(item)
        return
    mapped = bool(renamed.keys() & aliases.keys())
    if isinstance(item, Path) and not mapped and websearcher.recognises(item):
        yield (
            _from_capture(websearcher.read(item, reading.date_order), str(item), kind, reading),
            stem_of(item),
        )
        return
    named = {key(name) for name in reading.extra if extra_name(name) not in IMPRESSIONS}
    is_table = (mapped or named) and isinstance(item, Path) and suffix_of(item) in (".csv", ".tsv")
    if (
        isinstance(item, Path)
        and not is_table
        and (capture := captures.read_capture(item, keep=keep, **when))
    ):
        yield _from_capture(capture, str(item), kind, reading), stem_of(item)
        return

    def is_export(columns: list[str]) -> bool:
        """Whoever names its columns means a file to be read as the plain table that it is."""
        plain = mapped or not named.isdisjoint(map(key, columns))
        return not plain and any(export.fits(columns) for export in captures.EXPORTS)

    def wanted(columns: list[str]) -> list[str]:
        if reading.details or is_export(columns):
            return columns
        extra = {*map(key, reading.extra), *date_names(columns, renamed), "column1"}
        extra |= {key(name) for names in (DAY_NAMES, *renamed.values()) for name in names}
        found = _wanted_names(match_columns(columns, aliases, renamed), keep, reading.unused)
        return [
            *found.values(),
            *position_columns(columns),
            *(name for name in columns if key(name) in extra),
        ]

    def parsed(columns: list[str]) -> set[str]:
        found = {} if is_export(columns) else match_columns(columns, aliases, renamed)
        needed_as_text = {*map(key, [*reading.extra, *renamed.get("snapshot", ())])}
        picked = (found.get(name) for name in ("position", "seen_at", "published_at"))
        return {column for column in picked if column and key(column) not in needed_as_text}

    for table in read_tables(
        item,
        role=kind,
        expect=every_name(aliases),
        column=renamed,
        keep=wanted,
        coded=reading.coded,
        tolerant=True,
        parsed=parsed,
        **when,
    ):
        if is_export(table.sheet.columns):
            table = table.with_frame(as_text(table.frame))
        if is_export(table.sheet.columns) and (capture := captures.table_capture(table, keep)):
            yield _from_capture(capture, table.name, kind, reading), table.sheet.stem
        else:
            found = _wanted_names(match_columns(table.sheet.columns, aliases, renamed), keep, reading.unused)
            yield table_rows(table, kind, found, reading), table.sheet.stem


def _without_file_name(problems: list[Problem], file: Path, reading: Reading) -> list[Problem]:
    """A donation's file may bear a real name. A report hides its viewer's, but a study knows none who gave no view."""
    if not problems:
        return problems
    place = f"the donation of viewer {reading.viewer or reading.owners[file]}"
    if reading.details:
        place = f"donation {list(reading.owners).index(file) + 1} in order of name ({file.stat().st_size:,} bytes)"
    return [Problem(place, problem.cause) for problem in problems]


def _wanted_names(found: dict[str, str], keep: set[str] | None, unused: Collection[str]) -> dict[str, str]:
    if keep and "source" in unused and key(found.get("post", "")) in _PLATFORM_IDS:
        return {name: column for name, column in found.items() if name in keep - {"source", "source_id"}}
    stand_ins = (
        set()
        if "source" in found and key(found.get("post", "id")) != "id"
        else {"url", "text", "source_id", "published_at"}
    )
    return {name: column for name, column in found.items() if keep is None or name in keep | stand_ins}


def _from_capture(capture: captures.Capture, name: str, kind: str, reading: Reading) -> FeedRows:
    if kind == "impressions" and capture.kind == "posts":
        raise InputError(
            f"{name} ({capture.format}) lists what was published, not what a feed showed. Give it with "
            "--posts."
        )
    rows, notes = capture.rows, [f"Read as {capture.format}.", *capture.notes]
    ours = [column for column in rows.columns if column in (*IMPRESSIONS, *POST_NAMES, "handle", "pinned")]
    links = [column for column in ("post", "url", "text") if column in rows]
    rows = rows.with_columns(with_clean_links(rows.select(links))) if links else rows
    if reading.details:
        tidy = with_details(rows.select(ours), rows, set(ours) - {"pinned"}, notes)
    else:
        tidy = rows.rename({column: extra_name(column) for column in rows.columns if column not in ours})
    return FeedRows(name, tidy, capture.problems, notes)
