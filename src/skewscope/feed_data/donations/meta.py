"""The posts, videos and ads that Instagram and Facebook list as viewed, in the layouts of 2024 and 2026."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

import polars as pl

from skewscope.documents import dig, listed
from skewscope.errors import InputError
from skewscope.feed_data.donations.history import History, parse
from skewscope.tables.times import TIME

NAME = re.compile(
    r"(?i)posts_viewed|videos_watched|ads_viewed|recently_viewed|content_that_has_been_shown_to_you_in_your_feed"
)
_KEY = re.compile(r'\s*\{\s*"(impressions_history_(posts_seen|videos_watched|ads_seen)|recently_viewed)"')
_USERNAME = ("Username", "Gebruikersnaam", "Benutzername")
_ADS = re.compile(r"(?i)ads|advertenties|(werbe)?anzeigen|publicités|anuncios|anúncios|inserzioni")
_KNOWN_GROUP = re.compile(r"(?i)posts? .*|videos? .*")
_POST = r"(?:/(?:posts|videos|reel|reels|p|tv|permalink)/(?:[^/?]+/)??|[?&](?:story_fbid|fbid|v)=)([\w-]+)/?(?:[?&#]|$)"
_PAGE = r"facebook\.com/(?:groups/)?([^/?]+)/(?:posts|videos|permalink)/"


class _Entry(NamedTuple):
    time: int | None
    link: str | None = None
    author: str | None = None
    sponsored: bool | None = None
    view: bool = True


def may_hold(member: PurePath) -> bool:
    return bool(NAME.fullmatch(member.stem)) or member.parts[-2:] == ("interactions", "ads.json")


def recognises(path: PurePath, head: str) -> bool:
    return bool(_KEY.match(head)) or (may_hold(path) and (path.suffix == ".html" or '"label_values"' in head))


def read(history: History) -> pl.DataFrame:
    if history.path.suffix == ".html":
        raise InputError("it is Meta's HTML export, whose times have no zone. Ask for the export as JSON")
    document, name = parse(history.utf8), history.path.stem.lower()
    key = next(iter(document), "") if isinstance(document, dict) else ""
    paid = name.startswith("ads") or key.endswith("ads_seen")
    if key == "recently_viewed":
        entries = _facebook_groups(document[key])
    elif key.startswith("impressions_history"):
        entries = (_instagram_entry(entry, paid) for entry in listed(document[key]))
    else:
        entries = _labelled(document, paid)
    on_instagram = key.startswith("impressions") or (
        name.startswith(("posts_", "videos_", "ads_")) and history.path.parent.name != "ads_information"
    )
    schema = {
        "time": pl.Int64,
        "link": pl.String,
        "author": pl.String,
        "sponsored": pl.Boolean,
        "view": pl.Boolean,
    }
    link = pl.col("link")
    rows = pl.DataFrame(list(entries), schema, orient="row", strict=False)
    usual = rows.select(
        pl.when(pl.col("time").is_between(1, 2**32)).then(pl.col("time") * 1_000_000)
    ).to_series()
    return rows.select(
        "view",
        "sponsored",
        feed=pl.lit("Instagram" if on_instagram else "Facebook"),
        seen_at=history.times(rows["time"].cast(pl.String), usual.cast(TIME)),
        post=link.str.extract(_POST),
        source=pl.coalesce("author", link.str.extract(_PAGE), link.str.extract(r"story_fbid=.*&id=(\d+)")),
        url=pl.when(link.str.contains(_POST)).then(link),
    )


def _instagram_entry(entry: Any, paid: bool) -> _Entry:
    """The keys are translated, but only the time has a timestamp, and only the author a value."""
    fields = dig(entry, "string_map_data")
    values = list(fields.values()) if isinstance(fields, dict) else []
    return _Entry(_first(values, "timestamp"), None, _text(_first(values, "value")), paid)


def _facebook_groups(groups: Any) -> Iterator[_Entry]:
    """Groups have translated names, so a view is told by its link. Marketplace's entries are in `children`."""
    for group in listed(groups):
        name = str(dig(group, "name"))
        paid = True if _ADS.fullmatch(name) else False if _KNOWN_GROUP.fullmatch(name) else None
        for entry in listed(dig(group, "entries")):
            link = _text(dig(entry, "data", "uri"))
            is_post = bool(link and re.search(_POST, link) and "/marketplace/" not in link)
            yield _Entry(dig(entry, "timestamp"), link, None, paid, view=bool(paid) or is_post)
        for child in listed(dig(group, "children")):
            yield from (_Entry(None, view=False) for _ in listed(dig(child, "entries")))


def _labelled(document: Any, paid: bool) -> Iterator[_Entry]:
    """The layout of 2026: a list of records, or one record that has a list for posts, videos and links."""
    records = document if isinstance(document, list) else [document]
    for record in records:
        fields = listed(dig(record, "label_values"))
        nested = [listed(dig(item, "dict")) for field in fields for item in listed(dig(field, "vec"))]
        nested = [items for items in nested if _first(items, "timestamp_value")]
        for items in nested or [fields]:
            links = [item for item in items if dig(item, "label") == "URL"]
            link = _first(links, "href") or _first(links, "value") or _first(items, "href")
            time = _first(items, "timestamp_value") or (None if nested else dig(record, "timestamp"))
            yield _Entry(
                time, _text(link), _text(next(_usernames(items), None)), paid, view=bool(time or link)
            )


def _usernames(items: list[Any]) -> Iterator[Any]:
    """The owner's block holds blocks of its own, as do those of tagged accounts, which are not the author."""
    owners = [item for item in items if dig(item, "title") in ("Owner", "Eigenaar", "Eigentümer", "Inhaber")]
    for block in (block for owner in owners for block in listed(dig(owner, "dict"))):
        yield from (
            dig(item, "value") for item in listed(dig(block, "dict")) if dig(item, "label") in _USERNAME
        )


def _first(items: list[Any], key: str) -> Any:
    return next((value for item in items if (value := dig(item, key))), None)


def _text(value: Any) -> str | None:
    """Meta escapes each byte of UTF-8 as if it were a letter."""
    if not isinstance(value, str):
        return None
    try:
        return value.encode("latin-1").decode()
    except UnicodeError:
        return value
