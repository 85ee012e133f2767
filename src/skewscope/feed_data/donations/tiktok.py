"""TikTok's watch history, as JSON or TXT. It has a time and a link for each view, and no author or text."""

import re
from pathlib import Path, PurePath

import msgspec
import polars as pl

from skewscope.feed_data.donations.history import History, link_id, parse
from skewscope.tables.times import TIME

NAME = re.compile(r"(?i)user_data(_tiktok)?|(video )?browsing history|watch history|kijkgeschiedenis")
_LINK = "https://www.tiktokv.com/share/video/"
_OTHER_LISTS = re.compile(r"(?i)like|favou?rite|share")  # text files of the same layout
_TEXT = re.compile(r"\s*\w+: \d{4}-\d\d-\d\d [^\r\n]*[\r\n]+[\w ]+: https://[\w.]*tiktok")
_FIRST_SECTION = re.compile(
    r'\s*\{\s*"((Your )?Activity|Ads and data|App Settings|Comment|Direct Messages?)"\s*:\s*\{'
)
_HISTORY = re.compile(rb'History"\s*:\s*\{[^\[\]{}]*"VideoList"\s*:\s*\[')


class _View(msgspec.Struct, gc=False, rename="pascal"):
    date: str | None = None
    link: str | None = None
    video_link: str | None = None


def may_hold(member: PurePath) -> bool:
    return bool(NAME.fullmatch(member.stem))


def recognises(path: PurePath, head: str) -> bool:
    if path.suffix.lower() == ".json":
        return path.stem.lower() == "user_data_tiktok" or bool(_FIRST_SECTION.match(head))
    if path.suffix.lower() != ".txt":
        return False
    if NAME.fullmatch(path.stem):
        return True
    # It may have been renamed after its participant, unless it lies beside the real one.
    siblings = path.parent.glob("*.txt") if isinstance(path, Path) else ()
    return bool(_TEXT.match(head)) and not _OTHER_LISTS.search(path.stem) and not any(map(may_hold, siblings))


def read(history: History) -> pl.DataFrame:
    entries = _from_text(history.utf8) if history.path.suffix.lower() == ".txt" else _from_json(history.utf8)
    # The times state no zone. They are UTC: no view comes before the time of upload that an id holds.
    time = (
        pl.col("date")
        .str.strip_suffix(" UTC")
        .str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="us", strict=False, cache=False)
    )
    rows = entries.select(
        feed=pl.lit("TikTok"),
        seen_at=history.times(entries["date"], entries.select(time.cast(TIME)).to_series()),
        post=link_id(pl.col("link"), _LINK, r"/(?:video|photo)/([0-9]+)"),
    )
    rows = rows.with_columns(view=pl.col("post").is_not_null())
    link = _LINK + pl.col("post") + "/"
    return rows.with_columns(url=link) if history.wants("url") else rows


def _from_json(content: bytes) -> pl.DataFrame:
    """Only the list of views is parsed, which also serves the exports that hold their JSON twice."""
    views: list[_View] = []
    if start := _HISTORY.search(content):
        end = content.find(b"]", start.end())
        while end >= 0 and not content[max(end - 200, 0) : end].rstrip().endswith((b"}", b"[")):
            end = content.find(b"]", end + 1)  # that one was inside a text
        views = parse(content[start.end() - 1 : end + 1], list[_View])
    columns = {
        "date": [view.date for view in views],
        "link": [view.link or view.video_link for view in views],
    }
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _from_text(content: bytes) -> pl.DataFrame:
    """A line with a date, whatever the language calls it, and then one with a link."""
    lines = pl.Series(content.decode(errors="replace").splitlines(), dtype=pl.String)
    values = lines.str.splitn(": ", 2).struct[1].drop_nulls()
    entries = pl.DataFrame({"date": values, "link": values.shift(-1)})
    return entries.filter(pl.col("date").str.contains(r"^[0-9]{4}-"))
