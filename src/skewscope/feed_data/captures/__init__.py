"""Files that other tools saved. A format is a module in `DOCUMENTS`, or an `Export` in `EXPORTS`."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.feed_data.captures import (
    content_library,
    crowdtangle,
    fbtrex,
    graph_api,
    har,
    reply,
    yttrex,
    zeeschuimer,
)
from skewscope.feed_data.captures.capture import Capture, Export, Keep, head_of
from skewscope.options import DateOrder
from skewscope.tables.files import Problem, suffix_of
from skewscope.tables.read import Table, read_table
from skewscope.tables.sheet import key

__all__ = ["Capture", "Problem", "lists_posts", "read_capture", "read_source_list", "table_capture"]

DOCUMENTS = (har, zeeschuimer, reply, graph_api, yttrex)
EXPORTS = (fbtrex.EXPORT, yttrex.EXPORT, crowdtangle.EXPORT, content_library.EXPORT, zeeschuimer.EXPORT)
TABLE_HEAD = 16_000  # characters that hold a table's header
_BINARY = (".parquet", ".xlsx", ".xlsm")


def read_capture(
    path: Path, *, date_order: DateOrder | None = None, timezone: str | None = None, keep: Keep = None
) -> Capture | None:
    """Read a capture, or return None after a look at the file's head if it is no known one.

    `keep` names the columns that are wanted, so that a reader may skip the others.
    """
    if suffix_of(path) in _BINARY:
        return None
    head = head_of(path)
    if document := _document(head, path):
        found: Capture = document.read(path, keep)
        return found
    for export in _likely_exports(head):
        table = _table(path, export, date_order=date_order, timezone=timezone)
        if export.fits(table.sheet.columns):
            capture = export.read(table, keep)
            if export.with_texts and (keep is None or "text" in keep):
                return replace(capture, rows=export.with_texts(capture.rows, path))
            return capture
    return None


def lists_posts(path: Path) -> bool:
    """Whether a file is a capture of what sources published, rather than of what a feed showed."""
    if suffix_of(path) in _BINARY:
        return False
    head = head_of(path)
    if document := _document(head, path):
        return document.KIND == "posts"
    return any(
        export.fits(_table(path, export).sheet.columns)
        for export in _likely_exports(head)
        if export.kind == "posts"
    )


def table_capture(table: Table, keep: Keep = None) -> Capture | None:
    """The capture in a table that was read with all its columns, such as a workbook or a data frame."""
    return next((export.read(table, keep) for export in EXPORTS if export.fits(table.sheet.columns)), None)


def read_source_list(path: Path) -> pl.DataFrame | None:
    """Tracking Exposed's list of pages as `schema.SOURCES`, or None for any other file."""
    is_list = suffix_of(path) == ".json" and '"pageurl"' in head_of(path).lower()
    return fbtrex.read_pages(path) if is_list else None


def _document(head: str, path: Path) -> Any:
    if suffix_of(path) in (".csv", ".tsv"):
        return None
    return next((document for document in DOCUMENTS if document.recognises(head, path)), None)


def _likely_exports(head: str) -> list[Export]:
    words = key(head[:TABLE_HEAD].replace("\0", ""))  # UTF-16 pads each letter of a header with a zero
    return [export for export in EXPORTS if export.may_be_in(words)]


def _table(path: Path, export: Export, **when: Any) -> Table:
    return read_table(path, role=export.kind, expect=chain(*export.columns.values()), tolerant=True, **when)
