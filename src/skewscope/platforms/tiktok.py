"""TikTok: the `item_list` replies of its web app, and the first videos in the page."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field

from skewscope.documents import dig, listed
from skewscope.platforms.post import NO_AUTHOR, NO_ID, Id, Post, Slot, as_count, as_id, as_time
from skewscope.platforms.site import Batch, FeedRequest, Site, read_post

# /api/preload/ is left out: it holds videos that are fetched in case a link is clicked.
FEEDS = {
    "/api/recommend/item_list": "for you",
    "/api/following/item_list": "following",
    "/api/explore/item_list": "explore",
    "/api/search/item/full": "search",
    "/api/search/general/full": "search",
    "/api/challenge/item_list": "hashtag",
    "/api/post/item_list": "profile",
}


class Author(Struct, rename="camel", gc=False):
    id: Id = None
    unique_id: str | None = None


class Stats(Struct, rename="camel", gc=False):
    digg_count: Any = None
    comment_count: Any = None
    share_count: Any = None


class LiveRoom(Struct, rename={"room": "roomID", "owner": "ownerInfo"}, gc=False):
    room: Id = None
    owner: Author | None = None
    title: str | None = None


class Item(Struct, gc=False):
    id: Id = None
    author: Author | str | None = None  # only the handle in SIGI_STATE
    created: Any = field(default=None, name="createTime")
    desc: str | None = None
    stats: Stats | None = None
    text_stats: Stats | None = field(default=None, name="statsV2")
    is_ad: Any = field(default=None, name="isAd")
    ad_info: Any = None
    images: Any = field(default=None, name="imagePost")
    live: LiveRoom | None = field(default=None, name="liveRoomInfo")


def parse_post(item: Item) -> Slot:
    live = item.live
    author = (live and live.owner) or item.author or Author()
    if isinstance(author, str):
        author = Author(unique_id=author)
    if not (post_id := as_id(item.id or (live and live.room))):
        return NO_ID
    if not (source := as_id(author.unique_id or author.id)):
        return NO_AUTHOR
    stats = item.stats or item.text_stats or Stats()
    kind = "live" if live else "photo" if item.images else "video"
    return Post(
        post=post_id,
        source=source,
        source_id=as_id(author.id),
        published_at=as_time(item.created),
        sponsored=item.is_ad is True or bool(item.ad_info),  # most replies leave isAd out unless it is true
        type=kind,
        text=live.title if live else item.desc,
        url=f"https://www.tiktok.com/@{source}/{kind}" + ("" if live else f"/{post_id}"),
        likes=as_count(stats.digg_count),
        comments=as_count(stats.comment_count),
        shares=as_count(stats.share_count),
    )


def parse_documents(documents: list[Any]) -> Batch:
    slots = [read_post(item, Item, parse_post) for document in documents for item in _items(document)]
    return Batch(slots, served_at=as_time(dig(documents, 0, "extra", "now")))


def _items(document: Any) -> list[Any]:
    if isinstance(by_id := dig(document, "ItemModule"), dict):
        return list(by_id.values())
    return (
        listed(dig(document, "itemList"))
        or listed(dig(document, "item_list"))
        or listed(dig(document, "__DEFAULT_SCOPE__", "webapp.updated-items"))
        or [item for result in listed(dig(document, "data")) if (item := dig(result, "item"))]
    )


def parse_request(path: str, parameters: Mapping[str, Any]) -> FeedRequest | None:
    if not (feed := FEEDS.get(path.rstrip("/"))):
        return None
    # The personal feeds are endless: their cursor, where there is one, does not move.
    offset = (
        None
        if feed in ("for you", "following", "explore")
        else parameters.get("cursor", parameters.get("offset"))
    )
    return FeedRequest(
        feed, top=None if offset is None else offset == "0", count=as_count(parameters.get("count"))
    )


PLATFORM = Site(
    name="TikTok",
    domains=("tiktok.com",),
    home="https://www.tiktok.com/foryou",
    home_feed="for you",
    feeds={"for you": "/foryou", "following": "/following", "explore": "/explore"},
    login_cookie="sessionid",
    markers=('"itemList"', '"item_list"', '"ItemModule"', '"webapp.updated-items"'),
    layout=Item,
    parse_post=parse_post,
    parse_documents=parse_documents,
    parse_request=parse_request,
)
