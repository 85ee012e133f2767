"""Render the templates. Everything from a post is escaped, and only http(s) addresses become links."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from skewscope.text import cell, count, listing, percent

_ADDRESS = re.compile(r"""https?://[^\s<>"]+""", re.IGNORECASE)
_BRACKETS = {")": "(", "]": "["}


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """A page in the app's frame, with a tab for each part that this server has."""
    tabs = [("/", "Reader"), ("/teach", "Teach"), ("/bias", "My filter"), ("/study", "Study")]
    tabs = [*tabs * (request.app.state.feed is not None), ("/audit", "Audit")]
    first = "/" + request.url.path.split("/")[1]
    tab = {"/check": "/study", "/jobs": "/audit", "/reports": "/audit"}.get(first, first)
    return HTMLResponse(
        markup(template, tabs=tabs, tab=tab if tab in dict(tabs) else tabs[0][0], **values), status
    )


def markup(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def local(path: str, /, **query: Any) -> str:
    """An address within the app."""
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{path}?{given}" if given else path


def web_address(text: str | None) -> str | None:
    return text if text and re.fullmatch(r"https?://[^\s/?#]+\S*", text, re.IGNORECASE) else None


def linked(text: str) -> Markup:
    link = Markup('<a href="{0}" target="_blank" rel="noopener noreferrer">{0}</a>')
    parts, done = [], 0
    for found in _ADDRESS.finditer(text):
        address = _without_punctuation(found[0])
        parts += [text[done : found.start()], link.format(address) if web_address(address) else address]
        done = found.start() + len(address)
    return Markup().join([*parts, text[done:]])


def _without_punctuation(address: str) -> str:
    """What ends the sentence is not the address's. A closing bracket is, if the address opened it."""
    unopened = {close: address.count(close) - address.count(opening) for close, opening in _BRACKETS.items()}
    end = len(address)
    while (last := address[end - 1]) in ".,;:!?'" or unopened.get(last, 0) > 0:
        unopened[last] = unopened.get(last, 0) - 1
        end -= 1
    return address[:end]


def ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{ending}"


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
        ago=ago,
        cell=cell,
        counted=count,
        linked=linked,
        percent=percent,
        ordinal=ordinal,
        site=site,
        listing=listing,
    )
    environment.tests.update(web_address=web_address)
    environment.globals.update(local=local)
    return environment
