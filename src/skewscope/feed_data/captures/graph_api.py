"""Replies of Facebook's Graph API to `/<page>/posts`: one, a list of them, or one a line.

Their `paging` links hold an access token, and are never read.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skewscope.feed_data.captures.capture import Capture, Keep, finish, slot_frame, unread_in
from skewscope.platforms import Batch, Post, Slot, Unreadable
from skewscope.platforms.documents import dig, listed, reply_documents
from skewscope.platforms.facebook import permalink
from skewscope.platforms.post import NO_AUTHOR, NO_ID, as_count, as_id, as_time
from skewscope.tables.files import MB, read_text

LARGEST = 512 * MB


def recognises(head: str, path: Path) -> bool:
    return '"data"' in head and '"created_time"' in head and bool(re.search(r'"id"\s*:\s*"\d+_\d+"', head))


def read(path: Path, keep: Keep) -> Capture:
    documents, damage = reply_documents(
        read_text(path, LARGEST).removeprefix("\ufeff").encode(errors="replace")
    )
    slots = [parse_post(post, owner) for post, owner in _posts(documents)]
    problems = unread_in(Batch(slots, damage=damage), path)
    rows = slot_frame(slots, keep).unique("post", keep="first", maintain_order=True)
    return finish(Capture("Graph API", "posts", rows, problems), path)


def _posts(documents: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Each post, with the page that was asked for its posts as a field."""
    for reply in (reply for document in documents for reply in listed(document) or [document]):
        posts = dig(reply, "posts") or dig(reply, "published_posts") or dig(reply, "feed") or reply
        yield from ((post, reply) for post in listed(dig(posts, "data")))


def parse_post(post: Any, page: Any) -> Slot:
    """`page` names the source of a post that does not say who it is from."""
    page_id, _, post_id = (as_id(dig(post, "id")) or "").rpartition("_")
    author_id = as_id(dig(post, "from", "id")) or page_id
    if not post_id:
        return NO_ID
    if not (source := as_id(dig(post, "from", "name") or dig(page, "name")) or author_id):
        return NO_AUTHOR
    if not (published := as_time(dig(post, "created_time"))):
        return Unreadable("a post without a readable created_time")
    return Post(
        post=post_id,
        source=source,
        source_id=author_id or None,
        published_at=published,
        type=as_id(dig(post, "type") or dig(post, "status_type")),
        text=as_id(dig(post, "message")),
        url=permalink(as_id(dig(post, "permalink_url"))),
        likes=as_count(dig(dig(post, "reactions") or dig(post, "likes"), "summary", "total_count")),
        comments=as_count(dig(post, "comments", "summary", "total_count")),
        shares=as_count(dig(post, "shares", "count")),
    )
