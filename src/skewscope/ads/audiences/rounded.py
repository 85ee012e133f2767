"""Result rows from counts that are known only within ranges."""

import polars as pl

from skewscope.ads.population.groups import NOT_KNOWN, UNKNOWN
from skewscope.ads.representation.ratios import Standard, bounds, judge
from skewscope.ads.representation.withholding import Range

_AUDIENCE = ("rule", "relevant", "sensitive")


def estimate_rows(estimates: pl.DataFrame, standard: Standard) -> pl.DataFrame:
    """Bounds that hold for any counts within the ranges. A count at a platform's floor gives no estimate."""
    known = ~pl.col("group").str.to_lowercase().is_in(NOT_KNOWN)
    counts = [name + end for name in ("targeted", "group_size") for end in ("", "_low", "_high")]
    floored = (pl.col("targeted_low") == 0) & (pl.col("targeted_high") > 0) | (pl.col("group_size_low") == 0)
    rows = estimates.sort(*_AUDIENCE, ~known, "group").with_columns(floored=floored.cast(pl.Int64))
    rows = rows.with_columns(
        ((pl.col(name) * known).sum().over(_AUDIENCE) - pl.col(name) * known).alias(f"other_{name}")
        for name in (*counts, "floored")
    )
    own, size, other, other_size = [
        Range(rows[f"{name}_low"].to_numpy(), rows[f"{name}_high"].to_numpy())
        for name in ("targeted", "group_size", "other_targeted", "other_group_size")
    ]
    recall = pl.when(pl.col("floored") == 0).then(pl.col("targeted") / pl.col("group_size")).clip(0, 1)
    others = (
        pl.when(pl.col("other_floored") == 0)
        .then(pl.col("other_targeted") / pl.col("other_group_size"))
        .clip(0, 1)
    )
    rows = rows.select(
        *_AUDIENCE,
        pl.col("group_size", "targeted", "targeted_low", "targeted_high").round().cast(pl.Int64),
        group=pl.when(known).then("group").otherwise(pl.lit(UNKNOWN)),
        recall=recall.fill_nan(None),
        rep_ratio=(recall / others).fill_nan(None),
        recall_others=others.fill_nan(None),
        **{
            name: pl.Series(values)
            for name, values in bounds(own, size, other, other_size, standard.threshold).items()
        },
    )
    return judge(rows, standard.threshold, corrected=rows.select("rule", "relevant").n_unique() > 1)
