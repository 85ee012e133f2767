"""Check a guess of a table's viewers and snapshots, and find the column that would mend a wrong one."""

import re
import shlex
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from skewscope.errors import InputError
from skewscope.feed_data.feed_rows import FeedRows, Reading, extra_name
from skewscope.feed_data.repairs import is_copy
from skewscope.feed_data.snapshots import derive_snapshots, joint_key
from skewscope.text import listing

# One account can now and then be recorded twice at once, by a retry or in a second tab, but not this often.
_GUESSED_CLASHES, _MOST_OVERLAPS, _FEWEST_TO_TELL = 0.02, 0.25, 10
_MOST_TRIED = 7  # columns, of which every set of up to three is tried as a key: 63 sets


def why_implausible(rows: pl.DataFrame, *, derived: bool, alone: bool) -> str | None:
    """What shows that a guess of viewers or snapshots is wrong. `alone`: all rows were given to one viewer."""
    owner = [name for name in ("viewer", "feed") if name in rows]
    slots = rows.select(cs.by_name(*owner, "snapshot", "seen_at", "position", "post", require_all=False))
    slots = slots.drop_nulls("position")
    places = slots.drop("post", strict=False).hash_rows().n_unique()
    clashes = 0 if places == slots.height else slots.hash_rows().n_unique() - places
    if clashes > max(_GUESSED_CLASHES * slots.height, 5):
        return f"{clashes:,} of {slots.height:,} rows share their position with another post"
    if "seen_at" not in rows or not (derived or alone):
        return None
    snapshots = slots.group_by(*owner, "snapshot").agg(
        size=pl.len(), top=pl.min("position"), start=pl.min("seen_at"), end=pl.max("seen_at")
    )
    total, topless = snapshots.height, (snapshots["top"] > slots["position"].min()).sum()
    if total < _FEWEST_TO_TELL:
        return None
    if derived and 2 * topless > total:
        single = " hold one post, and" if 2 * (snapshots["size"] == 1).sum() > total else ""
        return f"most of the {total:,} snapshots{single} lack their top"
    ended = pl.col("end").cum_max().shift().over(owner, order_by="start")
    overlaps = snapshots.select((pl.col("start") <= ended).sum()).item()
    if alone and overlaps > _MOST_OVERLAPS * total:
        return f"{overlaps:,} of {total:,} snapshots begin before another has ended"
    return None


def refuse_copy(item: Any, reading: Reading) -> None:
    """Two names for the same bytes would count one account twice. Numbered bots may really see the same."""
    if not isinstance(item, Path) or item not in reading.owners:
        return
    for other in reading.twins.get(item, ()):
        series = {re.sub(r"\d+", "0", reading.owners[file]) for file in (item, other)}
        vouched = all(reading.owners[file] in reading.listed for file in (item, other))
        if len(series) > 1 and not vouched and is_copy(item, other):
            raise InputError(
                f"{item} and {other} are the same file, and would count as two viewers. Leave one out or, "
                "if two accounts did see the same, list both in --viewers, or give the files a column `viewer`."
            )


def likely_column(rows: pl.DataFrame, whole: FeedRows, *, guessed: bool, derived: bool) -> str:
    """The option that mends an implausible guess: the coarsest column that was not used and does so."""
    unused = [
        name
        for name in whole.columns
        if name not in whole.mapping.values() and extra_name(name) in whole.rows
    ]
    columns = {name: whole.rows[extra_name(name)] for name in unused}
    # A viewer or a snapshot has several rows.
    columns = {name: column for name, column in columns.items() if 1 < column.n_unique() <= rows.height / 2}
    otherwise = (
        " If all rows are one account's, say so with --viewer NAME." if guessed and not derived else ""
    )
    if "seen_at" not in rows and (names := _likely_key(rows, columns)):
        given = [whole.mapping["snapshot"]] if "snapshot" in whole.mapping else []
        options = " ".join(f"--column snapshot={shlex.quote(name)}" for name in [*given, *names])
        return f"Try {options}, or name the viewer's column with --column viewer=NAME."
    for role in ["viewer"] * guessed + ["snapshot"] * derived:
        for name in sorted(columns, key=lambda name: columns[name].n_unique()):
            trial = rows.with_columns(columns[name].alias(role))
            if derived and role == "viewer":
                trial = trial.with_columns(derive_snapshots(trial))
            if not columns[name].has_nulls() and not why_implausible(
                trial, derived=True, alone=role == "viewer"
            ):
                return f"Try --column {role}={shlex.quote(name)}.{otherwise}"
    return (
        "Name the columns with --column viewer=NAME, --column snapshot=NAME or --column seen_at=NAME. "
        f"Its columns are {listing(whole.columns, 25)}.{otherwise}"
    )


def _likely_key(rows: pl.DataFrame, columns: Mapping[str, pl.Series]) -> list[str]:
    """The columns that, added to a snapshot's key, leave one post in each position, in the fewest snapshots."""
    coarsest = sorted(columns, key=lambda name: columns[name].n_unique())[:_MOST_TRIED]
    keys = [names for size in (1, 2, 3) for names in combinations(coarsest, size)]
    trials = {names: joint_key([rows["snapshot"], *map(columns.__getitem__, names)]) for names in keys}
    for names in sorted(keys, key=lambda names: trials[names].n_unique()):
        if not why_implausible(rows.with_columns(trials[names]), derived=False, alone=False):
            return list(names)
    return []
