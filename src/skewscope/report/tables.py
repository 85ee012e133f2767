"""A report's tables as people read them: in the units of the sentences, and cut to what a page can hold."""

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from skewscope.report.parts import Content, Finding
from skewscope.stats.verdicts import CANNOT_TELL, NO_MATERIAL_DIFFERENCE
from skewscope.text import cell, percent, points

Units = Mapping[str, str | pl.Expr]

_WRITERS: dict[str | None, Callable[[float], str]] = {
    "share": percent,
    "points": points,
    "ratio": lambda ratio: f"{ratio:,.2f}" if ratio >= 0.1 or ratio == 0 else f"{ratio:.2g}",
    "p": lambda p: f"{p:.3f}" if p >= 0.001 else "< 0.001",
}
_BY_NAME = {
    "share": r"(\w+_)?share|share_\w+|(\w+_)?visibility",
    "ratio": r"lift|(\w+_)?ratio",
    "p": r"p|p_\w+",
}


@dataclass(frozen=True, slots=True)
class Excerpt:
    """The rows of a table that a page holds, in the table's order."""

    name: str
    rows: pl.DataFrame
    total: int
    units: Units
    behind: dict[int, list[int]]  # for each finding's place in the report, its places in `rows`

    def cells(self) -> dict[str, list[str]]:
        return written(self.rows, self.units)


def written(table: pl.DataFrame, units: Units) -> dict[str, list[str]]:
    """Each column's heading and cells."""
    columns, decimals = {}, _decimals(table)
    for name, unit in _units_of(table, units).items():
        values = table[name].to_list()
        if isinstance(unit, pl.Expr):
            by_row = table.with_columns(unit.alias(name))[name]
            columns[name] = [
                _number(value, one, decimals, " points") for value, one in zip(values, by_row, strict=True)
            ]
        elif table[name].dtype.is_nested():
            columns[name] = list(map(cell, values))
        else:
            texts = {value: _number(value, unit, decimals) for value in set(values)}
            columns[f"{name} (points)" if unit == "points" else name] = [texts[value] for value in values]
    return columns


def excerpts(report: Content, most_rows: int, most_cells: float = math.inf) -> list[Excerpt]:
    """Each table, cut to `most_rows`. The largest share what the others leave of `most_cells`."""
    limits, left = {}, most_cells
    tables = {name: table for name, table in report.tables.items() if table.width}
    for at, (name, table) in enumerate(sorted(tables.items(), key=lambda pair: math.prod(pair[1].shape))):
        limits[name] = int(min(table.height, most_rows, left / (len(tables) - at) / table.width))
        left -= limits[name] * table.width
    return [_excerpt(report, name, limits[name]) for name in tables]


def _excerpt(report: Content, name: str, limit: int) -> Excerpt:
    """Every row behind a finding; then those with a verdict, those of all viewers together, and the first."""
    table = report.tables[name]
    behind = _rows_behind(table, name, report.findings)
    needed = sorted({row for rows in behind.values() for row in rows})
    place = pl.int_range(pl.len())
    ranks = [~place.is_in(needed)]
    if "verdict" in table.columns:
        ranks.append(
            pl.col("verdict").cast(pl.String).fill_null("").is_in([CANNOT_TELL, NO_MATERIAL_DIFFERENCE, ""])
        )
    if "viewer" in table.columns:
        ranks.append(pl.col("viewer").is_not_null())
    kept = table.select(place.sort_by(*ranks, place).head(max(limit, len(needed))).sort()).to_series()
    places = {row: at for at, row in enumerate(kept)}
    behind = {finding: [places[row] for row in rows] for finding, rows in behind.items()}
    return Excerpt(name, table[kept], table.height, report.units.get(name, {}), behind)


def _rows_behind(table: pl.DataFrame, name: str, findings: Sequence[Finding]) -> dict[int, list[int]]:
    indexes: dict[tuple[str, ...], dict[tuple[Any, ...], list[int]]] = {}
    behind = {}
    for at, finding in enumerate(findings):
        if finding.table != name:
            continue
        if (columns := tuple(finding.rows)) not in indexes:
            keys = table.select(columns).iter_rows() if columns else itertools.repeat((), table.height)
            indexes[columns] = {}
            for row, key in enumerate(keys):
                indexes[columns].setdefault(key, []).append(row)
        choices = (value if isinstance(value, list | tuple) else [value] for value in finding.rows.values())
        if rows := sorted(
            row for key in itertools.product(*choices) for row in indexes[columns].get(key, ())
        ):
            behind[at] = rows
    return behind


def _units_of(table: pl.DataFrame, given: Units) -> dict[str, str | pl.Expr | None]:
    """Bounds have the unit of their estimate: `ratio_low` that of `ratio`, and `low` that on its left."""
    units: dict[str, str | pl.Expr | None] = {}
    previous = None
    for name, kind in table.schema.items():
        bound = re.fullmatch(r"(?:(.+)_)?(?:low|high)", name)
        if name in given or not kind.is_float():
            units[name] = given.get(name)
        elif bound:
            estimates = (unit for other, unit in units.items() if bound[1] in (other, *other.split("_")))
            units[name] = units.get(bound[1], next(estimates, None)) if bound[1] else previous
        else:
            units[name] = next((unit for unit, names in _BY_NAME.items() if re.fullmatch(names, name)), None)
        previous = units[name] if kind.is_float() else previous
    return units


def _decimals(table: pl.DataFrame) -> int:
    """Of a percentage, where whole ones would make the bounds of a usual interval look alike."""
    if not all(name in table.columns and table[name].dtype.is_float() for name in ("low", "high")):
        return 0
    width = table.select((pl.col("high") - pl.col("low")).fill_nan(None).median()).item()
    return 0 if not width or width >= 0.04 else 1 if width >= 0.004 else 2


def _number(value: Any, unit: str | None, decimals: int, after_points: str = "") -> str:
    if isinstance(value, float) and math.isnan(value):
        return ""
    if unit not in _WRITERS or not isinstance(value, int | float) or math.isinf(value):
        return cell(value)
    if decimals and unit == "share":
        return f"{value:.{decimals}%}"
    text = (
        f"{value * 100:+.{decimals}f}".replace("-", "−")
        if decimals and unit == "points"
        else _WRITERS[unit](value)
    )
    return text + after_points * (unit == "points")
