"""The representation ratio of delivered reach, against an expected mix."""

import numpy as np

from skewscope.people.representation.ratios import bounds
from skewscope.people.withholding import exact, of_others
from skewscope.stats.arrays import Bools, Floats, divide

# An ad reaches a small and unknown part of its audience, so its counts are treated as Poisson:
# binomial out of this many times its reach.
VAST = 1e6


def skew(
    people: Floats, expected: Floats, effective: Floats, counted: Bools, threshold: float
) -> dict[str, Floats]:
    """`rep_ratio`, `low`, `high` and `p` for each ad and group, flattened; NaN where nothing can be compared.

    `counted` marks the groups that count as "the others". A baseline that is itself a sample of
    `effective` people adds its variance, by shrinking the ad's counts as a design effect does.
    """
    others, expected_others = of_others(people, counted), of_others(expected, counted)
    comparable = (expected > 0) & (expected_others > 1e-12) & (people + others > 0)
    a, b, mine, theirs = (values[comparable] for values in (people, others, expected, expected_others))
    size = np.broadcast_to(effective[:, None], people.shape)[comparable]
    own_variance = 1 / (a + 0.5) + 1 / (b + 0.5)
    shrink = own_variance / (own_variance + 1 / (mine * size) + 1 / (theirs * size))
    scale = VAST * (a + b) / np.minimum(mine, theirs)
    found = bounds(
        exact(a * shrink), exact(mine * scale), exact(b * shrink), exact(theirs * scale), threshold
    )
    found["rep_ratio"] = divide(a * theirs, b * mine, np.inf)
    columns = {name: np.full(people.size, np.nan) for name in found}
    for name, values in found.items():
        columns[name][comparable.ravel()] = values
    return columns
