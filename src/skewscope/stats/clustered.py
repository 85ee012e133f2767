"""Intervals for counts that come in clusters, such as the days of a study.

Counts have one row for each cluster and one column for each thing counted. `slots` is each cluster's size.
"""

import numpy as np
from scipy import special

from skewscope.stats.arrays import Floats, Numbers, divide
from skewscope.stats.intervals import LEVEL, Interval, clopper_pearson, t_quantile


def share_interval(
    hits: Numbers, slots: Numbers, *, least_effect: float = 1, level: float = LEVEL
) -> Interval:
    """Korn–Graubard bounds: Clopper–Pearson at the effective number of slots.

    A count near zero says nothing of its own clustering, so its design effect is at least `least_effect`.
    """
    total, freedom = float(slots.sum()), np.count_nonzero(slots) - 1
    share = divide(hits.sum(0), total, 0)
    size = total / np.maximum(_design_effect(hits, slots, share * (1 - share)), least_effect)
    shrink = (t_quantile(total - 1, level) / t_quantile(freedom, level)) ** 2 if freedom > 0 else 0
    # Many things are never seen, or seen equally rarely: each distinct case is inverted once.
    cases, case = np.unique((size * shrink) * (share + 1j), return_inverse=True)
    bounds = clopper_pearson(cases.real, cases.imag, level=level)
    return Interval(share, bounds.low[case], bounds.high[case])


def paired_interval(
    gained: Numbers, lost: Numbers, slots: Numbers, *, excused: Floats | float = 0.0, level: float = LEVEL
) -> tuple[Interval, Floats]:
    """Bonett–Price bounds and two-sided p for a difference of paired shares, at the effective number of slots.

    `gained` counts the slots in which only the first of the pair had the thing, and `lost` only the second.
    p tests whether the difference lies outside the range from zero to `excused`.
    """
    total, freedom = float(slots.sum()), np.count_nonzero(slots) - 1
    gain, loss = divide(gained.sum(0), total, 0), divide(lost.sum(0), total, 0)
    if freedom < 1:
        return Interval(gain - loss, np.full_like(gain, -1), np.ones_like(gain)), np.ones_like(gain)
    size = total / np.maximum(_design_effect(gained - lost, slots, gain + loss - (gain - loss) ** 2), 1)
    up, down = (gain * size + 1) / (size + 2), (loss * size + 1) / (size + 2)
    error = np.sqrt((up + down - (up - down) ** 2) / (size + 2))
    reach = t_quantile(freedom, level) * error
    low, high = np.minimum(up - down - reach, gain - loss), np.maximum(up - down + reach, gain - loss)
    beyond = np.abs(up - down - np.clip(up - down, np.minimum(excused, 0), np.maximum(excused, 0)))
    p = 2 * special.stdtr(freedom, -beyond / error, out=np.full_like(gain, 0.5), where=beyond > 0)
    return Interval(gain - loss, np.maximum(low, -1), np.minimum(high, 1)), p


def merge_clusters(counts: Numbers, cluster: Numbers) -> Numbers:
    """Add up the rows that share a `cluster`, which must be sorted."""
    new = cluster[1:] != cluster[:-1]
    return counts if new.all() else np.add.reduceat(counts, np.append(0, np.flatnonzero(new) + 1))


def _design_effect(counts: Numbers, slots: Numbers, slot_variance: Floats) -> Floats:
    """The variance of a mean over clusters, divided by what it would be if the slots were independent."""
    total, clusters = float(slots.sum()), np.count_nonzero(slots)
    if clusters < 2:
        return np.ones_like(slot_variance)
    mean, slots = counts.sum(0) / total, slots.astype(float)
    squares = np.einsum("ij,ij->j", counts, counts) - mean * (
        2 * np.einsum("i,ij->j", slots, counts) - mean * (slots**2).sum()
    )
    squares = np.maximum(squares, 0) * clusters / (clusters - 1)
    return divide(squares, total * np.where(slot_variance > 1e-12, slot_variance, 0), 1)
