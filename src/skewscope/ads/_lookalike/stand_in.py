"""A stand-in for a platform's look-alike model: naive Bayes on the attributes, and on nothing else."""

import numpy as np

from skewscope.people.matrix import Matrix
from skewscope.stats.arrays import Bools, Floats, Ints

PRIOR = 20  # imaginary average people added to each side, so that a rare attribute gets a small weight
SCALE = 1 << 24  # weights are summed as integers, so that ties do not depend on rounding


def log_odds(matrix: Matrix, audience: Bools, among: Bools | None = None) -> Floats:
    """How much each attribute raises the log odds of being in `audience`."""
    side = audience.view(np.int8) if among is None else np.where(among, audience, -1)
    counts, sizes = matrix.counts(side, 2), np.bincount(side + 1, minlength=3)[1:]
    overall = (counts.sum(1, keepdims=True) + 0.5) / (sizes.sum() + 1)
    share = (counts + PRIOR * overall) / (sizes + PRIOR)
    logit = np.log(share) - np.log1p(-share)
    return logit[:, 1] - logit[:, 0]


def ranking(matrix: Matrix, weights: Floats, candidates: Ints) -> Ints:
    """`candidates` from the most alike to the least. Ties keep their order."""
    scores = matrix.weighted_sum(np.rint(weights * SCALE).astype(np.int64))
    return candidates[np.argsort(-scores[candidates], kind="stable")]
