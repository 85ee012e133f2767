"""Where the mean of any of several series shifts: binary segmentation with a permutation test."""

from dataclasses import dataclass

import numpy as np

from skewscope.stats.arrays import Floats, divide

SHORTEST = 3  # rows on each side of a change
PERMUTATIONS, AT_ONCE = 999, 37


@dataclass(frozen=True, slots=True)
class ChangePoint:
    row: int  # the first one after the change
    column: int  # the series in which it is largest
    p: float


def change_points(series: Floats, random: np.random.Generator, *, level: float) -> list[ChangePoint]:
    """`series` has one row for each independent period. With no change, one is found with chance `level`."""
    rows = len(series)
    if rows < 2 * SHORTEST:
        return []
    centred = series - series.mean(0)
    scaled = divide(centred, np.sqrt((centred**2).sum(0)), 0)[:, np.ptp(series, axis=0) > 1e-9]
    if not scaled.size:
        return []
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
    point = ChangePoint(
        row, int(np.flatnonzero(np.ptp(series, axis=0) > 1e-9)[column]), as_large / (PERMUTATIONS + 1)
    )
    later = [
        ChangePoint(row + other.row, other.column, other.p)
        for other in change_points(series[row:], random, level=level)
    ]
    return [*change_points(series[:row], random, level=level), point, *later]
