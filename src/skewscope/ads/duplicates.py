"""Find equal rows without comparing them in pairs."""

import numpy as np
import polars as pl

from skewscope.stats.arrays import Ints, Numbers


def first_alike(*columns: Numbers | pl.Series) -> Ints:
    """For each row, the first row with the same values, as told by a 64-bit hash of them."""
    hashes = (
        pl.DataFrame([pl.Series(str(at), column) for at, column in enumerate(columns)]).hash_rows().to_numpy()
    )
    order = np.argsort(hashes)
    opens = np.ones(len(order), np.bool_)
    opens[1:] = np.diff(hashes[order]) != 0
    first = np.empty_like(order)
    first[order] = np.minimum.reduceat(order, np.flatnonzero(opens))[opens.cumsum() - 1]
    return first


def distinct(keys: Ints, ignored_bits: int = 0) -> Ints:
    """Sorted, with the smallest of those that differ only in their last bits."""
    keys = np.sort(keys)
    return keys[np.diff(keys >> ignored_bits, prepend=-1) != 0]
