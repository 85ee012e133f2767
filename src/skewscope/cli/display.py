"""A report, or an error, in the terminal."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from skewscope.report import Report
from skewscope.report.wording import cell, count

if TYPE_CHECKING:
    import polars as pl
    from rich.console import Console

FINDINGS, WARNINGS, ROWS = 8, 8, 15


def show_error(message: str) -> None:
    from rich.console import Console
    from rich.text import Text

    Console(stderr=True).print(Text.assemble(("Error: ", "bold red"), _safe(message)), soft_wrap=True)


def show_report(report: Report, saved: Sequence[Path]) -> None:
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, 120)
    console.print(_safe(report.title), style="bold", soft_wrap=True)
    for line in report.summary:
        console.print(_safe(line), soft_wrap=not console.is_terminal)
    for name, table in list(report.tables.items())[:1]:
        if 0 < table.height <= ROWS:
            _show_table(console, name, table)
    _show_list(console, "finding", [finding.text for finding in report.findings], FINDINGS, "blue")
    _show_list(console, "warning", report.warnings, WARNINGS, "yellow")
    if saved:
        console.print(f"\nSaved {', '.join(map(str, saved))}", style="green", soft_wrap=True)
    elif report.figures:
        console.print(
            "\nFor charts and every table, add --out report.html (or .xlsx, .json, .md).", style="dim"
        )


def _show_list(console: Console, noun: str, lines: Sequence[str], limit: int, colour: str) -> None:
    from rich.table import Table

    if not lines:
        return
    console.print(f"\n{count(len(lines), noun)}", style=f"bold {colour}")
    shown = [_safe(line) for line in lines[:limit]]
    shown += [f"and {len(lines) - limit:,} more in the report"] if len(lines) > limit else []
    if not console.is_terminal:
        console.print("\n".join(f"- {line}" for line in shown), soft_wrap=True)
        return
    grid = Table.grid(padding=(0, 1))
    for line in shown:
        grid.add_row("•", line)
    console.print(grid)


def _show_table(console: Console, name: str, table: pl.DataFrame) -> None:
    """Show a small table, if it fits: a folded one is worse than none."""
    from rich import box
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for column, kind in table.schema.items():
        grid.add_column(_safe(column), justify="right" if kind.is_numeric() else "left", no_wrap=True)
    for row in table.iter_rows():
        grid.add_row(*(_safe(cell(value)) for value in row))
    if console.measure(grid, options=console.options.update_width(10_000)).maximum <= console.width:
        console.print(f"\n{name}", style="bold")
        console.print(grid)


def _safe(text: str) -> str:
    """A name from the data must not be able to send the terminal a command."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
