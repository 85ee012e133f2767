"""What hiding posts at random does to each source's share.

A feed that shows only some posts reaches further back in time, so at a morning snapshot it holds more of the
sources that publish at night. That is a real departure from newest first, but no source was chosen for it.
"""

import numpy as np
from scipy import special

from skewscope.stats.arrays import Floats, Ints, Numbers, divide

LEAST_KEPT = 0.02
MOST_TERMS = 48  # for each snapshot; a longer reach is sampled evenly


def kept_share(rank: Ints, age_rank: Ints) -> float:
    """If a share q of posts is shown, the r-th post shown is on average the (r / q)-th newest."""
    return float(np.clip(divide(rank.sum(), age_rank.sum(), 1), LEAST_KEPT, 1))


def thinning_shift(newest: Ints, slots: Numbers, group: Ints, width: int, depth: int, kept: float) -> Floats:
    """Each group's share of the top `depth` when a random share `kept` of posts is shown, minus when all are.

    `newest` is the place in the pool of each snapshot's newest post, `slots` its weight, and `group` each post's column.
    """
    if kept > 0.99:
        return np.zeros(width)
    older = np.arange(int((depth + 3 * np.sqrt(depth) + 2) / kept))
    # A post that is kept is in the top if fewer than `depth` of the newer ones were.
    chance = np.where(older < depth, 1, special.bdtr(depth - 1, np.maximum(older, depth), kept))
    return _shares(newest, slots, group, width, chance, MOST_TERMS) - _shares(
        newest, slots, group, width, np.ones(depth), depth
    )


def _shares(newest: Ints, slots: Numbers, group: Ints, width: int, chance: Floats, terms: int) -> Floats:
    step = -(-len(chance) // terms)
    # Each snapshot starts at another offset, by its place in the pool, so that every reach is covered.
    back = np.arange(0, len(chance), step) + (newest % step)[:, None]
    post = newest[:, None] - back
    weights = np.append(chance, np.zeros(step))[back] * slots[:, None] * (post >= 0)
    totals = np.bincount(group[np.maximum(post, 0)].ravel(), weights.ravel(), width)
    return divide(totals, totals.sum(), 0)
