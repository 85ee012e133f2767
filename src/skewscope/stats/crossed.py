"""Bounds on a share of cases that cluster in several ways at once, such as by viewer and by ad."""

import numpy as np

from skewscope.stats.arrays import Bools, Ints
from skewscope.stats.clustered import share_interval
from skewscope.stats.intervals import clopper_pearson


def crossed_bounds(hit: Bools, clusterings: list[Ints]) -> tuple[float, float]:
    """The widest of the Korn–Graubard intervals, one for each clustering.

    Where all cases agree, nothing shows how they cluster, so the effective size is Kish's number of clusters.
    """
    intervals = [clopper_pearson([hit.sum()], [len(hit)])]
    for cluster in clusterings:
        sizes, hits = np.bincount(cluster), np.bincount(cluster, hit)
        if np.count_nonzero(sizes) < 2:
            continue
        if hit.all() or not hit.any():
            size = len(hit) ** 2 / np.square(sizes, dtype=float).sum()
            intervals.append(clopper_pearson([size * hit.mean()], [size]))
        else:
            intervals.append(share_interval(hits[:, None], sizes))
    return min(float(found.low[0]) for found in intervals), max(float(found.high[0]) for found in intervals)
