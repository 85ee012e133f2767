"""YouTube's watch history from Google Takeout, as JSON or HTML."""

import html
import re
from datetime import datetime
from pathlib import PurePath
from zoneinfo import ZoneInfo

import msgspec
import polars as pl

from skewscope.errors import InputError
from skewscope.feed_data.donations.history import History, parse
from skewscope.tables.cells import CellError
from skewscope.tables.times import TIME, ZONES, to_times

# The names follow the account's language, so a file is known by its content.
NAME = re.compile(
    r"(?i)watch-history|wiedergabeverlauf|kijkgeschiedenis|historial.de.reproducciones|시청 기록|myactivity"
)
_SEARCHES = re.compile(r"(?i)search-history|suchverlauf|zoekgeschiedenis|historial.de.b|검색 기록")
_CELL = '<div class="outer-cell'
_FROM_YOUTUBE = re.compile(r'typography--title">\s*YouTube|"header":\s*"YouTube')
_VIDEO = r"youtube\.com/(?:watch\?(?:[^#]*&)?v=|shorts/|post/)([\w-]+)"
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
    link, title = pl.col("link"), pl.col("title")
    channel = pl.col("channel").str.split("/channel/").list.get(1, null_on_oob=True)
    rows = entries.with_columns(post=link.str.extract(_VIDEO), source_id=channel).with_columns(
        view=pl.col("post").is_not_null() | (link.is_null() & title.is_in(_REMOVED)).fill_null(False),
        source=pl.when(pl.col("post").is_not_null()).then("source"),
        feed=pl.lit("YouTube"),
    )
    is_post = link.str.contains("/post/", literal=True)
    optional = {
        "type": pl.when(is_post)
        .then(pl.lit("post"))
        .when("music")
        .then(pl.lit("music"))
        .otherwise(pl.lit("video")),
        # The title of a removed video is its link.
        "text": pl.when(link.is_not_null() & ~title.str.contains("youtube.com/", literal=True)).then(
            title.str.replace(r"^(Watched|Viewed)\s", "")
        ),
        "url": "https://www.youtube.com/"
        + pl.when(is_post).then(pl.lit("post/")).otherwise(pl.lit("watch?v="))
        + pl.col("post"),
    }
    wanted = {name: column for name, column in optional.items() if history.wants(name)}
    return rows.select("view", "feed", "seen_at", "post", "source", "source_id", "sponsored", **wanted)


def _from_json(history: History) -> pl.DataFrame:
    entries: list[_Entry] = parse(history.utf8, list[_Entry])
    nobody = _Named()
    channels = [entry.subtitles[0] if entry.subtitles else nobody for entry in entries]
    titled = history.wants("text")
    texts = {
        "link": [entry.title_url for entry in entries],
        "title": [entry.title if titled or not entry.title_url else None for entry in entries],
        "time": [entry.time for entry in entries],
        "source": [channel.name for channel in channels],
        "channel": [channel.url for channel in channels],
    }
    flags = {
        "music": [entry.header == "YouTube Music" for entry in entries],
        "sponsored": [bool(entry.details) and _names_google(entry) for entry in entries],
    }
    rows = pl.DataFrame(texts | flags, dict.fromkeys(texts, pl.String) | dict.fromkeys(flags, pl.Boolean))
    time = pl.col("time").str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ", time_unit="us", strict=False, cache=False)
    return rows.with_columns(seen_at=time.cast(TIME))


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
