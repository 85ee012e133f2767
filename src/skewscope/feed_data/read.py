"""Impressions and lists of posts, from any table or capture, as the tidy tables of `schema`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.errors import InputError
from skewscope.feed_data import captures
from skewscope.feed_data.feed_rows import FeedRows, Reading, combine, extra_name
from skewscope.feed_data.feed_tables import table_rows
from skewscope.feed_data.repairs import date_names, owners_of
from skewscope.feed_data.schema import IMPRESSIONS
from skewscope.feed_data.snapshots import RULE, derive_snapshots, position_columns
from skewscope.options import Tables, column_map
from skewscope.tables.cells import as_text
from skewscope.tables.columns import IMPRESSION_NAMES, POST_NAMES, Aliases, every_name, match_columns
from skewscope.tables.files import stem_of, suffix_of
from skewscope.tables.read import each_input, read_tables
from skewscope.tables.sheet import coded_text, key

ALWAYS = {"viewer", "snapshot", "seen_at", "position", "post", "source"}


def read_impressions(source: Tables, **options: Any) -> FeedRows:
    """What viewers saw. `options` are those of `Reading`."""
    items = each_input(source)
    reading = Reading(**options, owners=owners_of(items))
    return combine([part for item in items for part in impression_parts(item, reading)])


def read_posts(source: Tables, **options: Any) -> FeedRows:
    """What sources published. `options` are those of `Reading`."""
    reading = Reading(**options)
    parts = [part for item in each_input(source) for part, _ in _parts(item, "posts", POST_NAMES, reading)]
    return combine(parts)


def impression_parts(item: Any, reading: Reading) -> Iterator[FeedRows]:
    """The impressions of one file or frame: one part for each sheet."""
    for part, stem in _parts(item, "impressions", IMPRESSION_NAMES, reading):
        rows, notes = part.rows, list(part.notes)
        if rows.is_empty():
            yield part
            continue
        if "seen_at" not in rows.columns:
            raise InputError(
                f"{part.name} does not say when it was captured. Save the whole visit as a HAR file."
            )
        if "viewer" not in rows.columns:
            owner = reading.owners.get(item) if isinstance(item, Path) else None
            name = pl.lit(reading.viewer or owner or stem)
            rows = rows.with_columns(viewer=name.cast(coded_text() if reading.coded else pl.String))
            if not reading.viewer:
                whose = "its folder's" if owner else "its own"
                notes.append(
                    f"A file that names no viewer is the viewer of {whose} name. Name it with --viewer."
                )
        if "snapshot" not in rows.columns:
            rows = rows.with_columns(derive_snapshots(rows))
            notes.append(f"No column names the snapshot, so {RULE}.")
        yield replace(part, rows=rows, notes=notes)


def _parts(item: Any, kind: str, aliases: Aliases, reading: Reading) -> Iterator[tuple[FeedRows, str]]:
    renamed = column_map(reading.column)
    keep = None if reading.keep is None else {*ALWAYS, "feed", *reading.keep, *map(extra_name, reading.extra)}
    when: dict[str, Any] = {"date_order": reading.date_order, "timezone": reading.timezone}
    mapped = bool(renamed.keys() & aliases.keys())
    named = {key(name) for name in reading.extra if extra_name(name) not in IMPRESSIONS}
    is_table = (mapped or named) and isinstance(item, Path) and suffix_of(item) in (".csv", ".tsv")
    if (
        isinstance(item, Path)
        and not is_table
        and (capture := captures.read_capture(item, keep=keep, **when))
    ):
        yield _from_capture(capture, str(item), kind), stem_of(item)
        return

    def is_export(columns: list[str]) -> bool:
        """Whoever names its columns means a file to be read as the plain table that it is."""
        plain = mapped or not named.isdisjoint(map(key, columns))
        return not plain and any(export.fits(columns) for export in captures.EXPORTS)

    def wanted(columns: list[str]) -> list[str]:
        if reading.details or is_export(columns):
            return columns
        extra = {*map(key, reading.extra), *date_names(columns, renamed), "column1"}
        found = _wanted_names(match_columns(columns, aliases, renamed), keep)
        return [
            *found.values(),
            *position_columns(columns),
            *(name for name in columns if key(name) in extra),
        ]

    for table in read_tables(
        item,
        role=kind,
        expect=every_name(aliases),
        column=renamed,
        keep=wanted,
        coded=reading.coded,
        tolerant=True,
        **when,
    ):
        if is_export(table.sheet.columns):
            table = table.with_frame(as_text(table.frame))
        if is_export(table.sheet.columns) and (capture := captures.table_capture(table, keep)):
            yield _from_capture(capture, table.name, kind), table.sheet.stem
        else:
            found = _wanted_names(match_columns(table.sheet.columns, aliases, renamed), keep)
            yield table_rows(table, kind, found, reading), table.sheet.stem


def _wanted_names(found: dict[str, str], keep: set[str] | None) -> dict[str, str]:
    stand_ins = (
        set()
        if "source" in found and key(found.get("post", "id")) != "id"
        else {"url", "text", "source_id", "published_at"}
    )
    return {name: column for name, column in found.items() if keep is None or name in keep | stand_ins}


def _from_capture(capture: captures.Capture, name: str, kind: str) -> FeedRows:
    if kind == "impressions" and capture.kind == "posts":
        raise InputError(
            f"{name} ({capture.format}) lists what was published, not what a feed showed. Give it with "
            "--posts."
        )
    return FeedRows(name, capture.rows, capture.problems, [f"Read as {capture.format}.", *capture.notes])
