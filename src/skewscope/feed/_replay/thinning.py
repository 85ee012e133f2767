"""What hiding posts at random does to each source's share.

A feed that shows only some posts reaches further back in time, so at a morning snapshot it holds more of the
sources that publish at night. That is a real departure from newest first, but no source was chosen for it.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from skewscope.stats.arrays import Floats, Ints, divide

LEAST_KEPT, ALL_KEPT = 0.02, 0.99
TERMS = 16  # for each doubling of the reach: the further back, the fewer posts are looked at


def kept_share(ranks: float, age_ranks: float) -> float:
    """From the sums of both. If a share q of posts is shown, the r-th shown is on average the (r / q)-th newest."""
    return min(max(ranks / age_ranks, LEAST_KEPT), 1) if age_ranks > 0 else 1


def thinning_shifts(
    newest: Ints, group: Ints, width: int, depths: Sequence[int], kept: Sequence[float]
) -> Floats:
    """For each depth, each group's share of the top when a random share `kept` of posts is shown, minus when all are.

    `newest` is the place in the pool of each snapshot's newest post, and `group` is each post's column.
    """
    depth, share = np.array(depths)[:, None], np.array(kept)[:, None]
    reach = ((depth + 3 * depth**0.5 + 2) / share).astype(int) * (share < ALL_KEPT)
    if not reach.any():
        return np.zeros((len(depths), width))
    steps = np.append(1, 1 << np.arange(int(reach.max() // TERMS).bit_length()))
    step = np.repeat(steps, TERMS)
    start, size = np.cumsum(step) - step, len(step) * width
    # Each snapshot looks at another post within a step, by its place in the pool, so that all are covered.
    post = np.repeat(newest[:, None] & -steps, TERMS, axis=1) - start
    cells = group.take(post, mode="clip") + np.arange(0, size, width)
    cells[post < 0] = size
    counts = np.bincount(cells.ravel(), minlength=size)[:size].reshape(-1, width) * step[:, None]
    # A post that is kept is in the top if fewer than `depth` of the newer ones were.
    newer = start + step // 2
    chance = np.where(newer < depth, 1, special.bdtr(depth - 1, np.maximum(newer, depth), share))
    slots = np.array([chance * (start < reach), (newer < depth) & (reach > 0)]) @ counts
    thinned, whole = divide(slots, slots.sum(2, keepdims=True), 0)
    return thinned - whole
