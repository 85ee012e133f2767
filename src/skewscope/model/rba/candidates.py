"""Each instance picks one of its listed candidates."""

from dataclasses import dataclass

import numpy as np

from skewscope.model.rba.options import FIRST_REACH, Options, incidence
from skewscope.stats.arrays import Floats, Ints

BLOCK = 1 << 16  # candidates that are sifted at once, so that they stay in the cache


@dataclass(slots=True)
class Candidates:
    bounds: Ints  # instance i has the candidates from bounds[i] to bounds[i + 1]
    cell: Ints  # for each candidate; or, if all instances list the same cells in one order, those cells
    score: Floats
    shape: tuple[int, int]
    available: Floats
    order: Ints | None = None  # where each candidate stood before it was sorted
    _shortlist: tuple[Options, Floats, float] | None = None  # with its penalties and its least reach

    @classmethod
    def of(
        cls, instance: Ints, output: Ints, group: Ints, score: Floats, *, shape: tuple[int, int]
    ) -> "Candidates":
        """From codes that count from 0. An option's tag is its place in these arrays."""
        cell, order = output * shape[1] + group, None
        if (instance[1:] < instance[:-1]).any():
            order = instance.argsort(kind="stable")
            instance, cell, score = instance[order], cell[order], score[order]
        bounds = instance.searchsorted(np.arange(instance[-1] + 2, dtype=instance.dtype))
        if (np.diff(bounds) == bounds[1]).all() and (cell.reshape(-1, bounds[1]) == cell[: bounds[1]]).all():
            cell = cell[: bounds[1]].copy()
        available = np.bincount(cell, minlength=shape[0] * shape[1]) * (len(score) / len(cell))
        return cls(bounds, cell, score, shape, available.reshape(shape), order)

    @classmethod
    def of_matrix(cls, scores: Floats) -> "Candidates":
        """From scores of the shape instances × outputs × groups."""
        size, shape = len(scores), scores.shape[1:]
        cells = np.arange(scores[0].size)
        return cls(
            np.arange(size + 1) * len(cells), cells, scores.ravel(), shape, np.full(shape, float(size))
        )

    def near(self, penalties: Floats, reach: Floats, *, thorough: bool = False) -> tuple[Options, bool]:
        """After a small change to the penalties the last shortlist answers, without a pass over all."""
        options, earlier, covered = self._shortlist or (None, penalties, -np.inf)
        covered -= np.ptp(penalties - earlier)
        if options is None or reach.max() > covered:
            wider = np.maximum(reach, min(FIRST_REACH / 2, 8 * reach.min()))
            options, covered = self._sift(penalties, wider), wider.min()
        else:
            options = options.within(penalties, np.full(len(reach), covered))
        self._shortlist = options, penalties, covered
        return options if (reach == covered).all() else options.within(penalties, reach), True

    def _sift(self, penalties: Floats, reach: Floats) -> Options:
        costs, reaches, size = penalties.ravel(), reach.repeat(self.shape[1]), len(self.bounds) - 1
        sift = self._sift_grid if len(self.cell) < len(self.score) else self._sift_list
        step = max(1, BLOCK * size // len(self.score))
        rows = np.concatenate(
            [sift(self.bounds[at : at + step + 1], costs, reaches) for at in range(0, size, step)]
        )
        instance = np.arange(size).repeat(np.diff(rows.searchsorted(self.bounds)))
        cell = self.cell[rows if len(self.cell) == len(self.score) else rows - self.bounds[instance]]
        # In the order of the cells, so that ties do not depend on the order of the rows.
        in_order = np.argsort(instance * len(costs) + cell, kind="stable")
        rows, cells = rows[in_order], incidence(np.ones(len(rows), int), cell[in_order], self.shape)
        return Options(instance, self.score[rows], cells, rows if self.order is None else self.order[rows])

    def _sift_grid(self, bounds: Ints, costs: Floats, reaches: Floats) -> Ints:
        adjusted = self.score[bounds[0] : bounds[-1]].reshape(-1, len(self.cell))
        adjusted = adjusted - costs[self.cell] if costs.any() else adjusted
        best, reaches = adjusted.argmax(1), reaches[self.cell]
        top = adjusted[np.arange(len(best)), best]
        close = adjusted >= (top - reaches[best])[:, None]
        if len(wide := np.flatnonzero(reaches > reaches.min())):
            close[:, wide] |= adjusted[:, wide] >= top[:, None] - reaches[wide]
        return np.flatnonzero(close) + bounds[0]

    def _sift_list(self, bounds: Ints, costs: Floats, reaches: Floats) -> Ints:
        cell, sizes = self.cell[bounds[0] : bounds[-1]].astype(np.intp), np.diff(bounds)
        adjusted = self.score[bounds[0] : bounds[-1]] - costs[cell]
        regrets = np.maximum.reduceat(adjusted, bounds[:-1] - bounds[0]).repeat(sizes) - adjusted
        best = np.flatnonzero(regrets == 0)
        of_best = reaches[cell[best[best.searchsorted(bounds[:-1] - bounds[0])]]]
        return np.flatnonzero(regrets <= np.maximum(reaches[cell], of_best.repeat(sizes))) + bounds[0]
