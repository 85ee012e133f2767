"""Put the pages together."""

from pathlib import Path

import apsw
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from skewscope.errors import InputError
from skewscope.options import PathLike
from skewscope.relevance.personal import PersonalFeed
from skewscope.web import auditing, reading, reports
from skewscope.web.access import Access
from skewscope.web.guard import guard
from skewscope.web.pages import local, render

_STORE_FAULTS = (apsw.BusyError, apsw.CorruptError, apsw.FullError, apsw.IOError, apsw.ReadOnlyError)


def build_app(study: PathLike, feed: PersonalFeed, access: Access) -> FastAPI:
    # FastAPI would pass requests to an OpenTelemetry exporter that the environment names.
    app = FastAPI(openapi_url=None, telemetry={"auto_configure": False, "exclude": lambda scope: True})
    app.state.study, app.state.feed, app.state.access, app.state.shelf = study, feed, access, reports.Shelf()
    app.middleware("http")(guard)
    for pages in (reading, auditing, reports):
        app.include_router(pages.router)
    app.add_api_route("/app.webmanifest", _manifest)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind in (InputError, RequestValidationError, HTTPException, *_STORE_FAULTS):
        app.add_exception_handler(kind, _problem)
    return app


def _manifest(request: Request) -> Response:
    """An app on the home screen may have cookies of its own, so it starts at the address that signs it in."""
    icons = [
        {"src": f"/static/icon-{size}.png", "sizes": f"{size}x{size}", "purpose": "any maskable"}
        for size in (192, 512)
    ]
    manifest = {
        "id": "/",
        "name": "skewscope",
        "start_url": local("/", token=request.app.state.access.token),
        "display": "standalone",
        "theme_color": "#1f66ad",
        "background_color": "#f3f5f8",
        "icons": icons,
    }
    return JSONResponse(manifest, media_type="application/manifest+json")


def _problem(request: Request, error: Exception) -> Response:
    status, message = 400, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, f"{error.detail}."
    elif isinstance(error, _STORE_FAULTS):
        status, message = 503, f"The study cannot be used just now: {error}. Nothing was changed."
    elif isinstance(error, RequestValidationError):
        message = " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
    tab = "/study" if request.url.path.startswith(("/study", "/reports")) else "/"
    return render("problem.html", status, tab=tab, message=message)
