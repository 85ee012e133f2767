"""What a column of a table of people holds: flags, numbers, counts or none of these."""

import re
from functools import lru_cache

import polars as pl

from skewscope.errors import InputError
from skewscope.people.groups import NO_VALUE
from skewscope.stats.arrays import Floats
from skewscope.tables import cells
from skewscope.tables.read import Table

# Surveys mark a missing number with a letter or a word. More kinds of word than this make a column text.
MOST_MISSING_MARKS = 3
MOST_SPELLINGS = 30  # of yes, no and nothing, in one column
NEARLY_ALL = 0.95  # where this share of a column's values are numbers, the rest are slips
_CURRENCIES = "$€£¥ \u00a0"
_MEANINGS = dict.fromkeys(cells.YES, True) | dict.fromkeys(cells.NO, False) | dict.fromkeys(cells.ABSENT)

_POINTS = r"^[1-9]\d{0,2}(\.\d{3})+$"


def is_plain(values: pl.Series) -> bool:
    """Whether a frame's column holds values that a condition could spell."""
    return not (values.dtype.is_nested() or values.dtype in (pl.Duration, pl.Binary, pl.Object))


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
    if not is_plain(values):
        return None
    if not cells.is_coded(values.dtype) and values.head(1000).n_unique() > MOST_SPELLINGS:
        return None
    values = cells.as_coded(values)
    if len(words := values.dtype.categories.to_series()) > MOST_SPELLINGS:  # type: ignore[attr-defined]
        return None
    plain = [*map(_plain, words)]
    # "x" and "y" both mean yes, but a column of just those two is one of categories.
    if not set(plain) <= _MEANINGS.keys() or set(plain) == {"x", "y"}:
        return None
    meanings = pl.Series([_MEANINGS[word] for word in plain], dtype=pl.Boolean)
    return meanings.gather(values.to_physical())


@lru_cache
def _plain(word: str | None) -> str:
    return re.sub(NO_VALUE, "-", re.sub(r"(?<=^[01])[.,]0+$", "", (word or "").lower()))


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
        numbers = cells.to_numbers(digits.str.strip_chars(_CURRENCIES), table.sheet.decimal)
    except cells.CellError as error:
        if digits.cast(pl.Float64, strict=False).count() < NEARLY_ALL * len(digits):
            return None
        row = values.cast(pl.String).index_of(digits[error.row]) or 0
        raise table.error(row, column, error.cause) from None
    return cells.each_distinct(values, lambda text: text.replace_strict(digits, numbers, default=None))


def counts_in(table: Table, column: str, *, whole: bool, values: pl.Series | None = None) -> pl.Series:
    """A column of counts, or the `values` that were cut out of it. Unless `whole`, fractions will do."""
    values = table.frame[column] if values is None else values
    convert, decimal = cells.to_integers if whole else cells.to_numbers, table.sheet.decimal
    if not values.dtype.is_numeric():
        values = table.text(column).cast(pl.String) if values.dtype != pl.String else values
        # Platforms separate cells by commas in every language, so the separator settles nothing.
        grouped, bare = values.str.contains(_POINTS), values.str.contains(r"^\d+$")
        if grouped.any() and (grouped | ~values.str.contains("[.,]")).all():
            if bare.any():
                values = values.str.replace_all(".", "", literal=True)
            decimal = None
    try:
        counts = convert(values, decimal).cast(pl.Float64)
        cells.refuse((counts < 0) | counts.is_infinite(), "is not a count of people. Correct it.")
    except cells.CellError as error:
        raise table.error(error.row, column, error.cause) from None
    return counts


def read_weights(table: Table, column: str | None) -> Floats | None:
    """Survey weights: how many people each row stands for, in any unit."""
    if column is None:
        return None
    column = table.require(column, option=False)
    weights = table.numbers(column, required=True).cast(pl.Float64)
    if (bad := (weights < 0) | ~weights.is_finite()).any():
        raise table.error(bad.arg_true()[0], column, "is no weight. Give a number of 0 or more.")
    if not weights.sum():
        raise InputError(f'Every weight in "{column}" is 0. Name the column of weights with --weight.')
    return weights.to_numpy()
