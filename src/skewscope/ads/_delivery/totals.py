"""Delivery by advertiser, payer or month. The ad is the unit, since its people share one targeting and auction."""

import numpy as np
import polars as pl

from skewscope.ads._formats.demographics import Deliveries
from skewscope.errors import InputError
from skewscope.people.ratios import OVER, UNDER, WITHIN
from skewscope.stats.corrections import benjamini_hochberg
from skewscope.stats.gaps import Moments, mean_gap
from skewscope.stats.intervals import t_quantile
from skewscope.stats.verdicts import NO_MATERIAL_DIFFERENCE, verdicts

MARGIN = 0.05  # of a share: 45% to 55% women passes for even, as it does under the four-fifths rule
LEAST_VARIANCE = 0.01**2  # between ads: a few ads that agree exactly do not fix a share exactly
NOT_STATED = "(not stated)"
_NEEDS = {
    "advertiser": "page_name",
    "payer": "bylines or beneficiary_payers",
    "month": "ad_delivery_start_time",
}


def totals_by(
    found: Deliveries, rows: pl.DataFrame, by: str, *, has_baseline: bool
) -> dict[str, pl.DataFrame]:
    """The table `by_…`; and `regions` and `spend` where the files have them."""
    if not found.ads[by].count():
        raise InputError(
            f"The files do not give the {by} of any ad. It is the Ad Library's field {_NEEDS[by]}."
        )
    # A party's name comes in several spellings of case and spacing.
    name = pl.col(by).str.strip_chars().fill_null(NOT_STATED)
    usual = name.mode().min().over(name.str.to_lowercase().str.replace_all(r"\W+", ""))
    ads = found.ads.with_columns(usual)
    # A political ad has no reach, so it counts by the middle of its range of impressions.
    reach = found.cells.group_by(pl.col("ad").cast(pl.String)).agg(pl.sum("reach"))
    middle = pl.mean_horizontal("impressions", "impressions_high")
    ads = ads.join(reach, on="ad", how="left").with_columns(
        size=pl.when(measure="share").then(middle).otherwise("reach")
    )
    about = ads.select("ad", by, "size")
    shares = rows.drop_nulls("share").select("ad", "sensitive", "group", "share", "expected")
    tables = {f"by_{by}": _compared(shares.join(about, on="ad"), by, has_baseline)}
    if found.regions["region"].n_unique() > 1:
        regions = (
            found.regions.group_by("ad", group="region").agg(pl.sum("share")).filter(pl.col("share") > 0)
        )
        regions = regions.with_columns(
            pl.col("share") / pl.sum("share").over("ad"), sensitive=pl.lit("region"), expected=0.0
        )
        tables["regions"] = (
            _compared(regions.join(about, on="ad"), by, False).drop("sensitive").rename({"group": "region"})
        )
    if ads["spend_low"].count():
        open_ended = pl.col("spend_high").has_nulls()
        spend = ads.drop_nulls("spend_low").group_by(by, "currency")
        tables["spend"] = spend.agg(
            ads=pl.len().cast(pl.Int64),
            at_least=pl.sum("spend_low"),
            at_most=pl.when(~open_ended).then(pl.sum("spend_high")),
        ).sort("at_least", by, "currency", descending=[True, False, False])
    return tables


def _compared(shares: pl.DataFrame, by: str, has_baseline: bool) -> pl.DataFrame:
    """The mean of each one's ads' shares, against that of all other ads or of their baseline.

    `shares` has no row where an ad reached nobody of a group, so the means are taken from sums.
    """
    share, gap = pl.col("share"), pl.col("share") - pl.col("expected").fill_null(0)
    shares = shares.sort("ad", "sensitive", "group")  # so that sums do not depend on the order of the files
    each_ad = shares.unique(["ad", "sensitive"], maintain_order=True).group_by(by, "sensitive")
    ads = each_ad.agg(ads=pl.len().cast(pl.Int64), size=pl.sum("size")).with_columns(
        all_ads=pl.sum("ads").over("sensitive")
    )
    rows = shares.group_by(by, "sensitive", "group", maintain_order=True).agg(
        total=share.sum(),
        squares=(share**2).sum(),
        gaps=gap.sum(),
        gap_squares=(gap**2).sum(),
        reached=(share * pl.col("size")).sum(),
        has_expected=pl.col("expected").count() > 0,
    )
    rows = rows.join(ads, on=[by, "sensitive"], maintain_order="left").with_columns(
        (pl.sum(name).over("sensitive", "group") - pl.col(name)).alias(f"other_{name}")
        for name in ("total", "squares")
    )
    these = _moments(rows["ads"], rows["total"], rows["squares"])
    leeway = np.zeros(rows.height)  # of the share that is compared with
    if has_baseline:
        gaps = _moments(rows["ads"], rows["gaps"], rows["gap_squares"])
        expected = np.where(rows["has_expected"], these.mean - gaps.mean, np.nan)
        # The baseline is taken as known, which is a sample so large that its own error vanishes.
        difference, p = mean_gap(
            gaps._replace(mean=these.mean), Moments(these.size * 1e9, expected, 0 * expected)
        )
    else:
        others = _moments(rows["all_ads"] - rows["ads"], rows["other_total"], rows["other_squares"])
        (difference, p), expected = mean_gap(these, others), others.mean
        leeway = t_quantile(others.size - 1) * np.sqrt(others.variance / others.size.clip(1))
    adjusted = benjamini_hochberg(np.where(np.isfinite(difference.low), p, np.nan))
    found = verdicts(difference, (OVER, UNDER), p=adjusted, margin=(-MARGIN, MARGIN))
    half_width = t_quantile(these.size - 1) * np.sqrt(these.variance / these.size)
    numbers = {
        "share": these.mean,
        "low": (these.mean - half_width).clip(0),
        "high": (these.mean + half_width).clip(max=1),
        "expected": expected,
        "difference": difference.estimate,
        "difference_low": difference.low.clip(-np.minimum(expected + leeway, 1)),
        "difference_high": difference.high.clip(max=1 - np.maximum(expected - leeway, 0)),
    }
    rows = rows.select(
        by,
        "sensitive",
        "group",
        "ads",
        **{name: pl.Series(values, nan_to_null=True) for name, values in numbers.items()},
        verdict=pl.Series(found.tolist(), dtype=pl.String).replace(NO_MATERIAL_DIFFERENCE, WITHIN),
        share_of_reach=(pl.col("reached") / pl.col("size")).fill_nan(None),
        p_adjusted=pl.Series(adjusted, nan_to_null=True),
    )
    first = pl.col(by) if by == "month" else -pl.max("ads").over(by)
    return rows.sort(first, by, pl.col("sensitive") != "gender", "sensitive", "group")


def _moments(size: pl.Series, total: pl.Series, squares: pl.Series) -> Moments:
    variance = ((squares - total**2 / size) / (size - 1).clip(1)).fill_nan(0).clip(LEAST_VARIANCE)
    return Moments(
        size.cast(pl.Float64).to_numpy(), (total / size.replace(0, None)).to_numpy(), variance.to_numpy()
    )
