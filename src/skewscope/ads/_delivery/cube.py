"""Delivered ads as arrays: whom each was open to, and its reach by country, age and gender."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.ads._formats.demographics import Deliveries, age_span
from skewscope.errors import InputError
from skewscope.people.groups import UNKNOWN
from skewscope.stats.arrays import Bools, Floats, Ints, Numbers

GENDERS = ["female", "male"]
SPARE = 2  # each axis ends with a place for the unknown, and one for "not broken down"

ADULT = 18


@dataclass(frozen=True, slots=True)
class Cube:
    owner: Ints
    country: Ints
    reach: Floats


def age_bands(cells: pl.DataFrame) -> list[str]:
    return sorted(set(cells["age"].unique()) - {None, UNKNOWN}, key=lambda band: age_span(band) or (0, 0))


def index_of(values: pl.Series, names: list[str], missing: int = -1) -> Ints:
    """Where each value stands in `names`."""
    places = pl.int_range(len(names), eager=True)
    return (
        values.cast(pl.String)
        .replace_strict(pl.Series(names, dtype=pl.String), places, default=missing)
        .to_numpy()
    )


def cube_of(cells: pl.DataFrame, owner: Ints, countries: list[str], ages: list[str]) -> Cube:
    """Sum `cells` by their `owner` and country."""
    keys, row = np.unique(owner * len(countries) + index_of(cells["country"], countries), return_inverse=True)
    shape = (len(keys), len(ages) + SPARE, len(GENDERS) + SPARE)
    age = index_of(cells["age"], [*ages, UNKNOWN], len(ages) + 1)
    gender = index_of(cells["gender"], [*GENDERS, UNKNOWN], len(GENDERS) + 1)
    flat = np.bincount(
        (row * shape[1] + age) * shape[2] + gender, cells["reach"].to_numpy(), int(np.prod(shape))
    )
    return Cube(keys // len(countries), keys % len(countries), flat.astype(float, copy=False).reshape(shape))


def margin(reach: Floats, sensitive: str) -> Floats:
    """The known groups of `gender`, of `age` or of both, as columns."""
    # einsum is several times faster than a sum over a short axis.
    if sensitive == "gender":
        return np.einsum("rag->rg", reach)[:, :-SPARE]
    if sensitive == "age":
        return np.einsum("rag->ra", reach[:, :-SPARE])
    known = reach[:, :-SPARE, :-SPARE]
    return known.reshape(len(known), known.shape[1] * known.shape[2])


def sum_by(index: Ints, values: Numbers, size: int) -> Floats:
    """Rows of `values` added up by `index`."""
    width = int(np.prod(values.shape[1:]))
    flat = (index[:, None] * width + np.arange(width)).ravel()
    sums = np.bincount(flat, values.ravel(), size * width).astype(float, copy=False)
    return sums.reshape(size, *values.shape[1:])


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


def reached_span(reach: Floats) -> Bools:
    """The groups from the first to the last that were reached: an advertiser can close only the ends."""
    reached = reach > STRAY * reach.sum(1, keepdims=True)
    return np.logical_or.accumulate(reached, 1) & np.logical_or.accumulate(reached[:, ::-1], 1)[:, ::-1]


@dataclass(frozen=True, slots=True)
class Ads:
    about: pl.DataFrame
    ages: list[str]
    countries: list[str]
    reach: Floats  # as reported, by ad, age and gender
    cube: Cube  # in independent people
    stated_open: Openness  # NaN where the file does not give the targeting
    assumed_open: Openness  # with those gaps open
    seen_open: Openness  # with those gaps open only where the ad reached someone

    def people(self) -> Floats:
        return sum_by(self.cube.owner, self.cube.reach, self.about.height)


def arrange(deliveries: Deliveries, frequency: float) -> Ads:
    """`frequency` is how many impressions are taken to be worth one independent person."""
    if not 1 <= frequency < np.inf:
        raise InputError(f"--frequency is {frequency}, but must be 1 or more.")
    about, cells, count = deliveries.ads, deliveries.cells, deliveries.ads.height
    names, ages, countries = (
        about["ad"].to_list(),
        age_bands(cells),
        cells["country"].unique().sort().to_list(),
    )
    owner = index_of(cells["ad"], names)
    cube = cube_of(cells, owner, countries, ages)
    reach = sum_by(cube.owner, cube.reach, count)

    # A share of 2% cannot stand for less than one person, so that ad reached at least 50.
    smallest = np.where(reach > 0, reach, np.inf).min((1, 2))
    behind_shares = np.maximum(1 / smallest, about["impressions"].fill_null(0).to_numpy() / frequency)
    measure = about["measure"]
    worth = np.select(
        [(measure == "share").to_numpy(), (measure == "impressions").to_numpy()],
        [behind_shares, 1 / frequency],
        1,
    )

    stated, assumed, seen = [], [], []
    for sensitive, groups in (("age", ages), ("gender", GENDERS)):
        given = deliveries.targeting.filter(pl.col("sensitive") == sensitive, pl.col("group").is_in(groups))
        part = np.full((count, len(groups)), np.nan)
        part[index_of(given["ad"], names), index_of(given["group"], groups)] = given["open"].to_numpy()
        span = reached_span(margin(reach, sensitive))
        adult = np.array([(age_span(group) or (ADULT,))[0] >= ADULT for group in groups], np.bool_)
        stated.append(part)
        assumed.append(np.where(np.isnan(part), adult | span, part))
        seen.append(np.where(np.isnan(part), span, part))
    people = Cube(cube.owner, cube.country, cube.reach * worth[cube.owner, None, None])
    return Ads(about, ages, countries, reach, people, Openness(*stated), Openness(*assumed), Openness(*seen))
