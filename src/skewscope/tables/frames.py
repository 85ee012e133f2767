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
        return narwhals.from_native(_with_one_type_each(frame), eager_only=True).to_polars()
    except (TypeError, ValueError, OverflowError, ImportError) as error:
        raise InputError(f"The data frame cannot be read: {error}. Give each column one type.") from error


def with_index(frame: Any) -> Any:
    """A pandas frame with the named levels of its index as columns, which is what they are to a table."""
    names = [name for name in getattr(getattr(frame, "index", None), "names", ()) if name is not None]
    return (
        frame.reset_index(named)
        if (named := [name for name in names if name not in frame.columns])
        else frame
    )


def _with_one_type_each(frame: Any) -> Any:
    """pandas reads the ids 123 and "230x" into one column of mixed objects. They become text."""
    if not hasattr(frame, "select_dtypes"):
        return frame
    from pandas.api.types import infer_dtype

    def is_mixed(column: Any) -> bool:
        return infer_dtype(column) in ("mixed", "mixed-integer") and not all(
            isinstance(value, list) and all(isinstance(item, str) for item in value)
            for value in column.dropna()
        )

    mixed = [name for name, kind in frame.dtypes.items() if kind == "object" and is_mixed(frame[name])]
    return frame.astype(dict.fromkeys(mixed, "string")) if mixed else frame
