"""The latest reports, held in memory so that they can be read and downloaded."""

import secrets
from collections import deque
from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response

from skewscope.report import Report
from skewscope.web.access import REPORT_POLICY
from skewscope.web.pages import render

KEPT = 20
_TYPES = {
    "html": "text/html",
    "json": "application/json",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

router = APIRouter()


class Shelf:
    def __init__(self) -> None:
        self._reports = deque[tuple[str, Report]](maxlen=KEPT)

    def put(self, report: Report) -> str:
        key = secrets.token_hex(8)
        self._reports.append((key, report))
        return key

    def get(self, key: str) -> Report:
        if found := dict(self._reports).get(key):
            return found
        raise HTTPException(
            404, f"Only the last {KEPT} reports are kept, and none past a restart. Make it again"
        )


@router.get("/reports/{key}")
def show(request: Request, key: str) -> Response:
    request.app.state.shelf.get(key)
    return render("report.html", tab="/study", key=key)


@router.get("/reports/{key}/report.{suffix}")
def download(request: Request, key: str, suffix: Literal["html", "json", "xlsx"]) -> Response:
    content = request.app.state.shelf.get(key).render(f".{suffix}")
    return Response(content, media_type=_TYPES[suffix], headers={"Content-Security-Policy": REPORT_POLICY})
