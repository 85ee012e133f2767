"""The report on one audience, from people or from counts."""

from itertools import repeat

import numpy as np
import polars as pl

from skewscope.ads._audience.matching import match, match_table
from skewscope.people.contacts import contacts_of
from skewscope.people.groups import Grouping
from skewscope.people.matrix import first_alike
from skewscope.people.people import People
from skewscope.people.ratios import SKEWED, UNDER, Standard, count_rows, disclose, judge
from skewscope.people.report import (
    MANY_ROWS,
    MOST_FINDINGS,
    Row,
    among,
    finding,
    ratio_figure,
    ratio_method,
    skew_sentence,
    undecided,
    worth_saying,
)
from skewscope.report import Finding, Report
from skewscope.stats.arrays import Bools
from skewscope.tables.read import Table
from skewscope.text import bounds, count, listing, percent

TITLE = "Whom does this audience favour?"
FIGURE = "How much likelier is each group to be targeted?"
MANY_GROUPS = 20  # from here on, one interval in the table is expected to miss by chance
CAPTION = "Each group's share that is targeted, against that of the other known groups."


def report_target(
    members: Bools,
    groupings: list[Grouping],
    relevant: str | None,
    standard: Standard,
    *,
    total_known: bool = False,
) -> Report:
    shown, total = disclose([members], groupings, standard.min_cell, total_known=total_known)
    rows = pl.concat(map(count_rows, shown, groupings, repeat(standard))).drop("at", "assured")
    rows = judge(rows, standard.threshold, corrected=rows.height > MANY_GROUPS)
    size, fewest, most = int(groupings[0].sizes.sum()), int(total.low[0]), int(total.high[0])
    holds = f"{most:,} ({percent(most / size)})" if fewest == most else f"{fewest:,} to {most:,}"
    if groupings[0].weights is not None:
        holds = holds.partition(" (")[0]  # the share of the sample is not that of the population
    skewed = worth_saying(rows, mirror=UNDER)
    return Report(
        TITLE,
        {"audience": rows},
        [_finding("The audience", row) for row in skewed.head(MOST_FINDINGS).iter_rows(named=True)],
        summary=[
            f"The audience holds {holds} of the {among(relevant, size)}.",
            *_no_skew(skewed, standard),
            *undecided(rows, standard),
        ],
        figures=[ratio_figure(FIGURE, rows, pl.col("sensitive"), "group", standard)],
        method=ratio_method(standard) + [MANY_ROWS] * (rows.height > MANY_GROUPS),
        captions={"audience": CAPTION},
    )


def report_list(
    people: People,
    listed: Table,
    *,
    narrowed: Bools,
    groupings: list[Grouping],
    relevant: str | None,
    calling_code: str | None,
    standard: Standard,
) -> Report:
    """`narrowed` are the people whom the rest of the targeting lets through."""
    records = contacts_of(listed)
    matches = match(records, contacts_of(people.table), calling_code)
    members = np.zeros(len(people), np.bool_)
    members[matches.person[matches.person >= 0]] = True
    report = report_target(members & narrowed, groupings, relevant, standard, total_known=True)
    # Someone who is on the list twice is one record.
    same = first_alike(*(column for columns in records.fields.values() for column in columns))
    _, first = np.unique(np.where(matches.person < 0, -1 - same, matches.person), return_index=True)
    everyone = people.groupings(
        [grouping.sensitive for grouping in groupings if not grouping.joint],
        people.relevant(None),
        False,
        standard.min_cell,
    )
    shown, _ = disclose([members], everyone, standard.min_cell, total_known=True)
    tables = [report.tables["audience"], *map(count_rows, shown, everyone, repeat(standard))]
    withheld = {row for rows in tables for row in rows.filter("withheld")["sensitive", "group"].iter_rows()}
    table = report.tables["match"] = match_table(
        listed, first, matches.person[first], everyone, withheld, standard.min_cell
    )
    report.captions["match"] = (
        "targetable: the share of listed records that match a person. "
        "validation: the share of those matches who are in the group."
    )
    if (whole := table.row(0, named=True))["targetable"] is not None:
        keys = listing(
            f"{number:,} by {name}" if number >= standard.min_cell else f"a few by {name}"
            for name, number in matches.by_key.items()
            if number
        )
        report.summary.insert(
            0,
            f"{percent(whole['targetable'])} of the list's {count(whole['listed'], 'record')} are "
            f"targetable ({bounds(whole['targetable_low'], whole['targetable_high'], percent)})"
            f"{keys and ': '}{keys}.",
        )
    if not members.any():
        report.warnings.append(
            "No record matches anyone. If the list is hashed, check that it is unsalted SHA-256; "
            "if its phone numbers lack a country, give --calling-code."
        )
    if matches.ambiguous:
        report.warnings.append(
            f"{count(matches.ambiguous, 'record')} fit several people, and were left unmatched."
        )
    report.method.append(
        "Records are matched on e-mail, then phone, then first name, last name and postcode together, in the "
        "normalised forms of Meta and of Google, plain or as SHA-256. A record that fits several people "
        "matches none."
    )
    return report


def report_estimates(rows: pl.DataFrame, assumed: str, standard: Standard) -> Report:
    several = rows.select("rule", "relevant").n_unique()
    skewed = worth_saying(
        rows.filter(pl.col("group") != "not " + pl.col("sensitive")), "rule", "relevant", mirror=UNDER
    )
    findings = []
    for row in skewed.head(MOST_FINDINGS).iter_rows(named=True):
        subject = "The audience" if row["rule"] == "the audience" else f"Targeting {row['rule']}"
        findings.append(
            _finding(subject + ("" if row["relevant"] == "everyone" else f", where {row['relevant']},"), row)
        )
    summary = [f"{count(several, 'audience')}, from counts that are taken to be {assumed}."]
    if several > 1:
        summary.append(
            f"{count(rows.filter(SKEWED).select('rule', 'relevant').n_unique(), 'audience')} with a skew."
        )
    order = pl.concat([skewed, rows]).select("rule", "relevant").unique(maintain_order=True)
    panel = pl.concat_str(
        "rule", pl.col("relevant").replace("everyone", None), separator=" | ", ignore_nulls=True
    )
    panel = panel if several > 1 else pl.col("sensitive")
    drawn = order.join(rows, on=["rule", "relevant"], maintain_order="left_right")
    return Report(
        TITLE,
        {"audience": rows},
        findings,
        summary=[*summary, *_no_skew(skewed, standard), *undecided(rows, standard)],
        figures=[ratio_figure(FIGURE, drawn, panel, "group", standard)],
        method=[
            *ratio_method(standard),
            "Each count stands for a range, and the interval holds wherever in their ranges the counts "
            "lie. Among several audiences, a skew must also hold a false discovery rate of 5% (p_adjusted).",
        ],
        captions={"audience": CAPTION},
    )


def _finding(subject: str, row: Row) -> Finding:
    keys = [key for key in ("rule", "relevant") if key in row]
    return finding(f"audience_{row['verdict']}", skew_sentence(subject, row), "audience", row, *keys)


def _no_skew(skewed: pl.DataFrame, standard: Standard) -> list[str]:
    return (
        [] if skewed.height else [f"No group is shown to be beyond the threshold of {standard.threshold:g}."]
    )
