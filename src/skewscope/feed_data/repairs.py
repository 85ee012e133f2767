"""What people leave unsaid in their files: whose they are, a date beside a time, a value given once."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from skewscope.tables.files import stem_of
from skewscope.tables.read import Table
from skewscope.tables.sheet import key

_DAYS = ("date", "day")
# A workbook gives a date a time of midnight, and a time of day a date in 1899.
_MIDNIGHT, _NO_DAY, _CLOCK = " 00:00:00", r"^1899-12-3\d ", r"^\d\d?:\d\d"
_WHEN = re.compile(
    r"(?i)20\d\d[-_.]?[01]\d[\d_.T-]*|\d\d?[-_.]\d\d?[-_.]\d{2,4}|(?<![a-z])(day|week|wave|round|run)[-_ ]?\d+"
)


def owners_of(items: Iterable[object]) -> dict[Path, str]:
    """The viewer of each file, if several folders hold files of one name: `anna` for anna/2024-03-09.csv.

    That is the folder's name, with the file's own if that varies too. A date names nobody.
    """
    paths = {item: (item.parent.name, stem_of(item)) for item in items if isinstance(item, Path)}
    if len(set(paths.values())) == len({stem for _, stem in paths.values()}):
        return {}
    names = {path: [_WHEN.sub("", part).strip("-_. ") for part in parts] for path, parts in paths.items()}
    folders, stems = map(set, zip(*names.values(), strict=True))
    if len(folders) == 1:
        return {}
    return {path: folder if len(stems) == 1 else f"{folder}/{stem}" for path, (folder, stem) in names.items()}


def date_names(columns: list[str], renamed: Mapping[str, list[str]]) -> set[str]:
    """The keys of the columns that `with_date` may need."""
    named = (*renamed.get("seen_at", ()), *renamed.get("published_at", ()))
    return {*_DAYS, *map(key, named), *map(_twin, filter(lambda name: "time" in key(name), columns))}


def with_date(table: Table, name: str, column: str) -> Table:
    """The table with whole times in `column`, if the date and the time of day of `name` have a column each."""
    own = _parts(table, name, column)
    clock = next((part for part in own if _is_clock(table.frame[part])), None)
    date = next((part for part in own if part != clock), None)
    if clock is None or date is None:
        return table
    day = pl.col(date).cast(pl.String).str.strip_suffix(_MIDNIGHT)
    time = pl.col(clock).cast(pl.String).str.replace(_NO_DAY, "")
    joined = pl.when(time.str.contains(_CLOCK)).then(day + " " + time).otherwise(time)
    return table.with_frame(table.frame.with_columns(joined.alias(column)))


def filled_down(table: Table, found: Mapping[str, str]) -> Table:
    """Repeat a viewer, snapshot, date or time that stands only in its first row, as that of merged cells does."""
    columns = [found[name] for name in ("viewer", "snapshot") if name in found]
    columns += _parts(table, "seen_at", found["seen_at"])
    once = [name for name in columns if _heads_runs(table.frame[name])]
    if not once:
        return table
    return table.with_frame(table.frame.with_columns(pl.selectors.by_name(once).forward_fill()))


def _parts(table: Table, name: str, column: str) -> list[str]:
    """`column`, and the others that could hold a part of the same moment."""
    others = [*table.renamed.get(name, ()), _twin(column), *(_DAYS if name == "seen_at" else ())]
    found = (column, *map(table.find, others))
    return list(dict.fromkeys(own for own in found if own in table.frame.columns))


def _twin(column: str) -> str:
    """`publicationdate` for `Publication time`."""
    return key(column).replace("time", "date")


def _heads_runs(column: pl.Series) -> bool:
    """Whether most values have an empty cell below them, which is not so where some were merely forgotten."""
    return column.has_nulls() and 2 * (column.is_not_null().shift() & column.is_null()).sum() > column.count()


def _is_clock(column: pl.Series) -> bool:
    return bool(re.match(_CLOCK, re.sub(_NO_DAY, "", str(column.first(ignore_nulls=True)))))
