"""What every capture format returns, and the steps that they share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from skewscope.errors import InputError
from skewscope.feed_data.schema import IMPRESSIONS
from skewscope.platforms import Batch, Post, Slot, Unreadable, post_frame
from skewscope.tables.files import Problem

Kind = Literal["impressions", "posts"]
Keep = Collection[str] | None

DELIVERED = (
    "Positions are the order in which posts were delivered; the last ones may never have been on screen."
)

_EMPTY = Post(post="", source="")


@dataclass(frozen=True, slots=True)
class Capture:
    """`rows` has those columns of `schema.IMPRESSIONS` or `schema.POSTS` that the file can fill."""

    format: str
    kind: Kind
    rows: pl.DataFrame
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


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
    lost = f"{batch.damage}: what came after post {len(batch.slots)} is lost, and takes no position"
    return [*problems, Problem(str(place), lost)] if batch.damage else problems


def with_positions(slots: pl.DataFrame) -> pl.DataFrame:
    """Number the rows of each snapshot in their order."""
    return slots.with_columns(position=pl.int_range(1, pl.len() + 1, dtype=pl.Int32).over("snapshot"))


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
