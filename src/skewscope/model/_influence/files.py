"""A file of people as the model saw such a file when it was fitted."""

import io
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.errors import InputError, import_extra
from skewscope.model._influence.encoders import Categories
from skewscope.tables.read import Table

# Text that pandas makes a missing value or a number of, and that skewscope's own reader keeps.
_READ_OTHERWISE = r"^(#?N/?A|#N/A N/A|n/a|<NA>|NULL|null|-?NaN|-?nan|None|[0-9]+)$"


def reads_otherwise_in_pandas(typed: pl.DataFrame) -> bool:
    return any(
        column.str.contains(_READ_OTHERWISE).fill_null(True).any()
        for column in typed.select(pl.col(pl.String))
    )


def as_pandas(table: Table, path: Path, as_text: Collection[str]) -> Any:
    """What pandas makes of the file: `NA` and `None` are missing, and 02101 is a number unless `as_text`."""
    pd, _ = (import_extra(module, extra="models") for module in ("pandas", "pyarrow"))
    if table.sheet.typed and path.suffix.lower() != ".xlsx":
        own = pd.read_parquet(path) if path.suffix.lower() == ".parquet" else None
        whole = own is not None and own.columns.tolist() == table.frame.columns
        return own if whole else table.frame.to_pandas()
    options = {"dtype": dict.fromkeys(as_text, str), "low_memory": False}
    with suppress(ValueError, OSError):
        direct = pd.read_csv(path, **options)
        if direct.shape == table.frame.shape and direct.columns.str.strip().tolist() == table.frame.columns:
            return direct.set_axis(table.frame.columns, axis=1)
    # pandas needs to be told of a title, another separator or a decimal comma, so it gets a plain copy.
    plain = table.typed().with_columns(table.text(name) for name in as_text)
    return pd.read_csv(io.StringIO(plain.write_csv()), skip_blank_lines=False, **options)


def with_categories(read: Any, text: pl.Series, categories: Categories) -> Any:
    """A column in which each cell that spells a category of the model is that category, such as `None`."""
    import pandas as pd

    words = {value.strip(): value for value in categories.known if isinstance(value, str)}
    if words:
        cells = pd.Series(text.fill_null("").to_list(), read.index, object)
        read = cells.map(words).astype(object).fillna(cells.where(read.notna()))
        if None in categories.known:
            read = read.where(read.notna(), None)
    if not categories.as_dtype:
        return read
    # Values that the model does not know come last, so that its own keep their codes.
    further = sorted(
        set(read.dropna()) - set(categories.known), key=lambda value: (isinstance(value, str), value)
    )
    if categories.partly and categories.partly != (len(further), further[: len(categories.partly[1])]):
        raise InputError(
            f'The model does not list the categories of "{text.name}", and the file has others, or in another '
            "order. Give the data as a pandas frame with the category type that the model was fitted on."
        )
    return read.astype(pd.CategoricalDtype([*categories.known, *further]))
