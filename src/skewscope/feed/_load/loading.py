"""A feed that is ready to be measured, one viewer at a time, here or on a cluster."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from skewscope.feed._load.catalogue import Catalogue, build_catalogue
from skewscope.feed._load.inputs import Inputs, gather
from skewscope.feed._load.roster import Viewer, name_viewers
from skewscope.feed._load.survey import BATCH_ROWS, cut, read_piece, survey
from skewscope.feed._load.timeline import Timeline, timelines
from skewscope.feed_data.feed_rows import FeedRows, Reading, stack
from skewscope.options import Executor, Tables, column_map
from skewscope.parallel import ordered_map
from skewscope.progress import progress
from skewscope.report import Report
from skewscope.tables.cells import as_text
from skewscope.tables.columns import check_renamed
from skewscope.tables.files import Problem
from skewscope.tables.sheet import key
from skewscope.tables.times import check_zone
from skewscope.text import count, listing

Result = TypeVar("Result")

KEPT = ("published_at", "sponsored", "shared_by", "shared_at", "source_id", "handle")
TASKS = 16  # the least that a cluster gets, if there are that many viewers
MOST_READINGS = 3  # of each file, before it is cheaper to sort the files by viewer


@dataclass(frozen=True, slots=True)
class Feed:
    catalogue: Catalogue
    viewers: list[Viewer]
    pieces: list[Any]
    reading: Reading
    tables: dict[str, FeedRows]  # how each input was read
    problems: list[Problem]
    digests: Callable[[], list[dict[str, Any]]]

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
        if self.problems:
            places = listing((f"{problem.place}: {problem.cause}" for problem in self.problems), 2)
            lost = count(len(self.problems), "line or post", "lines or posts")
            report.warnings.insert(0, f"{lost} could not be read, and the rest was used ({places}).")
        report.provenance |= {"columns": renamed, "inputs": {"impressions": self.digests()}}
        return report

    def only(self, names: Collection[str]) -> "Feed":
        return replace(self, viewers=[viewer for viewer in self.viewers if viewer.name in names])

    def each_batch(
        self, work: Callable[[Iterator[Timeline]], Result], executor: Executor | None = None
    ) -> Iterator[Result]:
        """Run `work` on the timelines of a batch of viewers, for each batch in the order of the viewers' names."""
        sizes = [viewer.rows for viewer in self.viewers]
        held = isinstance(self.pieces[0], pl.DataFrame)
        limit = min(BATCH_ROWS, sum(sizes) / TASKS) if executor else sum(sizes) if held else BATCH_ROWS
        groups = [self.viewers[run] for run in cut(sizes, limit)]
        needs = [sorted(frozenset().union(*(viewer.pieces for viewer in group))) for group in groups]
        with (
            tempfile.TemporaryDirectory() as scratch,
            ThreadPoolExecutor(2) as threads,
            progress("Measuring the viewers", len(groups)) as advance,
        ):
            if held:
                pieces: Iterator[list[Any]] = (
                    [_of(self.pieces[0], group) if executor else self.pieces[0]] for group in groups
                )
            elif executor is None and sum(map(len, needs)) > MOST_READINGS * len(self.pieces):
                pieces = self._sorted_by_viewer(groups, Path(scratch))
            else:
                pieces = ([self.pieces[at] for at in need] for need in needs)
                executor = executor or threads  # one batch is read while another is measured
            measure = partial(_measure, work, self.catalogue, self.reading)
            for result in ordered_map(measure, zip(groups, pieces, strict=True), executor):
                advance(1)
                yield result

    def each_viewer(self, work: Callable[[Timeline], Result]) -> list[Result]:
        return [result for batch in self.each_batch(lambda lines: list(map(work, lines))) for result in batch]

    def _sorted_by_viewer(self, groups: Sequence[Sequence[Viewer]], scratch: Path) -> Iterator[list[Any]]:
        """Files that are split by day hold every viewer, so each is cut up once instead of read for each batch."""
        for at, piece in enumerate(self.pieces):
            rows = read_piece(piece, self.reading).rows
            for number, group in enumerate(groups if rows.height else ()):
                as_text(_of(rows, group)).write_parquet(scratch / f"{number}-{at}", compression="lz4")
        for number in range(len(groups)):
            files = sorted(scratch.glob(f"{number}-*"))
            yield [FeedRows("", pl.concat(map(pl.read_parquet, files), how="diagonal"))]


def load_feed(
    impressions: Tables, arguments: Mapping[str, Any], *, keep: Sequence[str] = (), extra: Sequence[str] = ()
) -> Feed:
    """Read all that describes a feed.

    `arguments` are those of a feed command, which all name their tables and ways of reading alike.
    `keep` names optional columns of the schema to bring along, and `extra` any others.
    """
    options = {
        name: arguments[name] for name in ("column", "date_order", "timezone", "viewer") if name in arguments
    }
    reading = Reading(**options, keep=(*KEPT, *keep), extra=extra, coded=True)
    check_zone(reading.timezone)
    inputs = gather(
        impressions,
        reading,
        **{role: arguments.get(role) for role in ("posts", "sources", "viewers", "lookup")},
    )
    found = survey(inputs.impressions, inputs.reading, arguments.get("executor"))
    tables = {"impressions": found.read} | inputs.tables
    check_renamed(column_map(reading.column), (name for table in tables.values() for name in table.columns))
    catalogue = build_catalogue(found.entries, inputs.rows("posts"), inputs.rows("sources"))
    return Feed(
        catalogue,
        name_viewers(found.viewers, _rosters(inputs), catalogue.sources, arguments.get("feed")),
        found.pieces,
        inputs.reading,
        {
            role: replace(table, rows=table.rows.head(0) if role == "posts" else table.rows)
            for role, table in tables.items()
        },
        found.read.problems + inputs.problems,
        inputs.start_hashing(),  # only now, because reading takes every core and measuring does not
    )


def _rosters(inputs: Inputs) -> dict[str, pl.DataFrame | None]:
    return {role: inputs.rows(role) for role in ("viewers", "sources", "snapshots")}


def _of(rows: pl.DataFrame, viewers: Sequence[Viewer]) -> pl.DataFrame:
    return rows.filter(pl.col("viewer").is_in([name for viewer in viewers for name in viewer.spellings]))


def _measure(
    work: Callable[[Iterator[Timeline]], Result],
    catalogue: Catalogue,
    reading: Reading,
    batch: tuple[Sequence[Viewer], list[Any]],
) -> Result:
    viewers, pieces = batch
    if isinstance(pieces[0], pl.DataFrame):
        table = pieces[0]
    else:
        table = stack(
            [_of(rows, viewers) for piece in pieces if (rows := read_piece(piece, reading).rows).height]
        )
    return work(timelines(table, viewers, catalogue, check_zone(reading.timezone)))
