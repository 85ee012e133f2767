"""The sentences of `feed measure`, and those that `feed compare` shares."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from skewscope.feed._measure.charts import drift_figure, estimates_figure
from skewscope.feed._measure.estimates import SHARE, tidy
from skewscope.feed._measure.measuring import ABOVE, BELOW, FALLS, RISES, Result
from skewscope.feed._measure.outcomes import Condition
from skewscope.feed._measure.rows import MUCH_DEEPER, depth_name
from skewscope.feed._measure.sheet import in_study
from skewscope.feed._measure.units import ACCOUNT, Design
from skewscope.report import Finding, Report
from skewscope.report.provenance import digest_frame, start_hashing
from skewscope.study.labelling import read_answers
from skewscope.text import count, interval, listing, percent

Row = dict[str, Any]

LISTED = 4  # estimates in one sentence
CAPTIONS = {
    "measures": "The mean of the units' figures. An empty group is all viewers together, and an empty k all posts.",
    "drift": "The change for each step along the drift: the mean of the units' least-squares slopes.",
    "curve": "The estimate at each step along the drift.",
    "labeller": "The labels against the answers, by slots. Errors that differ between groups fake a difference.",
    "agreement": "How often two coders gave one answer, and Cohen's kappa. Where they differ, their mean counts.",
}
_WEIGHTS = {
    "flat": "",
    "linear": " Position p has the weight K + 1 − p.",
    "log": " Position p has the weight 1 / log2(p + 1).",
    "distinct": " A post counts once for each account, however often it was shown.",
}
_REFERENCES = {
    "MOVER": "Zou and Donner (2008). Construction of confidence limits about effect measures: a general approach. "
    "Statistics in Medicine 27.",
    "regression estimator": "Särndal, Swensson and Wretman (1992). Model Assisted Survey Sampling. Springer.",
}


@dataclass(frozen=True, slots=True)
class Digits:
    """Writes the numbers of one sentence alike, and finely enough that two of them give the third."""

    is_share: bool
    decimals: int

    @classmethod
    def of(cls, row: Row, *values: float | None) -> "Digits":
        scale = 100 if row["kind"] == SHARE else 1
        width = (row["high"] or 0) - (row["low"] or 0)
        sizes = [
            abs(size) * scale for size in (width / 2, *filter(None, values)) if 1e-12 < abs(size) < math.inf
        ]
        decimals = max((1 - math.floor(math.log10(size)) for size in sizes), default=0)
        return cls(scale == 100, min(max(decimals, 0), 3 if scale == 100 else 6))

    def plain(self, value: float) -> str:
        return self.signed(value).removeprefix("+") + "%" * self.is_share

    def signed(self, value: float) -> str:
        text = f"{abs(value) * (100 if self.is_share else 1):,.{self.decimals}f}"
        return ("−" if value < 0 else "+" if value > 0 else "") * bool(text.strip("0.")) + text

    def change(self, value: float) -> str:
        return self.signed(value) + " points" * self.is_share

    def bounds(self, row: Row, *, signed: bool = False) -> str:
        if row.get("freedom") == 0 or not math.isfinite(row["high"] - row["low"]):
            return "with no interval"
        return interval(*map(self.signed if signed else self.plain, (row["low"], row["high"])))


def build_report(result: Result) -> Report:
    design, tables = result.design, result.tables
    deepest = at_deepest(tables["measures"], design).filter(pl.col("units") > 0)
    report = Report(
        _title(result),
        findings=[*_benchmark_findings(result), *_drift_findings(result)],
        summary=[*_headline(result, deepest), *slope_summary(result), claim(design)],
        figures=[estimates_figure(deepest, design)],
        method=[
            "Intervals are Student's over the units, or Korn and Graubard's where a share is rare or skewed. "
            "Slopes and benchmarks are tested by these intervals, with Holm's correction."
        ],
    )
    if "benchmark" in deepest and not deepest["verdict"].is_in([ABOVE, BELOW]).any():
        report.summary.insert(-1, "Cannot tell any of these estimates from its benchmark.")
    return completed(report, result, CAPTIONS)


def _title(result: Result) -> str:
    named = listing(result.design.rows.question.of)
    if all(outcome.is_list for outcome in result.outcomes):
        return f"How were the feeds shared out by {named}?"
    if all(outcome.is_share for outcome in result.outcomes):
        return f"How much of the feeds had {named}?"
    return (
        f"What was the mean {named} in the feeds?"
        if len(result.outcomes) == 1
        else f"What did the feeds show of {named}?"
    )


def completed(report: Report, result: Result, captions: dict[str, str]) -> Report:
    """`report` with its tables, and with all that both commands say of weights, labels and missing values."""
    design, correction, tables = result.design, result.correction, result.tables
    rows, question = design.rows, design.rows.question
    report.tables = {name: tidy(table) if "kind" in table else table for name, table in tables.items()}
    if "curve" in tables:
        report.figures.insert(0, drift_figure(tables["curve"], design))
    weights = _WEIGHTS.get(
        str(question.weighting), f" Position p has the weight {question.persistence:g}^(p − 1)."
    )
    report.method.insert(
        0,
        f"The unit is the {design.noun}. An account's figure is the mean over its impressions that have a value, "
        f"and a group's is the mean over its units.{weights} Ads count like other posts.",
    )
    if correction:
        extra = {"labeller": correction.accuracy, "agreement": correction.agreement}
        report.tables |= {name: table for name, table in extra.items() if table.height}
        report.summary.insert(-1, _accuracy(result))
        report.method.append(
            f"The labels are corrected by the answers for {count(correction.answered, 'post')}, drawn with known "
            "chances, with a regression estimator. The intervals hold the variance of that sample and that between "
            "units."
        )
    labellers = sorted({outcome.labeller for outcome in result.outcomes if outcome.labeller})
    report.method += [f"The posts are model-labelled, by {listing(labellers)}."] * bool(labellers)
    report.references = [work for word, work in _REFERENCES.items() if word in " ".join(report.method)]
    if correction and "measures" in tables and (tables["measures"]["units"] == 1).any():
        report.warnings.append(f"An interval that rests on one {design.noun} holds only the labelling error.")
    report.warnings += [*_warnings(result), *result.warnings, *(correction.warnings if correction else ())]
    report.notes += [
        *rows.notes,
        *dict.fromkeys(note for outcome in result.outcomes for note in outcome.notes),
    ]
    whose = f" A repost is its {question.reposts}'s." * rows.feed.has("source")
    report.captions = {
        name: captions[name] + whose * (name not in ("overlap", "labeller", "agreement"))
        for name in report.tables
    }
    report.units = _units(report.tables)
    return rows.feed.completed(report)


def _units(tables: dict[str, pl.DataFrame]) -> dict[str, dict[str, Any]]:
    share, points = (pl.when(pl.col("kind") == SHARE).then(pl.lit(unit)) for unit in ("share", "points"))
    levels = ("estimate", "raw", "benchmark", "share_a", "share_b", "before_a", "before_b", "raw_a", "raw_b")
    units: dict[str, Any] = dict.fromkeys(levels, share) | dict.fromkeys(
        ("difference", "slope", "largest_difference"), points
    )
    units |= dict.fromkeys(("missing", "precision", "recall", "agreement"), "share")
    return {
        name: {
            column: units.get(column, points if name == "differences" else share)
            for column in table.columns
            if column in (*units, "least", "most")
        }
        for name, table in tables.items()
    }


def at_deepest(table: pl.DataFrame, design: Design) -> pl.DataFrame:
    return table.filter(pl.col("k").eq_missing(design.rows.top[-1]))


def units_named(number: int, design: Design) -> str:
    """`6 accounts`, `3 blocks of 2 days`, `48 values of query`."""
    if design.noun in (ACCOUNT, "day"):
        return count(number, design.noun)
    if design.noun.startswith("block of "):
        return count(number, design.noun, design.noun.replace("block", "blocks"))
    return f"{count(number, 'value')} of {design.noun}"


def claim(design: Design) -> str:
    """What the unit lets one claim."""
    if all(len(design.units_of(group)) == 1 for group in range(len(design.groups))):
        whose = "Each group has" if len(design.groups) > 1 else "There is"
        return (
            f"{whose} one {design.noun}, so its figure describes its impressions, and says nothing of others."
        )
    if design.noun == ACCOUNT:
        return "The account is the unit, so the result holds for accounts like these, at this time and used in this way."
    if design.holds_accounts:
        return f"Accounts with one {design.noun} are one unit, so the result holds for others like these, at this time."
    return f"The unit is the {design.noun}, so the result holds for others like these, but only for these accounts."


def cell_name(row: Row, design: Design) -> str:
    """` where sort is Relevance`."""
    parts = [f"{name} is {row.get(f'per {name}', row.get(name))}" for name in design.rows.question.per]
    parts += design.rows.question.where
    return f" where {listing(parts)}" if parts else ""


def level(row: Row, name: str, value: str, design: Design) -> str:
    """`posts with topic=health filled 31% of the top 10`, or `the mean toxicity of the top 10 was 0.2`."""
    distinct = design.rows.question.weighting == "distinct"
    place = ("the distinct posts in " if distinct and row["k"] else "") + depth_name(row["k"])
    place += " (weighted by rank)" * design.rows.question.by_rank + cell_name(row, design)
    if row["kind"] != SHARE:
        return f"the mean {name} of {place} was {value}"
    is_kind = Condition.of(name).relation or not row["listed"]
    return f"{'posts with ' * bool(is_kind)}{name} filled {value} of {place}"


def caveat(result: Result, name: str) -> str:
    """What a sentence on this measure must add about its values."""
    if result.correction:
        return f", corrected by {count(result.correction.answered, 'checked post')}"
    outcome = next(outcome for outcome in result.outcomes if name in outcome.names)
    partly = ", among the posts that have a value" * (not outcome.known[outcome.codes].all())
    return partly + ", by model-labelled posts that are not corrected for the labeller's errors" * bool(
        outcome.labeller
    )


def sentence(text: str) -> str:
    return (
        (text[0].upper() if text.startswith(("the mean ", "the change ", "posts with ")) else text[0])
        + text[1:]
        + "."
    )


def _estimate(row: Row) -> str:
    digits = Digits.of(row, row["estimate"])
    return f"{digits.plain(row['estimate'])} ({digits.bounds(row)})"


def _row_name(row: Row, design: Design) -> str:
    cell = (str(row.get(f"per {name}", row.get(name))) for name in design.rows.question.per)
    return ", ".join([*[row["of"]] * row["listed"], *cell])


def _headline(result: Result, deepest: pl.DataFrame) -> Iterator[str]:
    design, together = result.design, deepest.filter(pl.col("group").is_null())
    for outcome in result.outcomes[:LISTED]:
        rows = together.filter(pl.col("of").is_in(outcome.names)).sort(
            "estimate", descending=True, maintain_order=True
        )
        first, *others = rows.head(LISTED).to_dicts()
        digits = Digits.of(first, first["estimate"])
        text = (
            f"{_whose(first, design)}, {level(first, first['of'], digits.plain(first['estimate']), design)}"
        )
        text += f" ({digits.bounds(first)}){caveat(result, first['of'])}"
        text += f"; the labels alone give {digits.plain(first['raw'])}." if "raw" in first else "."
        more = [f"{_estimate(row)} for {_row_name(row, design)}" for row in others]
        more += [f"less for {rows.height - LISTED:,} more"] * (rows.height > LISTED)
        yield text + (f" It was {listing(more)}." if more else "")
        groups = deepest.filter(pl.col("group").is_not_null(), of=first["of"])
        if rows.height == 1 and groups.height > 1:
            each = (f"{row['group']} {_estimate(row)}" for row in groups.to_dicts())
            yield f"By group: {listing(each, LISTED)}."


def _once(table: pl.DataFrame, words: tuple[str, str]) -> list[Row]:
    """The rows with a verdict: for all together first, and each measure at its deepest K."""
    told = table.filter(pl.col("verdict").is_in(words)).sort(
        pl.col("group").is_not_null(), -pl.col("k"), maintain_order=True
    )
    return told.unique(["group", "cell", "of"], keep="first", maintain_order=True).to_dicts()


def _whose(row: Row, design: Design) -> str:
    units = units_named(row["units"], design)
    return f"For {row['group']} ({units})" if row["group"] else f"Across {units}"


def _benchmark_findings(result: Result) -> Iterator[Finding]:
    table = result.tables["measures"]
    for row in _once(table, (ABOVE, BELOW)) if "benchmark" in table else ():
        digits = Digits.of(row, row["estimate"], row["benchmark"])
        times = f", or {row['ratio']:.3g} times as much" if row["ratio"] is not None else ""
        yield Finding(
            "benchmark",
            f"{_whose(row, result.design)}, {level(row, row['of'], digits.plain(row['estimate']), result.design)} "
            f"({digits.bounds(row)}), against a benchmark of {digits.plain(row['benchmark'])}: "
            f"{digits.change(row['difference'])}{times}{caveat(result, row['of'])}.",
            table="measures",
            rows={"of": row["of"]},
        )


def slope(row: Row, design: Design, *, gap: bool = False) -> str:
    """`the share with topic=health changed by +0.4 points with each position (95% interval …)`."""
    digits, along = Digits.of(row, row["slope"]), design.rows.question.along or ""
    what = f"the share of {row['of']}" if row["kind"] == SHARE else f"the mean {row['of']}"
    step = along if along in ("position", "snapshot", "day") else f"step of {along}"
    change, bounds = digits.change(row["slope"]), digits.bounds(row, signed=True)
    if gap:
        return f"the change in {what}{cell_name(row, design)} with each {step} was {change} for {row['group']} ({bounds})"
    return f"{what}{cell_name(row, design)} changed by {change} with each {step} ({bounds})"


def _drift_findings(result: Result) -> Iterator[Finding]:
    for row in _once(result.tables["drift"], (RISES, FALLS)) if "drift" in result.tables else ():
        text = f"{_whose(row, result.design)}, {slope(row, result.design)}{caveat(result, row['of'])}."
        yield Finding("drift", text, table="drift", rows={"of": row["of"]})


def slope_summary(result: Result, *, rows: int = 1) -> Iterator[str]:
    table = result.tables.get("drift", pl.DataFrame(schema={"slope": pl.Float64}))
    for row in table.filter(pl.col("slope").is_finite()).head(rows).to_dicts():
        unsure = "" if row["verdict"] in (RISES, FALLS) else " Cannot tell that from no drift."
        yield f"{_whose(row, result.design)}, {slope(row, result.design)}.{unsure}"


def _accuracy(result: Result) -> str:
    assert result.correction
    parts = [
        f"precision {percent(row['precision'])} and recall {percent(row['recall'])}"
        + f" for {row['group']}" * bool(row["group"])
        for row in result.correction.accuracy.to_dicts()
        if None not in (row["precision"], row["recall"])
    ]
    text = f"Against the answers, the labels have {'; '.join(parts[: LISTED + 1])}." if parts else ""
    for row in result.correction.agreement.head(1).to_dicts():
        kappa = "" if row["kappa"] is None else f" (kappa {row['kappa']:.2f})"
        text += f" Two coders agree on {percent(row['agreement'])} of {count(row['posts'], 'post')}{kappa}."
    return text.strip() or f"{count(result.correction.answered, 'post')} were checked."


def _warnings(result: Result) -> Iterator[str]:
    rows, k = result.design.rows, result.design.rows.top[-1]
    for outcome in result.outcomes:
        yield from outcome.warnings
        unknown = ~outcome.known[outcome.codes]
        if unknown.any() and not result.correction:
            name, slots = Condition.of(outcome.names[0]).column, rows["slots"][unknown].sum()
            yield (
                f"{count(slots, 'impression')} ({percent(slots / rows['slots'].sum())}) "
                f"have no value for {name}, so the estimates are of the others. {_left_open(result, outcome.names)}"
            )
    if k and rows.feed.has("position") and MUCH_DEEPER * k < rows.deepest and not rows.feed.unranked:
        yield (
            f"This measures the top {k} of snapshots that hold up to {rows.deepest:,} posts. To use them all, add "
            f"--top {rows.deepest}."
        )


def _left_open(result: Result, names: list[str]) -> str:
    compared = "differences" in result.tables
    table = at_deepest(result.tables["differences" if compared else "measures"], result.design)
    if "least" not in table or len(names) > 1:
        return "The columns least and most hold what their values could make of each estimate." * (
            "least" in table
        )
    for row in table.filter(pl.col("of") == names[0], pl.col("least").is_finite()).head(1).to_dicts():
        digits = Digits.of(row, row["least"], row["most"])
        low, high = (
            digits.change(row[end]) if compared else digits.plain(row[end]) for end in ("least", "most")
        )
        what = ("difference" if compared else "estimate") + cell_name(row, result.design)
        return f"With any values for them, the {what} would lie from {low} to {high}."
    return ""


def with_digests(report: Report, **inputs: Any) -> Report:
    """Add the hashes of further inputs. A study's answers are hashed as rows, since its bytes are not its content."""
    for name, value in inputs.items():
        first = value[0] if isinstance(value, list | tuple) and value else value
        report.provenance["inputs"][name] = (
            [digest_frame(read_answers(first))] if in_study(first) else start_hashing(value)()
        )
    return report
