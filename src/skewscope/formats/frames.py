"""Any data frame, as a polars one."""

from typing import Any

import polars as pl

from skewscope.errors import InputError


def is_frame(value: Any) -> bool:
    """Whether `value` is a table of pandas, polars, Arrow or a library like them."""
    return isinstance(value, pl.DataFrame | pl.LazyFrame) or (
        hasattr(value, "columns")
        and (hasattr(value, "__arrow_c_stream__") or hasattr(value, "__dataframe__"))
    )


def to_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    if not is_frame(frame):
        raise InputError(
            f"Expected a path or a data frame (pandas, polars, Arrow), but got a {type(frame).__name__}."
        )
    import narwhals

    try:
        return narwhals.from_native(frame, eager_only=True).to_polars()
    except (TypeError, ValueError, OverflowError, ImportError) as error:
        raise InputError(f"The data frame cannot be read: {error}. Give each column one type.") from error
