"""Reach as an array: a row for each ad and country, then ages, then genders."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.people.demographics import UNKNOWN, age_span
from skewscope.stats.arrays import Floats, Ints, Numbers

GENDERS = ["female", "male"]
SPARE = 2  # each axis ends with a place for the unknown, and one for "not broken down"


@dataclass(frozen=True, slots=True)
class Cube:
    owner: Ints
    country: Ints
    reach: Floats


def age_bands(cells: pl.DataFrame) -> list[str]:
    return sorted(set(cells["age"].unique()) - {None, UNKNOWN}, key=lambda band: age_span(band) or (0, 0))


def index_of(values: pl.Series, names: list[str], missing: int = -1) -> Ints:
    """Where each value stands in `names`."""
    values, known = values.cast(pl.Categorical), pl.Series(names, dtype=pl.String).cast(pl.Categorical)
    codes, places = (side.to_physical().cast(pl.Int64).fill_null(-1).to_numpy() for side in (values, known))
    lookup = np.full(max(codes.max(initial=0), places.max(initial=0)) + 2, missing)
    lookup[places] = np.arange(len(names))
    return lookup.take(codes)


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
