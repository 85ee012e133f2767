"""The report on delivery."""

import math
from dataclasses import replace

import polars as pl

from skewscope.ads._delivery.baselines import EVEN_SPLIT
from skewscope.ads._delivery.comparison import ADVERTISER, DELIVERY, EITHER, LARGE, OUTWEIGHED
from skewscope.ads._delivery.totals import MARGIN, NOT_STATED
from skewscope.people.ratios import OVER, SKEWED, STRENGTH, UNDER, Standard
from skewscope.people.report import (
    MOST_FINDINGS,
    MOST_ROWS,
    PALETTE,
    PAPER,
    Row,
    finding,
    ratio_clause,
    ratio_figure,
)
from skewscope.report import Figure, Finding, Report, charts
from skewscope.stats.verdicts import CANNOT_TELL
from skewscope.text import bounds, count, gap_digits, listing, percent, points

_TOTAL_CAPTIONS = {
    "by_": "share is the mean over the ads of a group's part of their reach. share_of_reach weighs each ad by "
    "its reach, or by the middle of its range of impressions.",
    "regions": "The same by region or country, against all other ads.",
    "spend": "The sum of the ranges that the Ad Library gives. at_most is empty where a range has no upper end.",
}
_PEOPLE = {"female": "women", "male": "men"}


def report_delivery(rows: pl.DataFrame, standard: Standard, frequency: float) -> Report:
    skewed = _headlines(rows)
    excluded = rows.filter(cause=ADVERTISER).filter(pl.col("sensitive").is_in(["gender", "age"]))
    findings = [
        finding(
            "delivery_skew" if row["cause"] == DELIVERY else "skew_of_unknown_cause",
            _skew_sentence(row),
            "delivery",
            row,
            "ad",
        )
        for row in skewed.head(MOST_FINDINGS).iter_rows(named=True)
    ]
    findings += [
        Finding(
            "advertiser_exclusion",
            f"The advertiser excluded {_people(group)} from {count(len(ads), 'ad')}: {listing(ads, 3)}.",
            table="delivery",
            rows={"group": group, "ad": ads[:3]},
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
        summary.append(f"The {MOST_FINDINGS} surest of {skewed.height:,} skews are findings.")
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
            ratio_figure(
                "Reach against the baseline, in selected ads",
                _drawn(rows),
                pl.col("panel"),
                "label",
                standard,
            )
        ],
        context=count(rows["ad"].n_unique(), "ad"),
        units={"delivery": {"expected": "share", "open": "share", "recall": "share", "disparity": "ratio"}},
        references=[PAPER],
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
        f"{percent(row['expected'])}{_odds(row)} ({ratio_clause(row)})."
    )
    if row["cause"] == EITHER:
        return text + " The file does not give the targeting, so the advertiser may have chosen this."
    return text + (
        " The advertiser had left the ad open to them."
        if row["open"] == 1 and row["verdict"] == UNDER
        else ""
    )


def _odds(row: Row) -> str:
    """The two numbers whose ratio the representation ratio is."""
    if not 0 < row["rep_ratio"] < math.inf or row["share"] == 1:
        return ""
    odds = 100 * row["share"] / (1 - row["share"])
    seen, expected = (f"{float(f'{value:.3g}'):,g}" for value in (odds, odds / row["rep_ratio"]))
    return f". That is {seen} for every 100 others, against {expected}"


def report_totals(each_ad: Report, tables: dict[str, pl.DataFrame], by: str, *, has_baseline: bool) -> Report:
    """The answer for each advertiser, payer or month comes first, and the single ads stay in their table."""
    rows, name = tables[f"by_{by}"], f"by_{by}"
    against = "their baseline" if has_baseline else "all other ads"
    losing = (pl.col("sensitive") != "gender") | (pl.col("group") == "female")  # men's row mirrors women's
    skewed = (
        rows.filter(SKEWED, losing, pl.col(by) != NOT_STATED)
        .sort(
            pl.col("sensitive") != "gender",
            -pl.max_horizontal("difference_low", -pl.col("difference_high")),
            maintain_order=True,
        )
        .unique([by, "sensitive"], keep="first", maintain_order=True)
    )
    findings = [
        finding("delivery_gap", _total_sentence(row, by, against), name, row, by)
        for row in skewed.head(MOST_FINDINGS).to_dicts()
    ]
    sizes = rows.group_by(by).agg(pl.max("ads"))["ads"]
    summary = [
        f"{count(sizes.sum(), 'ad')} of {count(len(sizes), by)}. For {rows.filter(SKEWED)[by].n_unique():,} of "
        f"these, the average ad reached a mix of people that differs from {against}."
    ]
    if lone := int((sizes == 1).sum()):
        summary.append(f'{count(lone, f"{by} has", f"{by}s have")} a single ad, which is "cannot tell".')
    if skewed.height > MOST_FINDINGS:
        summary.append(f"The {MOST_FINDINGS} surest of {skewed.height:,} gaps are findings.")
    shares = dict.fromkeys(("share", "expected", "share_of_reach"), "share") | {"difference": "points"}
    return replace(
        each_ad,
        title=f"Whom did each {by}'s ads reach?",
        tables=tables | each_ad.tables,
        findings=findings,
        summary=summary,
        figures=[_totals_figure(rows, by, against)],
        units=each_ad.units | {name: dict(shares), "regions": dict(shares)},
        captions=each_ad.captions
        | {
            key.replace("by_", name): text
            for key, text in _TOTAL_CAPTIONS.items()
            if key.replace("by_", name) in tables
        },
        method=[
            f"Each {by}'s share is the mean of its ads' shares, with the ad as the independent unit. It is "
            f"compared with {against} by the wider of Welch's and Student's 95% intervals, at a false discovery "
            f"rate of 5% (Benjamini–Hochberg). Within means an interval inside {MARGIN * 100:g} points either "
            "way. A gap may come from the advertiser's targeting as well as from delivery. An ad belongs to the "
            "month in which it started.",
            *each_ad.method,
        ],
    )


def _total_sentence(row: Row, by: str, against: str) -> str:
    whose = {"advertiser": "of", "payer": "paid for by", "month": "that started in"}[by]
    digits, people = gap_digits(row["share"], row["expected"]), _people(row["group"])
    share, expected = (percent(row[name], digits) for name in ("share", "expected"))
    interval = bounds(row["difference_low"], row["difference_high"], points, digits)
    return (
        f"In the average of the {count(row['ads'], 'ad')} {whose} {row[by]}, {people} were {share} of those "
        f"reached, against {expected} for {against}: {points(row['difference'], digits)} points ({interval})."
    )


def _totals_figure(rows: pl.DataFrame, by: str, against: str) -> Figure:
    group = "female" if "female" in rows["group"] else rows["group"][0]
    everyone = rows.filter(group=group)
    drawn = (
        everyone.tail(MOST_ROWS) if by == "month" else everyone.head(MOST_ROWS).sort("share", descending=True)
    )
    caption = f"Dots are the mean over ads, and lines their 95% intervals. Colours compare with {against}."
    if drawn.height < everyone.height:
        which = "latest" if by == "month" else "with the most ads"
        caption += f" Of {everyone.height:,}, the {drawn.height} {which} are drawn."
    chart = charts.estimates(
        drawn.with_columns(label=pl.format("{} ({})", by, "ads")),
        "label",
        "share",
        unit="share",
        axis=f"{_people(group)}, as a share of an ad's reach",
        palette=PALETTE,
    )
    return Figure(
        f"The share of {_people(group)}, by {by} (with its number of ads)", caption, lambda: [chart]
    )


def _drawn(rows: pl.DataFrame) -> pl.DataFrame:
    """Women against men for the largest ads, then the ages of the most skewed."""
    rows = rows.drop_nulls("low").with_columns(size=pl.col("reach").sum().over("ad", "sensitive"))
    women = rows.filter(sensitive="gender", group="female").sort("size", descending=True, maintain_order=True)
    which = "first" if women["reach"].has_nulls() else "largest"  # a political ad has no reach
    title = "Women against men" + f", the {which} {MOST_ROWS} of {women.height:,} ads" * (
        women.height > MOST_ROWS
    )
    women = (
        women.head(MOST_ROWS)
        .sort("rep_ratio", maintain_order=True)
        .with_columns(panel=pl.lit(title), label="ad")
    )
    ages = rows.filter(sensitive="age").sort(-STRENGTH.max().over("ad"), maintain_order=True)
    ages = ages.filter(pl.col("ad").is_in(ages["ad"].unique(maintain_order=True).head(6).to_list()))
    return pl.concat([women, ages.with_columns(panel=pl.format("Ages, ad {}", "ad"), label="group")])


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
