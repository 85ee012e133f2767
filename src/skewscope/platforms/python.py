"""Any ranker, through a function of the user's: `function(viewer, feed, depth)` gives the items from the top."""

import asyncio
import inspect
import threading
import traceback
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import narwhals

from skewscope import clock
from skewscope.http import Refused, Reply, Unavailable, retried
from skewscope.platforms.account import Account, Cursor, Item, Page
from skewscope.platforms.post import NO_ID, Slot, as_count, as_id, as_time
from skewscope.platforms.site import Template
from skewscope.tables.columns import POST_NAMES, match_columns

SECONDS_A_CALL = 300  # a function that hangs must not hold up the rounds that follow
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("post", "source", "source_id", "shared_by", "type", "text", "url"), as_id),
    **dict.fromkeys(("published_at", "shared_at"), lambda value: as_time(value) or as_time(str(value))),
    **dict.fromkeys(("likes", "comments", "shares"), as_count),
    "sponsored": lambda value: bool(value) if value in (True, False) else None,
}


class Function(Account):
    home_feed = "feed"
    secret_kind = None
    social = False
    template = Template(
        "anna",
        "news.example.com",
        "# It is called as function(viewer, feed, depth), and only by `skewscope collect --allow-code`.\n"
        'function = "ranker.py:rank"\n\n'
        "# Any words that the function understands, such as queries.\n"
        'feeds = ["feed"]',
    )

    def log_in(self, login: str, secret: str, session: Path | None = None) -> None:
        self._viewer = login

    def feed(self, feed: str, limit: int) -> Callable[[Cursor], Page]:
        def fetch(_: Cursor) -> Page:
            items = retried(lambda: self._call(feed, limit))
            return Page(Reply("", clock.now(), b""), [_item(item) for item in items])

        return fetch

    def _call(self, feed: str, depth: int) -> list[Any]:
        result: Future[list[Any]] = Future()

        def run() -> None:
            assert self.setup.function
            try:
                result.set_result(_first(self.setup.function(self._viewer, feed, depth), depth))
            except BaseException as error:
                result.set_exception(error if isinstance(error, Refused) else Unavailable(_where(error)))

        threading.Thread(target=run, daemon=True).start()
        try:
            return result.result(SECONDS_A_CALL)
        except TimeoutError:
            raise Refused(f"the function took more than {SECONDS_A_CALL} seconds") from None


def _first(items: Any, depth: int) -> list[Any]:
    if inspect.iscoroutine(items):
        items = asyncio.run(items)
    if isinstance(
        frame := narwhals.from_native(items, eager_only=True, pass_through=True), narwhals.DataFrame
    ):
        items = frame.head(depth).rows(named=True)
    if isinstance(items, str | bytes | Mapping | set) or not isinstance(items, Iterable):
        raise Refused(f"the function gave a {type(items).__name__}, and not a list of items in their order")
    return list(islice(items, depth))


def _where(error: BaseException) -> str:
    """The error's text is left out, since it can quote an address with its key."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    ours = [frame for frame in frames if frame.filename != __file__]
    place = f" in {Path(ours[0].filename).name}, line {ours[0].lineno}" if ours else f" ({error})"
    return f"the function raised {type(error).__name__}{place}"


def _item(item: Any) -> Slot:
    """An id, a link, or a mapping whose keys are named as the columns of a table of posts may be."""
    fields = {str(key): value for key, value in item.items()} if isinstance(item, Mapping) else {"post": item}
    found = {
        name: key for name, key in match_columns(list(fields), POST_NAMES, {}).items() if name in _READERS
    }
    values = {name: _READERS[name](fields.pop(key)) for name, key in found.items()}
    if not (post := values.get("post") or values.get("url")):
        return NO_ID
    link = values.get("url") or (post if post.startswith(("http://", "https://")) else None)
    source = values.get("source") or (urlsplit(link or "").hostname or "").removeprefix("www.")
    values.update(post=post, source=source, url=link)
    return Item(**values, details=fields)


PLATFORM = Function
