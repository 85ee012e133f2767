"""Result rows for audiences whose members are counted person by person."""

import numpy as np
import polars as pl

from skewscope.people.groups import Grouping
from skewscope.people.representation.ratios import Standard, bounds
from skewscope.people.representation.withholding import exact, of_others, withhold
from skewscope.stats.arrays import Ints, Numbers, divide


def count_rows(targeted: Ints, grouping: Grouping, standard: Standard, min_recall: float = 0) -> pl.DataFrame:
    """A row for each audience (numbered in `at`) and group, ready for `judge`.

    `useful` says whether the audience is sure to reach `min_recall` of the side that it favours.
    """
    sizes, known = grouping.sizes, grouping.known
    other_sizes = of_others(sizes, known)
    shown = withhold(targeted, sizes, known, standard.min_cell, grouping.margins)
    recall = divide(targeted, sizes)
    recall_others = np.where(
        shown.others.low == shown.others.high, divide(of_others(targeted, known), other_sizes), np.nan
    )
    recall_others[shown.hidden & known] = recall[shown.hidden] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = recall / recall_others
    assured = np.maximum(divide(shown.own.low, sizes, 0), divide(shown.others.low, other_sizes, 0))
    audiences, groups = targeted.shape
    group = np.tile(np.arange(groups), audiences)
    rows = pl.DataFrame(
        {
            "at": np.repeat(np.arange(audiences), groups),
            "group": pl.Series(grouping.names, dtype=pl.String).gather(group),
            "group_size": sizes[group],
            "targeted": targeted.ravel(),
            "recall": recall.ravel(),
            "rep_ratio": ratio.ravel(),
            **bounds(shown.own, exact(sizes), shown.others, exact(other_sizes), standard.threshold),
            "recall_others": recall_others.ravel(),
            "withheld": shown.hidden.ravel(),
            "useful": (assured >= min_recall).ravel(),
        },
        nan_to_null=True,
    )
    return rows.filter(pl.col("group_size") > 0).with_columns(
        pl.when(pl.col("group_size") >= standard.min_cell)
        .then(pl.col("group_size", "low", "high"))
        .name.keep(),
        pl.when(~pl.col("withheld")).then("targeted").alias("targeted"),
        sensitive=pl.lit(grouping.sensitive),
    )


def audience_rows(audiences: list[Numbers], grouping: Grouping, standard: Standard) -> pl.DataFrame:
    """`count_rows` for audiences that are given as a mask over the people, or as their indices."""
    return count_rows(np.array([grouping.count(members) for members in audiences]), grouping, standard).drop(
        "useful"
    )
