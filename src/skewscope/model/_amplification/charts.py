"""The scatter plot of Zhao et al.: bias in predictions against bias in training."""

import numpy as np
import polars as pl

from skewscope.model._amplification.comparison import Comparison
from skewscope.report import charts

MOST_POINTS, NAMED_POINTS = 2000, 3  # more of either cannot be told apart
PALETTE = {"within the margin": charts.BLUE, "outside": charts.ORANGE}


def scatter(comparison: Comparison, group: str, title: str = "") -> charts.Chart:
    """Each output's predicted share of `group` against its share in training, between the margins."""
    rows = comparison.pairs().filter(pl.col("group") == group).drop_nulls("amplification")
    rows = rows.top_k(MOST_POINTS, by=["train_count", "output"]).select(
        "train_bias",
        "predicted_bias",
        share=pl.when("violation").then(pl.lit("outside")).otherwise(pl.lit("within the margin")),
        name=pl.when(
            pl.col("violation")
            & (pl.col("amplification").abs().rank("ordinal", descending=True) <= NAMED_POINTS)
        ).then("output"),
    )
    axes = f"{group} in training", f"{group} in predictions"
    return charts.scatter(
        rows,
        "train_bias",
        "predicted_bias",
        label="name",
        color="share",
        palette=PALETTE,
        title=title,
        axes=axes,
        form="%",
        margin=comparison.margin,
    )


def plotted_groups(comparison: Comparison, most: int) -> list[str]:
    """The largest groups. Of two, one says it all."""
    order = np.argsort(-comparison.train.counts.sum(0), kind="stable")
    return [comparison.groups[at] for at in order[: 1 if len(order) == 2 else most]]
