"""The small tables that describe a study: its sources, its viewers, and which link is whose."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.feed_data.captures import read_source_list
from skewscope.feed_data.details import with_clean_links, with_details
from skewscope.feed_data.feed_rows import FeedRows, Reading, combine, other_columns
from skewscope.feed_data.feed_tables import domains
from skewscope.feed_data.schema import SOURCES, VIEWERS, conform
from skewscope.options import Tables, column_map
from skewscope.tables.columns import (
    LOOKUP_NAMES,
    SOURCE_NAMES,
    VIEWER_NAMES,
    Aliases,
    every_name,
    match_columns,
)
from skewscope.tables.read import Table, each_input, read_table

FOLLOWED = ("followed_from", "followed_until")
_OTHER_NAMES = ("source_id", "handle", "url")


def read_sources(source: Tables, **options: Any) -> FeedRows:
    """The followed sources as `schema.SOURCES`, with `viewer` if each viewer follows a list of their own."""
    return combine([_sources_of(item, Reading(**options)) for item in each_input(source)])


def read_viewers(source: Tables, **options: Any) -> FeedRows:
    table, read = _read(source, "viewers", VIEWER_NAMES, Reading(**options), "viewer")
    rows = _with_one_label(table, conform(read.rows, {**VIEWERS, **read.rows.schema}), "viewer", read.mapping)
    return replace(read, rows=rows.unique("viewer", maintain_order=True))


def read_lookup(source: Tables, **options: Any) -> FeedRows:
    """Each link with its source: the one that the table names, or else the domain that the link leads to."""
    table, read = _read(source, "lookup", LOOKUP_NAMES, Reading(**options), "url")
    if not {"source", "target"} & read.mapping.keys():
        raise table.missing("source")
    rows = conform(read.rows, dict.fromkeys(LOOKUP_NAMES, pl.String()))
    rows = rows.with_columns(pl.col("source").fill_null(domains(rows["target"])))
    _refuse_conflicts(table, rows, "url", "source", read.mapping)
    return replace(read, rows=rows.select("url", "source").drop_nulls().unique())


def _sources_of(item: Any, reading: Reading) -> FeedRows:
    if isinstance(item, Path) and (pages := read_source_list(item)) is not None:
        return FeedRows(str(item), pages)
    table, read = _read(item, "sources", SOURCE_NAMES, reading, "source")
    rows = conform(read.rows, {**dict.fromkeys(SOURCE_NAMES, pl.String()), **read.rows.schema})
    aliases = [
        [
            name.strip()
            for name in (*_split(row["aliases"] or ""), *(row[name] for name in _OTHER_NAMES))
            if name and name.strip()
        ]
        for row in rows.iter_rows(named=True)
    ]
    rows = _with_one_label(table, rows, "source", read.mapping).with_columns(
        aliases=pl.Series(aliases, dtype=SOURCES["aliases"])
    )
    return replace(read, rows=rows.drop(*_OTHER_NAMES, *({"viewer", *FOLLOWED} - read.mapping.keys())))


def _split(aliases: str) -> list[str]:
    """Aliases stand between vertical bars or, where there is none, between semicolons or commas."""
    if "|" in aliases:
        return aliases.split("|")
    return list(dict.fromkeys([aliases, *re.split("[;,]", aliases)]))


def _read(
    source: Tables, role: str, aliases: Aliases, reading: Reading, needed: str
) -> tuple[Table, FeedRows]:
    table = read_table(
        source,
        role=role,
        expect=every_name(aliases),
        column=reading.column,
        date_order=reading.date_order,
        timezone=reading.timezone,
    )
    found = match_columns(table.sheet.columns, aliases, column_map(reading.column))
    if needed not in found:
        raise table.missing(needed, aliases=aliases[needed])
    rows = pl.DataFrame(
        (
            _bound(table, name, column) if name in FOLLOWED else table.ids(column, required=name == needed)
        ).alias(name)
        for name, column in found.items()
    )
    rows = with_clean_links(rows.with_columns(other_columns(table, found, reading)))
    notes = list(table.sheet.notes)
    if reading.details:
        rows = with_details(rows, table.frame, found.values(), notes)
    return table, FeedRows(table.name, rows, notes=notes, mapping=found, columns=table.sheet.columns)


def _bound(table: Table, name: str, column: str) -> pl.Series:
    """When a source began or ceased to be followed. One that is followed until a date is followed on that day."""
    times = table.times(column)
    whole_day = ~table.text(column).str.contains(r":|^\d{9}").fill_null(True) & (name == "followed_until")
    return times.dt.offset_by("1d").zip_with(whole_day, times)


def _with_one_label(table: Table, rows: pl.DataFrame, owner: str, found: dict[str, str]) -> pl.DataFrame:
    """`Left` and `left` are one label, spelled in the way that most rows spell it."""
    label = pl.col("label")
    rows = rows.with_columns(
        label.mode().min().over(label.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end("."))
    )
    _refuse_conflicts(table, rows, owner, "label", found)
    return rows.with_columns(label.min().over(owner))


def _refuse_conflicts(
    table: Table, rows: pl.DataFrame, owner: str, value: str, found: dict[str, str]
) -> None:
    differs = rows.select(pl.col(value) != pl.col(value).drop_nulls().first().over(owner)).to_series()
    if differs.any():
        raise table.error(
            differs.arg_true()[0], found[owner], f"is listed above with another {value}. Keep one of them."
        )
