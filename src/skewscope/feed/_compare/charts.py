"""The charts of `feed compare`."""

import polars as pl

from skewscope.feed._compare.contrasts import MORE
from skewscope.feed._measure.charts import MOST_ROWS, axis_name, by_outcome, cell_names
from skewscope.feed._measure.estimates import SHARE
from skewscope.feed._measure.units import Design
from skewscope.report import charts
from skewscope.report.charts import Chart
from skewscope.stats.verdicts import CANNOT_TELL

SHOWN, MAPPED = 12, 16  # values in a panel, and viewers in the map of overlaps


def differences(table: pl.DataFrame, design: Design, margin: float | None) -> list[Chart]:
    """For each outcome, the differences with their intervals."""
    panels = []
    for rows in by_outcome(table.filter(pl.col("difference").is_finite())):
        several = len(design.groups) > 2 or not (rows["listed"][0] or design.rows.question.per)
        parts = [
            *["of"] * rows["listed"][0],
            *cell_names(rows, design),
            *[pl.format("{} minus {}", "a", "b")] * several,
        ]
        rows = rows.with_columns(
            name=pl.concat_str(parts, separator=", ").str.strip_prefix(f"{rows['panel'][0]}=")
        )
        words = (
            MORE
            if len(design.groups) > 2
            else (f"more for {design.groups[0]}", f"more for {design.groups[1]}")
        )
        rows = rows.with_columns(pl.col("verdict").replace(MORE, words))
        clearest = rows.sort(pl.col("verdict") == CANNOT_TELL, -pl.col("difference").abs(), "name")
        rows = clearest.head(SHOWN if rows["listed"][0] else MOST_ROWS).sort(-pl.col("difference"), "name")
        panels.append(
            charts.estimates(
                rows,
                "name",
                "difference",
                unit="points" if rows["kind"][0] == SHARE else "number",
                null=0,
                margin=(-margin, margin) if margin else None,
                words=words,
                axis=f"{'difference' if several else ' minus '.join(map(str, design.groups))}: {axis_name(rows, design)}",
                title=rows["panel"][0],
            )
        )
    return panels


def overlaps(pairs: pl.DataFrame) -> list[Chart]:
    mirrored = pairs.rename(
        {"viewer_a": "viewer_b", "viewer_b": "viewer_a", "label_a": "label_b", "label_b": "label_a"}
    )
    pairs = pl.concat([pairs, mirrored], how="diagonal").sort("label_a", "viewer_a", "label_b", "viewer_b")
    viewers = pairs["viewer_a"].unique(maintain_order=True)
    order = pl.Enum(viewers.gather_every(-(-len(viewers) // MAPPED)))
    grid = pl.DataFrame({"viewer_a": order.categories}).join(
        pl.DataFrame({"viewer_b": order.categories}), how="cross"
    )
    grid = grid.join(pairs, on=["viewer_a", "viewer_b"], how="left").sort(
        pl.col("viewer_a", "viewer_b").cast(order)
    )
    grid = grid.with_columns(
        pl.when(pl.col("viewer_a") == pl.col("viewer_b")).then(1).otherwise("overlap").alias("overlap")
    )
    return [charts.heatmap(grid, "viewer_b", "viewer_a", "overlap", diverging=False)]
