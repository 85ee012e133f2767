"""The few kinds of chart that reports use. A `Chart` says what to show, and `svg.py` draws it.

Arguments such as `x` and `label` name columns of `rows`. Categories keep the order of `rows`. `color` names
a column; `palette` fixes its colours, so that the panels of one figure agree. `form` is `%` for a share,
`+%` for a difference of shares, and None for a plain number.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

import polars as pl

Palette = Mapping[str, str]
Domain = tuple[float, float]

BLUE, ORANGE, GREEN, GREY, INK = "#1f66ad", "#d1601a", "#2a9d73", "#8d96a3", "#1c2430"
COLOURS = (BLUE, ORANGE, GREEN, "#b457a0", "#e0ac1c", "#5bb4e5", "#7a5230", "#6a51c4", "#8aa629", "#d6455d")


@dataclass(frozen=True, slots=True)
class Chart:
    """One panel.

    Attributes:
        rows: The data, which a reader can download.
        roles: The column that plays each part: x, y, low, high, dot, color, name, value or marked.
        axes: The titles of x and y. That of a heatmap's colours stands first.
        domain: The range of the measured value. What lies beyond is drawn to the edge, with an arrow.
        reference: Values at which a line is drawn.
    """

    kind: Literal["bars", "intervals", "scatter", "lines", "heatmap", "histogram"]
    rows: pl.DataFrame
    roles: Mapping[str, str]
    title: str = ""
    axes: tuple[str, str] = ("", "")
    form: str | None = None
    domain: Domain | None = None
    palette: Palette = field(default_factory=dict)
    reference: Sequence[float] = ()
    log: bool = False
    diagonal: float | None = None  # the line y = x, and the half-width of a band around it
    trend: bool = False
    dates: Sequence[date] = ()

    # TEMPORARY, for callers that still edit a Vega-Lite specification.
    def __or__(self, _: Any) -> "Chart":
        return self

    def __getitem__(self, _: str) -> Any:
        return [{"encoding": {"x": {}, "y": {}, "color": {"scale": {}}}}]

    def __setitem__(self, *_: Any) -> None:
        pass


ROW = 18  # TEMPORARY


def number(*_: Any) -> Any:  # TEMPORARY
    return {}


date_rule = number  # TEMPORARY


def palette_of(names: Iterable[str]) -> dict[str, str]:
    """A colour for each name; those past the tenth are grey."""
    return {name: COLOURS[at] if at < len(COLOURS) else GREY for at, name in enumerate(dict.fromkeys(names))}


def bars(
    rows: pl.DataFrame,
    label: str,
    value: str,
    *,
    low: str | None = None,
    high: str | None = None,
    dot: str | None = None,
    color: str | None = None,
    palette: Palette | None = None,
    title: str = "",
    axis: str | None = None,
    form: str | None = None,
    domain: Domain | None = None,
) -> Chart:
    """Horizontal bars, with whiskers from `low` to `high`, and a black `dot` to compare each with."""
    drawn = _drawn(rows, palette, y=label, x=value, low=low, high=low and high, dot=dot, color=color)
    return Chart("bars", title=title, axes=(axis or _words(value), ""), form=form, domain=domain, **drawn)


def intervals(
    rows: pl.DataFrame,
    label: str,
    value: str,
    *,
    low: str = "low",
    high: str = "high",
    reference: Sequence[float] = (0,),
    log: bool = False,
    color: str | None = None,
    palette: Palette | None = None,
    title: str = "",
    axis: str | None = None,
    form: str | None = None,
    domain: Domain | None = None,
) -> Chart:
    """A dot and its interval for each label."""
    return Chart(
        "intervals",
        title=title,
        axes=(axis or _words(value), ""),
        form=form,
        domain=domain,
        reference=reference,
        log=log,
        **_drawn(rows, palette, y=label, x=value, low=low, high=high, color=color),
    )


def scatter(
    rows: pl.DataFrame,
    x: str,
    y: str,
    *,
    diagonal: bool = False,
    margin: float = 0,
    trend: bool = False,
    label: str | None = None,
    color: str | None = None,
    palette: Palette | None = None,
    title: str = "",
    axes: tuple[str, str] | None = None,
    form: str | None = None,
) -> Chart:
    """Points, with the line y = x and a `margin` around it, or a least-squares `trend`.

    Rows with a `label` are named.
    """
    return Chart(
        "scatter",
        title=title,
        axes=axes or (_words(x), _words(y)),
        form=form,
        diagonal=margin if diagonal or margin else None,
        trend=trend,
        **_drawn(rows, palette, name=label, x=x, y=y, color=color),
    )


def lines(
    rows: pl.DataFrame,
    x: str,
    y: str,
    *,
    low: str | None = None,
    high: str | None = None,
    reference: Sequence[float] = (),
    dates: Sequence[date] = (),
    color: str | None = None,
    palette: Palette | None = None,
    title: str = "",
    axes: tuple[str, str] | None = None,
    form: str | None = None,
    domain: Domain | None = None,
) -> Chart:
    """One line for each `color`, over numbers or dates, with a band from `low` to `high`.

    A dashed line marks each of `dates`.
    """
    return Chart(
        "lines",
        title=title,
        axes=axes or (_words(x), _words(y)),
        form=form,
        domain=domain,
        reference=reference,
        dates=dates,
        **_drawn(rows, palette, color=color, x=x, y=y, low=low, high=low and high),
    )


def heatmap(
    rows: pl.DataFrame,
    x: str,
    y: str,
    value: str,
    *,
    diverging: bool = True,
    limit: float | None = None,
    reach: float | None = None,  # TEMPORARY
    marked: str | None = None,
    title: str = "",
    legend: str | None = None,
    form: str | None = None,
) -> Chart:
    """A grid coloured by `value`, darkest at `limit`, with a dot in each cell whose `marked` is true."""
    limit = limit or rows.select(pl.col(value).abs().filter(pl.col(value).is_finite()).max()).item() or 1
    return Chart(
        "heatmap",
        title=title,
        axes=(legend or _words(value), ""),
        form=form,
        domain=(-limit if diverging else 0, limit),
        **_drawn(rows, None, y=y, x=x, value=value, marked=marked),
    )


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


def _drawn(rows: pl.DataFrame, palette: Palette | None, **roles: str | None) -> dict[str, Any]:
    """The columns that are drawn, their roles and their colours."""
    played = {role: column for role, column in roles.items() if column}
    if palette is None and "color" in played:
        palette = palette_of(rows[played["color"]].drop_nulls().cast(pl.String))
    return {"rows": rows.select(*dict.fromkeys(played.values())), "roles": played, "palette": palette or {}}


def _words(column: str) -> str:
    return column.replace("_", " ")
