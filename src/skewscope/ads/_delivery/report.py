"""The report on delivery."""

import polars as pl

from skewscope.ads._delivery.baselines import EVEN_SPLIT
from skewscope.ads._delivery.comparison import ADVERTISER, DELIVERY, EITHER, LARGE, OUTWEIGHED
from skewscope.people.ratios import OVER, STRENGTH, UNDER, Standard
from skewscope.people.report import MOST_FINDINGS, MOST_ROWS, Row, ratio_clause, ratio_figure
from skewscope.report import Finding, Report
from skewscope.stats.verdicts import CANNOT_TELL
from skewscope.text import count, listing, percent

_PEOPLE = {"female": "women", "male": "men"}


def report_delivery(rows: pl.DataFrame, standard: Standard, frequency: float) -> Report:
    skewed = _headlines(rows)
    excluded = rows.filter(cause=ADVERTISER).filter(pl.col("sensitive").is_in(["gender", "age"]))
    findings = [
        Finding("delivery_skew" if row["cause"] == DELIVERY else "skew_of_unknown_cause", _skew_sentence(row))
        for row in skewed.head(MOST_FINDINGS).iter_rows(named=True)
    ]
    findings += [
        Finding(
            "advertiser_exclusion",
            f"The advertiser excluded {_people(group)} from {count(len(ads), 'ad')}: {listing(ads, 3)}.",
        )
        for group, ads in excluded.group_by("group", maintain_order=True).agg("ad").iter_rows()
    ]
    baselines = rows["baseline"].drop_nulls().unique(maintain_order=True).to_list()
    summary = [
        count(rows["ad"].n_unique(), "ad")
        + (f", each compared with {listing(baselines)}." if baselines else ", with no baseline."),
        f"Delivery was skewed in {count(rows.filter(cause=DELIVERY)['ad'].n_unique(), 'ad')}"
        + (
            f"; in {excluded['ad'].n_unique():,} the advertiser excluded a group." if excluded.height else "."
        ),
    ]
    judged = rows.filter(~pl.col("group").str.starts_with("unknown"))
    if unsure := judged.filter(verdict=CANNOT_TELL).height:
        summary.append(
            f'{unsure:,} of {count(judged.height, "comparison")} {"is" if unsure == 1 else "are"} "cannot '
            'tell".'
        )
    if outweighed := rows.filter(cause=OUTWEIGHED)["ad"].n_unique():
        summary.append(
            f"{count(outweighed, 'ad')} would get another verdict without the few large ads that make up "
            'much of the baseline. These are "cannot tell".'
        )
    if skewed.height > MOST_FINDINGS:
        summary.append(f"The {MOST_FINDINGS} surest skews are findings; the table has them all.")
    if (
        not baselines
        or EVEN_SPLIT in baselines
        or any(name.startswith("the other ads") for name in baselines)
    ):
        summary.append(
            "To compare with the people who could have been reached, give --eligible or --population."
        )
    return Report(
        "Whom did these ads really reach?",
        {"delivery": rows},
        findings,
        summary=summary,
        figures=[
            ratio_figure("Reach against the baseline", _drawn(rows), pl.col("panel"), "label", standard)
        ],
        method=_method(rows, standard.threshold, frequency),
        captions={
            "delivery": "share is the group's part of the reach among known groups, and expected its part "
            "of the baseline. open is the part of the group that the advertiser allowed, where the file says."
        },
    )


def _headlines(rows: pl.DataFrame) -> pl.DataFrame:
    """The surest skew of each ad on gender, then on age. Of women and men, the losing side is named."""
    skewed = rows.filter(pl.col("cause").is_in([DELIVERY, EITHER]))
    skewed = skewed.filter((pl.col("sensitive") != "gender") | (pl.col("verdict") == UNDER))
    ranked = skewed.sort(
        pl.col("cause") != DELIVERY, pl.col("sensitive") != "gender", -STRENGTH, maintain_order=True
    )
    return ranked.unique(["ad", "sensitive"], keep="first", maintain_order=True)


def _people(group: str) -> str:
    age, _, gender = group.rpartition(" & ")
    return f"{_PEOPLE[gender]}{age and ' aged '}{age}" if gender in _PEOPLE else f"people aged {group}"


def _skew_sentence(row: Row) -> str:
    ad = f'the ad "{row["ad"]}"' + (f" of {row['advertiser']}" if row["advertiser"] else "")
    unit = "impressions" if row["measure"] == "impressions" else "reach"
    number = "" if row["reach"] is None else f"{row['reach']:,}, or "
    text = (
        f"Compared with {row['baseline']}, {ad} reached a {'larger' if row['verdict'] == OVER else 'smaller'} "
        f"share of {_people(row['group'])}: {number}{percent(row['share'])} of its {unit}, against "
        f"{percent(row['expected'])} ({ratio_clause(row)})."
    )
    if row["cause"] == EITHER:
        return text + " The file does not give the targeting, so the advertiser may have chosen this."
    return text + (
        " The advertiser had left the ad open to them."
        if row["open"] == 1 and row["verdict"] == UNDER
        else ""
    )


def _drawn(rows: pl.DataFrame) -> pl.DataFrame:
    """Women against men for the largest ads, then the ages of the most skewed."""
    rows = rows.drop_nulls("low").with_columns(size=pl.col("reach").sum().over("ad", "sensitive"))
    women = rows.filter(sensitive="gender", group="female").sort("size", descending=True, maintain_order=True)
    title = "Women against men" + (f", {MOST_ROWS} largest ads" if women.height > MOST_ROWS else "")
    women = (
        women.head(MOST_ROWS)
        .sort("rep_ratio", maintain_order=True)
        .with_columns(panel=pl.lit(title), label="ad")
    )
    ages = rows.filter(sensitive="age").sort(-STRENGTH.max().over("ad"), maintain_order=True)
    ages = ages.filter(pl.col("ad").is_in(ages["ad"].unique(maintain_order=True).head(6).to_list()))
    return pl.concat([women, ages.with_columns(panel="ad", label="group")])


def _method(rows: pl.DataFrame, threshold: float, frequency: float) -> list[str]:
    method = [
        "The representation ratio is a group's reach over its part of the baseline, divided by the same "
        "for the other known groups. The baseline is cut down to the genders and ages that the ad was open "
        "to, and weighted by the ad's reach in each country. Another ad is part of a baseline only if it "
        "was open to at least the same groups. A verdict must also hold without the ads of over "
        f"{LARGE} times the median reach.",
        "Intervals are 95% likelihood-ratio intervals that take people as independent, and include the "
        f"sampling error of a baseline made of ads. A skew needs its whole interval beyond {threshold:g} "
        f"or {1 / threshold:.3g}, and a false discovery rate of 5% over all rows (p_adjusted).",
        'The cause "delivery" means that the advertiser did not exclude the group by gender or age; where '
        "the file lacks the targeting (open is empty), that is inferred from the group having been reached. "
        "The files do not show targeting by interests or lists, which can skew reach too.",
    ]
    if (rows["measure"] != "reach").any():
        method.append(
            f"Where only impressions are known, {frequency:g} of them count as one person. For a political "
            "ad, which has shares but no reach, the number of people is the least that its impressions and "
            "its smallest share allow."
        )
    return method
