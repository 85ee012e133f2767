"""What people leave unsaid in their files: whose they are, a date beside a time, a value given once."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path

import polars as pl

from skewscope.feed_data import donations
from skewscope.tables.files import MB, stem_of
from skewscope.tables.read import Table
from skewscope.tables.sheet import key
from skewscope.text import listing

_DAYS = ("date", "day")
# A workbook gives a date a time of midnight, and a time of day a date in 1899.
_MIDNIGHT, _NO_DAY, _CLOCK = r"[T ]00:00:00.*", r"^1899-12-3\d ", r"^\d\d?:\d\d"
_WHEN = re.compile(
    r"(?i)(?<!\d)(20\d\d([-_.][01]\d|[01]\d[0-3]\d)[\d_.T:Z-]*|\d\d?[-_.]\d\d?[-_.](\d{4}|\d\d)(?!\d))"
    r"( [\d_.:-]+)?|(?<![a-z])(day|week|wave|round|run|part|batch)[-_ ]?\d+"
)
_COPY = re.compile(r"(?i)^copy of |( ?\(\d+\)|[-_ ]+(copy|kopie|copia|copie)( \(?\d+\)?)?)$")


def owners_of(files: list[Path]) -> tuple[dict[Path, str], dict[Path, str]]:
    """The viewer of each file that names none, and its group if there is a folder for each.

    What tells the files' paths apart names the viewer, and a date names nobody: `anna` for anna.csv,
    anna-2024-03-09.csv, anna/feed.csv and control/anna.csv, the last in the group `control`.
    """
    paths = {file: [*file.absolute().parent.parts[1:], stem_of(file)] for file in files}
    by_path = {tuple(parts): file for file, parts in paths.items()}
    for file, parts in paths.items():
        original = by_path.get((*parts[:-1], _COPY.sub("", parts[-1])), file)
        if original != file and is_copy(original, file):
            parts[-1] = stem_of(original)
    paths = donations.participants(paths)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*paths.values(), strict=False))))
    plain = undated("/".join(parts[shared:]) for parts in paths.values())
    telling = {
        file: [part for part in plain["/".join(parts[shared:])].split("/") if part]
        for file, parts in paths.items()
    }
    while all(telling.values()) and len({parts[-1] for parts in telling.values()}) == 1 < max(
        map(len, telling.values())
    ):
        telling = {file: parts[:-1] for file, parts in telling.items()}  # anna/feed.csv, bruno/feed.csv
    return named_by_path({file: parts or [paths[file][shared - 1]] for file, parts in telling.items()})


def named_by_path(paths: Mapping[Path, list[str]]) -> tuple[dict[Path, str], dict[Path, str]]:
    """Viewers and their groups, from the parts of each file's path that tell it from the others."""
    distinct = set(map(tuple, paths.values()))
    shared = len({parts[-1] for parts in distinct}) < len(distinct)
    owners = {file: "/".join(parts) if shared else parts[-1] for file, parts in paths.items()}
    sizes = Counter(parts[0] for parts in distinct)
    # In anna/following.csv and bruno/following.csv, unlike in control/bot1.csv, the folders are people.
    people = shared and not all(re.search(r"\d", parts[-1]) for parts in distinct)
    are_groups = len(sizes) > 1 and min(sizes.values()) > 1 and not people
    return owners, {file: parts[0] for file, parts in paths.items() if are_groups}


def undated(names: Iterable[str]) -> dict[str, str]:
    """Each name without its date, if dates are all that tells some of them apart."""
    plain = {
        name: "/".join(
            part if donations.DOWNLOAD.match(part) else _WHEN.sub("", part).strip("-_. []()")
            for part in name.split("/")
        )
        for name in names
    }
    return plain if len(set(plain.values())) < len(plain) else {name: name for name in plain}


def is_copy(one: Path, other: Path) -> bool:
    """Whether the longer file begins with all of the shorter, as a second download of an export does."""
    with one.open("rb") as first, other.open("rb") as second:
        while (block := first.read(MB)) and (rival := second.read(MB)):
            if block[: len(rival)] != rival[: len(block)]:
                return False
    return True


def date_names(columns: list[str], renamed: Mapping[str, list[str]]) -> set[str]:
    """The keys of the columns that `with_date` may need."""
    named = (*renamed.get("seen_at", ()), *renamed.get("published_at", ()))
    return {*_DAYS, *map(key, named), *map(_twin, filter(lambda name: "time" in key(name), columns))}


def with_date(table: Table, name: str, column: str, notes: list[str]) -> Table:
    """The table with whole times in `column`, if the date and the time of day of `name` have a column each."""
    parts = _parts(table, name, column)
    clock = next((part for part in parts if _is_clock(table.frame[part])), None)
    date = next((part for part in parts if part != clock), None)
    if clock is None or date is None:
        return table
    notes.append(f"The date of {name} is from {date}, and its time of day from {clock}.")
    day = pl.col(date).cast(pl.String).str.replace(_MIDNIGHT, "")
    time = pl.col(clock).cast(pl.String).str.replace(_NO_DAY, "")
    joined = pl.when(time.str.contains(_CLOCK)).then(day + " " + time).otherwise(time)
    return table.with_frame(table.frame.with_columns(joined.alias(column)))


def filled_down(table: Table, found: Mapping[str, str], notes: list[str]) -> Table:
    """Repeat a viewer, snapshot, date or time that stands only in its first row, as that of merged cells does."""
    columns = [found[name] for name in ("viewer", "snapshot") if name in found]
    columns += _parts(table, "seen_at", found["seen_at"]) if "seen_at" in found else []
    once = [name for name in columns if _heads_runs(table.frame[name])]
    if not once:
        return table
    notes.append(f"Empty cells of {listing(once)} were filled with the value above them.")
    return table.with_frame(table.frame.with_columns(pl.selectors.by_name(once).forward_fill()))


def _parts(table: Table, name: str, column: str) -> list[str]:
    """`column`, and the others that could hold a part of the same moment."""
    others = [*table.renamed.get(name, ()), _twin(column), *(_DAYS if name == "seen_at" else ())]
    found = (column, *map(table.find, others))
    return list(dict.fromkeys(part for part in found if part in table.frame.columns))


def _twin(column: str) -> str:
    """`publicationdate` for `Publication time`."""
    return key(column).replace("time", "date")


def _heads_runs(column: pl.Series) -> bool:
    """Whether most values have an empty cell below them, which is not so where some were merely forgotten."""
    return column.has_nulls() and 2 * (column.is_not_null().shift() & column.is_null()).sum() > column.count()


def _is_clock(column: pl.Series) -> bool:
    return bool(re.match(_CLOCK, re.sub(_NO_DAY, "", str(column.first(ignore_nulls=True)))))
