"""A report's figures, drawn for the page or as files to publish."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from skewscope.report.canvas import Canvas
from skewscope.report.charts import Chart
from skewscope.report.data import render_csv
from skewscope.report.parts import Content, Figure
from skewscope.report.svg import draw, frame

PNG_SCALE = 3  # 288 dots an inch, about what print asks for


@dataclass(frozen=True, slots=True)
class Drawing:
    figure: Figure
    name: str  # for its files
    charts: list[Chart]
    panels: list[Canvas]
    context: str

    def svg(self, *, filled: bool = True) -> str:
        return frame(self.figure, self.context, self.panels, filled=filled)

    def csv(self) -> bytes:
        """The rows of all panels, each under its panel's title."""
        parts = [chart.rows for chart in self.charts]
        if len(parts) > 1:
            titles = (
                pl.lit(chart.title or str(at)).alias("chart") for at, chart in enumerate(self.charts, 1)
            )
            parts = [
                rows.select(title, pl.exclude("chart")) for title, rows in zip(titles, parts, strict=True)
            ]
        return render_csv(pl.concat(parts, how="diagonal_relaxed"))


def drawings(report: Content) -> list[Drawing]:
    """The figures that have anything to show."""
    credit = f"Made with skewscope {report.provenance.get('version', '')}".strip()
    context = f"{report.context.rstrip('.')}. {credit}." if report.context else f"{credit}."
    drawn = [(figure, [chart for chart in figure.draw() if chart.rows.height]) for figure in report.figures]
    return [
        Drawing(figure, f"{at}-{slug(figure.title)}", charts, list(map(draw, charts)), context)
        for at, (figure, charts) in enumerate((pair for pair in drawn if pair[1]), start=1)
    ]


def chart_files(report: Content) -> Iterator[tuple[str, bytes]]:
    import vl_convert

    for drawing in drawings(report):
        svg = drawing.svg()
        yield f"{drawing.name}.svg", svg.encode()
        yield f"{drawing.name}.png", vl_convert.svg_to_png(svg, scale=PNG_SCALE)
        yield f"{drawing.name}.csv", drawing.csv()


def slug(title: str) -> str:
    """A title as the name of a file, short enough for any file system."""
    return "-".join(re.findall(r"[^\W_]+", title.lower()))[:60].rstrip("-")
