"""Each instance picks one of its listed candidates."""

from dataclasses import dataclass

import numpy as np

from skewscope.model._calibrate.problem import FIRST_MAX_REGRET, Options, incidence
from skewscope.stats.arrays import Bools, Floats, Ints, run_starts

BLOCK = 1 << 16  # candidates that are sifted at once, so that they stay in the cache
FEW_OUTPUTS = 0.05  # up to this share of the outputs are sifted by themselves


@dataclass(slots=True)
class Candidates:
    """An option's tag is its place in `score`."""

    bounds: Ints  # instance i has the candidates from bounds[i] to bounds[i + 1]
    cell: Ints  # for each candidate; or, if all instances list the same cells in one order, those cells
    score: Floats
    shape: tuple[int, int]
    available: Floats
    _shortlist: tuple[Options, Floats, float] | None = (
        None  # with its penalties and the regret that it covers
    )

    @classmethod
    def of(
        cls, instance: Ints, output: Ints, group: Ints, score: Floats, *, shape: tuple[int, int]
    ) -> "Candidates":
        """From codes that count from 0."""
        cell = output * shape[1] + group
        if (instance[1:] < instance[:-1]).any():
            order = instance.argsort(kind="stable")
            instance, cell, score = instance[order], cell[order], score[order]
        bounds = instance.searchsorted(np.arange(instance[-1] + 2, dtype=instance.dtype))
        if (np.diff(bounds) == bounds[1]).all() and (cell.reshape(-1, bounds[1]) == cell[: bounds[1]]).all():
            cell = cell[: bounds[1]].copy()
        available = np.bincount(cell, minlength=shape[0] * shape[1]) * (len(score) / len(cell))
        return cls(bounds, cell, score, shape, available.reshape(shape))

    def near(self, penalties: Floats, max_regret: Floats, *, thorough: bool = False) -> tuple[Options, bool]:
        """After a small change to the penalties the last shortlist answers, without a pass over all."""
        options, earlier, listed = self._shortlist or (None, penalties, -np.inf)
        covered = listed - np.ptp(penalties - earlier)
        beyond = max_regret > covered
        if options is None or beyond.mean() > FEW_OUTPUTS:
            wider = np.maximum(max_regret, min(FIRST_MAX_REGRET / 2, 8 * max_regret.min()))
            options = self._options(self._sift(penalties, wider))
            self._shortlist = options, penalties, wider.min()
            return options if (wider == max_regret).all() else options.within(penalties, max_regret), True
        if covered < listed / 2:
            options = options.within(penalties, np.full(len(max_regret), covered))
            self._shortlist = options, penalties, covered
        if beyond.any():
            options = self._options(self._extend(options, penalties, beyond, max_regret.max()))
        return options.within(penalties, max_regret), True

    def _options(self, rows: Ints) -> Options:
        """Those of the candidates at these places, which ascend."""
        instance, cell = self._locate(rows)
        if ((cell[1:] < cell[:-1]) & (instance[1:] == instance[:-1])).any():
            # In the order of the cells, so that ties do not depend on the order of the rows.
            in_order = np.argsort(instance * self.available.size + cell, kind="stable")
            rows, cell = rows[in_order], cell[in_order]
        return Options(instance, self.score[rows], incidence(np.ones(len(rows), int), cell, self.shape), rows)

    def _locate(self, rows: Ints) -> tuple[Ints, Ints]:
        """The instance and the cell of the candidates at these places."""
        if self._is_grid:
            instance = rows // len(self.cell)
            return instance, self.cell[rows - instance * len(self.cell)]
        return self.bounds.searchsorted(rows, "right") - 1, self.cell[rows]

    @property
    def _is_grid(self) -> bool:
        return len(self.cell) < len(self.score)

    def _extend(self, shortlist: Options, penalties: Floats, outputs: Bools, max_regret: float) -> Ints:
        """The shortlist, and all within `max_regret` in these outputs or of instances whose best is in one."""
        best, wide = shortlist.take(shortlist.best(penalties)), outputs.repeat(self.shape[1])
        into = np.flatnonzero(wide[self.cell])
        if self._is_grid:
            into = (self.bounds[:-1, None] + into).ravel()
        members = np.flatnonzero(wide[best.cells.indices])
        sizes = np.diff(self.bounds)[members]
        rows = np.concatenate(
            [into, np.arange(sizes.sum()) + (self.bounds[members + 1] - sizes.cumsum()).repeat(sizes)]
        )
        instance, cell = self._locate(rows)
        close = self.score[rows] - penalties.ravel()[cell] >= best.adjusted(penalties)[instance] - max_regret
        rows = np.sort(np.concatenate([shortlist.tag, rows[close]]), kind="stable")
        return rows[run_starts(rows)]

    def _sift(self, penalties: Floats, max_regret: Floats) -> Ints:
        costs, max_regrets, size = penalties.ravel(), max_regret.repeat(self.shape[1]), len(self.bounds) - 1
        sift = self._sift_grid if self._is_grid else self._sift_list
        step = max(1, BLOCK * size // len(self.score))
        return np.concatenate(
            [sift(self.bounds[at : at + step + 1], costs, max_regrets) for at in range(0, size, step)]
        )

    def _sift_grid(self, bounds: Ints, costs: Floats, max_regrets: Floats) -> Ints:
        adjusted = self.score[bounds[0] : bounds[-1]].reshape(-1, len(self.cell))
        adjusted = adjusted - costs[self.cell] if costs.any() else adjusted
        best, max_regrets = adjusted.argmax(1), max_regrets[self.cell]
        top = adjusted[np.arange(len(best)), best]
        close = adjusted >= (top - max_regrets[best])[:, None]
        if len(wide := np.flatnonzero(max_regrets > max_regrets.min())):
            close[:, wide] |= adjusted[:, wide] >= top[:, None] - max_regrets[wide]
        return np.flatnonzero(close) + bounds[0]

    def _sift_list(self, bounds: Ints, costs: Floats, max_regrets: Floats) -> Ints:
        cell, sizes = self.cell[bounds[0] : bounds[-1]].astype(np.intp), np.diff(bounds)
        adjusted = self.score[bounds[0] : bounds[-1]] - costs[cell]
        regrets = np.maximum.reduceat(adjusted, bounds[:-1] - bounds[0]).repeat(sizes) - adjusted
        best = np.flatnonzero(regrets == 0)
        of_best = max_regrets[cell[best[best.searchsorted(bounds[:-1] - bounds[0])]]]
        return np.flatnonzero(regrets <= np.maximum(max_regrets[cell], of_best.repeat(sizes))) + bounds[0]
