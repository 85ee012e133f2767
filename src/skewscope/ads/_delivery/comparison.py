"""The table of delivery: each ad's reach in each group, against its baseline."""

import numpy as np
import polars as pl

from skewscope.ads._delivery.baselines import Baseline, Expected, expect
from skewscope.ads._delivery.cube import GENDERS, Ads, Openness, margin
from skewscope.ads._formats.demographics import Deliveries
from skewscope.errors import InputError
from skewscope.people.groups import JOINER, UNKNOWN
from skewscope.people.ratios import OVER, SKEWED, UNDER, WITHIN, bounds, judge
from skewscope.people.withholding import exact, of_others
from skewscope.stats.arrays import Bools, Floats, divide
from skewscope.stats.verdicts import CANNOT_TELL

BOTH = f"age{JOINER}gender"
ADVERTISER, DELIVERY, EITHER = "excluded by the advertiser", "delivery", "targeting or delivery"
OUTWEIGHED = "a few large ads decide the baseline"
SMALLEST_COUNT = 100  # a population's numbers below this are shares or thousands, not people
LARGE = 3  # times the median reach: from here on, one ad can move the pooled share of a few others by itself
_UNKNOWN = {"gender": UNKNOWN, "age": "unknown age", BOTH: "unknown age or gender"}

# An ad reaches a small and unknown part of its audience, so its counts are treated as Poisson:
# binomial out of this many times its reach.
VAST = 1e6


def breakdowns(found: Deliveries, asked: list[str], intersect: bool) -> list[str]:
    """The sensitive columns to compare by."""
    there = [name for name in ("gender", "age") if (found.cells[name] != UNKNOWN).any()]
    if not there:
        raise InputError(
            "No reach has a known gender or age, so there is nothing to compare. Check the export."
        )
    chosen = list(dict.fromkeys({"sex": "gender"}.get(name.lower(), name.lower()) for name in asked)) or there
    if absent := [name for name in chosen if name not in there]:
        raise InputError(
            f"The ads are not broken down by {absent[0]}. Give --sensitive {' or '.join(there)}."
        )
    if intersect and (len(there) < 2 or found.cells.drop_nulls(["age", "gender"]).is_empty()):
        raise InputError("--intersect needs a report that is broken down by age and gender together.")
    return chosen + [BOTH] * intersect


def delivery_rows(
    ads: Ads, baseline: Baseline, fallback: Baseline | None, sensitives: list[str], threshold: float
) -> pl.DataFrame:
    """`fallback` is for the gender of ads that `baseline` has nothing to say about."""
    rows = pl.concat(
        _rows(ads, baseline, fallback if name == "gender" else None, name, threshold) for name in sensitives
    )
    rows = judge(rows, threshold, corrected=True).sort("at", maintain_order=True)
    rows = rows.with_columns(outweighed=_outweighed(rows, baseline, threshold))
    closed = pl.col("open") == 0
    about = ads.about[rows["at"]]
    is_count = pl.lit(about["measure"] != "share")
    rows = rows.with_columns(about["ad"], about["advertiser"], about["measure"]).with_columns(
        reach=pl.when(is_count).then("targeted").cast(pl.Int64),
        recall=pl.when((pl.col("measure") == "reach") & (pl.col("recall") <= 1)).then("recall"),
        verdict=pl.when(closed)
        .then(pl.lit(UNDER))
        .when("outweighed")
        .then(pl.lit(CANNOT_TELL))
        .otherwise("verdict"),
        cause=pl.when(closed)
        .then(pl.lit(ADVERTISER))
        .when("outweighed")
        .then(pl.lit(OUTWEIGHED))
        .when(SKEWED & pl.col("unsure"))
        .then(pl.lit(EITHER))
        .when(SKEWED)
        .then(pl.lit(DELIVERY)),
    )
    return rows.select(
        *("ad", "sensitive", "group", "reach", "share", "expected", "rep_ratio", "low", "high", "disparity"),
        *("verdict", "cause", "baseline", "open", "group_size", pl.col("reach").alias("targeted"), "recall"),
        *("p_adjusted", "measure", "advertiser"),
    )


def _outweighed(rows: pl.DataFrame, baseline: Baseline, threshold: float) -> pl.Series:
    """Whether a verdict against the other ads' pooled reach fails once the large ads are left out.

    One large ad can make up nearly all of that reach, and its skew would then be blamed on every other.
    """
    rivals, size, large = ("set", "sensitive", "group"), pl.col("size"), pl.col("large")
    rows = rows.with_columns(set=baseline.sets[rows["at"]], size=pl.sum("targeted").over("at", "sensitive"))
    rows = rows.with_columns(large=size > LARGE * size.median().over(rivals))
    log_ratio = pl.col("rep_ratio").log()
    ordinary = ~large & log_ratio.is_finite() & pl.col("baseline").is_in(baseline.names.implode())
    total, weight = (pl.when(ordinary).then(part).otherwise(0) for part in (size * log_ratio, size))
    gap = log_ratio - (total.sum().over(rivals) - total) / (weight.sum().over(rivals) - weight)
    limit, verdict = np.log(threshold), pl.col("verdict")
    without = pl.when(gap > limit).then(pl.lit(OVER)).when(gap < -limit).then(pl.lit(UNDER))
    differs = gap.is_not_nan() & (verdict != CANNOT_TELL) & (verdict != without.otherwise(pl.lit(WITHIN)))
    return rows.select(~large & large.any().over(rivals) & differs).to_series() & baseline.of_peers


def _rows(
    ads: Ads, baseline: Baseline, fallback: Baseline | None, sensitive: str, threshold: float
) -> pl.DataFrame:
    groups = {"gender": GENDERS, "age": ads.ages}.get(sensitive) or [
        a + JOINER + g for a in ads.ages for g in GENDERS
    ]
    reach, stated, seen = (
        margin(ads.reach, sensitive),
        ads.stated_open.of(sensitive),
        ads.seen_open.of(sensitive),
    )
    expected, baselines = _expected(ads, baseline, sensitive), baseline.names
    if fallback is not None:
        spare, lacking = _expected(ads, fallback, sensitive), expected.shares.sum(1) == 0
        expected.shares[lacking] = spare.shares[lacking]
        expected.effective[lacking] = spare.effective[lacking]
        baselines = fallback.names.zip_with(pl.Series(lacking), baselines)
    counted = (seen > 0) & (expected.shares > 0)
    measures = skew(margin(ads.people(), sensitive), expected.shares, expected.effective, counted, threshold)

    # Is the ad broken down this way at all, and how many of those it reached are in no known group?
    within = {"gender": ads.reach[:, :, :-1], "age": ads.reach[:, :-1]}.get(
        sensitive, ads.reach[:, :-1, :-1]
    ).sum((1, 2))
    unknown = np.round(within - reach.sum(1), 9)
    has_rows = (within > 0) | ((ads.reach.sum((1, 2)) == 0) & (sensitive != BOTH))
    at = np.repeat(np.arange(len(reach)), len(groups))
    sizes = np.where((expected.sizes >= SMALLEST_COUNT) & (baseline.openness is None), expected.sizes, np.nan)
    known = pl.DataFrame(
        {
            "at": at,
            "group": pl.Series(groups).gather(np.tile(np.arange(len(groups)), len(reach))),
            "targeted": reach.ravel(),
            "share": divide(reach, reach.sum(1, keepdims=True)).ravel(),
            "expected": np.where(expected.shares > 0, expected.shares, np.nan).ravel(),
            **measures,
            "open": stated.ravel(),
            "unsure": _could_be_targeting(ads, sensitive).ravel(),
            "group_size": sizes.ravel(),
            "recall": divide(reach, sizes).ravel(),
            "baseline": baselines.gather(at),
        },
        nan_to_null=True,
    )
    # Ads are seldom open to minors, and closing an ad to them is no finding.
    minors = (
        pl.col("group").str.contains(r"^1?\d-1[0-7]\b")
        & (pl.col("targeted") == 0)
        & (pl.col("open").fill_null(0) == 0)
    )
    known = (
        known.filter(has_rows[at])
        .filter(~minors)
        .with_columns(
            pl.col("group_size").round().cast(pl.Int64),
            pl.when(pl.col("expected").is_not_null()).then("baseline").name.keep(),
        )
    )
    rest = pl.DataFrame({"at": np.flatnonzero(unknown > 0), "targeted": unknown[unknown > 0]})
    rows = pl.concat([known, rest.with_columns(group=pl.lit(_UNKNOWN[sensitive]))], how="diagonal")
    return rows.with_columns(sensitive=pl.lit(sensitive))


def _expected(ads: Ads, baseline: Baseline, sensitive: str) -> Expected:
    """On the other axis, an ad is held to the groups that it is seen to have been open to."""
    assumed, seen = ads.assumed_open, ads.seen_open
    ages = np.where(seen.ages.any(1, keepdims=True), seen.ages, 1) if sensitive == "gender" else assumed.ages
    genders = (
        np.where(seen.genders.any(1, keepdims=True), seen.genders, 1)
        if sensitive == "age"
        else assumed.genders
    )
    return expect(ads.cube, Openness(ages, genders), baseline, sensitive)


def _could_be_targeting(ads: Ads, sensitive: str) -> Bools:
    """Where targeting is not given: a gender that was not reached, or an age at or past the reach's ends."""
    seen = ads.seen_open
    inner = np.pad(seen.ages, ((0, 0), (1, 1))) > 0
    ages = np.isnan(ads.stated_open.ages) & ~(inner[:, :-2] & inner[:, 2:])
    genders = np.isnan(ads.stated_open.genders) & (seen.genders == 0)
    return {"gender": genders, "age": ages}.get(
        sensitive, (ages[:, :, None] | genders[:, None, :]).reshape(len(ages), -1)
    )


def skew(
    people: Floats, expected: Floats, effective: Floats, counted: Bools, threshold: float
) -> dict[str, Floats]:
    """`rep_ratio`, `low`, `high` and `p` for each ad and group, flattened; NaN where nothing can be compared.

    `counted` marks the groups that count as "the others". A baseline that is itself a sample of
    `effective` people adds its variance, by shrinking the ad's counts as a design effect does.
    """
    others, expected_others = of_others(people, counted), of_others(expected, counted)
    comparable = (expected > 0) & (expected_others > 1e-12) & (people + others > 0)
    a, b, mine, theirs = (values[comparable] for values in (people, others, expected, expected_others))
    size = np.broadcast_to(effective[:, None], people.shape)[comparable]
    variance = 1 / (a + 0.5) + 1 / (b + 0.5)
    shrink = variance / (variance + 1 / (mine * size) + 1 / (theirs * size))
    scale = VAST * (a + b) / np.minimum(mine, theirs)
    found = bounds(
        exact(a * shrink), exact(mine * scale), exact(b * shrink), exact(theirs * scale), threshold
    )
    found["rep_ratio"] = divide(a * theirs, b * mine, np.inf)
    columns = {name: np.full(people.size, np.nan) for name in found}
    for name, values in found.items():
        columns[name][comparable.ravel()] = values
    return columns
