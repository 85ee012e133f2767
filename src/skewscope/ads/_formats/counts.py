"""Counts of people, as platforms print them in any locale."""

import polars as pl

from skewscope.tables import cells
from skewscope.tables.read import Table

_POINTS = r"^[1-9]\d{0,2}(\.\d{3})+$"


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
