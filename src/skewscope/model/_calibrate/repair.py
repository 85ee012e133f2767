"""The exact repair: an integer programme, solved by HiGHS, over the instances that are still in doubt."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skewscope.model._calibrate.problem import Constraints, Options
from skewscope.stats.arrays import Floats, Ints

# A limit on nodes gives the same result on any machine. The limits on time are for what it does not stop.
SECONDS_A_CALL, SECONDS_IN_ALL = 8.0, 24.0
MOST_PRESOLVED = 10_000  # variables: a larger presolve can run far past the time limit
_OPTIONS = {
    "output_flag": False,
    "mip_max_nodes": 2000,
    "mip_rel_gap": 0.0,
    "mip_find_analytic_centre": False,  # with it, a problem at a margin of 0 runs far past the time limit
}


@dataclass(frozen=True, slots=True)
class Repair:
    picks: Ints | None
    proven: bool  # to be the best among these moves, or that none will do


class TimeBudget:
    """The time that HiGHS has left for one calibration."""

    def __init__(self) -> None:
        self.seconds, self.ran_out = SECONDS_IN_ALL, False


def repair(
    pool: Options,
    picks: Ints,
    moves: Ints,
    constraints: Constraints,
    precision: float | None,
    budget: TimeBudget,
) -> Repair:
    """The `moves` that meet every constraint at the least loss of score, to within `precision`.

    Without a precision: those that leave the fewest outputs outside their margin, whatever they cost.
    """
    if budget.seconds <= 0:
        return Repair(None, proven=False)
    # The variables are the moves, the count of each cell, and whether each output is excused.
    (outputs, rows), cells = constraints.floors.shape, pool.cells.shape[1]
    owner = pool.instance[moves]
    counts = pool.take(picks).counts(constraints.target.shape).ravel()
    change = (pool.cells[moves] - pool.cells[picks[owner]]).T
    contested, which = np.unique(owner, return_inverse=True)
    once = sparse.coo_array(
        (np.ones(len(moves)), (which, np.arange(len(moves)))), (len(contested), len(moves))
    )
    most = counts + (change.maximum(0) @ once.T).minimum(pool.cells.max()).sum(1)
    allowance = np.ones((outputs, rows)) * most.reshape(outputs, -1).sum(1, keepdims=True)
    allowance[:, -1] = 0  # an excused output still may not vanish
    excused = sparse.coo_array(
        (-allowance.ravel(), (np.arange(allowance.size), np.arange(outputs).repeat(rows)))
    )
    matrix = sparse.block_array(
        [[once, None, None], [-change, sparse.eye_array(cells), None], [None, constraints.matrix, excused]],
        format="csr",
    )
    low = np.concatenate([np.zeros(len(contested)), counts, np.full(allowance.size, -np.inf)])
    high = np.concatenate([np.ones(len(contested)), counts, -constraints.floors.ravel()])
    ceilings = np.concatenate([np.ones(len(moves)), most, np.full(outputs, not precision)])
    loss = (pool.score[picks[owner]] - pool.score[moves]) * bool(precision)
    costs = np.concatenate([loss, np.zeros(cells), np.ones(outputs)])
    start = np.concatenate([np.zeros(len(moves)), counts, constraints.broken(counts.reshape(outputs, -1))])
    found, proven = _highs(costs, ceilings, matrix, low, high, start.astype(float), precision or 0.5, budget)
    if found is None:
        return Repair(None, proven)
    taken, picks = moves[found[: len(moves)] > 0.5], picks.copy()
    picks[pool.instance[taken]] = taken
    return Repair(picks, proven)


def _highs(
    costs: Floats,
    ceilings: Floats,
    matrix: sparse.csr_array,
    low: Floats,
    high: Floats,
    start: Floats,
    precision: float,
    budget: TimeBudget,
) -> tuple[Floats | None, bool]:
    """The whole numbers from 0 to `ceilings` of least cost with `low ≤ matrix · x ≤ high`."""
    import highspy

    solver: Any = highspy.Highs()
    size = len(costs)
    limits = {"mip_abs_gap": precision, "time_limit": min(SECONDS_A_CALL, budget.seconds)}
    presolve = {"presolve": "on" if size < MOST_PRESOLVED else "off"}
    for option, value in (_OPTIONS | limits | presolve).items():
        solver.setOptionValue(option, value)
    everything = np.arange(size, dtype=np.int32)
    solver.addVars(size, np.zeros(size), ceilings)
    solver.changeColsCost(size, everything, costs)
    solver.changeColsIntegrality(size, everything, np.ones(size, np.uint8))
    solver.addRows(len(low), low, high, matrix.nnz, matrix.indptr, matrix.indices, matrix.data)
    if (start <= ceilings).all():
        solver.setSolution(size, everything, start)
    solver.run()
    budget.seconds -= solver.getRunTime()
    budget.ran_out |= solver.getModelStatus() == highspy.HighsModelStatus.kTimeLimit
    solved = solver.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible
    proven = solver.getModelStatus() in (
        highspy.HighsModelStatus.kOptimal,
        highspy.HighsModelStatus.kInfeasible,
    )
    return np.array(solver.getSolution().col_value) if solved else None, proven
