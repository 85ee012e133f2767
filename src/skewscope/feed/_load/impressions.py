"""The impressions of some viewers, sorted by viewer, snapshot and position, as arrays and as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._load.posts import Posts, entry_of
from skewscope.feed._load.viewers import Viewer
from skewscope.feed_data.feed_rows import DAY, Reading, extra_name
from skewscope.feed_data.feed_tables import DEEPEST_POSITION
from skewscope.feed_data.snapshots import sessions, sittings
from skewscope.stats.arrays import Bools, Ints, run_starts
from skewscope.tables.cells import as_coded, dictionary, each_distinct, to_integers
from skewscope.tables.sheet import key
from skewscope.tables.times import TIME, check_zone

# Two tools that record one feed disagree now and then. More than this is two feeds taken for one.
MOST_CLASHES, FORGIVEN_CLASHES = 0.2, 5
UNRANKED = DEEPEST_POSITION + 1
UNDATED = np.iinfo(np.int64).min
_OF_VIEWER = {"viewer": "name", "account": "account", "feed": "feed", "viewerlabel": "label"}


@dataclass(frozen=True)
class Impressions:
    """Iterating gives each viewer's own. Times are microseconds since 1970."""

    viewers: Sequence[Viewer]
    posts: Posts
    table: pl.DataFrame  # the columns as they were read, and the codes that the arrays come from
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
        return self.table["position"].fill_null(UNRANKED).to_numpy()

    @cached_property
    def seen(self) -> Ints:
        """With no clock, the start of the day that the run's number stands for."""
        return _moments(self.table)

    @cached_property
    def post(self) -> Ints:
        """Equal for the impressions of one post, within a batch."""
        return self._codes("post")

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
        return self._codes("credited") if "shared_by" in self.table else self.source

    @cached_property
    def published(self) -> Ints:
        """As the impression itself says, or UNDATED."""
        if "published_at" not in self.table:
            return np.broadcast_to(UNDATED, len(self))
        return self.table["published_at"].to_physical().fill_null(UNDATED).to_numpy()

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

    def post_keys(self, rows: Ints) -> Ints:
        """Numbers for the posts of some impressions of one viewer, which are the same for every viewer."""
        posts = self.table["post"].gather(rows).cast(pl.String)
        unnamed = self.viewer.name + "\n" + pl.Series(rows).cast(pl.String) if posts.has_nulls() else ""
        return posts.fill_null(unnamed).hash().to_numpy().view(np.int64)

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
        return self.table[f"{name} code"].to_numpy().astype(np.intp)

    def _columns(self, name: str) -> Iterator[pl.Series]:
        """The column as the impressions, the posts, the sources and the viewers have it, in that order."""
        column, sources = name if name in self.table else extra_name(name), self.posts.sources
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
                    yield table[column] if rows is None else table[column].gather(self.table[f"{rows} code"])
            if key(name) != "label" and any(column in viewer.columns for viewer in self.viewers):
                yield self._of_viewers([viewer.columns.get(column) for viewer in self.viewers])
            if key(name) == "day" and self.table["seen_at"].count():
                yield pl.Series(self.date, dtype=pl.Int32).cast(pl.Date).gather(self.snapshot)

    def _of_viewers(self, values: list[str | None]) -> pl.Series:
        return as_coded(pl.Series(values, dtype=pl.String)).gather(self.owner[self.snapshot])


def highest(codes: Ints, snapshot: Ints) -> Ints:
    """The top impression of each code in each snapshot, ordered by code and then by snapshot."""
    order = np.argsort(codes, kind="stable")
    return order[run_starts(codes[order]) | run_starts(snapshot[order])]


def arrange(table: pl.DataFrame, viewers: Sequence[Viewer], posts: Posts, reading: Reading) -> Impressions:
    """Sort the rows of `viewers`, and keep one for each position. Rows of other viewers are passed over.

    So are rows of unknown rank, if `reading` needs positions. Otherwise they come last in their snapshot.
    """
    if posts.ids_by_source:
        table = table.with_columns(as_coded(posts.sources.keyed(table)["post"]))
    if "position" in reading.needs and table["position"].has_nulls():
        table = table.drop_nulls("position")
    owner = _owners(table, viewers)
    if not (ours := owner < len(viewers)).all():
        table, owner = table.filter(ours), owner[ours]
    timed, moments = not table["seen_at"].has_nulls(), _moments(table)
    ids, names = _codes(table["snapshot"])
    ids = owner * len(names) + ids
    if timed and (unnamed := table["snapshot"].is_null().to_numpy()).any():
        ids[unnamed] = -sessions(owner[unnamed], moments[unnamed])
    position = _positions(table, moments)
    snapshot, owners, started = _number_snapshots(table, owner, ids, moments)
    order = _by_slot(position, snapshot)
    drops: Ints = np.zeros((len(viewers), 2), np.int64)
    if order is not None and _shares_slot(position, snapshot, order).any():
        places = pl.DataFrame(
            {"id": snapshot, "position": position, "seen_at": pl.Series(moments).cast(TIME)}
        )
        sitting = sittings(places, ["id"]).to_numpy()
        snapshot, owners, started = _number_snapshots(
            table, owner, snapshot * (int(sitting.max()) + 1) + sitting, moments
        )
        order, drops = _one_for_each_slot(table, viewers, owner, position, snapshot)
    if order is not None:
        table, snapshot = table[order], snapshot[order]
    first = np.flatnonzero(run_starts(snapshot))
    local = (
        pl.Series(started).cast(TIME).dt.convert_time_zone(check_zone(reading.timezone if timed else None))
    )
    date = local.dt.date().to_physical().to_numpy().astype(np.int64)
    return Impressions(viewers, posts, _with_codes(table, posts), first, owners, started, date, drops)


def _moments(table: pl.DataFrame) -> Ints:
    if not table["seen_at"].has_nulls():
        return table["seen_at"].to_physical().to_numpy()
    if DAY not in table:
        return np.zeros(table.height, np.int64)
    return each_distinct(table[DAY], to_integers).fill_null(0).to_numpy() * 86_400_000_000


def _positions(table: pl.DataFrame, moments: Ints) -> Ints:
    """For sorting, each row of unknown rank gets a place of its own below all others, in the order of time."""
    if not table["position"].has_nulls():
        return table["position"].to_numpy()
    position = table["position"].fill_null(0).to_numpy().astype(np.int64)
    unranked = np.flatnonzero(position == 0)
    position[unranked[np.argsort(moments[unranked], kind="stable")]] = UNRANKED + np.arange(len(unranked))
    return position


def _codes(column: pl.Series) -> tuple[Ints, pl.Series]:
    """A coded column's codes, and the text of each code. The last code is null."""
    values = dictionary(column)
    assert values is not None
    return column.to_physical().fill_null(len(values)).to_numpy(), values.extend_constant(None, 1)


def _owners(table: pl.DataFrame, viewers: Sequence[Viewer]) -> Ints:
    """Each row's place in `viewers`, or one past the last."""
    feed_codes, feeds = _codes(table["feed"]) if "feed" in table else (0, pl.Series([None]))
    viewer_codes, names = _codes(table["viewer"])
    name_at, feed_at = ({value: at for at, value in enumerate(values)} for values in (names, feeds))
    owner = np.full((len(names), len(feeds)), len(viewers))
    for at, viewer in enumerate(viewers):
        owner[[name_at[name] for name in viewer.spellings if name in name_at], feed_at[viewer.feed]] = at
    return owner[viewer_codes, feed_codes] if "feed" in table else owner[:, 0][viewer_codes]


def _number_snapshots(table: pl.DataFrame, owner: Ints, ids: Ints, moments: Ints) -> tuple[Ints, Ints, Ints]:
    """Each row's snapshot, and each snapshot's owner and start.

    Snapshots are numbered by owner, start and name, which no order of the rows can change.
    """
    heads = np.flatnonzero(run_starts(ids))
    _, example, run = np.unique(ids[heads], return_index=True, return_inverse=True)
    started = np.full(len(example), np.iinfo(np.int64).max)
    np.minimum.at(started, run, np.minimum.reduceat(moments, heads))
    names = table["snapshot"].gather(heads[example]).cast(pl.String)
    if table["seen_at"].has_nulls():  # with no clock to go by, snapshot 2 comes before snapshot 10
        names = names.str.replace_all(r"\d+", "00000000$0").str.replace_all(r"0*(\d{9})", "$1")
    owners = owner[heads[example]]
    order = np.lexsort((names.rank().fill_null(0).to_numpy(), started, owners))
    return np.repeat(np.argsort(order)[run], np.diff(heads, append=len(ids))), owners[order], started[order]


def _slots(position: Ints, snapshot: Ints) -> Ints:
    slots: Ints = snapshot * (int(position.max()) + 1) + position
    return slots


def _by_slot(position: Ints, snapshot: Ints) -> Ints | None:
    """The order of the rows by snapshot and position, or None if that is how they stand."""
    slots = _slots(position, snapshot)
    return None if (slots[1:] > slots[:-1]).all() else np.argsort(slots, kind="stable")


def _shares_slot(position: Ints, snapshot: Ints, order: Ints) -> Bools:
    """For the rows in `order`, whether another has the same snapshot and position."""
    again = ~run_starts(_slots(position, snapshot)[order])
    return again | np.append(again[1:], False)


def _one_for_each_slot(
    table: pl.DataFrame, viewers: Sequence[Viewer], owner: Ints, position: Ints, snapshot: Ints
) -> tuple[Ints, Ints]:
    """Keep the first post that was seen in each position, and count the rows that repeat or contradict it."""
    slots = _slots(position, snapshot)
    order = np.argsort(slots, kind="stable")
    rows = order[_shares_slot(position, snapshot, order)]
    rivals = table[rows].select(
        "seen_at", pl.col("post", "source").cast(pl.String), slot=slots[rows], row=rows
    )
    rivals = rivals.sort("slot", "seen_at", "post", "source")
    repeats = ~rivals.select(pl.struct("slot", "post", "source").is_first_distinct()).to_series()
    later = ~rivals["slot"].is_first_distinct()
    duplicates, clashes = (
        np.bincount(owner[rivals["row"].filter(out)], minlength=len(viewers))
        for out in (repeats, later & ~repeats)
    )
    distinct = np.bincount(owner) - duplicates
    for at in np.flatnonzero(clashes > np.maximum(MOST_CLASHES * distinct, FORGIVEN_CLASHES)).tolist():
        raise InputError(
            f"Viewer {viewers[at].name} has several posts in the same position of a snapshot, in "
            f"{clashes[at]:,} of {distinct[at]:,} rows. The columns do not tell "
            "snapshots or viewers apart: name the right ones with --column snapshot=NAME, --column "
            "seen_at=NAME or --column viewer=NAME."
        )
    return order[~np.isin(order, rivals["row"].filter(later))], np.column_stack([duplicates, clashes])


def _with_codes(table: pl.DataFrame, posts: Posts) -> pl.DataFrame:
    """Text is looked up once for each distinct value, and then spread over the rows."""

    def source_codes(column: pl.Series) -> pl.Series:
        return posts.sources.codes(_codes(column)[1]).gather(_codes(column)[0])

    post, ids = _codes(table["post"])
    entry, entries = post, ids
    if "shared_by" in table or table["post"].has_nulls():
        entry, entries = _codes(as_coded(table.select(entry_of(table)).to_series()))
        unnamed = post == len(ids) - 1  # a post with no id is like no other
        post = np.where(unnamed, len(ids) + np.cumsum(unnamed), post)
    rows = entries.to_frame("entry").join(posts.row_of, on="entry", how="left", maintain_order="left")["row"]
    codes = {"post": pl.Series(post), "entry": rows.gather(entry), "source": source_codes(table["source"])}
    if "shared_by" in table:
        codes["credited"] = codes["source"].zip_with(
            table["shared_by"].is_null(), source_codes(table["shared_by"])
        )
    return table.with_columns(values.alias(f"{name} code") for name, values in codes.items())
