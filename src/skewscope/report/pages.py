"""A report for people: one HTML file, or Markdown."""

import re
from functools import cache
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup, escape

from skewscope.report.result import Figure, Report
from skewscope.text import cell, count, flatten

FINDINGS_OPEN = 10
FINDINGS_SHOWN = 200
ROWS_OPEN = 30
ROWS_SHOWN = 200

_FORBIDDEN = re.compile("[\x00-\x09\x0b-\x1f\ud800-\udfff\u2028\u2029\ufffe\uffff]")
_TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")
_JAVASCRIPT = {"__proto__", "constructor", "hasOwnProperty", "isPrototypeOf", "toString", "valueOf"}


def render_html(report: Report) -> str:
    figures = [(figure, panels) for figure in report.figures if (panels := _panels(figure))]
    return _templates().get_template("report.html").render(report=report, figures=figures)


def render_markdown(report: Report) -> str:
    return _templates().get_template("report.md").render(report=report)


def _panels(figure: Figure) -> list[Markup]:
    import vl_convert

    # Vega escapes the text that it draws, and with no allowed address it can fetch nothing.
    return [
        Markup(vl_convert.vegalite_to_svg(_drawable(panel), allowed_base_urls=[])) for panel in figure.draw()
    ]


def _drawable(part: Any) -> Any:
    """A chart without the characters that XML forbids, at which the renderer aborts the whole process."""
    if isinstance(part, str):
        # Vega shortens a long label in UTF-16, and fails if it cuts an emoji in half.
        part = _TWO_UNITS.sub("□", part) if len(part) > 6 else part
        # It keeps names in JavaScript objects, where these would be taken for the object's own members.
        return _FORBIDDEN.sub(" ", part) + " " * (part in _JAVASCRIPT)
    if isinstance(part, dict):
        return {name: _drawable(value) for name, value in part.items()}
    return [_drawable(item) for item in part] if isinstance(part, list | tuple) else part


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
        r"([\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-](?!\d))", r"\\\1", " ".join(str(text).split())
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
