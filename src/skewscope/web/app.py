"""Put the pages together, listen, and serve until interrupted."""

import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from threading import Thread

import apsw
import psutil
import segno
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from skewscope.errors import InputError
from skewscope.options import SEED, PathLike
from skewscope.relevance.personal import PersonalFeed
from skewscope.relevance.ranking import PAGE
from skewscope.web import auditing, checking, jobs, reading, reports
from skewscope.web.access import Access, guard, is_loopback
from skewscope.web.pages import local, render

KEPT_UPLOADS = 5  # each may hold 500 MB of disk
_STORE_FAULTS = (apsw.BusyError, apsw.CorruptError, apsw.FullError, apsw.IOError, apsw.ReadOnlyError)


def build_app(study: PathLike | None, feed: PersonalFeed | None, access: Access, seed: int = SEED) -> FastAPI:
    """Without a study, the app only audits files."""
    # FastAPI would pass requests to an OpenTelemetry exporter that the environment names.
    app = FastAPI(
        openapi_url=None,
        lifespan=_deleting_uploads,
        telemetry={"auto_configure": False, "exclude": lambda scope: True},
    )
    app.state.study, app.state.feed, app.state.access, app.state.seed = study, feed, access, seed
    app.state.reports, app.state.jobs = reports.Reports(), jobs.Shelf("tasks", reports.KEPT)
    app.state.desks = jobs.Shelf("sets of files", KEPT_UPLOADS)
    app.middleware("http")(guard)
    with_study = [reading.router, auditing.study_router, checking.router] if feed else []
    for router in (auditing.router, jobs.router, reports.router, *with_study):
        app.include_router(router)
    if not feed:
        app.add_api_route("/", lambda: RedirectResponse("/audit", 303))
    app.add_api_route("/app.webmanifest", _manifest)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind in (InputError, RequestValidationError, HTTPException, OSError, *_STORE_FAULTS):
        app.add_exception_handler(kind, _problem)
    return app


@asynccontextmanager
async def _deleting_uploads(app: FastAPI) -> AsyncIterator[None]:
    """Participants' files must not outlast the app, also when a signal ends it before Python can tidy up."""
    yield
    for desk in app.state.desks.all():
        desk.files.close()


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
    elif isinstance(error, OSError):
        status, message = 503, f"A file could not be read or written: {error.strerror}."
    elif isinstance(error, RequestValidationError):
        message = " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
    return render(request, "problem.html", status, message=message, closed=False)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: FastAPI, listener: socket.socket, access: Access, feed: PersonalFeed | None) -> None:
    bound, port, *_ = listener.getsockname()
    _announce(bound, port, access.token)
    if feed:
        Thread(target=feed.newest, args=(PAGE,)).start()  # train while the browser opens
    # An access log would hold the token, and no proxy is trusted to say who is calling.
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, proxy_headers=False, server_header=False
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _announce(bound: str, port: int, token: str | None) -> None:
    def address(host: str) -> str:
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/{f'?token={token}' if token else ''}"

    here = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound, bound)
    print(f"Open {address(here)}")
    if is_loopback(bound):
        print("Only this machine can reach it. For a phone on the same network, add --host 0.0.0.0.")
    else:
        first, *others = (_network_addresses(bound) if here != bound else []) or [here]
        print(f"On another device, scan this code or open {address(first)}")
        segno.make(address(first)).terminal(compact=True)
        for other in others:
            print(f"On another of this machine's networks: {address(other)}")
        print("Whoever has the address can read the study and rate. The connection is not encrypted.")
    print("Press Ctrl+C to stop.")
    sys.stdout.flush()


def _network_addresses(bound: str) -> list[str]:
    """This machine's addresses, with those that home networks use first."""
    family = socket.AF_INET6 if ":" in bound else socket.AF_INET
    cards = psutil.net_if_addrs().values()
    found = [link.address for card in cards for link in card if link.family == family]
    usable = [address for address in found if not is_loopback(address) and "%" not in address]
    return sorted(usable, key=lambda address: (not address.startswith("192.168."), address))
