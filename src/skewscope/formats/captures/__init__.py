"""Files that other tools saved. A format is a module in `DOCUMENTS`, or an `Export` in `EXPORTS`."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import polars as pl

from skewscope.formats.captures import (
    content_library,
    crowdtangle,
    fbtrex,
    graph_api,
    har,
    reply,
    yttrex,
    zeeschuimer,
)
from skewscope.formats.captures.capture import Capture, Keep
from skewscope.formats.files import Problem, open_bytes, suffix_of
from skewscope.formats.sheet import key
from skewscope.formats.tables import Table, read_table
from skewscope.options import DateOrder

__all__ = ["Capture", "Problem", "read_capture", "read_source_list", "table_capture"]

DOCUMENTS = (har, zeeschuimer, reply, graph_api, yttrex)
EXPORTS = (fbtrex.EXPORT, yttrex.EXPORT, crowdtangle.EXPORT, content_library.EXPORT)
HEAD, TABLE_HEAD = 256_000, 16_000


def read_capture(
    path: Path, *, date_order: DateOrder | None = None, timezone: str | None = None, keep: Keep = None
) -> Capture | None:
    """Read a capture, or return None after a look at the file's head if it is no known one.

    `keep` names the columns that are wanted, so that a reader may skip the others.
    """
    if suffix_of(path) in (".parquet", ".xlsx", ".xlsm"):
        return None
    head = _head(path)
    for document in DOCUMENTS:
        if suffix_of(path) not in (".csv", ".tsv") and document.recognises(head, path):
            return document.read(path, keep)
    words = key(head[:TABLE_HEAD].replace("\0", ""))  # UTF-16 pads each letter of a header with a zero
    for export in EXPORTS:
        if not export.may_be_in(words):
            continue
        table = read_table(
            path,
            role=export.kind,
            expect=chain(*export.columns.values()),
            date_order=date_order,
            timezone=timezone,
            tolerant=True,
        )
        if export.fits(table.sheet.columns):
            capture = export.read(table, keep)
            is_reducer = export is fbtrex.EXPORT and '"visualizationDiff"' in head
            if is_reducer and (keep is None or "text" in keep):
                return replace(capture, rows=fbtrex.with_texts(capture.rows, path))
            return capture
    return None


def table_capture(table: Table, keep: Keep = None) -> Capture | None:
    """The capture in a table that was read with all its columns, such as a workbook or a data frame."""
    return next((export.read(table, keep) for export in EXPORTS if export.fits(table.sheet.columns)), None)


def read_source_list(path: Path) -> pl.DataFrame | None:
    """Tracking Exposed's list of pages as `schema.SOURCES`, or None for any other file."""
    is_list = suffix_of(path) == ".json" and '"pageurl"' in _head(path).lower()
    return fbtrex.read_pages(path) if is_list else None


def _head(path: Path) -> str:
    with open_bytes(path) as stream:
        return stream.read(HEAD).decode("utf-8-sig", "replace").lstrip()
