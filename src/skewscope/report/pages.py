"""A report for people: one HTML file, or Markdown."""

import re
from functools import cache
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup, escape

from skewscope.report.parts import Content, Figure, printable
from skewscope.report.svg import draw
from skewscope.text import cell, count, flatten

FINDINGS_OPEN = 10
FINDINGS_SHOWN = 200
ROWS_OPEN = 30
ROWS_SHOWN = 200


def render_html(report: Content) -> str:
    figures = [(figure, panels) for figure in report.figures if (panels := _panels(figure))]
    return printable(_templates().get_template("report.html").render(report=report, figures=figures))


def render_markdown(report: Content) -> str:
    return printable(_templates().get_template("report.md").render(report=report))


def _panels(figure: Figure) -> list[Markup]:
    return [Markup(draw(chart).svg(chart.title or figure.title)) for chart in figure.draw()]


def _prose(text: str) -> Markup:
    """Escaped text, in which the name of a `command` or `column` is set as code."""
    return Markup(re.sub(r"`([a-z_ -]+)`", r"<code>\1</code>", str(escape(text))))


def _excerpt(table: pl.DataFrame) -> pl.DataFrame:
    if table.height > ROWS_SHOWN and "verdict" in table.columns:
        return table[
            (table["verdict"].cast(pl.String) == "cannot tell").rank("ordinal").arg_sort().head(ROWS_SHOWN)
        ]
    return table.head(ROWS_SHOWN)


def _plain(text: Any) -> str:
    """Text that Markdown will show as typed."""
    escaped = re.sub(
        r"([\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-](?!\d))",
        r"\\\1",
        " ".join(printable(str(text)).split()),
    )
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skewscope.report"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        cell=cell, plain=_plain, prose=_prose, excerpt=_excerpt, counted=count, flatten=flatten
    )
    environment.globals.update(
        FINDINGS_OPEN=FINDINGS_OPEN, FINDINGS_SHOWN=FINDINGS_SHOWN, ROWS_OPEN=ROWS_OPEN, ROWS_SHOWN=ROWS_SHOWN
    )
    return environment
