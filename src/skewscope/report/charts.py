"""The few kinds of chart that reports use, as Vega-Lite specifications in one style.

Arguments such as `x` and `label` name columns of `rows`. A panel is narrow enough for a phone.
Categories keep the order of `rows`. `color` names a column; `palette` fixes its colours, so that the
panels of one figure agree.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

import polars as pl
import polars.selectors as cs

Chart = dict[str, Any]
Palette = Mapping[str, str]
Domain = tuple[float, float]

BLUE, ORANGE, GREY, INK = "#1f66ad", "#d1601a", "#8d96a3", "#1c2430"
COLOURS = (
    BLUE,
    ORANGE,
    "#2a9d73",
    "#b457a0",
    "#e0ac1c",
    "#5bb4e5",
    "#7a5230",
    "#6a51c4",
    "#8aa629",
    "#d6455d",
)
WIDTH, HEIGHT, ROW = 280, 200, 18

_STYLE = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "mark": {"color": BLUE},
    "range": {"category": list(COLOURS)},
    "title": {"anchor": "start", "fontSize": 13, "color": INK, "limit": 380},
    "axis": {
        "labelFontSize": 11,
        "titleFontSize": 11,
        "titleFontWeight": "normal",
        "labelColor": INK,
        "gridColor": "#eceef2",
        "domainColor": GREY,
        "labelLimit": 150,
        "labelSeparation": 4,
        "tickCount": 5,
    },
    "axisBand": {"ticks": False, "domain": False, "labelPadding": 6},
    "legend": {"orient": "bottom", "labelFontSize": 11, "columns": 3, "labelLimit": 120, "symbolOpacity": 1},
}


def palette_of(names: Iterable[str]) -> dict[str, str]:
    """A colour for each name; those past the tenth are grey."""
    return {name: COLOURS[at] if at < len(COLOURS) else GREY for at, name in enumerate(dict.fromkeys(names))}


def chart(rows: pl.DataFrame, layers: Sequence[Chart], *, title: str = "", **size: Any) -> Chart:
    """Any layers over `rows`, in the common style. `size` may set `width` and `height`."""
    rows = rows.with_columns(
        pl.when(cs.float().is_finite()).then(cs.float()).name.keep(),
        (cs.datetime() | cs.date()).dt.to_string("iso:strict"),
    )
    return {
        "data": {"values": rows.to_dicts()},
        "layer": list(layers),
        **({"title": title} if title else {}),
        "config": _STYLE,
        "width": WIDTH,
        "height": HEIGHT,
        **size,
    }


def number(
    name: str, title: str | None = None, form: str | None = None, domain: Domain | None = None
) -> Chart:
    """A numeric axis. `form` is a d3 format, such as `%` or `+.0%`."""
    scale = {"domain": list(domain)} if domain else {}
    axis = {"format": form} if form else {}
    return {"field": _field(name), "type": "quantitative", "title": title, "axis": axis, "scale": scale}


def category(name: str) -> Chart:
    """An axis of names, in the order of the rows."""
    return {"field": _field(name), "type": "nominal", "title": None, "sort": None}


def colour(name: str | None, palette: Palette | None = None) -> Chart:
    """The encoding that colours marks by the column `name`, if there is one."""
    scale = {"domain": list(palette), "range": list(palette.values())} if palette else {}
    return {"color": category(name) | {"scale": scale}} if name else {}


def rule(**at: float) -> Chart:
    """A reference line at `x=` or `y=`."""
    encoding = {axis: {"datum": value, "type": "quantitative"} for axis, value in at.items()}
    return {
        "data": {"values": [{}]},
        "mark": {"type": "rule", "color": INK, "strokeWidth": 0.8},
        "encoding": encoding,
    }


def date_rule(day: date) -> Chart:
    """A dashed line at a date."""
    mark = {"type": "rule", "color": ORANGE, "strokeDash": [4, 3], "strokeWidth": 1.5}
    return {
        "data": {"values": [{"day": day.isoformat()}]},
        "mark": mark,
        "encoding": {"x": {"field": "day", "type": "temporal"}},
    }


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
    y = {"y": category(label)}
    layers = [
        {"mark": "bar", "encoding": {**y, "x": number(value, axis, form, domain), **colour(color, palette)}}
    ]
    if low and high:
        span = {"x": number(low, axis, form, domain), "x2": {"field": _field(high)}}
        layers.append({"mark": {"type": "rule", "color": INK}, "encoding": y | span})
    if dot:
        mark = {"type": "circle", "color": INK, "opacity": 1, "size": 40}
        layers.append({"mark": mark, "encoding": {**y, "x": number(dot, axis, form, domain)}})
    return chart(rows, layers, title=title, width=WIDTH - 70, height={"step": ROW})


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
    """A dot and its interval for each label. With a `domain`, what lies beyond it is drawn to its edge."""
    if domain:
        rows = rows.with_columns(pl.col(*{value, low, high}).cast(pl.Float64).clip(*domain))
    shared = {"y": category(label), **colour(color, palette)}
    x, start = number(value, axis, form, domain), number(low, axis, form, domain)
    if log:
        x["scale"]["type"] = start["scale"]["type"] = "log"
    layers = [
        {
            "mark": {"type": "rule", "strokeWidth": 2},
            "encoding": {**shared, "x": start, "x2": {"field": _field(high)}},
        },
        {"mark": {"type": "circle", "opacity": 1, "size": 60}, "encoding": {**shared, "x": x}},
        *(rule(x=at) for at in reference),
    ]
    return chart(rows, layers, title=title, width=WIDTH - 70, height={"step": ROW})


def scatter(
    rows: pl.DataFrame,
    x: str,
    y: str,
    *,
    diagonal: bool = False,
    trend: bool = False,
    label: str | None = None,
    color: str | None = None,
    palette: Palette | None = None,
    title: str = "",
    axes: tuple[str, str] | None = None,
    form: str | None = None,
) -> Chart:
    """Points, with the line y = x or a least-squares `trend`. Rows with a `label` are named."""
    x_title, y_title = axes or (x, y)
    place = {"x": number(x, x_title, form), "y": number(y, y_title, form)}
    line = {"type": "line", "color": GREY, "strokeDash": [4, 3], "strokeWidth": 1}
    layers: list[Chart] = []
    if diagonal and rows.height:
        values = pl.concat([rows[x].cast(pl.Float64), rows[y].cast(pl.Float64)])
        values = values.filter(values.is_finite())
        ends = [{x: end, y: end} for end in (values.min(), values.max())]
        layers.append({"data": {"values": ends}, "mark": line, "encoding": place})
    if trend:
        layers.append(
            {"transform": [{"regression": _field(y), "on": _field(x)}], "mark": line, "encoding": place}
        )
    layers.append(
        {"mark": {"type": "circle", "size": 36, "opacity": 0.7}, "encoding": place | colour(color, palette)}
    )
    if label:
        layers.append(
            {
                "data": {"values": rows.select(*dict.fromkeys([x, y, label])).drop_nulls().to_dicts()},
                "mark": {"type": "text", "align": "left", "dx": 5, "fontSize": 10, "color": INK},
                "encoding": {**place, "text": {"field": _field(label)}},
            }
        )
    return chart(rows, layers, title=title, height=WIDTH)


def lines(
    rows: pl.DataFrame,
    x: str,
    y: str,
    *,
    low: str | None = None,
    high: str | None = None,
    reference: Sequence[float] = (),
    color: str | None = None,
    palette: Palette | None = None,
    title: str = "",
    axes: tuple[str, str] | None = None,
    form: str | None = None,
    domain: Domain | None = None,
) -> Chart:
    """One line for each `color`, over numbers or dates, with a band from `low` to `high`."""
    x_title, y_title = axes or (x, y)
    along = number(x, x_title)
    if rows[x].dtype.is_temporal():
        along |= {"type": "temporal", "scale": {"type": "utc"}, "axis": {"format": "%-d %b"}}
    elif rows[x].dtype.is_integer():
        along |= {"axis": {"tickMinStep": 1}, "scale": {"zero": False, "nice": False}}
    shared = {"x": along, **colour(color, palette)}
    layers: list[Chart] = [rule(y=at) for at in reference]
    if low and high:
        band = {"y": number(low, y_title, form, domain), "y2": {"field": _field(high)}}
        layers.append({"mark": {"type": "area", "opacity": 0.15}, "encoding": shared | band})
    mark = {"type": "line", "point": rows[x].n_unique() <= 30}
    layers.append({"mark": mark, "encoding": {**shared, "y": number(y, y_title, form, domain)}})
    return chart(rows, layers, title=title)


def heatmap(
    rows: pl.DataFrame,
    x: str,
    y: str,
    value: str,
    *,
    diverging: bool = True,
    reach: float | None = None,
    marked: str | None = None,
    title: str = "",
    legend: str | None = None,
    form: str | None = None,
) -> Chart:
    """A grid coloured by `value`, with a dot in each cell whose `marked` column is true."""
    reach = max(reach or rows.select(pl.col(value).abs().max()).item() or 0, 1e-9)
    scale = {"range": [ORANGE, "#f7f7f7", BLUE], "domain": [-reach, 0, reach], "interpolate": "rgb"}
    shade = {
        **number(value, legend),
        "scale": scale if diverging else {"range": ["#f7f7f7", BLUE], "interpolate": "rgb"},
        "legend": {
            "format": form or "",
            "gradientLength": 150,
            "titleFontWeight": "normal",
            "titleLimit": 260,
        },
    }
    place = {
        "x": category(x) | {"axis": {"orient": "top", "labelAngle": -50, "labelLimit": 90}},
        "y": category(y),
    }
    layers = [
        {
            "mark": {"type": "rect", "stroke": "#fff", "strokeWidth": 0.5},
            "encoding": {**place, "color": shade},
        }
    ]
    if marked:
        dots = {"type": "circle", "color": INK, "size": 14, "opacity": 1}
        layers.append(
            {
                "transform": [{"filter": {"field": _field(marked), "equal": True}}],
                "mark": dots,
                "encoding": place,
            }
        )
    step = min(34, max(15, 220 // max(rows[x].n_unique(), 1)))
    return chart(rows, layers, title=title, width={"step": step}, height={"step": ROW - 2})


def histogram(
    values: Sequence[float] | Any,
    *,
    bins: int = 20,
    title: str = "",
    axes: tuple[str, str] = ("value", "count"),
) -> Chart:
    """Counts in equal bins. They are counted here, so that a page does not grow with the data."""
    import numpy as np

    finite = np.asarray(values, dtype=float)
    counts, edges = np.histogram(finite[np.isfinite(finite)], bins)
    rows = pl.DataFrame({"start": edges[:-1], "end": edges[1:], "count": counts})
    encoding = {
        "x": number("start", axes[0]) | {"bin": "binned"},
        "x2": {"field": "end"},
        "y": number("count", axes[1]),
    }
    return chart(rows, [{"mark": "bar", "encoding": encoding}], title=title)


def _field(name: str) -> str:
    """Vega reads dots and brackets in a field's name as a path."""
    return re.sub(r"([.\[\]\\'\"])", r"\\\1", name)
