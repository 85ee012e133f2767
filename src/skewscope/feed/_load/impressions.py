"""The impressions of some viewers, sorted by viewer, snapshot and position, as arrays and as columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from skewscope.feed._load.posts import Posts
from skewscope.feed._load.viewers import Viewer
from skewscope.feed_data.feed_rows import DAY, extra_name
from skewscope.feed_data.feed_tables import DEEPEST_POSITION
from skewscope.stats.arrays import Bools, Ints, run_starts
from skewscope.tables.cells import as_coded, each_distinct, to_integers
from skewscope.tables.sheet import key

UNRANKED = DEEPEST_POSITION + 1
UNDATED = np.iinfo(np.int64).min
_OF_VIEWER = {"viewer": "name", "account": "account", "feed": "feed", "viewerlabel": "label"}


@dataclass(frozen=True)
class Impressions:
    """Iterating gives each viewer's own. Times are microseconds since 1970."""

    viewers: Sequence[Viewer]
    posts: Posts
    table: pl.DataFrame  # the columns as they were read
    meanings: Mapping[str, Ints]  # for each code of entry, source and shared_by, what it stands for
    first: Ints  # for each snapshot, its first impression
    owner: Ints  # for each snapshot, its place in `viewers`
    started: Ints  # for each snapshot
    date: Ints  # for each snapshot, in days since 1970
    drops: Ints  # for each viewer, the rows that repeat another, and those whose position another post has

    def __len__(self) -> int:
        return self.table.height

    def __iter__(self) -> Iterator["Impressions"]:
        bounds = np.searchsorted(self.owner, np.arange(len(self.viewers) + 1))
        rows = np.append(self.first, len(self))[bounds]
        for at, viewer in enumerate(self.viewers):
            snapshots = slice(bounds[at], bounds[at + 1])
            yield Impressions(
                [viewer],
                self.posts,
                self.table[int(rows[at]) : int(rows[at + 1])],
                self.meanings,
                self.first[snapshots] - rows[at],
                self.owner[snapshots] - at,
                self.started[snapshots],
                self.date[snapshots],
                self.drops[at : at + 1],
            )

    @property
    def viewer(self) -> Viewer:
        (only,) = self.viewers
        return only

    @property
    def dropped(self) -> tuple[int, int]:
        duplicates, clashes = self.drops.sum(0).tolist()
        return duplicates, clashes

    @cached_property
    def snapshot(self) -> Ints:
        return np.repeat(np.arange(len(self.first)), np.diff(self.first, append=len(self)))

    @cached_property
    def position(self) -> Ints:
        """From 1, or UNRANKED, which is below every top K."""
        return _filled(self.table["position"], UNRANKED)

    @cached_property
    def seen(self) -> Ints:
        """With no clock, the start of the day that the run's number stands for."""
        return moments_of(self.table)

    @cached_property
    def post(self) -> Ints:
        """Equal for the impressions of one post. Only `entry` means the same in every batch."""
        post = codes_of(self.table["post"]).astype(np.intp)
        if self.table["post"].has_nulls():  # a post with no id is like no other
            post[post == 0] = post.max() + 1 + np.arange(self.table["post"].null_count())
        return post

    @cached_property
    def entry(self) -> Ints:
        """The row of `posts.table`."""
        return self._codes("entry")

    @cached_property
    def place(self) -> Ints:
        """In the pool, or −1."""
        return np.where(self.entry < len(self.posts.pool.time), self.entry, -1)

    @cached_property
    def source(self) -> Ints:
        """Who wrote it."""
        return self._codes("source")

    @cached_property
    def credited(self) -> Ints:
        """Who put it into the feed: the sharer of a repost."""
        if "shared_by" not in self.table:
            return self.source
        return np.where(self.table["shared_by"].is_null(), self.source, self._codes("shared_by"))

    @cached_property
    def published(self) -> Ints:
        """As the impression itself says, or UNDATED."""
        if "published_at" not in self.table:
            return np.broadcast_to(UNDATED, len(self))
        return _filled(self.table["published_at"].to_physical(), UNDATED)

    @cached_property
    def sponsored(self) -> Bools:
        if "sponsored" not in self.table:
            return np.zeros(len(self), bool)
        return self.table["sponsored"].fill_null(False).to_numpy()

    @cached_property
    def pinned(self) -> Bools:
        """Held in its place by its author or a moderator, whatever the ranking."""
        if "pinned" not in self.table:
            return np.zeros(len(self), bool)
        return self.table["pinned"].fill_null(False).to_numpy()

    def follows_at(self, snapshot: Ints, source: Ints) -> Bools:
        """For pairs of a snapshot and a source, False where --sources says that it was not followed at that time."""
        followed = np.ones(len(snapshot), bool)
        for at, viewer in enumerate(self.viewers):
            if viewer.spells:
                rows = np.flatnonzero(
                    (self.owner[snapshot] == at) & np.isin(source, [spell[0] for spell in viewer.spells])
                )
                codes, moments = source[rows], self.started[snapshot[rows]]
                followed[rows] = False
                for code, start, end in viewer.spells:
                    followed[rows[(codes == code) & (start <= moments) & (moments < end)]] = True
        return followed

    @cached_property
    def dates(self) -> Ints:
        return np.unique(self.date)

    @cached_property
    def day(self) -> Ints:
        """For each snapshot, its place in `dates`."""
        return np.searchsorted(self.dates, self.date)

    def ranks_without(self, out: Bools) -> Ints:
        """Positions after taking some impressions out. An empty position keeps its place."""
        if not out.any():
            return self.position
        above: Ints = np.cumsum(out) - out
        return self.position - (above - above[self.first][self.snapshot])

    def repeats(self, codes: Ints) -> Bools:
        """For each impression, whether one further up in its snapshot has the same code."""
        repeated = np.ones(len(codes), bool)
        repeated[highest(codes, self.snapshot)] = False
        return repeated

    def has(self, name: str) -> bool:
        return next(self._columns(name), None) is not None

    def column(self, name: str) -> pl.Series:
        """Any column, for each impression. Where one table has no text for a row, the next that has it gives it."""
        columns = self._columns(name)
        values = next(columns, pl.repeat(None, len(self), dtype=pl.String, eager=True))
        is_text = values.dtype in (pl.String, pl.Categorical)
        while is_text and values.has_nulls() and (other := next(columns, None)) is not None:
            values = values.cast(pl.String).fill_null(other.cast(pl.String))
        return values.alias(name)

    def frame(self, *names: str) -> pl.DataFrame:
        return pl.DataFrame([self.column(name) for name in dict.fromkeys(names)])

    def _codes(self, name: str) -> Ints:
        return self.meanings[name][codes_of(self.table[name])]

    def _columns(self, name: str) -> Iterator[pl.Series]:
        """The column as the impressions, the posts, the sources and the viewers have it, in that order."""
        column, sources = extra_name(name), self.posts.sources
        if key(name) in _OF_VIEWER:
            yield self._of_viewers([getattr(viewer, _OF_VIEWER[key(name)]) for viewer in self.viewers])
        elif column == "snapshot":
            yield pl.Series(self.snapshot)
        elif column == DAY and not self.table["seen_at"].count():
            if DAY in self.table:
                yield pl.Series(self.date).gather(self.snapshot)
        elif column == "source":
            yield as_coded(sources.names).gather(self.source)
        elif key(name) == "label" and len(sources.label_names):
            yield as_coded(sources.labels).gather(self.source)
        else:
            for table, rows in ((self.table, None), (self.posts.table, "entry"), (sources.columns, "source")):
                if column in table and table[column].count():
                    yield table[column] if rows is None else table[column].gather(getattr(self, rows))
            if key(name) != "label" and any(column in viewer.columns for viewer in self.viewers):
                yield self._of_viewers([viewer.columns.get(column) for viewer in self.viewers])
            if key(name) == "day" and self.table["seen_at"].count():
                yield pl.Series(self.date, dtype=pl.Int32).cast(pl.Date).gather(self.snapshot)

    def _of_viewers(self, values: list[str | None]) -> pl.Series:
        return as_coded(pl.Series(values, dtype=pl.String)).gather(self.owner[self.snapshot])


def highest(codes: Ints, snapshot: Ints) -> Ints:
    """The top impression of each code in each snapshot, ordered by code and then by snapshot."""
    # A stable argsort, eight times as fast: NumPy's plain sort is vectorised.
    order = np.sort(codes.astype(np.int64) * len(codes) + np.arange(len(codes))) % max(len(codes), 1)
    return order[run_starts(codes[order]) | run_starts(snapshot[order])]


def codes_of(column: pl.Series) -> Ints:
    """The codes of a coded column, from 1, and 0 where it has no value."""
    return _filled(column.to_physical() + 1, 0)


def _filled(column: pl.Series, value: int) -> Ints:
    return (column.fill_null(value) if column.has_nulls() else column).to_numpy()


def moments_of(table: pl.DataFrame) -> Ints:
    if not table["seen_at"].has_nulls():
        return table["seen_at"].to_physical().to_numpy()
    if DAY not in table:
        return np.zeros(table.height, np.int64)
    return each_distinct(table[DAY], to_integers).fill_null(0).to_numpy() * 86_400_000_000
