"""A report, or an error, in the terminal."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skewscope.report import Report
from skewscope.report.parts import printable
from skewscope.text import count

if TYPE_CHECKING:
    import polars as pl
    from rich.console import Console

FINDINGS, WARNINGS, ROWS = 8, 8, 15  # so that the answer stays on the screen
WHOLE_KEY = 200


def show_error(message: str) -> None:
    from rich.console import Console
    from rich.text import Text

    Console(stderr=True).print(Text.assemble(("Error: ", "bold red"), printable(message)), soft_wrap=True)


def show_report(report: Report, saved: Sequence[Path]) -> None:
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, 120)
    console.print(printable(report.title), style="bold", soft_wrap=True)
    for line in report.summary:
        console.print(printable(line), soft_wrap=not console.is_terminal)
    for name, table in list(report.tables.items())[:1]:
        if 0 < table.height <= ROWS:
            _show_table(console, name, table, report.units.get(name, {}))
    _show_list(console, "finding", [finding.text for finding in report.findings], FINDINGS, "blue")
    _show_list(console, "warning", report.warnings, WARNINGS, "yellow")
    for at, line in enumerate(report.notes):
        console.print("\n" * (not at) + printable(line), style="dim", soft_wrap=not console.is_terminal)
    if saved:
        console.print(f"\nSaved {', '.join(map(str, saved))}", style="green", soft_wrap=True)
    elif report.figures:
        console.print(
            "\nFor charts and every table, add --out report.html (or .xlsx, .json, .md).", style="dim"
        )


def show_key(report: Report, *, stderr: bool = False) -> None:
    """It is written nowhere else. Of a large community, only those who stand in the tables are listed."""
    import polars.selectors as cs

    key = report.pseudonyms()
    if len(key) > WHOLE_KEY:
        texts = [column.unique() for table in report.tables.values() for column in table.select(cs.string())]
        named = {name.rpartition(" (")[0] or name for column in texts for name in column.drop_nulls()}
        key = {name: key[name] for name in key if name in named}
    if pairs := ", ".join(
        f"{pseudonym} = {name}"
        for name, pseudonym in sorted(key.items(), key=lambda pair: pair[1])
        if name != pseudonym
    ):
        text = f"Viewers have pseudonyms there (--real-names keeps their names). The key: {pairs}"
        print(printable(text), file=sys.stderr if stderr else sys.stdout)


def _show_list(console: Console, noun: str, lines: Sequence[str], limit: int, colour: str) -> None:
    from rich.table import Table

    if not lines:
        return
    console.print(f"\n{count(len(lines), noun)}", style=f"bold {colour}")
    shown = [printable(line) for line in lines[:limit]]
    shown += [f"and {len(lines) - limit:,} more in the report"] if len(lines) > limit else []
    if not console.is_terminal:
        console.print("\n".join(f"- {line}" for line in shown), soft_wrap=True)
        return
    grid = Table.grid(padding=(0, 1))
    for line in shown:
        grid.add_row("•", line)
    console.print(grid)


def _show_table(console: Console, name: str, table: pl.DataFrame, units: Mapping[str, Any]) -> None:
    """Show as much of a small table as fits: a folded one is worse than part of one."""
    from rich import box
    from rich.cells import cell_len
    from rich.table import Table

    from skewscope.report.tables import written

    headed = written(table, units)
    cells = {column: list(map(printable, texts)) for column, texts in headed.items() if any(texts)}
    widths = {column: max(map(cell_len, [column, *values])) + 2 for column, values in cells.items()}
    numeric = {column for column, kind in zip(headed, table.dtypes, strict=True) if kind.is_numeric()}
    alike = [column for column, values in cells.items() if len(set(values)) == 1 < len(values)]
    first, *rest = [column for column in cells if column != "verdict"] or [""]
    for column in dict.fromkeys(
        [*(column for column in alike if column in rest and column not in numeric), *reversed(rest)]
    ):
        if sum(widths.values()) > console.width:
            del widths[column]
    if sum(widths.values()) > console.width or first not in widths:
        return
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for column in widths:
        grid.add_column(printable(column), justify="right" if column in numeric else "left")
    for row in zip(*(cells[column] for column in widths), strict=True):
        grid.add_row(*row)
    console.print(f"\n{name}" + (" (some columns)" if len(widths) < len(cells) else ""), style="bold")
    console.print(grid)
