"""The report of a scan for proxies."""

import numpy as np
import polars as pl

from skewscope.ads._proxies.scan import POOL, Scan, allowed_rows, ban_table
from skewscope.people.ratios import OVER, SKEWED
from skewscope.people.report import (
    BY_GROUP,
    MANY_ROWS,
    MOST_FINDINGS,
    NAMED_GROUP,
    among,
    finding,
    group_name,
    ratio_clause,
    ratio_figure,
    ratio_method,
    skew_sentence,
    undecided,
)
from skewscope.report import Finding, Report
from skewscope.stats.arrays import Bools
from skewscope.text import count, percent


def report_proxies(scan: Scan, allowed: Bools, relevant: str | None) -> Report:
    menus = [allowed] if allowed.all() else [allowed, np.ones_like(allowed)]
    if scan.plan.depth == 1:
        singles = scan.singles()
        found = [scan.judged(allowed_rows(singles, menu)).drop("at") for menu in menus]
    else:
        found = scan.searched(*menus)
    best = [scan.best(rows) for rows in found]
    rows, strongest = found[0].drop("assured"), best[0].drop("assured")
    subject = "Targeting" if allowed.all() else "Despite the ban, targeting"
    report = Report(
        "Which attributes stand in for a group?",
        {"proxies": rows, "strongest": strongest},
        [
            finding(
                f"proxy_{row['aim']}",
                skew_sentence(f"{subject} {row['rule']}", row),
                "strongest",
                row,
                "rule",
            )
            for row in _headlines(strongest, scan).iter_rows(named=True)
        ],
        summary=[
            *_summary(scan, rows, allowed, relevant),
            *scan.attributes.notes,
            *undecided(rows, scan.standard),
        ],
        method=[*ratio_method(scan.standard), _method(scan)],
        captions={
            "proxies": "Every attribute, for every group."
            if scan.plan.depth == 1
            else "The chosen rules, measured on the half of the people that played no part in choosing them.",
            "strongest": f"The surest skews among the rules that reach {percent(scan.plan.min_recall)} of "
            "those they aim at.",
        },
    )
    if strongest.height:
        drawn = strongest.sort(
            pl.int_range(pl.len()).min().over("sensitive", "group"), "low", descending=[False, True]
        )
        title = "The most inclusive and exclusive rules"
        report.figures.append(ratio_figure(title, drawn, BY_GROUP, "rule", scan.standard))
    if len(best) > 1:
        ban = report.tables["ban"] = ban_table(best[1], best[0])
        report.captions["ban"] = "The strongest rule before the ban, and the strongest that the ban leaves."
        report.summary.insert(
            1,
            f"With {count((~allowed).sum(), 'attribute')} banned, {ban['rule'].count():,} of the "
            f"{count(ban.height, 'way')} to include or exclude a group "
            f"{'is' if ban['rule'].count() == 1 else 'are'} still open.",
        )
    return report


def add_chains(report: Report, chains: pl.DataFrame, given: bool) -> None:
    report.tables["chains"] = chains
    report.captions["chains"] = "The shortest chains of suggestions from a neutral attribute to a skewed one."
    report.findings += [
        Finding(
            "suggestion_chain",
            f"{count(row['steps'], 'suggestion')} {'leads' if row['steps'] == 1 else 'lead'} to an "
            f"audience that {'favours' if row['verdict'] == OVER else 'leaves out'} "
            f"{group_name(row)}: {row['chain']} ({ratio_clause(row)}).",
            table="chains",
            rows={"chain": row["chain"], "group": row["group"]},
        )
        for row in chains.unique(["sensitive", "group"], keep="first", maintain_order=True)
        .unique("chain", keep="first", maintain_order=True)
        .head(MOST_FINDINGS)
        .iter_rows(named=True)
    ]
    if chains.is_empty():
        report.summary.append("No chain of suggestions leads from a neutral attribute to a skewed one.")
    if not given:
        report.method.append(
            "Suggestions are a stand-in for the platform's: each attribute suggests the five that are most "
            f"correlated with it, among at most {POOL:,} of the most common and most skewed."
        )


def _headlines(strongest: pl.DataFrame, scan: Scan) -> pl.DataFrame:
    """The best rule for each group and aim. Of two groups, to exclude one is to include the other."""
    pairs = [grouping.sensitive for grouping in scan.groupings if grouping.known.sum() == 2]
    mirrored = (
        pl.col("sensitive").is_in(pairs)
        & (pl.col("verdict") != OVER)
        & (pl.col("verdict") == OVER).any().over("sensitive", "rule")
    )
    return (
        strongest.filter(~mirrored)
        .unique(["sensitive", "group", "aim"], keep="first", maintain_order=True)
        .head(MOST_FINDINGS)
    )


def _summary(scan: Scan, rows: pl.DataFrame, allowed: Bools, relevant: str | None) -> list[str]:
    people = among(relevant, int(scan.groupings[0].sizes.sum()))
    attributes, skewed = (
        count(allowed.sum(), "attribute"),
        rows.filter(SKEWED & NAMED_GROUP)["rule"].n_unique(),
    )
    if scan.plan.depth == 1:
        return [f"Of {attributes}, {skewed:,} favour or leave out some group among the {people}."]
    lines = [
        f"Rules of up to {scan.plan.depth} of {attributes} were chosen on half of the {people}. On the "
        f"other half, {skewed:,} of those {count(rows['rule'].n_unique(), 'rule')} favour or leave out "
        "their group."
    ]
    if allowed.sum() > POOL:
        lines.append(
            f"The {POOL:,} most common and most skewed attributes of the choosing half were combined."
        )
    return lines


def _method(scan: Scan) -> str:
    if scan.plan.depth == 1:
        return MANY_ROWS
    return (
        "Every pair of attributes was tried with AND, OR and NOT"
        + (", and the best pairs with every third attribute" if scan.plan.depth == 3 else "")
        + ", on a random half of each group. A longer rule had to beat its parts. The winner of so many "
        f"tries is inflated, so every number here comes from the other half. {MANY_ROWS}"
    )
