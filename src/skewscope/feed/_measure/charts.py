"""The charts of `feed measure`, and the drift of `feed compare`."""

from typing import Any

import polars as pl

from skewscope.feed._measure.estimates import SHARE
from skewscope.feed._measure.rows import depth_name
from skewscope.feed._measure.units import Design
from skewscope.report import Figure, charts
from skewscope.report.charts import Chart

MOST_ROWS, MOST_PANELS = 20, 6  # what a page can hold
TOGETHER = "all viewers"


def cell_names(table: pl.DataFrame, design: Design) -> list[str]:
    """The columns of --per, as `table` calls them."""
    return [f"per {name}" if f"per {name}" in table else name for name in design.rows.question.per]


def axis_name(table: pl.DataFrame, design: Design) -> str:
    place = depth_name(design.rows.top[-1]) + ", weighted by rank" * design.rows.question.by_rank
    return f"share of {place}" if table["kind"][0] == SHARE else f"mean in {place}"


def by_outcome(table: pl.DataFrame) -> list[pl.DataFrame]:
    """One table for each panel: all values of one column together, and each other measure alone."""
    column = pl.when("listed").then(pl.col("of").str.extract(r"^([^=]*)=").fill_null("")).otherwise("of")
    return table.with_columns(panel=column).partition_by("panel", maintain_order=True)[:MOST_PANELS]


def _drawable(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(
        pl.col("group").fill_null(TOGETHER), pl.when(pl.col("freedom") > 0).then(pl.col("low", "high"))
    )


def _unit_note(rows: pl.DataFrame, design: Design) -> str:
    alone = f" A group with one {design.noun} has none." * (rows["freedom"] == 0).any()
    return f"95% intervals, with the {design.noun} as the unit.{alone}"


def estimates_figure(deepest: pl.DataFrame, design: Design) -> Figure:
    def panel(rows: pl.DataFrame) -> Chart:
        rows = _drawable(rows)
        parts = ["of"] * rows["listed"][0] + cell_names(rows, design)
        series = rows.filter(pl.col("group") != TOGETHER)["group"].n_unique()
        if parts:
            rows = rows.with_columns(
                name=pl.concat_str(parts, separator=", ").str.strip_prefix(f"{rows['panel'][0]}=")
            )
            rows = rows.filter((pl.col("group") != TOGETHER) == (series > 1))
            largest = rows.group_by("name").agg(pl.mean("estimate")).sort(-pl.col("estimate"), "name")
            rows = (
                largest.head(max(MOST_ROWS // max(series, 1), 3))
                .select("name")
                .join(rows, on="name", maintain_order="left_right")
            )
        else:
            rows = rows.with_columns(name="group").head(MOST_ROWS)
        marks: dict[str, Any] = {"color": "group"} if parts and series > 1 else {}
        return charts.estimates(
            rows,
            "name",
            "estimate",
            unit="share" if rows["kind"][0] == SHARE else "number",
            axis=axis_name(rows, design),
            title=rows["panel"][0],
            dot="benchmark" if "benchmark" in rows else None,
            **marks,
        )

    caption = f"The largest estimates and their {_unit_note(deepest, design)}"
    benchmarks = " A black mark is the benchmark." * ("benchmark" in deepest)
    return Figure("Estimates", caption + benchmarks, lambda: [*map(panel, by_outcome(deepest))])


def drift_figure(curve: pl.DataFrame, design: Design) -> Figure:
    along = design.rows.question.along or ""

    def draw() -> list[Chart]:
        rows = curve.filter(pl.col("group").is_not_null()) if curve["group"].count() else curve
        rows = _drawable(rows).with_columns(
            title=pl.concat_str("of", *cell_names(rows, design), separator=", "),
        )
        panels = rows.sort(-pl.mean("estimate").over("title") * pl.col("listed"), maintain_order=True)
        palette = charts.palette_of(rows["group"])
        return [
            charts.lines(
                part,
                "at",
                "estimate",
                low="low",
                high="high",
                color="group",
                palette=palette,
                title=part["title"][0],
                axes=(along, "share of posts" if part["kind"][0] == SHARE else "mean"),
                form="%" if part["kind"][0] == SHARE else None,
            )
            for part in panels.partition_by("title", maintain_order=True)[:MOST_PANELS]
        ]

    return Figure(
        f"Drift along {along}",
        f"Bands are each step's {_unit_note(curve, design)}",
        draw,
    )
