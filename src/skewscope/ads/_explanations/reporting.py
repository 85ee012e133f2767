"""What the reports on ad explanations and on profile pages have in common."""

from collections import Counter
from typing import Any

import polars as pl

from skewscope.ads._explanations.outcome import (
    FAILS,
    HOLDS,
    MOST_COUNTEREXAMPLES,
    NOT_ASSESSED,
    Outcome,
    counterexamples,
    properties_table,
)
from skewscope.ads._explanations.study import Study
from skewscope.ads._formats.evidence import unread_table
from skewscope.report import Figure, Finding, Report, charts
from skewscope.text import count, listing, percent

METHOD = (
    "A property fails on a single counterexample, and holds if it was tested and never failed: the lower "
    "bound of its rate shows how much that is worth. Intervals are Korn–Graubard bounds, the widest of "
    "those that allow for cases to cluster by viewer and by ad or attribute. Attributes are compared in "
    "any letter case."
)


def report_properties(
    title: str, study: Study, outcomes: list[Outcome], apart: list[Outcome] | None = None
) -> Report:
    """`apart` are outcomes that have counterexamples, but are not properties."""
    properties, examples = properties_table(outcomes), counterexamples(study, [*outcomes, *(apart or ())])
    holding = [name.replace("_", " ") for name in properties.filter(verdict=HOLDS)["property"]]
    summary = [f"No counterexample to {listing(holding).replace(' and ', ' or ')}."] if holding else []
    for (missing,), rows in properties.filter(verdict=NOT_ASSESSED).group_by("missing", maintain_order=True):
        summary.append(
            f"{listing(rows['property']).replace('_', ' ').capitalize()} cannot be assessed: {missing}."
        )
    assessed = properties.filter(pl.col("verdict") != NOT_ASSESSED)
    return Report(
        title,
        {"properties": properties, "counterexamples": examples},
        [
            Finding(
                row["property"],
                f"{row['property'].replace('_', ' ').capitalize()} fails: it held for {rate_clause(row)}. "
                f"{example(examples, row['property'])}",
            )
            for row in properties.filter(verdict=FAILS).iter_rows(named=True)
        ],
        summary=summary,
        figures=[
            Figure(
                "How often does each property hold?",
                "Bars are rates, and lines their 95% intervals.",
                lambda: [_rates(assessed)],
            )
        ]
        if assessed.height
        else [],
        method=[METHOD],
        captions={
            "properties": "assessed counts the cases that could test a property, and missing says what it "
            "would take to have any.",
            "counterexamples": f"The cases that broke a property: at most {MOST_COUNTEREXAMPLES:,} for each.",
        },
    )


def rate_clause(row: dict[str, Any]) -> str:
    rate, low, high = (percent(row[name]) for name in ("rate", "low", "high"))
    return f"{row['held']:,} of {row['assessed']:,} {row['unit']} ({rate}, 95% interval {low} to {high})"


def example(examples: pl.DataFrame, name: str) -> str:
    row = examples.filter(property=name).row(0, named=True)
    where = ", ".join(f"{key} {row[key]}" for key in ("ad", "viewer") if row[key] is not None)
    return f'For example ({where}), "{row["attribute"]}": {row["detail"].rstrip(".")}.'


def add_unread(report: Report, unread: Counter[tuple[str, str]]) -> None:
    table = report.tables["unread"] = unread_table(unread)
    report.captions["unread"] = "Wording that was not understood, and so played no part."
    if unread:
        report.warnings.append(
            f"{count(unread.total(), 'piece')} of wording {'was' if unread.total() == 1 else 'were'} not "
            f'understood, such as "{table["wording"][0][:120]}". The table "unread" lists all. An '
            "explanation whose reasons were not all read is not tested for what it leaves out."
        )


def _rates(assessed: pl.DataFrame) -> charts.Chart:
    return charts.bars(
        assessed,
        "property",
        "rate",
        low="low",
        high="high",
        color="verdict",
        palette={HOLDS: charts.BLUE, FAILS: charts.ORANGE},
        axis="share of cases in which it held",
        form="%",
        domain=(0, 1),
    )
