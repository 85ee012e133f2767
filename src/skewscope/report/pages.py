"""A report for people: one HTML file, or Markdown."""

import base64
import gzip
import hashlib
import re
from collections.abc import Iterator
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from skewscope.report.data import render_csv
from skewscope.report.figures import drawings, slug
from skewscope.report.glossary import Glossary, references
from skewscope.report.parts import Content, printable
from skewscope.report.provenance import command_line, is_audit
from skewscope.report.tables import Excerpt, excerpts
from skewscope.text import count, flatten

# With these a page stays under 10 MB, and a phone opens it at once.
MOST_ROWS, MOST_CELLS = 10_000, 250_000
MARKDOWN_ROWS = 200
LONG_CELL = 40  # characters, past which a column's text wraps

SCRIPT = files("skewscope.report").joinpath("templates/report.js").read_text(encoding="utf-8")
POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; "
    f"script-src 'sha256-{base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()}'"
)


def render_html(report: Content, toolbar: str = "") -> str:
    """`toolbar` is markup of the app's own, which stands above the report."""
    page = _templates().get_template("report.html")
    tables = excerpts(report, MOST_ROWS, MOST_CELLS)
    parts = {"drawings": drawings(report), "tables": tables, "explain": Glossary(report.terms)}
    return printable(page.render(_shared(report), **parts, toolbar=Markup(toolbar)))


def render_markdown(report: Content) -> str:
    page, tables = _templates().get_template("report.md"), excerpts(report, MARKDOWN_ROWS)
    return printable(page.render(_shared(report), tables=tables, explain=Glossary(report.terms)))


def _shared(report: Content) -> dict[str, Any]:
    release = f"skewscope {report.provenance.get('version', '')}".strip()
    data = f" The data were {report.context.rstrip('.')}." if report.context else ""
    opening = f"We used the command `{report.provenance.get('command')}` of {release}.{data}"
    return {
        "report": report,
        "methods": [
            " ".join([opening] * ("command" in report.provenance) + report.method[:1]),
            *report.method[1:],
        ],
        "references": references(report),
        "citation": f"The skewscope contributors. {release}: measure what algorithms show, hide and amplify. Software.",
        "command": command_line(
            report.provenance.get("command", ""), report.flags, report.provenance.get("parameters", {})
        ),
        "repeatable": is_audit(report.provenance.get("command"), report.provenance.get("parameters", ()))
        and not report.provenance.get("private"),
    }


def _prose(text: str) -> Markup:
    """Escaped text, in which the name of a `command` or `column` is set as code."""
    return Markup(re.sub(r"`([a-z_ -]+)`", r"<code>\1</code>", escape(text)))


def _body(table: Excerpt) -> Markup:
    """The heading and rows. A template's loop takes ten times as long over so many cells."""
    cells = table.cells()
    firsts = {rows[0] for rows in table.behind.values()}
    head = "".join(f'<th scope="col">{escape(name.replace("_", " "))}</th>' for name in cells)
    rows = (
        (f'<tr id="{slug(table.name)}-{at}"><td>' if at in firsts else "<tr><td>")
        + "<td>".join(map(escape, row))
        for at, row in enumerate(zip(*cells.values(), strict=True))
    )
    return Markup("<thead><tr>{}</thead><tbody>{}</tbody>".format(head, "\n".join(rows)))


def _column_styles(rows: pl.DataFrame) -> Iterator[tuple[int, str]]:
    """By column: numbers go to the right, long text wraps, and the viewer and the name stay in view."""
    texts = rows.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum()).cast(pl.String)
    first_figure = next((at for at, kind in enumerate(rows.dtypes) if kind.is_float()), rows.width)
    leading = [name for name in rows.columns[:first_figure] if name in texts.columns and texts[name].count()]
    pinned = [name for name in leading[:1] if name == "viewer"]
    pinned += sorted(
        (name for name in leading if name not in pinned), key=lambda name: -texts[name].n_unique()
    )[:1]
    for at, column in enumerate(rows, start=1):
        if column.name in pinned:
            yield at, "viewer" if column.name == "viewer" else "second" if len(pinned) > 1 else "name"
        elif column.dtype.is_numeric():
            yield at, "number"
        elif column.dtype.is_nested() or (
            column.name in texts and (texts[column.name].str.len_chars() > LONG_CELL).any()
        ):
            yield at, "long"


def _packed(content: bytes) -> str:
    """A file that the page's script offers for download."""
    return base64.b64encode(gzip.compress(content, compresslevel=3, mtime=0)).decode()


def _plain(text: Any) -> str:
    """Text that Markdown will show as typed."""
    escaped = re.sub(
        r"([\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-](?!\d))",
        r"\\\1",
        " ".join(printable(str(text)).split()),
    )
    return escape(escaped, quote=False)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skewscope.report"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(plain=_plain, prose=_prose, counted=count, flatten=flatten, slug=slug)
    environment.filters.update(body=_body, column_styles=_column_styles, csv=render_csv, packed=_packed)
    environment.globals.update(
        SCRIPT=Markup(SCRIPT), POLICY=POLICY, MOST_ROWS=MOST_ROWS, MOST_CELLS=MOST_CELLS, zip=zip
    )
    return environment
