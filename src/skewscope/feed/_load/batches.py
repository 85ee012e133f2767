"""Read impressions in two passes: once for who saw what, and then a batch of viewers at a time."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from skewscope.feed._load.posts import time_of
from skewscope.feed._load.viewers import Viewer
from skewscope.feed_data.feed_rows import DAY, FeedRows, Reading, combine, extra_name, joined, stack
from skewscope.feed_data.read import ALWAYS, impression_parts
from skewscope.feed_data.schema import IMPRESSIONS, conform
from skewscope.feed_data.snapshots import DERIVED, FILE, across_files
from skewscope.options import Executor
from skewscope.parallel import ordered_map
from skewscope.progress import progress
from skewscope.tables.cells import as_coded, as_text
from skewscope.tables.files import is_packed, suffix_of

Result = TypeVar("Result")

HELD_ROWS = 12_000_000  # about 1 GB; more impressions than this are read again for each batch
BATCH_ROWS = 4_000_000
TASKS = 16  # the least that a cluster gets, if there are that many accounts
MOST_READINGS = 3  # of each file, before it is cheaper to sort the files by viewer
_CODED = ("viewer", "feed", "snapshot", "post", "source", "shared_by", "source_id", "handle")
_OF_POST = ("post", "source", "shared_by", "source_id", "handle", "feed", "sponsored")


@dataclass(frozen=True, slots=True)
class Overview:
    """What the first pass finds."""

    viewers: pl.DataFrame  # piece, viewer, feed, rows, and of those the unranked and untimed
    posts: pl.DataFrame  # each distinct post or repost, with its `time` and its `rows`
    read: FeedRows  # how the inputs were read; its rows are all of them if `files` is empty, or else one
    files: list[Path]  # to read again, where they are too large to hold


def first_pass(items: list[Any], reading: Reading, executor: Executor | None = None) -> Overview:
    sizes = [_rows_in(item) for item in items]
    if sum(sizes) <= HELD_ROWS or len(items) == 1 or not all(isinstance(item, Path) for item in items):
        with progress("Reading the impressions", None), ThreadPoolExecutor(2) as threads:
            read = combine(list(threads.map(partial(_read, reading=reading), items)))
            if len(items) > 1:
                read = joined(read)
            rows = read.rows.drop(FILE, DERIVED, strict=False)
            read = replace(read, rows=rows.with_columns(as_coded(rows["snapshot"])))
            who, what = _count(read.rows, 0)
            return Overview(who, what, read, [])
    viewers, reads, posts = [], [], pl.DataFrame()
    runs = [list(enumerate(items))[run] for run in _cut(sizes, BATCH_ROWS)]
    with ThreadPoolExecutor(2) as threads, progress("Reading the impressions", len(runs)) as advance:
        for part in ordered_map(partial(_overview, reading), runs, executor or threads):
            viewers.append(part.viewers)
            reads.append(part.read)
            posts = _merged([posts, part.posts])
            advance(1)
    return Overview(pl.concat(viewers), posts, combine(reads), items)


def each_batch(
    work: Callable[[Sequence[Viewer], pl.DataFrame], Result],
    overview: Overview,
    viewers: Sequence[Viewer],
    reading: Reading,
    executor: Executor | None,
) -> Iterator[Result]:
    """Run `work` on batches of whole accounts and their rows, in the order of `viewers`."""
    accounts = [list(feeds) for _, feeds in groupby(viewers, lambda viewer: viewer.account)]
    sizes = [sum(viewer.rows for viewer in feeds) for feeds in accounts]
    limit = min(BATCH_ROWS, sum(sizes) / TASKS) if executor else BATCH_ROWS
    groups = [[viewer for feeds in accounts[run] for viewer in feeds] for run in _cut(sizes, limit)]
    needs = [sorted(frozenset().union(*(viewer.pieces for viewer in group))) for group in groups]
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor(2) as threads,
        progress("Measuring the viewers", len(groups)) as advance,
    ):
        if not overview.files:
            pieces: Iterator[list[Any]] = ([FeedRows("", _of(overview.read.rows, group))] for group in groups)
        elif executor is None and sum(map(len, needs)) > MOST_READINGS * len(overview.files):
            pieces = _sorted_by_viewer(overview.files, reading, groups, Path(scratch))
        else:
            pieces = ([overview.files[at] for at in need] for need in needs)
            executor = executor or threads  # one batch is read while another is measured
        for result in ordered_map(partial(_run, work, reading), zip(groups, pieces, strict=True), executor):
            advance(1)
            yield result


def _run(
    work: Callable[[Sequence[Viewer], pl.DataFrame], Result],
    reading: Reading,
    batch: tuple[list[Viewer], list[Any]],
) -> Result:
    viewers, pieces = batch
    parts = (_read(piece, reading).rows for piece in pieces)
    return work(viewers, _joined(stack([_of(rows, viewers) for rows in parts if rows.height])))


def _joined(rows: pl.DataFrame) -> pl.DataFrame:
    rows = across_files(rows)
    return rows.with_columns(as_coded(rows["snapshot"]))


def _read(item: Any, reading: Reading) -> FeedRows:
    """One file or frame, with coded text and no optional column that is wholly empty."""
    parts = [item] if isinstance(item, FeedRows) else list(impression_parts(item, reading))
    if not any(part.rows.height for part in parts):
        return parts[0]
    read = combine(parts)
    optional = {*(reading.keep or ()), *map(extra_name, reading.extra), "feed", DAY, DERIVED, FILE}
    columns = [
        as_coded(column) if column.name in _CODED else column
        for column in conform(read.rows, {**{name: IMPRESSIONS[name] for name in ALWAYS}, **read.rows.schema})
        if column.name in ALWAYS or (column.name in optional and column.count())
    ]
    return replace(read, rows=pl.DataFrame(columns))


def _count(rows: pl.DataFrame, piece: int) -> list[pl.DataFrame]:
    """The rows of each viewer, and of each distinct post."""
    feed = pl.col("feed") if "feed" in rows else pl.lit(None, pl.String)
    size = pl.len().cast(pl.Int64)
    viewers = (
        rows.lazy()
        .group_by("viewer", *(["feed"] if "feed" in rows else []))
        .agg(
            rows=size,
            unranked=pl.col("position").null_count().cast(pl.Int64),
            untimed=pl.col("seen_at").null_count().cast(pl.Int64),
        )
    )
    posts = (
        rows.lazy()
        .group_by(name for name in _OF_POST if name in rows)
        .agg(time=time_of(rows).min(), rows=size)
    )
    return list(
        map(
            as_text,
            pl.collect_all(
                [viewers.select("viewer", "rows", "unranked", "untimed", feed=feed, piece=piece), posts]
            ),
        )
    )


def _overview(reading: Reading, files: list[tuple[int, Path]]) -> Overview:
    reads, counts = [], []
    for piece, file in files:
        read = _read(file, reading)
        reads.append(replace(read, rows=as_text(read.rows.head(1))))
        counts += [_count(read.rows, piece)] if read.rows.height else []
    read = combine(reads)
    viewers, posts = zip(*counts, strict=True)
    return Overview(pl.concat(viewers), _merged(posts), read, [])


def _merged(counts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    posts = pl.concat(counts, how="diagonal")
    return posts.group_by(name for name in _OF_POST if name in posts).agg(pl.min("time"), pl.sum("rows"))


def _of(rows: pl.DataFrame, viewers: Sequence[Viewer]) -> pl.DataFrame:
    return rows.filter(pl.col("viewer").is_in([name for viewer in viewers for name in viewer.spellings]))


def _sorted_by_viewer(
    files: list[Path], reading: Reading, groups: Sequence[Sequence[Viewer]], scratch: Path
) -> Iterator[list[Any]]:
    """Files that are split by day hold every viewer, so each is cut up once instead of read for each batch."""
    for at, file in enumerate(files):
        rows = _read(file, reading).rows
        for number, group in enumerate(groups if rows.height else ()):
            as_text(_of(rows, group)).write_parquet(scratch / f"{number}-{at}", compression="lz4")
    for number in range(len(groups)):
        yield [
            FeedRows("", pl.concat(map(pl.read_parquet, sorted(scratch.glob(f"{number}-*"))), how="diagonal"))
        ]


def _rows_in(item: Any) -> int:
    """About how many impressions a file holds."""
    if not isinstance(item, Path):
        return 0
    if suffix_of(item) == ".parquet" and not is_packed(item):
        try:
            return pl.scan_parquet(item, glob=False).select(pl.len()).collect().item()
        except pl.exceptions.PolarsError:
            return 0  # the reader will say what is wrong
    return item.stat().st_size // (10 if is_packed(item) else 80)


def _cut(sizes: Sequence[int], limit: float) -> Iterator[slice]:
    """Runs of neighbours whose sizes add up to at most `limit`, or that stand alone."""
    start = total = 0
    for at, size in enumerate(sizes):
        if total and total + size > limit:
            yield slice(start, at)
            start, total = at, 0
        total += size
    yield slice(start, len(sizes))
