"""Write a table that people open in a spreadsheet, and that skewscope reads again."""

from pathlib import Path

import polars as pl

from skewscope.errors import InputError
from skewscope.options import PathLike
from skewscope.saving import check_folder, replacing
from skewscope.tables.cells import guarded

SUFFIXES = (".csv", ".xlsx", ".parquet")
SHEET_ROWS = 1_048_575  # below its header
LONGEST_CELL = 32_767  # in a workbook


def destination(path: PathLike) -> Path:
    """Checked before the work, which may take hours."""
    target = Path(path)
    if target.suffix.lower() not in SUFFIXES:
        raise InputError(f"--save takes a file that ends in {', '.join(SUFFIXES)}, and was given {target}.")
    check_folder(target)
    return target


def write_table(table: pl.DataFrame, target: Path) -> None:
    try:
        with replacing(target) as draft, draft.open("wb") as file:
            match target.suffix.lower():
                case ".parquet":
                    table.write_parquet(file)
                case ".xlsx":
                    file.write(_workbook(table))
                case _:
                    # An id such as YouTube's -x3_a can run nothing, and other programs must still match it.
                    plain = pl.col("post").str.replace(r"^'(-[\w-]+)$", "$1")
                    # Without the mark, Excel takes UTF-8 for a code page.
                    guarded(table).with_columns(plain).write_csv(file, include_bom="text" in table)
    except OSError as error:
        raise InputError(f"Cannot save {target}: {error.strerror or error}.") from None


def _workbook(table: pl.DataFrame) -> bytes:
    import io

    import xlsxwriter

    if table.height > SHEET_ROWS:
        raise InputError(
            f"A workbook holds {SHEET_ROWS:,} rows, and these are {table.height:,}. Save them as CSV."
        )
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as workbook:
        sheet, text = (
            workbook.add_worksheet(),
            workbook.add_format({"num_format": "@", "text_wrap": True, "valign": "top"}),
        )
        sheet.freeze_panes(1, 0)
        for at, column in enumerate(table):
            sheet.set_column(
                at,
                at,
                {"text": 70, "link": 35}.get(column.name, 16),
                text if column.dtype == pl.String else None,
            )
            sheet.write_string(0, at, column.name)
            for row, value in enumerate(column, 1):
                if isinstance(value, str):
                    sheet.write_string(row, at, value[:LONGEST_CELL])
                elif value is not None:
                    sheet.write_number(row, at, value)
    return content.getvalue()
