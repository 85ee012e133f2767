"""The demo: an audit of simulated data, with the truth beside it."""

from dataclasses import replace

import polars as pl

from skewscope.report import Report
from skewscope.text import listing

BOOST = {"source 04": 4.0, "source 02": 0.25}


def with_truth(report: Report, truth: pl.DataFrame) -> Report:
    together = report.tables["lift"].filter(pl.col("viewer").is_null(), by="source")
    told = together.select("lift", "low", "high", "verdict", source="value")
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
        | {"truth": "What was planted, beside what the audit found for all viewers together."},
        warnings=["The data is simulated, and says nothing about any real platform.", *report.warnings],
        provenance={},
    )
