"""Text to numbers, ids and flags. Each function takes a column and raises `CellError` at the first bad value."""

from collections.abc import Callable

import polars as pl

from skewscope.tables.sheet import coded_text

ABSENT = ("na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "--", "–", "—")
YES, NO = ("true", "yes", "y", "t", "1", "x"), ("false", "no", "n", "f", "0")
EXACT_IN_FLOAT = 2**53

_UNTIDY = r"^[\s']|\s$|^$|[^\x00-\x7f]"
_FORMULA = r"'*[=+\-@\t\r]"
_RANK = r"(?i)^(?:(?:#|№|no\.?|nr\.?) ?([0-9]+)|([0-9]+)(?:st|nd|rd|th|[°ºª]))$"
_GROUPED = {
    ".": r"^[+-]?([1-9][0-9]{0,2}(,[0-9]{3})+|[0-9]*)(\.[0-9]*)?([eE][+-]?[0-9]+)?$",
    ",": r"^[+-]?([1-9][0-9]{0,2}(\.[0-9]{3})+|[0-9]*)(,[0-9]*)?([eE][+-]?[0-9]+)?$",
}


class CellError(Exception):
    """The value at `row` of a column cannot be used. `cause` follows the value in a sentence."""

    def __init__(self, row: int, cause: str, *, accident: bool = True) -> None:
        self.row, self.cause = row, cause
        self.accident = accident  # False when the fault is the whole column's


def refuse(bad: pl.Series, cause: str, *, accident: bool = True) -> None:
    if bad.any():
        raise CellError(bad.arg_true()[0], cause, accident=accident)


def dictionary(column: pl.Series) -> pl.Series | None:
    """`coded_values`, or None for a column that is not coded."""
    return coded_values(column) if is_coded(column.dtype) else None


def coded_values(column: pl.Series) -> pl.Series:
    """The distinct values of a coded column, in the order of their codes."""
    return (
        column.alias("coded")
        .to_frame()
        .select(_distinct(pl.first(), column.dtype))
        .to_series()
        .alias(column.name)
    )


def is_coded(kind: pl.DataType) -> bool:
    return isinstance(kind, pl.Categorical) and not kind.categories.is_global()


def as_coded(column: pl.Series) -> pl.Series:
    """The column as coded text, unless it is that already."""
    return column if is_coded(column.dtype) else column.cast(pl.String).cast(coded_text())


def as_text(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows, with plain text in place of coded text."""
    return rows.with_columns(pl.selectors.categorical().cast(pl.String))


def untidy_columns(frame: pl.DataFrame) -> set[str]:
    """The columns of text that `clean` might change, found in one query, since a table may have thousands."""
    checks = [
        (_distinct(pl.nth(at), kind) if is_coded(kind) else pl.nth(at).cast(pl.String))
        .str.contains(_UNTIDY)
        .any()
        .alias(name)
        for at, (name, kind) in enumerate(frame.schema.items())
        if isinstance(kind, pl.String | pl.Categorical)
    ]
    return {flag.name for flag in frame.select(checks) if flag[0]}


def guarded(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows for a CSV file, with an apostrophe before text that a spreadsheet would run. `clean` takes it off."""
    return rows.with_columns(pl.col(pl.String).str.replace(f"^({_FORMULA})", "'$1"))


def _distinct(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    codes = pl.int_range((column.to_physical().max().cast(pl.Int64) + 1).fill_null(0), dtype=pl.Int64)
    return codes.cast(pl.UInt32).cat.to(kind).cast(pl.String)


def each_distinct(column: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Convert a column. A coded one is converted once for each distinct value, and its text stays coded."""
    if not is_coded(column.dtype):
        return convert(
            column.cast(pl.String) if isinstance(column.dtype, pl.Categorical | pl.Enum) else column
        )
    values, codes = coded_values(column), column.to_physical()
    try:
        converted = convert(values)
    except CellError:
        # The dictionary is in no order, and may hold values of rows that were left out.
        return convert(column.cast(pl.String))
    if converted.dtype == pl.String:
        if converted.equals(values):
            return column
        converted = converted.cast(coded_text())
    return converted.gather(codes).alias(column.name)


def clean(text: pl.Series) -> pl.Series:
    """Text without outer spaces, with composed accents, and without the apostrophe that guards a formula."""
    return text.str.normalize("NFC").str.strip_chars().str.replace(f"^'({_FORMULA})", "$1").replace("", None)


def present(text: pl.Series) -> pl.Series:
    """Text with null for the ways of writing that there is no value."""
    return text.set(text.str.to_lowercase().is_in(ABSENT).fill_null(False), None)


def to_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(values.dtype, pl.List):
        return values.cast(pl.List(pl.String)).list.join("|")
    refuse(
        values.is_not_null() & (values.dtype.is_nested() or values.dtype == pl.Object),
        "is not a single value.",
    )
    return values.cast(pl.String)


def to_ids(values: pl.Series) -> pl.Series:
    """Ids as text. Two ids that were rounded may have become one, so a rounded id is refused."""
    cause = (
        "is an id that a spreadsheet or a floating-point column has rounded, so different ids may look the "
        "same. Go back to the original file and read this column as text."
    )
    if values.dtype.is_float():
        refuse(
            values.fill_nan(None).abs() >= (2**24 if values.dtype == pl.Float32 else EXACT_IN_FLOAT), cause
        )
    text = to_text(values)
    if text.str.contains("[.,+]").any() and text.str.contains(r"^[0-9]+([.,][0-9]|[eE]\+)").any():
        rounded = text.str.contains(r"^[0-9]([.,][0-9]+[eE]\+?|[eE]\+)[0-9][0-9]?$|^[0-9]{16,}\.0+$")
        refuse(rounded, cause, accident=False)
        text = text.str.replace(r"^([0-9]+)\.0$", "$1")
    # A spreadsheet keeps 15 digits and writes zeros for the rest; by chance, all of several ids would not.
    if (long := _long_ids(text.head(100))).str.ends_with("0").all():
        long = _long_ids(text)
    if long.str.contains(r"^[0-9]{15}0+$").all() and (long.unique().str.len_bytes() - 15).sum() >= 6:
        refuse(text.is_in(long.implode()), cause, accident=False)
    return text


def _long_ids(text: pl.Series) -> pl.Series:
    return text.filter(text.str.contains(r"^[0-9]{16,}$"))


def to_numbers(values: pl.Series, decimal: str | None = None, *, whole: bool = False) -> pl.Series:
    """Floats, from text with either decimal mark and with or without thousands separators."""
    if values.dtype != pl.String:
        refuse(
            values.is_not_null() & (not values.dtype.is_numeric() and values.dtype != pl.Boolean),
            "is not a number.",
        )
        return values.cast(pl.Float64).fill_nan(None)
    plain = values.cast(pl.Float64, strict=False)
    grouped_by_points = whole and decimal is None and values.str.contains(r"\.[0-9]{3}$").any()
    if plain.null_count() == values.null_count() and not grouped_by_points:
        return plain.fill_nan(None)
    text = present(values).str.normalize("NFKC").str.replace_all(r"[\s'’]", "").str.replace("−", "-")
    scale = text.str.ends_with("%").cast(pl.Float64) * 99 + 1
    text = text.str.strip_suffix("%")
    readings = {mark: _read_with(text, mark) / scale for mark in _GROUPED}
    fewest = min(reading.null_count() for reading in readings.values())
    fits = {mark: reading for mark, reading in readings.items() if reading.null_count() == fewest}
    if whole:
        fits = {mark: reading for mark, reading in fits.items() if (reading % 1 == 0).all()} or fits
    first, *other = [fits[decimal]] if decimal in fits else fits.values()
    refuse(first.is_null() & text.is_not_null(), "is not a number. Correct it.")
    if other and text.str.contains(",").any() | whole:
        refuse(
            first != other[0],
            "could hold a decimal mark or a thousands separator. Save the column without separators.",
            accident=False,
        )
    return first


def to_integers(values: pl.Series, decimal: str | None = None) -> pl.Series:
    if values.dtype.is_integer() or values.dtype == pl.String:
        plain = values.cast(pl.Int64, strict=False)
        if plain.null_count() == values.null_count():
            return plain
    if values.dtype == pl.String:
        values = values.str.replace(_RANK, "$1$2")
    numbers = to_numbers(values, decimal, whole=True)
    refuse((numbers % 1 != 0) | (numbers.abs() > EXACT_IN_FLOAT), "is not a whole number. Correct it.")
    return numbers.cast(pl.Int64)


def to_flags(values: pl.Series, yes: tuple[str, ...] = (), no: tuple[str, ...] = ()) -> pl.Series:
    if values.dtype == pl.Boolean:
        return values
    text = present(to_text(values)).str.to_lowercase().str.replace(r"^([01])([.,]0*)?(e\+?0+)?$", "$1")
    refuse(
        ~text.is_in([*YES, *NO, *yes, *no]),
        "is neither true nor false. Write true or false, yes or no, 1 or 0.",
    )
    return text.is_in([*YES, *yes])


def infer(values: pl.Series, decimal: str | None = None) -> pl.Series:
    """Numbers or flags where every value is one. Codes with leading zeros, and long ids, stay text."""
    if (
        values.dtype != pl.String
        or values.null_count() == len(values)
        or values.str.contains(r"^0[0-9]+$|^\+?[0-9]{16}").any()
    ):
        return values
    if (whole := values.cast(pl.Int64, strict=False)).null_count() == values.null_count():
        return whole
    if values.head(100).drop_nulls().str.contains(r"(?i)^(true|false)$").any():
        return to_flags(values) if values.str.contains(r"(?i)^(true|false)$").all() else values
    try:
        to_numbers(values.head(100), ".")
        numbers = to_numbers(values, decimal)
    except CellError as error:
        if not error.accident:
            raise
        return values
    return numbers if numbers.null_count() < len(values) else values


def _read_with(text: pl.Series, mark: str) -> pl.Series:
    valid = text.set(~text.str.contains(_GROUPED[mark] + r"|(?i)^[+-]?inf(inity)?$").fill_null(True), None)
    grouping = "," if mark == "." else "."
    return (
        valid.str.replace_all(grouping, "", literal=True).str.replace(",", ".").cast(pl.Float64, strict=False)
    )
