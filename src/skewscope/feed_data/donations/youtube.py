"""YouTube's watch history from Google Takeout, as JSON or HTML."""

import html
import re
from datetime import datetime
from pathlib import PurePath
from zoneinfo import ZoneInfo

import msgspec
import polars as pl

from skewscope.errors import InputError
from skewscope.feed_data.donations.history import History, link_id, parse
from skewscope.tables.cells import CellError
from skewscope.tables.times import TIME, ZONES, to_times

# The names follow the account's language, so a file is known by its content.
NAME = re.compile(
    r"(?i)watch-history|wiedergabeverlauf|kijkgeschiedenis|historial.de.reproducciones|시청 기록|myactivity"
)
_SEARCHES = re.compile(r"(?i)search-history|suchverlauf|zoekgeschiedenis|historial.de.b|검색 기록")
_CELL = '<div class="outer-cell'
_FROM_YOUTUBE = re.compile(r'typography--title">\s*YouTube|"header":\s*"YouTube')
_VIDEO = r"youtube\.com/(?:watch\?v=|shorts/|post/)([0-9A-Za-z_-]+)"
_REMOVED = ("Watched a video that has been removed", "Viewed a post that is no longer available")
_ANCHOR = r'<a href="(?<url>[^"]*)">(?<name>[^<]*)</a>'


class _Named(msgspec.Struct, gc=False):
    name: str | None = None
    url: str | None = None


class _Entry(msgspec.Struct, gc=False, rename="camel"):
    header: str | None = None
    title: str | None = None
    title_url: str | None = None
    time: str | None = None
    subtitles: tuple[_Named, ...] | None = None
    details: tuple[_Named, ...] | None = None


def may_hold(member: PurePath) -> bool:
    return "youtube" in member.as_posix().lower() or bool(NAME.fullmatch(member.stem))


def recognises(path: PurePath, head: str) -> bool:
    """The history of searches has the same layout, and lists ads too."""
    trimmed = path.stem == "watch-history" and '"titleUrl"' in head  # by a tool that keeps some keys only
    if not (trimmed or _FROM_YOUTUBE.search(head)) or _SEARCHES.match(path.stem):
        return False
    return bool(NAME.fullmatch(path.stem)) or head.count("youtube.com/watch?") > head.count("search_query=")


def read(history: History) -> pl.DataFrame:
    entries = _from_html(history) if history.path.suffix.lower() == ".html" else _from_json(history)
    link, title, post = pl.col("link"), pl.col("title"), pl.col("post")
    is_post = link.str.contains("/post/", literal=True)
    path = pl.when(is_post).then(pl.lit("post/")).otherwise(pl.lit("watch?v="))
    optional = {
        "source": pl.when(post.is_not_null()).then("source"),  # other entries' subtitles are no channel
        "source_id": pl.col("channel").str.split("/channel/").list.get(1, null_on_oob=True),
        "type": pl.when(is_post)
        .then(pl.lit("post"))
        .when("music")
        .then(pl.lit("music"))
        .otherwise(pl.lit("video")),
        # The title of a removed video is its link.
        "text": pl.when(link.is_not_null() & ~title.str.contains("youtube.com/", literal=True)).then(
            title.str.replace(r"^(Watched|Viewed)\s", "")
        ),
        "url": "https://www.youtube.com/" + path + post,
    }
    return entries.with_columns(post=link_id(link, "https://www.youtube.com/watch?v=", _VIDEO)).select(
        "seen_at",
        "post",
        "sponsored",
        view=post.is_not_null() | (link.is_null() & title.is_in(_REMOVED)).fill_null(False),
        feed=pl.lit("YouTube"),
        **{name: column for name, column in optional.items() if history.wants(name)},
    )


def _from_json(history: History) -> pl.DataFrame:
    """Only what is wanted is copied, which is most of the work."""
    entries: list[_Entry] = parse(history.utf8, list[_Entry])
    titled = history.wants("text")
    texts = {
        "link": [entry.title_url for entry in entries],
        "title": [entry.title if titled or not entry.title_url else None for entry in entries],
        "time": [entry.time for entry in entries],
    }
    flags = {"sponsored": [bool(entry.details) and _names_google(entry) for entry in entries]}
    if history.wants("source"):
        texts["source"] = [entry.subtitles[0].name if entry.subtitles else None for entry in entries]
        texts["channel"] = [entry.subtitles[0].url if entry.subtitles else None for entry in entries]
    if history.wants("type"):
        flags["music"] = [entry.header == "YouTube Music" for entry in entries]
    rows = pl.DataFrame(texts | flags, dict.fromkeys(texts, pl.String) | dict.fromkeys(flags, pl.Boolean))
    # A fixed width is parsed five times as fast, and a few times have no fraction.
    second = (
        pl.col("time")
        .str.head(19)
        .str.to_datetime("%Y-%m-%dT%H:%M:%S", time_unit="us", strict=False, cache=False)
    )
    fraction = pl.col("time").str.slice(20, 3).cast(pl.Int64, strict=False).fill_null(0)
    in_utc = pl.col("time").str.ends_with("Z")
    usual = rows.select(pl.when(in_utc).then(second.cast(pl.Int64) + 1000 * fraction).cast(TIME)).to_series()
    return rows.with_columns(history.times(rows["time"], usual))


def _names_google(entry: _Entry) -> bool:
    """An ad is "From Google Ads", of which every translation keeps the one word."""
    return any("Google" in (detail.name or "") for detail in entry.details or ())


def _from_html(history: History) -> pl.DataFrame:
    cells = pl.Series("cell", history.utf8.decode(errors="replace").split(_CELL)[1:], pl.String)
    body = cells.str.extract(r'(?s)body-1">(.*?)</div>').str.strip_chars().str.strip_suffix("<br>")
    anchors = body.str.extract_all(_ANCHOR)
    video, channel = (
        anchors.list.get(at, null_on_oob=True).str.extract_groups(_ANCHOR).struct.unnest() for at in (0, 1)
    )
    lines = body.str.split("<br>")
    return pl.DataFrame(
        {
            "link": _unescaped(video["url"]),
            "title": _unescaped(video["name"].fill_null(lines.list.first().str.strip_chars())),
            "source": _unescaped(channel["name"]),
            "channel": channel["url"],
            "music": cells.str.contains(r'title">\s*YouTube Music'),
            # The ad's mark stands alone on a line of the caption.
            "sponsored": cells.str.contains(r"</b><br>(&emsp;|\s)[^<.:]{0,20}Google[^<.:]{0,20}<br>"),
            "seen_at": _times(lines.list.last(), history),
        }
    )


def _unescaped(text: pl.Series) -> pl.Series:
    escaped = text.filter(text.str.contains("&", literal=True)).unique()
    return text.replace(escaped, list(map(html.unescape, escaped))) if len(escaped) else text


def _times(text: pl.Series, history: History) -> pl.Series:
    """Every row has the zone of the day of export, so a January row that says EDT is 4 hours behind UTC."""
    text = text.str.strip_chars().str.replace("Sept ", "Sep ")
    for zone in set(text.str.extract(r" ([A-Z]{3,5})$").drop_nulls()) - set(ZONES):
        text = text.str.replace(f"{zone}$", _offset(zone, history.timezone))
    try:
        return to_times(text, history.date_order, history.timezone)
    except CellError as error:
        step = "Ask for the export as JSON" if error.accident else "Give --date-order, or ask for it as JSON"
        raise InputError(f"the time of its entry {error.row + 1} cannot be read. {step}") from None


def _offset(zone: str, timezone: str | None) -> str:
    """`+0100` for BST, if --timezone says that it is London's."""
    for month in (1, 7) if timezone else ():
        if (moment := datetime(2024, month, 1, tzinfo=ZoneInfo(timezone or ""))).tzname() == zone:
            return f"{moment:%z}"
    raise InputError(
        f"its times are in {zone}, which several zones are called. Give --timezone, or ask for it as JSON"
    )
