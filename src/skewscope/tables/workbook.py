"""Excel workbooks."""

from dataclasses import replace
from pathlib import Path

import fastexcel
import polars as pl

from skewscope.errors import InputError
from skewscope.tables.files import check_zip, read_bytes, stem_of
from skewscope.tables.sheet import HEAD_ROWS, Sheet, Wanted, column_names, filled, find_header, key
from skewscope.text import listing


def read_workbook(path: Path, wanted: Wanted) -> list[Sheet]:
    """The sheet that has most of the expected columns, and every other sheet with much the same header."""
    content = read_bytes(path)
    check_zip(path, content)
    try:
        book = fastexcel.read_excel(content)
        grids = {
            title: book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for title in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{path} cannot be read as a workbook: {error}. Save it again as xlsx or CSV."
        ) from error
    grids = {title: grid for title, grid in grids.items() if any(map(filled, grid.head(HEAD_ROWS).rows()))}
    if not grids:
        raise InputError(f"{path} is empty. It needs a header and at least one row.")
    headers = {title: _header(path, grid, wanted) for title, grid in grids.items()}
    best = max((names for _, names in headers.values()), key=wanted.matches)
    chosen = [title for title, (_, names) in headers.items() if _alike(names, best, wanted)]
    passed = [title for title in grids if title not in chosen]
    notes = (
        [f"Sheets of {path.name} that have other columns were not read: {listing(passed)}."] if passed else []
    )
    sheets = [
        _sheet(
            f"{path}, sheet {title}",
            title if len(chosen) > 1 else stem_of(path),
            grids[title],
            *headers[title],
            wanted,
        )
        for title in chosen
    ]
    return [replace(sheet, notes=notes) for sheet in sheets]


def _alike(names: list[str], best: list[str], wanted: Wanted) -> bool:
    """Each volunteer keeps a sheet, and one adds a column of notes or calls another by a word of their own."""
    own, other = set(map(key, names)), set(map(key, best))
    expected = wanted.matches(names) >= max(3, wanted.matches(best) - 1)
    return own == other or (expected and 2 * len(own & other) > len(own | other))


def _header(path: Path, grid: pl.DataFrame, wanted: Wanted) -> tuple[int, list[str]]:
    """The index of the first row of data, and the names of the columns."""
    head = grid.head(HEAD_ROWS).rows()
    first, named = find_header(head, wanted)
    return first + named, column_names(head[first] if named else [None] * grid.width, str(path))


def _sheet(name: str, stem: str, grid: pl.DataFrame, start: int, names: list[str], wanted: Wanted) -> Sheet:
    frame = grid.slice(start).rename(dict(zip(grid.columns, names, strict=True)))[wanted.columns(names)]
    return Sheet(name, stem, names, frame, lambda row: f"{name}, row {start + row + 1}", decimal=".")
