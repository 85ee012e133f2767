"""The report on ad explanations, and what the report on profile pages shares with it."""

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
from skewscope.ads._explanations.preference import (
    COMMON,
    PREVALENCE,
    TYPE,
    WITHIN_TYPE,
    Preference,
    infer_preference,
    masked,
)
from skewscope.ads._explanations.properties import (
    Joined,
    circumstances,
    completeness,
    consistency,
    correctness,
    determinism,
    join,
    personalization,
)
from skewscope.ads._explanations.study import Study
from skewscope.ads._formats.disclosures import Disclosures
from skewscope.ads._formats.evidence import unread_table
from skewscope.report import Figure, Finding, Report, charts
from skewscope.text import bounds, count, listing, percent

DEFINITIONS = (
    "The properties are those of Andreou et al. (2018). Correctness: every stated attribute was used by the "
    "advertiser. Personalization: every stated attribute is true of the viewer. Completeness: every "
    "attribute that the viewer was reached by is shown; exclusions need not be. Consistency: viewers who "
    "match an ad by the same attributes get the same explanation. Determinism: an unchanged viewer gets "
    "the same explanation for the same targeting. A potential attribute that the advertiser did not use is "
    "misleading, and is counted apart."
)

PAPER = "Andreou, A. et al. (2018). Investigating ad transparency mechanisms in social media. NDSS."
METHOD = (
    "A property fails on a single counterexample, and holds if it was tested and never failed: the lower "
    "bound of its rate shows how much that is worth. Intervals are Korn–Graubard bounds, the widest of "
    "those that allow for cases to cluster by viewer and by ad or attribute. Attributes are compared in "
    "any letter case."
)


def report_explanations(study: Study, found: Disclosures, categories: pl.Series) -> Report:
    joined = join(study)
    misleading = correctness(joined, stated=False)
    comparable = circumstances(joined)
    outcomes = [
        correctness(joined),
        personalization(joined),
        completeness(joined),
        consistency(study, comparable),
        determinism(study, comparable),
    ]
    report = report_properties(
        "Does the platform tell the truth about its ads?", study, outcomes, [misleading]
    )
    report.method.insert(0, DEFINITIONS)
    report.summary.insert(0, _lead(study))
    report.summary += _weak_spots(joined, report.tables["properties"])

    potential = properties_table([misleading]).filter(pl.col("assessed") > 0)
    rate = {"rate": 1 - pl.col("rate"), "low": 1 - pl.col("high"), "high": 1 - pl.col("low")}
    potential = potential.with_columns(held=pl.col("assessed") - pl.col("held"), **rate)
    report.tables["misleading"] = potential.select("assessed", pl.col("held").alias("misleading"), *rate)
    report.captions["misleading"] = (
        "Of the explanations with potential attributes, those with one that the advertiser did not use."
    )
    for row in potential.filter(pl.col("held") > 0).iter_rows(named=True):
        text = f'"Other reasons" name an attribute that the advertiser never used in {rate_clause(row)}.'
        report.findings.append(
            Finding("misleading", f"{text} {example(report.tables['counterexamples'], 'misleading')}")
        )

    _add_preference(report, joined, categories)
    _add_contents(report, found)
    add_unread(report, found.unread)
    return report


def _lead(study: Study) -> str:
    shown = study.shown
    tests = shown["ad"].is_in(study.targeting["ad"].unique().implode()).sum()
    viewers = shown["viewer"].drop_nulls().n_unique()
    silent = shown.height - study.said["explanation"].set_sorted().n_unique()
    return (
        f"{count(shown.height, 'explanation')} of {count(shown['ad'].n_unique(), 'ad')}"
        + (f" for {count(viewers, 'viewer')}" if viewers else "")
        + f", with {count(int(study.said['stated'].sum()), 'stated attribute')} and "
        f"{(~study.said['stated']).sum():,} potential."
        + (f" {count(silent, 'gives', 'give')} no attribute." if silent else "")
        + (f" {count(int(tests), 'is', 'are')} of your own ads." if study.targeting.height else "")
    )


def _weak_spots(joined: Joined, properties: pl.DataFrame) -> list[str]:
    """What a property that holds has not yet been put through."""
    holding, aims = set(properties.filter(verdict="holds")["property"]), joined.aims
    lines = []
    if "personalization" in holding and aims["matched"].all():
        lines.append(
            "Personalization had an easy test: no viewer saw an ad with an OR of which they lack an "
            "alternative."
        )
    if "completeness" in holding and not _several(aims):
        lines.append("Completeness had an easy test: each of your ads has a single attribute.")
    if hedged := aims.filter("said", "matched", ~pl.col("stated"))["explanation"].n_unique():
        lines.append(
            f"In {count(hedged, 'explanation')}, an attribute that the advertiser did use is only given as "
            "a possible reason."
        )
    return lines


def _several(aims: pl.DataFrame) -> bool:
    return (aims["explanation"].diff() == 0).any()


def _add_preference(report: Report, joined: Joined, categories: pl.Series) -> None:
    found = infer_preference(joined)
    hidden = masked(joined.study, found, categories)
    report.tables |= {"preferences": found.table, "masking": hidden}
    report.captions |= {
        "preferences": "Where only some attributes were shown: how often one side was shown and the other "
        "hidden. Each set of attributes is one contest.",
        "masking": "Sensitive attributes that were hidden while another was shown.",
    }
    rules = [row for by in (PREVALENCE, TYPE) for row in found.rule(by)]
    rules += [] if found.rule(PREVALENCE) else found.rule(WITHIN_TYPE)
    for row in rules:
        sides = (
            f"the type {row['preferred']} to the type {row['over']}"
            if row["by"] == TYPE
            else f"the {row['preferred']} attribute" + " of two of one type" * (row["by"] == WITHIN_TYPE)
        )
        text = (
            f"When it shows only some attributes, the platform prefers {sides}: in {percent(row['rate'])} of "
            f"{count(row['contests'], 'contest')} ({bounds(row['low'], row['high'], percent)})."
        )
        report.findings.append(Finding("preference", text))
    if found.pairs.height and not rules:
        report.summary.append(
            "Which attributes the platform prefers to show cannot be told: it takes six sets of attributes "
            "that agree, with their type or prevalence."
        )
    if masking := _masking(found, hidden):
        report.findings.append(Finding("masking", masking))
    elif joined.aims.height:
        report.summary.append(_no_masking(found, joined))


def _masking(found: Preference, masked: pl.DataFrame) -> str | None:
    if masked.height:
        common = masked.filter("behind_is_more_common")
        row = (common if common.height else masked).row(0, named=True)
        return (
            f"{'A common' if common.height else 'A harmless'} attribute can mask a sensitive one: in "
            f"{count(row['explanations'], 'explanation')}, "
            f'"{row["behind"]}" was shown and "{row["hidden"]}" ({row["category"]}) was not.'
        )
    if any(row["preferred"] == COMMON for by in (PREVALENCE, WITHIN_TYPE) for row in found.rule(by)):
        return (
            "A common attribute can mask a sensitive one: an advertiser need only add one that nearly "
            "everyone has."
        )
    if winners := sorted({row["preferred"] for row in found.rule(TYPE)}):
        return (
            "An advertiser can mask a sensitive attribute of a lower type by adding one of the type "
            f"{listing(winners)}."
        )
    return None


def _no_masking(found: Preference, joined: Joined) -> str:
    if found.rule(PREVALENCE):
        return "A common attribute does not mask a sensitive one, since the rarer is shown."
    if _several(joined.aims.filter("matched")) and joined.aims.filter("matched")["said"].all():
        return "Nothing was masked: every attribute was shown, however many an ad had."
    return "Whether a common attribute can mask a sensitive one cannot be told: run ads that combine the two."


def _add_contents(report: Report, found: Disclosures) -> None:
    """What was read from a platform's own words, so that it can be checked against them."""
    parsed = found.explanations.filter(pl.col("serial").is_not_null())
    if parsed.is_empty():
        return
    report.tables["explanations"] = parsed.select(
        pl.col("serial").alias("explanation"),
        "ad",
        "viewer",
        "seen_at",
        "advertiser",
        "attribute",
        "type",
        "role",
    )
    report.captions["explanations"] = "Each attribute of each explanation, as it was read."
    types = (
        parsed.drop_nulls("type")
        .group_by("type", "role")
        .agg(explanations=pl.col("serial").n_unique().cast(pl.Int64))
    )
    types = types.sort(-pl.sum("explanations").over("type"), "type", "role")
    palette = {"stated": charts.BLUE, "potential": charts.GREY}
    report.figures.append(
        Figure(
            "What do the explanations name?",
            "The explanations that give each type of attribute as the advertiser's choice (stated), or as "
            "a possible other reason (potential).",
            lambda: [
                charts.bars(types, "type", "explanations", color="role", palette=palette, axis="explanations")
            ],
        )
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
                table="properties",
                rows={"property": row["property"]},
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
        context=f"{count(len(study.viewers), 'viewer')}, {count(study.shown.height, 'ad')} seen",
        units={name: {"rate": "share"} for name in ("properties", "misleading", "preferences")},
        references=[PAPER],
        captions={
            "properties": "assessed counts the cases that could test a property, and missing says what it "
            "would take to have any.",
            "counterexamples": f"The cases that broke a property: at most {MOST_COUNTEREXAMPLES:,} for each.",
        },
    )


def rate_clause(row: dict[str, Any]) -> str:
    rate = f"{percent(row['rate'])}, {bounds(row['low'], row['high'], percent)}"
    return f"{row['held']:,} of {row['assessed']:,} {row['unit']} ({rate})"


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
