"""The demo: an audit of simulated data, with the truth beside it."""

from dataclasses import replace

import polars as pl

from skewscope.feed._audit.tables import BOOSTED, BURIED
from skewscope.report import Report
from skewscope.text import listing

BOOST = {"source 04": 4.0, "source 02": 0.2}


def with_truth(report: Report, truth: pl.DataFrame) -> Report:
    told = (
        report.tables["bias"]
        .with_columns(verdict=pl.when("side_effect").then(pl.lit("crowded")).otherwise("verdict"))
        .group_by("source")
        .agg(
            pl.col("viewer").filter(pl.col("verdict") == verdict).n_unique().alias(verdict)
            for verdict in (BOOSTED, BURIED, "crowded")
        )
    )
    planted = [
        f"{name} is {verdict} (its posts rank as if they were {1 / factor:g} times as old)"
        for name, factor, verdict in truth.filter(pl.col("factor") != 1)
        .select("source", "factor", "planted")
        .iter_rows()
    ]
    return replace(
        report,
        title="Demo: which sources does this simulated feed boost or bury?",
        summary=[f"This data is simulated. The planted truth: {listing(planted)}.", *report.summary],
        tables={"truth": truth.join(told, on="source").sort("source")} | report.tables,
        captions=report.captions
        | {
            "truth": "What was planted, and for how many viewers the audit gave each verdict. "
            "`crowded` counts the verdicts that it marked as side effects."
        },
        warnings=["The data is simulated, and says nothing about any real platform.", *report.warnings],
        provenance={},
    )
