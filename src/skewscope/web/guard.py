"""The checks that every request passes before it reaches a page, and the headers of every reply."""

from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from skewscope.web.access import Access, matches

LARGEST_FORM, LARGEST_UPLOAD = 64_000, 500_000_000
UPLOAD_PATH, FEED_PATH = "/study/capture", "/feed.atom"

_CLOSED = "default-src 'none'; base-uri 'none'"
_OWN = "; ".join(
    f"{kind} 'self'" for kind in ("script-src", "style-src", "connect-src", "manifest-src", "frame-src")
)
PAGE_POLICY = f"{_CLOSED}; {_OWN}; form-action 'self'; frame-ancestors 'none'; img-src 'self'"
PICTURE_POLICY = f"{PAGE_POLICY} http: https:"
REPORT_POLICY = (
    f"{_CLOSED}; style-src 'unsafe-inline'; img-src data:; form-action 'none'; frame-ancestors 'self'"
)

_HEADERS = {
    "Content-Security-Policy": PAGE_POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under no-referrer, browsers send a form with "Origin: null"
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
_YEAR = 365 * 24 * 3600


async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    access: Access = request.app.state.access
    response = _from_elsewhere(request, access) or _sign_in(request, access) or _too_large(request)
    response = response or await proceed(request)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _from_elsewhere(request: Request, access: Access) -> Response | None:
    host = request.headers.get("host", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        name = ""
    if not access.answers_to(name):
        return PlainTextResponse(
            "This app does not answer to that name. Use the address that it printed.", 400
        )
    # Another site may link to a page, and nothing more.
    link = request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
    foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and not link
    if foreign or request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
        return PlainTextResponse("This request came from another site, and was refused.", 403)
    return None


def _sign_in(request: Request, access: Access) -> Response | None:
    if access.token is None:
        return None
    if request.method == "GET" and matches(request.query_params.get("token"), access.token):
        response = RedirectResponse("/", 303)
        response.set_cookie(access.cookie, access.token, max_age=_YEAR, httponly=True, samesite="lax")
        return response
    subscribed = request.scope["path"] == FEED_PATH and matches(
        request.query_params.get("key"), access.feed_key
    )
    if subscribed or matches(request.cookies.get(access.cookie), access.token):
        return None
    return PlainTextResponse("Scan the code, or open the address, that `skewscope serve` printed.", 403)


def _too_large(request: Request) -> Response | None:
    if "transfer-encoding" in request.headers:
        return PlainTextResponse("A request must state its length.", 411)
    limit = LARGEST_UPLOAD if request.scope["path"] == UPLOAD_PATH else LARGEST_FORM
    if int(request.headers.get("content-length", 0)) > limit:
        return PlainTextResponse(f"That is more than the {limit:,} bytes that this page takes.", 413)
    return None
