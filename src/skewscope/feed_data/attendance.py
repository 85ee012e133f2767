"""How much of a study each viewer recorded, where no schedule says what was due."""

import numpy as np

from skewscope.stats.arrays import Ints


def missed_by_day(taken: Ints) -> Ints:
    """The snapshots that each viewer lacks on each day, from those taken, as viewers × calendar days.

    A viewer is held to its usual day or, if it ever reached that, to the usual day of all viewers: a bot that
    stalls on most days has a low median of its own. The study's first and last days may be short by design,
    as may a viewer's own first day. Days before that do not count, and days after its last one do.
    """
    inner = taken[:, 1:-1]
    missed = np.zeros_like(taken)
    if not inner.any():
        return missed
    medians = np.array([np.median(days[days > 0]) if days.any() else 0 for days in inner]).astype(int)
    common = np.quantile(medians[medians > 0], 0.5, method="higher")
    due = np.maximum(medians, np.minimum(common, taken.max(1)))
    begun = np.cumsum(taken, axis=1)[:, :-2] > 0
    missed[:, 1:-1] = np.maximum(due[:, None] - inner, 0) * begun
    return missed
