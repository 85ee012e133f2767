"""The latest reports, held in memory so that they can be read and downloaded."""

import io
import zipfile
from datetime import datetime
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from skewscope.report import Report
from skewscope.report.figures import chart_files, slug
from skewscope.report.pages import POLICY, render_html
from skewscope.report.parts import Content
from skewscope.report.publishing import Publication
from skewscope.web.jobs import Shelf
from skewscope.web.pages import markup

KEPT = 20
_HEADERS = {"Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'"}
_TYPES = {
    "html": "text/html",
    "md": "text/markdown",
    "json": "application/json",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "zip": "application/zip",
}

router = APIRouter()


class Reports(Shelf[tuple[Report, str]]):
    def __init__(self) -> None:
        super().__init__("reports", KEPT)

    def address(self, report: Report, back: str) -> str:
        """Keep a report, with the address of the page that it came from."""
        return f"/reports/{self.put((report, back))}"


@router.get("/reports/{key}")
def show(request: Request, key: str, real_names: bool = False) -> Response:
    report, back = request.app.state.reports.get(key)
    toolbar = markup(
        "toolbar.html", key=key, back=back, real_names=real_names, pseudonyms=report.pseudonyms()
    )
    return HTMLResponse(
        render_html(Publication(report, real_names=real_names).content(), toolbar), headers=_HEADERS
    )


@router.get("/reports/{key}/report.{suffix}")
def download(
    request: Request, key: str, suffix: Literal["html", "md", "json", "xlsx", "zip"], real_names: bool = False
) -> Response:
    report, _ = request.app.state.reports.get(key)
    published = Publication(report, real_names=real_names).content()
    content = _charts(published) if suffix == "zip" else report.render(f".{suffix}", real_names=real_names)
    name = f"{_name(published)}{'-real-names' * real_names}{'-charts' * (suffix == 'zip')}.{suffix}"
    attachment = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
    return Response(content, media_type=_TYPES[suffix], headers=_HEADERS | attachment)


def _name(report: Content) -> str:
    """The command, the data and the day, such as `feed-audit-italy-2026-03-09`."""
    data = next(iter(report.provenance.get("parameters", {}).values()), "")
    data = data[0] if isinstance(data, list) and len(data) == 1 else data
    stem = Path(data).name.partition(".")[0] if isinstance(data, str) else ""
    subject = slug(f"{report.provenance.get('command', report.title)} {stem}")
    return f"{subject}-{datetime.now().astimezone():%Y-%m-%d}"


def _charts(report: Content) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in chart_files(report):
            archive.writestr(name, content)
    return packed.getvalue()
