"""Who may use the app: the checks that every request passes, and the headers of every reply."""

import hashlib
import hmac
import secrets
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from skewscope.study.settings import profile_path
from skewscope.web.pages import render

LARGEST_FORM, LARGEST_UPLOAD = 1_000_000, 500_000_000
UPLOAD_PATH, FEED_PATH = "/audit/files", "/feed.atom"

_CLOSED = "default-src 'none'; base-uri 'none'"
_OWN = "; ".join(f"{kind} 'self'" for kind in ("script-src", "style-src", "connect-src", "manifest-src"))
PAGE_POLICY = f"{_CLOSED}; {_OWN}; form-action 'self'; frame-ancestors 'none'; img-src 'self'"
PICTURE_POLICY = f"{PAGE_POLICY} http: https:"

_HEADERS = {
    "Content-Security-Policy": PAGE_POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under no-referrer, browsers send a form with "Origin: null"
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
_YEAR = 365 * 24 * 3600


@dataclass(frozen=True, slots=True)
class Access:
    host: str = "127.0.0.1"
    token: str | None = None

    @property
    def feed_key(self) -> str | None:
        """Opens the Atom feed and nothing else, so that a feed reader never holds the token."""
        return self.token and _derived(self.token, "atom")

    @property
    def cookie(self) -> str:
        """Cookies ignore ports, so each token has a name of its own."""
        return f"skewscope-{_derived(self.token or '', 'cookie')[:8]}"

    def answers_to(self, name: str) -> bool:
        """A web page can point a name of its own at this machine, but it cannot own these."""
        if is_loopback(name) or name == self.host.lower():
            return True
        machine = socket.gethostname().lower()
        return bool(self.token) and (_address(name) is not None or name in (machine, f"{machine}.local"))


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def matches(given: str | None, secret: str | None) -> bool:
    return bool(given and secret and hmac.compare_digest(given.encode(), secret.encode()))


def load_token(store: Path, *, new: bool) -> str:
    """A study's token. It is kept outside the study, and across restarts so that phones stay signed in."""
    path = profile_path(f"serve-{hashlib.sha256(bytes(store.resolve())).hexdigest()[:16]}") / "token"
    if new or not path.exists() or not path.read_text():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(secrets.token_urlsafe(18))
    return path.read_text()


def _derived(token: str, purpose: str) -> str:
    return hmac.new(token.encode(), purpose.encode(), "sha256").hexdigest()[:32]


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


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
        return _refusal(
            request, 400, "This app does not answer to that name. Use the address that it printed."
        )
    # Another site may link to a page, and nothing more.
    link = request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
    foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and not link
    if foreign or request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
        return _refusal(request, 403, "This request came from another site, and was refused.")
    return None


def _sign_in(request: Request, access: Access) -> Response | None:
    if access.token is None or request.scope["path"].startswith("/static/"):  # the refusal needs its styles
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
    return _refusal(
        request,
        403,
        "This device is not signed in. Scan the code, or open the whole address, that skewscope serve printed.",
    )


def _too_large(request: Request) -> Response | None:
    if "transfer-encoding" in request.headers:
        return _refusal(request, 411, "A request must state its length.")
    limit = LARGEST_UPLOAD if request.scope["path"] == UPLOAD_PATH else LARGEST_FORM
    if int(request.headers.get("content-length", 0)) > limit:
        return _refusal(
            request,
            413,
            f"That is more than the {limit // 10**6:,} MB that this page takes. Zip it, or use the command line.",
        )
    return None


def _refusal(request: Request, status: int, message: str) -> Response:
    return render(request, "problem.html", status, message=message, closed=status in (400, 403))
