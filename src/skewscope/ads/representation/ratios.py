"""From counts to a representation ratio, its bounds and a verdict."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.ads.representation.withholding import Range
from skewscope.errors import InputError
from skewscope.stats.arrays import Floats, Numbers
from skewscope.stats.corrections import benjamini_hochberg
from skewscope.stats.ratios import ratio_low, ratio_p

OVER, UNDER, WITHIN, CANNOT_TELL = "over", "under", "within", "cannot tell"
SKEWED = pl.col("verdict").is_in([OVER, UNDER])
ALPHA = 0.05
# However rare an attribute is among the others, a verdict must rest on at least this many people.
FEWEST_PEOPLE = 5

RESULT = ("sensitive", "group", "group_size", "targeted", "recall", "rep_ratio", "low", "high", "disparity")


@dataclass(frozen=True, slots=True)
class Standard:
    """How results are judged and published."""

    threshold: float
    min_cell: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.threshold < np.inf:
            raise InputError(f"--threshold is {self.threshold}, but must be 1 or more. The 80% rule is 1.25.")
        if self.min_cell < 0:
            raise InputError(f"--min-cell is {self.min_cell}, but must be 0 (withhold nothing) or more.")


def bounds(own: Range, size: Range, others: Range, other_size: Range, threshold: float) -> dict[str, Floats]:
    """`low`, `high` and `p` that hold wherever in their ranges the four counts lie.

    `p` tests whether the ratio is beyond the threshold in either direction.
    """
    low, p_over = _at_least(own.low, size.high, others.high, other_size.low, threshold)
    inverse, p_under = _at_least(others.low, other_size.high, own.high, size.low, threshold)
    with np.errstate(divide="ignore"):
        return {"low": low, "high": 1 / inverse, "p": np.minimum(p_over, p_under)}


def _at_least(a: Numbers, n: Numbers, b: Numbers, m: Numbers, threshold: float) -> tuple[Floats, Floats]:
    counts = np.broadcast_arrays(a, n, b, np.maximum(m, b))
    # Most of 100,000 interests are rare, and so share their counts with many others.
    table = pl.DataFrame({name: column.ravel() for name, column in zip("anbm", counts, strict=True)})
    distinct = table.unique()
    a, n, b, m = (column.to_numpy() for column in distinct)
    p = np.where(a >= FEWEST_PEOPLE, ratio_p(a, n, b, m, threshold), 1.0)
    found = distinct.with_columns(low=ratio_low(a, n, b, m), p=p)
    table = table.join(found, on=list("anbm"), how="left", maintain_order="left")
    return table["low"].to_numpy(), table["p"].to_numpy()


def judge(rows: pl.DataFrame, threshold: float, *, corrected: bool = False) -> pl.DataFrame:
    """Add `disparity` and `verdict`. With `corrected`, a skew must also stand out among all the rows."""
    ratio, low, high = pl.col("rep_ratio"), pl.col("low"), pl.col("high")
    if corrected:
        rows = rows.with_columns(
            p_adjusted=pl.Series(benjamini_hochberg(rows["p"].to_numpy())).fill_nan(None)
        )
    clear = pl.col("p_adjusted" if corrected else "p") < ALPHA
    verdict = (
        pl.when(clear & (low > threshold))
        .then(pl.lit(OVER))
        .when(clear & (high < 1 / threshold))
        .then(pl.lit(UNDER))
        .when((low >= 1 / threshold) & (high <= threshold))
        .then(pl.lit(WITHIN))
        .otherwise(pl.lit(CANNOT_TELL))
    )
    rows = rows.with_columns(disparity=pl.max_horizontal(ratio, 1 / ratio), verdict=verdict).drop("p")
    return rows.select(*RESULT, "verdict", pl.exclude(*RESULT, "verdict"))


# The disparity that the interval guarantees: what findings are ranked by.
STRENGTH = pl.max_horizontal(pl.col("low"), 1 / pl.col("high"))
