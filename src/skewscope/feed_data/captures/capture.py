"""What every capture format returns, the steps that they share, and the formats that are tables."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import polars as pl

from skewscope.errors import InputError
from skewscope.feed_data.schema import IMPRESSIONS, post_frame
from skewscope.feed_data.secrets import clean_links
from skewscope.platforms import Batch, Post, Slot, Unreadable
from skewscope.tables.files import Problem, open_bytes
from skewscope.tables.read import Table
from skewscope.tables.sheet import key
from skewscope.tables.times import TIME
from skewscope.text import count

Kind = Literal["impressions", "posts"]
Keep = Collection[str] | None

DELIVERED = (
    "Positions are the order in which posts were delivered; the last ones may never have been on screen."
)

HEAD = 256_000  # bytes in which a format must give itself away
_EMPTY = Post(post="", source="")

_NEEDED = {
    "impressions": ("post", "source", "position", "snapshot"),
    "posts": ("post", "source", "published_at"),
}
_LINES_FOUND = 20
_SKIPPABLE = ("text", "likes", "comments", "shares")


@dataclass(frozen=True, slots=True)
class Capture:
    """`rows` has those columns of `schema.IMPRESSIONS` or `schema.POSTS` that the file can fill."""

    format: str
    kind: Kind
    rows: pl.DataFrame
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def head_of(path: Path) -> str:
    with open_bytes(path) as stream:
        return stream.read(HEAD).decode("utf-8-sig", "replace").lstrip()


def slot_frame(slots: Sequence[Slot], keep: Keep) -> pl.DataFrame:
    """One row for each slot. An unreadable one has an empty `post`, and stays until positions are counted."""
    wanted = None if keep is None else {*keep, "source_id"}
    return post_frame([slot if type(slot) is Post else _EMPTY for slot in slots], wanted)


def unread_in(batch: Batch, place: object) -> list[Problem]:
    """A problem for each post of a reply that could not be read, and one if the reply breaks off."""
    problems = [
        Problem(f"{place}, post {number}", slot.cause)
        for number, slot in enumerate(batch.slots, start=1)
        if isinstance(slot, Unreadable)
    ]
    lost = f"{batch.damage}: what came after post {len(batch.slots)} is lost"
    return [*problems, Problem(str(place), lost)] if batch.damage else problems


def with_positions(slots: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Number the rows of each snapshot in their order, as far as that is their rank.

    `gap` says why posts may be missing just above a row. From there down the positions are unknown, and
    `notes` gets the count for each cause.
    """
    slots = slots.with_columns(pl.col("gap").cast(pl.String).forward_fill().over("snapshot"))
    causes = slots.filter(pl.col("post") != "")["gap"].drop_nulls().value_counts().sort("gap")
    notes += [f"The rank of {count(n, 'impression')} is unknown: {cause}." for cause, n in causes.iter_rows()]
    order = pl.int_range(1, pl.len() + 1, dtype=pl.Int32).over("snapshot")
    return slots.with_columns(position=pl.when(pl.col("gap").is_null()).then(order))


def finish(capture: Capture, name: object, *, advice: str = "Check that it was exported whole.") -> Capture:
    """Drop the unreadable rows and the empty columns, and refuse a capture with no post."""
    rows = capture.rows.filter(pl.col("post") != "")
    if rows.is_empty():
        first = next((f" The first problem is at {p.place}: {p.cause}." for p in capture.problems), "")
        raise InputError(f"{name} ({capture.format}) holds no post that can be read.{first} {advice}")
    if "source_id" in rows.columns and (rows["source"] == rows["source_id"]).any():
        rows = rows.with_columns(source=_name_from_other_posts())
    order = [name for name in (*IMPRESSIONS, "handle") if name in rows.columns]
    rows = rows.select(name for name in order if rows[name].null_count() < rows.height)
    return Capture(capture.format, capture.kind, rows, capture.problems, capture.notes)


def _name_from_other_posts() -> pl.Expr:
    """A post that came with only its author's id takes the name that the author's other posts carry."""
    source, nameless = pl.col("source"), pl.col("source") == pl.col("source_id")
    known = source.filter(~nameless).min().over("source_id")
    return pl.when(nameless).then(known.fill_null(source)).otherwise(source)


@dataclass(frozen=True, slots=True, kw_only=True)
class Export:
    """A table that a tool exported: the columns that give it away, and what each of them means."""

    name: str
    kind: Kind
    signatures: tuple[tuple[str, ...], ...]  # such a file has all the columns of one of these
    columns: Mapping[str, tuple[str, ...]]  # our name: theirs, the best first
    derive: Callable[[pl.DataFrame], pl.DataFrame]  # gets all of `columns`, null where the file lacks one
    notes: tuple[str, ...] = ()
    with_texts: Callable[[pl.DataFrame, Path], pl.DataFrame] | None = None  # those kept outside the table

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
