"""Threads, as Zeeschuimer saves it. Its posts have Instagram's layout."""

from typing import Any

from skewscope.documents import dig
from skewscope.platforms import instagram
from skewscope.platforms.post import Post, Slot, as_count
from skewscope.platforms.site import Site


class Thread(instagram.Media, gc=False):
    text_post_app_info: Any = None


def parse_post(thread: Thread) -> Slot:
    post = instagram.parse_post(thread)
    if isinstance(post, Post):
        post.url = f"https://www.threads.com/@{post.source}/post/{thread.code}" if thread.code else None
        post.type, post.sponsored = post.type or "post", post.sponsored or None
        post.comments = as_count(dig(thread.text_post_app_info, "direct_reply_count"))
        post.shares = as_count(dig(thread.text_post_app_info, "repost_count"))
    return post


PLATFORM = Site(
    name="Threads",
    domains=("threads.com", "threads.net"),
    home="https://www.threads.com/for_you",
    home_feed="for you",
    layout=Thread,
    parse_post=parse_post,
)
