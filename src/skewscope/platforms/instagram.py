"""Instagram: the home feed's GraphQL connection, in replies and in the page."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from skewscope.documents import dig, holders, listed
from skewscope.platforms.post import NO_AUTHOR, NO_ID, Id, Post, Slot, as_count, as_id, as_time
from skewscope.platforms.site import Batch, FeedRequest, Site, paged_request, read_post

_CONNECTION = "xdt_api__v1__feed__timeline__connection"
_TYPES = {"1": "photo", "2": "video", "8": "album"}
_NOT_POSTS = ("suggested_users", "end_of_feed_demarcator", "stories_netego", "bloks_netego")


class User(Struct, gc=False):
    username: str | None = None
    pk: Id = None
    id: Id = None


class Caption(Struct, gc=False):
    text: str | None = None


class Media(Struct, gc=False):
    pk: Any = None
    id: Id = None  # <pk>_<user id>
    code: str | None = None
    user: User | None = None
    owner: User | None = None
    taken_at: Any = None
    caption: Caption | str | None = None
    media_type: Any = None
    product_type: Any = None
    ad_action: Any = None
    link: Any = None
    like_count: Any = None
    comment_count: Any = None
    like_and_view_counts_disabled: Any = None


def parse_post(media: Media) -> Slot:
    # `id` comes first because it is always text: a numeric `pk` is rounded by a browser.
    post_id = (as_id(media.id) or "").partition("_")[0] or as_id(media.pk)
    user, owner = media.user or User(), media.owner or User()
    user_id = as_id(user.pk or user.id)
    if not user.username and user_id in (None, as_id(owner.pk or owner.id)):
        user, user_id = owner, as_id(owner.pk or owner.id)
    if not post_id:
        return NO_ID
    if not (source := user.username or user_id):
        return NO_AUTHOR
    return Post(
        post=post_id,
        source=source,
        source_id=user_id,
        published_at=as_time(media.taken_at),
        sponsored=media.product_type == "ad"
        or bool(media.ad_action)
        or "facebook.com/ads/" in str(media.link),
        type="reel" if media.product_type == "clips" else _TYPES.get(str(media.media_type)),
        text=media.caption.text if isinstance(media.caption, Caption) else media.caption,
        url=f"https://www.instagram.com/p/{media.code}/" if media.code else None,
        likes=None if media.like_and_view_counts_disabled else as_count(media.like_count),
        comments=as_count(media.comment_count),
    )


def parse_documents(documents: list[Any]) -> Batch:
    feeds = [holder[_CONNECTION] for holder in holders(documents, _CONNECTION)]
    slots = [slot for feed in feeds for slot in _edge_posts(listed(dig(feed, "edges")))]
    return Batch(slots, onward=as_id(dig(feeds, -1, "page_info", "end_cursor")))


def _edge_posts(edges: list[Any]) -> Iterator[Slot]:
    for node in (dig(edge, "node") for edge in edges):
        if media := dig(node, "media") or dig(node, "explore_story", "media"):
            yield read_post(media, Media, parse_post)
        elif ad := dig(node, "ad"):
            slot = read_post(dig(ad, "items", 0) or dig(ad, "media") or ad, Media, parse_post)
            if isinstance(slot, Post):
                slot.sponsored = True
            yield slot
        elif not any(dig(node, unit) for unit in _NOT_POSTS):
            yield NO_ID


def parse_request(path: str, parameters: Mapping[str, Any]) -> FeedRequest | None:
    # Every query goes to one address, and their names change.
    if path.rstrip("/").endswith(("/graphql/query", "/graphql")):
        return paged_request(None, parameters, "after")
    return None


PLATFORM = Site(
    name="Instagram",
    domains=("instagram.com",),
    home="https://www.instagram.com/",
    home_feed="home",
    feeds={"home": "/"},
    login_cookie="sessionid",
    markers=(_CONNECTION,),
    layout=Media,
    parse_post=parse_post,
    parse_documents=parse_documents,
    parse_request=parse_request,
)
