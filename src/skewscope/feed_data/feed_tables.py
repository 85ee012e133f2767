"""A plain table of impressions or posts, column by column, as tidy rows."""

import shlex
import time
from dataclasses import replace

import numpy as np
import polars as pl

from skewscope.feed_data.details import with_clean_links, with_details
from skewscope.feed_data.feed_rows import DAY, FeedRows, Reading, other_columns
from skewscope.feed_data.identity import registered_domain
from skewscope.feed_data.repairs import filled_down, with_date
from skewscope.feed_data.schema import IMPRESSIONS
from skewscope.feed_data.snapshots import joint_key, lengthen, position_columns
from skewscope.tables.cells import each_distinct
from skewscope.tables.columns import CARRIED, DAY_NAMES, IMPRESSION_NAMES
from skewscope.tables.delimited import CUT_OFF
from skewscope.tables.files import Problem
from skewscope.tables.read import BadCellError, Table
from skewscope.tables.sheet import key
from skewscope.tables.times import TIME

DEEPEST_POSITION = 1_000_000
_DAY = 86_400_000_000
_YEAR = 365 * _DAY
_WEB, _NEVER = 21 * _YEAR, 1000 * _YEAR  # since 1970: no feed was seen before 1991, and 9999 is no real year
_REQUIRED = {"viewer", "snapshot", "seen_at", "position"}
_IDS = {"viewer", "snapshot", "post", "source", "source_id", "shared_by"}
_PAID, _UNPAID = ("sponsored", "promoted", "ad", "paid"), ("organic",)


def table_rows(table: Table, kind: str, found: dict[str, str], reading: Reading) -> FeedRows:
    """`found` gives the table's column for each of ours. A repeated header and a cut-off last cell are passed over."""
    try:
        return _from_table(table, kind, found, reading)
    except BadCellError as error:
        sheet, cells = table.sheet, table.frame[error.column].cast(pl.String)
        if cells[error.row] == error.column:  # a file that was appended to has its header again
            sheet = replace(sheet, notes=[*sheet.notes, "A header that comes again was passed over."])
            return table_rows(
                replace(table, sheet=sheet.only(cells.ne_missing(error.column))), kind, found, reading
            )
        if not (
            sheet.unfinished and 0 < error.row == sheet.frame.height - 1 and error.column == sheet.columns[-1]
        ):
            raise
        whole = replace(
            sheet,
            frame=sheet.frame.head(-1),
            problems=[*sheet.problems, Problem(table.place(error.row), CUT_OFF)],
        )
        return _from_table(replace(table, sheet=whole), kind, found, reading)


def _from_table(table: Table, kind: str, found: dict[str, str], reading: Reading) -> FeedRows:
    seen = kind == "impressions"
    wide = position_columns(table.sheet.columns) if seen and "position" not in found else {}
    if wide and table.sheet.columns[0] == "column_1":
        found = {"seen_at": "column_1"}
    if seen and table.frame.height:  # as in a study's export, a column may be there and hold nothing
        found = {
            name: column
            for name, column in found.items()
            if name in ("viewer", "post", *table.renamed) or table.frame[column].count()
        }
    days = None
    if seen and "seen_at" not in found and "seen_at" not in reading.needs and (day := table.find(*DAY_NAMES)):
        days = _run_numbers(table, day)
        found = found if days is not None else {**found, "seen_at": day}
    lacking = [name for name in ("seen_at", "position") if seen and name not in found and not wide]
    for name in (*lacking, *(["seen_at"] if wide and "seen_at" not in found else [])):
        if name in reading.needs or wide:
            raise table.missing(name, aliases=IMPRESSION_NAMES[name], used=found.values())
    if table.frame.is_empty():
        return FeedRows(table.name, table.frame.clear().select(), columns=table.sheet.columns)
    notes = list(table.sheet.notes)
    if days is not None:
        notes.append(f"No column gives the time, so the numbers in {days.name} stand for days.")
    notes += (_lack_note(table, name, found) for name in lacking if name != "seen_at" or days is None)
    if seen and not wide:
        table = filled_down(table, found, notes)
    others = other_columns(table, found, reading)
    rows = pl.DataFrame([*(_column(table, name, found, notes).alias(name) for name in found), *others])
    if not rows.width:
        raise table.missing("post", aliases=IMPRESSION_NAMES["post"])
    if seen:
        rows = _with_snapshot_key(rows, table, days)
    viewers = (
        rows["viewer"].unique().cast(pl.String) if "viewer" in rows else [reading.viewer or table.sheet.stem]
    )
    rows = with_clean_links(rows, viewers)
    if seen and key(found.get("post", "")) == "id" and _numbers_rows(rows):
        notes.append(f"The column {found['post']} numbers the rows, so it is not taken for the post's id.")
        rows, found = rows.drop("post"), {name: column for name, column in found.items() if name != "post"}
    if reading.details:
        carried = {
            name: column for name in (*CARRIED, "pinned") if (column := found.get(name) or table.find(name))
        }
        frame = table.frame.with_columns(table.frame[column].alias(name) for name, column in carried.items())
        frame = frame if days is None else frame.with_columns(day=days)
        renamed = [column for name, column in carried.items() if column != name]
        keys = table.renamed.get("snapshot", ())  # a query is worth keeping, also where it is part of the key
        used = [
            column for name, column in found.items() if name != "pinned" and (name != "snapshot" or not keys)
        ]
        rows = with_details(rows, frame, [*used, *wide, *renamed], notes, viewers)
    if wide:
        if "snapshot" not in found:
            rows = rows.with_columns(snapshot=pl.col("seen_at").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"))
        rows = with_clean_links(lengthen(rows, table, wide), viewers)
        notes.append("Read as a wide table: one row for each snapshot, and one column for each position.")
    describes = others or "source" not in reading.needs
    if not seen and describes and "post" in found and not {"source", "published_at"} <= found.keys():
        rows = rows.with_columns(listed=False)  # it says more about some posts, and is no list of them all
    else:
        rows = _with_post_and_source(rows, table, reading, notes, wide=bool(wide))
    return FeedRows(table.name, rows, table.problems, notes, found, table.sheet.columns)


def _lack_note(table: Table, name: str, found: dict[str, str]) -> str:
    what = (
        "No column gives the rank, so all rows count alike."
        if name == "position"
        else "No column gives the time."
    )
    guess = table.likely(name, IMPRESSION_NAMES[name], found.values())
    return f"{what} If {guess} does, add --column {name}={shlex.quote(guess)}." if guess else what


def _run_numbers(table: Table, column: str) -> pl.Series | None:
    """The numbers in `3` or `day 3`, or None for a column of dates."""
    text = table.text(column, required=True)
    numbers = each_distinct(text, lambda days: days.str.extract(r"^[\pL#_ ]*0*(\d{1,4})(?:[.,]0+)?$"))
    return None if numbers.has_nulls() else numbers


def _with_snapshot_key(rows: pl.DataFrame, table: Table, days: pl.Series | None) -> pl.DataFrame:
    """All the columns that --column gives for the snapshot make its key. With no clock, so does the day."""
    named = [column for name in table.renamed.get("snapshot", ()) if (column := table.find(name))]
    parts = (
        [table.ids(name) for name in named]
        if len(named) > 1
        else [rows["snapshot"]]
        if "snapshot" in rows
        else []
    )
    if days is not None:
        rows, parts = rows.with_columns(days.alias(DAY)), [days, *parts]
    if "seen_at" not in rows and not parts:
        return rows.with_columns(snapshot=pl.lit("1"))
    return rows.with_columns(joint_key(parts)) if days is not None or len(parts) > 1 else rows


def _numbers_rows(rows: pl.DataFrame) -> bool:
    """Whether `id` counts rows, as in a database's export: it never repeats, although posts do."""
    same = ["url"] if "url" in rows.columns else ["source", "published_at"]
    if not set(same) <= set(rows.columns) or rows["post"].n_unique() < rows.height:
        return False
    posts = rows[same].drop_nulls()
    return posts.n_unique() < 0.95 * posts.height


def _column(table: Table, name: str, found: dict[str, str], notes: list[str]) -> pl.Series:
    column, required = found[name], name in _REQUIRED
    if name == "position":
        return _positions(table, column, found.get("viewer"), notes)
    if name == "snapshot" and table.frame[column].has_nulls():  # a row with no rank needs no snapshot
        ranked = table.frame[found["position"]].is_not_null() if "position" in found else None
        required = ranked is not None and (table.frame[column].is_null() & ranked).any()
    if name == "pinned":
        return table.flags(column, yes=("pinned",))
    if name in _IDS:
        return table.ids(column, required=required)
    kind = IMPRESSIONS.get(name, TIME)
    if kind == TIME:
        return _times(with_date(table, name, column, notes), column, required, notes)
    if kind == pl.Boolean:
        return table.flags(column, yes=_PAID, no=_UNPAID)
    return table.integers(column) if kind == pl.Int64 else table.text(column)


def _times(table: Table, column: str, required: bool, notes: list[str]) -> pl.Series:
    times = table.times(column, required=required)
    moments = times.to_physical()
    ends = np.array([moments.min() or 0, moments.max() or 0])
    now = time.time() * 1e6 + _DAY
    if not moments.count() or (ends[0] > _WEB and ends[1] < now):
        return times
    if required:
        far = ((moments - moments.median()).abs() > _YEAR) & ~moments.is_between(_WEB, now)
        if (wrong := far | (moments > _NEVER) | (moments.abs() < _DAY)).any():
            raise table.error(wrong.arg_true()[0], column, "cannot be when a feed was seen. Correct it.")
    elif (unknown := (moments.abs() < _DAY) | (moments > _NEVER)).any():
        notes.append(f"Times of {column} on 1 January 1970 or in the year 9999 were taken as unknown.")
        return times.set(unknown.fill_null(False), None)
    return times


def _positions(table: Table, column: str, viewer: str | None, notes: list[str]) -> pl.Series:
    positions = table.integers(column)
    lowest, highest = positions.to_frame().select(low=pl.first().min(), high=pl.first().max()).row(0)
    if lowest < 0 or highest > DEEPEST_POSITION:
        row = (~positions.is_between(0, DEEPEST_POSITION)).arg_true()[0]
        raise table.error(row, column, f"is not a position from 1 to {DEEPEST_POSITION:,}. Correct it.")
    if lowest > 0:
        return positions.cast(pl.Int32)
    # Each viewer may have been recorded by another tool.
    rows = pl.DataFrame({"position": positions, "viewer": table.frame[viewer] if viewer else 0})
    rows = rows.with_columns(
        **{name: (pl.col("position") == at).sum().over("viewer") for at, name in enumerate(("zeros", "ones"))}
    )
    if (stray := (positions == 0) & (4 * rows["zeros"] < rows["ones"])).any():
        raise table.error(
            stray.arg_true()[0], column, ("counts from 0, but most snapshots count from 1. Make them agree.")
        )
    notes.append("Positions that count from 0 were raised by 1.")
    return (positions + (rows["zeros"] > 0)).cast(pl.Int32)


def _with_post_and_source(
    rows: pl.DataFrame, table: Table, reading: Reading, notes: list[str], *, wide: bool
) -> pl.DataFrame:
    lookup, needed = reading.lookup, "source" in reading.needs
    if "source" not in rows.columns:
        link = "url" if "url" in rows.columns else "post"
        if lookup is not None and link in rows.columns:
            source = each_distinct(
                rows[link], lambda links: links.replace_strict(*lookup, default=None, return_dtype=pl.String)
            )
            notes.append("The source of each link comes from the lookup table.")
        elif "source_id" in rows.columns:
            source = rows["source_id"]
        elif link in rows.columns and rows[link].cast(pl.String).str.contains(r"^(https?://|www\.)").any():
            source = each_distinct(rows[link], domains)
            notes.append(
                "The source of each link is its registered domain. For short links, give a --lookup table."
            )
        elif wide and not rows["post"].str.contains(r"^\d+$").all():
            notes.append(
                "The cells are taken for the names of sources, so each impression counts as a post of its "
                "own."
            )
            return rows.with_columns(source="post", post=pl.lit(None, pl.String))
        elif needed:
            raise table.missing("source", aliases=IMPRESSION_NAMES["source"])
        else:
            source = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
        rows = rows.with_columns(source=source)
    if "post" in rows.columns:
        return rows
    stand_in = next((name for name in ("url", "published_at", "text") if name in rows.columns), None)
    if stand_in is None and needed:
        raise table.missing("post", aliases=IMPRESSION_NAMES["post"])
    if stand_in is None:
        return rows.with_columns(post=pl.lit(None, pl.String))
    if stand_in == "url":
        return rows.with_columns(post="url")
    notes.append(f"No column names the post, so a post is told by its source and its {stand_in}.")
    parts = ["source", stand_in] if rows["source"].count() else [stand_in]
    return rows.with_columns(post=pl.concat_str(pl.col(parts).cast(pl.String), separator=" "))


def domains(links: pl.Series) -> pl.Series:
    """The registered domain of each link."""
    hosts = links.str.extract(r"^(?:\w+://)?([^/?#]+)")
    return hosts.replace_strict(
        {host: registered_domain(host) for host in hosts.drop_nulls().unique()},
        default=None,
        return_dtype=pl.String,
    )
