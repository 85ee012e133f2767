"""The sentences of `feed compare`."""

import math
from collections.abc import Iterator

import polars as pl

from skewscope.feed._compare import charts
from skewscope.feed._compare.comparison import STEEPER
from skewscope.feed._compare.contrasts import MORE, TOO_FEW
from skewscope.feed._measure import report as shared
from skewscope.feed._measure.charts import estimates_figure
from skewscope.feed._measure.estimates import SHARE
from skewscope.feed._measure.measuring import Result
from skewscope.feed._measure.report import Digits, Row, at_deepest, caveat, sentence, units_named
from skewscope.feed._measure.rows import depth_name
from skewscope.feed._measure.units import ACCOUNT
from skewscope.report import Figure, Finding, Report
from skewscope.stats.permutation import smallest_p
from skewscope.stats.verdicts import NO_MATERIAL_DIFFERENCE, significant
from skewscope.text import interval, listing

FEWEST = next(size for size in range(1, 9) if significant(smallest_p(size, size)))
FEWEST_PAIRS = next(size for size in range(1, 9) if significant(2 * 0.5**size))
CAPTIONS = shared.CAPTIONS | {
    "overall": "One test of whether the groups differ at all, at any depth.",
    "differences": "Each group's figure, and A minus B and A over B. `p` is before the correction.",
    "aa_check": "Each group against itself, in random halves: how large a difference chance gives.",
    "overlap": "Rank-biased overlap of the posts in simultaneous snapshots: 1 is the same feed, 0 no post in common.",
}


def build_report(result: Result, by: str | None, margin: float | None) -> Report:
    design, tables = result.design, result.tables
    periods, deepest = design.groups == ["before", "after"], at_deepest(tables["differences"], design)
    drawn = f"With 95% intervals, and the {design.noun} as the unit. The clearest are drawn."
    report = Report(
        "Did the feeds change?" if periods else f"Did {listing(design.groups)} get different feeds?",
        findings=list(_findings(result, by)),
        summary=[*_summary(result, by, margin), *shared.slope_summary(result, rows=2), shared.claim(design)],
        warnings=list(_limits(result, by)),
        figures=[Figure("Differences", drawn, lambda: charts.differences(deepest, design, margin))],
        method=_method(result),
    )
    if "measures" in tables:
        report.figures.append(estimates_figure(at_deepest(tables["measures"], design), design))
    if "overlap" in tables and tables["overlap"]["overlap"].count():
        caption = f"{CAPTIONS['overlap']} Up to {charts.MAPPED} viewers."
        report.figures.append(
            Figure("How alike the feeds are", caption, lambda: charts.overlaps(tables["overlap"]))
        )
    if periods:
        report.warnings.append(
            "What was published changes over time too. To lay a change on a treatment, add a control group with "
            "--groups."
        )
    return shared.completed(report, result, CAPTIONS)


def _difference(row: Row, result: Result, by: str | None) -> str:
    digits = Digits.of(row, row["share_a"], row["share_b"], row["difference"])
    a, b = (digits.plain(row[name]) for name in ("share_a", "share_b"))
    is_of = not row["listed"] or any(
        row["of"].startswith(f"{text}=") for text in result.design.rows.question.of
    )
    name = row["of"] if is_of or (by or "").lower() == "source" else f'{by} "{row["of"]}"'
    text = shared.level(row, name, a, result.design)
    if result.design.groups == ["before", "after"]:
        text += f" before the split and {b} after it: "
    elif "before_a" in row:
        text += (
            f" for {row['a']}, after {digits.plain(row['before_a'])} before the split, and {b} for {row['b']}, after "
            f"{digits.plain(row['before_b'])}: the changes differ by "
        )
    else:
        text += f" for {row['a']} and {b} for {row['b']}: "
    text += f"{digits.change(row['difference'])} ({digits.bounds(row, signed=True)})"
    if 0 < row["ratio"] < math.inf and row["freedom"]:
        bounds = (_times(row[end], row) for end in ("ratio_low", "ratio_high"))
        text += f", or {_times(row['ratio'], row)} times as much ({interval(*bounds)})"
    text += caveat(result, row["of"])
    if "raw_a" in row:
        text += f"; the labels alone give {digits.plain(row['raw_a'])} and {digits.plain(row['raw_b'])}"
    return sentence(text)


def _times(ratio: float, row: Row) -> str:
    narrow = row["ratio_high"] - row["ratio_low"] < 0.1
    return (
        "no bound"
        if math.isinf(ratio)
        else f"{ratio:.3f}"
        if narrow
        else f"{ratio:.2f}"
        if ratio < 10
        else f"{ratio:.0f}"
    )


def _findings(result: Result, by: str | None) -> Iterator[Finding]:
    table, (overall,) = result.tables["differences"], result.tables["overall"].to_dicts()
    clearest = -pl.min_horizontal(pl.col("low", "high").abs())
    # What was named is told at its deepest K, and each value of a list where it is clearest.
    order = ~pl.col("primary"), pl.when("listed").then(clearest).otherwise(-pl.col("k")), "of", "k"
    told = table.filter(pl.col("verdict").is_in(MORE)).sort(*order, maintain_order=True)
    for row in told.unique(["of", "cell", "a", "b"], keep="first", maintain_order=True).to_dicts():
        text = _difference(row, result, by) + " This was not the named outcome." * (not row["primary"])
        yield Finding("difference", text, table="differences", rows={"value": row["of"]})
    gaps = (
        result.tables["drift"].filter(pl.col("verdict").is_in(STEEPER))
        if "drift" in result.tables
        else table.clear()
    )
    for row in gaps.to_dicts():
        text = sentence(shared.slope(row, result.design, gap=True) + caveat(result, row["of"]))
        yield Finding("drift", text, table="drift", rows={"of": row["of"]})
    many = table.filter("primary")["listed"].any() or len(result.design.groups) > 2
    equal = (table["verdict"] == NO_MATERIAL_DIFFERENCE).all()
    if many and significant(overall["p"]) and told.is_empty() and gaps.is_empty() and not equal:
        text = f"The feeds differ (p = {overall['p']:.2g}), though no single difference stands out. The largest: "
        yield Finding(
            "feeds_differ", text + "".join(_difference(row, result, by) for row in _largest(result, 1))
        )


def _largest(result: Result, most: int) -> list[Row]:
    rows = at_deepest(result.tables["differences"], result.design).filter(
        "primary", pl.col("difference").is_finite()
    )
    return (
        rows.sort(-pl.col("difference").abs() * (pl.col("listed") | (pl.len() > most)), maintain_order=True)
        .head(most)
        .to_dicts()
    )


def _summary(result: Result, by: str | None, margin: float | None) -> Iterator[str]:
    design, (overall,) = result.design, result.tables["overall"].to_dicts()
    table = result.tables["differences"].filter("primary")
    subject = listing(design.rows.question.of) or by
    sizes = [units_named(overall[name], design) for name in ("units_a", "units_b")]
    if overall["b"] is None:
        sides = f"{overall['a']} have at least {units_named(min(overall['units_a'], overall['units_b']), design)} each"
    else:
        sides = f"Side A is {overall['a']} ({sizes[0]}) and side B is {overall['b']} ({sizes[1]})"
    if (table["verdict"] == NO_MATERIAL_DIFFERENCE).all():
        within = f"{100 * (margin or 0):g} points" if (table["kind"] == SHARE).all() else f"{margin:g}"
        verdict = f"show no material difference: every interval lies within ±{within}"
    elif significant(overall["p"]):
        verdict = f"differ (p = {overall['p']:.2g})"
    else:
        verdict = f"cannot be told apart, which does not show that they are the same (p = {overall['p']:.2g})"
    yield f"{sides}{', in pairs' * overall['paired']}. By {subject}, their feeds {verdict}."
    listed = table["listed"].any()
    for row in _largest(result, 1 if listed else 2):
        if row["verdict"] not in MORE and not (listed and significant(overall["p"])):
            yield "The largest difference: " * listed + _difference(row, result, by)
    for row in result.tables["aa_check"].head(2).to_dicts() if "aa_check" in result.tables and listed else ():
        gap = Digits.of(row | {"low": 0, "high": 0}, row["largest_difference"]).change(
            row["largest_difference"]
        )
        yield f"Two random halves of {row['group']} differ by up to {gap.lstrip('+')} in {depth_name(row['k'])}."


def _limits(result: Result, by: str | None) -> Iterator[str]:
    design, (overall,) = result.design, result.tables["overall"].to_dicts()
    few = at_deepest(result.tables["differences"], design).filter("primary")
    if (
        few.is_empty()
        or not (few["cause"] == TOO_FEW).fill_null(False).any()
        or few["verdict"].is_in(MORE).any()
    ):
        return
    a, b, noun = overall["units_a"], overall["units_b"], "viewer" if design.noun == ACCOUNT else "unit"
    needs = f"{FEWEST_PAIRS} pairs" if overall["paired"] else f"{FEWEST} {noun}s a side"
    yield (
        f"{units_named(a, design)} against {b} are too few: the differences are measured, but cannot be told from "
        f"chance however large they are. It takes at least {needs}, and more for several groups; `feed plan` says "
        "how many a given effect needs."
    )
    if (excluding := few.filter(~pl.col("listed"), (pl.col("low") > 0) | (pl.col("high") < 0))).height:
        yield (
            "The interval excludes 0 only if the units' figures are normally distributed, which so few cannot show. "
            f"Without that assumption, p is {min(excluding['p']):.3g}."
        )


def _method(result: Result) -> list[str]:
    design, (overall,) = result.design, result.tables["overall"].to_dicts()
    intervals = (
        "Groups are compared within pairs or blocks by least squares, which for pairs is the paired t interval"
        if overall["paired"]
        else "A difference has Welch's interval"
    )
    lines = [
        f"{intervals}, and a ratio has Fieller's. Where a share is rare or skewed, Korn and Graubard's bounds for each "
        "group are combined instead (MOVER)."
    ]
    if any(outcome.is_floored for outcome in result.outcomes) and not overall["paired"]:
        lines[0] += (
            " For the values of --by, a unit's variance is at least what counting its slots as independent draws "
            "would give, which widens the intervals where viewers get much the same feed."
        )
    if design.nuisance is not None:
        levels = "account's" if design.groups == ["before", "after"] else "shared value's"
        lines[0] += (
            f" Each {levels} own mean is taken out first, so that a unit that misses one is not moved by that."
        )
    if result.correction:
        return [
            *lines,
            "p-values are those of the intervals, with Holm's correction, and never below what a permutation "
            "test could give.",
        ]
    return [
        *lines,
        f"The units are dealt to the groups{' within their pairs or blocks' * overall['paired']} "
        f"{'in every possible way' if overall['exact'] else 'many times at random'}. p-values are corrected over all "
        f"values and depths by Westfall and Young's step-down{', and for the pairs of groups' * (overall['b'] is None)}, "
        "and are never below the overall test's, so the chance of any false finding is at most 5%.",
    ]
