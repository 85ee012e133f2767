"""The Lagrange multipliers, by minimising a smoothed dual over the options that are nearly best.

The paper's subgradient steps decode every instance at every step. Here the problem is asked again only when
the multipliers have moved so far that an option which was left out could win.
"""

from dataclasses import dataclass

import numpy as np

from skewscope.model._calibrate.problem import FIRST_MAX_REGRET, Constraints, Options, Problem
from skewscope.stats.arrays import Floats

# τ, as a share of the largest regret in the pool, so that an option which is left out would weigh under e⁻⁸.
TEMPERATURE = 1 / 8
# Each cooling divides τ by 4. The limits only end a search whose constraints cannot be met.
COOLING, MOST_COOLINGS, MOST_WIDENINGS, MOST_STAGES = 4, 8, 14, 40
MOST_STEPS = 24  # of L-BFGS-B in a stage; the next stage moves the box anyway
MOST_OPTIONS = 1.5  # in the pool, for the average instance
FEW = 20  # contested instances for each multiplier in use


@dataclass(frozen=True, slots=True)
class Dual:
    multipliers: Floats
    max_regret: float  # few instances have a second option with less regret than this


def minimise_dual(problem: Problem, constraints: Constraints, pool: Options) -> Dual:
    """Start from no penalties and a `pool` of the options within `FIRST_MAX_REGRET`."""
    multipliers: Floats = np.zeros(constraints.floors.shape)
    base = _first_max_regret(problem, pool)
    max_regret = np.full(problem.shape[0], base)
    widened, coolings = np.zeros(problem.shape[0], int), 0
    for _ in range(MOST_STAGES):
        # An output that is still pushing after so many doublings cannot be met by any penalty.
        radius = np.where(widened < MOST_WIDENINGS, max_regret / 2, 0)
        moved = _descend(pool, constraints, multipliers, radius, base * TEMPERATURE)
        pushing = (np.abs(moved - multipliers).max(1) > 0.95 * radius) & (radius > 0)
        multipliers = moved
        widened += pushing
        contested = np.count_nonzero(pool.sizes > 1)
        # With many multipliers every instance counts as few, and its many options would slow the search.
        crowded = len(pool.score) > MOST_OPTIONS * len(pool.starts)
        fine = (contested <= FEW * np.count_nonzero(moved) + 20 and not crowded) or coolings >= MOST_COOLINGS
        if fine and not (pushing & (max_regret > base)).any() and pushing.mean() < 0.05:
            break
        if pushing.mean() < 0.25 and not fine:
            base, coolings = base / COOLING, coolings + 1
        elif pushing.mean() > 0.5 and contested < len(pool.starts) / 20:
            base *= 2
        max_regret = np.where(pushing, np.maximum(2 * max_regret, base), base)
        pool, _ = problem.near(constraints.penalties(moved), max_regret)
    return Dual(multipliers, base)


def _first_max_regret(problem: Problem, pool: Options) -> float:
    """If most options are in the first pool, the scores may have a finer scale than log-probabilities."""
    if len(pool.score) < 0.75 * problem.available.sum():
        return FIRST_MAX_REGRET
    return float(pool.regrets(np.zeros(problem.shape)).max()) or FIRST_MAX_REGRET


def _descend(
    pool: Options, constraints: Constraints, start: Floats, radius: Floats, temperature: float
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
    regrets = live.regrets(origin) / temperature if len(owner) else np.empty(0)

    def smoothed_dual(multipliers: Floats) -> tuple[float, Floats]:
        shift = constraints.penalties(multipliers) - origin
        logits = -regrets - live.cells @ (shift.ravel() / temperature)
        top = np.zeros(len(live.starts))
        if np.abs(shift).max() > 30 * temperature and len(owner):
            logits -= (top := np.maximum.reduceat(logits, live.starts))[owner]
        weights = np.exp(logits)
        totals = np.bincount(owner, weights, len(top))
        value = temperature * (np.log(totals) + top).sum() - (shift * settled).sum()
        return value - ((multipliers - start) * constraints.floors).sum(), weights / totals[owner]

    # Dividing by the square root of the curvature puts rare and common outputs on one scale.
    first = smoothed_dual(start)
    chances = first[1]
    count_variance = (transposed @ (chances * (1 - chances))).reshape(shape) + 0.5
    unit = 1 / np.sqrt(np.einsum("org,og->or", constraints.weights**2, count_variance) / temperature + 1e-9)
    free = constraints.weights.any(2) & (radius > 0)[:, None]
    low, high = np.maximum(-start, -radius[:, None]) / unit, radius[:, None] / unit

    def placed(step: Floats) -> Floats:
        multipliers = start.copy()
        multipliers[free] += step * unit[free]
        return multipliers.clip(0)

    def objective(step: Floats) -> tuple[float, Floats]:
        value, chances = smoothed_dual(placed(step)) if step.any() else first
        counts = settled + (transposed @ chances).reshape(shape)
        return value, (-constraints.excess(counts) * unit)[free]

    if not free.any():
        return start
    from scipy import optimize

    # A gradient under √τ promises less than the smoothing itself costs.
    stop = {"gtol": np.sqrt(temperature), "maxiter": MOST_STEPS, "ftol": 0}
    box = optimize.Bounds(low[free], high[free])
    found = optimize.minimize(
        objective, np.zeros(free.sum()), jac=True, method="L-BFGS-B", bounds=box, options=stop
    )
    return placed(found.x)
