"""X (Twitter): GraphQL timelines, and the older `adaptive.json`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from msgspec import Struct

from skewscope.documents import dig, holders, listed
from skewscope.platforms.post import (
    NO_AUTHOR,
    NO_ID,
    Id,
    Post,
    Slot,
    Unreadable,
    as_count,
    as_id,
    repost,
)
from skewscope.platforms.site import Batch, FeedRequest, Site, paged_request, read_post

FEEDS = {
    "HomeTimeline": "for you",
    "HomeLatestTimeline": "following",
    "SearchTimeline": "search",
    "adaptive.json": "search",
    "ListLatestTweetsTimeline": "list",
    **dict.fromkeys(("UserTweets", "UserTweetsAndReplies"), "profile"),
    **dict.fromkeys(("UserOriginalsTimeline", "UserRepliesTimeline", "UserRepostsTimeline"), "profile"),
    "Likes": "likes",
    "TweetDetail": "replies",
}
RANKED_FOLLOWING = "ranked following"  # the Following tab when it is sorted by "Popular"
_UNAVAILABLE = Unreadable("a post that X sent as unavailable")


class Names(Struct, gc=False):
    screen_name: str | None = None


class User(Struct, gc=False):
    rest_id: Id = None
    core: Names | None = None  # holds the handle since June 2025
    legacy: Names | None = None


class UserResults(Struct, gc=False):
    result: User | None = None


class Core(Struct, gc=False):
    user_results: UserResults | None = None


class Reposted(Struct, gc=False):
    result: Tweet | None = None


class Legacy(Struct, gc=False):
    id_str: Id = None
    user_id_str: Id = None
    created_at: Any = None
    full_text: str | None = None
    favorite_count: Any = None
    reply_count: Any = None
    retweet_count: Any = None
    is_quote_status: Any = None
    in_reply_to_status_id_str: Any = None
    retweeted_status_result: Reposted | None = None


class Tweet(Legacy, gc=False):
    """Since May 2026 some replies have no `legacy`, and its fields at the top."""

    rest_id: Id = None
    tweet: Tweet | None = None  # a post with limited visibility is wrapped once more
    core: Core | None = None
    user: Names | None = None  # adaptive.json
    legacy: Legacy | None = None
    note_tweet: Any = None
    promoted: bool | None = None


def parse_post(wrapped: Tweet) -> Slot:
    tweet = wrapped.tweet or wrapped
    legacy = tweet.legacy or tweet
    user = (tweet.core and tweet.core.user_results and tweet.core.user_results.result) or User()
    handle = _handle(user.core) or _handle(user.legacy) or _handle(tweet.user)
    post_id, user_id = as_id(tweet.rest_id or legacy.id_str), as_id(legacy.user_id_str or user.rest_id)
    if not post_id:
        return NO_ID
    if not (source := handle or user_id):
        return NO_AUTHOR
    if not (tweet.legacy or tweet.created_at):
        return Unreadable("a post in an unknown layout: it has no time")
    long_text = tweet.note_tweet and as_id(dig(tweet.note_tweet, "note_tweet_results", "result", "text"))
    post = Post(
        post=post_id,
        source=source,
        source_id=user_id,
        published_at=_time(legacy.created_at),
        sponsored=wrapped.promoted,
        type="reply" if legacy.in_reply_to_status_id_str else "quote" if legacy.is_quote_status else "post",
        text=long_text or legacy.full_text,
        url=f"https://x.com/{handle or 'i/web'}/status/{post_id}",
        likes=as_count(legacy.favorite_count),
        comments=as_count(legacy.reply_count),
        shares=as_count(legacy.retweet_count),
    )
    if legacy.retweeted_status_result is None:
        return post
    original = parse_post(legacy.retweeted_status_result.result or Tweet())
    return (
        repost(original, post) if isinstance(original, Post) else Unreadable("a repost without its original")
    )


def _handle(names: Names | None) -> str | None:
    return names.screen_name if names else None


def _time(text: Any) -> datetime | None:
    try:
        return parsedate_to_datetime(text).astimezone(UTC)
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        return None


def parse_documents(documents: list[Any]) -> Batch:
    slots: list[Slot] = []
    cursors = {}
    for document in documents:
        for instruction in holders(document, "entries", "entry"):
            pinned = [instruction.get("entry")] if instruction.get("type") == "TimelinePinEntry" else []
            for entry in pinned + listed(instruction.get("entries")):
                cursors[as_id(dig(entry, "content", "cursorType"))] = as_id(dig(entry, "content", "value"))
                slots.extend(_entry_posts(entry, dig(document, "globalObjects")))
    return Batch(slots, refresh=cursors.get("Top"), onward=cursors.get("Bottom"))


def _entry_posts(entry: Any, adaptive: Any) -> Iterator[Slot]:
    """An entry is a post, a thread of posts, or something that takes no position, such as a cursor."""
    if reference := as_id(dig(entry, "content", "item", "content", "tweet", "id")):
        legacy = dig(adaptive, "tweets", reference)
        user = dig(adaptive, "users", str(dig(legacy, "user_id_str")))
        promoted = dig(entry, "content", "item", "content", "tweet", "promotedMetadata") is not None
        yield read_post({"legacy": legacy, "user": user, "promoted": promoted}, Tweet, parse_post)
        return
    thread = [dig(item, "item", "itemContent") for item in listed(dig(entry, "content", "items"))]
    contents = [
        c for c in thread or [dig(entry, "content", "itemContent")] if dig(c, "tweet_results") is not None
    ]
    for content in contents:
        result = dig(content, "tweet_results", "result")
        if not isinstance(result, dict) or result.get("__typename") in ("TweetUnavailable", "TweetTombstone"):
            yield _UNAVAILABLE
        else:
            yield read_post(result | {"promoted": "promotedMetadata" in content}, Tweet, parse_post)
    if not contents and str(dig(entry, "entryId")).startswith(("tweet-", "promoted-tweet-")):
        yield NO_ID


def parse_request(path: str, parameters: Mapping[str, Any]) -> FeedRequest | None:
    feed = FEEDS.get(path.rpartition("/")[2])
    if feed == "following" and dig(parameters, "variables", "enableRanking") is True:
        feed = RANKED_FOLLOWING
    return paged_request(feed, parameters, "cursor") if feed else None


PLATFORM = Site(
    name="X",
    domains=("x.com", "twitter.com"),
    home="https://x.com/home",
    home_feed="for you",
    feeds={"for you": "/home", "following": "/home", RANKED_FOLLOWING: "/home"},
    login_cookie="auth_token",
    embeds=False,
    markers=("TimelineAddEntries", '"globalObjects"'),
    layout=Tweet,
    parse_post=parse_post,
    parse_documents=parse_documents,
    parse_request=parse_request,
)
