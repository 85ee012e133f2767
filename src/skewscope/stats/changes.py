"""Where the mean of any of several series shifts: binary segmentation with a permutation test."""

from dataclasses import dataclass

import numpy as np

from skewscope.stats.arrays import Floats

SHORTEST = 3  # rows on each side of a change
PERMUTATIONS, AT_ONCE = 999, 37  # in 27 rounds, so that a series with no change is given up early


@dataclass(frozen=True, slots=True)
class ChangePoint:
    row: int  # the first one after the change
    column: int  # the series in which it is largest
    p: float


def change_points(series: Floats, random: np.random.Generator, *, level: float) -> list[ChangePoint]:
    """`series` has one row for each independent period. With no change, one is found with chance `level`.

    The series should be on one scale: those that vary more than the mean are favoured, as one that shifts does.
    """
    rows = len(series)
    if rows < 2 * SHORTEST:
        return []
    centred = series - series.mean(0)
    varied = np.flatnonzero(np.ptp(series, axis=0) > 1e-9)
    if not len(varied):
        return []
    squares = (centred[:, varied] ** 2).sum(0)
    scaled = centred[:, varied] / np.sqrt(squares + squares.mean())
    cuts = np.arange(SHORTEST, rows - SHORTEST + 1)
    weight = np.sqrt(rows / (cuts * (rows - cuts)))

    def shifts(ordered: Floats) -> Floats:
        return np.abs(np.cumsum(ordered, axis=-2)[..., cuts - 1, :]) * weight[:, None]

    found = shifts(scaled)
    as_large = 1
    for _ in range(PERMUTATIONS // AT_ONCE):
        orders = random.permuted(np.tile(np.arange(rows), (AT_ONCE, 1)), axis=1)
        as_large += int((shifts(scaled[orders]).max((1, 2)) >= found.max() - 1e-12).sum())
        if as_large > level * (PERMUTATIONS + 1):
            return []
    cut, column = np.unravel_index(found.argmax(), found.shape)
    row = int(cuts[cut])
    point = ChangePoint(row, int(varied[column]), as_large / (PERMUTATIONS + 1))
    later = [
        ChangePoint(row + other.row, other.column, other.p)
        for other in change_points(series[row:], random, level=level)
    ]
    return [*change_points(series[:row], random, level=level), point, *later]
