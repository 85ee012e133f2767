"""One viewer's impressions as arrays, from the first snapshot's top to the last one's bottom."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._load.catalogue import Catalogue
from skewscope.feed._load.roster import Viewer
from skewscope.feed._replay.pool import MINUTE
from skewscope.feed_data.snapshots import PAUSE_MINUTES
from skewscope.stats.arrays import Bools, Ints, Numbers, run_starts, stable_order
from skewscope.tables.cells import dictionary

MOST_CLASHES = 0.2
UNDATED = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Timeline:
    viewer: Viewer
    table: pl.DataFrame  # what the arrays were taken from, for any other column
    row: Ints  # each impression's row in `table`
    snapshot: Ints
    position: Ints
    seen: Ints
    post: Ints  # equal for the impressions of one post
    source: Ints  # who wrote it
    credited: Ints  # who put it into the feed: the sharer of a repost
    place: Ints  # in the pool, or −1
    published: Ints  # as the impression itself says, or UNDATED
    sponsored: Bools
    started: Ints  # for each snapshot
    date: Ints  # for each snapshot, in days since 1970
    duplicates: int  # rows that were dropped because they repeat another
    clashes: int  # rows that were dropped because another post has their position

    @cached_property
    def dates(self) -> Ints:
        return np.unique(self.date)

    @cached_property
    def day(self) -> Ints:
        """For each snapshot, its place in `dates`."""
        return np.searchsorted(self.dates, self.date)

    @cached_property
    def first(self) -> Ints:
        """For each snapshot, its first impression."""
        return np.searchsorted(self.snapshot, np.arange(len(self.started)))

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
        """Numbers for the posts of some impressions, which are the same for every viewer."""
        posts = self.table["post"].gather(self.row[rows]).cast(pl.String)
        own = self.viewer.name + "\n" + pl.Series(rows).cast(pl.String) if posts.has_nulls() else ""
        return posts.fill_null(own).hash().to_numpy().view(np.int64)

    def column(self, name: str) -> pl.Series:
        return self.table[name].gather(self.row)


def highest(codes: Ints, snapshot: Ints) -> Ints:
    """Of impressions in order, those that are the first with their code in their snapshot: by code, then by time."""
    order = stable_order(codes)
    return order[run_starts(codes[order]) | run_starts(snapshot[order])]


def timelines(
    table: pl.DataFrame, viewers: Sequence[Viewer], catalogue: Catalogue, timezone: str
) -> Iterator[Timeline]:
    """Split the coded impressions of `table` by viewer. Rows of other viewers are passed over."""
    owner = _owners(table, viewers)
    columns = _columns(table, catalogue)
    heads = np.flatnonzero(run_starts(owner))
    if len(heads) == len(np.unique(owner[heads])):
        stops = np.append(heads[1:], len(owner))
        runs = {int(owner[head]): (head, stop) for head, stop in zip(heads, stops, strict=True)}
        rows_of = (np.arange(*runs[at]) for at in range(len(viewers)))
    else:
        order, stops = np.argsort(owner, kind="stable"), np.cumsum(np.bincount(owner))
        rows_of = (order[stops[at - 1] if at else 0 : stops[at]] for at in range(len(viewers)))
    for viewer, rows in zip(viewers, rows_of, strict=True):
        yield _timeline(viewer, table, columns, rows, timezone)


def _owners(table: pl.DataFrame, viewers: Sequence[Viewer]) -> Ints:
    """Each row's place in `viewers`, or one past the last."""
    feed_codes, feeds = _codes(table["feed"]) if "feed" in table.columns else (0, pl.Series([None]))
    viewer_codes, names = _codes(table["viewer"])
    name_at, feed_at = ({value: at for at, value in enumerate(values)} for values in (names, feeds))
    owner = np.full((len(names), len(feeds)), len(viewers), np.min_scalar_type(len(viewers) + 1))
    for at, viewer in enumerate(viewers):
        owner[[name_at[name] for name in viewer.spellings if name in name_at], feed_at[viewer.feed]] = at
    return owner[viewer_codes, feed_codes] if "feed" in table.columns else owner[:, 0][viewer_codes]


def _codes(column: pl.Series) -> tuple[Ints, pl.Series]:
    """A coded column's codes, and the text of each code. The last code is null."""
    values = dictionary(column)
    assert values is not None
    return column.to_physical().fill_null(len(values)).to_numpy(), values.extend_constant(None, 1)


@dataclass(frozen=True, slots=True)
class _Coded:
    """A column that is looked up only for the rows of one viewer at a time."""

    codes: Ints
    meaning: Numbers

    def __getitem__(self, rows: Ints | slice) -> Numbers:
        return self.meaning[self.codes[rows]]


def _columns(table: pl.DataFrame, catalogue: Catalogue) -> dict[str, Numbers | _Coded]:
    def source(column: pl.Series) -> _Coded:
        codes, names = _codes(column)
        return _Coded(codes, catalogue.sources.codes(names).to_numpy().astype(np.intp))

    post, posts = _codes(table["post"])
    entry, entries = _codes(table["entry"]) if "shared_by" in table.columns else (post, posts)
    if table["post"].has_nulls():  # a post with no id is like no other
        post = np.where(post == len(posts) - 1, len(posts) + np.cumsum(post == len(posts) - 1), post)
    places = entries.to_frame("entry").join(catalogue.places, on="entry", how="left", maintain_order="left")[
        "place"
    ]
    columns: dict[str, Numbers | _Coded] = {
        "snapshot": table["snapshot"].to_physical().fill_null(2**32 - 1).to_numpy(),
        "position": table["position"].to_numpy(),
        "seen": table["seen_at"].to_physical().to_numpy(),
        "post": post,
        "source": source(table["source"]),
        "place": _Coded(entry, places.cast(pl.Int64).fill_null(-1).to_numpy()),
    }
    if "shared_by" in table.columns:
        sharer = source(table["shared_by"])[:]
        columns["credited"] = np.where(table["shared_by"].is_null().to_numpy(), columns["source"][:], sharer)
    if "published_at" in table.columns:
        columns["published"] = table["published_at"].to_physical().fill_null(UNDATED).to_numpy()
    if "sponsored" in table.columns:
        columns["sponsored"] = table["sponsored"].fill_null(False).to_numpy()
    return columns


def _timeline(
    viewer: Viewer, table: pl.DataFrame, columns: dict[str, Numbers | _Coded], rows: Ints, timezone: str
) -> Timeline:
    taken: Ints | slice = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows
    seen, position, own_id = (columns[name][taken] for name in ("seen", "position", "snapshot"))
    snapshot, started = _number_snapshots(own_id, seen, table["snapshot"], rows)
    slot = snapshot * (int(position.max()) + 1) + position
    duplicates = clashes = 0
    if (np.diff(slot) <= 0).any():
        order: Ints = np.argsort(slot)
        if (np.diff(slot[order]) == 0).any():
            snapshot, started = _number_snapshots(
                _split_reused(snapshot, seen, slot), seen, table["snapshot"], rows
            )
            order, duplicates, clashes = _one_for_each_slot(viewer, table, rows, snapshot)
        taken = rows = rows[order]
        snapshot = snapshot[order]
    own = {name: column[taken] for name, column in columns.items() if name != "snapshot"}
    own.setdefault("credited", own["source"])
    own.setdefault("published", np.broadcast_to(UNDATED, len(rows)))
    own.setdefault("sponsored", np.zeros(len(rows), bool))
    return Timeline(
        viewer,
        table,
        rows,
        snapshot,
        **own,
        started=started,
        date=_dates(started, timezone),
        duplicates=duplicates,
        clashes=clashes,
    )


def _number_snapshots(own_id: Ints, seen: Ints, names: pl.Series, rows: Ints) -> tuple[Ints, Ints]:
    """Number snapshots by their start and then their name, which no order of the rows can change."""
    heads = np.flatnonzero(run_starts(own_id))
    _, example, run = np.unique(own_id[heads], return_index=True, return_inverse=True)
    started = np.full(len(example), np.iinfo(np.int64).max)
    np.minimum.at(started, run, np.minimum.reduceat(seen, heads))
    order = np.argsort(started)
    if (np.diff(started[order]) == 0).any():
        order = np.lexsort((names.gather(rows[heads[example]]).cast(pl.String).rank().to_numpy(), started))
    return np.repeat(np.argsort(order)[run], np.diff(heads, append=len(seen))), started[order]


def _split_reused(snapshot: Ints, seen: Ints, slot: Ints) -> Ints:
    """An id that comes again after a pause, with the same positions, names another snapshot: run 1 of the next day."""
    _, where, uses = np.unique(slot, return_inverse=True, return_counts=True)
    reused = np.isin(snapshot, snapshot[uses[where] > 1])
    order = np.lexsort((seen, snapshot))
    paused = np.diff(seen[order], prepend=0) > PAUSE_MINUTES * MINUTE
    split = np.empty_like(snapshot)
    split[order] = np.cumsum((np.diff(snapshot[order], prepend=-1) != 0) | (paused & reused[order]))
    return split


def _one_for_each_slot(
    viewer: Viewer, table: pl.DataFrame, rows: Ints, snapshot: Ints
) -> tuple[Ints, int, int]:
    """Keep the first post that was seen in each position, and count the rows that repeat or contradict it."""
    text = pl.col("post", "source").cast(pl.String)
    slots = table[rows].select("position", "seen_at", text, snapshot=pl.Series(snapshot)).with_row_index()
    slots = slots.sort("snapshot", "position", "seen_at", "post", "source")
    distinct = slots.unique(["snapshot", "position", "post", "source"], keep="first", maintain_order=True)
    kept = distinct.unique(["snapshot", "position"], keep="first", maintain_order=True)
    if distinct.height - kept.height > max(MOST_CLASHES * distinct.height, 5):
        raise InputError(
            f"Viewer {viewer.name} has several posts in the same position of a snapshot, in "
            f"{distinct.height - kept.height:,} of {distinct.height:,} rows. The columns do not tell "
            "snapshots or viewers apart: name the right ones with --column snapshot=NAME, --column "
            "seen_at=NAME or --column viewer=NAME."
        )
    return kept["index"].to_numpy(), slots.height - distinct.height, distinct.height - kept.height


def _dates(moments: Ints, timezone: str) -> Ints:
    if timezone == "UTC":
        return moments // (24 * 60 * MINUTE)
    local = pl.Series(moments).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(timezone)
    return local.dt.date().to_physical().to_numpy().astype(np.int64)
