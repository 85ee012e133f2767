"""Rate limits: what a platform still allows, and how long that is worth waiting for."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

# Bluesky and Mastodon both count requests in windows of five minutes.
LONGEST_WAIT = 330.0
UNSTATED_WAIT = 30.0


class Refused(Exception):
    """A platform did not give what was asked. The message is the cause, and holds no secret."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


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
