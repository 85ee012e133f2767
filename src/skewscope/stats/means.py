"""The mean of independent units' figures, and the difference and ratio of two such means.

The intervals are Student's, Welch's and Fieller's. A rare share is skewed, so it gets Korn and Graubard's bounds
instead, and these are combined by the method of variance estimates recovery (MOVER; Zou and Donner 2008).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from skewscope.stats.arrays import Bools, Floats, Ints, divide
from skewscope.stats.intervals import Interval, clopper_pearson, t_quantile

FEW_HITS = 30  # in all units together; below this, counting alone makes a share skewed
# A share cannot fall below 0, so figures whose standard deviation is over 0.4 of their mean are skewed. That stops
# mattering once the standard error is under a twentieth of the mean.
SKEWED, PRECISE = 0.4, 0.05
ADDED_ERRORS = 2  # as in Agresti and Coull's interval, so that a check that finds no error still has width
FEWEST_CHECKED = 10  # posts behind a figure; fewer say next to nothing of its labels' errors


@dataclass(frozen=True, slots=True)
class Checks:
    """The posts that a person checked, where the figures are corrected by their answers."""

    exposure: Floats  # units × measures × posts: a post's share of a figure, over its chance to be checked
    unsampled: Floats  # for each post, 1 − that chance
    residual: Floats  # the answer minus its prediction
    room: Floats  # 2 × posts: how far below and above the prediction a skipped post's answer could lie
    span: float  # of the answers


@dataclass(frozen=True, slots=True)
class Sample:
    values: Floats  # units × measures, NaN where a unit has no figure
    weights: Floats  # for each unit
    trials: Floats  # units × measures: the independent slots behind a share, NaN for any other number
    blocks: Ints | None = None  # two samples are compared within these; a pair is a block
    checks: Checks | None = None
    least: Floats | float = 0.0  # for each measure, a floor on the variance of a unit's figure

    def take(self, units: Ints | Bools) -> "Sample":
        return Sample(
            self.values[units],
            self.weights[units],
            self.trials[units],
            None if self.blocks is None else self.blocks[units],
            self.checks and replace(self.checks, exposure=self.checks.exposure[units]),
            self.least,
        )

    @property
    def present(self) -> Floats:
        """Units × measures: the weights, with 0 where there is no figure."""
        return np.where(np.isnan(self.values), 0, self.weights[:, None])


@dataclass(frozen=True, slots=True)
class Mean:
    interval: Interval
    units: Ints
    freedom: Floats


@dataclass(frozen=True, slots=True)
class Contrast:
    a: Mean
    b: Mean
    difference: Interval
    ratio: Interval
    p: Floats  # of the t test that the interval inverts


@dataclass(frozen=True, slots=True)
class _Moments:
    """An estimate with its variance between units, and the same for each checked post's exposure."""

    estimate: Floats
    variance: Floats
    freedom: Floats
    of_posts: tuple[Floats, Floats] | None


def mean_of(sample: Sample) -> Mean:
    """Unbounded where there is one unit."""
    shares = _normalised(sample.present)
    return _mean(sample, shares, _moments(sample, shares))[0]


def contrast(a: Sample, b: Sample) -> Contrast:
    """`a` minus `b`, and `a` over `b`. With blocks, only those that hold both count."""
    if a.blocks is None or b.blocks is None:
        shares = _normalised(a.present), _normalised(b.present)
        first, second = _moments(a, shares[0]), _moments(b, shares[1])
        gap = _welch(first, second)
    else:
        shares, gap = _within_blocks(a, b)
        first, second = _moments(a, shares[0]), _moments(b, shares[1])
    one, variance_a, few_a, skewed_a = _mean(a, shares[0], first)
    other, variance_b, few_b, skewed_b = _mean(b, shares[1], second)
    variance, freedom, skipped = _with_labelling(gap, a.checks)
    freedom = np.where(np.minimum(one.units, other.units) > 1, freedom, 0)

    rare = (few_a | few_b | (skewed_a | skewed_b) & (a.blocks is None)) & (freedom > 0)
    errors, t = np.sqrt([variance_a, variance_b]), t_quantile(freedom)
    with np.errstate(invalid="ignore"):
        sides = [
            np.where(rare, _half_widths(mean.interval), t * error + _skipped(moments, sample.checks))
            for mean, error, moments, sample in zip(
                (one, other), errors, (first, second), (a, b), strict=True
            )
        ]
        usual = t * np.sqrt(variance) + skipped
    # Differences within blocks are symmetric however skewed the shares, unless neither side has many hits.
    by_sides = rare if a.blocks is None else rare & few_a & few_b
    below, above = np.where(
        by_sides, np.hypot(sides[0], sides[1][::-1]), np.where(freedom > 0, usual, np.inf)
    )
    difference = Interval(gap.estimate, gap.estimate - below, gap.estimate + above)
    correlation = divide(variance_a + variance_b - variance, 2 * errors.prod(0), 0).clip(-1, 1) * ~rare
    ratio = _ratio(first.estimate, second.estimate, sides[0], sides[1], correlation)
    return Contrast(one, other, difference, ratio, p_value(difference, freedom))


def _normalised(weights: Floats) -> Floats:
    return divide(weights, weights.sum(0), 0)


def _moments(sample: Sample, shares: Floats) -> _Moments:
    """The weighted mean with its sandwich variance (HC2), which is s²/n where the weights are equal."""

    def of(values: Floats, shares: Floats) -> tuple[Floats, Floats]:
        values = np.nan_to_num(values)
        mean = (shares * values).sum(0)
        return mean, divide(np.square(shares * (values - mean)), 1 - shares, 0).sum(0)

    mean, variance = of(sample.values, shares)
    effective = divide(1, np.square(shares).sum(0), 1)  # Kish's effective number of units
    variance = np.maximum(variance, sample.least / effective)
    posts = of(sample.checks.exposure, shares[..., None]) if sample.checks else None
    return _Moments(np.where(shares.any(0), mean, np.nan), variance, (effective - 1).round(9), posts)


def _welch(a: _Moments, b: _Moments) -> _Moments:
    variance = a.variance + b.variance
    parts = divide(a.variance**2, a.freedom, 0) + divide(b.variance**2, b.freedom, 0)
    freedom = np.where(parts > 0, divide(variance**2, parts, 0), a.freedom + b.freedom)
    posts = a.of_posts and b.of_posts and (a.of_posts[0] - b.of_posts[0], a.of_posts[1] + b.of_posts[1])
    return _Moments(a.estimate - b.estimate, variance, freedom, posts)


def _within_blocks(a: Sample, b: Sample) -> tuple[tuple[Floats, Floats], _Moments]:
    """Least squares with an effect for each block, and a sandwich variance. For pairs it is the paired t."""
    assert a.blocks is not None
    assert b.blocks is not None
    names, block = np.unique(np.concatenate([a.blocks, b.blocks]), return_inverse=True)
    in_a = (np.arange(len(block)) < len(a.blocks))[:, None]

    def by_block(values: Floats) -> Floats:
        sums = np.zeros((len(names), *values.shape[1:]))
        np.add.at(sums, block, values)
        return sums

    weights = np.vstack([a.present, b.present])
    size_a, size_b = by_block(weights * in_a), by_block(weights * ~in_a)
    information = _normalised(divide(size_a * size_b, size_a + size_b, 0))
    shares = divide(information[block] * weights, np.where(in_a, size_a[block], size_b[block]), 0)
    treated = in_a - divide(size_a, size_a + size_b, 0)[block]
    units = (shares > 0).sum(0)
    freedom = np.maximum(units - (information > 0).sum(0) - 1, 0)

    def of(values: Floats) -> tuple[Floats, Floats]:
        each = (..., None) if values.ndim > 2 else (...,)
        values = np.nan_to_num(values)
        gap = (np.where(in_a, shares, -shares)[each] * values).sum(0)
        level = divide(by_block(weights[each] * values), (size_a + size_b)[each], 0)[block]
        residuals = values - level - treated[each] * gap
        return gap, np.square(shares[each] * residuals).sum(0) * divide(units, freedom, 0)[each]

    gap, variance = of(np.vstack([a.values, b.values]))
    posts = of(np.vstack([a.checks.exposure, b.checks.exposure])) if a.checks and b.checks else None
    effective = divide(4, np.square(shares).sum(0) * units, 0).round(9)  # Kish's, as a share of the units
    moments = _Moments(np.where(units > 0, gap, np.nan), variance, freedom * effective, posts)
    return (shares[: len(a.blocks)], shares[len(a.blocks) :]), moments


def _with_labelling(moments: _Moments, checks: Checks | None) -> tuple[Floats, Floats, Floats]:
    """The whole variance, its degrees of freedom, and how far skipped posts could move the estimate.

    The sampling of checked posts adds a Horvitz–Thompson variance. The part of it that differs from unit to
    unit is in the variance between units already, and is counted once.
    """
    if checks is None or moments.of_posts is None:
        return moments.variance, moments.freedom, _skipped(moments, None)
    exposure, between = moments.of_posts
    checked = ((exposure != 0) | (between > 0)).sum(1)
    squares = checks.unsampled * (
        checks.residual**2 + divide(ADDED_ERRORS * checks.span**2, checked, 0)[:, None]
    )
    terms = squares * exposure**2
    variance = np.maximum(moments.variance - (squares * between).sum(1), 0) + terms.sum(1)
    # Satterthwaite: each checked post's term has one degree of freedom.
    parts = divide(moments.variance**2, moments.freedom, 0) + np.square(terms).sum(1)
    freedom = np.where(
        parts > 0, np.maximum(divide(variance**2, parts, 0), moments.freedom.clip(max=3)), moments.freedom
    )
    enough = (
        (checked >= FEWEST_CHECKED) | ~checks.unsampled.any() | ((checked == 0) & (moments.estimate == 0))
    )
    return variance, freedom * enough, _skipped(moments, checks)


def _skipped(moments: _Moments, checks: Checks | None) -> Floats:
    if checks is None or moments.of_posts is None:
        return np.zeros((2, len(moments.estimate)))
    exposure = moments.of_posts[0]
    return checks.room @ exposure.clip(0).T + checks.room[::-1] @ (-exposure).clip(0).T


def _mean(sample: Sample, shares: Floats, moments: _Moments) -> tuple[Mean, Floats, Bools, Bools]:
    """The mean, its variance, and whether it is a share with few hits, or one that is skewed."""
    mean, units = moments.estimate, (shares > 0).sum(0)
    variance, freedom, skipped = _with_labelling(moments, sample.checks)
    t = t_quantile(freedom)
    below, above = np.where(freedom > 0, np.where(freedom > 0, t, 0) * np.sqrt(variance) + skipped, np.inf)

    trials = divide(1, divide(shares**2, np.where(shares > 0, sample.trials, 0), 0).sum(0))
    rarer, is_share = np.minimum(mean, 1 - mean), np.isfinite(trials) & (freedom > 0)
    few = is_share & ((rarer * trials < FEW_HITS) | (variance < 1e-20))
    skewed = (
        is_share & (variance * (freedom + 1) > (SKEWED * rarer) ** 2) & (variance > (PRECISE * rarer) ** 2)
    )
    if (rare := few | skewed).any():
        share = mean[rare].clip(0, 1)
        size = np.minimum(divide(share * (1 - share), variance[rare], np.inf), trials[rare])
        size *= (t_quantile(np.maximum(trials[rare] - 1, freedom[rare])) / t[rare]) ** 2
        # Most values of a long list are never seen, or equally rarely: each distinct case is inverted once.
        cases, case = np.unique([share * size, size], axis=1, return_inverse=True)
        bounds = clopper_pearson(*cases)
        below[rare], above[rare] = share - bounds.low[case], bounds.high[case] - share
    return Mean(Interval(mean, mean - below, mean + above), units, freedom), variance, few, skewed


def _half_widths(interval: Interval) -> Floats:
    return np.array([interval.estimate - interval.low, interval.high - interval.estimate])


def _ratio(a: Floats, b: Floats, sides_a: Floats, sides_b: Floats, correlation: Floats) -> Interval:
    """Donner and Zou's (2012) bounds, which are Fieller's where the intervals of `a` and `b` are symmetric."""

    def lower(top: Floats, bottom: Floats, down: Floats, up: Floats) -> Floats:
        cross, constant = top * bottom - correlation * down * up, top**2 - down**2
        root = np.sqrt(np.maximum(cross**2 - constant * (bottom**2 - up**2), 0))
        return np.where((top > down) & np.isfinite(up), constant / (cross + root), 0)

    with np.errstate(divide="ignore", invalid="ignore"):
        return Interval(a / b, lower(a, b, sides_a[0], sides_b[1]), 1 / lower(b, a, sides_b[0], sides_a[1]))


def p_value(interval: Interval, freedom: Floats) -> Floats:
    """Two-sided, from the side of the interval that faces 0: under 0.05 just when that excludes it."""
    distance, (below, above) = interval.estimate, _half_widths(interval)
    tested, freedom = (freedom > 0) & (distance != 0), np.where(freedom > 0, freedom, 1)
    t = divide(np.abs(distance), np.where(distance > 0, below, above), np.inf) * t_quantile(freedom)
    return np.where(tested | np.isnan(distance), 2 * special.stdtr(freedom, -t) + 0 * distance, 1)
