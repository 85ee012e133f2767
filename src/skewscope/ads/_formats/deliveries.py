"""Any mix of files on whom ads reached, and tables of the people whom they could have reached."""

from itertools import pairwise
from pathlib import Path

import polars as pl

from skewscope.ads._formats import ad_library, ad_reports
from skewscope.ads._formats.counts import counts_in
from skewscope.ads._formats.reading import Reading
from skewscope.errors import InputError
from skewscope.options import TableLike, Tables
from skewscope.people.demographics import Deliveries, age_span
from skewscope.tables.files import suffix_of
from skewscope.tables.read import Table, each_input

PEOPLE = ("people", "population", "eligible", "group_size", "size", "count", "audience", "share")
NAMES = ("ad", "campaign", "gender", "age", "group", "country", "reach", "impressions", "people")


def read_deliveries(source: Tables, reading: Reading) -> Deliveries:
    records, reports = [], list[pl.DataFrame]()
    for item in each_input(source):
        is_json = isinstance(item, Path) and suffix_of(item) in (".json", ".jsonl", ".ndjson")
        if is_json and (page := ad_library.read_page(item)) is not None:
            records += page
        else:
            tables = reading.tables(item, "delivery", ad_reports.COLUMNS)
            reports += map(ad_reports.report_rows, tables)
    parts = [ad_library.tidy_ads(records), *([ad_reports.tidy_reports(reports)] if reports else [])]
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
        [warning for part in parts for warning in part.warnings],
    )


def read_population(source: TableLike, reading: Reading, *, by_ad: bool) -> pl.DataFrame:
    """People by gender, age and country, with `ad` for the eligible audience of each ad. Shares will do."""
    table = reading.table(source, "population", [*ad_reports.COLUMNS, *PEOPLE, "group"])
    people = table.require(*PEOPLE)
    ad = table.find(*ad_reports.AD) if by_ad else None
    rows = ad_reports.demographics(table).with_columns(
        ad=table.text(ad, required=True) if ad else pl.lit(None, pl.String),
    )
    # A share of 12.345 beside one of 20 is no thousands.
    shares = table.numbers(people) if people == table.find("share") else None
    rows = rows.with_columns(reach=counts_in(table, people, whole=False, values=shares))
    if (blank := rows.select(ad_reports.broken_down() & pl.col("reach").is_null()).to_series()).any():
        raise table.error(blank.arg_true()[0], people, "gives no count. Fill it in or delete the row.")
    rows = rows.filter(ad_reports.broken_down())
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
