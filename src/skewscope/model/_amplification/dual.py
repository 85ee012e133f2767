"""The Lagrange multipliers, by minimising a smoothed dual over the options that are nearly best.

The paper's subgradient steps decode every instance at every step. Here the problem is asked again only when
the multipliers have moved so far that an option which was left out could win.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skewscope.model._amplification.constraints import Constraints
from skewscope.model._amplification.options import FIRST_REACH, Options, Problem
from skewscope.stats.arrays import Floats

SOFTNESS = 1 / 8  # the temperature, as a share of the reach
COOLING, MOST_COOLINGS, MOST_WIDENINGS, MOST_STAGES = 4, 8, 14, 40
MOST_STEPS, MOST_RETREATS = 24, 8
MOST_OPTIONS = 1.5  # within reach, for the average instance
FEW = 20  # contested instances for each multiplier in use


@dataclass(frozen=True, slots=True)
class Dual:
    multipliers: Floats
    reach: float  # few instances have a second option with less regret than this


def minimise_dual(problem: Problem, constraints: Constraints, pool: Options) -> Dual:
    """Start from no penalties and a `pool` of the options within `FIRST_REACH`."""
    multipliers: Floats = np.zeros(constraints.floors.shape)
    base = _first_reach(problem, pool)
    reach = np.full(problem.shape[0], base)
    widened, coolings = np.zeros(problem.shape[0], int), 0
    for _ in range(MOST_STAGES):
        # An output that is still pushing after so many doublings cannot be met by any penalty.
        radius = np.where(widened < MOST_WIDENINGS, reach / 2, 0)
        moved = _descend(pool, constraints, multipliers, radius, base * SOFTNESS)
        pushing = (np.abs(moved - multipliers).max(1) > 0.95 * radius) & (radius > 0)
        multipliers = moved
        widened += pushing
        contested = np.count_nonzero(pool.sizes > 1)
        # With many multipliers every instance counts as few, and its many options would slow the search.
        crowded = len(pool.score) > MOST_OPTIONS * len(pool.starts)
        fine = (contested <= FEW * np.count_nonzero(moved) + 20 and not crowded) or coolings >= MOST_COOLINGS
        if fine and not (pushing & (reach > base)).any() and pushing.mean() < 0.05:
            break
        if pushing.mean() < 0.25 and not fine:
            base, coolings = base / COOLING, coolings + 1
        elif pushing.mean() > 0.5 and contested < len(pool.starts) / 20:
            base *= 2
        reach = np.where(pushing, np.maximum(2 * reach, base), base)
        pool, _ = problem.near(constraints.penalties(moved), reach)
    return Dual(multipliers, base)


def _first_reach(problem: Problem, pool: Options) -> float:
    """If most options lie within the usual reach, the scores may have a finer scale than log-probabilities."""
    if len(pool.score) < 0.75 * problem.available.sum():
        return FIRST_REACH
    return float(pool.regrets(np.zeros(problem.shape)).max()) or FIRST_REACH


def _descend(
    pool: Options, constraints: Constraints, start: Floats, radius: Floats, softness: float
) -> Floats:
    """Minimise Σ τ log Σ exp((score − penalty) / τ) − multipliers · floors, within `radius` of `start`."""
    shape = constraints.target.shape
    contested = pool.each(pool.sizes > 1)
    if contested.mean() > 0.9:  # setting the few others aside would cost more than it saves
        live, settled = pool, np.zeros(shape)
    else:
        live, settled = pool.take(np.flatnonzero(contested)), (pool.cells.T @ ~contested).reshape(shape)
    owner, transposed = live.each(np.arange(len(live.starts))), live.cells.T
    origin = constraints.penalties(start)
    regrets = live.regrets(origin) / softness if len(owner) else np.empty(0)

    def soften(multipliers: Floats) -> tuple[float, Floats]:
        shift = constraints.penalties(multipliers) - origin
        logits = -regrets - live.cells @ (shift.ravel() / softness)
        top = np.zeros(len(live.starts))
        if np.abs(shift).max() > 30 * softness and len(owner):
            logits -= (top := np.maximum.reduceat(logits, live.starts))[owner]
        weights = np.exp(logits)
        totals = np.bincount(owner, weights, len(top))
        value = softness * (np.log(totals) + top).sum() - (shift * settled).sum()
        return value - ((multipliers - start) * constraints.floors).sum(), weights / totals[owner]

    # Dividing by the square root of the curvature puts rare and common outputs on one scale.
    first = soften(start)
    chances = first[1]
    doubt = (transposed @ (chances * (1 - chances))).reshape(shape) + 0.5
    unit = 1 / np.sqrt(np.einsum("org,og->or", constraints.weights**2, doubt) / softness + 1e-9)
    free = constraints.weights.any(2) & (radius > 0)[:, None]
    low, high = np.maximum(-start, -radius[:, None]) / unit, radius[:, None] / unit

    def placed(step: Floats) -> Floats:
        multipliers = start.copy()
        multipliers[free] += step * unit[free]
        return multipliers.clip(0)

    def objective(step: Floats) -> tuple[float, Floats]:
        value, chances = soften(placed(step)) if step.any() else first
        counts = settled + (transposed @ chances).reshape(shape)
        return value, (-constraints.excess(counts) * unit)[free]

    if not free.any():
        return start
    return placed(_minimise_in_box(objective, low[free], high[free], np.sqrt(softness)))


def _minimise_in_box(
    objective: Callable[[Floats], tuple[float, Floats]], low: Floats, high: Floats, flat: float
) -> Floats:
    """Projected gradient steps from 0, of Barzilai and Borwein's length, until the slope is `flat`.

    Most stages take so few steps that loading and setting up SciPy's L-BFGS-B would cost more than they do.
    """
    point, rate = np.zeros(len(low)), 1.0
    value, slope = objective(point)
    for _ in range(MOST_STEPS):
        if np.abs((point - slope).clip(low, high) - point).max() <= flat:
            break
        step = (point - rate * slope).clip(low, high) - point
        for _ in range(MOST_RETREATS):
            new_value, new_slope = objective(point + step)
            if new_value < value:
                break
            step /= 3
        else:
            break
        bend = step @ (new_slope - slope)
        rate = min(step @ step / bend, 100 * rate) if bend > 0 else 100 * rate
        point, value, slope = point + step, new_value, new_slope
    return point
