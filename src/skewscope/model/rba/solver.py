"""Maximise the total score under corpus-level constraints: multipliers, then rounding, then exact repair."""

from dataclasses import dataclass, replace

import numpy as np

from skewscope.model.rba.candidates import Candidates
from skewscope.model.rba.constraints import Constraints
from skewscope.model.rba.dual import minimise_dual
from skewscope.model.rba.options import FIRST_REACH, Options, Problem
from skewscope.model.rba.repair import Patience
from skewscope.model.rba.search import Search
from skewscope.stats.arrays import Bools, Floats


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

    `polish=False` keeps the first picks that break nothing, where a small problem would get the best.
    """
    nothing: Floats = np.zeros(problem.shape)
    pool, _ = problem.near(nothing, np.full(len(nothing), FIRST_REACH))
    original = pool.take(pool.best(nothing))
    counts = original.counts(problem.shape)
    if keep is not None:
        sizes = counts.sum(1)
        constraints = replace(constraints, least=np.maximum(np.ceil(keep * sizes), sizes > 0).astype(int))
    smallest = constraints.smallest_sizes(problem.available, len(original.score))
    safe = np.minimum(constraints.least, counts.sum(1)).astype(int)  # the original picks meet these floors
    waived, proven, patience = np.isnan(smallest), True, Patience()
    if isinstance(problem, Candidates):
        waived |= _crowded_out(np.nan_to_num(smallest - safe), len(original.score) - safe.sum())
    tightened = replace(constraints, least=np.nan_to_num(smallest).astype(int))
    while True:
        kept = tightened.waiving(waived, safe)
        if not kept.broken(counts).any():
            picks, penalties, bound = original, nothing, original.score.sum()
            break
        search = Search(problem, kept, minimise_dual(problem, kept, pool), patience)
        if not search.meet():
            proven &= search.give_up(safe)
        if not search.broken.any():
            if polish:
                search.polish()
            picks, penalties, bound = search.picks, search.penalties, search.bound
            break
        waived |= search.broken if (search.broken & ~waived).any() else kept.broken(counts)
    unmet = constraints.broken(picks.counts(problem.shape))
    return Solution(original, picks, penalties, float(bound), unmet, proven, patience.ran_out)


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
