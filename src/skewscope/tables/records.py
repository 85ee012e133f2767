"""JSON and NDJSON as tables. Every value becomes text, so that a 19-digit id keeps its digits."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from skewscope.errors import InputError
from skewscope.tables.files import Problem, parse_json, read_text, stem_of, suffix_of
from skewscope.tables.sheet import HEAD_ROWS, Sheet, Wanted, column_names

BATCH = 50_000
FLATTENED_LEVELS = 3


def read_records(path: Path, wanted: Wanted, role: str) -> Sheet:
    """A list of objects, an object that holds such a list or a list for each column, or one object a line."""
    text = read_text(path).strip("\ufeff \t\r\n")
    if not text:
        raise InputError(f"{path} is empty. It needs at least one record.")
    problems: list[Problem] = []
    lines: list[int] = []
    first_line = text[: max(text.find("\n"), 0)].strip()
    if (first_line.startswith("{") and first_line.endswith("}")) or (
        suffix_of(path) != ".json" and text[0] not in "{["
    ):
        records = _lines(path, text, lines, problems if wanted.tolerant else None)
    else:
        records = iter(_list_in(parse_json(text, path), path, role))
    batches = [_frame(batch, path) for batch in iter(lambda: list(islice(records, BATCH)), [])]
    frame = pl.concat(batches, how="diagonal") if batches else pl.DataFrame()
    names = frame.columns = column_names(frame.columns, str(path))

    def place(row: int) -> str:
        return f"{path}, line {lines[row]}" if lines else f"{path}, record {row + 1}"

    head = frame.head(HEAD_ROWS)
    return Sheet(
        str(path),
        stem_of(path),
        names,
        frame[wanted.columns(names)],
        place,
        problems,
        decimal=".",
        head=head.clone,
    )


def _lines(path: Path, text: str, lines: list[int], problems: list[Problem] | None) -> Iterator[Any]:
    for number, line in enumerate(text.split("\n"), start=1):
        if not line or line.isspace():
            continue
        try:
            record = parse_json(line, f"{path}, line {number}")
        except InputError:
            if problems is None:
                raise
            problems.append(Problem(f"{path}, line {number}", "the line is cut off or is not JSON"))
        else:
            lines.append(number)
            yield record


def _list_in(document: Any, path: Path, role: str) -> list[Any]:
    if isinstance(document, list):
        return document
    if isinstance(document, dict):
        lists = {name: value for name, value in document.items() if isinstance(value, list)}
        tables = {name: value for name, value in lists.items() if value and isinstance(value[0], dict)}
        if role in tables or len(tables) == 1:
            return tables.get(role) or next(iter(tables.values()))
        if lists and len(lists) == len(document) and len(set(map(len, lists.values()))) == 1 and not tables:
            return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
        if not tables:
            return [document]
    raise InputError(f"{path} holds no single table. Save a list of records, each with the same keys.")


def _frame(records: list[Any], path: Path) -> pl.DataFrame:
    if not all(isinstance(record, dict) for record in records):
        raise InputError(
            f"{path} holds values that are not records. Save a list of objects, one for each row."
        )
    return pl.DataFrame(dict(_columns(records, "", FLATTENED_LEVELS)))


def _columns(records: list[dict[str, Any]], prefix: str, levels: int) -> Iterator[tuple[str, pl.Series]]:
    """A nested object gives columns such as `author.name`."""
    for name in dict.fromkeys(name for record in records for name in record):
        values = [record.get(name) for record in records]
        kinds = set(map(type, values)) - {type(None)}
        if kinds == {dict} and levels:
            yield from _columns([value or {} for value in values], f"{prefix}{name}.", levels - 1)
        else:
            yield prefix + name, pl.Series(values if kinds == {str} else map(_text, values), dtype=pl.String)


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(item, str | int) for item in value):
        return "|".join(map(str, value))
    return msgspec.json.encode(value).decode()
