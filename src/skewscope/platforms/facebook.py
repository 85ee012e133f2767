"""Facebook: the News Feed's stories, in streamed GraphQL replies and in the page.

Its layout changes often, so times and counts are looked for by name inside the section that holds them.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from skewscope.documents import dig, find, holders, listed
from skewscope.platforms.post import (
    NO_AUTHOR,
    NO_ID,
    Post,
    Slot,
    Unreadable,
    as_count,
    as_id,
    as_time,
    permalink,
    repost,
)
from skewscope.platforms.site import Batch, FeedRequest, Site, paged_request

_QUERY = "CometNewsFeedPaginationQuery"
_OF_OTHERS = ("attached_story", "attachments", "interesting_top_level_comments", "comment_list_renderer")


def parse_post(story: Any) -> Slot:
    content = dig(story, "comet_sections", "content", "story")
    post = _story(content, story)
    if not isinstance(post, Post):
        return post
    post.sponsored = any(
        isinstance(find(story, key, skip=_OF_OTHERS), dict) for key in ("sponsored_data", "th_dat_spo")
    )
    original = _story(dig(content, "attached_story"), dig(story, "attached_story"))
    return repost(original, post) if isinstance(original, Post) else post


def _story(*parts: Any) -> Slot:
    """One story, whose fields are spread over `parts`."""

    def first(*path: str | int) -> Any:
        return next(filter(None, (dig(part, *path) for part in parts)), None)

    def anywhere(key: str) -> Any:
        return find(list(parts), key, skip=_OF_OTHERS)

    actor = first("actors", 0) or dig(anywhere("actors"), 0)
    if not (post_id := as_id(first("post_id"))):
        return NO_ID
    if not (source := as_id(dig(actor, "name") or dig(actor, "id"))):
        return NO_AUTHOR
    return Post(
        post=post_id,
        source=source,
        source_id=as_id(dig(actor, "id")),
        published_at=as_time(anywhere("creation_time")),
        type="post",
        text=as_id(first("message", "text")),
        url=permalink(as_id(first("wwwURL") or first("permalink_url"))),
        likes=as_count(dig(anywhere("reaction_count"), "count")),
        comments=as_count(dig(anywhere("comment_rendering_instance"), "comments", "total_count")),
        shares=as_count(dig(anywhere("share_count"), "count")),
    )


def parse_documents(documents: list[Any]) -> Batch:
    slots = []
    for _, edge in sorted(_edges(documents), key=lambda numbered: numbered[0]):
        node = dig(edge, "node")
        if str(dig(node, "__typename")).endswith("Unit"):  # "People you may know" and the like
            continue
        slot = parse_post(node)
        if isinstance(slot, Post) and dig(edge, "category") == "SPONSORED":
            slot.sponsored = True
        slots.append(slot)
    return Batch(slots)


def _edges(documents: list[Any]) -> Iterator[tuple[tuple[int, int], Any]]:
    """A reply's first document lists some edges; each later one brings one, its index last in `path`."""
    replies = 0
    for holder in holders(documents, "news_feed", "path"):
        if edges := listed(dig(holder, "news_feed", "edges")):
            replies += 1
            yield from (((replies, index), edge) for index, edge in enumerate(edges))
        match holder.get("path"):
            case [*_, "news_feed", "edges", int(index)] if dig(holder, "data", "node"):
                yield (max(replies, 1), index), holder["data"]


def graph_post(post: Any, page: Any) -> Slot:
    """A post as the Graph API gives it. `page` names the source if the post does not."""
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


def parse_request(path: str, parameters: Mapping[str, Any]) -> FeedRequest | None:
    if not path.rstrip("/").endswith("/api/graphql"):
        return None
    return paged_request(
        "home" if parameters.get("fb_api_req_friendly_name") == _QUERY else None, parameters, "cursor"
    )


PLATFORM = Site(
    name="Facebook",
    domains=("facebook.com",),
    home="https://www.facebook.com/",
    home_feed="home",
    feeds={"home": "/"},
    login_cookie="c_user",
    markers=('"news_feed"',),
    layout=Any,
    parse_post=parse_post,
    parse_documents=parse_documents,
    parse_request=parse_request,
)
