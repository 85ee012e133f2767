"""Adding files to a study, a part at a time and all in one transaction."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.feed_data import captures, rosters
from skewscope.feed_data import read as feeds
from skewscope.feed_data.feed_rows import FeedRows, Reading, combine, joined
from skewscope.feed_data.identity import viewer_names
from skewscope.feed_data.schema import VIEWERS
from skewscope.options import Tables
from skewscope.report import Participant, Report
from skewscope.study.impressions import KEY, add_follows, add_impressions, add_viewers
from skewscope.study.interactions import ACTOR, POST, interaction_rows
from skewscope.study.loading import PROBLEMS, ROWS_A_PART
from skewscope.study.posts import add_interactions, add_published
from skewscope.study.pseudonyms import participants, withdrawn
from skewscope.study.sources import add_handles, add_sources, add_spells
from skewscope.study.store import Connection, transaction
from skewscope.tables.cells import as_text
from skewscope.tables.read import each_input, read_table
from skewscope.text import count, listing

SHOWN_PROBLEMS = 5


@dataclass(slots=True)
class _Tally:
    read: Counter[str] = field(default_factory=Counter)  # rows, by kind of table
    stored: Counter[str] = field(default_factory=Counter)
    left_out: set[str] = field(default_factory=set)  # people who withdrew
    nameless: int = 0  # listed posts without an id
    renamed: int = 0  # snapshots that reused an id


def add_files(db: Connection, store: Path, given: Mapping[str, Tables], **options: Any) -> Report:
    """`options` are those of `Reading`."""
    given, tally = _with_lists_as_posts(given), _Tally()
    parts: dict[str, list[FeedRows]] = defaultdict(list)
    if "lookup" in given:
        parts["lookup"].append(lookup := rosters.read_lookup(given["lookup"], column=options["column"]))
        options["lookup"] = lookup.rows
    with transaction(db):
        before = db.total_changes()
        for kind, part in _parts(given, options):
            _add_part(db, kind, part, tally)
            parts[kind].append(replace(part, rows=pl.DataFrame({"row": [0]})))  # all but the rows is needed
        read = {kind: combine(of_kind) for kind, of_kind in parts.items()}
        feeds.check_used(options["column"], {kind: part.columns for kind, part in read.items()})
        if "impressions" in read:
            arms = pl.DataFrame(list(read["impressions"].labels.items()), dict(VIEWERS), orient="row")
            add_viewers(db, _admitted(db, arms, _spellings(db, arms), tally), relabel=False)
        changed = db.total_changes() > before
    withdrew = [Participant(name, pseudonym="withdrawn") for name in sorted(tally.left_out)]
    return replace(_report(store, read, tally, changed=changed), participants=[*participants(db), *withdrew])


def _parts(given: Mapping[str, Tables], options: dict[str, Any]) -> Iterator[tuple[str, FeedRows]]:
    for kind, reader in (("sources", rosters.read_sources), ("viewers", rosters.read_viewers)):
        if kind in given:
            yield kind, reader(given[kind], details=True, **options)
    if "posts" in given:
        posts = feeds.read_posts(given["posts"], details=True, **options)
        # A column `link` is as often the page that a post points to, which the personal filter learns from.
        points_on = posts.mapping.get("url", "").lower() == "link"
        yield "posts", replace(posts, rows=posts.rows.with_columns(link="url")) if points_on else posts
    if "impressions" in given:
        files = feeds.impression_files(given["impressions"])
        reading = Reading(coded=True, details=True, needs=(), **options).of(files)
        batch: list[FeedRows] = []
        for part in (part for file in files for part in feeds.impression_parts(file, reading)):
            if part.rows.height and sum(earlier.rows.height for earlier in batch) >= ROWS_A_PART:
                yield "impressions", joined(combine(batch))
                batch = []
            batch.append(part)
        yield "impressions", joined(combine(batch))
    if "interactions" in given:
        when = {name: options[name] for name in ("column", "date_order", "timezone")}
        table = read_table(given["interactions"], role="interactions", expect=[*ACTOR, *POST], **when)
        yield (
            "interactions",
            FeedRows(
                table.name, interaction_rows(table), notes=table.sheet.notes, columns=table.sheet.columns
            ),
        )


def _add_part(db: Connection, kind: str, part: FeedRows, tally: _Tally) -> None:
    tally.read[kind] += part.rows.height
    spellings = _spellings(db, part.rows)
    for rows in _whole_snapshots(part.rows) if kind == "impressions" else [part.rows]:
        if (rows := _admitted(db, as_text(rows), spellings, tally)).height:
            tally.stored[kind] += _store(db, kind, rows, tally)
    _keep_problems(db, part, tally.left_out)


def _whole_snapshots(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """`rows` in parts of about `ROWS_A_PART`, since rows take far more memory as text than as codes."""
    if rows.height <= ROWS_A_PART:
        yield rows
        return
    key = [name for name in KEY if name in rows.columns]
    runs = rows.select(run=pl.any_horizontal(pl.col(key).ne_missing(pl.col(key).shift())).arg_true())["run"]
    spans = rows[runs].select(key).with_columns(start=runs, end=runs.shift(-1, fill_value=rows.height))
    snapshots = spans.group_by(key, maintain_order=True).agg(
        "start", "end", size=(pl.col("end") - pl.col("start")).sum()
    )
    for _, part in snapshots.group_by(pl.col("size").cum_sum() // ROWS_A_PART, maintain_order=True):
        part = part.select("start", "end").explode("start", "end").sort("start")
        yield rows[part.select(pl.int_ranges("start", "end", dtype=pl.UInt32).explode()).to_series()]


def _report(store: Path, read: Mapping[str, FeedRows], tally: _Tally, *, changed: bool) -> Report:
    problems = [(problem.place, problem.cause) for part in read.values() for problem in part.problems]
    warnings = [f"Could not read {place}: {cause}." for place, cause in problems[:SHOWN_PROBLEMS]]
    if len(problems) > SHOWN_PROBLEMS:
        warnings.append(
            f"{count(len(problems) - SHOWN_PROBLEMS, 'more part')} could not be read: see `problems`."
        )
    if tally.left_out:
        warnings.insert(
            0, f"Left out viewer {listing(sorted(tally.left_out))}, whom this study was told to forget."
        )
    if tally.nameless:
        warnings.append(f"Left out {count(tally.nameless, 'listed post')} without an id.")
    if tally.renamed:
        warnings.append(
            f"{count(tally.renamed, 'snapshot')} reused an earlier id, so the time was added to it."
        )
    stored = listing(count(new, kind.removesuffix("s")) for kind, new in tally.stored.items() if new)
    summary = [
        f"Stored {stored or 'no new rows'}."
        if changed
        else "The study already has all of this. Nothing changed."
    ]
    summary += dict.fromkeys(note for part in read.values() for note in part.remarks)
    renamed = [
        (kind, *pair) for kind, part in read.items() for pair in part.mapping.items() if len(set(pair)) > 1
    ]
    if renamed:
        summary.append(
            f"Columns: {', '.join(dict.fromkeys(f'{name}={column}' for _, name, column in renamed))}."
        )
    counts = [(kind, rows, tally.stored[kind]) for kind, rows in tally.read.items()]
    return Report(
        f"Adding to {store.name}",
        {
            "added": pl.DataFrame(counts, ["table", "read", "stored"], orient="row"),
            "columns": pl.DataFrame(
                renamed, dict.fromkeys(["table", "column", "read_from"], pl.String), orient="row"
            ),
            "problems": pl.DataFrame(problems, dict(PROBLEMS), orient="row"),
        },
        summary=summary,
        warnings=warnings,
        captions={"added": "Rows read, and those among them that were new or changed."},
    )


def _with_lists_as_posts(given: Mapping[str, Tables]) -> dict[str, Tables]:
    """An export of what pages published says so itself, and needs no --posts."""
    readers = {"impressions": feeds.impression_files, "posts": each_input}
    files = {kind: reader(given[kind]) if kind in given else [] for kind, reader in readers.items()}
    unsorted, files["impressions"] = files["impressions"], []
    for item in unsorted:
        files[
            "posts"
            if isinstance(item, Path) and not feeds.recognise(item) and captures.lists_posts(item)
            else "impressions"
        ].append(item)
    return {kind: items for kind, items in {**given, **files}.items() if kind not in files or files[kind]}


def _spellings(db: Connection, rows: pl.DataFrame) -> dict[str, str]:
    """`Anna` and `anna` are one viewer, with one pseudonym, as they are in an audit of the files."""
    counts = dict(rows["viewer"].drop_nulls().value_counts().iter_rows()) if "viewer" in rows.columns else {}
    names = viewer_names(counts, (name for (name,) in db.execute("SELECT viewer FROM viewers")))
    return {spelling: name for spelling, name in names.items() if spelling != name}


def _admitted(db: Connection, rows: pl.DataFrame, spellings: dict[str, str], tally: _Tally) -> pl.DataFrame:
    """`rows` with each viewer under one name, and without those who withdrew."""
    rows = rows.with_columns(pl.col("viewer").replace(spellings)) if spellings else rows
    for person in {"viewer", "actor"} & set(rows.columns):
        if gone := withdrawn(db, rows[person].drop_nulls().unique()):
            tally.left_out |= gone
            rows = rows.filter(~pl.col(person).is_in(list(gone)).fill_null(False))
    return rows


def _store(db: Connection, kind: str, rows: pl.DataFrame, tally: _Tally) -> int:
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
            tally.nameless += rows["post"].null_count()
            return add_published(db, rows.drop_nulls("post"))
        case "interactions":
            return add_interactions(db, rows)
    added = add_impressions(db, rows)
    tally.renamed += added.renamed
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
