"""Maximise the total score under corpus-level constraints: multipliers, then rounding, then exact repair."""

from dataclasses import dataclass, replace

import numpy as np

from skewscope.model.rba.constraints import Constraints
from skewscope.model.rba.dual import Dual, minimise_dual
from skewscope.model.rba.options import FIRST_REACH, Options, Problem
from skewscope.model.rba.repair import fewest_broken, repair
from skewscope.model.rba.rounding import mend
from skewscope.stats.arrays import Bools, Floats, Ints

PRECISION = 5e-4  # of the total score: a smaller gap is not worth closing
SMALL = 2_000  # instances: up to here, the gap of a solution that breaks nothing is closed as well
POLISHING_MOVES, REPAIRING_MOVES = 3_000, (2_000, 20_000, 200_000)


@dataclass(frozen=True, slots=True)
class Solution:
    original: Options  # one for each instance, without constraints
    picks: Options
    penalties: Floats  # outputs × groups
    bound: float  # no picks that meet the constraints which these meet have a higher total score
    unmet: Bools  # for each output
    proven: bool  # that no picks meet more outputs' constraints


def solve(
    problem: Problem, constraints: Constraints, *, keep: float | None = None, polish: bool = True
) -> Solution:
    """With `keep`, each output that was predicted keeps that share of its instances, and at least one.

    `polish=False` keeps the first picks that break nothing, where a small problem would get the best.
    """
    nothing = np.zeros(problem.shape)
    pool, complete = problem.near(nothing, np.full(len(nothing), FIRST_REACH))
    original = pool.take(pool.best(nothing))
    counts = original.counts(problem.shape)
    if keep is not None:
        sizes = counts.sum(1)
        constraints = replace(constraints, least=np.maximum(np.ceil(keep * sizes), sizes > 0).astype(int))
    smallest = constraints.smallest_sizes(problem.available, len(original.score))
    safe = np.minimum(constraints.least, counts.sum(1)).astype(int)  # the original picks meet these floors
    waived, proven = np.isnan(smallest), True
    tightened = replace(constraints, least=np.nan_to_num(smallest).astype(int))
    while True:
        kept = tightened.waiving(waived, safe)
        if not kept.broken(counts).any():
            picks, penalties, bound = original, nothing, original.score.sum()
            break
        search = _Search(problem, kept, minimise_dual(problem, kept, pool, complete))
        if search.meet():
            if polish:
                search.polish()
            picks, penalties, bound = search.picks, search.penalties, search.bound
            break
        hopeless, certain = search.give_up(safe)
        waived, proven = (
            waived | (hopeless if (hopeless & ~waived).any() else kept.broken(counts)),
            proven and certain,
        )
    unmet = constraints.broken(picks.counts(problem.shape))
    return Solution(original, picks, penalties, float(bound), unmet, proven)


def apply_penalties(problem: Problem, penalties: Floats) -> Solution:
    """Each instance's best option under penalties that were found before."""
    original, picks = (
        (pool := problem.near(costs, np.zeros(len(costs)))[0]).take(pool.best(costs))
        for costs in (np.zeros(problem.shape), penalties)
    )
    return Solution(original, picks, penalties, np.nan, np.zeros(len(penalties), bool), proven=False)


class _Search:
    """From the multipliers to whole picks."""

    def __init__(self, problem: Problem, constraints: Constraints, dual: Dual) -> None:
        self.problem, self.constraints, self.dual = problem, constraints, dual
        self.penalties = constraints.penalties(dual.multipliers)
        self.reach = np.full(problem.shape[0], 3 * dual.reach)
        self.pool, self.complete = problem.near(self.penalties, self.reach)
        self.chosen = self.pool.best(self.penalties)
        self.bound = self.picks.adjusted(self.penalties).sum() - (dual.multipliers * constraints.floors).sum()

    @property
    def picks(self) -> Options:
        return self.pool.take(self.chosen)

    @property
    def broken(self) -> Bools:
        return self.constraints.broken(self.picks.counts(self.problem.shape))

    def meet(self) -> bool:
        """Widen the choice around what is broken until moves of single instances, or HiGHS, mend it."""
        for attempt in range(4):
            if attempt:
                self._widen(
                    np.where(self.broken, np.maximum(4 * self.reach, (attempt - 1) * FIRST_REACH), self.reach)
                )
            self.chosen = mend(
                self.pool, self.chosen, self.constraints, self.dual.multipliers, self.dual.reach
            )
            if not self.broken.any():
                return True
        for limit in REPAIRING_MOVES:
            small = self.problem.available.sum() <= limit or len(self.chosen) <= SMALL
            self._widen(np.where(self.broken | small, np.inf, 4 * self.reach), thorough=True)
            moves, everything = self._cheapest(limit)
            found = repair(self.pool, self.chosen, moves, self.constraints, self._precision())
            if found.picks is not None:
                self.chosen = found.picks
                return not self.broken.any()
            if everything and small:
                break
        return False

    def polish(self) -> None:
        """Only an option whose regret is below the gap can be part of better picks."""
        score = self.picks.score.sum()
        if len(self.chosen) > SMALL or self.bound - score <= self._precision():
            return
        self._widen(np.full(len(self.reach), self.bound - score), thorough=True)
        found = repair(
            self.pool, self.chosen, self._cheapest(POLISHING_MOVES)[0], self.constraints, self._precision()
        )
        if found.picks is not None and self.pool.score[found.picks].sum() > score:
            earlier, self.chosen = self.chosen, found.picks
            if self.broken.any():  # HiGHS has a tolerance of its own
                self.chosen = earlier

    def give_up(self, safe: Ints) -> tuple[Bools, bool]:
        """The fewest outputs to leave unmet, and whether that is proven."""
        moves, everything = self._cheapest(REPAIRING_MOVES[-1])
        found = fewest_broken(self.pool, self.chosen, moves, replace(self.constraints, least=safe))
        if found.picks is not None:
            self.chosen = found.picks
        return self.broken, found.proven and everything and self.complete and bool(np.isinf(self.reach).all())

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
        """The moves of least regret into and out of each cell, in turn, and whether these are all the moves."""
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
