"""Asking a platform over HTTP: within its rate limit, with retries, and never quoting a secret."""

import functools
import logging
import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import httpx
import msgspec
import stamina

from skewscope.collect.limits import Allowance, Patience, Refused, seconds_to_reset
from skewscope.errors import InputError
from skewscope.platforms.documents import UNDECODABLE, decode, dig
from skewscope.report.provenance import version
from skewscope.study import clock

LARGEST_REPLY = 16 * 2**20
SECONDS_A_REPLY = 60
ATTEMPTS = 3
LOOPBACK = ("localhost", "127.0.0.1", "::1")

# Causes are reported with the snapshot. Without a handler, each retry would also print a line.
logging.getLogger("stamina").addHandler(logging.NullHandler())
_certificates_lock = threading.Lock()


class Unavailable(Refused):
    """A fault that may be gone in a moment."""


@dataclass(frozen=True, slots=True)
class Reply:
    url: str  # without its query
    received_at: datetime
    body: bytes
    status: int = 200
    next_query: Mapping[str, str] = field(default_factory=dict)  # from the Link header

    def json(self) -> Any:
        try:
            return decode(self.body, msgspec.json.decode)
        except UNDECODABLE:
            raise Refused("the server's reply was not JSON") from None


class Client:
    """One account's connection. Accounts share no cookies and no sockets."""

    def __init__(self, server: str, patience: Patience, allowance: Allowance | None = None) -> None:
        self.server = server
        self.patience = patience
        self.allowance = allowance or Allowance()
        self.token: str | None = None
        with _certificates_lock:
            verify = _certificates()
        agent = {"User-Agent": f"skewscope/{version()}"}
        self._http = httpx.Client(headers=agent, verify=verify, timeout=20, max_redirects=5)

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, query: Mapping[str, Any] | None = None, *, redirects: bool = False) -> Reply:
        given = {name: value for name, value in (query or {}).items() if value is not None}
        return self._send(
            "GET", path, ATTEMPTS, self.allowance, params=given or None, follow_redirects=redirects
        )

    def post(self, path: str, body: Any = None, *, repeatable: bool) -> Reply:
        """A write has limits of its own, and is tried again only if doing it twice does no harm."""
        return self._send("POST", path, ATTEMPTS if repeatable else 1, Allowance(), json=body)

    def _send(self, method: str, path: str, attempts: int, allowance: Allowance, **options: Any) -> Reply:
        @stamina.retry(on=Unavailable, attempts=attempts, timeout=None, wait_initial=0.5, wait_jitter=0.5)
        def attempt() -> tuple[httpx.Response, bytes]:
            allowance.spend(self.patience)
            response, body = self._exchange(method, self.server + path, options)
            allowance.update(response.headers)
            if response.is_server_error:
                raise Unavailable(self._explain(response, body), response.status_code)
            return response, body

        response, body = attempt()
        for _ in range(ATTEMPTS):
            if response.status_code != httpx.codes.TOO_MANY_REQUESTS:
                break
            allowance.exhaust(seconds_to_reset(response.headers))
            response, body = attempt()
        if not response.is_success:
            raise Refused(self._explain(response, body), response.status_code)
        url = str(response.url.copy_with(query=None, userinfo=b""))
        return Reply(url, clock.now(), body, response.status_code, _next_query(response))

    def _exchange(self, method: str, url: str, options: Mapping[str, Any]) -> tuple[httpx.Response, bytes]:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        deadline = time.monotonic() + SECONDS_A_REPLY
        body = bytearray()
        try:
            with self._http.stream(method, url, headers=headers, **options) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > LARGEST_REPLY:
                        raise Refused(f"the reply is larger than {LARGEST_REPLY // 2**20} MB")
                    if time.monotonic() > deadline:
                        raise Refused(f"the reply took more than {SECONDS_A_REPLY} seconds")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The text of other errors can quote the request, and so the token.
            detail = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise Unavailable(f"no answer from {httpx.URL(self.server).host} ({detail})") from None
        return response, bytes(body)

    def _explain(self, response: httpx.Response, body: bytes) -> str:
        said: list[Any] = []
        with suppress(*UNDECODABLE):
            error = msgspec.json.decode(body)
            said = [dig(error, "error"), dig(error, "error", "message"), dig(error, "message")]
        words = ": ".join(part for part in said if isinstance(part, str)) or response.reason_phrase
        words = words.replace(self.token, "…") if self.token else words
        return f"HTTP {response.status_code} ({words[:200].rstrip('.')})"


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
