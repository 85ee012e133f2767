"""Moving data frames in and out of SQLite without a Python call for each row."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from skewscope.feed_data.schema import Schema
from skewscope.study.store import Connection

ROWS_A_STATEMENT = 100
ROWS_A_BATCH = 50_000


def select(db: Connection, sql: str, schema: Schema, bindings: Sequence[Any] = ()) -> pl.DataFrame:
    """Run a query whose columns are those of `schema`, in order. Each crosses over as one JSON array."""
    names = [f"c{index}" for index in range(len(schema))]
    arrays = ", ".join(f"json_group_array({name})" for name in names)
    query = f"WITH found ({', '.join(names)}) AS ({sql}) SELECT count(*), {arrays} FROM found"
    height, *columns = db.execute(query, bindings).get
    if not height:
        return pl.DataFrame(schema=dict(schema))
    return pl.DataFrame(
        _decode(array, kind, height).alias(name)
        for array, (name, kind) in zip(columns, schema.items(), strict=True)
    )


def select_all(
    db: Connection, table: str, schema: Schema, *, key: str = "id", step: int = 100_000
) -> pl.DataFrame:
    """Read a table of any size, `step` values of its integer `key` at a time."""
    last = db.execute(f"SELECT ifnull(max({key}), 0) FROM {table}").get
    sql = f"SELECT {', '.join(schema)} FROM {table} WHERE {key} >= ? AND {key} < ?"
    return pl.concat(select(db, sql, schema, (start, start + step)) for start in range(0, last + 1, step))


def insert(db: Connection, table: str, rows: pl.DataFrame, conflict: str = "") -> int:
    """Insert rows, with an optional ON CONFLICT clause, and count those that changed the table."""
    filled = [column for column in rows if column.null_count() < rows.height]
    if not filled:
        return 0
    stored = pl.DataFrame(column.to_physical() for column in filled)
    row_marks = f"({', '.join('?' * stored.width)})"
    before = db.total_changes()
    for batch in stored.iter_slices(ROWS_A_BATCH):
        values = _row_major(batch)
        size = ROWS_A_STATEMENT * stored.width
        whole = len(values) - len(values) % size
        for height, statements in (
            (ROWS_A_STATEMENT, [values[start : start + size] for start in range(0, whole, size)]),
            (1, [values[start : start + stored.width] for start in range(whole, len(values), stored.width)]),
        ):
            marks = ", ".join([row_marks] * height)
            db.executemany(
                f"INSERT INTO {table} ({', '.join(stored.columns)}) VALUES {marks} {conflict}", statements
            )
    return db.total_changes() - before


def as_json(values: Iterable[Any]) -> str:
    """Any number of values as one binding, for `IN (SELECT value FROM json_each(?))`."""
    return msgspec.json.encode(list(values)).decode()


def _row_major(rows: pl.DataFrame) -> list[Any]:
    if rows.height == ROWS_A_BATCH and all(c.dtype.is_signed_integer() and not c.has_nulls() for c in rows):
        return rows.to_numpy(order="c").ravel().tolist()
    return list(chain.from_iterable(zip(*(column.to_list() for column in rows), strict=True)))


def _decode(array: str, kind: pl.DataType, height: int) -> pl.Series:
    if len(array) == 5 * height + 1 and array == f"[{'null,' * (height - 1)}null]":
        return pl.repeat(None, height, dtype=kind, eager=True)
    carrier = kind if kind in (pl.String, pl.Float64) else pl.Int64()
    values: pl.Series = pl.Series([array]).str.json_decode(pl.List(carrier))[0]
    return values.cast(kind)
