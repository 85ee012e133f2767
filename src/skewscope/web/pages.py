"""Render the templates. Everything from a post is escaped, and only http(s) addresses become links."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi.responses import HTMLResponse
from markupsafe import Markup, escape

from skewscope.text import cell, count, percent, points

_ADDRESS = re.compile(r"""(https?://[^\s<>"]*[^\s<>".,;:!?')\]])""", re.IGNORECASE)


def render(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates().get_template(template).render(values), status)


def local(path: str, /, **query: Any) -> str:
    """An address within the app."""
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{path}?{given}" if given else path


def web_address(text: str | None) -> str | None:
    return text if text and re.fullmatch(r"https?://[^\s/?#]+\S*", text, re.IGNORECASE) else None


def linked(text: str) -> Markup:
    link = Markup('<a href="{0}" target="_blank" rel="noopener noreferrer">{0}</a>')
    return Markup().join(
        link.format(part) if at % 2 else escape(part) for at, part in enumerate(_ADDRESS.split(text))
    )


def site(address: str) -> str:
    """Where an address leads, whatever stands before an @ in it."""
    return re.split(r"[/?#\\]", address.partition("://")[2])[0].rpartition("@")[2]


def ago(moment: datetime) -> str:
    minutes = (datetime.now(UTC) - moment).total_seconds() // 60
    if not 0 <= minutes < 7 * 24 * 60:
        return f"{moment.day} {moment:%b %Y}"
    if minutes < 60:
        return f"{minutes:.0f} min"
    return f"{minutes // 60:.0f} h" if minutes < 1440 else f"{minutes // 1440:.0f} d"


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skewscope.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        ago=ago, cell=cell, counted=count, linked=linked, percent=percent, points=points, site=site
    )
    environment.tests.update(web_address=web_address)
    environment.globals.update(local=local)
    return environment
