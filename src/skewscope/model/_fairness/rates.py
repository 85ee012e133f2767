"""Each group's rates from its confusion matrix, and their gaps to the reference group."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.model.groups import (
    BASE,
    FALSE_NEGATIVE,
    FALSE_POSITIVE,
    PRECISION,
    SELECTION,
)
from skewscope.people.matrix import count_by
from skewscope.people.ratios import bounds
from skewscope.people.withholding import Range, exact
from skewscope.stats.arrays import Bools, Floats, Ints, divide
from skewscope.stats.differences import difference_interval
from skewscope.stats.intervals import ALPHA, clopper_pearson
from skewscope.stats.weights import effective_size, kish_size

# A person's cell is 2 × actual + predicted.
TN, FP, FN, TP = np.eye(4, dtype=np.int64)
# The cells that each rate counts, and those that it counts them among.
RATES = {
    SELECTION: (FP + TP, TN + FP + FN + TP),
    FALSE_POSITIVE: (FP, TN + FP),
    FALSE_NEGATIVE: (FN, FN + TP),
    PRECISION: (TP, FP + TP),
    BASE: (FN + TP, TN + FP + FN + TP),
}
# The one change to a confusion matrix that leaves its selection rate and its base rate as they are.
MOVE = FP + FN - TN - TP


@dataclass(frozen=True, slots=True)
class Confusion:
    """By group and cell: the people, the sum of their weights, and the sum of the weights' squares."""

    counts: Ints
    sums: Floats
    squares: Floats

    @classmethod
    def of(cls, cell: Ints, group: Ints, groups: int, weights: Floats | None) -> "Confusion":
        """A person whose group is −1 is not counted."""
        counts = count_by(cell, 4, group, groups).T
        if weights is None:
            return cls(counts, counts.astype(float), counts.astype(float))
        sums, squares = (count_by(cell, 4, group, groups, weights**power).T for power in (1, 2))
        return cls(counts, sums, squares)


@dataclass(frozen=True, slots=True)
class Rates:
    """One rate for each group. It lies in `share`, which is a single value unless it is withheld."""

    share: Range
    size: Floats  # effective; 1 where nothing may be said, and 0 where there is nobody
    cases: Floats  # the people whom it counts among; NaN where their number is withheld


def rates_of(found: Confusion, measure: str, min_cell: int) -> Rates:
    hit, among = RATES[measure]
    hits, cases, total = found.counts @ hit, found.counts @ among, found.sums @ among
    share = divide(found.sums @ hit, total)

    def small(*cells: Ints) -> Bools:
        counts = found.counts @ np.array(cells).T
        return ((counts > 0) & (counts < min_cell)).sum(1) > 0

    # A small count is published as anything below `min_cell`: the hits may be fewer or more by so many.
    hidden = small(hit, among - hit)
    few = hits <= cases - hits
    fewer = np.where(few, hits, min_cell - 1 - (cases - hits))
    if among.sum() < 4:
        # Given the selection rate and the base rate, any one cell gives the other three. So all are withheld
        # with the smallest, and move as it does, unless one of those two rates is itself withheld.
        free = small(FP + TP, TN + FN, FN + TP, TN + FP)
        smallest = found.counts.argmin(1)
        count = found.counts[np.arange(len(smallest)), smallest]
        with_it = np.where(MOVE[smallest] == MOVE @ hit, count, min_cell - 1 - count)
        fewer, hidden = np.where(free, fewer, with_it), small(TN, FP, FN, TP)
        hidden &= ~free | (np.minimum(hits, cases - hits) < min_cell)
    low = np.where(hidden, share - divide(fewer, cases), share)
    high = np.where(hidden, low + divide(max(min_cell - 1, 2), cases), share)
    size = effective_size(found.sums @ hit, found.squares @ hit, total, found.squares @ among)
    size = np.where(hidden, kish_size(total, found.squares @ among), size)
    silent = small(among, 1 - among) | (cases == 0)
    low, high = (np.where(silent, end, bound.clip(0, 1)) for end, bound in ((0, low), (1, high)))
    return Rates(
        Range(low, high), np.where(silent, cases > 0, size), np.where(small(among, 1 - among), np.nan, cases)
    )


def gaps(rates: Rates, reference: int) -> pl.DataFrame:
    """A row for each group, with bounds and `p` that hold wherever in their ranges withheld rates lie."""
    size, other_size = rates.size, rates.size[reference]
    # The effective size of a few weighted people is itself uncertain. A continuity correction allows for
    # that, from none with equal weights up to half a person.
    slack = np.nan_to_num(1 - divide(size, rates.cases)).round(9) / 2
    hits = Range((rates.share.low * size - slack).clip(0), np.minimum(rates.share.high * size + slack, size))
    other = Range(hits.low[reference], hits.high[reference])
    rate = np.where(rates.share.hidden, np.nan, rates.share.low)
    ratio = bounds(hits, exact(size), other, exact(other_size), 1)
    found = {"cases": rates.cases, "rate": rate}
    found["rate_low"] = np.where(size > 0, clopper_pearson(hits.low, size).low, np.nan)
    found["rate_high"] = np.where(size > 0, clopper_pearson(hits.high, size).high, np.nan)
    compared = {"reference_rate": np.full(len(rate), rate[reference]), "difference": rate - rate[reference]}
    # The stricter pair is for equalised odds, which takes the larger of two gaps (Bonferroni).
    for suffix, level in (("", 1 - ALPHA), ("_strict", 1 - ALPHA / 2)):
        compared["low" + suffix] = difference_interval(
            hits.low, size, other.high, other_size, level=level
        ).low
        compared["high" + suffix] = difference_interval(
            hits.high, size, other.low, other_size, level=level
        ).high
    with np.errstate(divide="ignore", invalid="ignore"):
        compared["ratio"] = rate / rate[reference]
    compared |= {"ratio_low": ratio["low"], "ratio_high": ratio["high"], "p": ratio["p"]}
    usable = (size > 0) & (other_size > 0) & (np.arange(len(size)) != reference)
    found |= {name: np.where(usable, values, np.nan) for name, values in compared.items()}
    rows = pl.DataFrame(found | {"withheld": rates.share.hidden & (rates.cases != 0)}, nan_to_null=True)
    return rows.cast({"cases": pl.Int64})
