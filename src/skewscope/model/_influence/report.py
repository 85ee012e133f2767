"""The sentences and tables of `model influence`."""

import hashlib
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from skewscope.model._influence.charts import bar_figure, histogram_figure
from skewscope.model._influence.estimation import Influences
from skewscope.model._influence.privacy import Release
from skewscope.model._influence.question import Question
from skewscope.model._influence.support import clashes, outside
from skewscope.model.frames import Frame
from skewscope.model.groups import CALIBRATION, PRECISION, SELECTION
from skewscope.report import Figure, Finding, Report
from skewscope.stats.arrays import Floats
from skewscope.stats.differences import Z
from skewscope.stats.verdicts import CANNOT_TELL
from skewscope.text import bounds, count, gap_digits, listing, percent, points

_CAPTIONS = {
    "influence": "The quantity as it is, minus the quantity under the intervention. Largest first.",
    "quantity": "What was explained, and its baseline: its value when every input is replaced.",
    "gaps": "Each group against the other, with an interval over the sampling of people.",
}
_UNITS: dict[str, Any] = {
    "influence": {"influence": "points"},
    "gaps": {"value": "share", "other_value": "share", "gap": "points"},
}
_PAPER = "Datta, A., Sen, S. and Zick, Y. (2016). Algorithmic transparency via quantitative input influence. IEEE S&P."
LEADING, MOST_STATED = 3, 5  # inputs in a sentence, and sentences in a summary
NOTABLE, NEGLIGIBLE = 0.2, 0.1  # shares of the largest influence

_MEASURES = {
    "shapley": (
        "Shapley values share the quantity minus its baseline among the inputs: each gets the mean change "
        "that its replacement causes, over all orders in which the inputs can be replaced."
    ),
    "banzhaf": (
        "An input's Banzhaf value is the mean change that its replacement causes, over all sets of other "
        "inputs that may have been replaced already. The values need not add up."
    ),
    "unary": "Unary influence replaces one input at a time, so inputs that back each other up get little.",
    "set": "Set influence replaces the inputs of a set together, from the same row.",
    "marginal": (
        "Marginal influence is the change from replacing one more input after the given ones or, where none "
        "is given, after all the others."
    ),
}
_BASELINES = {
    PRECISION: "With every input replaced, precision falls to the base rate, so the influences add up to the "
    "gap in precision less that in base rates. Each group's selection rate is held at its value.",
    CALIBRATION: "The gap in calibration is in the mean of the true outcome less the predicted probability. The "
    "influences add up to it, less the gap in base rates.",
}
_INTERVENTION = (
    "An intervention replaces some inputs, together, with those of a random row of the data. Influence is "
    "the quantity as it is minus the quantity under the intervention (Datta, Sen and Zick 2016). It "
    "describes the model, not causes in the world."
)


def build_report(question: Question, found: Influences, seed: int) -> Report:
    table = _influence_table(question, found.estimate, found.half_width)
    quantities = {
        "quantity": [question.quantity] * len(found.baseline),
        "value": found.observed,
        "baseline": found.baseline,
    }
    return Report(
        f"Which inputs drive {question.name}?",
        {"influence": table, "quantity": pl.DataFrame(_whose(question, 1) | quantities)}
        | ({} if found.gaps is None else {"gaps": found.gaps}),
        findings=_findings(question, found),
        summary=_summary(question, found),
        warnings=_warnings(question, found),
        figures=[bar_figure(question, table), histogram_figure(question, seed)],
        method=_method(question, found),
        captions=dict(_CAPTIONS),
        context=count(question.size, "person", "people"),
        units=_UNITS if question.decisions else {},
        references=[_PAPER],
        provenance={"route": found.route, "evaluations": found.evaluations},
    )


def build_private_report(question: Question, found: Release) -> Report:
    """It holds the released numbers, the arguments and the names of the inputs, and nothing else."""
    table = _influence_table(question, found.estimate, np.full(found.estimate.shape, np.nan))
    bars = bar_figure(question, table)
    panels = list(bars.draw())  # now, so that the report keeps no reference to the rows
    return Report(
        f"Which inputs drive {question.name}?",
        {"influence": table},
        findings=_private_findings(question, found),
        summary=_private_summary(question, found),
        figures=[Figure(bars.title, "Every bar includes noise.", panels.copy)],
        method=_private_method(question, found),
        captions={
            "influence": _CAPTIONS["influence"] + " Intervals would reveal the rows, and are left out."
        },
        # A model's file is not hashed either: it may have been fitted on the rows.
        provenance={"inputs": {"data": [], "rows": [], "model": []}, "private": True},
    )


def matrix_digest(data: Frame) -> list[dict[str, Any]] | None:
    """The provenance of a table of plain numbers, in any row order, without a detour through polars."""
    if data.matrix is None:
        return None
    rows = np.ascontiguousarray(data.matrix.T)
    ordered = np.sort(rows.view(f"V{rows.strides[0]}").ravel())
    return [
        {
            "rows": len(data),
            "sha256": hashlib.sha256(repr(data.names).encode() + ordered.tobytes()).hexdigest(),
        }
    ]


def _whose(question: Question, repeats: int) -> dict[str, pl.Series]:
    """The columns that say whom each target stands for."""
    if question.rows is not None:
        return {"row": pl.Series(np.repeat(question.rows, repeats), dtype=pl.Int64)}
    columns = {"row": pl.Series([None] * repeats * len(question.targets), dtype=pl.Int64)}
    if question.grouping and question.quantity != "disparity":
        columns["group"] = pl.Series(np.repeat(question.grouping.names, repeats))
    return columns


def _influence_table(question: Question, estimate: Floats, half_width: Floats) -> pl.DataFrame:
    order = np.argsort(-np.abs(estimate), axis=1, kind="stable")
    estimate, half_width = (np.take_along_axis(values, order, 1).ravel() for values in (estimate, half_width))
    numbers = {"influence": estimate, "low": estimate - half_width, "high": estimate + half_width}
    features = {"feature": pl.Series(question.features).gather(order.ravel())}
    return pl.DataFrame(_whose(question, order.shape[1]) | features | numbers, nan_to_null=True)


def _findings(question: Question, found: Influences) -> list[Finding]:
    sentences = (_explain(question, found, at) for at in range(len(question.targets)))
    return [Finding("influence", sentence) for sentence in sentences if sentence]


def _summary(question: Question, found: Influences) -> list[str]:
    lines = [_state(question, found, at) for at in range(min(len(question.targets), MOST_STATED))]
    if question.grouping and question.grouping.gap_in in _BASELINES:
        lines.append(f"The base rates alone make a gap of {_amount(question, found.baseline[0])}.")
    how = f"Exact, by {found.route}"
    if found.route == "sampling":
        how = f"Sampled, to within ±{_amount(question, found.simulation_error).lstrip('+')}"
    rows = count(len(question.game.donors), "row")
    lines.append(f"{how}: {count(found.evaluations, 'model evaluation')}, {rows} of data.")
    if not (np.abs(found.estimate) > found.half_width).any():
        lines.append("No input's influence can be told from zero.")
    return lines


def _warnings(question: Question, found: Influences) -> list[str]:
    names, lines = question.inputs.names, list(question.unseen)
    weight = np.abs(found.estimate).sum(0) if question.features == names else np.ones(len(names))
    if pairs := clashes(question, weight):
        shown = [f"{names[pair.first]} with {names[pair.second]} ({percent(pair.share)})" for pair in pairs]
        tie = f"{names[pairs[0].first]},{names[pairs[0].second]}"
        lines.append(
            "Interventions leave the range of the data. Taking two inputs from different rows often makes "
            f"a combination that the data all but never holds: {listing(shown, 3)}. The model's answers for "
            f"such rows count. To move two inputs as one, add --tie {tie}."
        )
    if beyond := [names[at] for at in outside(question)]:
        lines.append(f"The rows to explain lie outside the range of the data in {listing(beyond)}.")
    if question.grouping and (others := question.grouping.left_out):
        lines.append(f"The two largest groups were compared, and not {listing(others)}. See --groups.")
    if not found.goal.samples and found.simulation_error > found.goal.tolerance > 0:
        lines.append(f"Sampling reached its limit before the tolerance of {found.goal.tolerance:.3g}.")
    return lines


def _method(question: Question, found: Influences) -> list[str]:
    error = "The values are exact for this model and these rows, so their intervals have no width."
    if found.route == "sampling":
        error = (
            "The 95% intervals bound the error of sampling, input by input. They take the model and the "
            "data as given, and say nothing of another sample of people."
        )
    if question.grouping:
        error = (
            "The 95% intervals take the model as given and the rows as a sample of independent people. A gap "
            "in rates has Newcombe's interval, and one in scores the wider of Welch's and Student's; several "
            "gaps are corrected by Holm's method. An influence's interval holds the variance over people and "
            "that of the draws. It is a finding only where the gap itself is one."
        )
    idle = "Little or no influence means an interval that stays under a tenth of the largest influence."
    lines = [_INTERVENTION, _MEASURES[question.method], error, idle]
    if question.grouping and question.grouping.gap_in in _BASELINES:
        lines.append(_BASELINES[question.grouping.gap_in])
    weighted = "People count by their survey weights, as subjects and as donors, and intervals use the effective size."
    return lines + [weighted] * (question.game.weights is not None)


def _private_summary(question: Question, found: Release) -> list[str]:
    lines = [f"Differentially private at ε = {found.epsilon:g} in all. Each run spends ε again."]
    if np.isfinite(found.noise).any():
        half_width = _amount(question, 3 * float(np.nanmax(found.noise))).lstrip("+")
        lines.append(f"Noise moves a number by less than about {half_width}, 19 times in 20.")
    if np.isnan(found.noise).any():
        lines.append("Cannot tell for a group that is too small for this ε: its influences are left empty.")
    if question.rows is not None:
        lines.append("The guarantee covers the other rows of the data, and not the people explained here.")
    return lines


def _private_findings(question: Question, found: Release) -> list[Finding]:
    # Laplace noise passes this bound in any of a target's results once in 20 runs. A group is a sample too.
    limits = found.noise * np.log(20 * len(question.features)) + Z * found.sampling
    # An input that narrows a gap is not one that the gap rests on.
    towards = np.sign(found.estimate.sum(1, keepdims=True)) * found.estimate > 0
    estimates = found.estimate * (towards if question.quantity == "disparity" else 1)
    named = [
        [f"{question.features[j]} ({_amount(question, values[j])})" for j in _leading(values, limit)]
        for values, limit in zip(estimates, limits, strict=True)
    ]
    return [
        Finding("influence", f"{_subject(question, at)} rests most on {listing(parts)}, with noise.")
        for at, parts in enumerate(named)
        if parts
    ]


def _private_method(question: Question, found: Release) -> list[str]:
    mechanism = (
        "Sums over the rows were released by OpenDP's Laplace mechanism, at a joint sensitivity of "
        f"{found.sensitivity:g} to replacing one row. The noise does not come from the seed. The model and "
        "the number of rows count as public: a model that was fitted on these rows may itself reveal them."
    )
    return [_INTERVENTION, _MEASURES[question.method], mechanism]


def _signed(question: Question, value: float, digits: int = 0) -> str:
    if question.decisions:
        return points(value, digits)
    return format(value, f"+,.{digits}f" if abs(value) >= 1000 else f"+.{3 + digits}g").replace("-", "−")


def _amount(question: Question, value: float) -> str:
    """An influence: in percentage points for decisions, and in the score's own unit otherwise."""
    return _signed(question, value) + " points" * question.decisions


def _leading(values: Floats, half_width: Floats) -> list[int]:
    sizes = np.where(np.abs(values) > half_width, np.abs(values), 0)
    return [at for at in np.argsort(-sizes, kind="stable")[:LEADING] if sizes[at] > NOTABLE * sizes.max()]


def _subject(question: Question, at: int) -> str:
    if question.rows is not None:
        return f"The {question.quantity} for row {question.rows[at]}"
    if question.quantity == "disparity":
        return question.name.replace("the", "The", 1)
    what = question.mean_name if question.quantity == "rate" else "answer for an average row"
    return f"The {what}" + (f" of {question.grouping.names[at]}" if question.grouping else "")


def _explain(question: Question, found: Influences, at: int) -> str | None:
    values, half_width = found.estimate[at], found.half_width[at]
    if found.gaps is not None and found.gaps["verdict"][at] == CANNOT_TELL:
        return None

    def named(inputs: list[int]) -> str:
        return listing(
            f"{_with_value(question, at, j)} ({_amount(question, values[j])}"
            + (
                f", {_bounds(question, values[j] - half_width[j], values[j] + half_width[j])})"
                if half_width[j]
                else ")"
            )
            for j in inputs
        )

    leading, narrowing = _leading(values, half_width), list[int]()
    if question.quantity == "disparity":
        widens = values * found.observed[at] > 0
        leading, narrowing = _leading(values * widens, half_width), [j for j in leading if not widens[j]]
    against = f" It is narrowed by {named(narrowing)}." if narrowing else ""
    if not leading:
        return (
            None if found.gaps is None else f"{_state(question, found, at)} No one input stands out.{against}"
        )
    small = np.abs(values) + half_width < NEGLIGIBLE * np.abs(values).max()
    idle = listing((question.features[j] for j in np.flatnonzero(small)), 8)
    rest = f"; {idle} had little or no influence" if idle else ""
    return f"{_subject(question, at)} rests most on {named(leading)}{rest}.{against}"


def _bounds(question: Question, low: float, high: float) -> str:
    return bounds(low, high, partial(_signed, question))


def _with_value(question: Question, at: int, feature: int) -> str:
    name, frame = question.features[feature], question.game.frame
    if question.rows is None or name not in frame.names:
        return name
    value = frame.cell(name, question.targets[at].row)
    if value is None or value != value:
        return f"the missing {name}"
    return f"{name} = {value:.6g}" if isinstance(value, float) else f"{name} = {value}"


def _state(question: Question, found: Influences, at: int) -> str:
    """The quantity as it is, beside its baseline."""
    game, target, now, baseline = question.game, question.targets[at], found.observed[at], found.baseline[at]
    show = percent if question.decisions else "{:,.4g}".format
    positive, names = game.scorer.positive_class(), question.grouping.names[at:] if question.grouping else []
    if question.quantity == "score":
        of = f" ({positive})" if positive else ""
        return f"{_subject(question, at)}{of} is {show(now)}, and the data's mean is {show(baseline)}."
    if question.quantity == "decision":
        taken = game.scorer.decision_name(game.answers[target.row])
        which = f" ({taken})" if taken else ""
        return f"{_subject(question, at)}{which} is that of {percent(baseline)} of the data."
    if question.quantity == "average":
        change = "changes {} of decisions" if question.decisions else "moves a score by {} on average"
        whose = f" of {names[0]}" if names else ""
        return f"Replacing every input{whose} {change.format(show(now - baseline))}."
    assert found.gaps is not None
    gap = found.gaps.row(at, named=True)
    what = f"The rate of {positive or 'positive decisions'}" if question.decisions else "The mean score"
    if question.grouping and (measure := question.grouping.gap_in) != SELECTION:
        what = "The true outcome less the score" if measure == CALIBRATION else f"The {measure}"
    digits = gap_digits(gap["value"], gap["other_value"]) if question.decisions and gap["other_size"] else 0
    show = partial(percent, digits=digits) if question.decisions else show
    first = f"{what} is {show(gap['value'])} for {gap['group']} ({count(gap['size'], 'person', 'people')})"
    if not gap["other_size"]:
        return f"{first}, and nobody has another group."
    within = _bounds(question, gap["low"], gap["high"]) if np.isfinite(gap["low"]) else "with no interval"
    return (
        f"{first} and {show(gap['other_value'])} for {gap['other']} ({gap['other_size']:,}): a gap of "
        f"{_signed(question, gap['gap'], digits)}{' points' * question.decisions} ({within})."
    ) + " Cannot tell it from chance." * (gap["verdict"] == CANNOT_TELL)
