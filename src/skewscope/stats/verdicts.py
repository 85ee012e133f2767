"""The one rule that turns an interval and a p-value into an answer."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skewscope.stats.arrays import Bools
from skewscope.stats.intervals import ALPHA, Interval

NO_MATERIAL_DIFFERENCE = "no material difference"
CANNOT_TELL = "cannot tell"


def significant(p: ArrayLike) -> Bools:
    """Whether a test rejects at `ALPHA`. A NaN is a test that was not made."""
    return np.asarray(p, dtype=float) <= ALPHA


def verdicts(
    interval: Interval,
    words: tuple[str, str] = ("higher", "lower"),
    *,
    null: float = 0.0,
    p: ArrayLike | None = None,
    margin: tuple[float, float] | None = None,
) -> NDArray[np.str_]:
    """One of three kinds of answer for each estimate.

    - `no material difference`: the whole interval lies inside `margin`, as in an equivalence test.
    - One of `words`, for above and below `null`: the interval excludes it, and `p`, which is corrected
      for the other tests of its family, is significant where it is given.
    - `cannot tell` otherwise, and wherever a bound or `p` is NaN.
    """
    low, high = np.asarray(interval.low, dtype=float), np.asarray(interval.high, dtype=float)
    rejected = True if p is None else significant(p)
    equivalent = np.zeros(low.shape, bool) if margin is None else (margin[0] <= low) & (high <= margin[1])
    return np.select(
        [equivalent, rejected & (low > null), rejected & (high < null)],
        [NO_MATERIAL_DIFFERENCE, *words],
        CANNOT_TELL,
    )
