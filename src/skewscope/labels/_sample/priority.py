"""Priority sampling (Duffield, Lund and Thorup 2007): exactly n posts, with chances in proportion to their weights.

Each post's rank is a uniform number over its weight, and the n lowest are drawn. Given the next rank, the
threshold, a post's chance is its weight times that. Estimates with these chances are unbiased, with no covariance
between posts, and a larger sample holds a smaller one.
"""

import numpy as np

from skewscope.feed._measure.correction import Labelled
from skewscope.stats.arrays import Bools, Floats

LEAST_VARIANCE = 0.02  # a labeller that is sure is still wrong now and then
USUAL_PRECISION = 0.7  # of a label that has no score
LEAST_EXPOSURE = 0.05  # of the mean, so that no post stands for very many


def answer_variance(labelled: Labelled, exposure: Floats) -> Floats:
    """How unsure each post's answer is, going by what the labeller said."""
    value = labelled.value
    chance = value if labelled.score is None else labelled.score
    if np.nanmin(chance) < 0 or np.nanmax(chance) > 1:
        return np.full(len(value), np.nanvar(value) or 1.0)
    if np.isin(chance[~np.isnan(chance)], (0, 1)).all():
        # The rarer label is wrong in some posts, and misses as many among the others.
        share = np.clip(exposure @ np.nan_to_num(value), 1e-3, 1 - 1e-3)
        chance = (1 - USUAL_PRECISION) * min(share, 1 - share) / np.where(value == 1, share, 1 - share)
    return np.maximum(np.nan_to_num(chance * (1 - chance), nan=0.25), LEAST_VARIANCE)


def weights_of(by_group: Floats, variance: Floats) -> Floats:
    """Neyman's allocation, for the least variance of all groups' figures together."""
    exposure = np.sqrt(np.square(by_group).mean(0))
    return np.maximum(exposure, LEAST_EXPOSURE * exposure.mean()) * np.sqrt(variance)


def draw(
    weights: Floats, size: int, drawn: Bools, threshold: float, random: np.random.Generator
) -> tuple[Bools, Floats]:
    """`size` more posts than were `drawn` under `threshold`, and every post's chance in all rounds together."""
    if size >= (~drawn).sum():
        return ~drawn, np.ones(len(weights))
    # The others' ranks lie above the threshold, but for the one that set it, which is each by its hazard.
    chance = np.minimum(weights * threshold, 1 - 1e-9)
    ranks = np.where(drawn, np.inf, random.uniform(chance, 1) / weights)
    if threshold:
        hazard = ~drawn * weights / (1 - chance)
        ranks[random.choice(len(ranks), p=hazard / hazard.sum())] = threshold
    order = np.argsort(ranks)
    return np.isin(np.arange(len(ranks)), order[:size]), np.minimum(weights * ranks[order[size]], 1)


def standard_error(exposure: Floats, chance: Floats, variance: Floats | float) -> float:
    """What the sampling of posts is expected to give a corrected figure."""
    return float(np.sqrt((exposure**2 * (1 - chance) / chance * variance).sum()))
