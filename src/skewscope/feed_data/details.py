"""The columns of a table that are none of ours, carried along as one JSON object for each row."""

import io
from collections.abc import Collection, Iterable

import msgspec
import polars as pl
import polars.selectors as cs

from skewscope.feed_data.schema import IMPRESSIONS
from skewscope.feed_data.secrets import SECRET_NAME, clean_links
from skewscope.tables.cells import each_distinct, to_text
from skewscope.tables.sheet import key
from skewscope.text import listing

DETAILS = "details"

_OURS = set(map(key, IMPRESSIONS))
_SINGLE_VALUES = cs.string(include_categorical=True) | cs.enum() | cs.numeric() | cs.boolean() | cs.date()
_SINGLE_VALUES |= cs.datetime() | cs.time() | cs.list(cs.string())


def with_details(
    rows: pl.DataFrame,
    frame: pl.DataFrame,
    used: Collection[str],
    notes: list[str],
    viewers: Iterable[str] = (),
) -> pl.DataFrame:
    """`rows`, with the columns of `frame` that are not `used`, as text. `notes` gets those not safe to keep."""
    others = frame.select(~cs.by_name(used))
    kept = [name for name in others.select(_SINGLE_VALUES).columns if not SECRET_NAME.search(key(name))]
    if left := [column.name for column in others if column.name not in kept and column.count()]:
        notes.append(f"Not kept, as they may hold secrets or are no single values: {listing(left, 12)}.")
    if not kept:
        return rows
    fields = (
        clean_links(cs.by_name(name), viewers).alias(f"own {name}" if key(name) in _OURS else name)
        for name in kept
    )
    texts = pl.DataFrame([to_text(others[name]) for name in kept])
    return rows.with_columns(texts.select(pl.struct(fields).struct.json_encode().alias(DETAILS)))


def with_clean_links(rows: pl.DataFrame, viewers: Iterable[str] = ()) -> pl.DataFrame:
    """`rows`, without secrets or tracking parameters in the links of any column of text."""

    def cleaned(values: pl.Series) -> pl.Series:
        return values.to_frame().select(clean_links(pl.first(), viewers)).to_series()

    texts = rows.select(
        cs.string(include_categorical=True) - cs.by_name("viewer", DETAILS, require_all=False)
    )
    return rows.with_columns(each_distinct(column, cleaned) for column in texts)


def merge_details(old: str | None, new: str | None) -> str | None:
    """One row's details, with each value that `new` has in place of the old one."""
    if old is None or new is None:
        return old or new
    known = msgspec.json.decode(old)
    merged = known | {name: value for name, value in msgspec.json.decode(new).items() if value is not None}
    return old if merged == known else msgspec.json.encode(merged).decode()


def unpack_details(details: pl.Series) -> list[pl.Series]:
    """The columns again. Files may spell the name of one differently."""
    if not details.count():
        return []
    lines = io.BytesIO(details.fill_null("{}").str.join("\n").item().encode())
    columns: dict[str, pl.Series] = {}
    for column in pl.read_ndjson(lines, infer_schema_length=None).cast(pl.String):
        columns[key(column.name)] = columns.get(key(column.name), column).fill_null(column)
    return list(columns.values())
