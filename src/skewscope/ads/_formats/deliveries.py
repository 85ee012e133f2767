"""Whom ads reached, from any mix of files, and tables of the people whom they could have reached.

Reports of Meta Ads Manager and Google Ads, and plain tables of the same kind, are read here.
"""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import polars as pl

from skewscope.ads._formats import ad_library, ad_tables
from skewscope.ads._formats.demographics import ADS, CELLS, REGIONS, TARGETING, Deliveries, age_band, age_span
from skewscope.ads._formats.evidence import folded
from skewscope.errors import InputError
from skewscope.options import TableLike, Tables
from skewscope.people.columns import counts_in
from skewscope.people.groups import UNKNOWN, gender_of
from skewscope.people.reading import Reading
from skewscope.tables.files import suffix_of
from skewscope.tables.read import Table, each_input
from skewscope.text import count

PEOPLE = ("people", "population", "eligible", "group_size", "size", "count", "audience", "share")
NAMES = (
    "ad",
    "campaign",
    "gender",
    "age",
    "group",
    "country",
    "reach",
    "impressions",
    "people",
    "percentage",
    "id",
    "advertiser",
    "payer",
)

AD_GROUP = ("ad group", "anzeigengruppe")
AD_SET = ("ad set name", "ad set", "name der anzeigengruppe", "anzeigengruppenname", *AD_GROUP)
AD_NAME, AD_ID, AD_SET_ID = ("ad", "ad name", "name der anzeige", "anzeigenname"), ("ad id",), ("ad set id",)
AD = (*AD_NAME, *AD_SET, *AD_ID, *AD_SET_ID)
CAMPAIGN = ("campaign", "campaign name", "kampagne", "kampagnenname", "name der kampagne")
GENDER, AGE, COUNTRY = (
    ("gender", "sex", "geschlecht"),
    ("age", "age range", "age group", "alter"),
    ("country", "land"),
)
REACH, IMPRESSIONS = ("reach", "reichweite"), ("impressions", "impr.", "impr", "impressionen")
COLUMNS = (*AD, *CAMPAIGN, *GENDER, *AGE, *COUNTRY, *REACH, *IMPRESSIONS)
# Someone can be reached on several days or placements, so their reach does not add up.
_REPEATING = (
    *("day", "date", "week", "month", "reporting starts", "placement", "platform", "impression device"),
    *("tag", "woche", "monat", "platzierung", "plattform"),
)
_ABOUT = {
    "advertiser": ("advertiser", "page name", "account name", "account"),
    "payer": ("payer", "paid for by", "disclaimer"),
    "month": ("starts", "start date", "ad delivery start time"),
}
_TOTALS = ("total", "all", "gesamt")
_TOTAL_OF_ADS = r"(?i)^((grand )?total|gesamt|all ads)(:.*)?$"


def read_deliveries(source: Tables, reading: Reading) -> Deliveries:
    records, reports = [], list[pl.DataFrame]()
    for item in each_input(source):
        is_json = isinstance(item, Path) and suffix_of(item) in (".json", ".jsonl", ".ndjson")
        if is_json and (page := ad_library.read_page(item)) is not None:
            records += page
        else:
            for table in reading.tables(item, "delivery", (*COLUMNS, *ad_tables.COLUMNS)):
                if table.frame.is_empty():
                    raise InputError(
                        f"{table.name} has no rows below its header. Check that it was saved whole."
                    )
                if ad_tables.is_library_table(table):
                    records += [
                        ad_library.as_ad(record, table.name) for record in ad_tables.records_in(table)
                    ]
                else:
                    reports.append(report_rows(table))
    parts = [ad_library.tidy_ads(records), *([tidy_reports(reports)] if reports else [])]
    ads = pl.concat(part.ads for part in parts).unique("ad", keep="first").sort("ad")
    if ads.is_empty():
        raise InputError(
            "The pages hold no ad with a breakdown by age and gender. Meta gives one for ads shown in the EU "
            "(age_country_gender_reach_breakdown) and for political ads (demographic_distribution): ask "
            "for those fields."
        )
    if ads.height < sum(part.ads.height for part in parts):
        raise InputError(
            "An ad has the same name in the Ad Library pages and in a report. Audit them one at a time."
        )
    return Deliveries(
        pl.concat(part.cells for part in parts),
        ads,
        pl.concat(part.targeting for part in parts),
        pl.concat(part.regions for part in parts),
        [warning for part in parts for warning in part.warnings],
    )


def read_population(source: TableLike, reading: Reading, *, by_ad: bool) -> pl.DataFrame:
    """People by gender, age and country, with `ad` for the eligible audience of each ad. Shares will do."""
    table = reading.table(source, "population", [*COLUMNS, *PEOPLE, "group"])
    people = table.require(*PEOPLE)
    ad = table.find(*AD) if by_ad else None
    rows = demographics(table).with_columns(
        ad=table.text(ad, required=True) if ad else pl.lit(None, pl.String),
    )
    # A share of 12.345 beside one of 20 is no thousands.
    shares = table.numbers(people) if people == table.find("share") else None
    rows = rows.with_columns(reach=counts_in(table, people, whole=False, values=shares))
    if (blank := rows.select(broken_down() & pl.col("reach").is_null()).to_series()).any():
        raise table.error(blank.arg_true()[0], people, "gives no count. Fill it in or delete the row.")
    rows = rows.filter(broken_down())
    if not rows["reach"].sum():
        raise InputError(f"{table.name} counts nobody by gender or age. Give a row for each group.")
    _check_ages(table, rows)
    return rows


def _check_ages(table: Table, rows: pl.DataFrame) -> None:
    """A census lists subtotals, such as 15-64, beside their parts."""
    for ages in rows.group_by("ad", "country", maintain_order=True).agg(pl.col("age").unique())["age"]:
        spans = sorted((span, age) for age in ages.drop_nulls() if (span := age_span(age)))
        for (one, first), (two, second) in pairwise(spans):
            if one[1] >= two[0]:
                raise InputError(
                    f"{table.name} has the ages {first} and {second}, which overlap, so some people would "
                    "count twice. Remove the rows of one."
                )


def demographics(table: Table) -> pl.DataFrame:
    """`country`, `age` and `gender` in their tidy spelling. A column `group` may hold ages and genders."""
    gender, age, country = (table.find(*names) for names in (GENDER, AGE, COUNTRY))
    blank = pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    if gender or age:
        genders = _spelled(table, gender, gender_of, "female, male or unknown") if gender else blank
        ages = _spelled(table, age, age_band, "an age, such as 18-24 or 65+") if age else blank
    elif group := table.find("group"):
        groups = _spelled(table, group, lambda word: gender_of(word) or age_band(word), "a gender or an age")
        is_gender = groups.is_in(["female", "male"]).fill_null(False)
        is_gender |= groups.eq_missing(UNKNOWN) & is_gender.any()
        genders, ages = groups.zip_with(is_gender, blank), blank.zip_with(is_gender, groups)
    else:
        raise InputError(
            f"{table.name} has no column of gender or age. Export the report with a breakdown by one "
            "of them, or name the column with --column gender=NAME."
        )
    countries = (table.text(country).str.to_uppercase() if country else blank).fill_null("")
    return pl.DataFrame({"country": countries, "age": ages, "gender": genders})


def _spelled(table: Table, column: str, spell: Callable[[str], str | None], expected: str) -> pl.Series:
    text = table.text(column)
    # A dash stands where a row of totals has no group.
    spellings = {word: spell(word) for word in text.drop_nulls().unique() if word.strip("-–—")}
    unread = [word for word, tidy in spellings.items() if not (tidy or word.lower().startswith(_TOTALS))]
    if unread:
        raise table.error(text.is_in(unread).arg_true()[0], column, f"is not {expected}. Correct it.")
    return text.replace_strict(spellings, default=None, return_dtype=pl.String)


def broken_down() -> pl.Expr:
    """Rows that have every breakdown that any row has. The others are totals."""
    breakdowns = pl.col("age").is_not_null().cast(pl.Int8) + pl.col("gender").is_not_null()
    return (breakdowns > 0) & (breakdowns == breakdowns.max())


def report_rows(table: Table) -> pl.DataFrame:
    """A report's rows, without its totals."""
    if table.find("gender targeting", "age targeting") and not table.find(*GENDER, *AGE):
        raise InputError(
            f"{table.name} says whom its ads were aimed at, but not whom they reached, as Google's report on "
            "political ads does. It has targeting and no delivery, so delivery cannot be audited from it."
        )
    campaign, status = table.find(*CAMPAIGN), table.find("demographic status")
    ad = (table.find(*AD) or campaign) or table.require(*AD)
    measure = table.find(*REACH) or table.find(*IMPRESSIONS) or table.require(*REACH)
    rows = demographics(table).with_columns(
        name=table.text(ad),
        campaign=table.text(campaign) if campaign else pl.lit(None, pl.String),
        reach=counts_in(table, measure, whole=True),
        measure=pl.lit("reach" if table.find(*REACH) else "impressions"),
        open=(table.text(status).str.to_lowercase() != "excluded").cast(pl.Float64)
        if status
        else pl.lit(None, pl.Float64),
        **{
            field: table.text(name).cast(pl.String)
            if (name := table.find(*names))
            else pl.lit(None, pl.String)
            for field, names in _ABOUT.items()
        },
        by_campaign=ad == table.find(*AD_GROUP),
        period=pl.concat_str(
            [pl.lit(""), *(table.text(name) for name in filter(None, map(table.find, _REPEATING)))],
            ignore_nulls=True,
        ),
    )
    rows = _kept_apart(table, ad, rows.with_columns(copy=_copies(table, ad, rows["reach"])))
    rows = rows.filter(~pl.col("name").str.contains(_TOTAL_OF_ADS)).filter(
        broken_down().over("campaign", "name")
    )
    if rows.is_empty():
        raise InputError(f"{table.name} has no row with both an ad and its gender or age. Export it again.")
    return rows


def _copies(table: Table, ad: str, reach: pl.Series) -> pl.Series:
    """Rows that repeat an ad's rows cell for cell, as when overlapping exports are pasted together."""
    rows = pl.DataFrame({"ad": table.text(ad), "row": table.frame.hash_rows(), "reach": reach})
    # One row alone may equal another by chance, and a table of single people has many equal rows.
    whole = (pl.len().over("row").min().over("ad") > 1) & (pl.max("reach").over("ad") > 1)
    return rows.select((whole & ~pl.col("row").is_first_distinct()).fill_null(False)).to_series()


def _kept_apart(table: Table, ad: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Ads of one name may run in several ad sets, or have several ids. Each has an audience of its own."""
    name, ids = pl.col("name"), AD_ID if ad == table.find(*AD_NAME) else AD_SET_ID
    for names, longer in (
        (AD_SET, pl.format("{} / {}", "other", name)),
        (ids, pl.format("{} ({})", name, "other")),
    ):
        if (column := table.find(*names)) and column != ad:
            apart = pl.col("other").drop_nulls().n_unique().over("campaign", "name") > 1
            rows = rows.with_columns(other=table.text(column))
            rows = rows.with_columns(name=pl.when(apart).then(longer).otherwise(name)).drop("other")
    return rows


def tidy_reports(reports: list[pl.DataFrame]) -> Deliveries:
    """Several reports may cover the same ad: for each breakdown, the one with the most reach counts."""
    rows = pl.concat(report.with_columns(file=at) for at, report in enumerate(reports))
    name, campaign = pl.col("name"), pl.col("campaign")
    rows = rows.with_columns(
        pl.col(text).mode().min().over(pl.lit(folded(rows[text]))) for text in ("name", "campaign")
    )
    campaigns = campaign.drop_nulls().n_unique().over("name")
    rows = rows.with_columns(campaign.fill_null(pl.when(campaigns == 1).then(campaign.max().over("name"))))
    alone = campaign.is_not_null() & (name.n_unique().over("campaign") == 1)
    rows = rows.with_columns(
        ad=pl.when(alone & pl.col("by_campaign"))
        .then(campaign)
        .when(campaigns > 1)
        .then(pl.concat_str(campaign, name, separator=" / ", ignore_nulls=True))
        .otherwise(name),
        by_age=pl.col("age").is_not_null(),
        by_gender=pl.col("gender").is_not_null(),
    )
    # Reports of different countries reach different people.
    rows = rows.with_columns(place=pl.when((pl.col("country") != "").all().over("ad")).then("country"))
    breakdown = ["ad", "by_age", "by_gender", "place"]
    kept = rows.filter(~pl.col("copy")).with_columns(
        total=pl.sum("reach").over(*breakdown, "file"), both=pl.col("by_age") & pl.col("by_gender")
    )
    kept = kept.filter(pl.col("measure") == pl.max("measure").over("ad"))  # reach, where there is any
    kept = kept.filter(pl.col("both") == pl.col("both").any().over("ad"))
    kept = kept.filter(pl.col("file") == pl.col("file").get(pl.col("total").arg_max()).over(breakdown))

    warnings = []
    if blank := kept["reach"].null_count():
        warnings.append(f"{count(blank, 'row has', 'rows have')} no reach, which is taken as nobody reached.")
        kept = kept.with_columns(pl.col("reach").fill_null(0))
    if kept.height < rows.height:
        warnings.append(
            "Some ads stand in more than one report, or twice in one. Each counts once, with its largest reach."
        )
    summed = pl.col("period").n_unique().over("ad", "age", "gender", "country") > 1
    if kept.filter(summed & (pl.col("measure") == "reach")).height:
        warnings.append(
            "Reach was added up over days or placements, which counts some people more than once."
        )
        kept = kept.with_columns(
            pl.when(summed.any().over("ad")).then(pl.lit("impressions")).otherwise("measure").alias("measure")
        )
    ads = kept.group_by("ad").agg(
        pl.max("campaign", "measure", "advertiser", "payer"),
        pl.col("month").str.extract(r"^(\d{4}-\d\d)").min(),
    )
    countries = kept.filter(pl.col("country") != "").select("ad", region="country", share="reach")
    targeting = pl.concat(
        kept.drop_nulls([sensitive, "open"])
        .group_by("ad", group=sensitive)
        .agg(pl.max("open"))
        .with_columns(sensitive=pl.lit(sensitive))
        for sensitive in ("gender", "age")
    )
    return Deliveries(
        kept.select(CELLS.names()).cast(CELLS),
        pl.concat([ADS.to_frame(), ads], how="diagonal_relaxed").cast(ADS),
        targeting.select(TARGETING.names()),
        countries.cast(REGIONS),
        warnings,
    )
