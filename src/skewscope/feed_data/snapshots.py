"""Which rows make one snapshot: in the wide layout, by their times, and where an id comes again."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
import polars.selectors as cs

from skewscope.stats.arrays import Ints, run_starts
from skewscope.tables.cells import as_coded
from skewscope.tables.read import Table

DERIVED = "derived"  # marks the rows whose snapshot no column names
FILE = "file"  # tells apart the files of rows that have no position to show that they are the same
PAUSE_MINUTES = 10  # longer than a scroll rests, and shorter than the usual wait between snapshots
OVERLAP = "A view that two files both list, at the same second, was counted once."
RULE = (
    "a viewer's next snapshot starts when a position comes up again, "
    f"or after a pause of over {PAUSE_MINUTES} minutes"
)

_POSITION = re.compile(
    r"(?i)^(?:(?:position|pos|rank|slot|post|item|story|link|url|top|p|no)[\s_.#-]*|#)?(\d{1,4})$"
)


def position_columns(columns: list[str]) -> dict[str, int]:
    """The columns of a wide table, such as `rank 1` and `rank 2`, with their positions. Empty for a long table."""
    if all(name == f"column_{at}" for at, name in enumerate(columns, start=1)):
        return {name: at for at, name in enumerate(columns) if at}  # no header: a time, then the positions
    found = {name: int(match[1]) for name in columns if (match := _POSITION.match(name))}
    if len(set(found.values())) < max(2, len(found)):
        return {}
    shift = 1 - min(1, *found.values())
    return {name: position + shift for name, position in found.items()}


def lengthen(snapshots: pl.DataFrame, table: Table, positions: dict[str, int]) -> pl.DataFrame:
    """One row for each filled cell of a wide table, beside the columns of its snapshot."""
    rows = pl.concat(
        snapshots.with_columns(position=pl.lit(position, pl.Int32), post=table.ids(name).cast(pl.String))
        for name, position in positions.items()
    )
    return rows.drop_nulls("post")


def derive_snapshots(rows: pl.DataFrame) -> pl.Series:
    """Name each row's snapshot by the time at which it began. See `RULE`."""
    owner = [name for name in ("viewer", "feed") if name in rows.columns]
    moments = rows.group_by(*owner, "seen_at").agg(pl.col("position").drop_nulls()).sort(*owner, "seen_at")
    moments = moments.with_columns(
        paused=(pl.col("seen_at").diff().over(owner) > pl.duration(minutes=PAUSE_MINUTES)).fill_null(True)
    )
    starts = moments["paused"].to_list()
    if not all(starts):
        taken: set[int] = set()
        for at, positions in enumerate(moments["position"].to_list()):
            if starts[at] or not taken.isdisjoint(positions):
                starts[at], taken = True, set()
            taken.update(positions)
    began = pl.when(pl.Series(starts)).then("seen_at").forward_fill().dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    named = moments.select(*owner, "seen_at", snapshot=began)
    keys = [*owner, "seen_at"]
    return rows[keys].join(named, on=keys, how="left", nulls_equal=True, maintain_order="left")["snapshot"]


def across_files(rows: pl.DataFrame) -> pl.DataFrame:
    """Join files that overlap: derive unnamed snapshots from all together, and keep each unranked view once."""
    if FILE in rows:
        rows = _without_overlap(rows).drop(FILE)
    if DERIVED not in rows:
        return rows
    derived = rows[DERIVED].is_not_null()
    names = (
        rows["snapshot"].cast(pl.String).scatter(derived.arg_true(), derive_snapshots(rows.filter(derived)))
    )
    return rows.drop(DERIVED).with_columns(names)


def _without_overlap(rows: pl.DataFrame) -> pl.DataFrame:
    """A view that one file has twice happened twice. One that two files have happened once."""
    files = rows.select("viewer", FILE).drop_nulls().unique()
    several = files.filter(pl.col("viewer").is_duplicated())["viewer"].cast(pl.String).unique()
    at = (
        rows.select(pl.col("viewer").is_in(several.to_list()) & pl.col(FILE).is_not_null())
        .to_series()
        .arg_true()
    )
    if at.is_empty():
        return rows
    views = rows[at].select(
        cs.by_name("viewer", "feed", FILE, require_all=False),
        second=pl.col("seen_at").dt.truncate("1s"),
        what=pl.coalesce(cs.by_name("post", "source", require_all=False).cast(pl.String)),
    )
    views = views.with_columns(time=pl.int_range(pl.len()).over(views.columns)).drop(FILE)
    again = at.filter(~views.select(pl.struct(pl.all()).is_first_distinct()).to_series())
    return rows.filter(pl.repeat(True, rows.height, eager=True).scatter(again, False))


def joint_key(columns: Sequence[pl.Series]) -> pl.Series:
    """One name for each combination of values, such as a day, a query and a sort order."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in map(as_coded, columns):
        values = column.to_physical().cast(pl.Int64).fill_null(-1).to_numpy() + 1
        if float(codes.max()) * values.max() > 2**60:
            codes = np.unique(codes, return_inverse=True)[1]
        codes = codes * (values.max() + 1) + values
    combinations = pl.Series(codes)
    examples = combinations.arg_unique()
    parts = (column.gather(examples).cast(pl.String).fill_null("") for column in columns)
    names = as_coded(pl.select(pl.concat_str(parts, separator=" | ")).to_series())
    return names.gather(combinations.replace_strict(combinations.gather(examples), range(len(names)))).alias(
        "snapshot"
    )


def sittings(rows: pl.DataFrame, key: list[str]) -> pl.Series:
    """For each row, 0, 1, 2… among the snapshots that share its `key`.

    An id that comes again after a pause, with the same positions, names another snapshot: run 1 of the
    next day.
    """
    reused = rows.select(pl.struct(*key, "position").is_duplicated()).to_series()
    if not reused.any():
        return pl.zeros(rows.height, pl.UInt32, eager=True).alias("sitting")
    paused = (pl.col("seen_at").diff() > pl.duration(minutes=PAUSE_MINUTES)).fill_null(False)
    sitting = (paused & pl.col("reused").any()).cum_sum().over(key, order_by="seen_at")
    return rows.with_columns(reused=reused).select(sitting=sitting).to_series()


def by_time(owner: Ints, seen: Ints) -> Ints:
    """The order of views by viewer and millisecond. One key for both sorts fastest."""
    milliseconds = (seen - seen.min()) // 1000
    return np.argsort(owner.astype(np.int64) * (int(milliseconds.max()) + 1) + milliseconds, kind="stable")


def sessions(owner: Ints, seen: Ints) -> Ints:
    """Views with no rank make one snapshot until their viewer pauses."""
    order = by_time(owner, seen)
    begins = run_starts(owner[order]) | (np.diff(seen[order], prepend=0) > PAUSE_MINUTES * 60_000_000)
    numbers = np.empty(len(seen), np.int64)
    numbers[order] = np.cumsum(begins)
    return numbers
