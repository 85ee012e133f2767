"""The mix of people that an ad would have reached, had it been delivered like its baseline."""

from dataclasses import dataclass

import numpy as np

from skewscope.ads.reach.cube import SPARE, Cube, margin, sum_by
from skewscope.stats.arrays import Bools, Floats, Ints, divide

# An ad reaches a few people outside its targeting, such as those who have since had a birthday.
STRAY = 0.005


@dataclass(frozen=True, slots=True)
class Openness:
    """For each ad, the part of each age band and of each gender that it was open to."""

    ages: Floats
    genders: Floats

    def grid(self) -> Floats:
        """By age and gender, with the spare places open."""
        ages, genders = (
            np.pad(side, ((0, 0), (0, SPARE)), constant_values=1) for side in (self.ages, self.genders)
        )
        return ages[:, :, None] * genders[:, None, :]

    def only(self, sensitive: str) -> "Openness":
        """The limits on the groups being compared, without those on the other axis."""
        return Openness(
            np.ones_like(self.ages) if sensitive == "gender" else self.ages,
            np.ones_like(self.genders) if sensitive == "age" else self.genders,
        )

    def of(self, sensitive: str) -> Floats:
        both = (self.ages[:, :, None] * self.genders[:, None, :]).reshape(len(self.ages), -1)
        return {"gender": self.genders, "age": self.ages}.get(sensitive, both)


@dataclass(frozen=True, slots=True)
class Baseline:
    """Counts to compare with. Ad `i` is compared with the rows whose `owner` is in the set `wanted[i]`."""

    cube: Cube
    sets: Ints  # the set of each owner
    wanted: Ints
    openness: Openness | None = None  # given when the owners are the ads themselves


@dataclass(frozen=True, slots=True)
class Expected:
    shares: Floats  # by ad and group; zeros for an ad that has no baseline
    effective: Floats  # the size of the simple random sample that would fix the shares as well
    sizes: Floats  # the baseline's counts in the ad's countries


def reached_span(reach: Floats) -> Bools:
    """The groups from the first to the last that were reached: an advertiser can close only the ends."""
    reached = reach > STRAY * reach.sum(1, keepdims=True)
    return np.logical_or.accumulate(reached, 1) & np.logical_or.accumulate(reached[:, ::-1], 1)[:, ::-1]


def expect(ads: Cube, openness: Openness, baseline: Baseline, sensitive: str) -> Expected:
    """Weigh the baseline's mix in each country by the ad's reach there, within what the ad was open to."""
    local, anywhere = _baseline_rows(ads, openness, baseline, sensitive)
    grid, count = openness.grid()[ads.owner], len(openness.ages)
    local, anywhere = margin(local * grid, sensitive), margin(anywhere * grid, sensitive)
    counts = np.where(local.any(1, keepdims=True), local, anywhere)
    totals = counts.sum(1)
    weight = margin(ads.reach, sensitive).sum(1) * (totals > 0)
    weight = divide(weight, np.bincount(ads.owner, weight, count)[ads.owner], 0)
    shares = sum_by(ads.owner, counts * divide(weight, totals, 0)[:, None], count)
    # Rows that fall back on every country share one sample, so their weights add before squaring.
    apart = local.any(1)
    pooled = np.bincount(ads.owner, weight * ~apart, count)[ads.owner]
    variance = np.bincount(ads.owner, divide(weight * np.where(apart, weight, pooled), totals, 0), count)
    everywhere = np.zeros_like(shares)
    everywhere[ads.owner] = anywhere
    sizes = sum_by(ads.owner, local, count)
    return Expected(shares, divide(1, variance, 0), np.where(sizes.any(1, keepdims=True), sizes, everywhere))


def _baseline_rows(
    ads: Cube, openness: Openness, baseline: Baseline, sensitive: str
) -> tuple[Floats, Floats]:
    """For each row of `ads`, the baseline in that row's country, and in all countries."""
    cube, sets = baseline.cube, baseline.sets[baseline.cube.owner]
    countries = int(max(cube.country.max(initial=0), ads.country.max(initial=0))) + 1
    wanted = baseline.wanted[ads.owner]
    scopes = [(sets * countries + cube.country, wanted * countries + ads.country), (sets, wanted)]
    if baseline.openness is None:
        local, anywhere = (_lookup(keys, cube.reach, asked) for keys, asked in scopes)
        return local, anywhere

    # Another ad is a baseline only if it was open to everyone that this ad was open to.
    patterns, pattern = np.unique(
        np.concatenate([openness.of(sensitive), baseline.openness.of(sensitive)]), axis=0, return_inverse=True
    )
    needed, offered = pattern.reshape(2, -1)[:, ads.owner]
    whole = divide(cube.reach, baseline.openness.only(sensitive).grid()[cube.owner], 0)
    in_own_set = (patterns[offered] >= patterns[needed]).all(1) & (sets == wanted)
    own = whole * in_own_set[:, None, None]
    rows = []
    for (keys, asked), itself in zip(
        scopes, (own, sum_by(ads.owner, own, len(baseline.sets))[ads.owner]), strict=True
    ):
        kinds, kind = np.unique(keys * len(patterns) + offered, return_inverse=True)
        summed, found = sum_by(kind, whole, len(kinds)), np.zeros_like(whole)
        for need in np.unique(needed):
            usable = np.isin(kinds % len(patterns), np.flatnonzero((patterns >= patterns[need]).all(1)))
            found[needed == need] = _lookup(
                kinds[usable] // len(patterns), summed[usable], asked[needed == need]
            )
        found -= itself
        rows.append(np.where(found > 1e-6, found, 0))
    return rows[0], rows[1]


def _lookup(keys: Ints, values: Floats, asked: Ints) -> Floats:
    """For each of `asked`, the sum of the values that have that key."""
    distinct, index = np.unique(np.concatenate([keys, asked]), return_inverse=True)
    return sum_by(index[: len(keys)], values, len(distinct))[index[len(keys) :]]
