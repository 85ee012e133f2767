"""Gab, as Zeeschuimer saves it. Its posts have Mastodon's layout, in timelines with shortened keys."""

from typing import Any

from skewscope.platforms import truth
from skewscope.platforms.post import Slot
from skewscope.platforms.site import Site

_KEYS = {
    "i": "id",
    "ca": "created_at",
    "c": "content",
    "ul": "url",
    "fbc": "favourites_count",
    "rbc": "reblogs_count",
    "author_info": "account",
    "un": "username",
    "ac": "acct",
}


def parse_post(status: Any) -> Slot:
    status = _spelled_out(status)
    return truth.parse_post(status | {"account": _spelled_out(status.get("account"))})


def _spelled_out(record: Any) -> dict[str, Any]:
    return (
        {_KEYS.get(key, str(key)): value for key, value in record.items()} if isinstance(record, dict) else {}
    )


PLATFORM = Site(
    name="Gab",
    domains=("gab.com",),
    home="https://gab.com/home",
    home_feed="home",
    layout=Any,
    parse_post=parse_post,
)
