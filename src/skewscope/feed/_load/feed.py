"""A feed that is ready to be measured, a batch of viewers at a time, here or on a cluster."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar, Unpack

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._load.batches import Overview, each_batch, first_pass
from skewscope.feed._load.impressions import Impressions
from skewscope.feed._load.inputs import Inputs, gather
from skewscope.feed._load.ordering import arrange
from skewscope.feed._load.posts import Grouping, Posts, build_posts
from skewscope.feed._load.viewers import Viewer, list_participants, name_viewers
from skewscope.feed._options import FeedOptions
from skewscope.feed_data.donations import FEEDS, WATCHED
from skewscope.feed_data.feed_rows import DAY, RANKED_AND_TIMED, FeedRows, Reading, extra_name
from skewscope.feed_data.identity import IDS_BY_SOURCE
from skewscope.feed_data.read import check_used, is_donation
from skewscope.options import Executor, Tables
from skewscope.report import Participant, Report
from skewscope.stats.arrays import Ints, run_starts
from skewscope.tables.cells import as_text
from skewscope.tables.files import Problem
from skewscope.tables.sheet import key
from skewscope.tables.times import check_zone
from skewscope.text import count, listing, period

Result = TypeVar("Result")

KEPT = ("sponsored", "shared_by", "source_id", "handle", "pinned")
TIMES = ("published_at", "shared_at")  # of use only beside a clock, so read only where that is needed
# Columns that every feed has, whatever its files call them.
_DERIVED = {"viewer", "account", "viewerlabel", "feed", "snapshot", "author", "authorlabel"}


class Counts(NamedTuple):
    accounts: int
    snapshots: int
    impressions: int
    dates: Ints  # the days with a snapshot, since 1970


@dataclass(frozen=True)
class Feed:
    viewers: list[Viewer]
    posts: Posts
    reading: Reading
    tables: dict[str, FeedRows]  # how each input was read
    overview: Overview
    digests: Callable[[], list[dict[str, Any]]]
    participants: list[Participant]  # every account of the inputs, which a saved report must not name
    unranked: int  # impressions whose position is not known
    _extents: dict[str, tuple[int, int, Ints]] = field(
        default_factory=dict
    )  # of each viewer that a pass has met

    @property
    def problems(self) -> list[Problem]:
        return [problem for table in self.tables.values() for problem in table.problems]

    def has(self, name: str) -> bool:
        """Whether any input has values in a column that `load_feed` was asked for."""
        column = extra_name(name)
        if key(name) == "label" and len(self.posts.sources.label_names):
            return True
        if column == DAY and self.has("seen_at"):
            return True
        if column == "position":
            return any(viewer.unranked < viewer.rows for viewer in self.viewers)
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
        if executor is None and not self.overview.pieces:
            results = iter([(work(self._whole), _extent(self._whole))])
        else:
            arranged = partial(_work_on, work, self.posts, self.reading)
            results = each_batch(arranged, self.overview, self.viewers, self.reading, executor)
        for result, extent in results:
            self._extents.update(extent)
            yield result

    @property
    def counts(self) -> Counts:
        """How much the impressions hold. It costs a pass over them only if there has been none."""
        if any(viewer.name not in self._extents for viewer in self.viewers):
            list(self.each_batch(len))
        snapshots, impressions, dates = zip(
            *(self._extents[viewer.name] for viewer in self.viewers), strict=True
        )
        accounts = len({viewer.account for viewer in self.viewers})
        return Counts(accounts, sum(snapshots), sum(impressions), np.unique(np.concatenate(dates)))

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
        report.notes += dict.fromkeys(
            note for table in self.tables.values() for note in table.remarks if note != WATCHED
        )
        if any(viewer.feed in FEEDS and viewer.unranked for viewer in self.viewers):
            report.warnings.append(WATCHED)
        if self.posts.ids_by_source:
            report.notes.append(IDS_BY_SOURCE)
        if problems := self.problems:
            places = listing((f"{problem.place}: {problem.cause}" for problem in problems), 2)
            lost = count(len(problems), "line, post or file", "lines, posts or files")
            report.warnings.insert(0, f"{lost} could not be read, and the rest was used ({places}).")
        if self.unranked and self.has("position"):
            counted = "`feed measure` counts them" if "position" in self.reading.needs else "They count"
            report.warnings.append(
                f"The rank of {count(self.unranked, 'impression')} is not known. "
                f"{counted} in shares of all posts, but they are in no top K and no lift."
            )
        report.context = self._context()
        report.participants += self.participants
        report.provenance |= {"columns": renamed, "inputs": {"impressions": self.digests()}}
        return report

    def _context(self) -> str:
        accounts, snapshots, impressions, dates = self.counts
        size = count(snapshots, "snapshot") if self.has("position") else count(impressions, "impression")
        first, last = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(int(day)) for day in dates[[0, -1]])
        when = (
            [period(first, last).partition(" ")[2]]
            if self.has("seen_at")
            else [count(len(dates), "run")]
            if self.has("day")
            else []
        )
        return ", ".join([count(accounts, "account"), size, *when])

    @cached_property
    def _whole(self) -> Impressions:
        return arrange(self.overview.read.rows, self.viewers, self.posts, self.reading)


def load_feed(
    impressions: Tables,
    *,
    columns: Sequence[str] = (),
    optional: Sequence[str] = (),
    needs: Collection[str] = RANKED_AND_TIMED,
    unused: Collection[str] = (),
    executor: Executor | None = None,
    **options: Unpack[FeedOptions],
) -> Feed:
    """Read all that describes a feed, with `columns` of any input, and those of `optional` that one has.

    `needs` says which of seen_at, position and source the question cannot do without, and `unused` which
    it will not look at, so that a reader may skip them.
    """
    reading = Reading(
        options.get("column", ()),
        options.get("date_order"),
        options.get("timezone"),
        options.get("viewer"),
        keep=(*KEPT, *(TIMES if "seen_at" in needs else ())),
        needs=needs,
        unused=() if options.get("sources") is not None else unused,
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
    viewers = name_viewers(overview.viewers, rows, posts.sources, options.get("feed"), overview.read.labels)
    _check_needs(overview, viewers, needs)
    unranked = sum(viewer.unranked for viewer in viewers)
    if unranked and "position" in needs:
        viewers = [viewer for viewer in viewers if viewer.unranked < viewer.rows]
    participants = inputs.participants or list_participants(
        overview.viewers, rows, posts.sources, _donors(inputs), inputs.pseudonymised
    )
    overview = replace(overview, posts=pl.DataFrame())
    # Hashing starts only now, because reading takes every core and measuring does not.
    feed = Feed(
        viewers, posts, inputs.reading, tables, overview, inputs.start_hashing(), participants, unranked
    )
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
    reading: Reading,
    viewers: Sequence[Viewer],
    rows: pl.DataFrame,
) -> tuple[Result, dict[str, tuple[int, int, Ints]]]:
    batch = arrange(rows, viewers, posts, reading)
    return work(batch), _extent(batch)


def _extent(batch: Impressions) -> dict[str, tuple[int, int, Ints]]:
    """Each viewer's snapshots, impressions and days."""
    bounds = np.searchsorted(batch.owner, np.arange(len(batch.viewers) + 1))
    rows = np.diff(np.append(batch.first, len(batch))[bounds]).tolist()
    dates = np.split(batch.date, bounds[1:-1])
    return {
        viewer.name: (len(days), size, days[run_starts(days)])
        for viewer, size, days in zip(batch.viewers, rows, dates, strict=True)
    }


def _donors(inputs: Inputs) -> list[str]:
    """Also those whose donation could not be read."""
    return [name for file, name in inputs.reading.owners.items() if is_donation(file)]


def _check_needs(overview: Overview, viewers: Sequence[Viewer], needs: Collection[str]) -> None:
    rows, untimed = overview.viewers.select(pl.sum("rows", "untimed")).row(0)
    causes = [note for note in overview.read.notes if note.startswith("The rank of ")]
    instead = "`skewscope feed measure` and `feed compare` need none."
    if "position" in needs and all(viewer.unranked == viewer.rows for viewer in viewers):
        raise InputError(
            f"No impression of {overview.read.name} has a known rank. {' '.join([*causes, instead])}"
        )
    if "seen_at" in needs and untimed == rows:
        raise InputError(f"No impression of {overview.read.name} has a time. {instead}")
    if 0 < untimed < rows:
        raise InputError(
            f"{count(untimed, 'impression')} of {rows:,} have no time, and the others have one. Name its column "
            "with --column seen_at=NAME, or give the two kinds of file apart."
        )


def _values_by_entry(column: str, batch: Impressions) -> pl.DataFrame:
    values = pl.col(column) if column in batch.table else pl.lit(None)
    return as_text(batch.table.select(entry=batch.entry, value=values).unique()).cast({"value": pl.String})
