"""Read the impressions once, count who saw what, and hand them out a batch of viewers at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Any, TypeVar
from weakref import finalize

import polars as pl

from skewscope.errors import InputError
from skewscope.feed._load.posts import time_of
from skewscope.feed._load.viewers import Viewer
from skewscope.feed_data.feed_rows import DAY, FeedRows, Reading, combine, extra_name, joined, stack
from skewscope.feed_data.read import ALWAYS, impression_parts, one_scan
from skewscope.feed_data.schema import IMPRESSIONS
from skewscope.feed_data.snapshots import DERIVED, FILE
from skewscope.options import Executor
from skewscope.parallel import ordered_map
from skewscope.progress import progress
from skewscope.tables.cells import as_coded, as_text, coded_values
from skewscope.tables.files import is_packed, suffix_of
from skewscope.tables.sheet import coded_text

Result = TypeVar("Result")

HELD_ROWS = 8_000_000  # more impressions than this wait in a temporary folder, at about 32 bytes each
BATCH_ROWS = 2_000_000  # two batches are at work at a time, and must fit in 2 GB with their results
TASKS = 16  # the least that a cluster gets, if there are that many accounts
THREADS = 2  # one file is unpacked or parsed by Python while polars works on another
_CODED = ("viewer", "feed", "snapshot", "post", "source", "shared_by", "source_id", "handle")
_OF_POST = ("post", "source", "shared_by", "source_id", "handle", "feed", "sponsored")


class _Scratch:
    """A temporary folder that lasts as long as the feed that holds it."""

    def __init__(self) -> None:
        self.path = Path(mkdtemp(prefix="skewscope-"))
        finalize(self, rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True, slots=True)
class _OnDisk:
    """Rows that were read and checked, sorted by viewer. Text is stored as codes, with a file of values."""

    path: Path
    coded: list[str]
    spans: dict[str, tuple[int, int]]  # each viewer's first row, and the one after its last

    @classmethod
    def of(cls, rows: pl.DataFrame, path: Path) -> "_OnDisk":
        runs = rows["viewer"].rle().struct.unnest()
        if runs["value"].is_duplicated().any():
            return cls.of(rows.sort(pl.col("viewer").to_physical(), maintain_order=True), path)
        coded = [column.name for column in rows if isinstance(column.dtype, pl.Categorical)]
        try:
            for at, name in enumerate(coded):
                pl.DataFrame([coded_values(rows[name])]).write_ipc(f"{path}-{at}")
            rows.with_columns(rows[name].to_physical() for name in coded).write_ipc(path)
        except (OSError, pl.exceptions.ComputeError) as error:
            raise InputError(
                f"The impressions do not fit in the temporary folder {path.parents[1]} ({error}). Set TMPDIR to "
                "one with 32 bytes free for each."
            ) from error
        spans = zip(runs["value"], runs["len"], runs["len"].cum_sum(), strict=True)
        return cls(path, coded, {viewer: (end - size, end) for viewer, size, end in spans})

    def rows_of(self, spellings: list[str], kinds: Mapping[str, pl.Categorical]) -> pl.DataFrame:
        spans = sorted(self.spans[name] for name in spellings if name in self.spans)
        stored = pl.read_ipc(self.path)  # mapped, so that only the slices are loaded
        rows = pl.concat(stored[start:end] for start, end in spans)
        for at, name in enumerate(self.coded):
            values, codes = pl.read_ipc(f"{self.path}-{at}").to_series(), rows[name]
            column = (
                values.cast(kinds[name]).gather(codes)
                if len(values) < len(codes)
                else values.gather(codes).cast(kinds[name])
            )
            rows = rows.with_columns(column.alias(name))
        return rows


@dataclass(frozen=True, slots=True)
class Overview:
    """What reading the impressions has found."""

    viewers: pl.DataFrame  # piece, viewer, feed, rows, and of those the unranked and untimed
    posts: pl.DataFrame  # each distinct post or repost, with its `time` and its `rows`
    read: FeedRows  # how the inputs were read; it has all the rows unless there are `pieces`
    pieces: list[
        _OnDisk | list[Path]
    ]  # a cluster's workers share no folder with us, so they read files again
    scratch: _Scratch | None = None


def first_pass(items: list[Any], reading: Reading, executor: Executor | None = None) -> Overview:
    sizes = [_rows_in(item) for item in items]
    if sum(sizes) <= HELD_ROWS or len(items) == 1 or not all(isinstance(item, Path) for item in items):
        with progress("Reading the impressions", None), ThreadPoolExecutor(THREADS) as threads:
            read = _read(items, reading, threads)
            read = (
                _joined(read)
                if len(items) > 1
                else replace(read, rows=read.rows.drop(FILE, DERIVED, strict=False))
            )
            who, what = _count(read.rows, 0)
            return Overview(who, what, read, [])
    scratch = None if executor else _Scratch()
    runs = [
        items[run] for run in _cut(sizes, min(BATCH_ROWS, sum(sizes) / TASKS) if executor else BATCH_ROWS)
    ]
    survey = partial(_survey, reading, scratch.path if scratch else None)
    parts, posts = [], []
    with ThreadPoolExecutor(THREADS) as threads, progress("Reading the impressions", len(runs)) as advance:
        for part in ordered_map(survey, enumerate(runs), executor or threads):
            parts.append(replace(part, posts=pl.DataFrame()))
            posts.append(part.posts)
            if sum(map(len, posts)) > 3 * len(posts[0]):  # merging at every step would take quadratic time
                posts = [_merged(posts)]
            advance(1)
    viewers, pieces = pl.concat(part.viewers for part in parts), [part.pieces[0] for part in parts]
    return Overview(viewers, _merged(posts), combine([part.read for part in parts]), pieces, scratch)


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

    def pieces_of(group: list[Viewer]) -> list[Any]:
        needed = sorted(frozenset().union(*(viewer.pieces for viewer in group)))
        pieces: list[Any] = (
            [overview.pieces[at] for at in needed] if overview.pieces else [overview.read.rows]
        )
        are_files = isinstance(pieces[0], list)
        return pieces if are_files or not executor else [_rows_of(pieces, group, reading)]

    batches = ((group, pieces_of(group)) for group in groups)
    with ThreadPoolExecutor(THREADS) as threads, progress("Measuring the viewers", len(groups)) as advance:
        for result in ordered_map(partial(_run, work, reading), batches, executor or threads):
            advance(1)
            yield result


def _run(
    work: Callable[[Sequence[Viewer], pl.DataFrame], Result],
    reading: Reading,
    batch: tuple[list[Viewer], list[Any]],
) -> Result:
    viewers, pieces = batch
    return work(viewers, _joined(FeedRows("", _rows_of(pieces, viewers, reading))).rows)


def _rows_of(
    pieces: list[pl.DataFrame | _OnDisk | list[Path]], viewers: Sequence[Viewer], reading: Reading
) -> pl.DataFrame:
    spellings = list({name for viewer in viewers for name in viewer.spellings})
    kinds: dict[str, pl.Categorical] = defaultdict(coded_text)  # shared, so that stacking codes nothing again
    parts = []
    for piece in pieces:
        if isinstance(piece, _OnDisk):
            parts.append(piece.rows_of(spellings, kinds))
        else:
            rows = _read(piece, reading).rows if isinstance(piece, list) else piece
            parts.append(rows.filter(pl.col("viewer").is_in(spellings)))
    return stack(parts)


def _joined(read: FeedRows) -> FeedRows:
    read = joined(read)
    return replace(read, rows=read.rows.with_columns(as_coded(read.rows["snapshot"])))


def _read(items: list[Any], reading: Reading, threads: Executor | None = None) -> FeedRows:
    """Files or frames as one table, with coded text and no optional column that is wholly empty."""
    optional = {*(reading.keep or ()), *map(extra_name, reading.extra), "feed", DAY, DERIVED, FILE}

    def parts_of(item: Any) -> list[FeedRows]:
        parts = [item] if isinstance(item, FeedRows) else impression_parts(item, reading)
        return [
            replace(
                part,
                rows=part.rows.select(name for name in part.rows.columns if name in {*ALWAYS, *optional}),
            )
            for part in parts
        ]

    try:
        parts = [] if (scan := one_scan(items, reading)) is None else parts_of(scan)
    except InputError:  # reading each file by itself names the one at fault
        parts = []
    parts = parts or [part for parts in ordered_map(parts_of, items, threads) for part in parts]
    read = combine(parts, may_be_empty=threads is None)  # of many runs of files, one may hold no row
    read = (
        read
        if read.rows.height
        else replace(read, rows=pl.DataFrame(schema={name: IMPRESSIONS[name] for name in ALWAYS}))
    )
    absent = (pl.lit(None, IMPRESSIONS[name]).alias(name) for name in sorted(ALWAYS) if name not in read.rows)
    columns = [
        as_coded(column) if column.name in _CODED else column
        for column in read.rows.with_columns(absent)
        if column.name in ALWAYS or column.count()
    ]
    return replace(read, rows=pl.DataFrame(columns))


def _count(rows: pl.DataFrame, piece: int) -> list[pl.DataFrame]:
    """The rows of each viewer, and of each distinct post."""
    size = pl.len().cast(pl.Int64)
    unknown = {
        name: pl.col(column).null_count().cast(pl.Int64)
        for name, column in (("unranked", "position"), ("untimed", "seen_at"))
    }
    viewers = (
        rows.lazy().group_by(name for name in ("viewer", "feed") if name in rows).agg(rows=size, **unknown)
    )
    feed = pl.col("feed") if "feed" in rows else pl.lit(None, pl.String)
    posts = (
        rows.lazy()
        .group_by(name for name in _OF_POST if name in rows)
        .agg(time=time_of(rows).min(), rows=size)
    )
    return list(
        map(
            as_text,
            pl.collect_all([viewers.select("viewer", "rows", *unknown, feed=feed, piece=piece), posts]),
        )
    )


def _survey(reading: Reading, scratch: Path | None, run: tuple[int, list[Path]]) -> Overview:
    piece, files = run
    read = _read(files, reading)
    who, what = _count(read.rows, piece)
    # One row says which columns have values.
    sample = as_text(read.rows.select(pl.all().first(ignore_nulls=True))).head(read.rows.height)
    return Overview(
        who,
        what,
        replace(read, rows=sample),
        [_OnDisk.of(read.rows, scratch / str(piece)) if scratch else files],
    )


def _merged(counts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    posts = pl.concat(counts, how="diagonal")
    return posts.group_by(name for name in _OF_POST if name in posts).agg(pl.min("time"), pl.sum("rows"))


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
