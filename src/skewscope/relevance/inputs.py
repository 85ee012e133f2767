"""Read the tables of an evaluation: posts, interactions, and episodes or ratings."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from skewscope.errors import InputError
from skewscope.options import Columns, DateOrder, TableLike, Tables
from skewscope.report import Participant
from skewscope.report.pseudonyms import Pseudonyms
from skewscope.study.interactions import interaction_rows, one_of
from skewscope.study.loading import is_study
from skewscope.study.reader import newest_posts, read_interactions, read_posts
from skewscope.study.settings import store_path
from skewscope.study.store import open_store, reading
from skewscope.tables.columns import ACTOR, MOMENT, POST, PUBLISHED_AT, SOURCE, TEXT, VIEWER, check_renamed
from skewscope.tables.files import expand
from skewscope.tables.read import Table, read_table
from skewscope.tables.times import TIME
from skewscope.text import count, listing

_SOURCE = (*SOURCE, "author_id", "user")
_PUBLISHED = (*PUBLISHED_AT, *MOMENT)
_READER = ("reader", "reader_id", "rater", "person", *VIEWER, *ACTOR)
_LABEL = ("label", "relevant", "rating")

_COLUMNS = {
    *("post", "source", "published_at", "type", "text", "link", "shared_by", "shared_at"),
    *("actor", "kind", "at", "reader", "role", "label", "rating"),
}
# Two people agree this well (the phi coefficient), over this many posts, only if they are one.
_SAME_PHI, _SAME_POSTS = 0.8, 10
_ROLES = {"history": ("history", "train", "training"), "target": ("target", "test")}


@dataclass(frozen=True, slots=True)
class Inputs:
    posts: pl.DataFrame
    interactions: pl.DataFrame
    readers: list[str]  # those asked for, spelled as in the tables
    labels: pl.DataFrame | None  # reader, post, relevant and, for episodes, target
    warnings: list[str]
    notes: list[str]
    participants: list[Participant]


def read_inputs(
    posts: Tables,
    interactions: Tables,
    *,
    episodes: Tables | None,
    ratings: Tables | None,
    readers: Sequence[str] = (),
    column: Columns,
    date_order: DateOrder | None,
    timezone: str | None,
) -> Inputs:
    options: dict[str, Any] = {"column": column, "date_order": date_order, "timezone": timezone}
    tables = [
        read_table(posts, role="posts", expect=[*POST, *_SOURCE], **options),
        read_table(interactions, role="interactions", expect=[*ACTOR, *POST], **options),
    ]
    if (given := ratings if episodes is None else episodes) is not None:
        role = "ratings" if episodes is None else "episodes"
        tables.append(read_table(given, role=role, expect=[*_READER, *POST], **options))
    check_renamed(tables[0].renamed, (name for table in tables for name in table.sheet.columns), _COLUMNS)
    published, reposts = _posts(tables[0])
    done, warnings = _of_known_posts(_interactions(tables[1]), published, tables[1])
    actors = done["actor"].unique()
    published = published.with_columns(_spelled_as(published["source"], actors))
    reposts = reposts.with_columns(_spelled_as(reposts["actor"], actors))
    done = pl.concat([done, reposts.join(done, on=["actor", "post", "kind"], how="anti")])
    if not tables[0].find(*TEXT):
        warnings.append(f"{tables[0].name} has no text, so no filter read any. Try --column text=NAME.")
    people = pl.concat([done["actor"], published["source"]]).unique()
    rater = tables[2].find(*_READER) if given is not None else None
    raters = _spelled_as(tables[2].ids(rater).drop_nulls().unique(), people) if rater else people
    participants = list(map(Participant, {*people, *raters}))
    if set(readers) - {*people, *raters}:  # `verify` names a reader as the saved report does
        names = {pseudonym: name for name, pseudonym in Pseudonyms(participants, ()).key.items()}
        readers = [names.get(reader, reader) for reader in readers]
    readers = _spelled_as(pl.Series(readers, dtype=pl.String), people).to_list()
    labels = None
    if given is not None:
        rows = _labels(tables[2], people, readers, roles=episodes is not None)
        labels, unknown = _of_known_posts(rows, published, tables[2])
        warnings += unknown + _strangers(labels, done)
    notes = [note for table in tables for note in table.sheet.notes]
    return Inputs(published, done, readers, labels, warnings, notes, participants)


def study_tables(study: TableLike) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A study's posts that have an author and a time, and the interactions with them."""
    if not (isinstance(study, str | os.PathLike) and is_study(expand(study)[0])):
        raise InputError("The interactions are missing. Give their table after the posts, or give a study.")
    with open_store(store_path(study)) as db, reading(db):
        posts = read_posts(db, newest_posts(db, sys.maxsize))
        posts = posts.drop_nulls(["source", "published_at"])
        interactions = read_interactions(db, posts["post"])
    if interactions.is_empty():
        raise InputError(f"{study} holds no interactions. Collect them, or add them with `study add`.")
    return posts, interactions


def readers_named(names: Sequence[str]) -> str:
    """After the word, even a name such as `7` gets its pseudonym in a saved report."""
    return f"reader{'s' * (len(names) > 1)} {listing(names)}"


def _spelled_as(names: pl.Series, people: pl.Series) -> pl.Series:
    """`@Anna` as `anna`, if that is one person. Split in two, a reader's answers would pass for another's."""

    def plain(spelled: pl.Series) -> pl.Series:
        return spelled.str.to_lowercase().str.strip_prefix("@")

    single = people.filter(plain(people).is_unique())
    if single.is_empty():
        return names
    return plain(names).replace_strict(plain(single), single, default=names)


def _strangers(labels: pl.DataFrame, interactions: pl.DataFrame) -> list[str]:
    """Readers with no interaction. One who acts under another name would be scored by their own likes."""
    unknown = labels.join(interactions, left_on="reader", right_on="actor", how="anti")
    totals = unknown.group_by("reader").agg(rated=pl.len(), liked=pl.sum("relevant"))
    overlaps = (
        unknown.join(interactions.unique(["actor", "post"]), on="post")
        .group_by("reader", "actor")
        .agg(touched=pl.len(), both=pl.sum("relevant"))
        .join(totals, on="reader")
    )
    rated, liked, touched, both = (
        pl.col(name).cast(pl.Float64) for name in ("rated", "liked", "touched", "both")
    )
    phi = (rated * both - liked * touched) / (liked * touched * (rated - liked) * (rated - touched)).sqrt()
    for reader, actor, *_ in (
        overlaps.filter(both >= _SAME_POSTS, phi.fill_nan(0) >= _SAME_PHI).sort(-phi).rows()
    ):
        raise InputError(
            f"No interaction is by {reader}, whose labels follow what {actor} did. If they are one person, "
            f"those interactions give the answers away: call the reader {actor}."
        )
    names = sorted(totals["reader"])
    warning = (
        f"No interaction is by {readers_named(names)}. If a reader acts there under "
        "another name, use that name: their own likes must not count as other people's."
    )
    return [warning] if names else []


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
            "text": _text(table, *TEXT),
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


def _labels(table: Table, people: pl.Series, readers: Sequence[str], *, roles: bool) -> pl.DataFrame:
    column = table.require(*_READER) if roles or len(readers) > 1 else table.find(*_READER)
    if not (column or readers):
        raise InputError(
            f"{table.name} does not say whose ratings these are, so that person's own likes would count as "
            "other people's and give the answers away. Add --reader NAME, as they are called in the "
            "interactions, or a column `reader`."
        )
    relevant = table.require(*table.renamed.get("rating", ()), *_LABEL)
    yes, no = ("relevant", "up"), ("irrelevant", "not relevant", "down", "-1")
    rows = pl.DataFrame(
        {
            "reader": table.ids(column, required=True) if column else readers[0],
            "post": table.ids(table.require(*POST), required=True),
            "relevant": table.flags(relevant, yes=yes, no=no, required=True),
        }
    )
    rows = rows.with_columns(_spelled_as(rows["reader"], people))
    if roles:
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
    table: Table, rows: pl.DataFrame, by: list[str], values: list[str], what: str
) -> None:
    clashes = rows.select(pl.struct(*by, *values).is_first_distinct() & ~pl.struct(by).is_first_distinct())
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
