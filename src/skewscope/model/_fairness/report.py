"""The sentences and charts of `model fairness`."""

from typing import Any

import polars as pl

from skewscope.model._fairness.comparison import DIFFERS, HIGHER, LOWER, REFERENCE
from skewscope.model._fairness.people import Judged
from skewscope.model.groups import (
    BASE,
    CALIBRATION,
    FALSE_NEGATIVE,
    FALSE_POSITIVE,
    ODDS,
    PRECISION,
    SELECTION,
)
from skewscope.people.groups import SMALL
from skewscope.people.ratios import Standard
from skewscope.people.report import MOST_FINDINGS, MOST_ROWS, WEIGHTED, times
from skewscope.report import Figure, Finding, Report, charts
from skewscope.stats.verdicts import CANNOT_TELL, NO_MATERIAL_DIFFERENCE
from skewscope.text import bounds, count, percent, points

Row = dict[str, Any]
MOST_CURVES = 6  # more lines cannot be told apart
TERMS = {
    SELECTION: "the share of a group that gets the decision yes.",
    FALSE_POSITIVE: "of those whose true outcome is no, the share that gets the decision yes.",
    FALSE_NEGATIVE: "of those whose true outcome is yes, the share that gets the decision no.",
    PRECISION: "of those who get the decision yes, the share whose true outcome is yes.",
    BASE: "the share of a group whose true outcome is yes, whatever was decided.",
    ODDS: "the larger of a group's two gaps to the reference, in false positives and in false negatives.",
    CALIBRATION: "a group's rate of the true outcome, against the reference group's at the same scores.",
    "four-fifths rule": "a selection rate under 80% of another group's is evidence of adverse impact in US law.",
}
CAPTIONS = {
    "fairness": "Each rate against the reference group's. size counts the group, and cases the people whom "
    "the rate is taken among. low and high bound the difference.",
    "subgroups": "For each measure, the subgroup with the widest gap on one half of the people, measured on "
    "the other half.",
    "calibration": "The rate of the true outcome in bands of scores; score is a band's mean.",
}
_RATES = dict.fromkeys(("rate", "reference_rate"), "share") | {"difference": "points"}
UNITS = {
    "fairness": _RATES,
    "subgroups": _RATES | {"overall_difference": "points"},
    "calibration": {"rate": "share"},
}
REFERENCES = [
    "Hardt, M., Price, E. and Srebro, N. (2016). Equality of opportunity in supervised learning. NeurIPS.",
    "Chouldechova, A. (2017). Fair prediction with disparate impact. Big Data 5(2).",
    "Newcombe, R. G. (1998). Interval estimation for the difference between independent proportions. "
    "Statistics in Medicine 17(8).",
]


def build_report(
    people: Judged, tables: dict[str, pl.DataFrame], standard: Standard, margin: float, *, searched: bool
) -> Report:
    rows, reference = tables["fairness"], people.names[people.reference]
    compared = rows.filter(pl.col("verdict") != REFERENCE, ~pl.col("measure").is_in([BASE, ODDS]))
    # Errors come before selection, since a gap in selection may only follow the base rates.
    gaps = compared.filter(DIFFERS, pl.col("group") != SMALL).sort(
        -pl.max("size").over("group"), pl.col("measure") == SELECTION, maintain_order=True
    )
    findings = [
        _finding("gap", "fairness", row, _gap(row, reference)) for row in gaps.to_dicts()[:MOST_FINDINGS]
    ]
    findings += [
        _finding("subgroup", "subgroups", row, _subgroup(row, reference))
        for row in _worse_than_overall(tables["subgroups"], rows).to_dicts()
    ]
    size = count(int((people.group >= 0).sum()), "person", "people")
    summary = [
        f"{size} in {len(people.names)} groups by {people.by}, each compared with {reference}"
        f"{', with survey weights' * (people.weights is not None)}. {_tally(compared)}",
        *_base_rates(rows, reference),
    ]
    if searched and not any(finding.code == "subgroup" for finding in findings):
        summary.append("The search found no subgroup in which a gap is clearly worse.")
    if withheld := int(compared["withheld"].sum()):
        summary.append(
            f"{count(withheld, 'rate is', 'rates are')} withheld, so that no count of fewer than "
            f"{standard.min_cell} people can be worked out; the intervals allow for that."
        )
    if gaps.height > MOST_FINDINGS:
        summary.append(f"The findings give {MOST_FINDINGS} of the gaps, for the largest groups.")
    figures = [_gap_figure(compared, reference, margin)]
    if (curves := tables.get("calibration")) is not None and curves.height:
        figures.append(_curve_figure(curves))
    return Report(
        "Do the decisions treat groups alike?",
        tables,
        findings,
        summary=summary,
        warnings=people.notes,
        figures=figures,
        method=_method(people, standard, margin, searched, "calibration" in tables),
        captions={name: CAPTIONS[name] for name in tables},
        units={name: dict(UNITS[name]) for name in tables},
        terms=dict(TERMS),
        context=size,
        references=list(REFERENCES),
    )


def _finding(code: str, table: str, row: Row, text: str) -> Finding:
    return Finding(code, text, table=table, rows={"measure": row["measure"], "group": row["group"]})


def _tally(compared: pl.DataFrame) -> str:
    differ, same = compared.filter(DIFFERS).height, compared.filter(verdict=NO_MATERIAL_DIFFERENCE).height
    return (
        f"Of {count(compared.height, 'comparison')}, {count(differ, 'shows', 'show')} a gap and {same} "
        f'{NO_MATERIAL_DIFFERENCE}; {count(compared.height - differ - same, "is", "are")} "{CANNOT_TELL}".'
    )


def _base_rates(rows: pl.DataFrame, reference: str) -> list[str]:
    if not (rows["measure"] == BASE).any():
        return ["Error rates need the true outcomes: give --actual."]
    if (
        differing := rows.filter(DIFFERS, measure=BASE).sort("size", descending=True, nulls_last=True)
    ).is_empty():
        return []
    row = differing.row(0, named=True)
    rates = f" ({_against(row, reference)})" if row["difference"] is not None else ""
    return [
        f"The base rates differ{rates}, so no imperfect model can make precision and both error rates equal "
        "for all groups at once."
    ]


def _against(row: Row, reference: str) -> str:
    rate, other = (percent(row[name], digits=1) for name in ("rate", "reference_rate"))
    return f"{rate} for {row['group']} against {other} for {reference}"


def _gap(row: Row, reference: str) -> str:
    subject = (
        "At equal scores, the rate of the true outcome"
        if row["measure"] == CALIBRATION
        else f"The {row['measure']}"
    )
    interval = bounds(row["low"], row["high"], points, digits=1)
    if row["difference"] is None:
        text = f"{subject} is {row['verdict']} for {row['group']} than for {reference} ({interval} points)."
    else:
        text = f"{subject} is {_against(row, reference)}: {points(row['difference'], digits=1)} points ({interval})."
    if row.get("four_fifths") is None:
        return text
    verdict = {"fails": "fails", "passes": "passes", CANNOT_TELL: "may or may not pass"}[row["four_fifths"]]
    ratio = "The ratio" if row["ratio"] is None else f"The ratio, {times(row['ratio'])}"
    interval = bounds(row["ratio_low"], row["ratio_high"], times)
    return f"{text} {ratio} ({interval}){',' * (row['ratio'] is not None)} {verdict} the four-fifths rule."


def _worse_than_overall(subgroups: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """A subgroup's gap is news where it lies beyond the gap among everyone, or where that shows nothing."""
    overall = rows.select("measure", "group", overall="verdict")
    gap = pl.col("overall_difference")
    beyond = pl.when(verdict=HIGHER).then(pl.col("low") > gap).otherwise(pl.col("high") < gap)
    subgroups = subgroups.join(overall, on=["measure", "group"], maintain_order="left")
    return subgroups.filter(DIFFERS, beyond | (pl.col("verdict") != pl.col("overall")))


def _subgroup(row: Row, reference: str) -> str:
    text = _gap(row, reference)
    overall = row["overall_difference"]
    return f"Where {row['rule']}, {text[0].lower()}{text[1:]}" + (
        "" if overall is None else f" Among everyone the gap is {points(overall, digits=1)}."
    )


def _gap_figure(compared: pl.DataFrame, reference: str, margin: float) -> Figure:
    groups = compared.sort("size", descending=True, nulls_last=True)["group"].unique(maintain_order=True)
    drawn = compared.filter(pl.col("group").is_in(groups.head(MOST_ROWS).implode())).drop_nulls("low")
    caption = (
        f"Dots are gaps and lines their 95% intervals. The band marks {margin * 100:g} points either way. "
        "A line without a dot is a withheld rate."
    ) + f" The {MOST_ROWS} largest of {len(groups)} groups are drawn." * (len(groups) > MOST_ROWS)
    ends = drawn.drop_nulls("difference").select(pl.max_horizontal(-pl.col("low"), "high").max()).item()
    limit = max(ends or 1, 2 * margin)
    panels = [
        charts.estimates(
            part,
            "group",
            "difference",
            unit="points",
            axis=f"gap to {reference}",
            margin=(-margin, margin),
            domain=(-limit, limit),
            words=(HIGHER, LOWER),
            title=part["measure"][0].capitalize(),
        )
        for part in drawn.partition_by("measure", maintain_order=True)
    ]
    return Figure(f"How does each group differ from {reference}?", caption, lambda: panels)


def _curve_figure(curves: pl.DataFrame) -> Figure:
    sizes = curves.group_by("group").agg(pl.sum("size")).sort("size", "group", descending=[True, False])
    drawn = (
        sizes.head(MOST_CURVES)
        .select("group")
        .join(curves.sort("score"), on="group", maintain_order="left_right")
    )
    caption = "Where the lines agree, a score means the same in each group. Bands are 95% intervals."
    if sizes.height > MOST_CURVES:
        caption += f" The {MOST_CURVES} largest of {sizes.height} groups are drawn."
    axes = ("score", "rate of the true outcome")
    chart = charts.lines(drawn, "score", "rate", low="low", high="high", color="group", form="%", axes=axes)
    return Figure("Does a score mean the same in every group?", caption, lambda: [chart])


def _method(people: Judged, standard: Standard, margin: float, searched: bool, scored: bool) -> list[str]:
    lines = [
        "People are taken as an independent sample. Differences of rates have Newcombe's 95% intervals, and "
        "ratios likelihood-ratio intervals. Holm's method corrects all tests together, those of subgroups "
        f"included. No material difference means an interval within {margin * 100:g} points and a ratio within "
        f"{1 / standard.threshold:.3g} to {standard.threshold:g}."
    ]
    if scored:
        lines.append(
            "For calibration, a group's rate of the outcome is compared with the reference group's in the "
            "same narrow bands of scores (indirect standardisation), with a normal interval."
        )
    if searched:
        lines.append(
            "For each measure, the subgroup with the widest gap was chosen on a random half of each group, "
            "among rules on the other columns, and measured on the other half alone."
        )
    return lines + [WEIGHTED] * (people.weights is not None)
