"""Asking a platform over HTTP: within its rate limit, with retries, and never quoting a secret."""

import functools
import logging
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from typing import Any, TypeVar

import httpx
import msgspec
import stamina

from skewscope import clock
from skewscope.documents import UNDECODABLE, decode, dig, reply_documents
from skewscope.errors import InputError

T = TypeVar("T")

LARGEST_REPLY = 16 * 2**20  # a page of a feed takes under 5 MB
ATTEMPTS = 3
LOOPBACK = ("localhost", "127.0.0.1", "::1")

# Causes are reported with the snapshot. Without a handler, each retry would also print a line.
logging.getLogger("stamina").addHandler(logging.NullHandler())
_certificates_lock = threading.Lock()

# Bluesky and Mastodon both count requests in windows of five minutes.
LONGEST_WAIT = 330.0
UNSTATED_WAIT = 30.0


class Refused(Exception):
    """A platform did not give what was asked. The message is the cause, and holds no secret."""

    def __init__(self, cause: str, status: int | None = None, code: Any = None) -> None:
        super().__init__(cause)
        self.status = status
        self.code = code  # the platform's own name or number for the error


class Unavailable(Refused):
    """A fault that may be gone in a moment."""


class Patience:
    """How long the work in hand may still wait for rate limits. All its threads share it."""

    def __init__(self, seconds: float = LONGEST_WAIT) -> None:
        self._cancelled = threading.Event()
        self.renew(seconds)

    def renew(self, seconds: float = LONGEST_WAIT) -> None:
        self._deadline = time.monotonic() + seconds

    def cancel(self) -> None:
        self._cancelled.set()

    def wait(self, seconds: float = 0) -> None:
        if seconds > 0 and time.monotonic() + seconds > self._deadline:
            raise Refused("the rate limit is used up, and would not be back in time", 429)
        if self._cancelled.wait(seconds):
            raise Refused("the collector was stopped")


class Allowance:
    """The requests left in a rate limit's window, counting those still under way."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._left = 0
        self._reset = 0.0

    def spend(self, patience: Patience) -> None:
        """Take one request, waiting for the next window if none is left."""
        patience.wait()
        while True:
            with self._lock:
                pause = self._reset - time.monotonic()
                if pause <= 0 or self._left > 0:
                    self._left -= 1
                    return
            patience.wait(pause)

    def update(self, headers: Mapping[str, str]) -> None:
        left = headers.get("ratelimit-remaining") or headers.get("x-ratelimit-remaining") or ""
        if not left.isdecimal():
            return
        with self._lock:
            if self._reset > time.monotonic():  # replies come out of order, so the lowest count is the latest
                self._left = min(self._left, int(left))
            else:
                self._left, self._reset = int(left), time.monotonic() + seconds_to_reset(headers)

    def exhaust(self, seconds: float) -> None:
        with self._lock:
            self._left, self._reset = 0, time.monotonic() + seconds


def seconds_to_reset(headers: Mapping[str, str]) -> float:
    """When a limit lifts, by the server's own clock, since ours may be wrong.

    Bluesky gives epoch seconds, Mastodon an ISO time, and others Retry-After.
    """
    now = _moment(headers.get("date", "")) or time.time()
    for name in ("retry-after", "ratelimit-reset", "x-ratelimit-reset"):
        text = headers.get(name, "")
        if text.isdecimal() and len(text) < 9:
            return float(text)
        if (reset := _moment(text)) is not None:
            return max(reset - now, 0) + 1  # servers round their times down to the second
    return UNSTATED_WAIT


def _moment(text: str) -> float | None:
    if text.isdecimal():
        return float(text)
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


@dataclass(frozen=True, slots=True)
class Reply:
    url: str  # without its query
    received_at: datetime
    body: bytes
    status: int = 200
    next_query: Mapping[str, str] = field(default_factory=dict)  # from the Link header
    content_type: str = ""

    def json(self) -> Any:
        try:
            return decode(self.body, msgspec.json.decode)
        except UNDECODABLE:
            raise Refused("the server's reply was not JSON") from None


class Client:
    """One account's connection. Accounts share no cookies and no sockets."""

    def __init__(
        self,
        server: str,
        patience: Patience | None = None,
        allowance: Allowance | None = None,
        *,
        timeout: float = 60,
    ) -> None:
        self.server, self.timeout = server, timeout
        self.patience = patience or Patience()
        self.allowance = allowance or Allowance()
        self.token: str | None = None
        with _certificates_lock:
            verify = _certificates()
        agent = {"User-Agent": f"skewscope/{version('skewscope')}"}
        self._http = httpx.Client(headers=agent, verify=verify, timeout=timeout, max_redirects=5)

    def close(self) -> None:
        self._http.close()

    def get(
        self,
        path: str,
        query: Mapping[str, Any] | None = None,
        *,
        redirects: bool = False,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        given = {name: value for name, value in (query or {}).items() if value is not None}
        return self._send(
            "GET",
            path,
            ATTEMPTS,
            self.allowance,
            params=given or None,
            follow_redirects=redirects,
            headers=headers,
        )

    def post(self, path: str, body: Any = None, *, repeatable: bool, token: str | None = None) -> Reply:
        """A write has limits of its own, and is tried again only if doing it twice does no harm."""
        return self._send("POST", path, ATTEMPTS if repeatable else 1, Allowance(), json=body, token=token)

    def _send(self, method: str, path: str, attempts: int, allowance: Allowance, **options: Any) -> Reply:
        def attempt() -> tuple[httpx.Response, bytes]:
            for _ in range(1 + ATTEMPTS):
                allowance.spend(self.patience)
                response, body = self._exchange(method, self.server + path, options)
                allowance.update(response.headers)
                if response.status_code != httpx.codes.TOO_MANY_REQUESTS:
                    break
                allowance.exhaust(seconds_to_reset(response.headers))
            self._check(response, body)
            return response, body

        response, body = retried(attempt, attempts)
        url = str(response.url.copy_with(query=None, userinfo=b""))
        return Reply(
            url,
            clock.now(),
            body,
            response.status_code,
            _next_query(response),
            response.headers.get("content-type", ""),
        )

    def _exchange(self, method: str, url: str, options: Mapping[str, Any]) -> tuple[httpx.Response, bytes]:
        options = dict(options)
        token = self.token if (given := options.pop("token", None)) is None else given
        headers = {
            **(options.pop("headers", None) or {}),
            **({"Authorization": f"Bearer {token}"} if token else {}),
        }
        deadline = time.monotonic() + self.timeout
        body = bytearray()
        try:
            with self._http.stream(method, url, headers=headers, **options) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > LARGEST_REPLY:
                        raise Refused(f"the reply is larger than {LARGEST_REPLY // 2**20} MB")
                    if time.monotonic() > deadline:
                        raise Refused(f"the reply took more than {self.timeout} seconds")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The text of other errors can quote the request, and so the token.
            detail = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise Unavailable(f"no answer from {httpx.URL(self.server).host} ({detail})") from None
        return response, bytes(body)

    def _check(self, response: httpx.Response, body: bytes) -> None:
        if not response.is_success:
            raise self._refusal(response, body)

    def _refusal(self, response: httpx.Response, body: bytes) -> Refused:
        error = dig(reply_documents(body)[0], 0)
        said = [dig(error, "error"), dig(error, "error", "message"), dig(error, "message")]
        words = ": ".join(part for part in said if isinstance(part, str)) or response.reason_phrase
        if token := response.request.headers.get("authorization", "").removeprefix("Bearer "):
            words = words.replace(token, "…")
        kind = Unavailable if response.is_server_error else Refused
        code = dig(error, "error", "code") or dig(error, "error")
        return kind(f"HTTP {response.status_code} ({words[:200].rstrip('.')})", response.status_code, code)


def retried(attempt: Callable[[], T], attempts: int = ATTEMPTS) -> T:
    """Try again, after a growing pause, while the fault is `Unavailable`."""
    return stamina.retry(on=Unavailable, attempts=attempts, timeout=None, wait_initial=0.5, wait_jitter=0.5)(
        attempt
    )()


def server_address(text: str) -> str:
    """The address of a server that secrets may be sent to."""
    try:
        url = httpx.URL(text if "://" in text else f"https://{text}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.userinfo:
        raise InputError(f"The address of {url.host} holds a password. Secrets do not go in a study file.")
    if not url.host or not (url.scheme == "https" or (url.scheme == "http" and url.host in LOOPBACK)):
        raise InputError(f'"{text}" is not the address of a server. It must begin with https://.')
    return str(url.copy_with(query=None, fragment=None)).rstrip("/")


@functools.cache
def _certificates() -> ssl.SSLContext:
    """Loading the certificates takes longer than a request, so it is done once."""
    return httpx.create_ssl_context()


def _next_query(response: httpx.Response) -> dict[str, str]:
    """Only the query of the next link is used, so that a token never follows one to another host."""
    try:
        return dict(httpx.URL(response.links.get("next", {}).get("url", "")).params)
    except httpx.InvalidURL:
        return {}
