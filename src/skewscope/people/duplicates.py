"""Find equal rows without comparing them in pairs."""

import numpy as np
import polars as pl

from skewscope.stats.arrays import Ints, Numbers, run_starts


def first_alike(*columns: Numbers | pl.Series) -> Ints:
    """For each row, the first row with the same values, as told by a 64-bit hash of them."""
    rows = pl.DataFrame([pl.Series(str(at), column) for at, column in enumerate(columns)])
    hashed = rows.hash_rows().to_frame("hash").with_row_index()
    return hashed.select(pl.first("index").over("hash")).to_series().to_numpy().astype(np.int64)


def distinct(keys: Ints, ignored_bits: int = 0) -> Ints:
    """Sorted, with the smallest of those that differ only in their last bits."""
    keys = pl.Series(keys).sort().to_numpy()  # twice as fast as NumPy, and at once if they are in order
    return keys[run_starts(keys >> ignored_bits if ignored_bits else keys)]
