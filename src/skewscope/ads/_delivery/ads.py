"""Delivered ads as arrays: whom each reached, and whom it was open to."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.ads._delivery.cube import GENDERS, Cube, age_bands, cube_of, index_of, margin, sum_by
from skewscope.ads._delivery.expectation import Openness, reached_span
from skewscope.errors import InputError
from skewscope.people.demographics import Deliveries, age_span
from skewscope.stats.arrays import Floats

ADULT = 18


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
