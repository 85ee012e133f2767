"""The number of equally weighted people that a weighted sample is worth."""

import numpy as np

from skewscope.stats.arrays import Floats, divide


def kish_size(total: Floats, squares: Floats) -> Floats:
    """Kish's (1965) effective size, from the sum of the weights and the sum of their squares."""
    return divide(np.square(total), squares, 0)


def effective_size(hits: Floats, hit_squares: Floats, total: Floats, squares: Floats) -> Floats:
    """For a weighted share: the size at which a binomial has its linearised variance (Korn and Graubard 1998).

    It is at most Kish's, since a few hits say little about their own variance.
    """
    share = divide(hits, total, 0)
    variance = hit_squares * (1 - share) ** 2 + (squares - hit_squares) * share**2
    spread = share * (1 - share) * np.square(total)
    return np.minimum(kish_size(total, squares), divide(spread, variance * (spread > 1e-9 * squares), np.inf))
