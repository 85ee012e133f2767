"""The pages that audit: the filter's own bias, the study, and uploaded files."""

import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response, UploadFile
from fastapi.responses import RedirectResponse

from skewscope.errors import InputError
from skewscope.feed import audit
from skewscope.options import DateOrder
from skewscope.relevance.own_bias import AUDITED, audit_ranking, kept_shares
from skewscope.report import Report
from skewscope.study import status
from skewscope.web.access import UPLOAD_PATH
from skewscope.web.pages import render
from skewscope.web.reading import Feed

router = APIRouter()


@router.get("/bias")
def bias(request: Request, feed: Feed) -> Response:
    ranking = feed.newest(AUDITED)
    if ranking is None or not ranking.posts["dated"].any():
        return render("empty.html", tab="/bias", older=False)
    report, shares = audit_ranking(ranking, feed.seed), kept_shares(ranking)
    return render(
        "bias.html",
        tab="/bias",
        reader=ranking.reader,
        posts=ranking.posts.height,
        shares=shares,
        labelled="label" in shares.columns,
        report=report,
        key=request.app.state.shelf.put(report),
    )


@router.post("/balance")
def set_balance(feed: Feed, balanced: Annotated[bool, Form()] = False) -> Response:
    feed.configure(balanced=balanced)
    return RedirectResponse("/bias", 303)


@router.get("/study")
def overview(request: Request) -> Response:
    return render("study.html", tab="/study", health=status(request.app.state.study))


@router.get("/study/health")
def health(request: Request) -> Response:
    return _shown(request, status(request.app.state.study))


@router.get("/study/audit")
def audit_study(request: Request, feed: Feed) -> Response:
    return _shown(request, audit(request.app.state.study, seed=feed.seed))


@router.post(UPLOAD_PATH)
def audit_capture(
    request: Request,
    feed: Feed,
    files: list[UploadFile],
    column: Annotated[str, Form()] = "",
    date_order: Annotated[DateOrder | None, Form()] = None,
    timezone: Annotated[str | None, Form()] = None,
) -> Response:
    columns = [pair for pair in column.split(",") if pair.strip()]
    options = {"column": columns, "date_order": date_order, "timezone": timezone, "seed": feed.seed}
    return _shown(request, audit_uploads(files, **options))


def _shown(request: Request, report: Report) -> Response:
    return RedirectResponse(f"/reports/{request.app.state.shelf.put(report)}", 303)


def audit_uploads(files: list[UploadFile], **options: Any) -> Report:
    with TemporaryDirectory() as folder:
        try:
            return audit([_saved(file, Path(folder)) for file in files], **options)
        except InputError as error:
            raise InputError(str(error).replace(folder + os.sep, "")) from None


def _saved(file: UploadFile, folder: Path) -> Path:
    """The name is kept as far as is safe, since it tells the format and may name the viewer."""
    name = (
        re.sub(r"[^\w .()-]", "_", re.split(r"[/\\]", file.filename or "")[-1])[-60:].lstrip(". ")
        or "capture"
    )
    if (folder / name).exists():
        raise InputError(f"Two of the files are called {name}. Rename one of them.")
    with (folder / name).open("wb") as copy:
        shutil.copyfileobj(file.file, copy)
    return folder / name
