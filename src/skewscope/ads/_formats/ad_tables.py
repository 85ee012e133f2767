"""Records of Meta's Ad Library as people save them in tables: nested in cells, in long rows, or spread wide."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import polars as pl

from skewscope.errors import InputError
from skewscope.tables.cells import CellError, to_numbers
from skewscope.tables.read import Table

BREAKDOWN, SHARES = "age_country_gender_reach_breakdown", "demographic_distribution"
# Each field of the API, with its names in the website's export and in other tools.
_TEXTS = {
    "id": ("id", "ad_archive_id", "ad_id", "ad_library_id", "library_id", "ad"),
    "ad_snapshot_url": ("ad_snapshot_url",),
    "page_name": ("page_name", "advertiser", "advertiser_name"),
    "bylines": ("bylines", "byline", "funding_entity", "payer", "disclaimer"),
    "ad_delivery_start_time": ("ad_delivery_start_time", "ad_creation_time", "start_date"),
    "currency": ("currency",),
    "target_gender": ("target_gender",),
}
_LISTS = (BREAKDOWN, SHARES, "delivery_by_region", "region_distribution", "target_ages", "beneficiary_payers")
_RANGES = ("impressions", "spend")
_SHARE = ("percentage", "share", "percent", "pct", "proportion")
# AdDownloader's columns: `female_18-24` for a share, and `NL_18-24_female` for a reach.
_WIDE_SHARE = re.compile(r"(female|male|unknown)_(\d\d(?:-\d\d|\+))", re.IGNORECASE)
_WIDE_REACH = re.compile(r"([A-Z]{2})_(\d\d(?:-\d\d|\+))_(female|male|unknown)")
COLUMNS = (*_LISTS, *_RANGES, *_SHARE, *(name for names in _TEXTS.values() for name in names))


def is_library_table(table: Table) -> bool:
    names = table.frame.columns
    wide = any(pattern.fullmatch(name) for name in names for pattern in (_WIDE_SHARE, _WIDE_REACH))
    return bool(table.find(BREAKDOWN, SHARES) or wide or _share_column(table))


def records_in(table: Table) -> Iterator[dict[str, Any]]:
    """Each ad as the API gives it. A cell that cannot be read stays text, and so spoils that ad alone."""
    texts = {field: table.text(name) for field, names in _TEXTS.items() if (name := table.find(*names))}
    if start := table.find(*_TEXTS["ad_delivery_start_time"]):
        with suppress(InputError):  # only --by month needs it, and then says that it is missing
            texts["ad_delivery_start_time"] = table.times(start).dt.strftime("%Y-%m-%d")
    nested = {field: table.frame[name] for field in (*_LISTS, *_RANGES) if (name := table.find(field))}
    # pandas' json_normalize writes impressions.lower_bound, and R impressions_lower.
    ends = {
        (field, f"{end}_bound"): table.frame[name].to_list()
        for field in _RANGES
        for end in ("lower", "upper")
        if (name := table.find(f"{field}.{end}_bound", f"{field}_{end}_bound", f"{field}_{end}"))
    }
    records = pl.DataFrame(texts | nested).to_dicts() if texts or nested else [{} for _ in table.frame.rows()]
    for row, record in enumerate(records):
        record |= {field: (_range if field in _RANGES else _list)(record[field]) for field in nested}
        for (field, end), values in ends.items():
            record[field] = (record.get(field) or {}) | _range(values[row], end)
    if BREAKDOWN in nested or SHARES in nested:
        yield from records
    elif column := _share_column(table):
        table.require(*_TEXTS["id"])
        yield from _from_long_rows(table, column, records)
    else:
        yield from map(dict.__or__, records, _from_wide_columns(table))


def _share_column(table: Table) -> str | None:
    """A report with counts may have a column of shares beside them. Then the counts are read."""
    if not (table.find("age", "age_range") or table.find("gender")) or table.find("reach"):
        return None
    impressions, ad = table.find("impressions", "impr."), table.find(*_TEXTS["id"])
    if impressions and not (ad and table.frame.n_unique([ad, impressions]) == table.frame[ad].n_unique()):
        return None
    return table.find(*_SHARE)


def _from_long_rows(table: Table, column: str, records: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    blank = [None] * len(records)
    ages, genders = (
        table.text(name).fill_null("unknown").to_list() if name else blank
        for name in (table.find("age", "age_range"), table.find("gender"))
    )
    ads: dict[str, dict[str, Any]] = {}
    for record, age, gender, share in zip(records, ages, genders, _numbers(table, column), strict=True):
        cells = ads.setdefault(record["id"], record).setdefault(SHARES, {})
        cells[age, gender] = {"percentage": share, "age": age, "gender": gender}
    return (record | {SHARES: list(record[SHARES].values())} for record in ads.values())


def _from_wide_columns(table: Table) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = [{SHARES: [], BREAKDOWN: []} for _ in range(table.frame.height)]
    for name in table.frame.columns:
        share, reach = _WIDE_SHARE.fullmatch(name), _WIDE_REACH.fullmatch(name)
        for record, value in zip(found, _numbers(table, name) if share or reach else (), strict=False):
            if value and share:
                record[SHARES].append({"percentage": value, "gender": share[1], "age": share[2]})
            elif value and reach:
                cells = [{"age_range": reach[2], reach[3]: value}]
                record[BREAKDOWN].append({"country": reach[1], "age_gender_breakdowns": cells})
    return found


def _numbers(table: Table, column: str) -> list[Any]:
    """With the cell's text where it is no number."""
    text = table.text(column).cast(pl.String).str.strip_chars("% ")
    with suppress(CellError):
        return to_numbers(text, table.sheet.decimal).to_list()
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    return [cell if number is None else number for cell, number in zip(text, numbers, strict=True)]


def _list(cell: Any) -> Any:
    """JSON or Python's spelling of a list. The website's export leaves out the outer brackets."""
    if not isinstance(cell, str) or cell.strip().lower() in ("", "na", "nan", "none", "null"):
        return None if isinstance(cell, str) else _without_nulls(cell)
    text = cell if cell.lstrip().startswith("[") else f"[{cell}]"
    # Most of Python's lists are JSON but for their quotes, and JSON is read fifty times as fast.
    for spelled in (text, text.replace("'", '"'), text.replace('""', '"')):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(spelled)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    return cell


def _without_nulls(value: Any) -> Any:
    """A data frame fills the fields that the API leaves out."""
    if isinstance(value, dict):
        return {name: _without_nulls(part) for name, part in value.items() if part is not None}
    return [*map(_without_nulls, value)] if isinstance(value, list) else value


def _range(cell: Any, first: str = "lower_bound") -> dict[str, Any]:
    """`{'lower_bound': '1000', 'upper_bound': '1999'}`, the same without braces, `1000-1999` or a number."""
    if isinstance(cell, dict):
        return dict(_without_nulls(cell))
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", str(cell))
    if named := re.findall(r"(lower_bound|upper_bound)\W+(\d+)", text):
        return dict(named)
    ends = ("upper_bound",) if text.lstrip().startswith(("<", "≤")) else (first, "upper_bound")
    return dict(zip(ends, re.findall(r"\d+(?:\.\d+)?", text), strict=False))
