"""Draw a `Chart` as SVG, narrow enough for a phone.

Vega-Lite (through vl-convert) needs half a second to start, a tenth more for each panel, and 64 GB of
address space. That is several times the cost of a usual audit, and a cluster's memory limit kills it.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from skewscope.report.canvas import (
    LINE,
    Canvas,
    Scale,
    linear_scale,
    log_scale,
    seconds_of,
    text_width,
    tick_label,
    time_scale,
    wrap,
    wrap_apart,
)
from skewscope.report.charts import BLUE, GREEN, GREY, INK, ORANGE, Chart
from skewscope.report.parts import Figure

Row = dict[str, Any]

# Pixels. A panel fits a 390 px phone with its margins, and two fit a printed page.
WIDTH, PLOT_HEIGHT, NAMES_WIDTH, MARGIN = 340, 180, 135, 18
GAP = 28
GRID, PALE, SOFT = "#e6e9ee", "#f3f4f6", "#566070"
MOST_DOTTED = 30  # points on a line, past which their dots would merge


def draw(chart: Chart) -> Canvas:
    canvas = Canvas(WIDTH)
    chart = replace(chart, axes=_with_unit(chart))
    if chart.title:
        canvas.paragraph(chart.title, size=13, lines=3, font_weight="bold")
        canvas.bottom += 4
    columns = chart.rows.with_columns(pl.selectors.float().fill_nan(None))
    rows = columns.select(**{role: columns[column] for role, column in chart.roles.items()}).to_dicts()
    if rows:
        _KINDS[chart.kind](canvas, chart, rows)
        _legend(canvas, chart, rows)
    return canvas


def frame(figure: Figure, context: str, panels: Sequence[Canvas], *, filled: bool = True) -> str:
    """A figure that stands alone: its title, panels, caption and what it is of.

    Unless `filled`, each panel's place is left empty, for the page's script to copy the panel into.
    """
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    canvas = Canvas(columns * (WIDTH + GAP) - GAP)
    canvas.paragraph(figure.title, size=16, font_weight="bold")
    for first in range(0, len(panels), columns):
        row, top = panels[first : first + columns], canvas.bottom + GAP / 2
        for at, panel in enumerate(row):
            place = f"translate({at * (WIDTH + GAP)} {top:.0f})"
            canvas.add("g", "".join(panel.parts) * filled, transform=place, data_panel=first + at)
        canvas.bottom = top + max(panel.bottom for panel in row) + GAP / 2
    for text in (figure.caption.replace("`", ""), context):
        canvas.paragraph(text, fill=SOFT)
    return canvas.svg(figure.title, padding=GAP / 2)


def _with_unit(chart: Chart) -> tuple[str, str]:
    """The titles of the axes. That of the measured value names its unit, unless the ticks do."""
    unit = "percentage points" if chart.form == "+%" else "log scale" if chart.log else ""
    titles = [*chart.axes]
    measured = int(chart.kind == "lines")
    if unit and unit.split()[-1] not in titles[measured]:
        titles[measured] += f" ({unit})"
    return titles[0], titles[1]


@dataclass(frozen=True, slots=True)
class _Axis:
    """A scale laid from one pixel to another."""

    scale: Scale
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return self.start + self.scale.fraction(value) * (self.end - self.start)


def _by_category(canvas: Canvas, chart: Chart, rows: list[Row]) -> None:
    """A bar or a dot for each row. Long names stand above their marks, where they have the full width."""
    names = list(dict.fromkeys(str(row["y"]) for row in rows))
    beside = [wrap(name, NAMES_WIDTH, 3) for name in names]
    above = any(len(lines) > 2 for lines in beside)
    left = MARGIN if above else max([MARGIN, *(text_width(line) + 10 for lines in beside for line in lines)])
    values = [row.get(role) for row in rows for role in ("x", "low", "high", "dot")] + [
        *chart.reference,
        *(chart.shaded or ()),
    ]
    scale = (
        log_scale(values, chart.domain)
        if chart.log
        else linear_scale(values + [0] * (chart.kind == "bars"), chart.form, chart.domain)
    )
    x = _Axis(scale, left, WIDTH - MARGIN)
    for name, lines in zip(names, wrap_apart(names, WIDTH, 3) if above else beside, strict=True):
        own = [row for row in rows if str(row["y"]) == name]
        canvas.bottom += (len(lines) * LINE + 4) * above
        top, height = canvas.bottom, len(own) * LINE if above else max(len(own), len(lines)) * LINE + 5
        first = top - len(lines) * LINE if above else top + (height - len(lines) * LINE) / 2
        for at, line in enumerate(lines):
            canvas.text(
                0 if above else left - 8, first + (at + 0.5) * LINE, line, "start" if above else "end"
            )
        canvas.bottom += height
        if chart.shaded:
            start, end = map(x, chart.shaded)
            canvas.add("rect", x=start, y=top, width=end - start, height=height, fill=GREEN, opacity=0.12)
        for tick in scale.ticks:
            canvas.line(x(tick), top, x(tick), canvas.bottom, GRID)
        for value in chart.reference:
            canvas.line(x(value), top, x(value), canvas.bottom, INK, stroke_width=0.8)
        for at, row in enumerate(own):
            _mark(canvas, chart, row, x, top + (at + 0.5) * height / len(own))
    _x_axis(canvas, x, chart.axes[0])


def _mark(canvas: Canvas, chart: Chart, row: Row, x: _Axis, y: float) -> None:
    colour, bar = _colour(chart, row), chart.kind == "bars"
    if bar and row["x"] is not None:
        start, end = sorted((x(0), x(row["x"])))
        canvas.add("rect", x=start, y=y - 6, width=end - start, height=12, fill=colour)
    if row.get("low") is not None and row.get("high") is not None:
        ink = INK if bar else colour
        canvas.line(x(row["low"]), y, x(row["high"]), y, ink, stroke_width=1 if bar else 2)
        # The ends are taller than the dot, so that even the narrowest interval shows.
        for bound, inwards in ((row["low"], 5), (row["high"], -5)):
            arm = x(bound) + (0 if x.scale.low <= bound <= x.scale.high else inwards)
            points = [(arm, y - 5.5), (x(bound), y), (arm, y + 5.5)]
            canvas.shape("polyline", points, fill="none", stroke=ink, stroke_width=1.3)
    if (dot := row.get("dot") if bar else row["x"]) is not None:
        canvas.add("circle", cx=x(dot), cy=y, r=3.5, fill=INK if bar else colour)


def _scatter(canvas: Canvas, chart: Chart, rows: list[Row]) -> None:
    rows = [row for row in rows if all(row[at] is not None and math.isfinite(row[at]) for at in "xy")]
    xs, ys = ([row[at] for row in rows] for at in "xy")
    both = xs + ys if chart.diagonal or chart.margin else []
    across, up = (linear_scale([0, *values, *both], chart.form) for values in (xs, ys))
    x, y = _plot(canvas, chart, across, up, PLOT_HEIGHT + 80)
    if both:
        low, high, margin = across.low, across.high, chart.margin
        band = [(low, low), (low, low + margin), (high - margin, high), (high, high)]
        band += [(high, high - margin), (low + margin, low)]
        canvas.shape("polygon", ((x(a), y(b)) for a, b in band), fill=GREY, opacity=0.25)
        canvas.line(x(low), y(low), x(high), y(high), GREY, stroke_dasharray="4 3")
    if chart.trend and len(set(xs)) > 1:
        slope, intercept = statistics.linear_regression(xs, ys)
        ends = ((x(at), y(intercept + slope * at)) for at in (min(xs), max(xs)))
        canvas.shape("polyline", ends, stroke=GREY, stroke_dasharray="4 3")
    for row in rows:
        canvas.add("circle", cx=x(row["x"]), cy=y(row["y"]), r=3, fill=_colour(chart, row), opacity=0.7)
    taken: list[tuple[float, float, float]] = []
    for row in rows:
        if row.get("label"):
            (name,), middle = wrap(str(row["label"]), NAMES_WIDTH, 1) or [""], y(row["y"])
            start, width = x(row["x"]) + 6, text_width(name)
            start -= (width + 12) * (start + width > WIDTH)
            # A name that would cover another is left out; the data has it.
            if not any(abs(middle - at) < LINE - 2 and a < start + width and start < b for a, b, at in taken):
                canvas.text(start, middle, name)
                taken.append((start, start + width, middle))


def _lines(canvas: Canvas, chart: Chart, rows: list[Row]) -> None:
    kind = chart.rows.schema[chart.roles["x"]]
    rows = [row for row in rows if row["x"] is not None and row["y"] is not None]
    rows = [row | {"x": seconds_of(row["x"])} for row in rows] if kind.is_temporal() else rows
    xs = [row["x"] for row in rows] or [0]
    across = (
        time_scale(xs)
        if kind.is_temporal()
        else linear_scale(xs, None, (min(xs), max(xs)), whole=kind.is_integer())
    )
    values = [0, *chart.reference, *(row.get(role) for row in rows for role in ("y", "low", "high"))]
    x, y = _plot(canvas, chart, across, linear_scale(values, chart.form, chart.domain), PLOT_HEIGHT)
    for at in chart.reference:
        canvas.line(x.start, y(at), x.end, y(at), INK, stroke_width=0.8)
    for day in map(seconds_of, chart.dates):
        canvas.line(x(day), y.start, x(day), y.end, ORANGE, stroke_dasharray="4 3", stroke_width=1.5)
    for name in dict.fromkeys(row.get("color") for row in rows):
        series = sorted((row for row in rows if row.get("color") == name), key=lambda row: row["x"])
        colour = _colour(chart, series[0])
        if bounded := [row for row in series if None not in (row.get("low"), row.get("high"))]:
            edge = [(row["x"], row["low"]) for row in bounded]
            edge += [(row["x"], row["high"]) for row in reversed(bounded)]
            style: Row = {"fill": colour, "fill_opacity": 0.18, "stroke": colour, "stroke_opacity": 0.35}
            canvas.shape("polygon", ((x(a), y(b)) for a, b in edge), **style)
        points = [(x(row["x"]), y(row["y"])) for row in series]
        canvas.shape("polyline", points, fill="none", stroke=colour, stroke_width=2)
        for a, b in points if len(points) <= MOST_DOTTED else ():
            canvas.add("circle", cx=a, cy=b, r=3, fill=colour)


def _histogram(canvas: Canvas, chart: Chart, rows: list[Row]) -> None:
    across = linear_scale([rows[0]["x"], rows[-1]["end"]], chart.form)
    up = linear_scale([0, *(row["y"] for row in rows)], None, whole=True)
    x, y = _plot(canvas, chart, across, up, PLOT_HEIGHT)
    for row in rows:
        width = max(x(row["end"]) - x(row["x"]) - 1, 1)
        canvas.add("rect", x=x(row["x"]), y=y(row["y"]), width=width, height=y(0) - y(row["y"]), fill=BLUE)


def _heatmap(canvas: Canvas, chart: Chart, rows: list[Row]) -> None:
    assert chart.domain
    columns, names = (list(dict.fromkeys(str(row[at]) for row in rows)) for at in "xy")
    labels = wrap_apart(names, NAMES_WIDTH, 3)
    left = max([45.0, *(text_width(line) + 8 for lines in labels for line in lines)])
    width = min(34, (WIDTH - left) / len(columns))
    # The headings lean to the left, over the names of the rows; where columns are narrow, some go without.
    headings = wrap_apart(columns, left / math.sqrt(0.5), 1)
    canvas.bottom += max(text_width(" ".join(lines)) for lines in headings) * math.sqrt(0.5) + LINE
    for at in range(0, len(columns), math.ceil(LINE / width)):
        x, y = left + (at + 0.5) * width, canvas.bottom - 7
        canvas.text(x, y, " ".join(headings[at]), "end", transform=f"rotate(45 {x:.1f} {y:.1f})")
    places = {}
    for name, lines in zip(names, labels, strict=True):
        places[name] = canvas.bottom, max(len(lines), 1) * LINE + 3
        for at, line in enumerate(lines):
            canvas.text(left - 6, canvas.bottom + (at + 0.6) * LINE, line, "end")
        canvas.bottom += places[name][1]
    for row in rows:
        x, (y, height) = left + columns.index(str(row["x"])) * width, places[str(row["y"])]
        if row["value"] is not None:
            shade = _shade(row["value"] / chart.domain[1])
            canvas.add("rect", x=x, y=y, width=width, height=height, fill=shade, stroke="#fff")
        if row.get("marked"):
            canvas.add("circle", cx=x + width / 2, cy=y + height / 2, r=2.5, stroke="#fff")
    steps = 20  # of the key to the colours
    key = _Axis(linear_scale((), chart.form, chart.domain), WIDTH / 2 - 100, WIDTH / 2 + 100)
    canvas.bottom += 18
    for step in range(steps):
        value = key.scale.low + (step + 0.5) / steps * (key.scale.high - key.scale.low)
        x, shade = key.start + step * 200 / steps, _shade(value / chart.domain[1])
        canvas.add("rect", x=x, y=canvas.bottom - 10, width=200 / steps + 0.5, height=10, fill=shade)
    _x_axis(canvas, key, chart.axes[0])


def _shade(fraction: float) -> str:
    """From pale at 0 to blue at 1, or to orange at −1."""
    part = min(abs(fraction), 1)
    pale, full = (bytes.fromhex(colour[1:]) for colour in (PALE, BLUE if fraction > 0 else ORANGE))
    return "#" + bytes(round(a + (b - a) * part) for a, b in zip(pale, full, strict=True)).hex()


def _plot(canvas: Canvas, chart: Chart, across: Scale, up: Scale, height: float) -> tuple[_Axis, _Axis]:
    """Both axes and the grid. The title of y stands above it, where it need not be turned."""
    canvas.paragraph(chart.axes[1], lines=2)
    top = canvas.bottom + 10
    left = max(map(text_width, [*up.ticks.values(), tick_label(0, chart.form)])) + 10
    x, y = _Axis(across, left, WIDTH - MARGIN), _Axis(up, top + height, top)
    for tick, label in up.ticks.items():
        canvas.line(x.start, y(tick), x.end, y(tick), GRID)
        canvas.text(left - 7, y(tick), label, "end")
    canvas.bottom = y.start
    _x_axis(canvas, x, chart.axes[0])
    return x, y


def _x_axis(canvas: Canvas, x: _Axis, title: str) -> None:
    y, free = canvas.bottom, -math.inf
    canvas.line(x.start, y, x.end, y, GREY)
    for tick, label in x.scale.ticks.items():
        canvas.line(x(tick), y, x(tick), y + 4, GREY)
        half = text_width(label) / 2
        if (middle := min(max(x(tick), half), WIDTH - half)) - half >= free:
            canvas.text(middle, y + 12, label, "middle")
            free = middle + half + 3
    canvas.bottom += 21
    for line in wrap(title, WIDTH, 3):
        middle = min((x.start + x.end) / 2, WIDTH - text_width(line) / 2)
        canvas.text(middle, canvas.bottom + LINE / 2, line, "middle")
        canvas.bottom += LINE


def _legend(canvas: Canvas, chart: Chart, rows: list[Row]) -> None:
    used = {str(row.get("color")) for row in rows}
    names = [name for name in chart.palette if str(name) in used]
    x = math.inf
    for name, lines in zip(names, wrap_apart([str(name) for name in names], WIDTH - 14, 2), strict=True):
        width = max(map(text_width, lines), default=0) + 14
        if x + width > WIDTH:
            x, canvas.bottom = 0, canvas.bottom + LINE + 3
        canvas.add("circle", cx=x + 5, cy=canvas.bottom - 6, r=4.5, fill=chart.palette[name])
        for at, line in enumerate(lines):
            canvas.bottom += LINE * (at > 0)
            canvas.text(x + 14, canvas.bottom - 6, line)
        x = x + width + 10 if len(lines) == 1 else math.inf


def _colour(chart: Chart, row: Row) -> str:
    if "color" not in row:
        return BLUE
    return chart.palette.get(row["color"]) or chart.palette.get(str(row["color"]), GREY)


_KINDS: dict[str, Callable[[Canvas, Chart, list[Row]], None]] = {
    "bars": _by_category,
    "intervals": _by_category,
    "scatter": _scatter,
    "lines": _lines,
    "histogram": _histogram,
    "heatmap": _heatmap,
}
