"""The few kinds of chart that reports use. A `Chart` says what to show, and `svg.py` draws it.

Arguments such as `x` and `value` name columns of `rows`. Categories keep the order of `rows`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, TypedDict, Unpack

import polars as pl

from skewscope.stats.verdicts import CANNOT_TELL, NO_MATERIAL_DIFFERENCE

Palette = Mapping[str, str]
Domain = tuple[float, float]

BLUE, ORANGE, GREEN, GREY, INK = "#1f66ad", "#d1601a", "#2a9d73", "#8d96a3", "#1c2430"
COLOURS = (BLUE, ORANGE, GREEN, "#b457a0", "#e0ac1c", "#5bb4e5", "#7a5230", "#6a51c4", "#8aa629", "#d6455d")


_FORMS = {"share": "%", "points": "+%"}
_ROLES = ("low", "high", "dot", "color", "label", "marked")


class Options(TypedDict, total=False):
    """What any chart may be given. The first six name columns."""

    low: str | None
    high: str | None
    dot: str | None
    color: str | None
    label: str | None
    marked: str | None
    title: str
    axes: tuple[str, str]  # the titles of x and y
    form: str | None  # `%` for a share, `+%` for a difference of shares, in points
    domain: Domain | None  # of the measured value; what lies beyond is drawn to the edge, with an arrow
    palette: Palette | None  # fixes the colours, so that the panels of one figure agree
    reference: Sequence[float]  # values at which a line is drawn
    shaded: Domain | None  # a range of the measured value
    log: bool
    diagonal: bool  # the line y = x
    margin: float  # a band around the diagonal
    trend: bool  # a least-squares line
    dates: Sequence[date]  # each gets a dashed line


@dataclass(frozen=True, slots=True)
class Chart:
    """One panel: its data, the column that plays each role, and its `Options`."""

    kind: str
    rows: pl.DataFrame
    roles: Mapping[str, str]
    title: str = ""
    axes: tuple[str, str] = ("", "")
    form: str | None = None
    domain: Domain | None = None
    palette: Palette = field(default_factory=dict)
    reference: Sequence[float] = ()
    shaded: Domain | None = None
    log: bool = False
    diagonal: bool = False
    margin: float = 0
    trend: bool = False
    dates: Sequence[date] = ()


def palette_of(names: Iterable[str]) -> dict[str, str]:
    """A colour for each name; those past the tenth are grey."""
    return {name: COLOURS[at] if at < len(COLOURS) else GREY for at, name in enumerate(dict.fromkeys(names))}


def bars(rows: pl.DataFrame, name: str, value: str, *, axis: str = "", **options: Unpack[Options]) -> Chart:
    """Horizontal bars, with whiskers from `low` to `high`, and a black `dot` to compare each with."""
    return _chart("bars", rows, {"y": name, "x": value}, {"axes": (axis or _words(value), ""), **options})


def intervals(
    rows: pl.DataFrame, name: str, value: str, *, axis: str = "", **options: Unpack[Options]
) -> Chart:
    """A dot and its interval for each name."""
    usual = {"low": "low", "high": "high", "reference": (0,), "axes": (axis or _words(value), "")}
    return _chart("intervals", rows, {"y": name, "x": value}, usual | options)


def estimates(
    rows: pl.DataFrame,
    name: str,
    value: str,
    *,
    unit: str = "number",
    null: float | None = None,
    margin: Domain | None = None,
    words: tuple[str, str] | None = None,
    axis: str = "",
    **options: Any,
) -> Chart:
    """The chart that leads a report: estimates with their intervals, in the colours of their verdicts.

    Args:
        unit: `ratio`, `points`, `share` or `number`.
        null: Where there is no difference. By default 1 for a ratio, and 0 for points.
        margin: The range of no material difference, which is shaded.
        words: The verdicts for above and below. By default, they are told by where their estimates lie.
        options: Any of `Options`. With `color`, that column gives the colours.
    """
    null = {"ratio": 1, "points": 0}.get(unit) if null is None else null
    usual: Any = {"form": _FORMS.get(unit), "log": unit == "ratio", "shaded": margin}
    usual["reference"] = () if null is None else (null,)
    if "verdict" in rows.columns and not options.get("color"):
        colours = dict(zip(words or (), (BLUE, ORANGE), strict=False))
        for verdict, estimate in rows.select("verdict", value).drop_nulls().iter_rows():
            colours.setdefault(verdict, BLUE if estimate > (null or 0) else ORANGE)
        usual |= {"color": "verdict", "palette": colours | {NO_MATERIAL_DIFFERENCE: GREEN, CANNOT_TELL: GREY}}
    return intervals(rows, name, value, axis=axis, **usual | options)


def scatter(rows: pl.DataFrame, x: str, y: str, **options: Unpack[Options]) -> Chart:
    """Points. Rows with a `label` are named."""
    return _chart("scatter", rows, {"x": x, "y": y}, options)


def lines(rows: pl.DataFrame, x: str, y: str, **options: Unpack[Options]) -> Chart:
    """One line for each `color`, over numbers or dates, with a band from `low` to `high`."""
    return _chart("lines", rows, {"x": x, "y": y}, options)


def heatmap(
    rows: pl.DataFrame,
    x: str,
    y: str,
    value: str,
    *,
    diverging: bool = True,
    limit: float | None = None,
    legend: str = "",
    **options: Unpack[Options],
) -> Chart:
    """A grid coloured by `value`, darkest at `limit`, with a dot in each cell whose `marked` is true."""
    limit = limit or rows.select(pl.col(value).abs().filter(pl.col(value).is_finite()).max()).item() or 1
    scale = {"domain": (-limit if diverging else 0, limit), "axes": (legend or _words(value), "")}
    return _chart("heatmap", rows, {"y": y, "x": x, "value": value}, scale | options)


def histogram(
    values: Sequence[float] | Any,
    *,
    bins: int = 20,
    title: str = "",
    axes: tuple[str, str] = ("value", "count"),
) -> Chart:
    """Counts in equal bins."""
    import numpy as np

    numbers = np.asarray(values, dtype=float)
    counts, edges = np.histogram(numbers[np.isfinite(numbers)], bins)
    rows = pl.DataFrame({"start": edges[:-1], "end": edges[1:], "count": counts})
    return Chart("histogram", rows, {"x": "start", "end": "end", "y": "count"}, title, axes)


def _chart(kind: str, rows: pl.DataFrame, roles: dict[str, str], options: Mapping[str, Any]) -> Chart:
    """Keeps only the columns that are drawn."""
    given = {name: value for name, value in options.items() if value is not None}
    roles |= {role: given.pop(role) for role in _ROLES if role in given}
    given.setdefault("axes", (_words(roles["x"]), _words(roles["y"])))
    if "color" in roles:
        given.setdefault("palette", palette_of(rows[roles["color"]].drop_nulls().cast(pl.String)))
    return Chart(kind, rows.select(*dict.fromkeys(roles.values())), roles, **given)


def _words(column: str) -> str:
    return column.replace("_", " ")
