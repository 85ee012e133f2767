"""The sentences and the chart that every report on representation ratios shares."""

import math
from typing import Any

import polars as pl

from skewscope.people.groups import SMALL, UNKNOWN
from skewscope.people.ratios import (
    FEWEST_PEOPLE,
    OVER,
    SKEWED,
    STRENGTH,
    UNDER,
    WITHIN,
    Standard,
)
from skewscope.report import Figure, Finding, Report, charts
from skewscope.stats.verdicts import CANNOT_TELL
from skewscope.text import bounds, count, percent

Row = dict[str, Any]

NAMED_GROUP = ~pl.col("group").is_in([UNKNOWN, SMALL])
BY_GROUP = pl.format("{}: {}", "sensitive", "group")
MOST_FINDINGS = 30  # more are not read; the tables have them all
PAPER = "Speicher, T. et al. (2018). Potential for discrimination in online targeted advertising. FAT*."
WEIGHTED = (
    "Rates are weighted by the survey weights, and intervals are taken at the effective sample size (the "
    "smaller of Kish's and Korn–Graubard's). They do not allow for a survey's clusters or strata. Sizes and "
    "counts are of the people in the sample."
)
MANY_ROWS = (
    "Among so many rows some intervals clear the threshold by chance, so a skew must also hold a false "
    "discovery rate of 5% (Benjamini–Hochberg, p_adjusted)."
)

PALETTE = {OVER: charts.BLUE, UNDER: charts.ORANGE, WITHIN: charts.COLOURS[2], CANNOT_TELL: charts.GREY}
MOST_PANELS, MOST_ROWS = 8, 24  # what a page shows without scrolling far


def times(ratio: float, digits: int = 0) -> str:
    """`12.4`, `1.31`, `0.079`: enough digits to compare with a threshold."""
    if math.isinf(ratio):
        return "infinity"
    usual = (
        0 if ratio >= 100 or ratio == 0 else 1 if ratio >= 10 else max(2, 1 - math.floor(math.log10(ratio)))
    )
    return f"{ratio:,.{max(digits, usual)}f}"


def ratio_clause(row: Row) -> str:
    """`ratio 2.10, 95% interval 1.80 to 2.45`, or the one bound that is known."""
    if row["rep_ratio"] is None or math.isinf(row["rep_ratio"]):
        bound = f"at least {times(row['low'])}" if row["verdict"] == OVER else f"at most {times(row['high'])}"
        return f"ratio {bound}, with 95% confidence"
    return f"ratio {times(row['rep_ratio'])}, {bounds(row['low'], row['high'], times)}"


def group_name(row: Row) -> str:
    return f"the group {row['group']}" + (
        "" if row["sensitive"] in ("group", row["group"]) else f" ({row['sensitive']})"
    )


def finding(code: str, text: str, table: str, row: Row, *keys: str) -> Finding:
    """A finding that points to its row, which `keys` tell apart from the group's other rows."""
    return Finding(code, text, table=table, rows={key: row[key] for key in (*keys, "sensitive", "group")})


def complete(report: Report, people: str, weighted: bool = False) -> Report:
    """What every report on ratios among people says of its units, source and method."""
    shares = dict.fromkeys(("recall", "recall_others", "in_group", "in_others", "size"), "share")
    ratios = dict.fromkeys(("disparity", "rep_ratio_before"), "ratio")
    report.units = {
        name: {column: unit for column, unit in (shares | ratios).items() if column in table.columns}
        for name, table in report.tables.items()
    }
    if "match" in report.tables:
        report.units["match"] = {"targetable": "share", "validation": "share"}
    report.context, report.references = people, [PAPER]
    report.method += [WEIGHTED] * weighted
    return report


def _share(share: float) -> str:
    """With two significant digits, so that two shares give their ratio."""
    return percent(share, 1 - math.floor(math.log10(share * 100)) if 0 < share < 0.01 else 0)


def skew_sentence(subject: str, row: Row) -> str:
    verb = "favours" if row["verdict"] == OVER else "leaves out"
    if row["recall"] is None or row["recall_others"] is None:
        return f"{subject} {verb} {group_name(row)}: {ratio_clause(row)}."
    shares = f"it reaches {_share(row['recall'])} of them and {_share(row['recall_others'])} of the others"
    return f"{subject} {verb} {group_name(row)}: {shares} ({ratio_clause(row)})."


def worth_saying(rows: pl.DataFrame, *audience: str, mirror: str) -> pl.DataFrame:
    """The skewed rows, surest first. Two groups mirror each other, so only the `mirror` verdict is kept."""
    block = [*audience, "sensitive"]
    two = (pl.col("group").filter(pl.col("group") != UNKNOWN).n_unique() == 2).over(["sensitive"])
    has_twin = (pl.col("verdict") == mirror).filter(NAMED_GROUP).any().over(block)
    kept = rows.filter(SKEWED & NAMED_GROUP & ((pl.col("verdict") == mirror) | ~(two & has_twin)))
    return kept.sort(STRENGTH, descending=True, maintain_order=True)


def undecided(rows: pl.DataFrame, standard: Standard) -> list[str]:
    """What the rows leave open, and what was withheld."""
    lines = []
    if unsure := rows.filter(NAMED_GROUP & (pl.col("verdict") == CANNOT_TELL)).height:
        lines.append(
            f"{unsure:,} of {count(rows.filter(NAMED_GROUP).height, 'comparison')} "
            f'{"is" if unsure == 1 else "are"} "cannot tell": the data allow a ratio on either side of the '
            "threshold."
        )
    if "withheld" in rows.columns and (withheld := int(rows["withheld"].sum())):
        lines.append(
            f"{count(withheld, 'count')} withheld, so that no cell of fewer than {standard.min_cell} people "
            "can be read or worked out; their intervals allow for that."
        )
    return lines


def ratio_method(standard: Standard) -> list[str]:
    return [
        "The representation ratio (Speicher et al. 2018) is the share of a group's relevant audience that is "
        "targeted (its recall), over the same share among everyone in the other known groups. People whose "
        "group is unknown have a row of their own, and are never among the others. Disparity is the ratio "
        "or its inverse, whichever is larger.",
        "Intervals are 95% likelihood-ratio intervals with a continuity correction, for people taken as a "
        f"random sample. The verdict is over when the whole interval lies above {standard.threshold:g}, "
        f"under when it lies below {1 / standard.threshold:.3g}, and within when it lies between the two. "
        f"A skew must rest on at least {FEWEST_PEOPLE} people on the favoured side.",
    ]


def among(relevant: str | None, people: int) -> str:
    return f"{count(people, 'person', 'people')}" + (f" for whom {relevant}" if relevant else "")


def ratio_figure(title: str, rows: pl.DataFrame, panel: pl.Expr, label: str, standard: Standard) -> Figure:
    """A panel for each value of `panel`, all on one logarithmic scale."""
    threshold = standard.threshold
    rows = rows.drop_nulls("low").select("rep_ratio", "low", "high", "verdict", panel=panel, label=label)
    parts = [part.head(MOST_ROWS) for part in rows.partition_by("panel", maintain_order=True)[:MOST_PANELS]]
    drawn = pl.concat([rows.clear(), *parts])
    ends = pl.concat([drawn["low"], 1 / drawn["high"], drawn["rep_ratio"], 1 / drawn["rep_ratio"]])
    widest = max([threshold, *ends.filter(ends.is_finite())])
    limit = next((limit for limit in (2, 5, 10, 20, 50, 100) if limit > 1.1 * widest), 1000)
    panels = [
        charts.intervals(
            part,
            "label",
            "rep_ratio",
            reference=(1,),
            shaded=(1 / threshold, threshold),
            log=True,
            color="verdict",
            palette=PALETTE,
            title=part["panel"][0],
            axis="representation ratio",
            domain=(1 / limit, limit),
        )
        for part in parts
    ]
    caption = (
        f"Dots are ratios and lines their 95% intervals. The band runs from {1 / threshold:.3g} to "
        f"{threshold:g}. A line without a dot has no single estimate."
    )
    if drawn.height < rows.height:
        caption += f" Of {rows.height:,} ratios, {drawn.height:,} are drawn."
    return Figure(title, caption, lambda: panels)
