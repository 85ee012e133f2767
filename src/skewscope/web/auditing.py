"""Audit in the browser: drop files, correct what was understood of them, and run a command."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile

from skewscope import feed
from skewscope.errors import InputError
from skewscope.feed._load import load_feed
from skewscope.progress import progress
from skewscope.report import Report
from skewscope.report.figures import drawings
from skewscope.report.provenance import command_line, describe, flags_of
from skewscope.study import status
from skewscope.tables.columns import ROLES
from skewscope.web import jobs
from skewscope.web.access import LARGEST_UPLOAD, UPLOAD_PATH
from skewscope.web.pages import render
from skewscope.web.workspace import MOST_FILES, UNUSED, Workspace

COMMANDS: dict[str, Callable[..., Report]] = {
    "audit": feed.audit,
    "measure": feed.measure,
    "compare": feed.compare,
}
READING = ("viewer", "feed", "date_order", "timezone")
# None of the options that the page offers can name a file.
OFFERED = (
    "top",
    "method",
    "by",
    "adjust",
    "of",
    "per",
    "groups",
    "where",
    "weighting",
    "along",
    "unit",
    "pair",
    "split",
)

router = APIRouter()


@dataclass(slots=True)
class Desk:
    """A workspace, and what the last look at it or the last command found."""

    files: Workspace
    problem: str = ""
    counts: Any = None
    groups: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@router.get("/audit")
def begin(request: Request) -> Response:
    return render(request, "drop.html", largest=LARGEST_UPLOAD)


@router.post(UPLOAD_PATH)
async def upload(request: Request, to: str = "") -> Response:
    desk = request.app.state.desks.get(to) if to else Desk(Workspace())
    async with request.form(max_files=MOST_FILES) as form:
        for file in form.getlist("files"):
            if isinstance(file, UploadFile):
                await run_in_threadpool(desk.files.store, file.filename or "", file.file)
    address = f"/audit/{to or request.app.state.desks.put(desk)}"
    return await run_in_threadpool(
        jobs.start, request, "Reading the files", partial(_work, request, desk, address)
    )


@router.get("/audit/{key}")
def understood(request: Request, key: str) -> Response:
    desk: Desk = request.app.state.desks.get(key)
    files, renamed = desk.files, desk.files.renamed()
    kinds = [(at, kind, kind.understood(renamed)) for at, kind in enumerate([*files.kinds.values()])]
    return render(
        request,
        "understood.html",
        key=key,
        desk=desk,
        kinds=sorted(kinds, key=lambda kind: (bool(kind[1].problem), -kind[1].preview.width)),
        roles=[*ROLES, UNUSED],
        lines={name: _typed_out(files, name) for name in COMMANDS},
        largest=LARGEST_UPLOAD,
    )


@router.post("/audit/{key}")
async def correct(request: Request, key: str) -> Response:
    desk: Desk = request.app.state.desks.get(key)
    form = await request.form(max_fields=MOST_FILES)
    name = str(form.get("run", ""))
    work = partial(_work, request, desk, f"/audit/{key}", form, name if name in COMMANDS else "")
    title = f"Running feed {name}" if name in COMMANDS else "Reading the files"
    return await run_in_threadpool(jobs.start, request, title, work)


@router.post("/audit/{key}/forget")
def forget(request: Request, key: str) -> Response:
    request.app.state.desks.get(key).files.close()
    request.app.state.desks.drop(key)
    return RedirectResponse("/audit", 303)


study_router = APIRouter()


@study_router.get("/study")
def overview(request: Request) -> Response:
    health = status(request.app.state.study)
    charts = [panel.svg(drawing.figure.title) for drawing in drawings(health)[:1] for panel in drawing.panels]
    return render(request, "study.html", health=health, charts=charts)


@study_router.get("/study/health")
def health(request: Request) -> Response:
    return RedirectResponse(request.app.state.reports.address(status(request.app.state.study), "/study"), 303)


@study_router.get("/study/audit")
def audit_study(request: Request) -> Response:
    desk = Desk(Workspace(request.app.state.feed.store))
    address = f"/audit/{request.app.state.desks.put(desk)}"
    return jobs.start(request, "Reading the study", partial(_work, request, desk, address))


def _work(request: Request, desk: Desk, address: str, form: FormData | None = None, command: str = "") -> str:
    """Take in the form, and run a command or only read the files. A refusal is shown on the same page."""
    files = desk.files
    with files.lock:
        before = None if form is None else _reading(files)
        try:
            desk.problem = ""
            if form is None:
                files.look()
            else:
                _take(files, form)
            if before != _reading(files) or desk.counts is None:
                _count(desk)
            if command:
                function, arguments = COMMANDS[command], _arguments(files, command, files.root)
                seeded = (
                    {"seed": request.app.state.seed}
                    if "seed" in inspect.signature(function).parameters
                    else {}
                )
                with progress("Measuring"):
                    report = function(**arguments, **seeded)
                return str(request.app.state.reports.address(report, address))
        except InputError as error:
            desk.problem = files.without_root(str(error))
    return address


def _take(files: Workspace, form: FormData) -> None:
    files.typed = {name: [str(value) for value in form.getlist(name)] for name in form}
    renamed = files.renamed()
    for at, kind in enumerate(files.kinds.values()):
        role, shown = form.get(f"role-{at}", kind.role), kind.understood(renamed)
        if role != kind.role and role in (*ROLES, UNUSED):
            kind.role, kind.chosen = str(role), None  # its menus were those of the old role
        else:
            menus = {
                column: form.get(f"{kind.role}-{at}-{n}", shown.get(column))
                for n, column in enumerate(kind.preview.columns)
            }
            kind.chosen = {column: str(name) for column, name in menus.items() if name in kind.names}
            # A name that has just been given to one column leaves the column that had it.
            moved = {name for column, name in kind.chosen.items() if shown.get(column) != name} - {"snapshot"}
            kind.chosen = {
                column: name
                for column, name in kind.chosen.items()
                if name not in moved or shown.get(column) != name
            }


def _count(desk: Desk) -> None:
    desk.counts, desk.groups, desk.notes = None, [], []
    arguments = _arguments(desk.files, "", desk.files.root)
    with progress("Reading the impressions"):
        loaded = load_feed(arguments.pop("impressions"), needs=(), **arguments)
        desk.counts = loaded.counts
    read = loaded.completed(Report(""))
    desk.notes = [
        desk.files.without_root(line)
        for line in read.warnings + read.notes
        if not line.startswith("Columns of")
    ]
    desk.columns = sorted(
        {"source", "label", *(name for table in loaded.tables.values() for name in table.columns)}
    )
    sides = (
        {getattr(viewer, part) for viewer in loaded.viewers} - {None, ""}
        for part in ("label", "feed", "name")
    )
    desk.groups = sorted(next((names for names in sides if len(names) > 1), []))


def _reading(files: Workspace) -> object:
    """All that decides how the files are read."""
    return (
        [kind.role for kind in files.kinds.values()],
        files.renamed(),
        [files.typed.get(name) for name in READING],
    )


def _arguments(files: Workspace, command: str, root: Path) -> dict[str, Any]:
    """What to read and how, and the options that were typed for `command`."""
    arguments = files.inputs(root) | {name: texts[0] for name in READING if (texts := _words(files, name))}
    for name, parameter in _options(command).items():
        if not (texts := _words(files, f"{command}-{name}")):
            continue
        if name == "top":
            if not re.fullmatch(r"\d{1,9}([\s,;]+\d{1,9})*", texts[0]):
                raise InputError(f'"{texts[0]}" is not a list of positions. Write them like 1, 3, 10.')
            arguments[name] = list(map(int, re.findall(r"\d+", texts[0])))
        elif name == "groups":
            arguments[name] = texts
        elif str(parameter.annotation).startswith(("Names", "Sequence")):
            arguments[name] = [word.strip() for word in texts[0].split(",") if word.strip()]
        else:
            arguments[name] = texts[0]
    return arguments


def _options(command: str) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(COMMANDS[command]).parameters if command else {}
    return {name: parameter for name, parameter in parameters.items() if name in OFFERED}


def _words(files: Workspace, name: str) -> list[str]:
    return [text.strip() for text in files.typed.get(name, ()) if text.strip()]


def _typed_out(files: Workspace, command: str) -> str:
    """The same at the prompt, in the folder that holds the files."""
    try:
        arguments = _arguments(files, command, Path())
    except InputError:
        return ""
    described = {name: describe(value) for name, value in arguments.items()}
    return command_line(f"feed {command}", flags_of(COMMANDS[command], arguments), described)
