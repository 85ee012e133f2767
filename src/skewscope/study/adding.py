"""Adding files to a study: everything is read first, then stored in one transaction."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.feed_data import captures, rosters
from skewscope.feed_data import read as feeds
from skewscope.feed_data.feed_rows import FeedRows
from skewscope.feed_data.identity import viewer_names
from skewscope.feed_data.schema import VIEWERS
from skewscope.options import Columns, Tables
from skewscope.report import Participant, Report
from skewscope.study.impressions import add_follows, add_impressions, add_viewers
from skewscope.study.interactions import ACTOR, POST, interaction_rows
from skewscope.study.posts import add_interactions, add_published
from skewscope.study.pseudonyms import participants, withdrawn
from skewscope.study.sources import add_handles, add_sources, add_spells
from skewscope.study.store import Connection, transaction
from skewscope.tables.cells import as_text
from skewscope.tables.read import each_input, read_table
from skewscope.text import count, listing

SHOWN_PROBLEMS = 5


def read_files(
    given: Mapping[str, Tables], column: Columns, viewer: str | None, **when: Any
) -> dict[str, FeedRows]:
    """Read each kind of input that was given."""
    given = _with_lists_as_posts(given)
    lookup = rosters.read_lookup(given["lookup"], column=column) if "lookup" in given else None
    options = {"column": column, "lookup": lookup and lookup.rows, **when}
    readers = {
        "sources": lambda files: rosters.read_sources(files, column=column, details=True),
        "viewers": lambda files: rosters.read_viewers(files, column=column, details=True),
        "posts": lambda files: feeds.read_posts(files, details=True, **options),
        "impressions": lambda files: feeds.read_impressions(
            files, viewer=viewer, coded=True, details=True, needs=(), **options
        ),
        "interactions": lambda files: _read_interactions(files, column=column, **when),
    }
    read = {kind: reader(given[kind]) for kind, reader in readers.items() if kind in given}
    if (posts := read.get("posts")) and posts.mapping.get("url", "").lower() == "link":
        # Such a column is as often the page that a post points to, which the personal filter learns from.
        read["posts"] = replace(posts, rows=posts.rows.with_columns(link="url"))
    parts = read | ({"lookup": lookup} if lookup else {})
    feeds.check_used(column, {role: part.columns for role, part in parts.items()})
    return read


def add_files(db: Connection, store: Path, read: Mapping[str, FeedRows]) -> Report:
    counts: list[tuple[str, int, int]] = []
    warnings: list[str] = []
    left_out: set[str] = set()
    with transaction(db):
        before = db.total_changes()
        for kind, part in read.items():
            rows, gone = _without_forgotten(db, _with_known_spellings(db, as_text(part.rows)))
            left_out |= gone
            if gone:
                warnings.append(
                    f"Left out the {kind} of viewer {listing(sorted(gone))}, whom this study was told to forget."
                )
            counts.append((kind, part.rows.height, _store(db, kind, rows, warnings) if rows.height else 0))
            _keep_problems(db, part, gone)
            arms = pl.DataFrame(list(part.labels.items()), dict(VIEWERS), orient="row")
            add_viewers(db, _without_forgotten(db, _with_known_spellings(db, arms))[0], relabel=False)
        changed = db.total_changes() > before

    problems = [problem for part in read.values() for problem in part.problems]
    warnings += [f"Could not read {problem.place}: {problem.cause}." for problem in problems[:SHOWN_PROBLEMS]]
    if len(problems) > SHOWN_PROBLEMS:
        warnings.append(
            f"{count(len(problems) - SHOWN_PROBLEMS, 'more part')} could not be read: see `problems`."
        )
    stored = listing(count(new, kind.removesuffix("s")) for kind, _, new in counts if new)
    renamed = [
        (kind, name, column)
        for kind, part in read.items()
        for name, column in part.mapping.items()
        if column != name
    ]
    return Report(
        f"Adding to {store.name}",
        {
            "added": pl.DataFrame(counts, ["table", "read", "stored"], orient="row"),
            "columns": pl.DataFrame(
                renamed, dict.fromkeys(["table", "column", "read_from"], pl.String), orient="row"
            ),
            "problems": pl.DataFrame(
                [(p.place, p.cause) for p in problems], {"place": pl.String, "cause": pl.String}, orient="row"
            ),
        },
        summary=[
            f"Stored {stored or 'no new rows'}."
            if changed
            else "The study already has all of this. Nothing changed.",
            *dict.fromkeys(note for part in read.values() for note in part.notes),
            *(
                [f"Columns: {', '.join(dict.fromkeys(f'{name}={column}' for _, name, column in renamed))}."]
                if renamed
                else []
            ),
        ],
        warnings=warnings,
        participants=[
            *participants(db),
            *(Participant(name, pseudonym="withdrawn") for name in sorted(left_out)),
        ],
        captions={"added": "Rows read, and those among them that were new or changed."},
    )


def _with_lists_as_posts(given: Mapping[str, Tables]) -> dict[str, Tables]:
    """An export of what pages published says so itself, and needs no --posts."""
    files = {kind: each_input(given[kind]) if kind in given else [] for kind in ("impressions", "posts")}
    unsorted, files["impressions"] = files["impressions"], []
    for item in unsorted:
        files["posts" if isinstance(item, Path) and captures.lists_posts(item) else "impressions"].append(
            item
        )
    return {kind: items for kind, items in {**given, **files}.items() if kind not in files or files[kind]}


def _read_interactions(files: Tables, **options: Any) -> FeedRows:
    table = read_table(files, role="interactions", expect=[*ACTOR, *POST], **options)
    return FeedRows(table.name, interaction_rows(table), columns=table.sheet.columns)


def _with_known_spellings(db: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """`Anna` and `anna` are one viewer, with one pseudonym, as they are in an audit of the files."""
    if "viewer" not in rows.columns:
        return rows
    known = (name for (name,) in db.execute("SELECT viewer FROM viewers"))
    names = viewer_names(dict(rows["viewer"].drop_nulls().value_counts().iter_rows()), known)
    return rows.with_columns(pl.col("viewer").replace(names))


def _without_forgotten(db: Connection, rows: pl.DataFrame) -> tuple[pl.DataFrame, set[str]]:
    for person in {"viewer", "actor"} & set(rows.columns):
        if gone := withdrawn(db, rows[person].drop_nulls().unique()):
            return rows.filter(~pl.col(person).is_in(list(gone)).fill_null(False)), gone
    return rows, set()


def _store(db: Connection, kind: str, rows: pl.DataFrame, warnings: list[str]) -> int:
    add_handles(db, rows)
    match kind:
        case "sources":
            new = add_sources(db, rows)
            if "viewer" in rows.columns:
                add_follows(db, rows.drop_nulls("viewer"))
            return new + add_spells(db, rows)
        case "viewers":
            return add_viewers(db, rows)
        case "posts":
            if nameless := rows["post"].null_count():
                warnings.append(f"Left out {count(nameless, 'listed post')} without an id.")
            return add_published(db, rows.drop_nulls("post"))
        case "interactions":
            return add_interactions(db, rows)
    added = add_impressions(db, rows)
    if added.renamed:
        warnings.append(
            f"{count(added.renamed, 'snapshot')} reused an earlier id, so the time was added to it."
        )
    return added.impressions


def _keep_problems(db: Connection, part: FeedRows, gone: set[str]) -> None:
    """A file can be named after its viewer, so its problems must be forgotten with them."""
    viewers = (
        part.rows["viewer"].unique().to_list() if part.problems and "viewer" in part.rows.columns else []
    )
    for problem in part.problems:
        named = [name for name in viewers if len(viewers) == 1 or (name and name in problem.place)]
        if (owner := max(named, key=len, default=None)) not in gone:
            db.execute(
                "INSERT INTO problems (viewer, place, cause) "
                "VALUES ((SELECT id FROM viewers WHERE viewer = ?), ?, ?) ON CONFLICT DO NOTHING",
                (owner, problem.place, problem.cause),
            )
