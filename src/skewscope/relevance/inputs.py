"""Read the tables of an evaluation: posts, interactions, and episodes or ratings."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from skewscope.errors import InputError
from skewscope.formats.schema import TIME
from skewscope.formats.tables import Table, read_table
from skewscope.options import Columns, DateOrder, Tables
from skewscope.report.wording import count
from skewscope.study.interactions import ACTOR, POST, interaction_rows, one_of

_SOURCE = ("source", "author", "author_id", "publisher", "user")
_PUBLISHED = ("published_at", "created_at", "timestamp", "time", "date")
_READER = ("reader", "viewer", "reader_id", "user", "user_id")
_LABEL = ("label", "relevant", "rating")

_ROLES = {"history": ("history", "train", "training"), "target": ("target", "test")}


@dataclass(frozen=True, slots=True)
class Inputs:
    posts: pl.DataFrame
    interactions: pl.DataFrame
    labels: pl.DataFrame | None  # reader, post, relevant and, for episodes, target
    warnings: list[str]


def read_inputs(
    posts: Tables,
    interactions: Tables,
    *,
    episodes: Tables | None,
    ratings: Tables | None,
    column: Columns,
    date_order: DateOrder | None,
    timezone: str | None,
) -> Inputs:
    options: dict[str, Any] = {"column": column, "date_order": date_order, "timezone": timezone}
    published, reposts = _posts(read_table(posts, role="posts", expect=[*POST, *_SOURCE], **options))
    table = read_table(interactions, role="interactions", expect=[*ACTOR, *POST], **options)
    done, warnings = _of_known_posts(_interactions(table), published, table)
    labels = None
    if (given := ratings if episodes is None else episodes) is not None:
        role = "ratings" if episodes is None else "episodes"
        table = read_table(given, role=role, expect=[*_READER, *POST], **options)
        labels, unknown = _of_known_posts(_labels(table, roles=episodes is not None), published, table)
        warnings += unknown
    done = pl.concat([done, reposts.join(done, on=["actor", "post", "kind"], how="anti")])
    return Inputs(published, done, labels, warnings)


def _posts(table: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each post once, and its reposts as shares.

    Columns of counts are not read: they include the reader's own likes, which are the answers.
    """
    rows = pl.DataFrame(
        {
            "post": table.ids(table.require(*POST), required=True),
            "source": table.ids(table.require(*_SOURCE), required=True),
            "published_at": table.times(table.require(*_PUBLISHED), required=True),
            "type": _text(table, "type"),
            "text": _text(table, "text", "message", "content", "body"),
            "link": _text(table, "link"),
        }
    )
    _refuse_disagreement(table, rows, ["post"], ["source", "published_at"], "another author or time")
    reposts = rows.select(
        actor=_text(table, "shared_by"), post="post", kind=pl.lit("share"), at=_times(table, "shared_at")
    )
    once = rows.sort(pl.all(), nulls_last=True).unique("post", keep="first")
    return once, reposts.drop_nulls("actor").unique()


def _interactions(table: Table) -> pl.DataFrame:
    rows = interaction_rows(table)
    # Only comments without a time can be alike and still be several.
    repeatable = (pl.col("kind") == "comment") & pl.col("at").is_null()
    return rows.filter(repeatable | pl.struct(pl.all()).is_first_distinct())


def _labels(table: Table, *, roles: bool) -> pl.DataFrame:
    yes, no = ("relevant", "up"), ("irrelevant", "not relevant", "down", "-1")
    rows = pl.DataFrame(
        {
            "reader": table.ids(table.require(*_READER), required=True) if table.find(*_READER) else "reader",
            "post": table.ids(table.require(*POST), required=True),
            "relevant": table.flags(table.require(*_LABEL), yes=yes, no=no, required=True),
        }
    )
    if roles:
        table.require(*_READER)
        rows = rows.with_columns(target=one_of(table, table.require("role", "split"), _ROLES) == "target")
    differing = "another role or label" if roles else "another rating"
    _refuse_disagreement(
        table, rows, ["reader", "post"], rows.columns[2:], f"the same reader and {differing}"
    )
    return rows.unique()


def _text(table: Table, *names: str) -> pl.Series:
    found = table.find(*names)
    return table.ids(found) if found else pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)


def _times(table: Table, *names: str) -> pl.Series:
    found = table.find(*names)
    return table.times(found) if found else pl.repeat(None, table.frame.height, dtype=TIME, eager=True)


def _refuse_disagreement(
    table: Table, rows: pl.DataFrame, key: list[str], values: list[str], what: str
) -> None:
    clashes = rows.select(pl.struct(*key, *values).is_first_distinct() & ~pl.struct(key).is_first_distinct())
    if len(found := clashes.to_series().arg_true()):
        cause = f"stands in an earlier row with {what}. Keep one of the two."
        raise table.error(found[0], table.require(*POST), cause)


def _of_known_posts(rows: pl.DataFrame, posts: pl.DataFrame, table: Table) -> tuple[pl.DataFrame, list[str]]:
    known = rows.join(posts, on="post", how="semi")
    if known.height == rows.height:
        return known, []
    example = rows.join(posts, on="post", how="anti")["post"].min()
    if known.is_empty():
        raise InputError(
            f'No post of {table.name} is among the posts: it has ids such as "{example!s}", and they have '
            f'"{posts["post"].min()!s}". Give files that spell their ids alike.'
        )
    left_out = count(rows.height - known.height, "row")
    return known, [
        f'Left out {left_out} of {table.name} whose post, such as "{example!s}", is not among the posts.'
    ]
