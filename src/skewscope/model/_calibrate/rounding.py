"""From the multipliers to whole picks that break no constraint: by greedy moves, then by HiGHS."""

from dataclasses import replace

import numpy as np

from skewscope.model._calibrate.dual import Dual
from skewscope.model._calibrate.problem import FIRST_MAX_REGRET, Constraints, Options, Problem
from skewscope.model._calibrate.repair import TimeBudget, repair
from skewscope.stats.arrays import Bools, Floats, Ints

PRECISION = 5e-4  # of the total score: a smaller gap is not worth closing
SMALL, FEW_OUTPUTS = 2_000, 40  # up to so many instances and outputs, HiGHS also looks for the best picks
FEW_BROKEN = 0.05  # as a share of the outputs
# The variables that HiGHS is given: what it solves in about a second, and then ever more while repairs fail.
POLISHING_MOVES, REPAIRING_MOVES = 3_000, (2_000, 20_000, 50_000)
MOST_SWEEPS, DEAREST = 120, 1e4  # past these, greedy moves are stuck and HiGHS takes over


class Search:
    def __init__(self, problem: Problem, constraints: Constraints, dual: Dual, budget: TimeBudget) -> None:
        self.problem, self.constraints, self.dual = problem, constraints, dual
        self.budget = budget
        self.penalties = constraints.penalties(dual.multipliers)
        self.max_regret = np.full(problem.shape[0], 3 * dual.max_regret)
        self.pool, self.complete = problem.near(self.penalties, self.max_regret)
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
                least = (attempt - (self.broken.mean() > FEW_BROKEN)) * FIRST_MAX_REGRET
                self._widen(np.where(self.broken, np.maximum(4 * self.max_regret, least), self.max_regret))
            dual, touched = self.dual, self.broken | (attempt == 0)
            self._choose(
                mend(self.pool, self.chosen, self.constraints, dual.multipliers, dual.max_regret, touched)
            )
            if not self.broken.any():
                return True
            # A sweep moves one instance for each output, so a few large outputs are quicker left to HiGHS.
            if attempt and self.problem.shape[0] <= FEW_OUTPUTS and self._repair(REPAIRING_MOVES[0])[0]:
                return not self.broken.any()
        for limit in REPAIRING_MOVES:
            if self.budget.seconds <= 0:
                break
            small = self.problem.available.sum() <= limit or len(self.chosen) <= SMALL
            self._widen(np.where(self.broken | small, np.inf, 4 * self.max_regret), thorough=True)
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
        self._widen(np.full(len(self.max_regret), self.bound - score), thorough=True)
        found = repair(
            self.pool,
            self.chosen,
            self._cheapest(POLISHING_MOVES)[0],
            self.constraints,
            self._precision(),
            self.budget,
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
        found = repair(self.pool, self.chosen, moves, lenient, None, self.budget)
        if found.picks is not None:
            self._choose(found.picks)
        return found.proven and everything and self.complete and bool(np.isinf(self.max_regret).all())

    def _repair(self, limit: int) -> tuple[bool, bool]:
        """Whether HiGHS found picks among the cheapest moves, and whether those were all the moves."""
        moves, everything = self._cheapest(limit)
        found = repair(self.pool, self.chosen, moves, self.constraints, self._precision(), self.budget)
        if found.picks is not None:
            self._choose(found.picks)
        return found.picks is not None, everything

    def _precision(self) -> float:
        return max(PRECISION * abs(self.picks.score.sum()), 1e-9)

    def _widen(self, max_regret: Floats, *, thorough: bool = False) -> None:
        wider, self.complete = self.problem.near(self.penalties, max_regret, thorough=thorough)
        picks = self.picks
        others = np.diff((wider.cells - picks.cells[wider.instance]).indptr) | (
            wider.score > picks.score[wider.instance]
        )
        self.pool, places = Options.merged([picks, wider.take(np.flatnonzero(others))])
        self.chosen, self.max_regret = places[: len(self.chosen)], max_regret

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


def mend(
    pool: Options, picks: Ints, constraints: Constraints, multipliers: Floats, price: float, touched: Bools
) -> Ints:
    """Lower the gap to the dual bound plus a rising `price` for what is broken.

    The gap is the picks' regrets plus the multipliers times the room that the constraints have left.
    The first sweep tries only moves that touch the `touched` outputs.
    """
    shape, picks, dearest = constraints.target.shape, picks.copy(), DEAREST * price
    regrets, counts = pool.regrets(constraints.penalties(multipliers)), pool.take(picks).counts(shape)
    contested = np.flatnonzero(pool.each(pool.sizes > 1))
    cells = pool.cells[contested]

    def penalised_slack(counts: Floats, outputs: Ints) -> Floats:
        excess = constraints.excess(counts, outputs)
        broken = np.where(excess > 0, price * (excess + 0.25), 0)
        return (broken - multipliers[outputs] * np.minimum(excess, 0)).sum(1)

    for _ in range(MOST_SWEEPS):
        # A move can only have become gainful if it touches an output that has changed or is broken.
        touches = np.zeros(len(regrets), bool)
        touches[contested] = cells @ touched.repeat(shape[1]) > 0
        moves = contested[touches[contested] | touches[picks[pool.instance[contested]]]]
        owner = pool.instance[moves]
        change = pool.cells[moves] - pool.cells[picks[owner]]
        change.sum_duplicates()
        output, group = np.divmod(change.indices, shape[1])
        move = np.arange(len(moves)).repeat(np.diff(change.indptr))
        fresh = np.diff(move * shape[0] + output, prepend=-1) != 0
        move, output = move[fresh], output[fresh]
        after = counts[output]
        after[fresh.cumsum() - 1, group] += change.data
        worse = penalised_slack(after, output) - penalised_slack(counts, np.arange(shape[0]))[output]
        cost = regrets[moves] - regrets[picks[owner]] + np.bincount(move, worse, len(moves))
        taken = _independent(cost, move, output, owner, shape[0])
        picks[owner[taken]] = moves[taken]
        applied = np.isin(move, taken)
        counts[output[applied]] = after[applied]
        touched = constraints.broken(counts)
        if not len(taken) and (price >= dearest or not touched.any()):
            break
        touched[output[applied]] = True
        price = min(price * (3 if len(taken) else 100), dearest)
    return picks


def _independent(cost: Floats, move: Ints, output: Ints, owner: Ints, outputs: int) -> Ints:
    """The gainful moves, best first, of which no two share an output or an instance."""
    gainful = np.flatnonzero(cost < -1e-12)
    gainful = gainful[cost[gainful].argsort(kind="stable")[: 20 * outputs]]
    starts, ends = move.searchsorted(gainful).tolist(), move.searchsorted(gainful, "right").tolist()
    busy: set[int] = set()
    taken = []
    for at, instance, start, end in zip(gainful.tolist(), owner[gainful].tolist(), starts, ends, strict=True):
        needs = [*output[start:end].tolist(), outputs + instance]
        if busy.isdisjoint(needs):
            busy.update(needs)
            taken.append(at)
    return np.array(taken, int)
