"""Zeeschuimer's NDJSON: one post a line, in an envelope that says when and where it was loaded.

4CAT saves the same with the envelope inside the post. The rules on repeats are those of Zeeschuimer 1.14.
"""

import io
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import polars as pl

from skewscope.documents import UNDECODABLE, decode, dig, why_undecodable
from skewscope.errors import InputError
from skewscope.feed_data.captures.capture import (
    DELIVERED,
    Capture,
    Export,
    Keep,
    finish,
    slot_frame,
    with_positions,
)
from skewscope.platforms import Post, Site, Slot, Unreadable, site_at, x
from skewscope.platforms.post import as_count, as_milliseconds
from skewscope.progress import progress
from skewscope.tables.files import MB, Problem, is_packed, open_bytes, read_json
from skewscope.tables.times import TIME

KIND = "impressions"
LONGEST_LINE = 16 * MB  # a real post takes 5 to 100 kB
IN_4CAT = "__import_meta"
BATCH = 10_000
SAME_REPLY_MS, SAME_SITTING_MS = 10_000, 30 * 60_000

NOTES = [
    DELIVERED,
    "Zeeschuimer records a post once for each tab, so one that came again is not counted again.",
]
REPEATS = (
    "Zeeschuimer left out the posts that it had met before. "
    'Open a new tab for each snapshot, and leave its setting for duplicates at "Keep duplicates"'
)
BELOW_TOP = "the capture began below the top of the feed"
# Half of the neighbours in a ranked feed are out of order by time, and in a newest-first one only the
# first post of each thread is.
OUT_OF_ORDER, FEWEST_PAIRS = 0.4, 10
UNREAD_PLATFORMS = {
    "9gag.com": "9GAG",
    "douyin.com": "Douyin",
    "imgur.com": "Imgur",
    "pinterest.com": "Pinterest",
    "linkedin.com": "LinkedIn",
    "xiaohongshu.com": "RedNote",
    "xiaohongshu-comments": "RedNote's comments",
    "tiktok-comments": "TikTok's comments",
}
PLATFORM_NOTES = {
    "TikTok": "Zeeschuimer drops TikTok's live streams, so the posts below one have moved up.",
    "Instagram": "Zeeschuimer drops Instagram's ads: their share is unknown, and posts have moved up.",
}
_NOT_A_POST = Unreadable("a line that holds no post, and takes no position")
_PLACES: dict[str, Any] = {
    "row": pl.Int64,
    "ms": pl.Int64,
    "updated": pl.Int64,
    "visit": pl.String,
    "feed": pl.String,
    "page": pl.String,
    "top": pl.Boolean,
    "request": pl.Int64,  # a hash of its address
    "asked": pl.Int64,  # how many posts it asked for; 0 for the page itself
}
_NOWHERE = (None,) * len(_PLACES)

Data = TypeVar("Data")


class Envelope(msgspec.Struct, Generic[Data], gc=False):
    source_platform: str
    data: Data
    nav_index: str | int | None = None
    timestamp_collected: Any = None
    last_updated: Any = None
    source_platform_url: str | None = None
    source_url: str | None = None
    id: Any = None


def recognises(head: str, path: Path) -> bool:
    wrapped = '"data"' in head or f'"{IN_4CAT}"' in head
    return wrapped and '"source_platform"' in head and '"timestamp_collected"' in head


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
            slots = [slot for _, slot in posts]
            batch_rows = pl.DataFrame(columns, _PLACES).hstack(slot_frame(slots, keep))
            batches.append(
                batch_rows.with_columns(sorts_by=pl.Series(map(_sort_time, slots), dtype=pl.Float64))
            )
    names = sorted(reader.seen)
    notes = NOTES + [PLATFORM_NOTES[name] for name in names if name in PLATFORM_NOTES]
    rows = with_positions(_with_gaps(_ranked_apart(_snapshots(pl.concat(batches)), notes)), notes)
    if "Instagram" in reader.seen and "sponsored" in rows.columns:
        ads_dropped = pl.col("feed").str.starts_with("Instagram") & ~pl.col("sponsored")
        rows = rows.with_columns(sponsored=pl.when(~ads_dropped).then("sponsored"))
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
            record = decode(line, msgspec.json.decode)
            if isinstance(envelope := dig(record, IN_4CAT), dict):
                record = envelope | {"data": record}
            item = msgspec.convert(record, Envelope[Any])
        except UNDECODABLE as error:
            is_post = line.lstrip().startswith(b"{") or line.rstrip().endswith(b"}")
            return _NOWHERE, Unreadable(why_undecodable(error)) if is_post else _NOT_A_POST
        self._domain = item.source_platform
        self._platform = platform = site_at(f"https://{self._domain}")
        if platform is None:
            return _place(item, None), Unreadable(
                f"a post from {UNREAD_PLATFORMS.get(self._domain, 'an unknown platform')}, which is not read"
            )
        self.seen.add(platform.name)
        return _place(item, platform), platform.post(item.data)


@cache
def _decoder(layout: Any) -> Callable[[bytes], Envelope[Any]]:
    return msgspec.json.Decoder(Envelope[layout]).decode


def _place(item: Envelope[Any], platform: Site | None) -> tuple[Any, ...]:
    view = _view(platform, item.source_platform_url or "", item.source_url or "")
    return (
        as_count(item.id),
        *map(as_milliseconds, (item.timestamp_collected, item.last_updated)),
        str(item.nav_index),
        *view,
    )


@lru_cache(maxsize=16)
def _view(platform: Site | None, page: str, url: str) -> tuple[str, str, bool | None, int, int | None]:
    """The last five of `_PLACES`. The page tells two searches or profiles apart."""
    if platform is None:
        return "", "", None, 0, None
    request = platform.request(url)
    feed = (request and request.feed) or platform.feed_of_page(page)
    personal = feed in (platform.home_feed, "following")
    in_page = url.partition("?")[0].rstrip("/") == page.partition("?")[0].rstrip("/") != ""
    top, asked = (request.top, request.count or None) if request else (True, 0) if in_page else (None, None)
    return f"{platform.name}: {feed}", "" if personal else page, top, hash(url), asked


def _snapshots(slots: pl.DataFrame) -> pl.DataFrame:
    """A snapshot is one feed in one page load, until its top is asked for again."""
    view = ("visit", "feed", "page")
    row, ms, top = pl.col("row"), pl.col("ms"), pl.col("top").fill_null(False)
    pause, first_met = ms.diff(), ~pl.col("overwritten").fill_null(False)
    # A tab whose count of page loads is stuck at NaN shows a new load only as a long pause.
    stuck = pl.col("visit").str.ends_with("NaN") & (pause > SAME_SITTING_MS)
    starts = stuck | (top & (~top.shift() | (pause > SAME_REPLY_MS)))
    began = ms.min().over("sitting").cast(pl.Datetime("ms")).dt.strftime("%FT%T%.3fZ").fill_null("")
    return (
        slots.with_columns(numbered=row.drop_nulls().is_unique().all())
        # A line that cannot be decoded stands where its neighbour does.
        .with_columns(pl.col("row", "ms", "visit").forward_fill().backward_fill())
        .sort(pl.when("numbered").then(row).otherwise(0), maintain_order=True)
        # So does a post that was overwritten, which tells where it was met last. Instagram's are completed.
        .with_columns(
            overwritten=(pl.col("updated") - ms > SAME_REPLY_MS)
            & ~pl.col("feed").str.starts_with("Instagram")
        )
        .with_columns(
            pl.when(first_met | ~first_met.any())
            .then(pl.col("feed", "page"))
            .forward_fill()
            .backward_fill()
            .name.keep(),
            top=pl.when(first_met).then("top"),
        )
        .with_row_index("order")
        .with_columns(part=starts.fill_null(False).cum_sum().over(view))
        .with_columns(sitting=pl.col("order").min().over(*view, "part"))
        .with_columns(began=began)
        .with_columns(
            snapshot=pl.format("{} #{}", "began", pl.col("sitting").rank("dense").over("began")),
            seen_at=(ms * 1000).cast(TIME),
        )
    )


def _with_gaps(slots: pl.DataFrame) -> pl.DataFrame:
    """A tab's first navigation stops its count of page loads for good, so repeats are dropped from then on.

    With the setting that overwrites duplicates, they are dropped across tabs too. A reply lost nothing if it
    has as many posts as it asked for, and as the like of it had in the first snapshot.
    """
    site, sitting = pl.col("feed").str.split(":").list.first(), pl.col("sitting")
    tab = pl.when(~pl.col("overwritten").any().over(site)).then("visit")
    another = (pl.col("request") != pl.col("request").shift()) | (pl.col("ms").diff() > SAME_REPLY_MS)
    slots = slots.with_columns(
        later=(sitting != sitting.first()).cum_max().over(site, tab), reply=another.fill_null(True).cum_sum()
    ).with_columns(size=pl.len().over("sitting", "reply"))
    size, asked = pl.col("size"), pl.col("asked")
    full = (size == size.filter(~pl.col("later")).max().over(site, tab, asked)) & (
        (asked == 0) | (asked == size)
    )
    repeats = pl.col("later") & ~full.fill_null(False)
    below_top = (pl.col("order") == sitting) & ~pl.col("top")
    return slots.with_columns(
        gap=pl.when(repeats).then(pl.lit(REPEATS)).when(below_top).then(pl.lit(BELOW_TOP))
    )


def _sort_time(slot: Slot) -> float | None:
    """The time by which a newest-first feed places a post. Ads and replies stand elsewhere."""
    if type(slot) is not Post or slot.sponsored or slot.type == "reply":
        return None
    return at.timestamp() if (at := slot.shared_at or slot.published_at) else None


def _ranked_apart(slots: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Zeeschuimer keeps no request's body, which alone says whether X's Following was sorted by "Popular"."""
    rises = pl.col("sorts_by").drop_nulls().diff().drop_nulls() > 0
    shuffled = ((rises.len() >= FEWEST_PAIRS) & (rises.mean() >= OUT_OF_ORDER)).over("sitting")
    slots = slots.with_columns(ranked=shuffled & (pl.col("feed") == "X: following"))
    if slots["ranked"].any():
        notes.append(
            f'Snapshots of Following that are not newest first are the feed "X: {x.RANKED_FOLLOWING}".'
        )
    return slots.with_columns(
        feed=pl.when("ranked").then(pl.lit(f"X: {x.RANKED_FOLLOWING}")).otherwise("feed")
    )


EXPORT = Export(
    name="Zeeschuimer's CSV; export NDJSON to keep the order of a feed",
    kind="posts",
    signatures=(("collected_from_url", "id", "thread_id", "author"),),
    columns={
        "post": ("id",),
        "source": ("author",),
        "source_id": ("author_id",),
        "published_at": ("unix_timestamp", "timestamp"),
        "text": ("body",),
    },
    derive=lambda rows: rows,
)
