"""What a column of a table of people holds: flags, numbers or neither."""

import polars as pl

from skewscope.formats import cells
from skewscope.formats.tables import Table

# Surveys mark a missing number with a letter or a word. More kinds of word than this make a column text.
MOST_MISSING_MARKS = 3
_FLAG_WORDS = frozenset((*cells.YES, *cells.NO, *cells.ABSENT))


def distinct_values(values: pl.Series) -> pl.Series:
    found = cells.dictionary(values)
    return values.unique().drop_nulls().cast(pl.String) if found is None else found


def flags_in(table: Table, column: str) -> pl.Series | None:
    """A column of 0/1, true/false or yes/no, as whole numbers or Booleans. None for any other column."""
    values = table.frame[column]
    if values.dtype == pl.Boolean:
        return values
    if values.dtype.is_integer():
        found = (values.fill_null(0) if values.has_nulls() else values).to_numpy()
        unsigned = found.view(f"u{found.itemsize}")
        return values if unsigned.max(initial=0) <= 1 else None
    if values.dtype.is_float():
        values = values.fill_nan(None)
        return values == 1 if ((values == 0) | (values == 1)).all() else None
    if values.dtype.is_nested():
        return None
    words = distinct_values(values)
    if len(words) > 30 or not _FLAG_WORDS.issuperset(word.lower() for word in words if word):
        return None
    if cells.dictionary(values) is None:
        return table.flags(column)
    meanings = [
        None if not word or word.lower() in cells.ABSENT else word.lower() in cells.YES for word in words
    ]
    return pl.Series(meanings, dtype=pl.Boolean).gather(values.to_physical())


def numbers_in(table: Table, column: str) -> pl.Series | None:
    """A column of numbers, with null for a mark such as `N`. None for any other column."""
    values = table.frame[column]
    if values.dtype.is_numeric():
        return values.cast(pl.Float64).fill_nan(None)
    if not isinstance(values.dtype, pl.String | pl.Categorical):
        return None
    words = distinct_values(values).drop_nulls()
    digits = words.filter(words.str.contains(r"\d"))
    if digits.is_empty() or len(words) - len(digits) > MOST_MISSING_MARKS:
        return None
    try:
        numbers = cells.to_numbers(digits, table.sheet.decimal)
    except cells.CellError:
        return None
    return cells.each_distinct(values, lambda text: text.replace_strict(digits, numbers, default=None))
