"""Ratios with their intervals, on a logarithmic scale, beside the two thresholds."""

import textwrap

import polars as pl

from skewscope.people.representation.ratios import CANNOT_TELL, OVER, UNDER, WITHIN
from skewscope.report import charts

PALETTE = {OVER: charts.BLUE, UNDER: charts.ORANGE, WITHIN: charts.COLOURS[2], CANNOT_TELL: charts.GREY}
MOST_PANELS, MOST_ROWS, LABEL_WIDTH = 8, 24, 32


def ratio_panels(
    rows: pl.DataFrame, *, panel: pl.Expr, label: pl.Expr, threshold: float
) -> list[charts.Chart]:
    """A panel for each value of `panel`, all on one scale."""
    rows = rows.drop_nulls("low").select("rep_ratio", "low", "high", "verdict", panel=panel, label=label)
    parts = [part.head(MOST_ROWS) for part in rows.partition_by("panel", maintain_order=True)[:MOST_PANELS]]
    ends = (
        pl.concat([rows.clear(), *parts])
        .select(pl.concat([pl.col("low"), 1 / pl.col("high"), pl.col("rep_ratio"), 1 / pl.col("rep_ratio")]))
        .to_series()
    )
    widest = max([threshold, *ends.filter(ends.is_finite())])
    reach = next((limit for limit in (2, 5, 10, 20, 50, 100) if limit > 1.1 * widest), 1000)
    ticks = [1 / reach, 1, reach] if reach < 10 else [1 / reach, reach**-0.5, 1, reach**0.5, reach]
    panels = []
    for part in parts:
        lines = [textwrap.wrap(text, LABEL_WIDTH, max_lines=4, placeholder=" …") for text in part["label"]]
        chart = charts.intervals(
            part.with_columns(label=pl.Series(["\n".join(text) for text in lines])),
            "label",
            "rep_ratio",
            reference=(1 / threshold, threshold),
            log=True,
            color="verdict",
            palette=PALETTE,
            title=part["panel"][0],
            axis="representation ratio",
            domain=(1 / reach, reach),
        )
        for layer in chart["layer"][:2]:
            layer["encoding"]["x"]["axis"] = {
                "values": [float(f"{tick:.1g}") for tick in ticks],
                "format": "~g",
            }
            layer["encoding"]["y"]["axis"] = {
                "labelLimit": 0,
                "labelExpr": "split(datum.label, '\\n')",
                "labelLineHeight": 11,
                "labelOffset": {"expr": "-5.5 * (length(split(datum.label, '\\n')) - 1)"},
            }
            layer["encoding"]["color"]["legend"] = {"columns": 4} if part is parts[-1] else None
        panels.append(chart | {"height": {"step": max(charts.ROW, 11 * max(map(len, lines)) + 6)}})
    return panels


def ratio_caption(threshold: float) -> str:
    return (
        f"Dots are ratios and lines their 95% intervals. The upright lines mark {1 / threshold:.3g} and "
        f"{threshold:g}. A line without a dot has no single estimate."
    )
