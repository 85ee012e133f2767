"""Maximise the total score under corpus-level constraints: multipliers, then rounding, then exact repair."""

from dataclasses import dataclass, replace

import numpy as np

from skewscope.model._calibrate.candidates import Candidates
from skewscope.model._calibrate.dual import minimise_dual
from skewscope.model._calibrate.problem import FIRST_MAX_REGRET, Constraints, Options, Problem
from skewscope.model._calibrate.repair import TimeBudget
from skewscope.model._calibrate.rounding import Search
from skewscope.stats.arrays import Bools, Floats

NEAR_ENOUGH, MOST_ATTEMPTS = 0.005, 12  # in the search for the share nearest to a margin that cannot be met


@dataclass(frozen=True, slots=True)
class Solution:
    original: Options  # one for each instance, without constraints
    picks: Options
    penalties: Floats  # outputs × groups
    bound: float  # no picks that meet the constraints which these meet have a higher total score
    unmet: Bools  # for each output
    proven: bool  # that no picks meet more outputs' constraints
    timed_out: bool = False


def solve(
    problem: Problem, constraints: Constraints, *, keep: float | None = None, polish: bool = True
) -> Solution:
    """With `keep`, each output that was predicted keeps that share of its instances, and at least one.

    An output whose margin cannot be met is brought as near to it as the others allow.
    `polish=False` keeps the first picks that break nothing, where a small problem would get the best.
    """
    nothing: Floats = np.zeros(problem.shape)
    pool, _ = problem.near(nothing, np.full(len(nothing), FIRST_MAX_REGRET))
    original = pool.take(pool.best(nothing))
    if keep is not None:
        sizes = original.counts(problem.shape).sum(1)
        constraints = replace(constraints, least=np.maximum(np.ceil(keep * sizes), sizes > 0).astype(int))
    solver = _Solver(problem, pool, original, TimeBudget())
    found = solver.attempt(constraints, polish=polish)
    if found.unmet.any():
        nearest = solver.approach(constraints, found, polish=polish)
        unmet = constraints.broken(nearest.picks.counts(problem.shape))
        found = replace(nearest, unmet=unmet, proven=found.proven)
    return replace(found, timed_out=solver.budget.ran_out)


@dataclass(frozen=True, slots=True)
class _Solver:
    problem: Problem
    pool: Options  # those within `FIRST_MAX_REGRET` without penalties
    original: Options
    budget: TimeBudget

    def attempt(self, constraints: Constraints, *, polish: bool, waive: bool = True) -> Solution:
        """Meet the constraints. Where that fails, stop, or `waive` those of as few outputs as possible."""
        problem, original = self.problem, self.original
        counts = original.counts(problem.shape)
        smallest = constraints.smallest_sizes(problem.available, len(original.score))
        # The original picks meet these floors.
        safe = np.minimum(constraints.least, counts.sum(1)).astype(int)
        waived, proven = np.isnan(smallest), True
        if isinstance(problem, Candidates):
            waived |= _crowded_out(np.nan_to_num(smallest - safe), len(original.score) - safe.sum())
        tightened = replace(constraints, least=np.nan_to_num(smallest).astype(int))
        nothing: Floats = np.zeros(problem.shape)
        while True:
            kept = tightened.waiving(waived, safe)
            if not kept.broken(counts).any():
                picks, penalties, bound = original, nothing, original.score.sum()
                break
            search = Search(problem, kept, minimise_dual(problem, kept, self.pool), self.budget)
            if not search.meet() and waive:
                proven &= search.give_up(safe)
            if not (search.broken.any() and waive):
                if polish and not search.broken.any():
                    search.polish()
                picks, penalties, bound = search.picks, search.penalties, search.bound
                break
            waived |= search.broken if (search.broken & ~waived).any() else kept.broken(counts)
        unmet = constraints.broken(picks.counts(problem.shape))
        return Solution(original, picks, penalties, float(bound), unmet, proven)

    def approach(self, constraints: Constraints, found: Solution, *, polish: bool) -> Solution:
        """Give the outputs that `found` leaves unmet the narrowest margins that can be met, by bisection."""
        problem, unmet, attempts = self.problem, found.unmet, 0
        too_narrow = np.full(len(unmet), constraints.margin, float)
        while attempts < MOST_ATTEMPTS and self.budget.seconds > 0:
            reached = np.where(unmet, constraints.distances(found.picks.counts(problem.shape)), np.nan)
            if not (open_ := reached - too_narrow > NEAR_ENOUGH).any():
                break
            margins = np.where(open_, (too_narrow + reached) / 2, np.fmax(reached, constraints.margin))
            trial = replace(constraints, margin=margins)
            failed = open_ & np.isnan(trial.smallest_sizes(problem.available, len(self.original.score)))
            if not failed.any():
                nearer, attempts = self.attempt(trial, polish=polish, waive=False), attempts + 1
                if not nearer.unmet.any():
                    found = nearer
                    continue
                # An output that was met may be the one that gave way.
                failed = open_ & nearer.unmet if (open_ & nearer.unmet).any() else open_
            too_narrow = np.where(failed, margins, too_narrow)
        return found


def apply_penalties(problem: Problem, penalties: Floats) -> Solution:
    """Each instance's best option under penalties that were found before."""
    original, picks = (
        (pool := problem.near(costs, np.zeros(len(costs)))[0]).take(pool.best(costs))
        for costs in (np.zeros(problem.shape), penalties)
    )
    return Solution(original, picks, penalties, np.nan, np.zeros(len(penalties), bool), proven=False)


def _crowded_out(needs: Floats, spare: int) -> Bools:
    """The outputs that need the most further instances, where there are too few to go round."""
    order = needs.argsort(kind="stable")
    return (needs[order].cumsum() > spare)[order.argsort()]
