"""Does a model exaggerate its training data?"""

from __future__ import annotations

from skewscope.options import SEED, Columns, Names, TableLike, as_names
from skewscope.report import Report, command


@command("model amplification", inputs=("train", "predictions", "truth"))
def amplification(
    train: TableLike,
    predictions: TableLike,
    *,
    output: Names = "output",
    group: Names = "group",
    truth: TableLike | None = None,
    instance: str | None = None,
    count: str | None = None,
    margin: float = 0.05,
    column: Columns = (),
    seed: int = SEED,
) -> Report:
    """Measure how far predictions exaggerate the link between outputs and groups in the training data.

    Args:
        train: The training labels: an output and a group in each row.
        predictions: The predicted labels, in the same columns.
        output: The column of outputs, with `|` between several. Repeat it for one column of flags a label.
        group: The column of groups, or a cut such as "age < 25". Repeat it for their combinations.
        truth: The true labels of the predicted instances, unless `predictions` has them as `true_` columns.
        instance: The column that joins the rows of one instance. The default is `instance`, if there is one.
        count: A column that says how many instances a row stands for.
        margin: How far a group's share of an output may lie from its share in training.
        column: Another name that a column has in one of the tables, such as `verb=predicted_verb`.
        seed: Unused: nothing here is random.
    """
    from skewscope.model._amplification.labels import Layout, check_share, matched, read_labels, read_truth
    from skewscope.model._amplification.report import build_report

    check_share("margin", margin)
    layout = Layout(as_names(output), as_names(group), instance, count, column)
    tables = layout.read(train, "training"), layout.read(predictions, "predictions")
    layout.check_named(tables)
    known, predicted = read_labels(tables[0], layout), read_labels(tables[1], layout)
    true = read_truth(truth, tables[1], layout)
    if true is None:
        return build_report(known.tallied(), predicted.tallied(), None, margin)
    return build_report(known.tallied(), predicted, matched(true, predicted.ids, predicted.instances), margin)
