"""Replies of Facebook's Graph API to `/<page>/posts`: one, a list of them, or one a line.

Their `paging` links hold an access token, and are never read.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skewscope.documents import dig, listed, reply_documents
from skewscope.feed_data.captures.capture import Capture, Keep, finish, slot_frame, unread_in
from skewscope.platforms import Batch
from skewscope.platforms.facebook import graph_post
from skewscope.tables.files import MB, read_text

KIND = "posts"
LARGEST = 512 * MB


def recognises(head: str, path: Path) -> bool:
    return '"data"' in head and '"created_time"' in head and bool(re.search(r'"id"\s*:\s*"\d+_\d+"', head))


def read(path: Path, keep: Keep) -> Capture:
    documents, damage = reply_documents(
        read_text(path, LARGEST).removeprefix("\ufeff").encode(errors="replace")
    )
    slots = [graph_post(post, owner) for post, owner in _posts(documents)]
    problems = unread_in(Batch(slots, damage=damage), path)
    rows = slot_frame(slots, keep).unique("post", keep="first", maintain_order=True)
    return finish(Capture("Graph API", "posts", rows, problems), path)


def _posts(documents: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Each post, with the page that was asked for its posts as a field."""
    for reply in (reply for document in documents for reply in listed(document) or [document]):
        posts = dig(reply, "posts") or dig(reply, "published_posts") or dig(reply, "feed") or reply
        yield from ((post, reply) for post in listed(dig(posts, "data")))
