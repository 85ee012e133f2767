"""Each instance picks one of its listed candidates."""

from dataclasses import dataclass

import numpy as np

from skewscope.model.rba.options import Options, incidence
from skewscope.stats.arrays import Floats, Ints

BLOCK = 1 << 16  # candidates that are sifted at once, so that they stay in the cache


@dataclass(frozen=True, slots=True)
class Candidates:
    bounds: Ints  # instance i has the candidates from bounds[i] to bounds[i + 1]
    cell: Ints
    score: Floats
    shape: tuple[int, int]
    available: Floats
    order: Ints | None = None  # where each candidate stood before it was sorted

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
        available = np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape).astype(float)
        return cls(bounds, cell, score, shape, available, order)

    @classmethod
    def of_matrix(cls, scores: Floats) -> "Candidates":
        """From scores of the shape instances × outputs × groups."""
        instances, outputs, groups = scores.shape
        cell = np.tile(np.arange(outputs * groups, dtype=np.min_scalar_type(-outputs * groups)), instances)
        bounds = np.arange(instances + 1) * outputs * groups
        return cls(
            bounds, cell, scores.ravel(), (outputs, groups), np.full((outputs, groups), float(instances))
        )

    def near(self, penalties: Floats, reach: Floats, *, thorough: bool = False) -> tuple[Options, bool]:
        groups, costs = self.shape[1], penalties.ravel()
        reaches, plain = reach.repeat(groups), not costs.any() and not np.ptp(reach)
        step = max(1, BLOCK * (len(self.bounds) - 1) // len(self.score))
        kept = []
        for first in range(0, len(self.bounds) - 1, step):
            bounds = self.bounds[first : first + step + 1]
            part, starts, sizes = slice(bounds[0], bounds[-1]), bounds[:-1] - bounds[0], np.diff(bounds)
            cell = self.cell[part] if plain else self.cell[part].astype(np.intp)
            adjusted = self.score[part] if plain else self.score[part] - costs.take(cell, mode="wrap")
            top = np.maximum.reduceat(adjusted, starts)
            close = np.flatnonzero(adjusted >= (top - reach.max()).repeat(sizes))
            if not plain:
                owner = np.arange(len(starts)).repeat(np.diff(close.searchsorted(bounds - bounds[0])))
                regret, own = top[owner] - adjusted[close], reaches[cell[close]]
                of_best = np.empty(len(starts))
                of_best[owner[regret == 0]] = own[regret == 0]
                close = close[regret <= np.maximum(own, of_best[owner])]
            kept.append(close + bounds[0])
        rows = np.concatenate(kept)
        instance = np.arange(len(self.bounds) - 1).repeat(np.diff(rows.searchsorted(self.bounds)))
        rows = rows[
            np.argsort(instance * len(costs) + self.cell[rows], kind="stable")
        ]  # ties ignore the rows' order
        cells = incidence(np.ones(len(rows), int), self.cell[rows], self.shape)
        return Options(
            instance, self.score[rows], cells, rows if self.order is None else self.order[rows]
        ), True
