"""Whether a group of posts got more exposure than equally placed posts of the typical group.

The post is the unit. Each has an observed exposure y, and an expected exposure e from a model that does not know its
group. A group's lift is its Σy / Σe over that of the reference posts outside it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from skewscope.stats.arrays import Bools, Floats, Ints, Numbers, divide
from skewscope.stats.intervals import ALPHA, Interval

OUTLYING = 3  # standard errors from the median group; by chance, one group in 370 lies further
LEAST_LIFT = 1.1  # the model's step functions leave lifts of up to 1.05 where nothing is favoured
MODEL_ERROR = 0.02  # their standard deviation, which no number of posts reduces
# Skewness makes one tail shorter. Past this much, a gamma distribution would cut it off too soon.
MOST_SHORTENING = 0.3
_NO_VARIANCE = 1e-9  # of scores that differ only by rounding


@dataclass(frozen=True)
class Sample:
    """One entry for each post."""

    observed: Floats
    expected: Floats
    stratum: Ints  # posts that are alike in all but their group, numbered from 0
    day: Ints  # from 0

    @cached_property
    def score(self) -> Floats:
        """The residual on the cube-root scale (Wilson and Hilferty 1931), less the mean of its stratum.

        Exposure has a long tail: on its own scale one viral post would outweigh a hundred that were held back.
        """
        residual = np.cbrt(self.observed / self.unit) - np.cbrt(self.expected / self.unit)
        return residual - divide(np.bincount(self.stratum, residual), self.sizes, 0)[self.stratum]

    @cached_property
    def unit(self) -> float:
        return float(self.expected.mean()) or 1.0

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.stratum)

    @cached_property
    def shape(self) -> tuple[Floats, Floats]:
        """The skewness and the excess kurtosis of the scores in each stratum."""
        n, squares = self.sizes, self.score * self.score
        second, third, fourth = (
            np.bincount(self.stratum, power) for power in (squares, squares * self.score, squares * squares)
        )
        variance = np.maximum(divide(second, n - 1, 0), _NO_VARIANCE)
        skewness = divide(n * third, (n - 1) * (n - 2), 0) / variance**1.5
        return skewness, np.maximum(divide(fourth, n, 0) / variance**2 - 3, 0)


@dataclass(frozen=True, slots=True)
class Lifts:
    """One entry for each group. What cannot be estimated is NaN."""

    posts: Ints
    observed: Floats
    expected: Floats  # at the rate of the reference
    interval: Interval
    p: Floats  # two-sided, with posts as the unit
    p_days: Floats  # the same with days as the unit; 1 where they point the other way
    days: Ints
    days_held: Ints  # on the same side of 1 as the lift


def typical(sample: Sample, group: Ints, size: int, outlying: float = OUTLYING) -> Bools:
    """The groups whose exposure is like the median group's. Code `size` is for posts that have no group.

    A group weighs the square root of its posts, so that neither one giant nor many dwarfs decide what is
    typical. One that was never shown is not typical, however many there are.
    """
    n, observed, expected, scores = (
        np.bincount(group, values, size + 1)[:size]
        for values in (None, sample.observed, sample.expected, sample.score)
    )
    ratio, mean = divide(observed, expected, 0), divide(scores, n, 0)
    shown = np.flatnonzero(ratio > 0)
    if not len(shown):
        return np.zeros(size, bool)
    usual_score, usual = (
        np.quantile(values[shown], 0.5, weights=np.sqrt(n[shown]), method="inverted_cdf")
        for values in (mean, ratio)
    )
    spread = np.sqrt(max(sample.score @ sample.score - scores @ mean, 0) / n.sum())
    near = np.abs(mean - usual_score) * np.sqrt(n) <= outlying * spread + _NO_VARIANCE
    # Scores miss a group whose excess lies in a few posts, and sums miss one whose shortfall is spread thin.
    residual = (sample.observed - ratio.take(group, mode="clip") * sample.expected) * (group < size)
    dispersion, due = residual @ residual / observed.sum(), usual * expected
    near &= (observed - due) ** 2 <= outlying**2 * dispersion * np.maximum(observed, due) + _NO_VARIANCE
    return near | ((ratio <= usual * LEAST_LIFT) & (usual <= ratio * LEAST_LIFT))


def lifts(sample: Sample, group: Ints, size: int, reference: Bools) -> Lifts:
    """Each group against the `reference` posts that are not its own."""
    part = 2 * group + reference

    def sums(values: Floats | None, within: Ints | None = None) -> tuple[Floats, Floats]:
        """Over each group, and over the reference outside it: group × each value of `within`."""
        width = 1 if within is None else int(within.max()) + 1
        cell = part if within is None else part * width + within
        cells: Numbers = np.bincount(cell, values, 2 * (size + 1) * width).reshape(size + 1, 2, width)
        inside, outside = (cells[:, 0] + cells[:, 1])[:size], (cells[:, 1].sum(0) - cells[:, 1])[:size]
        return (inside[:, 0], outside[:, 0]) if within is None else (inside, outside)

    z, p, posts = _permutation_test(
        sample, *(sums(values, sample.stratum) for values in _powers(sample.score))
    )
    y, e = sample.observed, sample.expected
    daily_y, daily_e = sums(y, sample.day), sums(e, sample.day)
    observed, expected = ([days.sum(1) for days in sides] for sides in (daily_y, daily_e))
    rate = divide(observed[1], np.where(observed[1] > _NO_VARIANCE, expected[1], 0))
    interval = _gamma_interval(observed, expected, rate, sums(y * y), sums(y * e), sums(e * e))
    direction = np.sign(interval.estimate - 1)
    gap = (daily_y[0] * daily_e[1] - daily_y[1] * daily_e[0]) * direction[:, None]
    return Lifts(
        posts,
        observed[0],
        expected[0] * rate,
        interval,
        np.where(z * direction >= 0, p, np.where(np.isnan(direction), np.nan, 1)),
        _test_over_days(sums(None, sample.day), sums(sample.score, sample.day), direction),
        (daily_e[0] > 0).sum(1),
        (gap > _NO_VARIANCE).sum(1),
    )


Sides = tuple[Floats, Floats]  # of a group, and of its reference


def _powers(score: Floats) -> tuple[None, Floats, Floats]:
    return None, score, score * score


def _permutation_test(sample: Sample, n: Sides, scores: Sides, squares: Sides) -> tuple[Floats, Floats, Ints]:
    """Deal the posts of each stratum between the group and its reference: z, p and the group's posts.

    The sum of the group's scores then has known cumulants (Mielke and Berry 2007). Its tail is that of the gamma
    distribution with the same first three, widened as Student's t by any kurtosis that is left.
    """
    both, total = np.maximum(n[0] + n[1], 1), scores[0] + scores[1]
    share = n[0] / both
    balance = share * (1 - share)
    variance = np.maximum(squares[0] + squares[1] - total * total / both, 0) / np.maximum(both - 1, 1)
    parts = variance * both * balance
    second = np.maximum(parts.sum(1), _NO_VARIANCE)
    z = (scores[0] - share * total).sum(1) / np.sqrt(second)
    skewness = (parts * np.sqrt(variance) * (1 - 2 * share)) @ sample.shape[0] / second**1.5
    kurtosis = (parts * variance * (1 - 3 * balance)) @ sample.shape[1] / second**2
    toward = np.maximum(skewness * np.sign(z), -MOST_SHORTENING)
    # Wilson and Hilferty's normal deviate for a gamma tail.
    toward[np.abs(toward) < 1e-6] = 1e-6
    deviate = 6 / toward * (np.cbrt(np.maximum(1 + toward * np.abs(z) / 2, 0)) - 1) + toward / 6
    freedom = 4 + 6 / np.maximum(kurtosis - 1.5 * skewness**2, 1e-6)
    p = 2 * special.stdtr(freedom, -deviate * np.sqrt(freedom / (freedom - 2)))
    return z, np.clip(p, np.finfo(float).tiny, 1), n[0].sum(1).astype(int)


def _gamma_interval(
    y: list[Floats], e: list[Floats], rate: Floats, yy: Sides, ye: Sides, ee: Sides
) -> Interval:
    """Fay and Feuer's (1997) bounds for a weighted count, with the weight estimated from the posts' residuals.

    A group that happens to lack a viral post seems steadier than it is, so it is given at least the dispersion of
    its reference. One that was never shown has none to go by, so it is given one post of its usual size.
    """

    def squares(side: int, ratio: Floats) -> Floats:
        return np.maximum(yy[side] - 2 * ratio * ye[side] + ratio**2 * ee[side], 0)

    post = divide(ee[0], e[0], 0) * rate
    residual = squares(0, divide(y[0], e[0], 0)) + np.minimum(post**2, squares(0, rate))
    of_reference = divide(squares(1, rate), y[1])
    weight = np.maximum(divide(residual, y[0] + post), of_reference) + of_reference * divide(y[0], y[1])
    weight += (weight > _NO_VARIANCE) * y[0] * MODEL_ERROR**2
    return gamma_bounds(y[0], e[0] * rate, weight)


def gamma_bounds(observed: Floats, expected: Floats, weight: Floats) -> Interval:
    """For `observed` / `expected`, where `observed` varies as a Poisson count of units of size `weight`."""
    weight = np.maximum(weight, _NO_VARIANCE)
    count, scale = observed / weight, divide(weight, expected)
    low = np.where(count > 0, special.gammaincinv(np.maximum(count, _NO_VARIANCE), ALPHA / 2), 0)
    return Interval(
        divide(observed, expected), low * scale, special.gammaincinv(count + 1, 1 - ALPHA / 2) * scale
    )


def _test_over_days(n: Sides, scores: Sides, direction: Floats) -> Floats:
    """Student's test of the daily differences in mean score, each day weighted by its posts."""
    weight = divide(n[0] * n[1], n[0] + n[1], 0)
    difference = divide(scores[0], n[0], 0) - divide(scores[1], n[1], 0)
    leverage = divide(weight, weight.sum(1, keepdims=True), 0)
    mean = (leverage * difference).sum(1)
    # Busy days weigh more, so the error is the jackknife's, on Kish's effective number of days.
    error = np.sqrt((divide(leverage * (difference - mean[:, None]), 1 - leverage, 0) ** 2).sum(1))
    freedom = divide(1, (leverage**2).sum(1), 0) - 1
    t = mean * direction / np.maximum(error, _NO_VARIANCE)
    return np.where((freedom > 0.5) & (t > 0), 2 * special.stdtr(np.maximum(freedom, 0.5), -np.abs(t)), 1)
