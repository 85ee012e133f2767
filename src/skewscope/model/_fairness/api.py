"""The public function of `model fairness`."""

from __future__ import annotations

from typing import Literal

from skewscope.errors import InputError
from skewscope.options import SEED, Names, Reference, References, TableLike, as_names
from skewscope.people import MIN_CELL, THRESHOLD
from skewscope.report import Report, command


@command("model fairness", inputs=("table", "model"))
def fairness(
    table: TableLike,
    *,
    group: References,
    predicted: Reference | None = None,
    actual: Reference | None = None,
    reference: Reference | None = None,
    weight: Reference | None = None,
    score: Reference | None = None,
    model: Reference | None = None,
    positive: Reference | None = None,
    cutoff: float | None = None,
    inputs: Names = (),
    within: Names = (),
    category: Names = (),
    depth: Literal[0, 1, 2, 3] = 2,
    margin: float = 0.05,
    threshold: float = THRESHOLD,
    min_cell: int = MIN_CELL,
    frame: Literal["polars", "pandas", "numpy"] | None = None,
    trust_model: bool = False,
    seed: int = SEED,
) -> Report:
    """Compare how often groups are selected, and how often wrongly, and find among whom the gap is worst.

    In Python, a Series can stand for any of the columns.

    Args:
        table: A row for each person.
        group: The groups: a column, or a cut such as "age < 25". Repeat it for their combinations.
        predicted: The decision: a column of yes and no, or a rule such as "decile_score >= 5".
        actual: What truly happened: a column or a rule. Without it, only selection rates are compared.
        reference: The group that the others are compared with. The default is the largest.
        weight: A column of survey weights.
        score: A column of scores, for calibration. The default is the one that the decision is cut from.
        model: A model that makes the decisions, in place of `predicted`, as for `model influence`.
        positive: The label that means yes, among the decisions and the outcomes.
        cutoff: The score from which the decision is yes.
        inputs: The columns that the model takes. The default is those it was fitted on.
        within: A column to look for subgroups in. The default is all others. Repeatable.
        category: A column of numbers that are only codes, and so are not cut into ranges. Repeatable.
        depth: The most conditions that define a subgroup. 0 looks for none.
        margin: The gap in a rate that does not matter: 0.05 is 5 points.
        threshold: The ratio of rates that does not matter: 1.25 is the four-fifths rule.
        min_cell: Withhold counts of fewer people than this. 0 withholds nothing.
        frame: What a file becomes for the model, as for `model influence`.
        trust_model: Load a pickle, or a skops file with unknown types. Either can run any code.
        seed: Fixes the halves on which subgroups are chosen and measured.

    Returns:
        The tables `fairness` and `subgroups`; and `calibration` where there are scores and outcomes.
    """
    from skewscope.model._fairness import people
    from skewscope.model._fairness.calibration import calibration_curves
    from skewscope.model._fairness.comparison import fairness_tables
    from skewscope.model._fairness.report import build_report
    from skewscope.model._fairness.subgroups import worst_subgroups
    from skewscope.model.groups import check_order, columns_in, terms_of, with_terms
    from skewscope.people.ratios import Standard

    standard, terms = Standard(threshold, min_cell), terms_of(group)
    if not terms:
        raise InputError("Name the groups to compare, such as --group sex.")
    if (predicted is None) == (model is None):
        raise InputError('Give the decisions in one way: --predicted "a column or a rule", or --model.')
    if depth not in (0, 1, 2, 3) or not 0 <= margin < 1:
        raise InputError("--depth must be 0, 1, 2 or 3, and --margin a share such as 0.05.")
    if score is not None and actual is None:
        raise InputError("--score is for calibration, which needs the true outcomes too. Add --actual.")
    check_order(table, *terms, predicted, actual, weight, score)
    named = columns_in(*terms, predicted, actual, weight, score)
    read = people.open_table(table, [*named, *as_names(within)], everything=bool(depth and not within))
    others = [name for name in read.frame.columns if name not in set(map(read.find, named))]
    searched = [read.require(name, option=False) for name in as_names(within)] or others
    read, (predicted, actual, weight, score) = with_terms(
        read, predicted=predicted, actual=actual, weight=weight, score=score
    )
    scores, warnings = None, list[str]()
    if model is None:
        decisions, cut = people.decisions_in(read, predicted, cutoff, positive)
        score = score or cut
    else:
        from skewscope.model._fairness.deciding import decide
        from skewscope.model.models import load_model

        decisions, scores, positive, warnings = decide(
            load_model(model, trust_model),
            table,
            inputs=as_names(inputs),
            apart=columns_in(actual, weight),
            positive=positive,
            cutoff=cutoff,
            library=frame,
        )
    judged = people.judged(
        read,
        decisions,
        actual=actual,
        group=terms,
        reference=reference,
        weight=weight,
        positive=positive,
        min_cell=min_cell,
    )
    scores = None if actual is None else scores if score is None else people.read_scores(read, score)
    subgroups = worst_subgroups(
        judged, read, searched, as_names(category), depth=depth, min_cell=min_cell, seed=seed
    )
    rows, subgroup_rows = fairness_tables(judged, scores, subgroups, standard, margin)
    tables = {"fairness": rows, "subgroups": subgroup_rows}
    if scores is not None:
        tables["calibration"] = calibration_curves(judged, scores, min_cell)
    report = build_report(judged, tables, standard, margin, searched=bool(depth and searched))
    report.warnings += warnings
    report.notes += read.sheet.notes
    return report
