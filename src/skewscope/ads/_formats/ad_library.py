"""Pages of Meta's Ad Library API: reach in the EU by country, age and gender, and political ads' shares."""

import math
import re
from contextlib import suppress
from functools import cache
from hashlib import sha256
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl

from skewscope.ads._formats.demographics import (
    ADS,
    CELLS,
    META_AGES,
    REGIONS,
    TARGETING,
    Deliveries,
    age_band,
    age_span,
    part_within,
)
from skewscope.errors import InputError
from skewscope.people.groups import UNKNOWN, gender_of
from skewscope.tables.files import decode, parse_json, read_bytes
from skewscope.text import count

OLDEST = 65  # as an upper limit, it stands for "and older"
_GENDERS = ["female", "male", UNKNOWN]
_REACH = attrgetter(*_GENDERS)
_Count = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
_age_band = cache(age_band)
_KEYS = re.compile(
    r'"(age_country_gender_reach_breakdown|demographic_distribution|ad_snapshot_url|paging|query|error)"'
)


class _Cell(msgspec.Struct, gc=False):
    """The API leaves out a gender that was not reached."""

    age_range: str
    female: _Count = 0
    male: _Count = 0
    unknown: _Count = 0


class _Country(msgspec.Struct, gc=False):
    country: str = ""
    age_gender_breakdowns: list[_Cell] = []


class _Share(msgspec.Struct, gc=False):
    percentage: _Count
    age: str | None  # None in a table that is not broken down by it
    gender: str | None

    def __post_init__(self) -> None:
        """A word that is not understood must not pass for unknown. Meta writes "All (Automated App Ads)"."""
        if self.gender and not (gender_of(self.gender) or self.gender.startswith("All")):
            raise ValueError(f'"{self.gender[:40]}" is not female, male or unknown')
        if self.age and not (_age_band(self.age) or self.age.startswith("All")):
            raise ValueError(f'"{self.age[:40]}" is not an age, such as 18-24')


class _Region(msgspec.Struct, gc=False):
    region: str | None = None
    percentage: float | None = None


class _Payer(msgspec.Struct, gc=False):
    payer: str | None = None


class _Bounds(msgspec.Struct, gc=False):
    lower_bound: float | None = None
    upper_bound: float | None = None


class _Ad(msgspec.Struct, gc=False):
    id: str | int | None = None
    ad_snapshot_url: str | None = None  # holds an access token, and is read only for the id in it
    page_name: str | None = None
    target_gender: str | None = None
    target_ages: list[int | str] | None = None
    age_country_gender_reach_breakdown: list[_Country] | None = None
    demographic_distribution: list[_Share] | None = None
    impressions: _Bounds | None = None
    spend: _Bounds | None = None
    currency: str | None = None
    ad_delivery_start_time: str | None = None
    # The API has renamed these two pairs.
    bylines: str | None = None
    funding_entity: str | None = None
    delivery_by_region: list[_Region] | None = None
    region_distribution: list[_Region] | None = None
    beneficiary_payers: list[_Payer] | None = None

    def about(self) -> dict[str, Any]:
        impressions, spend = self.impressions or _Bounds(), self.spend or _Bounds()
        payers = (entry.payer for entry in self.beneficiary_payers or ())
        month = re.match(r"\d{4}-\d\d", self.ad_delivery_start_time or "")
        return {
            "advertiser": self.page_name,
            "measure": "reach" if self.age_country_gender_reach_breakdown else "share",
            "payer": self.bylines or self.funding_entity or next(filter(None, payers), None),
            "month": month and month[0],
            "currency": self.currency,
            "impressions": impressions.lower_bound,
            "impressions_high": impressions.upper_bound,
            "spend_low": spend.lower_bound if spend.upper_bound is None else spend.lower_bound or 0,
            "spend_high": spend.upper_bound,
        }

    def name(self) -> str:
        if self.id is not None:
            return str(self.id)
        found = re.search(r"[?&]id=(\d+)", self.ad_snapshot_url or "")
        return found[1] if found else "unnamed " + sha256(msgspec.json.encode(self)).hexdigest()[:8]

    def extent(self) -> tuple[int, float, bytes]:
        """Reach only grows, so the largest record of an ad is the latest. The bytes settle a tie."""
        countries = self.age_country_gender_reach_breakdown or ()
        reach = sum(sum(_REACH(cell)) for country in countries for cell in country.age_gender_breakdowns)
        return (
            reach,
            (self.impressions or _Bounds()).lower_bound or 0,
            msgspec.json.encode(self.demographic_distribution),
        )


class _Page(msgspec.Struct):
    data: list[_Ad]


def read_page(path: Path) -> list[_Ad | str] | None:
    """The ads of a page, a list of pages or of ads, or one of either on each line. None for other JSON."""
    content = read_bytes(path)
    with suppress(
        msgspec.DecodeError, RecursionError, UnicodeError
    ):  # nearly every page is as the API gave it
        found = msgspec.json.decode(content, type=_Page, strict=False).data
        if not found or any(
            ad.age_country_gender_reach_breakdown or ad.demographic_distribution for ad in found
        ):
            return list(found)
    text = decode(content).strip("\ufeff \t\r\n")
    if not _KEYS.search(text):
        return None
    first, _, rest = text.partition("\n")
    lines = text.split("\n") if rest and first.strip().endswith("}") else [text]
    ads: list[_Ad | str] = []
    for number, line in enumerate(filter(str.strip, lines), start=1):
        place = f"{path}, line {number}" if len(lines) > 1 else path
        document = parse_json(line, place)
        for item in document if isinstance(document, list) else [document]:
            if isinstance(item, dict) and isinstance(error := item.get("error"), dict):
                raise InputError(
                    f"{place} holds an error of the API (code {error.get('code')}), not ads. Fetch it again."
                )
            records = item["data"] if isinstance(item, dict) and "data" in item else [item]
            ads += [as_ad(record, place) for record in (records if isinstance(records, list) else [records])]
    return ads


def as_ad(record: Any, place: object) -> _Ad | str:
    """The ad, or what is wrong with it."""
    try:
        return msgspec.convert(record, _Ad, strict=False)
    except msgspec.ValidationError as error:
        name = f" (ad {record['id']})" if isinstance(record, dict) and record.get("id") else ""
        return f"{place}{name} is not as the Ad Library API writes it: {error}"


def tidy_ads(records: list[_Ad | str]) -> Deliveries:
    ads: dict[str, _Ad] = {}
    faults, repeats = [record for record in records if isinstance(record, str)], 0
    if faults and len(faults) == len(records):
        raise InputError(f"{faults[0]}. No ad can be read: fetch or save them again.")
    for record in (record for record in records if isinstance(record, _Ad)):
        if (earlier := ads.setdefault(name := record.name(), record)) is not record:
            repeats += 1
            other, ads[name] = sorted((earlier, record), key=_Ad.extent)
            for field in _Ad.__struct_fields__:
                setattr(ads[name], field, getattr(ads[name], field) or getattr(other, field))
    counted = {name: ad for name, ad in ads.items() if ad.age_country_gender_reach_breakdown}
    shared = {name: ad for name, ad in ads.items() if ad.demographic_distribution and name not in counted}
    kept = counted | shared
    warnings = [f"{count(repeats, 'ad')} stood on more than one page, and counted once."] if repeats else []
    if blank := len(ads) - len(kept):
        warnings.append(f"Left out: {count(blank, 'ad')} for which the Ad Library gives no age or gender.")
    if faults:
        warnings.append(f"Left out: {count(len(faults), 'ad')} with a cell that cannot be read. {faults[0]}.")
    if unsized := sum(ad.impressions in (None, _Bounds()) for ad in shared.values()):
        warnings.append(
            f"{count(unsized, 'ad has', 'ads have')} shares but no impressions, so little can be told of each "
            "alone. Add a column of impressions, or compare many ads with --by."
        )
    shares = [
        (
            name,
            "",
            part.age and _band(part.age),
            part.gender and (gender_of(part.gender) or UNKNOWN),
            part.percentage,
        )
        for name, ad in shared.items()
        for part in ad.demographic_distribution or ()
    ]
    # Shares add up to 1, so a sum that is far above it is in per cent.
    unit = pl.when(pl.sum("reach").over("ad") > 2).then(100).otherwise(1)
    cells = _counted_cells(counted)
    regions = [
        (name, part.region, part.percentage)
        for name, ad in shared.items()
        for part in ad.delivery_by_region or ad.region_distribution or ()
    ]
    countries = cells.group_by("ad", region="country").agg(share=pl.sum("reach")).cast(REGIONS)
    return Deliveries(
        pl.concat([cells, pl.DataFrame(shares, CELLS, orient="row").with_columns(pl.col("reach") / unit)]),
        pl.DataFrame([{"ad": name} | ad.about() for name, ad in kept.items()], ADS),
        _targeting(kept),
        pl.concat([countries, pl.DataFrame(regions, REGIONS, orient="row").drop_nulls()]),
        warnings,
    )


def _counted_cells(ads: dict[str, _Ad]) -> pl.DataFrame:
    countries = [ad.age_country_gender_reach_breakdown or [] for ad in ads.values()]
    places = [*chain.from_iterable(countries)]
    breakdowns = [place.age_gender_breakdowns for place in places]
    cells = [*chain.from_iterable(breakdowns)]
    reach = np.concatenate(
        [np.fromiter(map(attrgetter(name), cells), float, len(cells)) for name in _GENDERS]
    )
    gender, cell = np.divmod(np.flatnonzero(reach), max(len(cells), 1))
    place = np.repeat(np.arange(len(places)), np.array([*map(len, breakdowns)], int))[cell]
    ad = np.repeat(np.arange(len(ads)), np.array([*map(len, countries)], int))[place]
    columns = {
        "ad": (list(ads), ad),
        "country": ([one.country for one in places], place),
        "age": ([*map(cache(_band), map(attrgetter("age_range"), cells))], cell),
        "gender": (_GENDERS, gender),
    }
    labels = [
        pl.Series(name, values, pl.String).cast(CELLS[name]).gather(at)
        for name, (values, at) in columns.items()
    ]
    return pl.DataFrame([*labels, pl.Series("reach", reach[reach != 0])])


def _band(text: str) -> str:
    return _age_band(text) or UNKNOWN


def _targeting(ads: dict[str, _Ad]) -> pl.DataFrame:
    """Most ads share their settings with many others."""
    kinds: dict[tuple[Any, ...], int] = {}
    kind = [kinds.setdefault((ad.target_gender, *(ad.target_ages or ())), len(kinds)) for ad in ads.values()]
    rows = [(str(at), *row) for settings, at in kinds.items() for row in _open(*settings)]
    chosen = pl.DataFrame({"name": list(ads), "ad": kind}, {"name": pl.String, "ad": pl.Int64}).cast(
        pl.String
    )
    opened = chosen.join(pl.DataFrame(rows, TARGETING, orient="row"), on="ad")
    return opened.drop("ad").rename({"name": "ad"})


def _open(gender: str | None, *limits: int | str) -> list[tuple[str, str, float]]:
    """The part of each group that an ad with this targeting is open to."""
    pairs = (("female", "male"), ("male", "female"))
    rows = [("gender", one, float(gender_of(gender) != other)) for one, other in pairs] if gender else []
    if ages := [int(age) for age in re.findall(r"\d+", str(limits))]:  # "65+" too
        span_asked = (min(ages), math.inf if max(ages) >= OLDEST else max(ages))
        rows += [
            ("age", band, part_within(span, span_asked)) for band in META_AGES if (span := age_span(band))
        ]
    return rows
