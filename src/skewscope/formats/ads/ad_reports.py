"""Reports by gender or age from Meta Ads Manager and Google Ads, and plain tables of the same kind."""

from collections.abc import Callable

import polars as pl

from skewscope.errors import InputError
from skewscope.formats.ads.demographics import ADS, CELLS, TARGETING, Deliveries, age_band, gender_of
from skewscope.formats.tables import Table
from skewscope.report.wording import count

AD_SET = ("ad set name", "ad set", "ad group")
AD = ("ad", "ad name", *AD_SET, "ad id", "ad set id")
CAMPAIGN = ("campaign", "campaign name")
GENDER, AGE, COUNTRY = (
    ("gender", "sex", "geschlecht"),
    ("age", "age range", "age group", "alter"),
    ("country",),
)
REACH, IMPRESSIONS = ("reach", "reichweite"), ("impressions", "impr.", "impr", "impressionen")
COLUMNS = (*AD, *CAMPAIGN, *GENDER, *AGE, *COUNTRY, *REACH, *IMPRESSIONS)
# Someone can be reached on several days or placements, so their reach does not add up.
_REPEATING = ("day", "week", "month", "reporting starts", "placement", "platform", "impression device")


def demographics(table: Table) -> pl.DataFrame:
    """`country`, `age` and `gender` in their tidy spelling. A column `group` may hold ages or genders."""
    found = {"gender": table.find(*GENDER), "age": table.find(*AGE)}
    if not any(found.values()):
        if (group := table.find("group")) is None:
            raise InputError(
                f"{table.name} has no column of gender or age. Export the report with a breakdown by one "
                "of them, or name the column with --column gender=NAME."
            )
        words = table.text(group).drop_nulls().unique()
        found["gender" if any(gender_of(word) in ("female", "male") for word in words) else "age"] = group
    country = table.find(*COUNTRY)
    blank = pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    return pl.DataFrame(
        {
            "country": (table.text(country).str.to_uppercase() if country else blank).fill_null(""),
            "age": _spelled(table, found["age"], age_band, "an age, such as 18-24 or 65+")
            if found["age"]
            else blank,
            "gender": _spelled(table, found["gender"], gender_of, "female, male or unknown")
            if found["gender"]
            else blank,
        }
    )


def _spelled(table: Table, column: str, spell: Callable[[str], str | None], expected: str) -> pl.Series:
    text = table.text(column)
    spellings = {word: spell(word) for word in text.drop_nulls().unique()}
    unread = [
        word
        for word, tidy in spellings.items()
        if tidy is None and not word.lower().startswith(("total", "all"))
    ]
    if unread:
        raise table.error(text.is_in(unread).arg_true()[0], column, f"is not {expected}. Correct it.")
    return text.replace_strict(spellings, default=None, return_dtype=pl.String)


def counts_in(table: Table, column: str, *, whole: bool) -> pl.Series:
    values = (table.integers(column) if whole else table.numbers(column, required=True)).cast(pl.Float64)
    if (bad := (values < 0) | values.is_infinite()).any():
        raise table.error(bad.arg_true()[0], column, "is not a count of people. Correct it.")
    return values


def broken_down(rows: pl.DataFrame) -> pl.Expr:
    """Rows that have every breakdown of their report. The others are its totals."""
    return (
        pl.all_horizontal(pl.col(name).is_not_null() for name in ("age", "gender") if rows[name].count())
        if rows["age"].count() + rows["gender"].count()
        else pl.lit(False)
    )


def report_rows(table: Table) -> pl.DataFrame:
    """A report's rows, without its totals."""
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
        by_campaign=ad == table.find("ad group"),
        period=pl.concat_str(
            [pl.lit(""), *(table.text(name) for name in filter(None, map(table.find, _REPEATING)))],
            ignore_nulls=True,
        ),
    )
    if (ad_set := table.find(*AD_SET)) and ad_set != ad:
        # One creative often runs in several ad sets, each with an audience of its own.
        name, within, rows = pl.col("name"), pl.col("ad_set"), rows.with_columns(ad_set=table.text(ad_set))
        apart = within.drop_nulls().n_unique().over("campaign", "name") > 1
        rows = rows.with_columns(name=pl.when(apart).then(within + " / " + name).otherwise(name)).drop(
            "ad_set"
        )
    rows = rows.filter(broken_down(rows) & pl.col("name").is_not_null())
    if rows.is_empty():
        raise InputError(f"{table.name} has no row with both an ad and its gender or age. Export it again.")
    return rows


def tidy_reports(reports: list[pl.DataFrame]) -> Deliveries:
    """Several reports may cover the same ad: for each breakdown, the one with the most reach counts."""
    rows = pl.concat(report.with_columns(file=at) for at, report in enumerate(reports))
    name, campaign = pl.col("name"), pl.col("campaign")
    rows = rows.with_columns(text.mode().min().over(text.str.to_lowercase()) for text in (name, campaign))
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
    breakdown = ["ad", "by_age", "by_gender"]
    rows = rows.with_columns(
        total=pl.sum("reach").over(*breakdown, "file"), both=pl.col("by_age") & pl.col("by_gender")
    )
    kept = rows.filter(pl.col("measure") == pl.max("measure").over("ad"))  # reach, where there is any
    kept = kept.filter(pl.col("both") == pl.col("both").any().over("ad"))
    kept = kept.filter(pl.col("file") == pl.col("file").get(pl.col("total").arg_max()).over(breakdown))

    warnings = []
    if blank := kept["reach"].null_count():
        warnings.append(f"{count(blank, 'row has', 'rows have')} no reach, which is taken as nobody reached.")
        kept = kept.with_columns(pl.col("reach").fill_null(0))
    if kept.height < rows.height:
        warnings.append(
            "Some ads stand in more than one report. Each counts once, from the report with the most reach."
        )
    summed = pl.col("period").n_unique().over("ad", "age", "gender", "country") > 1
    if kept.filter(summed & (pl.col("measure") == "reach")).height:
        warnings.append(
            "Reach was added up over days or placements, which counts some people more than once."
        )
        kept = kept.with_columns(
            pl.when(summed.any().over("ad")).then(pl.lit("impressions")).otherwise("measure").alias("measure")
        )
    ads = (
        kept.group_by("ad").agg(pl.max("campaign", "measure")).with_columns(advertiser=None, impressions=None)
    )
    targeting = pl.concat(
        kept.drop_nulls([sensitive, "open"])
        .group_by("ad", group=sensitive)
        .agg(pl.max("open"))
        .with_columns(sensitive=pl.lit(sensitive))
        for sensitive in ("gender", "age")
    )
    return Deliveries(
        kept.select(CELLS.names()).cast(CELLS),
        ads.select(ADS.names()).cast(ADS),
        targeting.select(TARGETING.names()),
        warnings,
    )
