"""Move single instances, cheapest first, until no constraint is broken or no move helps."""

import numpy as np

from skewscope.model._amplification.constraints import Constraints
from skewscope.model._amplification.options import Options
from skewscope.stats.arrays import Bools, Floats, Ints

MOST_SWEEPS, DEAREST = 120, 1e4


def mend(
    pool: Options, picks: Ints, constraints: Constraints, multipliers: Floats, price: float, stirred: Bools
) -> Ints:
    """Lower the gap to the dual bound plus a rising `price` for what is broken.

    The gap is the picks' regrets plus the multipliers times the room that the constraints have left.
    The first sweep tries only moves that touch the `stirred` outputs.
    """
    shape, picks, dearest = constraints.target.shape, picks.copy(), DEAREST * price
    regrets, counts = pool.regrets(constraints.penalties(multipliers)), pool.take(picks).counts(shape)
    contested = np.flatnonzero(pool.each(pool.sizes > 1))
    cells = pool.cells[contested]

    def burden(counts: Floats, outputs: Ints) -> Floats:
        excess = constraints.excess(counts, outputs)
        broken = np.where(excess > 0, price * (excess + 0.25), 0)
        return (broken - multipliers[outputs] * np.minimum(excess, 0)).sum(1)

    for _ in range(MOST_SWEEPS):
        # A move can only have become gainful if it touches an output that has changed or is broken.
        touches = np.zeros(len(regrets), bool)
        touches[contested] = cells @ stirred.repeat(shape[1]) > 0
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
        worse = burden(after, output) - burden(counts, np.arange(shape[0]))[output]
        cost = regrets[moves] - regrets[picks[owner]] + np.bincount(move, worse, len(moves))
        taken = _independent(cost, move, output, owner, shape[0])
        picks[owner[taken]] = moves[taken]
        applied = np.isin(move, taken)
        counts[output[applied]] = after[applied]
        stirred = constraints.broken(counts)
        if not len(taken) and (price >= dearest or not stirred.any()):
            break
        stirred[output[applied]] = True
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
