"""Impressions and lists of posts, from any table or capture, as the tidy tables of `schema`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.errors import InputError
from skewscope.formats import captures
from skewscope.formats.cells import dictionary, each_distinct
from skewscope.formats.delimited import CUT_OFF
from skewscope.formats.details import pack_details
from skewscope.formats.files import Problem, stem_of, suffix_of
from skewscope.formats.handwritten import date_names, filled_down, with_date
from skewscope.formats.identity import registered_domain
from skewscope.formats.names import IMPRESSION_NAMES, POST_NAMES, Aliases, every_name, match_columns
from skewscope.formats.owners import owners_of
from skewscope.formats.schema import IMPRESSIONS, TIME
from skewscope.formats.sheet import coded_text, key
from skewscope.formats.snapshots import RULE, derive_snapshots, lengthen, position_columns
from skewscope.formats.tables import BadCellError, Table, each_input, read_tables
from skewscope.options import Columns, DateOrder, Tables, column_map
from skewscope.report.wording import count, listing

DEEPEST_POSITION = 1_000_000
_DAY = 86_400_000_000
_ALWAYS = {"viewer", "feed", "snapshot", "seen_at", "position", "post", "source"}
_REQUIRED = {"viewer", "snapshot", "seen_at", "position"}
_IDS = {"viewer", "snapshot", "post", "source", "source_id", "shared_by"}
_PAID, _UNPAID = ("sponsored", "promoted", "ad", "paid"), ("organic",)


@dataclass(frozen=True, slots=True)
class Reading:
    """How to read the files of one feed."""

    column: Columns = ()
    date_order: DateOrder | None = None
    timezone: str | None = None
    viewer: str | None = None  # for a file that names none
    owners: Mapping[Path, str] = field(
        default_factory=dict
    )  # for files whose names do not tell viewers apart
    lookup: pl.DataFrame | None = None  # url and source
    keep: Collection[str] | None = None  # the optional columns that are wanted; None is all
    extra: Sequence[str] = ()  # other columns to bring along, as text
    details: bool = False  # bring all of a table's other columns along, in one
    coded: bool = False


@dataclass(frozen=True, slots=True)
class FeedRows:
    """Tidy rows, with only the columns that the input could fill, and how they were come by."""

    name: str
    rows: pl.DataFrame
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    mapping: dict[str, str] = field(default_factory=dict)  # the input's name for each column
    columns: list[str] = field(default_factory=list)  # all that the input has


def read_impressions(source: Tables, **options: Any) -> FeedRows:
    """What viewers saw. `options` are those of `Reading`."""
    items = each_input(source)
    reading = Reading(**options, owners=owners_of(items))
    return combine([part for item in items for part in impression_parts(item, reading)])


def read_posts(source: Tables, **options: Any) -> FeedRows:
    """What sources published. `options` are those of `Reading`."""
    reading = Reading(**options)
    parts = [part for item in each_input(source) for part, _ in _parts(item, "posts", POST_NAMES, reading)]
    return combine(parts)


def impression_parts(item: Any, reading: Reading) -> Iterator[FeedRows]:
    """The impressions of one file or frame: one part for each sheet."""
    for part, stem in _parts(item, "impressions", IMPRESSION_NAMES, reading):
        rows, notes = part.rows, list(part.notes)
        if rows.is_empty():
            yield part
            continue
        if "seen_at" not in rows.columns:
            raise InputError(
                f"{part.name} does not say when it was captured. Save the whole visit as a HAR file."
            )
        if "viewer" not in rows.columns:
            owner = reading.owners.get(item) if isinstance(item, Path) else None
            name = pl.lit(reading.viewer or owner or stem)
            rows = rows.with_columns(viewer=name.cast(coded_text() if reading.coded else pl.String))
            if not reading.viewer:
                whose = "its folder's" if owner else "its own"
                notes.append(
                    f"A file that names no viewer is the viewer of {whose} name. Name it with --viewer."
                )
        if "snapshot" not in rows.columns:
            rows = rows.with_columns(derive_snapshots(rows))
            notes.append(f"No column names the snapshot, so {RULE}.")
        yield replace(part, rows=rows, notes=notes)


def combine(parts: list[FeedRows]) -> FeedRows:
    """Several parts as one, which must have a row."""
    first = parts[0]
    if not any(part.rows.height for part in parts):
        raise InputError(f"{first.name} has no rows below its header. Check that it was exported whole.")
    return FeedRows(
        first.name if len(parts) == 1 else f"{first.name} and {count(len(parts) - 1, 'other')}",
        stack([part.rows for part in parts]),
        [problem for part in parts for problem in part.problems],
        list(dict.fromkeys(note for part in parts for note in part.notes)),
        {name: column for part in parts for name, column in part.mapping.items()},
        list(dict.fromkeys(column for part in parts for column in part.columns)),
    )


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames below one another. A column that is coded in any of them gets one code for all."""
    if len(frames) == 1:
        return frames[0]
    coded = {
        name: coded_text()
        for frame in frames
        for name, kind in frame.schema.items()
        if isinstance(kind, pl.Categorical)
    }

    def recode(column: pl.Series) -> pl.Series:
        if column.name not in coded:
            return column
        if (values := dictionary(column)) is None:
            return column.cast(pl.String).cast(coded[column.name])
        return values.cast(coded[column.name]).gather(column.to_physical()).alias(column.name)

    return pl.concat([pl.DataFrame(list(map(recode, frame))) for frame in frames], how="diagonal")


def _parts(item: Any, kind: str, aliases: Aliases, reading: Reading) -> Iterator[tuple[FeedRows, str]]:
    renamed = column_map(reading.column)
    keep = None if reading.keep is None else {*_ALWAYS, *reading.keep, *map(str.lower, reading.extra)}
    when: dict[str, Any] = {"date_order": reading.date_order, "timezone": reading.timezone}
    # Whoever names columns means the file to be read as the plain table that it is.
    plain = bool(renamed.keys() & aliases.keys()) or bool(
        {*map(str.lower, reading.extra)} - {"label", *IMPRESSIONS}
    )
    if isinstance(item, Path) and not (plain and suffix_of(item) in (".csv", ".tsv")):  # noqa: SIM102
        if capture := captures.read_capture(item, keep=keep, **when):
            yield _from_capture(capture, str(item), kind), stem_of(item)
            return

    def is_export(columns: list[str]) -> bool:
        return not plain and any(export.fits(columns) for export in captures.EXPORTS)

    def wanted(columns: list[str]) -> list[str]:
        if reading.details or is_export(columns):
            return columns
        extra = {*map(key, reading.extra), *date_names(columns, renamed), "column1"}
        found = _wanted_names(match_columns(columns, aliases, renamed), keep)
        return [
            *found.values(),
            *position_columns(columns),
            *(name for name in columns if key(name) in extra),
        ]

    for table in read_tables(
        item,
        role=kind,
        expect=every_name(aliases),
        column=renamed,
        keep=wanted,
        coded=reading.coded,
        tolerant=True,
        **when,
    ):
        if is_export(table.sheet.columns):
            table = replace(table, sheet=replace(table.sheet, frame=as_text(table.frame)))
        if is_export(table.sheet.columns) and (capture := captures.table_capture(table, keep)):
            yield _from_capture(capture, table.name, kind), table.sheet.stem
        else:
            found = _wanted_names(match_columns(table.sheet.columns, aliases, renamed), keep)
            yield _from_table_mended(table, kind, found, reading), table.sheet.stem


def as_text(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows, with plain text in place of coded text."""
    return rows.with_columns(pl.selectors.categorical().cast(pl.String))


def _wanted_names(found: dict[str, str], keep: set[str] | None) -> dict[str, str]:
    stand_ins = (
        set()
        if "source" in found and key(found.get("post", "id")) != "id"
        else {"url", "text", "source_id", "published_at"}
    )
    return {name: column for name, column in found.items() if keep is None or name in keep | stand_ins}


def _from_capture(capture: captures.Capture, name: str, kind: str) -> FeedRows:
    if kind == "impressions" and capture.kind == "posts":
        raise InputError(
            f"{name} ({capture.format}) lists what was published, not what a feed showed. Give it with "
            "--posts."
        )
    return FeedRows(name, capture.rows, capture.problems, [f"Read as {capture.format}.", *capture.notes])


def _from_table_mended(table: Table, kind: str, found: dict[str, str], reading: Reading) -> FeedRows:
    try:
        return _from_table(table, kind, found, reading)
    except BadCellError as error:
        sheet, cells = table.sheet, table.frame[error.column].cast(pl.String)
        if cells[error.row] == error.column:  # a file that was appended to has its header again
            return _from_table_mended(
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
    for name in ("seen_at", *(() if wide else ("position",))) if seen else ():
        if name not in found:
            raise table.missing(name)
    if table.frame.is_empty():
        return FeedRows(table.name, table.frame.clear().select(), columns=table.sheet.columns)
    if seen and not wide:
        table = filled_down(table, found)
    rows = pl.DataFrame(_column(table, name, found).alias(name) for name in found)
    for name in reading.extra:
        if name.lower() not in found and (own := table.find(name)):
            rows = rows.with_columns(table.text(own).alias(extra_name(name)))
    if seen and key(found.get("post", "")) == "id" and _numbers_rows(rows):
        rows, found = rows.drop("post"), {name: own for name, own in found.items() if name != "post"}
    notes = list(table.sheet.notes)
    if reading.details:
        details, left = pack_details(table.frame, [*found.values(), *wide])
        rows = rows if details is None else rows.with_columns(details)
        if left:
            notes.append(f"Not kept, as they may hold secrets or are no single values: {listing(left, 12)}.")
    if wide:
        if "snapshot" not in found:
            rows = rows.with_columns(snapshot=pl.col("seen_at").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"))
        rows = lengthen(rows, table, wide)
        notes.append("Read as a wide table: one row for each snapshot, and one column for each position.")
    rows = _with_post_and_source(rows, table, reading.lookup, notes, wide=bool(wide))
    return FeedRows(table.name, rows, table.problems, notes, found, table.sheet.columns)


def extra_name(name: str) -> str:
    """The name of a column that was asked for, which must not take the place of one of ours."""
    return name.lower() if name.lower() in IMPRESSIONS else f"own {name.lower()}"


def _numbers_rows(rows: pl.DataFrame) -> bool:
    """Whether `id` counts rows, as in a database's export: it never repeats, although posts do."""
    same = ["url"] if "url" in rows.columns else ["source", "published_at"]
    if not set(same) <= set(rows.columns) or rows["post"].n_unique() < rows.height:
        return False
    posts = rows[same].drop_nulls()
    return posts.n_unique() < 0.95 * posts.height


def _column(table: Table, name: str, found: dict[str, str]) -> pl.Series:
    column, required = found[name], name in _REQUIRED
    if name == "position":
        return _positions(table, column, found.get("viewer"))
    if name in _IDS:
        return table.ids(column, required=required)
    kind = IMPRESSIONS.get(name, TIME)
    if kind == TIME:
        times = with_date(table, name, column).times(column, required=required)
        # The first of January 1970 is how many programs write that a time is unknown.
        unknown = times.to_physical().abs() < _DAY
        return times.set(unknown.fill_null(False), None) if not required and unknown.any() else times
    if kind == pl.Boolean:
        return table.flags(column, yes=_PAID, no=_UNPAID)
    return table.integers(column) if kind == pl.Int64 else table.text(column)


def _positions(table: Table, column: str, viewer: str | None) -> pl.Series:
    positions = table.integers(column, required=True)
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
    return (positions + (rows["zeros"] > 0)).cast(pl.Int32)


def _with_post_and_source(
    rows: pl.DataFrame, table: Table, lookup: pl.DataFrame | None, notes: list[str], *, wide: bool
) -> pl.DataFrame:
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
        else:
            raise table.missing("source")
        rows = rows.with_columns(source=source)
    if "post" in rows.columns:
        return rows
    stand_in = next((name for name in ("url", "published_at", "text") if name in rows.columns), None)
    if stand_in is None:
        raise table.missing("post")
    if stand_in == "url":
        return rows.with_columns(post="url")
    notes.append(f"No column names the post, so a post is told by its source and its {stand_in}.")
    return rows.with_columns(post=pl.concat_str(pl.col("source", stand_in).cast(pl.String), separator=" "))


def domains(links: pl.Series) -> pl.Series:
    """The registered domain of each link."""
    hosts = links.str.extract(r"^(?:\w+://)?([^/?#]+)")
    return hosts.replace_strict(
        {host: registered_domain(host) for host in hosts.drop_nulls().unique()},
        default=None,
        return_dtype=pl.String,
    )
