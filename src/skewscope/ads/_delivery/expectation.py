"""The mix of people that an ad would have reached, had it been delivered like its baseline."""

from dataclasses import dataclass

import numpy as np

from skewscope.ads._delivery.cube import SPARE, Cube, margin, sum_by
from skewscope.people.duplicates import first_alike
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

    @property
    def of_peers(self) -> bool:
        """Whether each ad is compared with the rest of its own set."""
        return self.openness is not None and np.array_equal(self.sets, self.wanted)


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
    local, anywhere = _baselines(ads, openness, baseline, sensitive)
    count, apart = len(anywhere), local.any(1)
    counts = np.where(local.any(1, keepdims=True), local, anywhere[ads.owner])
    totals = counts.sum(1)
    weight = margin(ads.reach, sensitive).sum(1) * (totals > 0)
    weight = divide(weight, np.bincount(ads.owner, weight, count)[ads.owner], 0)
    shares = sum_by(ads.owner, counts * divide(weight, totals, 0)[:, None], count)
    # Rows that fall back on every country share one sample, so their weights add before squaring.
    pooled = np.bincount(ads.owner, weight * ~apart, count)[ads.owner]
    variance = np.bincount(ads.owner, divide(weight * np.where(apart, weight, pooled), totals, 0), count)
    sizes = sum_by(ads.owner, local, count)
    return Expected(shares, divide(1, variance, 0), np.where(sizes.any(1, keepdims=True), sizes, anywhere))


def _baselines(ads: Cube, openness: Openness, baseline: Baseline, sensitive: str) -> tuple[Floats, Floats]:
    """The baseline by group: for each row of `ads` in its country, and for each ad in all countries.

    Ads come in a few kinds, by what they were open to. Another ad counts only if it was open to everyone that
    this one was, and never the ad itself.
    """
    cube, grid = baseline.cube, openness.grid()
    seen = baseline.openness or Openness(np.ones_like(openness.ages), np.ones_like(openness.genders))
    needed, offered = openness.of(sensitive), seen.of(sensitive)
    kinds, offer = (first_alike(*side.ages.T, *side.genders.T) for side in (openness, seen))
    whole = cube.reach * divide(1, seen.only(sensitive).grid(), 0)[cube.owner]

    countries = int(max(cube.country.max(initial=0), ads.country.max(initial=0))) + 1
    places = baseline.sets[cube.owner] * countries + cube.country
    pools, pool = np.unique(places * len(grid) + offer[cube.owner], return_inverse=True)
    (places, offers), summed = np.divmod(pools, len(grid)), sum_by(pool, whole, len(pools))
    local, anywhere = np.zeros((len(ads.owner), needed.shape[1])), np.zeros(needed.shape)
    for kind in np.unique(kinds):
        usable = np.flatnonzero((offered[offers] >= needed[kind]).all(1))
        counts, rows = (
            margin(summed[usable] * grid[kind], sensitive),
            np.flatnonzero(kinds[ads.owner] == kind),
        )
        asked = baseline.wanted[ads.owner[rows]] * countries + ads.country[rows]
        local[rows] = _lookup(places[usable], counts, asked)
        anywhere[kinds == kind] = _lookup(places[usable] // countries, counts, baseline.wanted[kinds == kind])
    if baseline.openness is not None:
        counted = (offered >= needed).all(1) & (baseline.sets == baseline.wanted)
        own = margin(whole * grid[ads.owner], sensitive) * counted[ads.owner, None]
        local, anywhere = local - own, anywhere - sum_by(ads.owner, own, len(grid))
    return local * (local > 1e-6), anywhere * (anywhere > 1e-6)


def _lookup(keys: Ints, values: Floats, asked: Ints) -> Floats:
    """For each of `asked`, the sum of the values that have that key."""
    distinct, index = np.unique(np.concatenate([keys, asked]), return_inverse=True)
    return sum_by(index[: len(keys)], values, len(distinct))[index[len(keys) :]]
