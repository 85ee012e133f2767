"""Excel workbooks."""

import io
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import cast

import fastexcel
import polars as pl
from xlsxwriter.utility import xl_cell_to_rowcol

from skewscope.errors import InputError
from skewscope.tables.files import check_zip, read_bytes, stem_of
from skewscope.tables.sheet import HEAD_ROWS, Sheet, Wanted, column_names, filled, find_header, key
from skewscope.text import listing

# A sheet is loaded as the whole rectangle up to its farthest cell, at some 50 bytes for each empty one.
MOST_EMPTY_CELLS = 20_000_000


def read_workbook(path: Path, wanted: Wanted) -> list[Sheet]:
    """The sheet that has most of the expected columns, and every other sheet with much the same header."""
    content = read_bytes(path)
    check_zip(path, content)
    _check_extent(path, content)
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


def _check_extent(path: Path, content: bytes) -> None:
    """Refuse a sheet in which a stray cell lies far from the table."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if "worksheets/" not in name or not name.endswith(".xml"):
                continue
            xml = pl.Series([archive.read(name).decode(errors="replace")])
            tags = xml.str.extract_all(r"<(?:\w+:)?c [^>]*[^/]>\s*<[^/]").explode()
            cells = tags.str.extract_groups(r"""\br=["'](?<column>[A-Z]+)(?<row>[0-9]+)""").struct.unnest()
            columns = {
                name: xl_cell_to_rowcol(f"{name}1")[1] + 1 for name in cells["column"].drop_nulls().unique()
            }
            if not columns:
                continue
            last = max(columns, key=columns.__getitem__)
            rows = cast(float, cells["row"].cast(pl.Float64).max())
            if columns[last] * rows - cells.height > MOST_EMPTY_CELLS:
                raise InputError(
                    f"{path} reaches to the cell {last}{rows:.0f}, and is empty in more than the limit of "
                    f"{MOST_EMPTY_CELLS:,} cells. Delete the stray cells far from the table, or save it as CSV."
                )


def _alike(names: list[str], best: list[str], wanted: Wanted) -> bool:
    """Each volunteer keeps a sheet, and one adds a column of notes or calls another by a word of their own."""
    one, other = set(map(key, names)), set(map(key, best))
    expected = wanted.matches(names) >= max(3, wanted.matches(best) - 1)
    return one == other or (expected and 2 * len(one & other) > len(one | other))


def _header(path: Path, grid: pl.DataFrame, wanted: Wanted) -> tuple[int, list[str]]:
    """The index of the first row of data, and the names of the columns."""
    head = grid.head(HEAD_ROWS).rows()
    first, named = find_header(head, wanted)
    return first + named, column_names(head[first] if named else [None] * grid.width, str(path))


def _sheet(name: str, stem: str, grid: pl.DataFrame, start: int, names: list[str], wanted: Wanted) -> Sheet:
    frame = grid.slice(start).rename(dict(zip(grid.columns, names, strict=True)))
    kept, head = frame[wanted.columns(names)], frame.head(HEAD_ROWS)
    return Sheet(
        name, stem, names, kept, lambda row: f"{name}, row {start + row + 1}", decimal=".", head=head.clone
    )
