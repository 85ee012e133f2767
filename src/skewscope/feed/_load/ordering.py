"""Put the rows of a batch in order, by viewer, snapshot and position, with one row in each position."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._load.impressions import UNRANKED, Impressions, codes_of, moments_of
from skewscope.feed._load.posts import Posts, entry_of
from skewscope.feed._load.viewers import Viewer
from skewscope.feed_data.feed_rows import Reading
from skewscope.feed_data.snapshots import by_time, sessions, sittings
from skewscope.stats.arrays import Bools, Ints, run_starts
from skewscope.tables.cells import as_coded, coded_values
from skewscope.tables.times import TIME, check_zone

# Two tools that record one feed disagree now and then. More than this is two feeds taken for one.
MOST_CLASHES, FORGIVEN_CLASHES = 0.2, 5


class _Snapshots(NamedTuple):
    """Files keep the rows of a snapshot together, so snapshots are numbered by runs of rows, not row by row."""

    heads: Ints  # the first row of each run
    number: Ints  # for each run, its snapshot
    owner: Ints  # for each snapshot
    started: Ints

    def of_rows(self, rows: int) -> Ints:
        return np.repeat(self.number, np.diff(self.heads, append=rows))


def arrange(table: pl.DataFrame, viewers: Sequence[Viewer], posts: Posts, reading: Reading) -> Impressions:
    """The impressions of `viewers`. Rows of other viewers are passed over.

    So are rows of unknown rank, if `reading` needs positions. Otherwise they come last in their snapshot.
    """
    if posts.ids_by_source:
        table = table.with_columns(as_coded(posts.sources.keyed(table)["post"]))
    if "position" in reading.needs and table["position"].has_nulls():
        table = table.drop_nulls("position")
    owner = _owners(table, viewers)
    if not (ours := owner < len(viewers)).all():
        table, owner = table.filter(ours), owner[ours]
    timed, moments, ids = not table["seen_at"].has_nulls(), moments_of(table), codes_of(table["snapshot"])
    if timed and table["snapshot"].has_nulls():
        unnamed, ids = table["snapshot"].is_null().to_numpy(), ids.astype(np.int64)
        ids[unnamed] = ids.max() + sessions(owner[unnamed], moments[unnamed])
    position, snapshots = _positions(table, owner, moments), _number_snapshots(table, owner, ids, moments)
    drops: Ints = np.zeros((len(viewers), 2), np.int64)
    first = snapshots.heads
    if not _is_sorted(position, snapshots):
        snapshot = snapshots.of_rows(table.height)
        order: Ints = np.argsort(_slots(position, snapshot), kind="stable")
        if _shares_slot(position, snapshot, order).any():
            places = pl.DataFrame(
                {"id": snapshot, "position": position, "seen_at": pl.Series(moments).cast(TIME)}
            )
            sitting = sittings(places, ["id"]).to_numpy()
            snapshots = _number_snapshots(
                table, owner, snapshot * (int(sitting.max()) + 1) + sitting, moments
            )
            snapshot = snapshots.of_rows(table.height)
            order, drops = _one_for_each_slot(table, viewers, owner, position, snapshot)
        table, first = table.rechunk()[order], np.flatnonzero(run_starts(snapshot[order]))
    local = (
        pl.Series(snapshots.started)
        .cast(TIME)
        .dt.convert_time_zone(check_zone(reading.timezone if timed else None))
    )
    date = local.dt.date().to_physical().to_numpy().astype(np.int64)
    several_keys = "shared_by" in table or table["post"].has_nulls()
    table = table.with_columns(
        entry=as_coded(table.select(entry_of(table)).to_series()) if several_keys else "post"
    )
    return Impressions(
        viewers, posts, table, _meanings(table, posts), first, snapshots.owner, snapshots.started, date, drops
    )


def _values(column: pl.Series) -> pl.Series:
    """The text of each of `codes_of(column)`."""
    return pl.concat([pl.Series(column.name, [None], pl.String), coded_values(column)])


def _owners(table: pl.DataFrame, viewers: Sequence[Viewer]) -> Ints:
    """Each row's place in `viewers`, or one past the last."""
    feeds = _values(table["feed"]) if "feed" in table else pl.Series([None])
    name_at, feed_at = (
        {value: at for at, value in enumerate(values)} for values in (_values(table["viewer"]), feeds)
    )
    owner = np.full((len(feed_at), len(name_at)), len(viewers), np.int32)
    for at, viewer in enumerate(viewers):
        owner[feed_at[viewer.feed], [name_at[name] for name in viewer.spellings if name in name_at]] = at
    names = codes_of(table["viewer"])
    return owner[codes_of(table["feed"]), names] if "feed" in table else owner[0][names]


def _positions(table: pl.DataFrame, owner: Ints, moments: Ints) -> Ints:
    """For sorting, each row of unknown rank gets a place of its own below all others, in the order of time."""
    if not table["position"].has_nulls():
        return table["position"].to_numpy()
    position = table["position"].fill_null(0).to_numpy().astype(np.int64)
    unranked = np.flatnonzero(position == 0)
    position[unranked[by_time(owner[unranked], moments[unranked])]] = UNRANKED + np.arange(len(unranked))
    return position


def _number_snapshots(table: pl.DataFrame, owner: Ints, ids: Ints, moments: Ints) -> _Snapshots:
    """Number snapshots by owner, start and name, which no order of the rows can change."""
    heads = np.flatnonzero(run_starts(ids) | run_starts(owner))
    keys = owner[heads].astype(np.int64) * (int(ids.max()) + 1) + ids[heads]
    _, example, run = np.unique(keys, return_index=True, return_inverse=True)
    started = np.full(len(example), np.iinfo(np.int64).max)
    np.minimum.at(started, run, np.minimum.reduceat(moments, heads))
    owners = owner[heads[example]].astype(np.intp)
    order = np.lexsort((started, owners))
    if not (run_starts(started[order]) | run_starts(owners[order])).all():
        order = np.lexsort((_ranks(table, heads[example]), started, owners))
    number = np.empty_like(order)
    number[order] = np.arange(len(order))
    return _Snapshots(heads, number[run], owners[order], started[order])


def _ranks(table: pl.DataFrame, rows: Ints) -> Ints:
    """Of the snapshots' names in these rows. With no clock to go by, snapshot 2 comes before snapshot 10."""
    names = _values(table["snapshot"]).fill_null("")
    if table["seen_at"].has_nulls():
        names = names.str.replace_all(r"\d+", "00000000$0").str.replace_all(r"0*(\d{9})", "$1")
    return names.rank("dense").to_numpy()[codes_of(table["snapshot"].gather(rows))]


def _is_sorted(position: Ints, snapshots: _Snapshots) -> bool:
    rising = position[1:] > position[:-1]
    rising[snapshots.heads[1:] - 1] = True
    return bool(rising.all() and (np.diff(snapshots.number) > 0).all())


def _slots(position: Ints, snapshot: Ints) -> Ints:
    slots: Ints = snapshot * (int(position.max()) + 1) + position
    return slots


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


def _meanings(table: pl.DataFrame, posts: Posts) -> dict[str, Ints]:
    """For each code of the coded columns, its row among the posts or the sources."""
    names = _values(table["entry"])
    known = posts.row_of.filter(
        pl.col("entry").is_in(names.implode())
    )  # a join would hash all, and they may be millions
    entries = names.to_frame().join(known, on="entry", how="left", maintain_order="left")
    found = {
        name: posts.sources.codes(_values(table[name])) for name in ("source", "shared_by") if name in table
    }
    return {
        name: rows.fill_null(0).to_numpy().astype(np.intp)
        for name, rows in (found | {"entry": entries["row"]}).items()
    }
