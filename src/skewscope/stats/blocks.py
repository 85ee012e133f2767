"""How many days make one independent unit."""

import numpy as np

from skewscope.stats.arrays import Ints, divide

# If posts leave at a steady rate, blocks of seven mean stays are correlated with their neighbours at
# about 1 / (2 × 7), which widens a true interval by under a tenth.
STAYS_IN_BLOCK = 7


def days_on_show(day: Ints, post: Ints) -> float:
    """How many days ago, on average, the post of an impression was first shown. `day` must be sorted."""
    _, first, code = np.unique(post, return_index=True, return_inverse=True)
    return float(divide((day - day[first][code]).sum(), len(day), 0))


def days_in_block(mean_days_on_show: float) -> int:
    """One, unless posts stay on show for days, so that neighbouring days hold the same posts."""
    return max(1, round(STAYS_IN_BLOCK * mean_days_on_show))
