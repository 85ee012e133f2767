"""A Facebook page's list of posts from the Graph API."""

from contextlib import closing
from datetime import datetime
from urllib.parse import quote

import msgspec

from skewscope.collect.account import Cursor, Page, as_text
from skewscope.collect.client import Client, Reply
from skewscope.collect.credentials import find_secret
from skewscope.collect.limits import Patience, Refused
from skewscope.collect.lists import Listing, read_list
from skewscope.feed_data.captures.graph_api import parse_post
from skewscope.platforms import Post, Slot
from skewscope.platforms.documents import dig

ACCOUNT = "graph"
FIELDS = (
    "id,created_time,from,message,permalink_url,status_type,shares,"
    "reactions.limit(0).summary(true),comments.limit(0).summary(true)"
)


def graph_list(source: str, page_id: str, server: str, since: datetime, patience: Patience) -> Listing:
    with closing(Client(server, patience)) as client:

        def fetch(cursor: Cursor) -> Page:
            client.token = client.token or find_secret(ACCOUNT)
            query = {"fields": FIELDS, "limit": 100, "after": cursor}
            return parse(client.get(f"/{quote(page_id, safe='')}/posts", query), source)

        return read_list(source, fetch, since)


def parse(reply: Reply, source: str) -> Page:
    document = reply.json()
    if not isinstance(posts := dig(document, "data"), list):
        raise Refused("the Graph API's reply held no posts")
    slots: list[Slot] = [
        msgspec.structs.replace(slot, source=source) if isinstance(slot, Post) else slot
        for slot in (parse_post(post, None) for post in posts)
    ]
    # The last page has a cursor too, but no `next`. That link holds the token, so it is not followed.
    cursor = as_text(dig(document, "paging", "cursors", "after")) if dig(document, "paging", "next") else None
    return Page(reply, slots, cursor)
