"""The first pass over the impressions: who saw them, and which posts and names they hold."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.feed_data.feed_rows import FeedRows, Reading, combine, extra_name
from skewscope.feed_data.read import impression_parts
from skewscope.options import Executor
from skewscope.parallel import ordered_map
from skewscope.progress import progress
from skewscope.tables.cells import as_coded, as_text
from skewscope.tables.files import is_gzip, suffix_of
from skewscope.tables.sheet import coded_text

HELD_ROWS = 12_000_000  # more impressions than this are read again, a batch of viewers at a time
BATCH_ROWS = 4_000_000
CODED = ("viewer", "feed", "snapshot", "post", "source", "shared_by", "source_id", "handle")
_KEYS = ("entry", "source", "shared_by", "source_id", "handle", "feed", "sponsored")


@dataclass(frozen=True, slots=True)
class Survey:
    pieces: list[Any]  # data frames that are held, or the paths to read again
    viewers: pl.DataFrame  # piece, viewer, feed, rows
    entries: pl.DataFrame  # each distinct post or repost, with its `time` and its `rows`
    read: FeedRows  # how the inputs were read; its rows are only a sample


def survey(items: list[Any], reading: Reading, executor: Executor | None = None) -> Survey:
    sizes = [_rows_in(item) for item in items]
    held = sum(sizes) <= HELD_ROWS or len(items) == 1 or not all(isinstance(item, Path) for item in items)
    groups = [items] if held else [items[run] for run in cut(sizes, BATCH_ROWS)]
    parts: list[Survey] = []
    entries = pl.DataFrame()
    with (
        ThreadPoolExecutor(2) as threads,
        progress("Reading the impressions", None if held else len(groups)) as advance,
    ):
        workers = None if held else executor or threads
        for part in ordered_map(partial(_survey_group, reading, held), groups, workers):
            entries = _merge(pl.concat([entries, part.entries], how="diagonal")) if parts else part.entries
            before = sum(len(earlier.pieces) for earlier in parts)
            parts.append(
                replace(
                    part, entries=pl.DataFrame(), viewers=part.viewers.with_columns(pl.col("piece") + before)
                )
            )
            advance(1)
    pieces = [piece for part in parts for piece in part.pieces]
    return Survey(
        pieces, pl.concat(part.viewers for part in parts), entries, combine([part.read for part in parts])
    )


def read_piece(item: Any, reading: Reading) -> FeedRows:
    """One file or frame, with coded text, no column that is wholly empty, and `entry`: a post, or one repost of it."""
    parts = [item] if isinstance(item, FeedRows) else list(impression_parts(item, reading))
    if not any(part.rows.height for part in parts):
        return parts[0]
    read = combine(parts)
    wanted = {"viewer", "snapshot", "seen_at", "position", "post", "source"}
    optional = {*(reading.keep or ()), *map(extra_name, reading.extra), "feed"}
    rows = pl.DataFrame(
        [
            as_coded(column) if column.name in CODED else column
            for column in read.rows
            if column.name in wanted or (column.name in optional and column.null_count() < len(column))
        ]
    )
    entry = entry_of(rows).cast(coded_text()) if "shared_by" in rows.columns else pl.col("post")
    return replace(read, rows=rows.with_columns(entry=entry))


def entry_of(rows: pl.DataFrame) -> pl.Expr:
    post = pl.col("post").cast(pl.String)
    if "shared_by" not in rows.columns:
        return post
    return (post + "\n" + pl.col("shared_by").cast(pl.String).str.to_lowercase()).fill_null(post)


def time_of(rows: pl.DataFrame) -> pl.Expr:
    """The time that a newest-first feed sorts by: a repost's is when it was shared."""
    published, shared = (
        pl.col(name) if name in rows.columns else pl.repeat(None, pl.len())
        for name in ("published_at", "shared_at")
    )
    time = (
        pl.when(pl.col("shared_by").is_null()).then(published).otherwise(shared)
        if "shared_by" in rows.columns
        else published
    )
    return time.cast(pl.Int64)


def _survey_group(reading: Reading, held: bool, items: list[Any]) -> Survey:
    pieces = [read_piece(item, reading) for item in items]
    if not held:  # the second pass reads these
        pieces = [
            replace(piece, rows=piece.rows.drop("snapshot", "seen_at", "position", "post", strict=False))
            for piece in pieces
        ]
    read = combine(pieces)
    rows = read.rows
    owners = (
        pl.col("viewer"),
        pl.col("feed") if "feed" in rows.columns else pl.lit(None, pl.String).alias("feed"),
    )
    if held:
        piece = pl.lit(0, pl.Int64)
    else:
        piece = (
            pl.int_range(len(pieces)).repeat_by(pl.Series([part.rows.height for part in pieces])).explode()
        )
    viewers = (
        rows.select(*owners, piece=piece)
        .lazy()
        .group_by("piece", "viewer", "feed")
        .agg(rows=pl.len().cast(pl.Int64))
    )
    keys = [name for name in _KEYS if name in rows.columns]
    entries = rows.lazy().group_by(keys).agg(time=time_of(rows).min(), rows=pl.len().cast(pl.Int64))
    who, what = map(as_text, pl.collect_all([viewers, entries]))
    return Survey([rows] if held else items, who, what, replace(read, rows=as_text(rows.head(1))))


def _merge(entries: pl.DataFrame) -> pl.DataFrame:
    return entries.group_by(name for name in _KEYS if name in entries.columns).agg(
        pl.col("time").min(), pl.col("rows").sum()
    )


def _rows_in(item: Any) -> int:
    """About how many impressions a file holds."""
    if not isinstance(item, Path):
        return 0
    if suffix_of(item) == ".parquet" and not is_gzip(item):
        try:
            return pl.scan_parquet(item, glob=False).select(pl.len()).collect().item()
        except pl.exceptions.PolarsError:
            return 0  # the reader will say what is wrong
    return item.stat().st_size // (10 if is_gzip(item) else 80)


def cut(sizes: Sequence[int], limit: float) -> Iterator[slice]:
    """Runs of neighbours whose sizes add up to at most `limit`, or that stand alone."""
    start = total = 0
    for at, size in enumerate(sizes):
        if total and total + size > limit:
            yield slice(start, at)
            start, total = at, 0
        total += size
    yield slice(start, len(sizes))
