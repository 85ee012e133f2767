"""Intervals for counts that come in clusters, such as the days of a study.

Counts have one row for each cluster and one column for each thing counted, and `slots` is each cluster's size.
Any axes before those hold separate problems. A cluster with no slots counts for nothing.
"""

from collections.abc import Sequence

import numpy as np

from skewscope.stats.arrays import Floats, Ints, Numbers, divide, run_starts
from skewscope.stats.intervals import LEVEL, Interval, clopper_pearson, t_quantile


def share_interval(
    hits: Numbers, slots: Numbers, *, least_effect: Floats | float = 1, level: float = LEVEL
) -> Interval:
    """Korn–Graubard bounds: Clopper–Pearson at the effective number of slots.

    A count near zero says nothing of its own clustering, so its design effect is at least `least_effect`.
    """
    total, freedom = _total_and_freedom(slots)
    share = divide(hits.sum(-2), total, 0)
    size = total / np.maximum(_design_effect(hits, slots, share, share * (1 - share)), least_effect)
    shrink = (t_quantile(np.maximum(total - 1, 1), level) / t_quantile(freedom, level)) ** 2
    bounds = clopper_pearson(size * shrink * share, size * shrink, level=level)
    return Interval(share, bounds.low, bounds.high)


def paired_interval(gained: Numbers, lost: Numbers, slots: Numbers, *, level: float = LEVEL) -> Interval:
    """Bonett–Price bounds for a difference of paired shares, at the effective number of slots.

    `gained` counts the slots in which only the first of the pair had the thing, and `lost` only the second.
    """
    total, freedom = _total_and_freedom(slots)
    gain, loss = divide(gained.sum(-2), total, 0), divide(lost.sum(-2), total, 0)
    change = gain - loss
    size = total / np.maximum(_design_effect(gained - lost, slots, change, gain + loss - change**2), 1)
    up, down = (gain * size + 1) / (size + 2), (loss * size + 1) / (size + 2)
    centre, error = up - down, np.sqrt((up + down - (up - down) ** 2) / (size + 2))
    half_width = t_quantile(freedom, level) * error
    low, high = np.minimum(centre - half_width, change), np.maximum(centre + half_width, change)
    return Interval(change, np.maximum(low, -1), np.minimum(high, 1))


def effective_number(counts: Numbers, *, level: float = LEVEL) -> Interval:
    """1 / Σ share² (Simpson 1949), with bounds from leaving out one cluster at a time, on the log scale."""
    totals, sizes = counts.sum(-2).astype(float), counts.sum(-1)
    total, freedom = _total_and_freedom(sizes)
    squares = (totals**2).sum(-1, keepdims=True)
    rest = (
        squares
        - 2 * np.einsum("...ij,...j->...i", counts, totals)
        + np.einsum("...ij,...ij->...i", counts, counts)
    )
    estimate, without = (
        divide(total**2, squares),
        np.log(np.maximum(divide((total - sizes) ** 2, rest, 1), 1)),
    )
    mean = divide((without * (sizes > 0)).sum(-1, keepdims=True), freedom + 1, 0)
    variance = divide(freedom, freedom + 1, 0) * ((without - mean) ** 2 * (sizes > 0)).sum(-1, keepdims=True)
    factor = np.where(
        freedom > 0, np.exp(t_quantile(np.maximum(freedom, 1), level) * np.sqrt(variance)), np.inf
    )
    return Interval(estimate[..., 0], np.maximum(estimate / factor, 1)[..., 0], (estimate * factor)[..., 0])


def merge_clusters(counts: Numbers, cluster: Numbers) -> Numbers:
    """Add up the rows that share a `cluster`, which must be sorted."""
    new = run_starts(cluster)
    return counts if new.all() else np.add.reduceat(counts, np.flatnonzero(new))


def merge_blocks(counts: Numbers, days: Ints, blocks: Sequence[int]) -> Numbers:
    """Add up each problem's `days` in blocks of its own length. Empty clusters fill the rows that are left."""
    if max(blocks) == 1:
        return counts
    merged = np.zeros_like(counts)
    for problem, into, block in zip(counts, merged, blocks, strict=True):
        rows = merge_clusters(problem, days // block)
        into[: len(rows)] = rows
    return merged


def _total_and_freedom(slots: Numbers) -> tuple[Floats, Ints]:
    return slots.sum(-1, dtype=float, keepdims=True), (slots > 0).sum(-1, keepdims=True) - 1


def _design_effect(counts: Numbers, slots: Numbers, mean: Floats, slot_variance: Floats) -> Floats:
    """The variance of a mean over clusters, divided by what it would be if the slots were independent."""
    (total, freedom), slots = _total_and_freedom(slots), slots.astype(float)
    squares = np.einsum("...ij,...ij->...j", counts, counts) - mean * (
        2 * np.einsum("...i,...ij->...j", slots, counts) - mean * (slots**2).sum(-1, keepdims=True)
    )
    independent = total * freedom * np.where(slot_variance > 1e-12, slot_variance, 0)
    return divide(np.maximum(squares, 0) * (freedom + 1), independent, 1)
