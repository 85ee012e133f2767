"""The charts of `feed whatif`."""

import polars as pl

from skewscope.feed._whatif.prediction import NAMES
from skewscope.report import charts
from skewscope.report.charts import Chart

SHOWN, POINTS = 12, 1000  # bars and points that a panel can hold


def occupancy_bars(means: pl.DataFrame, named: list[str]) -> list[Chart]:
    size = pl.max_horizontal("occupancy", "measured_occupancy")
    chosen = (
        means.sort(~pl.col("source").is_in(named), -size, "source")["source"]
        .unique(maintain_order=True)
        .head(SHOWN)
    )
    rows = means.filter(pl.col("source").is_in(chosen.implode())).sort(
        -pl.col("measured_occupancy"), "source"
    )
    domain = 0, rows.select(size.max()).item() or 1
    return [
        charts.bars(
            rows.filter(rule=rule),
            "source",
            "occupancy",
            dot="measured_occupancy",
            title=NAMES[rule],
            axis="occupancy",
            domain=domain,
        )
        for rule in means["rule"].unique(maintain_order=True)
    ]


def fit_scatters(table: pl.DataFrame) -> list[Chart]:
    panels = []
    for (rule,), rows in table.group_by("rule", maintain_order=True):
        cells = rows.select("measured_occupancy", "fitted_occupancy").unique().sort(pl.all(), descending=True)
        cells = cells.gather_every(-(-cells.height // POINTS))
        panels.append(
            charts.scatter(
                cells,
                "measured_occupancy",
                "fitted_occupancy",
                diagonal=True,
                title=NAMES[rule],
                axes=("measured occupancy", "fitted occupancy"),
            )
        )
    return panels
