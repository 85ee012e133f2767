"""Which inputs drive a decision or a disparity?"""

from __future__ import annotations

import math
import os
from numbers import Integral
from typing import Literal, get_args

from skewscope.errors import InputError
from skewscope.options import SEED, Executor, Names, Reference, References, TableLike, check_choice
from skewscope.report import Report, command

Gap = Literal["selection rate", "false positive rate", "false negative rate", "precision", "calibration"]


@command("model influence", inputs=("model", "data", "rows"), by_name=("model",))
def influence(
    model: Reference,
    data: TableLike,
    *,
    rows: References | None = None,
    method: Literal["shapley", "banzhaf", "unary", "set", "marginal"] = "shapley",
    quantity: Literal["score", "decision", "rate", "disparity", "average"] | None = None,
    group: References | None = None,
    groups: Names = (),
    measure: Gap = "selection rate",
    actual: Reference | None = None,
    weight: Reference | None = None,
    inputs: Names = (),
    tie: References = (),
    sets: References = (),
    given: Names = (),
    positive: Reference | None = None,
    cutoff: float | None = None,
    tolerance: float | None = None,
    samples: int | None = None,
    epsilon: float | None = None,
    score_range: tuple[float, float] = (0, 1),
    frame: Literal["polars", "pandas", "numpy"] | None = None,
    trust_model: bool = False,
    seed: int = SEED,
    executor: Executor | None = None,
) -> Report:
    """Measure which inputs drive a model's answer for a person, for a group, or between two groups.

    Args:
        model: A function from a data frame to scores, or a fitted estimator or pipeline. As text:
            `module:name`, or a file of skops, ONNX, XGBoost or LightGBM.
        data: The people from whom interventions take their values. The model is given the same kind of
            frame, with the same types.
        rows: The people to explain: positions in the data, from 0, or a table of other rows.
        method: How influence is measured. Shapley values add up to the quantity minus its baseline.
        quantity: What is explained. The default is `score` with rows, `rate` with one group, `disparity`
            with a group column, and otherwise `average`.
        group: The groups: a column, a cut such as "age < 25", or a Series. It need not be an input. Repeat it
            for their combinations.
        groups: The groups to explain. A disparity is the first minus the second, or minus everyone else.
        measure: The rate in which a disparity lies, as in `model fairness`.
        actual: For a gap in errors: what truly happened, as a column or a rule.
        weight: A column of survey weights.
        inputs: The columns that the model takes. The default is those it was fitted on, or else all.
        tie: Columns that move as one input, such as `education,education_num` or `race=race_*`.
        sets: For the method `set`: inputs to replace together, such as `age,education`. Repeatable.
            The default is every pair of up to 20 inputs.
        given: For the method `marginal`: the inputs that are replaced already. The default is all others.
        positive: The class whose score or rate is explained. The default is the second of two.
        cutoff: The score from which the decision is positive. The default is the model's own decision.
        tolerance: Sample until no 95% interval extends further than this; 0 asks for exact values. The
            default is 1% of the spread of the model's answers for a person, and 0.5% for a group.
        samples: Make this many draws for each row or group, however wide the intervals are then.
        epsilon: Make the report differentially private with this budget.
        score_range: With epsilon: bounds on the model's scores that are known without the data.
        frame: What a file of data becomes. The default is what an estimator was fitted on; a function gets
            polars, or pandas if it works only with that.
        trust_model: Load a pickle, or a skops file with unknown types. Either can run any code.
        seed: Fixes the sampling, and never the privacy noise.
        executor: Where to run the model. The result is the same as that of a local run.
    """
    from skewscope.model._influence.estimation import estimate
    from skewscope.model._influence.loading import load_question
    from skewscope.model._influence.privacy import release
    from skewscope.model._influence.question import Request
    from skewscope.model._influence.report import build_private_report, build_report, matrix_digest
    from skewscope.model.groups import check_order, terms_of
    from skewscope.model.models import load_model

    _check_precision(tolerance, samples, epsilon, score_range)
    check_choice("--measure", measure, get_args(Gap))
    check_order(data, *terms_of(group), actual, weight)
    if epsilon is not None and (weight is not None or actual is not None):
        raise InputError(
            "--epsilon bounds what one person adds to a plain rate. Leave out --weight and --actual."
        )
    if cutoff is not None and not math.isfinite(cutoff):
        raise InputError(f"--cutoff must be a score, such as 0.5, and is {cutoff}.")
    model = load_model(model, trust_model)
    request = Request(
        method,
        quantity,
        terms_of(group),
        groups,
        inputs,
        tie,
        sets,
        given,
        positive,
        cutoff,
        epsilon is not None,
        measure,
        actual,
        weight,
    )
    people, question = load_question(model, data, rows, frame, request)
    if epsilon is not None:
        return build_private_report(question, release(question, epsilon, score_range, seed, executor))
    report = build_report(question, estimate(question, tolerance, samples, seed, executor), seed)
    if not isinstance(data, str | os.PathLike) and (digest := matrix_digest(people)):
        report.provenance["inputs"] = {"data": digest}
    return report


def _check_precision(
    tolerance: float | None, samples: int | None, epsilon: float | None, score_range: tuple[float, float]
) -> None:
    if sum(option is not None for option in (tolerance, samples, epsilon)) > 1:
        raise InputError(
            "Give one of --tolerance, --samples and --epsilon: each decides how much is sampled."
        )
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise InputError(f"--tolerance must be 0 or more, such as 0.01, and is {tolerance}.")
    if samples is not None and not (isinstance(samples, Integral) and samples >= 8):
        raise InputError(f"--samples must be a whole number of at least 8, and is {samples}.")
    if epsilon is not None and not 0 < epsilon < math.inf:
        raise InputError(f"--epsilon must be above 0, such as 1, and is {epsilon}.")
    if not -math.inf < score_range[0] < score_range[1] < math.inf:
        raise InputError("--score-range takes the lowest score and then the highest.")
