"""The tidy form of every report on whom ads reached, and the platforms' words for ages."""

import math
import re
from dataclasses import dataclass, field

import polars as pl

from skewscope.people.groups import UNKNOWN, gender_of

META_AGES = ("13-17", "18-24", "25-34", "35-44", "45-54", "55-64", "65+")
# `age` or `gender` is null where the report is not broken down by it; `country` is then empty.
CELLS = pl.Schema(
    [*((name, pl.Categorical()) for name in ("ad", "country", "age", "gender")), ("reach", pl.Float64)]
)
# `measure` is reach, impressions or share. Only an ad with shares needs `impressions`, their lower bound.
ADS = pl.Schema(
    dict.fromkeys(("ad", "advertiser", "campaign", "measure", "payer", "month", "currency"), pl.String)
    | dict.fromkeys(("impressions", "impressions_high", "spend_low", "spend_high"), pl.Float64)
)
# An ad's reach by region or country, in any unit.
REGIONS = pl.Schema({"ad": pl.String, "region": pl.String, "share": pl.Float64})
# `open` is the part of the group that the advertiser allowed. An ad without rows does not say.
TARGETING = pl.Schema({"ad": pl.String, "sensitive": pl.String, "group": pl.String, "open": pl.Float64})
_AGES = re.compile(
    r"(\d{1,3})(?:\.0)?\s*(?:(?:-|–|to)\s*(\d{1,3})(\+)?|(\+|(?:and|or) (?:up|older|over|more)))?(?: years)?"
)


@dataclass(frozen=True, slots=True)
class Deliveries:
    cells: pl.DataFrame
    ads: pl.DataFrame
    targeting: pl.DataFrame
    regions: pl.DataFrame
    warnings: list[str] = field(default_factory=list)


def age_span(text: str) -> tuple[int, float] | None:
    """The youngest and the oldest age in `18-24`, `65+`, `21 and up` or `30`."""
    if not (found := _AGES.fullmatch(text.strip().lower())):
        return None
    return int(found[1]), math.inf if found[3] or found[4] else int(found[2] or found[1])


def age_band(text: str) -> str | None:
    """One spelling for each band of ages; None for text that is no age."""
    if span := age_span(text):
        return f"{span[0]}+" if span[1] == math.inf else f"{span[0]}-{span[1]}"
    return UNKNOWN if gender_of(text) == UNKNOWN else None


def part_within(band: tuple[int, float], limits: tuple[int, float]) -> float:
    """The part of a band's years within `limits`. Any overlap takes the whole of an open-ended band."""
    years = min(band[1], limits[1]) - max(band[0], limits[0]) + 1
    return 0.0 if years <= 0 else 1.0 if band[1] == math.inf else years / (band[1] - band[0] + 1)
