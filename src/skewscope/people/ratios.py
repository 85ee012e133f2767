"""The representation ratio of Speicher et al. (2018): from counts to the ratio, its bounds and a verdict."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.people.groups import Grouping
from skewscope.people.matrix import first_alike
from skewscope.people.withholding import Disclosure, Range, cells_of, exact, of_others, with_weights, withhold
from skewscope.stats.arrays import Floats, Numbers, divide
from skewscope.stats.corrections import benjamini_hochberg
from skewscope.stats.intervals import Interval
from skewscope.stats.ratios import ratio_low, ratio_p
from skewscope.stats.verdicts import NO_MATERIAL_DIFFERENCE, verdicts

OVER, UNDER, WITHIN = "over", "under", "within"
SKEWED = pl.col("verdict").is_in([OVER, UNDER])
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


def bounds(hits: Range, size: Range, others: Range, other_size: Range, threshold: float) -> dict[str, Floats]:
    """`low`, `high` and `p` that hold wherever in their ranges the four counts lie.

    `p` tests whether the ratio is beyond the threshold in either direction.
    """
    sides = (
        (hits.low, others.low),
        (size.high, other_size.high),
        (others.high, hits.high),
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
    ratio, low, high, p = (column.to_numpy() for column in rows["rep_ratio", "low", "high", "p"])
    if corrected:
        rows = rows.with_columns(p_adjusted=pl.Series(p := benjamini_hochberg(p), nan_to_null=True))
    # `p` is against the nearer threshold, so a skew has its whole interval beyond that.
    found = verdicts(
        Interval(ratio, low, high), (OVER, UNDER), null=1, p=p, margin=(1 / threshold, threshold)
    )
    rows = rows.drop("p").with_columns(
        disparity=pl.max_horizontal("rep_ratio", 1 / pl.col("rep_ratio")),
        verdict=pl.Series(found.tolist(), dtype=pl.String).replace(NO_MATERIAL_DIFFERENCE, WITHIN),
    )
    return rows.select(*RESULT, "verdict", pl.exclude(*RESULT, "verdict"))


# The disparity that the interval guarantees: what findings are ranked by.
STRENGTH = pl.max_horizontal(pl.col("low"), 1 / pl.col("high"))


def disclose(
    audiences: Iterable[Numbers], groupings: list[Grouping], min_cell: int, *, total_known: bool = False
) -> tuple[list[Disclosure], Range]:
    """What may be published of audiences (masks over the people): for each grouping, and of their totals."""
    (cells, divisions), audiences = cells_of(groupings), list(audiences)
    counts = [
        np.concatenate([np.bincount(codes[members] + 1, minlength=size + 1)[1:] for codes, size in divisions])
        for members in audiences
    ]
    found = cells.expanded(np.reshape(counts, (-1, len(cells.expansion))))
    shown = withhold(cells, found, min_cell, total_known=total_known)

    def weighted(part: Disclosure, grouping: Grouping) -> Disclosure:
        def sums_of(values: Floats) -> Numbers:
            size = len(grouping.names) + 1
            sums = [np.bincount(grouping.codes[members] + 1, values[members], size) for members in audiences]
            return np.reshape(sums, (-1, size))[:, 1:]

        return with_weights(part, grouping, sums_of, min_cell)

    return [*map(weighted, cells.disclosures(shown), groupings)], Range(shown.low[:, -1], shown.high[:, -1])


def count_rows(
    shown: Disclosure, grouping: Grouping, standard: Standard, sizes: Disclosure | None = None
) -> pl.DataFrame:
    """A row for each audience (numbered in `at`) and group, ready for `judge`.

    `assured` is the share of the favoured side that the audience is sure to reach. `sizes` stand in for
    the grouping's where those may not be published.
    """
    sizes = sizes or Disclosure(exact(grouping.sizes), exact(of_others(grouping.sizes, grouping.known)))
    people = _published(sizes.group).ravel()
    hits, sizes = shown.weighted or (shown, sizes)
    recall = divide(_published(hits.group), _published(sizes.group))
    recall_others = divide(_published(hits.others), _published(sizes.others))
    recall_others[np.isnan(recall) & grouping.known] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = recall / recall_others
    assured = np.maximum(
        divide(hits.group.low, sizes.group.high, 0), divide(hits.others.low, sizes.others.high, 0)
    )
    audiences, groups = recall.shape
    group = np.tile(np.arange(groups), audiences)
    rows = pl.DataFrame(
        {
            "at": np.repeat(np.arange(audiences), groups),
            "group": pl.Series(grouping.names, dtype=pl.String).gather(group),
            "group_size": people[group],
            "targeted": _published(shown.group).ravel(),
            "recall": recall.ravel(),
            "rep_ratio": ratio.ravel(),
            **bounds(hits.group, sizes.group, hits.others, sizes.others, standard.threshold),
            "recall_others": recall_others.ravel(),
            "withheld": shown.group.hidden.ravel(),
            "assured": assured.ravel(),
        },
        nan_to_null=True,
    ).cast({"group_size": pl.Int64, "targeted": pl.Int64})
    size = pl.Series(grouping.sizes[group])
    return rows.with_columns(
        pl.when(size >= standard.min_cell).then(pl.col("group_size", "low", "high")).name.keep(),
        sensitive=pl.lit(grouping.sensitive),
    ).filter(size > 0)


def _published(counts: Range) -> Floats:
    return np.where(counts.hidden, np.nan, counts.low)
