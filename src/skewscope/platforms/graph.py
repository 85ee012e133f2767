"""Meta's Graph API: its errors and paging, and a Facebook page's list of posts."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

from skewscope.documents import dig, reply_documents
from skewscope.http import Allowance, Client, Patience, Refused, Reply, Unavailable
from skewscope.platforms import Post, Slot
from skewscope.platforms.account import Cursor, Page
from skewscope.platforms.facebook import graph_post
from skewscope.platforms.post import as_text

ACCOUNT = "graph"  # the name under which its token is kept
FIELDS = (
    "id,created_time,from,message,permalink_url,status_type,shares,"
    "reactions.limit(0).summary(true),comments.limit(0).summary(true)"
)
TRANSIENT, THROTTLED = (1, 2), (4, 17, 32, 613)  # error codes
TOO_MUCH = "reduce the amount of data"
SMALLEST_PAGE = 5
THROTTLED_SECONDS = 3600  # calls are counted over an hour, and those that are refused count too


class GraphClient(Client):
    def __init__(
        self,
        server: str,
        token: str,
        patience: Patience | None = None,
        allowance: Allowance | None = None,
        *,
        size: int = 100,
        timeout: float = 60,
    ) -> None:
        super().__init__(server, patience, allowance, timeout=timeout)
        self.token, self.size = token, size

    def page(self, path: str, query: Mapping[str, Any], after: str | None) -> Reply:
        """One page of a list. Pages are halved for as long as the API finds them too large."""
        while True:
            try:
                return self.get(path, {**query, "limit": self.size, "after": after})
            except Refused as refusal:
                if TOO_MUCH not in str(refusal) or self.size <= SMALLEST_PAGE:
                    raise
                self.size = max(self.size // 2, SMALLEST_PAGE)

    def posts(self, source: str, page_id: str, cursor: Cursor) -> Page:
        reply = self.page(f"/{quote(page_id, safe='')}/posts", {"fields": FIELDS}, cursor)
        document = reply.json()
        slots: list[Slot] = [
            msgspec.structs.replace(slot, source=source) if isinstance(slot, Post) else slot
            for slot in (graph_post(post, None) for post in document["data"])
        ]
        return Page(reply, slots, next_cursor(document))

    def _exchange(self, method: str, url: str, options: Mapping[str, Any]) -> tuple[httpx.Response, bytes]:
        response, body = super()._exchange(method, url, options)
        return response, body.replace(self.token.encode(), b"REDACTED") if self.token else body

    def _check(self, response: httpx.Response, body: bytes) -> None:
        document = dig(reply_documents(body)[0], 0)
        if response.is_success and isinstance(dig(document, "data"), list):
            return
        refusal = self._refusal(response, body)
        if TOO_MUCH in str(refusal):
            raise Refused(str(refusal), refusal.status, refusal.code)
        if refusal.code in THROTTLED:
            self.allowance.exhaust(THROTTLED_SECONDS)
            raise Refused(f"the rate limit was reached: {refusal}", 429, refusal.code)
        if refusal.code in TRANSIENT or dig(document, "error", "is_transient") or response.is_success:
            raise Unavailable(f"{refusal}, with no list in the reply", refusal.status, refusal.code)
        raise refusal


def next_cursor(document: Any) -> str | None:
    """The last page has a cursor too, but no `next`. That link holds the token, so it is not followed."""
    return as_text(dig(document, "paging", "cursors", "after")) if dig(document, "paging", "next") else None
