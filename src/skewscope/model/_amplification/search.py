"""From the multipliers to whole picks that break no constraint."""

from dataclasses import replace

import numpy as np

from skewscope.model._amplification.constraints import Constraints
from skewscope.model._amplification.dual import Dual
from skewscope.model._amplification.options import FIRST_REACH, Options, Problem
from skewscope.model._amplification.repair import Patience, repair
from skewscope.model._amplification.rounding import mend
from skewscope.stats.arrays import Floats, Ints

PRECISION = 5e-4  # of the total score: a smaller gap is not worth closing
SMALL, FEW_OUTPUTS = 2_000, 40  # up to so many instances and outputs, HiGHS also looks for the best picks
FEW_BROKEN = 0.05  # as a share of the outputs
POLISHING_MOVES, REPAIRING_MOVES = 3_000, (2_000, 20_000, 50_000)


class Search:
    def __init__(self, problem: Problem, constraints: Constraints, dual: Dual, patience: Patience) -> None:
        self.problem, self.constraints, self.dual = problem, constraints, dual
        self.patience = patience
        self.penalties = constraints.penalties(dual.multipliers)
        self.reach = np.full(problem.shape[0], 3 * dual.reach)
        self.pool, self.complete = problem.near(self.penalties, self.reach)
        self._choose(self.pool.best(self.penalties))
        self.bound = self.picks.adjusted(self.penalties).sum() - (dual.multipliers * constraints.floors).sum()

    def _choose(self, chosen: Ints) -> None:
        self.chosen, self.picks = chosen, self.pool.take(chosen)
        self.broken = self.constraints.broken(self.picks.counts(self.problem.shape))

    def meet(self) -> bool:
        """Widen the choice around what is broken until moves of single instances, or HiGHS, mend it."""
        for attempt in range(4):
            if attempt:
                # The options of a few outputs cost less to list than another attempt does.
                least = (attempt - (self.broken.mean() > FEW_BROKEN)) * FIRST_REACH
                self._widen(np.where(self.broken, np.maximum(4 * self.reach, least), self.reach))
            dual, stirred = self.dual, self.broken | (attempt == 0)
            self._choose(
                mend(self.pool, self.chosen, self.constraints, dual.multipliers, dual.reach, stirred)
            )
            if not self.broken.any():
                return True
            # A sweep moves one instance for each output, so a few large outputs are quicker left to HiGHS.
            if attempt and self.problem.shape[0] <= FEW_OUTPUTS and self._repair(REPAIRING_MOVES[0])[0]:
                return not self.broken.any()
        for limit in REPAIRING_MOVES:
            if self.patience.seconds <= 0:
                break
            small = self.problem.available.sum() <= limit or len(self.chosen) <= SMALL
            self._widen(np.where(self.broken | small, np.inf, 4 * self.reach), thorough=True)
            repaired, everything = self._repair(limit)
            if repaired:
                return not self.broken.any()
            if everything and small:
                break
        return False

    def polish(self) -> None:
        """Only an option whose regret is below the gap can be part of better picks."""
        score = self.picks.score.sum()
        small = len(self.chosen) <= SMALL and self.problem.shape[0] <= FEW_OUTPUTS
        if not small or self.bound - score <= self._precision():
            return
        self._widen(np.full(len(self.reach), self.bound - score), thorough=True)
        found = repair(
            self.pool,
            self.chosen,
            self._cheapest(POLISHING_MOVES)[0],
            self.constraints,
            self._precision(),
            self.patience,
        )
        if found.picks is not None and self.pool.score[found.picks].sum() > score:
            earlier = self.chosen
            self._choose(found.picks)
            if self.broken.any():  # HiGHS has a tolerance of its own
                self._choose(earlier)

    def give_up(self, safe: Ints) -> bool:
        """Leave as few outputs broken as possible, and say whether that number is proven."""
        moves, everything = self._cheapest(REPAIRING_MOVES[-1])
        lenient = replace(self.constraints, least=safe)
        found = repair(self.pool, self.chosen, moves, lenient, None, self.patience)
        if found.picks is not None:
            self._choose(found.picks)
        return found.proven and everything and self.complete and bool(np.isinf(self.reach).all())

    def _repair(self, limit: int) -> tuple[bool, bool]:
        """Whether HiGHS found picks among the cheapest moves, and whether those were all the moves."""
        moves, everything = self._cheapest(limit)
        found = repair(self.pool, self.chosen, moves, self.constraints, self._precision(), self.patience)
        if found.picks is not None:
            self._choose(found.picks)
        return found.picks is not None, everything

    def _precision(self) -> float:
        return max(PRECISION * abs(self.picks.score.sum()), 1e-9)

    def _widen(self, reach: Floats, *, thorough: bool = False) -> None:
        wider, self.complete = self.problem.near(self.penalties, reach, thorough=thorough)
        picks = self.picks
        others = np.diff((wider.cells - picks.cells[wider.instance]).indptr) | (
            wider.score > picks.score[wider.instance]
        )
        self.pool, places = Options.merged([picks, wider.take(np.flatnonzero(others))])
        self.chosen, self.reach = places[: len(self.chosen)], reach

    def _cheapest(self, limit: int) -> tuple[Ints, bool]:
        """The moves of least regret into and out of each cell, in turn, and whether these are all."""
        pool = self.pool
        change = pool.cells - pool.cells[self.chosen[pool.instance]]
        moves = np.flatnonzero(np.diff(change.indptr))
        if len(moves) <= limit:
            return moves, True
        regrets = pool.regrets(self.penalties)
        move = np.arange(len(regrets)).repeat(np.diff(change.indptr))
        way = 2 * change.indices + (change.data > 0)
        order = np.lexsort((regrets[move], way))
        turn = np.full(len(regrets), np.inf)
        np.minimum.at(turn, move[order], np.arange(len(order)) - way[order].searchsorted(way[order]))
        urgent = abs(change) @ self.broken.repeat(self.problem.shape[1]) > 0
        return np.sort(np.lexsort((regrets, turn / np.where(urgent, 8, 1)))[:limit]), False
