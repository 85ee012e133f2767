"""A feed that is ready to be measured, a batch of viewers at a time, here or on a cluster."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar, Unpack

import polars as pl

from skewscope.errors import InputError
from skewscope.feed._load.batches import Overview, each_batch, first_pass
from skewscope.feed._load.impressions import Impressions, arrange
from skewscope.feed._load.inputs import gather
from skewscope.feed._load.posts import Grouping, Posts, build_posts
from skewscope.feed._load.viewers import Viewer, list_participants, name_viewers
from skewscope.feed._options import FeedOptions
from skewscope.feed_data.feed_rows import FeedRows, Reading, extra_name
from skewscope.feed_data.identity import IDS_BY_SOURCE
from skewscope.feed_data.read import check_used
from skewscope.options import Executor, Tables
from skewscope.report import Participant, Report
from skewscope.tables.cells import as_text
from skewscope.tables.files import Problem
from skewscope.tables.sheet import key
from skewscope.tables.times import check_zone
from skewscope.text import count, listing

Result = TypeVar("Result")

KEPT = ("published_at", "sponsored", "shared_by", "shared_at", "source_id", "handle")
# Columns that every feed has, whatever its files call them.
_DERIVED = {"viewer", "account", "viewerlabel", "feed", "snapshot", "day", "author", "authorlabel"}


@dataclass(frozen=True)
class Feed:
    viewers: list[Viewer]
    posts: Posts
    reading: Reading
    tables: dict[str, FeedRows]  # how each input was read
    overview: Overview
    digests: Callable[[], list[dict[str, Any]]]
    participants: list[Participant]  # every account of the inputs, which a saved report must not name

    @property
    def problems(self) -> list[Problem]:
        return [problem for table in self.tables.values() for problem in table.problems]

    def only(self, names: Collection[str]) -> "Feed":
        return replace(self, viewers=[viewer for viewer in self.viewers if viewer.name in names])

    def has(self, name: str) -> bool:
        """Whether any input has values in a column that `load_feed` was asked for."""
        column = extra_name(name)
        if key(name) == "label" and len(self.posts.sources.label_names):
            return True
        tables = (
            read.rows for role, read in self.tables.items() if (role, key(name)) != ("viewers", "label")
        )
        return key(name) in _DERIVED or any(column in rows and rows[column].count() for rows in tables)

    def grouping(self, name: str) -> Grouping:
        """Posts by any column. `source` and `label` credit a repost to its sharer; `author` and `author label` do not."""
        table, sources, column = self.posts.table, self.posts.sources, extra_name(name)
        code = table["source" if key(name).startswith("author") else "code"]
        if key(name) in ("source", "author"):
            return Grouping(name, code.to_numpy().astype(int), sources.names)
        if key(name) in ("label", "authorlabel") and len(sources.label_names):
            return Grouping(name, sources.label_codes[code.to_numpy()], sources.label_names)
        values = table.get_column(column, default=pl.repeat(None, table.height, eager=True)).cast(pl.String)
        if column in self.tables["impressions"].rows:
            seen = pl.concat(self.each_batch(partial(_values_by_entry, column)))
            seen = seen.group_by("entry").agg(pl.min("value"))
            values = values.fill_null(values.clear(len(values)).scatter(seen["entry"], seen["value"]))
        if column in sources.columns:
            values = values.fill_null(sources.columns[column].gather(code))
        return Grouping.of(name, values)

    def each_batch(
        self, work: Callable[[Impressions], Result], executor: Executor | None = None
    ) -> Iterator[Result]:
        """Run `work` on the impressions of each batch of viewers, in the order of the viewers."""
        if executor is None and not self.overview.files:
            return iter([work(self._whole)])
        arranged = partial(_work_on, work, self.posts, check_zone(self.reading.timezone))
        return each_batch(arranged, self.overview, self.viewers, self.reading, executor)

    def each_viewer(self, work: Callable[[Impressions], Result]) -> list[Result]:
        return [result for batch in self.each_batch(lambda batch: list(map(work, batch))) for result in batch]

    def completed(self, report: Report) -> Report:
        """`report`, with how the inputs were read, what of them could not be, and their hashes."""
        renamed = {
            role: found
            for role, table in self.tables.items()
            if (found := {name: column for name, column in table.mapping.items() if key(name) != key(column)})
        }
        report.notes += [
            f"Columns of the {role}: {', '.join(f'{column} as {name}' for name, column in mapping.items())}."
            for role, mapping in renamed.items()
        ]
        report.notes += dict.fromkeys(note for table in self.tables.values() for note in table.notes)
        if self.posts.ids_by_source:
            report.notes.append(IDS_BY_SOURCE)
        if problems := self.problems:
            places = listing((f"{problem.place}: {problem.cause}" for problem in problems), 2)
            lost = count(len(problems), "line or post", "lines or posts")
            report.warnings.insert(0, f"{lost} could not be read, and the rest was used ({places}).")
        report.participants += self.participants
        report.provenance |= {"columns": renamed, "inputs": {"impressions": self.digests()}}
        return report

    @cached_property
    def _whole(self) -> Impressions:
        return arrange(self.overview.read.rows, self.viewers, self.posts, check_zone(self.reading.timezone))


def load_feed(
    impressions: Tables,
    *,
    columns: Sequence[str] = (),
    optional: Sequence[str] = (),
    executor: Executor | None = None,
    **options: Unpack[FeedOptions],
) -> Feed:
    """Read all that describes a feed, with `columns` of any input, and those of `optional` that one has."""
    reading = Reading(
        options.get("column", ()),
        options.get("date_order"),
        options.get("timezone"),
        options.get("viewer"),
        keep=KEPT,
        extra=[*columns, *optional],
        coded=True,
    )
    check_zone(reading.timezone)
    inputs = gather(impressions, reading, options)
    overview = first_pass(inputs.impressions, inputs.reading, executor)
    tables = {"impressions": overview.read} | inputs.tables
    named = [name for table in tables.values() for name in table.columns]
    from_files = {role: table for role, table in tables.items() if table.mapping or not inputs.stored}
    check_used(reading.column, {role: table.columns for role, table in from_files.items()})
    rows = {role: table.rows for role, table in inputs.tables.items()}
    posts = build_posts(overview.posts, rows.get("posts"), rows.get("sources"))
    viewers = name_viewers(overview.viewers, rows, posts.sources, options.get("feed"))
    participants = inputs.participants or list_participants(
        overview.viewers, rows, posts.sources, inputs.pseudonymised
    )
    # Hashing starts only now, because reading takes every core and measuring does not.
    feed = Feed(viewers, posts, inputs.reading, tables, overview, inputs.start_hashing(), participants)
    if missing := next((name for name in columns if not feed.has(name)), None):
        known = f"Their columns are {listing(dict.fromkeys(named), 40)}." if named else ""
        step = (
            "Give the labels of the sources with --sources." if key(missing) == "label" else "Name another."
        )
        raise InputError(f'No input has a column "{missing}" with values. {known} {step}'.replace("  ", " "))
    return feed


def _work_on(
    work: Callable[[Impressions], Result],
    posts: Posts,
    timezone: str,
    viewers: Sequence[Viewer],
    rows: pl.DataFrame,
) -> Result:
    return work(arrange(rows, viewers, posts, timezone))


def _values_by_entry(column: str, batch: Impressions) -> pl.DataFrame:
    values = pl.col(column) if column in batch.table else pl.lit(None)
    return as_text(batch.table.select(entry="entry code", value=values).unique()).cast({"value": pl.String})
