"""CSV and TSV, with any separator, and a title above the header or none."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, tee
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
import polars.selectors as cs

from skewscope.errors import InputError
from skewscope.tables.files import MB, Problem, encoding_of, is_packed, read_bytes, stem_of
from skewscope.tables.sheet import HEAD_ROWS, Sheet, Wanted, coded_text, column_names, filled, find_header
from skewscope.text import listing

SEPARATORS = ",;\t|"
LARGEST_DECODED = 64 * MB  # a larger file is read where it lies, as UTF-8
HEAD_LINES = 200
LONGEST_CELL = 16 * MB
CUT_OFF = "the last line is cut off"
# Prose that runs over lines may hold a few commas just where a row has them, but hardly so many.
LEAST_SWALLOWED_COMMAS = 4


@dataclass(frozen=True, slots=True)
class _Body:
    """The rows of a file below its header."""

    path: Path
    content: Path | bytes
    separator: str
    skipped: int  # lines above the first row
    width: int = 0
    stray_quotes: set[int] = field(default_factory=set)  # the lines at which `records` has met one

    def records(self) -> Iterator[tuple[int, list[str]]]:
        with io.TextIOWrapper(_open(self.content), "utf-8-sig", newline="") as text:
            try:
                for line, record, raw in _records(
                    islice(text, self.skipped, None), self.separator, self.path
                ):
                    if self._are_rows(raw):
                        self.stray_quotes.add(self.skipped + line)
                        for at, row in enumerate(raw, self.skipped + line):
                            yield at, re.split(self.cell_end, row.rstrip("\r\n")) if row.strip() else []
                    else:
                        yield self.skipped + line, record
            except UnicodeError as error:
                raise InputError(
                    f"{self.path} is not UTF-8 throughout: it mixes encodings, or is in another one and over "
                    f"{LARGEST_DECODED // MB} MB. Save it as CSV UTF-8."
                ) from error

    @property
    def cell_end(self) -> str:
        """The pattern of a separator, which in prose would have a space after it."""
        return "\t" if self.separator == "\t" else re.escape(self.separator) + r"(?! )"

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether the lines of one record are each a whole row, which a stray quote has joined."""
        if len(lines) == 1:
            return False
        rows = [line for line in lines if line.strip()]
        least = 1 if self.separator == "\t" else LEAST_SWALLOWED_COMMAS
        return (len(rows) - 1) * (self.width - 1) >= least and all(
            len(re.findall(self.cell_end, row)) == self.width - 1 for row in rows
        )

    def place(self, row: int) -> str:
        return f"{self.path}, line {next(islice(self.records(), row, None), (self.skipped + row + 1,))[0]}"


def read_delimited(path: Path, wanted: Wanted) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    content, notes = _content(path)
    with _open(content) as stream:
        opening = b"".join(islice(iter(partial(stream.readline, 4 * MB), b""), HEAD_LINES)).decode(
            "utf-8-sig", "replace"
        )
        stream.seek(max(stream.seek(0, io.SEEK_END) - MB // 16, 0))
        last_line = stream.read().rpartition(b"\n")[2].decode(errors="replace")
    if "\0" in opening[:200]:
        raise InputError(f"{path} is not text. Save it as CSV, xlsx, Parquet or JSON.")
    heads = {
        mark: list(islice(_records(io.StringIO(opening, newline=""), mark, path), HEAD_ROWS))
        for mark in SEPARATORS
    }
    separator = max(heads, key=lambda mark: _fit([row for _, row, _ in heads[mark]], wanted))
    head = [row for _, row, _ in heads[separator]]
    if not any(map(filled, head)):
        raise InputError(f"{path} is empty. It needs a header and at least one row.")

    first, named = find_header(head, wanted)
    starts = [line for line, _, _ in heads[separator]] + [opening.count("\n") + 2]
    body = _Body(path, content, separator, starts[first + named] - 1, len(head[first]))
    header = head[first] if named else [""] * max(len(row) for _, row in body.records())
    names = column_names(header, str(path))
    columns = wanted.columns(names)
    # Polars does not take a quote for one when a space stands before it.
    slow = f'{separator} "' in opening
    first_row = dict(zip(names, head[first + named :][0] if head[first + named :] else (), strict=False))
    picked = set(wanted.parsed(names) if wanted.parsed else ()).intersection(columns, first_row)
    parsers = {name: parser for name in picked if (parser := _parser(name, first_row[name])) is not None}
    frame = None if slow or not parsers else _scan(body, names, columns, wanted.coded, parsers)
    if frame is None and not slow:  # as text, which can be read in any spelling, and quoted in an error
        frame = _scan(body, names, columns, wanted.coded, {})
    if frame is None:
        frame = _read_slowly(body, names, columns, wanted)

    problems = []
    whole = named and all(len(row) >= len(names) for row in head[first:-1] if filled(row))
    if wanted.tolerant and whole and frame.height > 1 and _is_short(last_line, body, len(names)):
        problems.append(Problem(body.place(frame.height - 1), CUT_OFF))
        frame, last_line = frame.head(-1), ""
    if body.stray_quotes:
        notes.append(
            f"In {path.name}, a stray quote would have joined whole rows into one cell, at line "
            f"{listing(sorted(body.stray_quotes))}. It was read as text."
        )

    def sample() -> pl.DataFrame:
        rows = head[first + named :]
        cells = {name: [row[at] or None for row in rows if at < len(row)] for at, name in enumerate(names)}
        return pl.DataFrame(
            pl.Series(name, column, pl.String).extend_constant(None, len(rows) - len(column))
            for name, column in cells.items()
        )

    decimal = "." if separator == "," else None
    return Sheet(
        str(path),
        stem_of(path),
        names,
        frame,
        body.place,
        problems,
        decimal,
        bool(last_line),
        notes=notes,
        head=sample,
    )


def _content(path: Path) -> tuple[Path | bytes, list[str]]:
    """The file as UTF-8 with plain line ends, and a note if its encoding had to be guessed."""
    if path.stat().st_size > LARGEST_DECODED and not is_packed(path):
        return path, []
    content = read_bytes(path)
    if len(content) > LARGEST_DECODED:
        return content, []
    encoding = "utf-8" if content.isascii() and b"\0" not in content[:4] else encoding_of(content)
    if encoding != "utf-8":
        content = content.decode(encoding, "replace").encode()
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    guess = (
        f"{path.name} is not Unicode, and was read as {encoding}. If names look wrong, save it as CSV UTF-8."
    )
    return content, [] if encoding.lower().startswith("utf") or content.isascii() else [guess]


def _open(content: Path | bytes) -> IO[bytes]:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def _records(lines: Iterable[str], separator: str, path: Path) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each record, with the number of the line that it starts on and the lines that it takes."""
    lines, copies = tee(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    done = 0
    try:
        for record in reader:
            yield done + 1, record, list(islice(copies, reader.line_num - done))
            done = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path} has a cell that is longer than the limit of {LONGEST_CELL // MB} MB, or is no table "
            f"({error}). Look for a quote that is not closed."
        ) from error


def _fit(head: list[list[str]], wanted: Wanted) -> tuple[int, int, int]:
    """How well a separator cuts the first rows: into expected names, then into rows of one width."""
    widths = Counter(len(row) for row in head if len(row) > 1)
    width, rows = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    if 2 * widths.total() < sum(map(bool, head)):
        width = rows = 0
    return max(map(wanted.matches, head), default=0), rows, width


def _parser(name: str, example: str) -> pl.Expr | None:
    """For a column that begins with a whole number, or with a time in ISO's fixed width."""
    if re.fullmatch(r"[0-9]{1,6}", example):
        return pl.col(name).cast(pl.Int32)
    if not (time := re.fullmatch(r"(?:19|20)[0-9-]{8}([T ])[0-9:]{8}(Z?)", example)):
        return None
    times = pl.col(name).str.to_datetime(f"%Y-%m-%d{time[1]}%H:%M:%S{time[2]}", time_unit="us", cache=False)
    return times.cast(pl.Datetime("us", "UTC")) if time[2] else times


def _scan(
    body: _Body, names: list[str], columns: list[str], coded: bool, parsers: dict[str, pl.Expr]
) -> pl.DataFrame | None:
    """The columns, or None if the file needs the slow reader, which can name the line at fault."""
    # One spare column takes a trailing separator, and shows a row that has too many cells.
    spare = "\0"
    schema = dict.fromkeys([*names, spare], pl.String)
    try:
        rows = pl.scan_csv(
            body.content,
            has_header=False,
            schema=schema,
            separator=body.separator,
            skip_lines=body.skipped,
            glob=False,
            missing_columns="insert",
        )
        frame = (
            rows.select(cs.by_name(columns), pl.col(spare).is_null())
            .with_columns(parsers.values())
            .cast({name: coded_text() for name in columns if coded and name not in parsers})
            .collect()
        )
    except pl.exceptions.PolarsError:
        return None
    if any(str(column.min()) < "1900" for column in frame.select(cs.datetime())):
        return None  # %Y also takes the 24 of 24-01-18
    return frame.drop(spare) if frame[spare].all() and not _may_swallow_rows(body) else None


def _may_swallow_rows(body: _Body) -> bool:
    """Whether a line end inside quotes stands between two lines that each look like a whole row."""
    cell_end, quotes, last = re.compile(body.cell_end.encode()), 0, b""
    with _open(body.content) as stream:
        while block := stream.read(MB) + stream.readline():
            block, last = last + block, b""  # a block's last line is judged with the line after it
            if b'"' not in block and quotes % 2 == 0:
                continue
            cut = block.rfind(b"\n", 0, -1) + 1
            octets = np.frombuffer(block, np.uint8, cut)
            marks, ends = np.flatnonzero(octets == ord('"')), np.flatnonzero(octets == ord("\n"))
            for end in ends[(quotes + np.searchsorted(marks, ends)) % 2 == 1].tolist():
                before = block[block.rfind(b"\n", 0, end) + 1 : end]
                after = block[end + 1 : max(block.find(b"\n", end + 1), 0) or None]
                lines = [line for line in (before, after) if line.strip()]
                if lines and all(len(cell_end.findall(line)) == body.width - 1 for line in lines):
                    return True
            quotes, last = quotes + len(marks), block[cut:]
    return False


def _read_slowly(body: _Body, names: list[str], columns: list[str], wanted: Wanted) -> pl.DataFrame:
    places = [names.index(name) for name in columns]
    cells: list[list[str | None]] = [[] for _ in columns]
    for line, record in body.records():
        if filled(record[len(names) :]):
            raise InputError(
                f"{body.path}, line {line}: the row has {len(record)} cells, but the header has "
                f"{len(names)}. Put quotes around a text that contains {body.separator!r}."
            )
        if len(record) < len(names) and record and record[-1].count("\n") > 1:
            raise InputError(
                f"{body.path}, line {line}: a quote is opened and never closed. Close it or remove it."
            )
        for column, at in zip(cells, places, strict=True):
            column.append(record[at] or None if at < len(record) else None)
    return pl.DataFrame(
        pl.Series(name, column, coded_text() if wanted.coded else pl.String)
        for name, column in zip(columns, cells, strict=True)
    )


def _is_short(last_line: str, body: _Body, width: int) -> bool:
    if not last_line.strip() or len(next(_records([last_line], body.separator, body.path))[1]) >= width:
        return False
    # The line may only be the end of a quoted text of several lines.
    return last_line.count('"') % 2 == 0 or len(deque(body.records(), maxlen=1)[0][1]) < width
