"""The mix of people that an ad would have reached, had it been delivered like its baseline.

A baseline is an eligible audience, a population, a paired ad, or the other ads.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.ads._delivery.cube import (
    GENDERS,
    SPARE,
    Ads,
    Cube,
    Openness,
    cube_of,
    index_of,
    margin,
    sum_by,
)
from skewscope.ads._formats.demographics import age_span, part_within
from skewscope.errors import InputError
from skewscope.people.groups import UNKNOWN
from skewscope.people.matrix import first_alike
from skewscope.stats.arrays import Floats, Ints, divide
from skewscope.text import listing

EVEN_SPLIT = "an even split"


@dataclass(frozen=True, slots=True)
class Baseline:
    """Counts to compare with. Ad `i` is compared with the rows whose `owner` is in the set `wanted[i]`."""

    cube: Cube
    sets: Ints  # the set of each owner
    wanted: Ints
    names: pl.Series  # what the baseline is called, for each ad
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
    # A count of a whole population has no sampling error.
    effective = np.full(count, np.inf) if baseline.openness is None else divide(1, variance, 0)
    return Expected(shares, effective, np.where(sizes.any(1, keepdims=True), sizes, anywhere))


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
        itself = margin(whole * grid[ads.owner], sensitive) * counted[ads.owner, None]
        local, anywhere = local - itself, anywhere - sum_by(ads.owner, itself, len(grid))
    return local * (local > 1e-6), anywhere * (anywhere > 1e-6)


def _lookup(keys: Ints, values: Floats, asked: Ints) -> Floats:
    """For each of `asked`, the sum of the values that have that key."""
    distinct, index = np.unique(np.concatenate([keys, asked]), return_inverse=True)
    return sum_by(index[: len(keys)], values, len(distinct))[index[len(keys) :]]


def other_ads(ads: Ads) -> Baseline:
    """The rest of an ad's campaign, where it has one; otherwise all ads that have none to compare within."""
    sets = ads.about.select(pl.when(pl.len().over("campaign") > 1).then("campaign"))["campaign"]
    code = sets.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
    names = pl.Series(["the other ads", "the other ads of its campaign"]).gather(code.clip(max=1))
    return Baseline(ads.cube, code, code, names, ads.seen_open)


def paired_ad(ads: Ads, name: str) -> Baseline:
    names = ads.about["ad"]
    lower, wanted = names.str.to_lowercase(), name.strip().lower()
    matches = (names == name, lower == wanted, lower.str.contains(wanted, literal=True))
    found = next((names.filter(match) for match in matches if match.any()), None)
    if found is None or len(found) > 1:
        choices = listing(names if found is None else found, 8)
        raise InputError(f'--paired "{name}" must name one ad. Choose from {choices}.')
    sets = (names != found[0]).cast(pl.Int64).to_numpy()
    label = pl.repeat(f"the paired ad {found[0]}", len(names), eager=True)
    return Baseline(ads.cube, sets, np.zeros_like(sets), label, ads.seen_open)


def counted_people(ads: Ads, people: pl.DataFrame, name: str, warnings: list[str]) -> Baseline:
    """A population, or an eligible audience. One that has an `ad` column gives each ad its own."""
    people, count = _in_bands(people, ads.ages), ads.about.height
    owner: Ints = np.zeros(people.height, np.int64)
    wanted: Ints = np.zeros(count, np.int64)
    if people["ad"].count():
        owner, wanted = index_of(people["ad"], ads.about["ad"].to_list()), np.arange(count)
        if strangers := people.filter(owner < 0)["ad"].unique().sort().to_list():
            raise InputError(
                f"--eligible names {listing(strangers)}, but the ads are {listing(ads.about['ad'])}."
            )
    for column, groups in (("gender", GENDERS), ("age", ads.ages)):
        if margin(ads.reach, column).any() and len(set(people[column]) & set(groups)) < 2:
            warnings.append(f"The table of {name} lacks two groups by {column}, so {column} is not compared.")
    given, reached = set(people["country"]) - {""}, set(ads.countries) - {""}
    if given and (absent := sorted(reached - given)):
        if not given & reached:
            raise InputError(
                f"The population is of {listing(sorted(given))}, but the ads ran in {listing(absent)}. Use "
                "two-letter codes."
            )
        warnings.append(
            f"The population lacks {listing(absent)}: reach there is compared with all its countries "
            "together."
        )
    cube = cube_of(
        people, owner, [*ads.countries, *sorted(set(people["country"]) - set(ads.countries))], ads.ages
    )
    return Baseline(cube, np.arange(count), wanted, pl.repeat(name, count, eager=True))


def even_split(ads: Ads) -> Baseline:
    reach = np.zeros((1, len(ads.ages) + SPARE, len(GENDERS) + SPARE))
    reach[0, -1, : len(GENDERS)] = 1
    first, count = np.zeros(1, np.int64), ads.about.height
    names = pl.repeat(EVEN_SPLIT, count, eager=True)
    return Baseline(Cube(first, first, reach), first, np.zeros(count, np.int64), names)


def _in_bands(people: pl.DataFrame, bands: list[str]) -> pl.DataFrame:
    """Spread each age of a population evenly over its years, and gather them into the platform's bands."""
    if not bands:
        return people.with_columns(age=pl.lit(None, pl.String))
    parts: list[tuple[str | None, str | None, float]] = [(None, None, 1.0), (UNKNOWN, UNKNOWN, 1.0)]
    for age in people["age"].drop_nulls().unique():
        if span := age_span(age):
            shares = [(age, band, part_within(span, limits)) for band in bands if (limits := age_span(band))]
            if sum(share for *_, share in shares) > 1 + 1e-9:
                raise InputError(
                    f"The population's age {age} spans several of {listing(bands, 8)}. Split it."
                )
            parts += shares
    spread = pl.DataFrame(parts, {"age": pl.String, "band": pl.String, "part": pl.Float64}, orient="row")
    return people.join(spread, on="age", nulls_equal=True).with_columns(
        age="band", reach=pl.col("reach") * pl.col("part")
    )
