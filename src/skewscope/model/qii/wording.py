"""The sentences of an influence report."""

import numpy as np

from skewscope.model.qii.estimation import Influences
from skewscope.model.qii.privacy import Release
from skewscope.model.qii.question import Question
from skewscope.model.qii.support import clashes, outside
from skewscope.report import Finding
from skewscope.report.wording import count, listing, percent, points
from skewscope.stats.arrays import Floats

LEADING, NOTABLE, NEGLIGIBLE = 3, 0.2, 0.1  # the last two are shares of the largest influence

_MEASURES = {
    "shapley": "Shapley values share the quantity minus its baseline among the inputs: each gets the mean change "
    "that its replacement causes, over all orders in which the inputs can be replaced.",
    "banzhaf": "An input's Banzhaf value is the mean change that its replacement causes, over all sets of other "
    "inputs that may have been replaced already. The values need not add up.",
    "unary": "Unary influence replaces one input at a time. Inputs that can stand in for each other each get little.",
    "set": "Set influence replaces the inputs of a set together, from the same row.",
    "marginal": "Marginal influence is the further change from replacing one input, once the given ones are replaced.",
}
_INTERVENTION = (
    "An intervention replaces some inputs, together, with those of a random row of the data. Influence is the "
    "quantity as it is minus the quantity under the intervention (Datta, Sen and Zick 2016). It describes the "
    "model, not causes in the world."
)


def title(question: Question) -> str:
    return f"Which inputs drive {quantity_name(question)}?"


def quantity_name(question: Question) -> str:
    match question.quantity:
        case "disparity" if question.grouping:
            return f"the gap between {' and '.join(question.grouping.names)}"
        case "rate":
            return f"each group's {'rate' if question.decisions else 'mean score'}"
        case "average":
            return f"the model's {'decisions' if question.decisions else 'scores'}"
    return f"the model's {question.quantity}"


def amount(question: Question, value: float) -> str:
    """An influence: percentage points for decisions, and the score's own unit otherwise."""
    return (
        points(value)
        if question.decisions
        else f"{value:+{',.0f' if abs(value) >= 1000 else '.3g'}}".replace("-", "−")
    )


def findings(question: Question, found: Influences) -> list[Finding]:
    code = "disparity-driver" if question.quantity == "disparity" else "influence"
    sentences = [_explain(question, found, at) for at in range(len(question.targets))]
    return [Finding(code, sentence) for sentence in sentences if sentence]


def summary(question: Question, found: Influences) -> list[str]:
    game = question.game
    lines = [_state(question, found, at) for at in range(min(len(question.targets), 5))]
    if found.route == "sampling":
        how = f"Sampled, to within ±{amount(question, found.reach.max())[1:]}{' points' * question.decisions}"
    else:
        how = f"Exact, by {found.route}"
    lines.append(
        f"{how}: {count(found.evaluations, 'model evaluation')}, {count(len(game.donors), 'row')} of data."
    )
    if not (np.abs(found.estimate) > found.reach).any():
        lines.append("No input's influence can be told from zero.")
    return lines


def warnings(question: Question, found: Influences) -> list[str]:
    names, lines = question.inputs.names, []
    weight = np.abs(found.estimate).sum(0) if question.features is names else np.ones(len(names))
    if pairs := clashes(question, weight):
        shown = [f"{names[pair.first]} with {names[pair.second]} ({percent(pair.share)})" for pair in pairs]
        lines.append(
            "Interventions leave the range of the data. Taking two inputs from different rows often makes a "
            f"combination that the data all but never holds: {listing(shown, 3)}. The model's answers for such "
            f"rows count. To move two inputs as one, add --tie {names[pairs[0].first]},{names[pairs[0].second]}."
        )
    if beyond := outside(question):
        lines.append(
            f"The rows to explain lie outside the range of the data in {listing(names[at] for at in beyond)}."
        )
    if question.grouping and question.grouping.left_out:
        lines.append(
            f"The two largest groups were compared, and not {listing(question.grouping.left_out)}. "
            "Choose others with --groups."
        )
    if not found.goal.samples and found.reach.max() > found.goal.tolerance > 0:
        lines.append(
            f"Sampling reached its limit before the tolerance of {found.goal.tolerance:.3g}. The intervals hold."
        )
    return lines


def method(question: Question, found: Influences) -> list[str]:
    exactness = (
        "The 95% intervals bound the error of sampling, input by input. They take the model and the data as "
        "given, and say nothing of another sample of people."
        if found.route == "sampling"
        else "The values are exact for this model and these rows, so their intervals have no width."
    )
    return [_INTERVENTION, _MEASURES[question.method], exactness]


def private_summary(question: Question, found: Release) -> list[str]:
    lines = [
        f"Differentially private at ε = {found.epsilon:g} for all numbers together. Each run spends ε again."
    ]
    if np.isfinite(found.noise).any():
        lines.append(
            f"Noise moves a number by up to about ±{amount(question, 3 * np.nanmax(found.noise))[1:]}"
            f"{' points' * question.decisions}, 19 times in 20."
        )
    if np.isnan(found.noise).any():
        lines.append("Cannot tell for a group that is too small for this ε: its influences are left empty.")
    if question.rows is not None:
        lines.append(
            "The guarantee covers the other rows of the data, and not the people whom this report explains."
        )
    return lines


def private_findings(question: Question, found: Release) -> list[Finding]:
    # Laplace noise passes this bound in any of a target's results once in 20 runs.
    bounds = found.noise * np.log(20 * len(question.features))
    return [
        Finding(
            "influence",
            f"{_subject(question, at)} rests most on "
            + listing(
                f"{question.features[j]} ({amount(question, values[j])}{' points' * question.decisions}, with noise)"
                for j in leading
            )
            + ".",
        )
        for at, values in enumerate(found.estimate)
        if (leading := _leading(values, bounds[at]))
    ]


def private_method(question: Question, found: Release) -> list[str]:
    return [
        _INTERVENTION,
        _MEASURES[question.method],
        f"Sums over the rows were released by OpenDP's Laplace mechanism, at a joint sensitivity of "
        f"{found.sensitivity:g} to replacing one row. The noise does not come from the seed. The model and the "
        "number of rows count as public: a model that was fitted on these rows may itself reveal them.",
    ]


def _leading(values: Floats, reach: Floats) -> list[int]:
    sizes = np.where(np.abs(values) > reach, np.abs(values), 0)
    return [at for at in np.argsort(-sizes, kind="stable")[:LEADING] if sizes[at] > NOTABLE * sizes.max()]


def _subject(question: Question, at: int) -> str:
    if question.rows is not None:
        return f"The {question.quantity} of row {question.rows[at]}"
    if question.quantity == "disparity" or not question.grouping:
        return f"{'The answer for an average row' if not question.grouping else 'T' + quantity_name(question)[1:]}"
    what = (
        "answer for an average row"
        if question.quantity == "average"
        else "rate"
        if question.decisions
        else "mean score"
    )
    return f"The {what} of {question.grouping.names[at]}"


def _explain(question: Question, found: Influences, at: int) -> str | None:
    values, reach, frame = found.estimate[at], found.reach[at], question.game.frame
    parts = []
    for j in _leading(values, reach):
        name = question.features[j]
        if question.rows is not None and name in frame.names:
            value = frame.cell(name, int(question.targets[at].sides[0][1][0]))
            name += f" = {'missing' if value is None or value != value else f'{value:.6g}' if isinstance(value, float) else value}"
        ends = f", 95% interval {amount(question, values[j] - reach[j])} to {amount(question, values[j] + reach[j])}"
        parts.append(
            f"{name} ({amount(question, values[j])}{' points' * question.decisions}{ends if reach[j] else ''})"
        )
    if not parts:
        return None
    bounds = np.abs(values) + reach
    idle = [question.features[j] for j in np.flatnonzero(bounds < NEGLIGIBLE * np.abs(values).max())]
    rest = f"; {listing(idle)} had little or no influence" if idle else ""
    return f"{_subject(question, at)} rests most on {listing(parts)}{rest}."


def _state(question: Question, found: Influences, at: int) -> str:
    """The quantity as it is, beside its baseline."""
    game, now, baseline = question.game, found.as_it_is[at], found.baseline[at]
    show = percent if question.decisions else "{:,.4g}".format
    positive = game.scorer.positive_class()
    if question.quantity == "score":
        return f"{_subject(question, at)}{f' for {positive}' if positive else ''} is {show(now)}; the data's mean is {show(baseline)}."
    if question.quantity == "decision":
        return f"{_subject(question, at)} is shared by {percent(baseline)} of the data. A positive influence holds it in place."
    if question.quantity == "average":
        whose = f" of {question.grouping.names[at]}" if question.grouping else ""
        change = (
            f"changes {percent(now - baseline)} of decisions"
            if question.decisions
            else f"moves a score by {show(-baseline)} on average"
        )
        return f"Replacing every input{whose} {change}."
    names = question.grouping.names[at:] if question.grouping else []
    rates = [
        f"{show(game.answers[rows].mean())} for {name}"
        for name, (_, rows) in zip(names, question.targets[at].sides, strict=False)
    ]
    what = f"The rate of {positive or 'positive decisions'}" if question.decisions else "The mean score"
    if question.quantity == "rate":
        return f"{what} is {rates[0]}, and {show(baseline)} for everyone."
    return f"{what} is {listing(rates)}: a gap of {amount(question, now)}{' points' * question.decisions}."
