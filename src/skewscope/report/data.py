"""A report for other programs: JSON and xlsx, each with every row."""

import io
import json
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import polars.selectors as cs

from skewscope.report.glossary import references
from skewscope.report.parts import Content
from skewscope.tables.files import REPORT_MARK
from skewscope.text import flatten

SHEET_ROWS = 1_048_575  # Excel's limit, less the header
_FORMULA = r"^[=+@\t\r-]"
CELLS_HELD = 500_000  # about 100 MB in memory


def render_json(report: Content) -> bytes:
    """Strict JSON: polars writes NaN and infinity as null."""
    out = io.BytesIO()
    out.write(b'{"tables": {')
    for index, (name, table) in enumerate(report.tables.items()):
        out.write(f"{', ' if index else ''}{json.dumps(name)}: ".encode())
        _times_as_text(table).write_json(out)
    rest = {
        "findings": [{"code": finding.code, "text": finding.text} for finding in report.findings],
        "warnings": report.warnings,
        "provenance": report.provenance | ({"notes": report.notes} if report.notes else {}),
    }
    out.write(b"}, " + json.dumps(rest, allow_nan=False, default=str).encode()[1:])
    return out.getvalue()


def render_csv(table: pl.DataFrame) -> bytes:
    """With the mark by which Excel knows UTF-8. Text that a spreadsheet would run gets an apostrophe before it."""
    flat = table.with_columns(
        cs.list().cast(pl.List(pl.String)).list.join(", "), cs.duration().dt.total_seconds()
    )
    texts = (cs.string(include_categorical=True) | cs.enum()).cast(pl.String)
    flat = flat.with_columns(texts.str.replace(_FORMULA, "'$0"))
    flat = flat.rename(lambda name: re.sub(_FORMULA, r"'\g<0>", name))
    return _times_as_text(flat).write_csv().encode("utf-8-sig")


def render_workbook(report: Content) -> bytes:
    """One sheet of sentences, one for each table, and one of provenance. Text is never a formula or a link."""
    sentences = [
        *(("summary", line) for line in report.summary),
        *((finding.code, finding.text) for finding in report.findings),
        *(("warning", line) for line in report.warnings),
        *(("method", line) for line in report.method + report.notes),
        *(("reference", line) for line in references(report)),
    ]
    sheets = [("report", pl.DataFrame(sentences, schema=["kind", "text"], orient="row"))]
    for name, table in report.tables.items():
        parts = range(0, max(table.height, 1), SHEET_ROWS)
        sheets += [
            (f"{name[:26]} {n + 1}" if n else name[:31], table.slice(at, SHEET_ROWS))
            for n, at in enumerate(parts)
        ]
    sheets.append(
        ("provenance", pl.DataFrame(flatten(report.provenance), schema=["key", "value"], orient="row"))
    )

    out = io.BytesIO()
    with _workbook(out, sum(table.height * table.width for _, table in sheets)) as workbook:
        bold = workbook.add_format({"bold": True})
        for name, table in sheets:
            sheet = workbook.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for at, column in enumerate(table.iter_columns()):
                sheet.set_column(
                    at, at, 110 if column.name == "text" else 24 if column.dtype == pl.String else 13
                )
                sheet.write_string(0, at, column.name, bold)
            for line, row in enumerate(_times_as_text(table).iter_rows(), start=1):
                for at, value in enumerate(row):
                    _write_cell(sheet, line, at, value)
    with zipfile.ZipFile(out, "a") as archive:
        archive.comment = REPORT_MARK
    return out.getvalue()


@contextmanager
def _workbook(out: io.BytesIO, cells: int) -> Iterator[Any]:
    """A large workbook passes through temporary files, where the disk may run out."""
    import xlsxwriter

    with TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch} if cells > CELLS_HELD else {"in_memory": True}
        workbook = xlsxwriter.Workbook(out, options)
        yield workbook
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def _write_cell(sheet: Any, line: int, at: int, value: Any) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(line, at, value)
    elif isinstance(value, int | float) and math.isfinite(value):
        sheet.write_number(line, at, value)
    elif value is not None:
        sheet.write_string(line, at, ", ".join(map(str, value)) if isinstance(value, list) else str(value))


def _times_as_text(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns((cs.datetime() | cs.date()).dt.to_string("iso:strict"))
