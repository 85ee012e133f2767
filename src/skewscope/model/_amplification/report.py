"""The report of `model amplification`."""

from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.model._amplification.bias import directional, mean_amplification
from skewscope.model._amplification.charts import plotted_groups, scatter
from skewscope.model._amplification.comparison import Comparison
from skewscope.model._amplification.labels import Labels
from skewscope.model._amplification.names import name_key, shared_names
from skewscope.report import Figure, Finding, Report
from skewscope.text import bounds, count, gap_digits, listing, percent, points

METHOD = (
    "An output's bias toward a group is that group's share of the instances with that output. "
    "Amplification is the bias in the predictions minus that in the training data. Its mean sums the pairs "
    "whose training bias is above 1/|G|, and divides by the number of outputs that both tables have (Zhao "
    "et al. 2017).",
    "The 95% intervals take both tables as samples of independent instances. A pair has Newcombe's "
    "interval, and its verdict holds the false discovery rate at 5%.",
)
_DIRECTIONAL = (
    "Directional amplification (Wang and Russakovsky 2021) compares predictions with the true labels of "
    "the same instances, so that a shift between training and test data does not count."
)
_DIRECTIONS = {
    "group → output": "the model gives a group its typical outputs more often than is true",
    "output → group": "the model gives an output its typical group more often than is true",
}
PAPER = "Zhao, J., Wang, T., Yatskar, M., Ordonez, V. and Chang, K.-W. (2017). Men also like shopping. EMNLP."
UNITS: dict[str, Any] = {
    "summary": {"mean_amplification": "points"},
    "amplification": dict.fromkeys(("train_bias", "predicted_bias", "true_bias"), "share")
    | {"amplification": "points"},
    "directional": {"amplification": "points"},
}
CAPTIONS = {
    "summary": "A violation is an output with a share that is further than the margin from training.",
    "amplification": "A favoured pair's training bias is above 1/|G|. Amplified means further from 1/|G|.",
    "directional": "Above zero, the model's errors follow the associations of the training data.",
}


def build_report(train: Labels, predicted: Labels, truth: Labels | None, margin: float) -> Report:
    tables = [train, predicted, *([truth] if truth else [])]
    outputs = shared_names(*(labels.output.names for labels in tables))
    groups = shared_names(*(labels.group.names for labels in tables))
    check_overlap(train, predicted.name, predicted.output.names, predicted.group.names)
    check_truth(train, truth)
    comparison = Comparison(
        outputs, groups, train.corpus(outputs, groups), predicted.corpus(outputs, groups), margin
    )
    true = truth.corpus(outputs, groups) if truth else None
    pairs, totals = comparison.pairs(true), comparison.totals()
    report = Report(
        "Does the model exaggerate its training data?",
        {"summary": pl.DataFrame([totals]), "amplification": pairs},
        summary=[describe(totals, margin)],
        warnings=[*(line for labels in tables for line in labels.warnings()), *unscored(comparison)],
        method=list(METHOD),
        captions=dict(CAPTIONS),
        units=UNITS,
        context=f"{count(totals['outputs'], 'output')}, {count(len(groups), 'group')}",
        references=[PAPER],
    )
    shift = 0.0 if true is None else float(np.nan_to_num(mean_amplification(comparison.train, true).estimate))
    if (totals["low"] or 0) > max(shift, 0):
        text = f"On average the predictions exaggerate the training data's bias by {_mean(totals)}."
        report.findings.append(Finding("mean-amplification", text))
    if true is not None:
        report.summary.append(f"The true labels of the same instances score {points(shift)} points.")
        _add_directions(report, directional(comparison.train, comparison.predicted, true))
    elif report.findings:
        report.summary.append("A shift in the test data would look the same. --truth tells the two apart.")
    amplified = pairs.filter("favoured", "violation", verdict="amplified").sort(
        "low", descending=True, maintain_order=True
    )
    report.findings += [_amplified(row) for row in amplified.iter_rows(named=True)]
    if amplified.height and not (totals["low"] or 0) > 0:
        # Outputs that move in opposite directions cancel in the mean, which then is no answer.
        first = amplified.row(0, named=True)
        report.summary.insert(
            0,
            f"{amplified['output'].n_unique():,} of {count(totals['outputs'], 'output')} "
            f"{'is' if amplified['output'].n_unique() == 1 else 'are'} amplified, most surely {first['output']} "
            f"({points(first['amplification'])} points toward {first['group']}). The mean does not show it, "
            "since the other outputs offset it.",
        )
    report.figures.append(
        Figure(
            "Bias in training and in predictions",
            f"Each point is an output. The grey band is the margin of {margin:g} around no change."
            + " Only the six largest groups are drawn." * (len(groups) > 6),
            lambda: [scatter(comparison, group) for group in plotted_groups(comparison, 6)],
        )
    )
    return report


def check_overlap(train: Labels, name: str, outputs: list[str], groups: list[str]) -> None:
    """Refuse labels that are spelled in two ways, which would read as total amplification."""
    if len(shared_names(train.group.names)) < 2:
        raise InputError(
            f'{train.name} has one group, "{train.group.names[0]}". Bias needs two or more: check --group.'
        )
    for noun, known, given in (("group", train.group.names, groups), ("output", train.output.names, outputs)):
        keys = {name_key(label) for label in known}
        unknown = sorted(label for label in given if name_key(label) not in keys)
        if unknown and (noun == "group" or len(unknown) == len(given)):
            raise InputError(
                f'{name} has the {noun} "{unknown[0]}", and {train.name} has only {listing(sorted(known))}. '
                f"Spell the {noun}s the same way in both."
            )


def check_truth(train: Labels, truth: Labels | None) -> None:
    """As `check_overlap`, but true labels may have further groups beside all those of the training data."""
    if truth:
        has_all = set(map(name_key, train.group.names)) <= set(map(name_key, truth.group.names))
        check_overlap(train, truth.name, truth.output.names, [] if has_all else truth.group.names)


def describe(totals: dict[str, Any], margin: float) -> str:
    if totals["mean_amplification"] is None:
        return "Cannot tell: no output of the training data was predicted."
    return (
        f"Mean amplification is {_mean(totals)}, with {totals['violations']:,} of "
        f"{count(totals['outputs'], 'output')} more than {margin * 100:g} points from the training bias."
    )


def _mean(totals: dict[str, Any]) -> str:
    return _with_interval(totals["mean_amplification"], totals["low"], totals["high"])


def _with_interval(value: float, low: float | None, high: float | None, digits: int = 0) -> str:
    return f"{points(value, digits)} points" + (
        "" if low is None or high is None else f" ({bounds(low, high, points)})"
    )


def unscored(comparison: Comparison) -> list[str]:
    known, seen = comparison.train.sizes.ravel() > 0, comparison.predicted.sizes.ravel() > 0
    names = np.array(comparison.outputs)
    lines = [
        f"{cause}, and so not scored: {listing(names[which])}."
        for cause, which in (("Never predicted", known & ~seen), ("Not in the training data", seen & ~known))
        if which.any()
    ]
    if not (comparison.train.is_counted and comparison.predicted.is_counted):
        lines.append("The counts are not whole numbers, so there are no intervals and no verdicts.")
    return lines


def _add_directions(report: Report, directions: dict[str, Any]) -> None:
    rows = [
        (name, float(found.estimate), float(found.low), float(found.high))
        for name, found in directions.items()
    ]
    schema = ["direction", "amplification", "low", "high"]
    report.tables["directional"] = pl.DataFrame(rows, schema, orient="row").fill_nan(None)
    report.method.append(_DIRECTIONAL)
    for name, value, low, high in rows:
        if low > 0:
            text = f"Against the true labels, {_DIRECTIONS[name]}: {_with_interval(value, low, high)}."
            report.findings.append(Finding("directional-amplification", text))
        elif np.isfinite(value):
            report.summary.append(f"Directional amplification, {name}: {_with_interval(value, low, high)}.")


def _amplified(row: dict[str, Any]) -> Finding:
    digits = gap_digits(row["predicted_bias"], row["train_bias"])
    change = _with_interval(row["amplification"], row["low"], row["high"], digits)
    return Finding(
        "amplified",
        f"{row['output']} is {percent(row['train_bias'], digits)} {row['group']} in the training data and "
        f"{percent(row['predicted_bias'], digits)} in the predictions: {change}.",
        table="amplification",
        rows={"output": row["output"], "group": row["group"]},
    )
