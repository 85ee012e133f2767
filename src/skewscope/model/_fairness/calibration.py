"""Whether a score means the same in every group: the true outcomes of people with equal scores."""

from itertools import pairwise

import numpy as np
import polars as pl

from skewscope.model._fairness.people import Judged
from skewscope.people.matrix import count_by
from skewscope.stats.arrays import Floats, Ints, divide
from skewscope.stats.differences import standardised_gap
from skewscope.stats.intervals import clopper_pearson
from skewscope.stats.weights import effective_size

# Groups differ within a wide band of scores, and that would pass for miscalibration. So bands are as narrow
# as leaves this many of the reference group in each.
PER_BAND, MOST_BANDS = 25, 200
CURVE_BANDS = 10


def calibration_gaps(people: Judged, score: Floats) -> pl.DataFrame:
    """Each group's rate of the outcome, against the reference group's at the same scores."""
    group, groups = np.where(np.isnan(score), -1, people.group), len(people.names)
    bands = int(np.clip(np.count_nonzero(group == people.reference) // PER_BAND, CURVE_BANDS, MOST_BANDS))
    _, sums, squares = _by_band(people, _bands(score, bands), group)
    total = sums.sum(1)
    share = divide(sums[:, 1], total, 0).T
    size = effective_size(sums[:, 1], squares[:, 1], total, squares.sum(1)).T
    rate, gap, p = standardised_gap(total.T, share, size, share[people.reference], size[people.reference])
    found = {
        "reference_rate": rate - gap.estimate,
        "difference": gap.estimate,
        "low": gap.low,
        "high": gap.high,
    }
    others = np.arange(groups) != people.reference
    found = {name: np.where(others, values, np.nan) for name, values in (found | {"p": p}).items()}
    return pl.DataFrame({"rate": rate, **found}, nan_to_null=True)


def calibration_curves(people: Judged, score: Floats, min_cell: int) -> pl.DataFrame:
    """The rate of the outcome by score. Bands are merged until none has a small count.

    No band holds both decisions, since the error rates would then split it into smaller counts.
    """
    group, band = np.where(np.isnan(score), -1, people.group), _bands(score, CURVE_BANDS)
    side = int(band.max()) + 1
    band = band + side * people.predicted
    counts, sums, squares = _by_band(people, band, group, 2 * side)
    scored = np.nan_to_num(score) * (1 if people.weights is None else people.weights)
    scores, rows = count_by(band, 2 * side, group, len(people.names), scored), []
    for at, name in enumerate(people.names):
        for first in (0, side):
            for part in _merged(counts[first : first + side, :, at], min_cell):
                (misses, hits), (miss_squares, hit_squares) = (
                    x[first + part, :, at].sum(0) for x in (sums, squares)
                )
                total = hits + misses
                size = effective_size(hits, hit_squares, total, hit_squares + miss_squares)
                rate = clopper_pearson(hits / total * size, size)
                mean, cases = scores[first + part, at].sum() / total, counts[first + part, :, at].sum()
                rows.append((name, mean, cases, hits / total, float(rate.low), float(rate.high)))
    schema = {"group": pl.String, "score": pl.Float64, "size": pl.Int64}
    return pl.DataFrame(rows, schema | dict.fromkeys(("rate", "low", "high"), pl.Float64), orient="row")


def _bands(score: Floats, most: int) -> Ints:
    """A band for each score of a short scale, and otherwise `most` quantiles."""
    ordered = np.sort(score[~np.isnan(score)])
    edges = np.unique(ordered)[1:]
    if len(edges) > 2 * most:
        edges = np.unique(ordered[np.arange(1, most) * len(ordered) // most])
    return np.searchsorted(edges, score, "right")


def _by_band(people: Judged, band: Ints, group: Ints, bands: int = 0) -> list[Floats]:
    """The people, their weights and the weights' squares, by band, outcome and group."""
    bands, cell = bands or int(band.max()) + 1, 2 * band + people.actual
    weights = [None] * 3 if people.weights is None else [None, people.weights, people.weights**2]
    return [
        count_by(cell, 2 * bands, group, len(people.names), part).reshape(bands, 2, -1) for part in weights
    ]


def _merged(counts: Floats, min_cell: int) -> list[Ints]:
    """Runs of bands with at least `min_cell` people of each outcome. What is left over joins the last."""
    ends = [0]
    for end in range(1, len(counts) + 1):
        if (run := counts[ends[-1] : end].sum(0)).min() >= min_cell and run.any():
            ends.append(end)
    ends[-1] = len(counts) if len(ends) > 1 else 0
    return [np.arange(start, end) for start, end in pairwise(ends)]
