"""Zeeschuimer's NDJSON: one post a line, in an envelope that says when and where it was loaded."""

import io
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import polars as pl

from skewscope.documents import UNDECODABLE, decode, why_undecodable
from skewscope.errors import InputError
from skewscope.feed_data.captures.capture import DELIVERED, Capture, Keep, finish, slot_frame, with_positions
from skewscope.platforms import Site, Slot, Unreadable, site_at
from skewscope.platforms.post import as_count, as_milliseconds
from skewscope.progress import progress
from skewscope.tables.files import MB, Problem, is_packed, open_bytes, read_json
from skewscope.tables.times import TIME

KIND = "impressions"
LONGEST_LINE = 16 * MB  # a real post takes 5 to 100 kB
BATCH = 10_000
SAME_REPLY_MS, SAME_SITTING_MS = 10_000, 30 * 60_000

NOTES = [
    DELIVERED,
    "Zeeschuimer records a post once for each page load, so a post that came again is not counted again.",
]
PLATFORM_NOTES = {
    "TikTok": "Zeeschuimer drops TikTok's live streams, so the posts below one have moved up.",
    "Instagram": "Zeeschuimer drops Instagram's ads: their share is unknown, and posts have moved up.",
}
_OTHER_PLATFORM = Unreadable("a post from a platform other than X, TikTok, Instagram and Facebook")
_NOT_A_POST = Unreadable("a line that holds no post, and takes no position")
_PLACES: dict[str, Any] = {
    "row": pl.Int64,
    "ms": pl.Int64,
    "visit": pl.String,
    "feed": pl.String,
    "page": pl.String,
    "top": pl.Boolean,
}
_NOWHERE = (None,) * len(_PLACES)

Data = TypeVar("Data")


class Envelope(msgspec.Struct, Generic[Data], gc=False):
    source_platform: str
    data: Data
    nav_index: str | int | None = None
    timestamp_collected: Any = None
    source_platform_url: str | None = None
    source_url: str | None = None
    id: Any = None


def recognises(head: str, path: Path) -> bool:
    return all(f'"{key}"' in head for key in ("source_platform", "timestamp_collected", "data"))


def read(path: Path, keep: Keep) -> Capture:
    reader, batches, problems = _Reader(), [], []
    with progress(f"Reading {path.name}", None if is_packed(path) else path.stat().st_size) as advance:
        unit, lines = ("record", _records(path)) if _is_list(path) else ("line", _lines(path, advance))
        while batch := [(number, *reader.read(line)) for number, line in islice(lines, BATCH)]:
            problems += [
                Problem(f"{path}, {unit} {number}", slot.cause)
                for number, _, slot in batch
                if type(slot) is Unreadable
            ]
            posts = [(place, slot) for _, place, slot in batch if slot is not _NOT_A_POST]
            columns = {name: [place[at] for place, _ in posts] for at, name in enumerate(_PLACES)}
            batches.append(
                pl.DataFrame(columns, _PLACES).hstack(slot_frame([slot for _, slot in posts], keep))
            )
    rows = with_positions(_snapshots(pl.concat(batches)))
    if "Instagram" in reader.seen and "sponsored" in rows.columns:
        ads_dropped = pl.col("feed").str.starts_with("Instagram") & ~pl.col("sponsored")
        rows = rows.with_columns(sponsored=pl.when(~ads_dropped).then("sponsored"))
    names = sorted(reader.seen)
    notes = NOTES + [PLATFORM_NOTES[name] for name in names if name in PLATFORM_NOTES]
    return finish(Capture(", ".join(["Zeeschuimer", *names]), "impressions", rows, problems, notes), path)


def _is_list(path: Path) -> bool:
    with open_bytes(path) as stream:
        return stream.read(100).removeprefix(BOM_UTF8).lstrip().startswith(b"[")


def _records(path: Path) -> Iterator[tuple[int, bytes]]:
    """A capture that was saved again as one JSON list."""
    return enumerate(map(msgspec.json.encode, read_json(path)), start=1)


def _lines(path: Path, advance: Callable[[float], None]) -> Iterator[tuple[int, bytes]]:
    unshown = 0
    with open_bytes(path) as stream:
        next_line = partial(io.BufferedReader(stream, MB).readline, LONGEST_LINE)  # type: ignore[type-var]
        for number, line in enumerate(iter(next_line, b""), start=1):
            if len(line) == LONGEST_LINE:
                raise InputError(
                    f"{path}, line {number} is longer than the limit of {LONGEST_LINE // MB} MB. "
                    "Export the capture again, as .ndjson."
                )
            if (unshown := unshown + len(line)) > MB:
                advance(unshown)
                unshown = 0
            if not line.isspace():
                yield number, line.removeprefix(BOM_UTF8)


class _Reader:
    """Decodes a line straight into the layout of the line before it, and skips all that is not needed."""

    def __init__(self) -> None:
        self.seen: set[str] = set()
        self._domain: str | None = None
        self._platform: Site | None = None

    def read(self, line: bytes) -> tuple[tuple[Any, ...], Slot]:
        if platform := self._platform:
            try:
                item = _decoder(platform.layout)(line)
                if item.source_platform == self._domain:
                    return _place(item, platform), platform.parse_post(item.data)
            except UNDECODABLE:
                pass
        try:
            item = decode(line, _decoder(Any))
        except UNDECODABLE as error:
            is_post = line.lstrip().startswith(b"{") or line.rstrip().endswith(b"}")
            return _NOWHERE, Unreadable(why_undecodable(error)) if is_post else _NOT_A_POST
        self._domain = item.source_platform
        self._platform = platform = site_at(f"https://{self._domain}")
        if platform is None:
            return _place(item, None), _OTHER_PLATFORM
        self.seen.add(platform.name)
        return _place(item, platform), platform.post(item.data)


@cache
def _decoder(layout: Any) -> Callable[[bytes], Envelope[Any]]:
    return msgspec.json.Decoder(Envelope[layout]).decode


def _place(item: Envelope[Any], platform: Site | None) -> tuple[Any, ...]:
    view = _view(platform, item.source_platform_url or "", item.source_url or "")
    return (as_count(item.id), as_milliseconds(item.timestamp_collected), str(item.nav_index), *view)


@lru_cache(maxsize=16)
def _view(platform: Site | None, page: str, url: str) -> tuple[str, str, bool]:
    """The feed, the page that tells two searches or profiles apart, and whether the top was asked for."""
    if platform is None:
        return "", "", False
    request = platform.request(url)
    feed = (request and request.feed) or platform.feed_of_page(page)
    personal = feed in (platform.home_feed, "following")
    return f"{platform.name}: {feed}", "" if personal else page, bool(request and request.top)


def _snapshots(slots: pl.DataFrame) -> pl.DataFrame:
    """A snapshot is one feed in one page load, until its top is asked for again."""
    view = ("visit", "feed", "page")
    row, ms, top = pl.col("row"), pl.col("ms"), pl.col("top")
    pause = ms.diff()
    # A tab whose count of page loads is stuck at NaN shows a new load only as a long pause.
    stuck = pl.col("visit").str.ends_with("NaN") & (pause > SAME_SITTING_MS)
    starts = stuck | (top & (~top.shift() | (pause > SAME_REPLY_MS)))
    began = ms.min().over("sitting").cast(pl.Datetime("ms")).dt.strftime("%FT%T%.3fZ").fill_null("")
    return (
        slots.with_columns(numbered=row.drop_nulls().is_unique().all())
        # A line that cannot be decoded stands where its neighbour does.
        .with_columns(pl.col(*_PLACES).forward_fill().backward_fill())
        .sort(pl.when("numbered").then(row).otherwise(0), maintain_order=True)
        .with_row_index("order")
        .with_columns(part=starts.fill_null(False).cum_sum().over(view))
        .with_columns(sitting=pl.col("order").min().over(*view, "part"))
        .with_columns(began=began)
        .with_columns(
            snapshot=pl.format("{} #{}", "began", pl.col("sitting").rank("dense").over("began")),
            seen_at=(ms * 1000).cast(TIME),
        )
    )
