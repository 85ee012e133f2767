"""Any mix of files on whom ads reached, and tables of the people whom they could have reached."""

from pathlib import Path

import polars as pl

from skewscope.errors import InputError
from skewscope.formats.ads import ad_library, ad_reports
from skewscope.formats.ads.demographics import Deliveries
from skewscope.formats.files import suffix_of
from skewscope.formats.tables import each_input, read_table, read_tables
from skewscope.options import Columns, TableLike, Tables

PEOPLE = ("people", "population", "eligible", "group_size", "size", "count", "audience", "share")


def read_deliveries(source: Tables, column: Columns) -> Deliveries:
    records, reports = [], list[pl.DataFrame]()
    for item in each_input(source):
        is_json = isinstance(item, Path) and suffix_of(item) in (".json", ".jsonl", ".ndjson")
        if is_json and (page := ad_library.read_page(item)) is not None:
            records += page
        else:
            tables = read_tables(item, role="delivery", expect=ad_reports.COLUMNS, column=column)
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


def read_population(source: TableLike, column: Columns, *, by_ad: bool) -> pl.DataFrame:
    """People by gender, age and country, with `ad` for the eligible audience of each ad. Shares will do."""
    table = read_table(
        source, role="population", expect=[*ad_reports.COLUMNS, *PEOPLE, "group"], column=column
    )
    ad = table.find(*ad_reports.AD) if by_ad else None
    rows = ad_reports.demographics(table).with_columns(
        ad=table.text(ad, required=True) if ad else pl.lit(None, pl.String),
        reach=ad_reports.counts_in(table, table.require(*PEOPLE), whole=False),
    )
    rows = rows.filter(ad_reports.broken_down(rows))
    if not rows["reach"].sum():
        raise InputError(f"{table.name} counts nobody by gender or age. Give a row for each group.")
    return rows
