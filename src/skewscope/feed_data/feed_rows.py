"""How to read the files of a feed, and the tidy rows that come of it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from skewscope.errors import InputError
from skewscope.feed_data.repairs import owners_of
from skewscope.feed_data.schema import IMPRESSIONS
from skewscope.feed_data.snapshots import OVERLAP, across_files
from skewscope.options import Columns, DateOrder
from skewscope.tables.cells import coded_values, is_coded
from skewscope.tables.columns import IMPRESSION_NAMES, POST_NAMES
from skewscope.tables.files import Problem
from skewscope.tables.read import Table
from skewscope.tables.sheet import coded_text, key
from skewscope.text import count

_OURS = {key(name): name for name in (*IMPRESSIONS, *IMPRESSION_NAMES, *POST_NAMES)} | {"link": "url"}
DAY = "column day"  # the number of the run, where there is no clock
RANKED_AND_TIMED = ("seen_at", "position", "source")


@dataclass(frozen=True, slots=True)
class Reading:
    """How to read the files of one feed."""

    column: Columns = ()
    date_order: DateOrder | None = None
    timezone: str | None = None
    viewer: str | None = None  # for a file that names none
    owners: Mapping[Path, str] = field(default_factory=dict)  # the viewer of each file, if it names none
    twins: Mapping[Path, list[Path]] = field(default_factory=dict)  # for each file, those of its size
    lookup: pl.DataFrame | None = None  # url and source
    keep: Collection[str] | None = None  # the optional columns that are wanted; None is all
    extra: Sequence[str] = ()  # other columns to bring along, in any spelling
    details: bool = False  # bring all of a table's other columns along, in one
    coded: bool = False
    needs: Collection[str] = RANKED_AND_TIMED  # a table that lacks one of these is refused
    unused: Collection[str] = ()  # columns that a reader may skip
    listed: Collection[str] = ()  # the viewers that --viewers names
    arms: Mapping[Path, str] = field(default_factory=dict)  # the folders that name groups of viewers

    def of(self, items: Sequence[object]) -> "Reading":
        """For these files, whose names and sizes can only be judged together."""
        sizes = {item: item.stat().st_size for item in items if isinstance(item, Path)}
        by_size = defaultdict(list)
        for file, size in sizes.items():
            by_size[size].append(file)
        owners, arms = owners_of(list(sizes))
        twins = {file: by_size[size] for file, size in sizes.items()}
        return replace(self, owners=owners, arms=arms, twins=twins)


@dataclass(frozen=True, slots=True)
class FeedRows:
    """Tidy rows, with only the columns that the input could fill, and how they were come by."""

    name: str
    rows: pl.DataFrame
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    mapping: dict[str, str] = field(default_factory=dict)  # the input's name for each column
    columns: list[str] = field(default_factory=list)  # all that the input has
    arms: list[tuple[str, str]] = field(default_factory=list)  # viewers, with the folder of their group
    no_views: int = 0  # entries of data donations that are something else

    @property
    def remarks(self) -> list[str]:
        """All that a report says of how the rows were read."""
        apart = (
            f"{count(self.no_views, 'entry', 'entries')} that are no view, such as searches, were left out."
        )
        return [*self.notes, *([apart] if self.no_views else [])]

    @property
    def labels(self) -> dict[str, str]:
        """The label that its folder gives each viewer. Folders that share a viewer are no groups."""
        labels = dict(self.arms)
        return labels if len(labels) == len(self.arms) else {}


def combine(parts: list[FeedRows], *, may_be_empty: bool = False) -> FeedRows:
    """Several parts as one."""
    first = parts[0]
    if not may_be_empty and not any(part.rows.height for part in parts):
        if problem := next((problem for part in parts for problem in part.problems), None):
            name = next(part.name for part in parts if part.problems)
            raise InputError(f"{problem.place if problem.place.startswith(name) else name}: {problem.cause}.")
        raise InputError(f"{first.name} has no rows below its header. Check that it was exported whole.")
    return FeedRows(
        first.name if len(parts) == 1 else f"{first.name} and {count(len(parts) - 1, 'other')}",
        stack([part.rows for part in parts]),
        [problem for part in parts for problem in part.problems],
        list(dict.fromkeys(note for part in parts for note in part.notes)),
        {name: column for part in parts for name, column in part.mapping.items()},
        list(dict.fromkeys(column for part in parts for column in part.columns)),
        list(dict.fromkeys(arm for part in parts for arm in part.arms)),
        sum(part.no_views for part in parts),
    )


def joined(read: FeedRows) -> FeedRows:
    """The rows of several files, which may overlap, as one table."""
    rows = across_files(read.rows)
    return replace(
        read, rows=rows, notes=[*read.notes, *([OVERLAP] if rows.height < read.rows.height else [])]
    )


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames below one another. A column that is coded in any of them gets one code for all."""
    frames = [frame for frame in frames if frame.width] or frames[:1]
    if len(frames) == 1:
        return frames[0]
    coded = {
        name: coded_text()
        for frame in frames
        for name, kind in frame.schema.items()
        if isinstance(kind, pl.Categorical) and any(other.schema.get(name) != kind for other in frames)
    }

    def recode(column: pl.Series) -> pl.Series:
        if column.name not in coded:
            return column
        if not is_coded(column.dtype):
            return column.cast(pl.String).cast(coded[column.name])
        return coded_values(column).cast(coded[column.name]).gather(column.to_physical()).alias(column.name)

    return pl.concat([pl.DataFrame(list(map(recode, frame))) for frame in frames], how="diagonal")


def extra_name(name: str) -> str:
    """What tidy rows call a column that was asked for in any spelling. Others' names never clash with ours."""
    return _OURS.get(key(name), f"column {key(name)}")


def other_columns(table: Table, found: Mapping[str, str], reading: Reading) -> list[pl.Series]:
    """The columns of `reading.extra` that `table` has, beside those that were `found` to be ours."""
    asked = {extra_name(name): table.find(name) for name in reading.extra}
    return [table.text(column).alias(name) for name, column in asked.items() if column and name not in found]
