"""The one reader of tables: any file, folder or data frame, with errors that name the file and the line."""

import difflib
import io
import os
import re
import shlex
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.errors import InputError
from skewscope.options import Columns, DateOrder, Tables, column_map
from skewscope.tables import cells
from skewscope.tables.delimited import read_delimited
from skewscope.tables.files import Problem, expand, is_packed, read_bytes, stem_of, suffix_of
from skewscope.tables.frames import to_polars, with_index
from skewscope.tables.sheet import HEAD_ROWS, Sheet, Wanted, coded_text, key
from skewscope.tables.times import check_zone, order_of, to_times
from skewscope.text import listing

FORGIVEN = 20  # more bad values than this are a wrong column or spelling, not accidents
TOTAL = re.compile(
    r"(grand )?(tota+l[es]?|sum(me|a|ma)?|somme|gesamt(ergebnis)?|razem|итого|合計|合计):?", re.IGNORECASE
)


_WORDS = re.compile(r"[A-Z]?[a-z]+|[^\W\d_]+")
_SLIP = 0.75  # how alike two names are if one letter in four differs
_KINDS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "position": lambda values: cells.to_integers(values).is_between(0, 10_000) & (values.n_unique() > 1),
    "weight": lambda values: cells.to_numbers(values) >= 0,
    "time": lambda values: to_times(
        values, "day-first" if order_of(values.cast(pl.String)) is None else None, "UTC"
    ).is_not_null(),
}


class BadCellError(InputError):
    """A cell that cannot be used, at `row` of `column`."""

    def __init__(self, message: str, row: int = 0, column: str = "", accident: bool = True) -> None:
        super().__init__(message)
        self.row, self.column, self.accident = row, column, accident


@dataclass(frozen=True)
class Table:
    """A table as it was read. `frame` holds text for text files; the methods give a column its type."""

    sheet: Sheet
    renamed: dict[str, list[str]] = field(default_factory=dict)
    date_order: DateOrder | None = None
    timezone: str | None = None

    @property
    def name(self) -> str:
        return self.sheet.name

    @property
    def frame(self) -> pl.DataFrame:
        return self.sheet.frame

    @property
    def problems(self) -> list[Problem]:
        return self.sheet.problems

    def place(self, row: int) -> str:
        """`feed.csv, line 12` for a row of `frame`."""
        return self.sheet.place(row)

    def with_frame(self, frame: pl.DataFrame) -> "Table":
        """The table with other values in the same rows."""
        return replace(self, sheet=replace(self.sheet, frame=frame))

    def error(self, row: int, column: str, cause: str, *, accident: bool = True) -> BadCellError:
        """The error for one cell. `cause` follows its value: `is negative. Correct it.`"""
        value = self.frame[column][row]
        what = (
            f'"{str(value)[:80]}" in column "{column}"'
            if value is not None
            else f'the cell in column "{column}"'
        )
        return BadCellError(f"{self.place(row)}: {what} {cause}", row, column, accident)

    def find(self, name: str, *aliases: str) -> str | None:
        """The column that `--column` gives for `name`, or else the first of these names, in any letter case."""
        return find_column(
            self.sheet.columns, [*self.renamed.get(name.lower(), ()), name, *aliases], self._keys
        )

    def require(self, name: str, *aliases: str, option: bool = True) -> str:
        """As `find`, or an error. `option=False` is for a name that the user typed, which --column cannot mend."""
        if found := self.find(name, *aliases):
            return found
        raise self.missing(name, option=option, aliases=aliases)

    def likely(self, name: str, aliases: Iterable[str] = (), used: Collection[str] = ()) -> str | None:
        """The column that could be `name`: its name is much the same, and its values are of the right kind."""
        words = [key(word) for word in (*self.renamed.get(name.lower(), ()), name, *aliases)]
        free = keys_of([column for column in self.sheet.columns if column not in used])
        named = [
            column for column in free.values() if set(map(key, _WORDS.findall(column))).intersection(words)
        ]
        slips = [free[word] for word in difflib.get_close_matches(words[0], free, cutoff=_SLIP)]
        return next(iter(self._fitting(name, named) or self._fitting(name, slips)), None)

    def _fitting(self, name: str, columns: list[str]) -> list[str]:
        """Those whose first values `name` could have. Of cmpt_rank and serp_rank, the one that varies more is first."""
        if not columns or not (fits := _KINDS.get("time" if name.endswith("_at") else name)):
            return columns
        sample = self.sheet.sample()
        fitting = [column for column in columns if column in sample and _holds(sample[column], fits)]
        return sorted(fitting, key=lambda column: -sample[column].n_unique())

    def missing(
        self, name: str, *, option: bool = True, aliases: Iterable[str] = (), used: Collection[str] = ()
    ) -> InputError:
        """The error for a column that is needed and is not there."""
        asked = self.renamed.get(name.lower(), [name])[0]
        if (column := self.find(name, *aliases)) and column in self.frame and not self.frame[column].count():
            lookup = ", or give the source of each link with --lookup" * (name == "source")
            return InputError(
                f'The column "{column}" of {self.name} is empty in every row. Fill it in{lookup}.'
            )
        guess = self.likely(name, aliases, used)
        if not guess and (name in _KINDS or name.endswith("_at")):
            fitting = self._fitting(
                name, [column for column in self.sheet.columns[:25] if column not in used]
            )
            guess = fitting[0] if len(fitting) == 1 else None
        step = (
            f"Try --column {name}={shlex.quote(guess or 'NAME')}."
            if option
            else f"Did you mean {guess}?"
            if guess
            else "Name one of them."
        )
        return InputError(
            f'{self.name} has no column "{asked}". Its columns are {listing(self.sheet.columns, 25)}. {step}'
        )

    def text(self, column: str, *, required: bool = False) -> pl.Series:
        return self._convert(column, cells.to_text, required)

    def ids(self, column: str, *, required: bool = False) -> pl.Series:
        return self._convert(column, cells.to_ids, required)

    def numbers(self, column: str, *, required: bool = False) -> pl.Series:
        return self._convert(column, partial(cells.to_numbers, decimal=self.sheet.decimal), required)

    def integers(self, column: str, *, required: bool = False) -> pl.Series:
        return self._convert(column, partial(cells.to_integers, decimal=self.sheet.decimal), required)

    def flags(
        self, column: str, *, yes: tuple[str, ...] = (), no: tuple[str, ...] = (), required: bool = False
    ) -> pl.Series:
        return self._convert(column, partial(cells.to_flags, yes=yes, no=no), required)

    def times(self, column: str, *, required: bool = False) -> pl.Series:
        try:
            return self._convert(
                column, partial(to_times, date_order=self.date_order, timezone=self.timezone), required
            )
        except BadCellError:
            # Another column may hold a date, such as 24/01, that settles the order of day and month.
            orders = {order_of(other.cast(pl.String)) for other in self.frame if _is_text(other)} - {None}
            if self.date_order or len(orders) != 1:
                raise
            return replace(self, date_order=orders.pop()).times(column, required=required)

    def leniently(
        self, convert: Callable[["Table", str], pl.Series], column: str
    ) -> tuple[pl.Series, list[Problem]]:
        """`convert`, such as `Table.times`, with null and a problem for each of the first few bad values."""
        table, problems = self, list[Problem]()
        while True:
            try:
                return convert(table, column), problems
            except BadCellError as error:
                if len(problems) >= FORGIVEN or not error.accident:
                    raise
                problems.append(
                    Problem(self.place(error.row), f'the value in column "{column}" cannot be read')
                )
                kept = pl.when(pl.col(column) != table.frame[column][error.row]).then(column)
                table = table.with_frame(table.frame.with_columns(kept))

    def typed(self) -> pl.DataFrame:
        """The frame, with numbers and flags in the columns of a text file that hold nothing else."""
        if self.sheet.typed:
            return self.frame
        return pl.DataFrame(
            [
                self._convert(name, partial(cells.infer, decimal=self.sheet.decimal))
                for name in self.frame.columns
            ]
        )

    @cached_property
    def _keys(self) -> dict[str, str]:
        return keys_of(self.sheet.columns)

    def _convert(
        self, column: str, convert: Callable[[pl.Series], pl.Series], required: bool = False
    ) -> pl.Series:
        try:
            values = cells.each_distinct(self.frame[column], convert)
            if required and values.has_nulls():
                cells.refuse(
                    values.is_null(), "gives no value, and one is needed. Fill it in or delete the row."
                )
        except cells.CellError as error:
            raise self.error(error.row, column, error.cause, accident=error.accident) from None
        return values.alias(column)


def _holds(values: pl.Series, fits: Callable[[pl.Series], pl.Series]) -> bool:
    if not values.count():
        return False
    try:
        return bool(cells.each_distinct(values.drop_nulls().cast(pl.String), fits).all())
    except (cells.CellError, pl.exceptions.PolarsError):
        return False


def keys_of(columns: list[str]) -> dict[str, str]:
    return {key(name): name for name in reversed(columns)}


def find_column(columns: list[str], names: Iterable[str], keys: dict[str, str]) -> str | None:
    return next((name if name in columns else keys[key(name)] for name in names if key(name) in keys), None)


def read_tables(
    source: Tables,
    *,
    role: str = "table",
    expect: Iterable[str] = (),
    column: Columns = (),
    date_order: DateOrder | None = None,
    timezone: str | None = None,
    keep: Callable[[list[str]], Collection[str]] | None = None,
    coded: bool = False,
    header: bool = True,
    tolerant: bool = False,
    parsed: Callable[[list[str]], Collection[str]] | None = None,
) -> Iterator[Table]:
    """One table for each file, sheet or frame in `source`.

    Args:
        source: Paths of files or folders, or data frames.
        role: What the table is, to name a data frame in messages.
        expect: Likely column names, which tell the header from a title.
        column: The user's names for columns, which `find` and `require` honour.
        date_order: Settles dates such as 01/02/2024.
        timezone: The zone of times that state none.
        keep: Given the names of all columns, picks those to load.
        coded: Load a text file's columns as categories, which is faster and smaller when values repeat.
        header: False takes the first row for data, and names the columns `column_1` and so on.
        tolerant: List a cut-off line under `problems` instead of refusing the file.
        parsed: Picks the columns that will only be asked for as times or whole numbers.
    """
    check_zone(timezone)
    renamed = column_map(column)
    names = frozenset(map(key, [*expect, *(other for others in renamed.values() for other in others)]))
    for item in each_input(source):
        for sheet in _sheets(item, role, Wanted(names, keep, coded, header, tolerant, parsed)):
            yield Table(_without_totals(_tidy(sheet)), renamed, date_order, timezone)


def read_table(source: Tables, **options: Any) -> Table:
    """All of `source` as one table with at least one row. It takes the options of `read_tables`."""
    first, *rest = tables = list(read_tables(source, **options))
    if rest:
        first = replace(first, sheet=_stack([table.sheet for table in tables]))
    if first.frame.is_empty():
        raise InputError(f"{first.name} has no rows below its header. Check that it was exported whole.")
    return first


def each_input(source: Tables) -> list[Any]:
    """The files and frames that `source` stands for."""
    items = source if isinstance(source, list | tuple) else [source]
    if not items:
        raise InputError("No file was given.")
    return [
        part for item in items for part in (expand(item) if isinstance(item, str | os.PathLike) else [item])
    ]


def _sheets(item: Any, role: str, wanted: Wanted) -> list[Sheet]:
    if not isinstance(item, Path):
        rows = item if isinstance(item, pl.LazyFrame) else to_polars(with_index(item)).lazy()
        return [_native(f"the {role} frame", role, rows, wanted)]
    match suffix_of(item):
        case ".xlsx" | ".xlsm":
            from skewscope.tables.workbook import read_workbook

            return read_workbook(item, wanted)
        case ".json" | ".ndjson" | ".jsonl" | ".har":
            from skewscope.tables.records import read_records

            return [read_records(item, wanted, role)]
        case ".zip":
            raise InputError(
                f"{item} is damaged, or does not hold exactly one table. Unpack it and give its folder."
            )
        case ".parquet":
            try:
                content = io.BytesIO(read_bytes(item)) if is_packed(item) else item
                # A folder such as viewer=anna holds a column that pandas and Spark leave out of the files.
                hive = any(
                    key(part.split("=")[0]) in wanted.names for part in item.parent.parts if "=" in part
                )
                rows = pl.scan_parquet(content, glob=False, hive_partitioning=hive and content is item)
                return [_native(str(item), stem_of(item), rows, wanted)]
            except pl.exceptions.PolarsError as error:
                raise InputError(f"{item} cannot be read as Parquet: {error}. Write it again.") from error
    return [read_delimited(item, wanted)]


def _native(name: str, stem: str, rows: pl.LazyFrame, wanted: Wanted) -> Sheet:
    names, head = rows.collect_schema().names(), rows.head(HEAD_ROWS)
    rows = rows.select(pl.selectors.by_name(wanted.columns(names)))
    if wanted.coded:
        rows = rows.cast(
            {name: coded_text() for name, kind in rows.collect_schema().items() if kind == pl.String}
        )
    return Sheet(
        name,
        stem,
        names,
        rows.collect(),
        lambda row: f"{name}, row {row + 1}",
        decimal=".",
        typed=True,
        head=head.collect,
    )


def _is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical)


def _tidy(sheet: Sheet) -> Sheet:
    """Clean the text, and drop the empty rows of a file."""
    untidy = cells.untidy_columns(sheet.frame)
    frame = sheet.frame.with_columns(cells.each_distinct(sheet.frame[name], cells.clean) for name in untidy)
    if sheet.typed or not all(column.has_nulls() for column in frame) or frame.is_empty():
        return replace(sheet, frame=frame)
    return replace(sheet, frame=frame).only(
        frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    )


def _without_totals(sheet: Sheet) -> Sheet:
    """Drop a last row that says "Total", holds only numbers besides, and lacks what every other row has."""
    if sheet.typed or sheet.frame.height < 3:
        return sheet
    word, *sums = [str(cell) for cell in sheet.frame.row(-1) if cell] or [""]
    if not TOTAL.fullmatch(word) or any(character.isalpha() for cell in sums for character in cell):
        return sheet
    # Total is also a company, which a table of sources or advertisers may end with.
    if not any(column[-1] is None and column.null_count() == 1 for column in sheet.frame):
        return sheet
    note = f"The last row of {Path(sheet.name).name} holds totals, and was left out."
    return replace(sheet, frame=sheet.frame.head(-1), unfinished=False, notes=[*sheet.notes, note])


def _stack(sheets: list[Sheet]) -> Sheet:
    names = keys_of([name for sheet in sheets for name in sheet.columns])
    frames = [
        cells.as_text(sheet.frame).rename(
            {name: names[word] for word, name in keys_of(sheet.frame.columns).items()}
        )
        for sheet in sheets
    ]
    starts = [0, *accumulate(frame.height for frame in frames)]

    def place(row: int) -> str:
        at = bisect_right(starts, row) - 1
        return sheets[at].place(row - starts[at])

    return replace(
        sheets[0],
        name=listing((sheet.name for sheet in sheets), 2),
        columns=list(dict.fromkeys(names[key(name)] for sheet in sheets for name in sheet.columns)),
        frame=pl.concat(frames, how="diagonal_relaxed"),
        place=place,
        problems=[problem for sheet in sheets for problem in sheet.problems],
        notes=list(dict.fromkeys(note for sheet in sheets for note in sheet.notes)),
        typed=all(sheet.typed for sheet in sheets),
    )
