"""Truth Social, as Zeeschuimer saves it. Its posts have Mastodon's layout."""

from typing import Any

from skewscope.documents import dig
from skewscope.platforms.post import (
    NO_AUTHOR,
    NO_ID,
    Post,
    Slot,
    as_count,
    as_id,
    as_text,
    as_time,
    plain_text,
    repost,
)
from skewscope.platforms.site import Site


def parse_post(status: Any) -> Slot:
    share, original = _status(status), _status(dig(status, "reblog"))
    return repost(original, share) if isinstance(original, Post) and isinstance(share, Post) else share


def _status(status: Any) -> Slot:
    if not (post := as_id(dig(status, "id"))):
        return NO_ID
    if not (source := as_id(dig(status, "account", "acct") or dig(status, "account", "username"))):
        return NO_AUTHOR
    text, sponsored = as_text(dig(status, "content")), dig(status, "sponsored")
    return Post(
        post=post,
        source=source,
        source_id=as_id(dig(status, "account", "id")),
        published_at=as_time(dig(status, "created_at")),
        sponsored=sponsored if isinstance(sponsored, bool) else None,
        type="reply" if dig(status, "in_reply_to_id") else "post",
        # Zeeschuimer takes the markup off a post, but not off the one that it shares.
        text=plain_text(text) if text and text.startswith("<p") else text,
        url=as_text(dig(status, "url")),
        likes=as_count(dig(status, "favourites_count")),
        comments=as_count(dig(status, "replies_count")),
        shares=as_count(dig(status, "reblogs_count")),
    )


PLATFORM = Site(
    name="Truth Social",
    domains=("truthsocial.com",),
    home="https://truthsocial.com/",
    home_feed="home",
    layout=Any,
    parse_post=parse_post,
)
