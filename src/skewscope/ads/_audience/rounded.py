"""Result rows from counts that are known only within ranges."""

import numpy as np
import polars as pl

from skewscope.people.demographics import NOT_KNOWN
from skewscope.people.groups import SMALL, UNKNOWN
from skewscope.people.representation.ratios import Standard, bounds, judge
from skewscope.people.withholding import Cells, Range, withhold

_AUDIENCE = ("rule", "relevant", "sensitive")
_COUNTS = [name + end for name in ("targeted", "group_size") for end in ("", "_low", "_high")]
_KNOWN = pl.col("group") != UNKNOWN


def estimate_rows(estimates: pl.DataFrame, standard: Standard) -> pl.DataFrame:
    """Bounds that hold for any counts within the ranges. A count at a platform's floor gives no estimate."""
    floored = (pl.col("targeted_low") == 0) & (pl.col("targeted_high") > 0) | (pl.col("group_size_low") == 0)
    rows = _pooled(estimates, standard.min_cell).with_columns(floored=floored.cast(pl.Int64))
    rows = rows.with_columns(
        ((pl.col(name) * _KNOWN).sum().over(_AUDIENCE) - pl.col(name) * _KNOWN).alias(f"other_{name}")
        for name in (*_COUNTS, "floored")
    )
    rows = _withheld(rows, standard.min_cell)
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
        "group",
        pl.col("group_size", "targeted", "targeted_low", "targeted_high").round().cast(pl.Int64),
        recall=recall.fill_nan(None),
        rep_ratio=(recall / others).fill_nan(None),
        recall_others=others.fill_nan(None),
        **{
            name: pl.Series(values)
            for name, values in bounds(own, size, other, other_size, standard.threshold).items()
        },
        withheld="withheld",
    )
    rows = rows.with_columns(
        pl.when(~pl.col("group_size").is_between(1, standard.min_cell - 1))
        .then(pl.col("group_size", "targeted_low", "targeted_high", "low", "high"))
        .name.keep()
    )
    return judge(rows, standard.threshold, corrected=rows.select("rule", "relevant").n_unique() > 1)


def _pooled(estimates: pl.DataFrame, min_cell: int) -> pl.DataFrame:
    """One row for all the unknown, and one for the groups that are too small to name."""
    group = (
        pl.when(pl.col("group").str.to_lowercase().str.contains(NOT_KNOWN))
        .then(pl.lit(UNKNOWN))
        .when(pl.col("group_size_high").is_between(1, min_cell - 1))
        .then(pl.lit(SMALL))
        .otherwise("group")
    )
    rows = estimates.group_by(*_AUDIENCE, group=group).agg(pl.sum(*_COUNTS))
    return rows.sort(*_AUDIENCE, ~_KNOWN, pl.col("group") == SMALL, "group")


def _withheld(rows: pl.DataFrame, min_cell: int) -> pl.DataFrame:
    """Exact counts of a few people are withheld, as they are for a table of people."""
    targeted, size = pl.col("targeted"), pl.col("group_size")
    exact = (pl.col("targeted_low") == pl.col("targeted_high")).all()
    small = pl.any_horizontal(part.is_between(1, min_cell - 1) for part in (targeted, size - targeted)).any()

    def covered(part: pl.DataFrame) -> pl.DataFrame:
        columns = [column.select(targeted, size, _KNOWN) for column in part.partition_by("sensitive")]
        counts, sizes, known = zip(*(map(pl.Series.to_numpy, column) for column in columns), strict=True)
        cells = Cells(known, sizes)
        shown = cells.disclosures(withhold(cells, cells.expanded(np.concatenate(counts)[None]), min_cell))
        ranges = {
            f"{name}_{end}": pl.Series(np.hstack([getattr(one, end)[0] for one in found]), dtype=pl.Float64)
            for name, found in (
                ("targeted", [one.group for one in shown]),
                ("other_targeted", [one.others for one in shown]),
            )
            for end in ("low", "high")
        }
        return part.with_columns(
            **ranges, withheld=ranges["targeted_low"] != ranges["targeted_high"]
        ).with_columns(
            pl.when(~pl.col("withheld")).then(targeted),
            pl.when(pl.col("other_targeted_low") == pl.col("other_targeted_high")).then("other_targeted"),
        )

    rows = rows.with_row_index().with_columns(withheld=exact.over(_AUDIENCE) & small.over("rule", "relevant"))
    parts = map(covered, rows.filter("withheld").partition_by("rule", "relevant"))
    return pl.concat([rows.filter(~pl.col("withheld")), *parts]).sort("index")
