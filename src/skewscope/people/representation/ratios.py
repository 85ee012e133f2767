"""From counts to a representation ratio, its bounds and a verdict."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.people.duplicates import first_alike
from skewscope.people.withholding import Range
from skewscope.stats.arrays import Floats, divide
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
    sides = (
        (own.low, others.low),
        (size.high, other_size.high),
        (others.high, own.high),
        (other_size.low, size.low),
    )
    shape = np.broadcast_shapes(*(np.shape(count) for side in sides for count in side))
    a, n, b, m = (
        np.concatenate([np.broadcast_to(count, shape).ravel() for count in side], dtype=float)
        for side in sides
    )
    # Most of 100,000 interests are rare, and so share their counts with many others.
    case = first_alike(a, n, b, m)
    at = np.flatnonzero(case == np.arange(len(case)))
    a, n, b, m = a[at], n[at], b[at], np.maximum(m[at], b[at])
    lows, ps = np.empty((2, len(case)))
    lows[at], ps[at] = ratio_low(a, n, b, m), np.where(a >= FEWEST_PEOPLE, ratio_p(a, n, b, m, threshold), 1)
    low, inverse = lows[case].reshape(2, -1)
    return {"low": low, "high": divide(1, inverse, np.inf), "p": ps[case].reshape(2, -1).min(0)}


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
