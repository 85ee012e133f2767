"""Exports that are tables. A format names the columns that give it away, and what each of them means."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from skewscope.feed_data.captures.capture import Capture, Keep, Kind, finish
from skewscope.feed_data.schema import IMPRESSIONS
from skewscope.feed_data.secrets import clean_links
from skewscope.tables.files import Problem
from skewscope.tables.read import Table
from skewscope.tables.sheet import key
from skewscope.tables.times import TIME

_NEEDED = {
    "impressions": ("post", "source", "position", "snapshot"),
    "posts": ("post", "source", "published_at"),
}
_LINES_FOUND = 20
_SKIPPABLE = ("text", "likes", "comments", "shares")


@dataclass(frozen=True, slots=True, kw_only=True)
class Export:
    name: str
    kind: Kind
    signatures: tuple[
        tuple[str, ...], ...
    ]  # a file that has all the columns of one of these is such an export
    columns: Mapping[str, tuple[str, ...]]  # our name: theirs, the best first
    derive: Callable[[pl.DataFrame], pl.DataFrame]  # gets all of `columns`, null where the file lacks one
    notes: tuple[str, ...] = ()

    def may_be_in(self, head: str) -> bool:
        """`head` is the `key` of the file's first text. In JSON, the parts of `a.b` stand apart."""
        return any(
            all(part in head for n in names for part in key(n).split(".")) for names in self.signatures
        )

    def fits(self, columns: Iterable[str]) -> bool:
        keys = set(map(key, columns))
        return any(keys.issuperset(map(key, names)) for names in self.signatures)

    def read(self, table: Table, keep: Keep) -> Capture:
        columns, problems = [], []
        for ours, theirs in self.columns.items():
            values, unread = _column(table, ours, table.find(*theirs) if _wanted(ours, keep) else None)
            columns.append(values.cast(_type(ours), strict=False).alias(ours))
            problems += unread
        rows = self.derive(pl.DataFrame(columns)).with_columns(clean_links(pl.col("text")))
        rows, incomplete = _complete(rows, _NEEDED[self.kind], table)
        by_place = {problem.place: problem for problem in [*incomplete, *problems, *table.problems]}
        return finish(
            Capture(self.name, self.kind, rows, list(by_place.values()), list(self.notes)), table.name
        )


def _wanted(name: str, keep: Keep) -> bool:
    return keep is None or name in keep or name not in _SKIPPABLE


def _type(name: str) -> pl.DataType:
    return IMPRESSIONS.get(name, pl.String())


def _column(table: Table, name: str, found: str | None) -> tuple[pl.Series, list[Problem]]:
    if found is None:
        return pl.repeat(None, table.frame.height, dtype=_type(name), eager=True), []
    if _type(name) != pl.String:
        return table.leniently(Table.times if _type(name) == TIME else Table.integers, found)
    return table.ids(found) if name in ("post", "viewer") else table.text(found), []


def _complete(rows: pl.DataFrame, needed: Iterable[str], table: Table) -> tuple[pl.DataFrame, list[Problem]]:
    """The rows that have all that is needed, and a problem for each of the others."""
    lacks = rows.select(pl.coalesce(pl.when(pl.col(n).is_null()).then(pl.lit(n)) for n in needed)).to_series()
    # Finding a row's line means reading the file up to it, so later rows are given by their number.
    problems = [
        Problem(
            table.place(row) if nth < _LINES_FOUND else f"{table.name}, row {row + 1}",
            f"a row without a value for {lacks[row]}",
        )
        for nth, row in enumerate(lacks.is_not_null().arg_true())
    ]
    return rows.filter(lacks.is_null()), problems
