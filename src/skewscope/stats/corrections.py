"""Corrections for testing many things at once. A NaN is a test that was not made, and stays NaN."""

import numpy as np
from numpy.typing import ArrayLike

from skewscope.stats.arrays import Floats


def benjamini_hochberg(p: ArrayLike) -> Floats:
    """Adjusted p-values that hold the false discovery rate.

    SciPy has this too, but loading `scipy.stats` doubles the time of a small `ads proxies` (0.36 to 0.72 s).
    """
    flat, order = _ranked(p)
    scaled = flat[order] * len(order) / np.arange(1, len(order) + 1)
    flat[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 1)
    return flat.reshape(np.shape(p))


def holm(p: ArrayLike) -> Floats:
    """Adjusted p-values that hold the chance of any false finding."""
    flat, order = _ranked(p)
    flat[order] = np.minimum(np.maximum.accumulate(flat[order] * np.arange(len(order), 0, -1)), 1)
    return flat.reshape(np.shape(p))


def _ranked(p: ArrayLike) -> tuple[Floats, np.ndarray]:
    flat = np.array(p, dtype=float).ravel()
    return flat, np.argsort(flat)[: np.count_nonzero(~np.isnan(flat))]
