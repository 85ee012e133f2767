"""What a reader of one file format returns, and how it finds the header."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import polars as pl

from skewscope.errors import InputError
from skewscope.tables.files import Problem

HEAD_ROWS = 50
MOST_COLUMNS = 200_000
_MOMENT = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}[T ]+\d{1,2}:\d\d|1\d{9}(\d{3})?$")

Row = Sequence[str | None]


@dataclass(frozen=True, slots=True)
class Wanted:
    """What the caller knows of a table before it is read."""

    names: frozenset[str] = frozenset()  # the keys of likely column names
    keep: Callable[[list[str]], Collection[str]] | None = None  # picks the columns to load
    coded: bool = False  # text as categories: faster and smaller when values repeat
    header: bool = True  # False takes the first row for data, whatever it holds
    tolerant: bool = False  # a cut-off line is a problem to report, not an error
    # Picks the columns of times and whole numbers, which need no code if they can be parsed as they are read.
    parsed: Callable[[list[str]], Collection[str]] | None = None

    def columns(self, names: list[str]) -> list[str]:
        kept = set(self.keep(names) if self.keep else names)
        return [name for name in names if name in kept] or names[:1]

    def matches(self, row: Row) -> int:
        return len(self.names & {key(cell) for cell in row if cell and len(cell) < 100})


@dataclass(frozen=True, slots=True)
class Sheet:
    """The rows of one file, or of one sheet of a workbook."""

    name: str
    stem: str
    columns: list[str]  # all that the file has, loaded or not
    frame: pl.DataFrame
    place: Callable[[int], str]
    problems: list[Problem] = field(default_factory=list)
    decimal: str | None = None  # the decimal mark, where the format settles it
    unfinished: bool = False  # the last line has no line end, so its last cell may be cut short
    typed: bool = False  # the columns came with types of their own
    notes: list[str] = field(default_factory=list)
    head: Callable[[], pl.DataFrame] | None = None  # the first rows, with the columns that were not loaded

    def sample(self) -> pl.DataFrame:
        return self.head() if self.head else self.frame.head(HEAD_ROWS)

    def only(self, kept: pl.Series) -> "Sheet":
        """The rows for which `kept` is true, each still with its place in the file."""
        rows = kept.arg_true()
        return replace(self, frame=self.frame[rows], place=lambda row: self.place(rows[row]))


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """`Seen At`, `seen_at` and `seenAt` are one name."""
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def filled(row: Row) -> int:
    return sum(bool(cell and cell.strip()) for cell in row)


def find_header(head: Sequence[Row], wanted: Wanted) -> tuple[int, bool]:
    """The index of a table's first row below any title, and whether that row names the columns."""
    if not wanted.header:
        return 0, False
    matches = [wanted.matches(row) for row in head]
    if max(matches) >= 2:
        return matches.index(max(matches)), True
    widths = sorted(width for row in head if (width := filled(row)))
    usual = widths[len(widths) // 2]
    timed = [bool(row and row[0] and _MOMENT.match(row[0].strip())) for row in head]
    # pandas leaves the name of its index column empty.
    spans = [filled(row) + (len(row) > 1 and not row[0] and bool(row[1])) for row in head]
    first = next(at for at, span in enumerate(spans) if span > usual / 2 or timed[at])
    if usual == 1 and any(matches):
        first = matches.index(1)
    return first, not timed[first]


def column_names(header: Row, name: str) -> list[str]:
    """A distinct name for each column. An empty one is called by its place: `column_3`."""
    if len(header) > MOST_COLUMNS:
        raise InputError(f"{name} has more than the limit of {MOST_COLUMNS:,} columns. Is it a table?")
    names: dict[str, None] = {}
    for at, cell in enumerate(header, start=1):
        text = unicodedata.normalize("NFC", cell or "").strip() or f"column_{at}"
        names[f"{text} (column {at})" if text in names else text] = None
    return list(names)


def coded_text() -> pl.Categorical:
    """Categories of a column's own, so that its codes are small and dense."""
    return pl.Categorical(pl.Categories.random())
