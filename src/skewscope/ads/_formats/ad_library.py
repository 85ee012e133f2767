"""Pages of Meta's Ad Library API: reach in the EU by country, age and gender, and political ads' shares."""

import math
import re
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from itertools import chain
from operator import attrgetter
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from skewscope.ads._formats.demographics import (
    ADS,
    CELLS,
    META_AGES,
    TARGETING,
    Deliveries,
    age_band,
    age_span,
    part_within,
)
from skewscope.errors import InputError
from skewscope.people.groups import UNKNOWN, gender_of
from skewscope.tables.files import parse_json, read_text
from skewscope.text import count

OLDEST = 65  # as an upper limit, it stands for "and older"
_GENDERS = ["female", "male", UNKNOWN]
_KEYS = re.compile(
    r'"(age_country_gender_reach_breakdown|demographic_distribution|ad_snapshot_url|paging|query|error)"'
)


class _Cell(msgspec.Struct, gc=False):
    """The API leaves out a gender that was not reached."""

    age_range: str
    female: int = 0
    male: int = 0
    unknown: int = 0


class _Country(msgspec.Struct, gc=False):
    country: str = ""
    age_gender_breakdowns: list[_Cell] = []


class _Share(msgspec.Struct, gc=False):
    percentage: float
    age: str
    gender: str


class _Bounds(msgspec.Struct, gc=False):
    lower_bound: float = 0


class _Ad(msgspec.Struct, gc=False):
    id: str | int | None = None
    ad_snapshot_url: str | None = None  # holds an access token, and is read only for the id in it
    page_name: str | None = None
    target_gender: str | None = None
    target_ages: list[int] | None = None
    age_country_gender_reach_breakdown: list[_Country] | None = None
    demographic_distribution: list[_Share] | None = None
    impressions: _Bounds | None = None

    def name(self) -> str:
        if self.id is not None:
            return str(self.id)
        found = re.search(r"[?&]id=(\d+)", self.ad_snapshot_url or "")
        return found[1] if found else "unnamed " + sha256(msgspec.json.encode(self)).hexdigest()[:8]

    def extent(self) -> tuple[int, float, bytes]:
        """Reach only grows, so the largest record of an ad is the latest. The bytes settle a tie."""
        countries = self.age_country_gender_reach_breakdown or ()
        reach = sum(
            c.female + c.male + c.unknown for country in countries for c in country.age_gender_breakdowns
        )
        return (
            reach,
            (self.impressions or _Bounds()).lower_bound,
            msgspec.json.encode(self.demographic_distribution),
        )


class _Page(msgspec.Struct):
    data: list["_Ad"] | None = None
    error: dict[str, object] | None = None


def read_page(path: Path) -> list[_Ad] | None:
    """The ads of a page, a list of pages or of ads, or one of either on each line. None for other JSON."""
    text = read_text(path).strip("\ufeff \t\r\n")
    if not _KEYS.search(text) and not re.match(r'\{\s*"data"\s*:\s*\[\s*\]', text):
        return None
    try:
        page = msgspec.json.decode(text, type=_Page, strict=False)
    except (msgspec.DecodeError, RecursionError):
        page = _Page()
    if page.data is not None:
        return page.data
    if page.error is not None:
        raise InputError(
            f"{path} holds an error of the API (code {page.error.get('code')}), not ads. Fetch it again."
        )
    first, _, rest = text.partition("\n")
    lines = text.split("\n") if rest and first.strip().endswith("}") else [text]
    ads = []
    for number, line in enumerate(filter(str.strip, lines), start=1):
        place = f"{path}, line {number}" if len(lines) > 1 else path
        document = parse_json(line, place)
        for item in document if isinstance(document, list) else [document]:
            try:
                is_page = isinstance(item, dict) and "data" in item
                ads += msgspec.convert(item["data"] if is_page else [item], list[_Ad], strict=False)
            except msgspec.ValidationError as error:
                raise InputError(
                    f"{place} is not as the Ad Library API writes it: {error}. Fetch it again."
                ) from error
    return ads


def tidy_ads(records: Iterable[_Ad]) -> Deliveries:
    ads: dict[str, _Ad] = {}
    repeats = 0
    for record in records:
        if (earlier := ads.setdefault(name := record.name(), record)) is not record:
            repeats += 1
            other, ads[name] = sorted((earlier, record), key=_Ad.extent)
            for field in ("page_name", "target_gender", "target_ages"):
                setattr(ads[name], field, getattr(ads[name], field) or getattr(other, field))
    counted = {name: ad for name, ad in ads.items() if ad.age_country_gender_reach_breakdown}
    shared = {name: ad for name, ad in ads.items() if ad.demographic_distribution and name not in counted}
    kept = counted | shared
    warnings = [f"{count(repeats, 'ad')} stood on more than one page, and counted once."] if repeats else []
    if blank := len(ads) - len(kept):
        warnings.append(f"Left out: {count(blank, 'ad')} for which the Ad Library gives no age or gender.")
    shares = [
        (name, "", _band(part.age), gender_of(part.gender) or UNKNOWN, part.percentage)
        for name, ad in shared.items()
        for part in ad.demographic_distribution or ()
    ]
    cells = pl.concat([_counted_cells(counted), pl.DataFrame(shares, CELLS, orient="row")])
    about = [
        (
            name,
            ad.page_name,
            None,
            "reach" if name in counted else "share",
            (ad.impressions or _Bounds()).lower_bound,
        )
        for name, ad in kept.items()
    ]
    if (negative := cells.filter(pl.col("reach") < 0)).height:
        raise InputError(f"The ad {negative['ad'][0]} has a negative reach. Fetch its page again.")
    return Deliveries(
        cells,
        pl.DataFrame(about, ADS, orient="row"),
        _targeting(kept),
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
        "age": ([*map(_band, map(attrgetter("age_range"), cells))], cell),
        "gender": (_GENDERS, gender),
    }
    labels = [
        pl.Series(name, values, pl.String).cast(CELLS[name]).gather(at)
        for name, (values, at) in columns.items()
    ]
    return pl.DataFrame([*labels, pl.Series("reach", reach[reach != 0])])


@cache
def _band(text: str) -> str:
    return age_band(text) or UNKNOWN


def _targeting(ads: dict[str, _Ad]) -> pl.DataFrame:
    rows = [
        (name, *row) for name, ad in ads.items() for row in _open(ad.target_gender, *ad.target_ages or ())
    ]
    return pl.DataFrame(rows, TARGETING, orient="row")


@cache
def _open(gender: str | None, *ages: int) -> list[tuple[str, str, float]]:
    """The part of each group that an ad with this targeting is open to."""
    pairs = (("female", "male"), ("male", "female"))
    rows = [("gender", one, float(gender_of(gender) != other)) for one, other in pairs] if gender else []
    if ages:
        limits = (min(ages), math.inf if max(ages) >= OLDEST else max(ages))
        rows += [("age", band, part_within(span, limits)) for band in META_AGES if (span := age_span(band))]
    return rows
