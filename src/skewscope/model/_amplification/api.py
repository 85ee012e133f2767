"""Does a model exaggerate its training data, and can that be undone?"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from skewscope.errors import InputError
from skewscope.options import SEED, Columns, Names, Reference, TableLike, as_names
from skewscope.report import Report, command

if TYPE_CHECKING:
    from skewscope.model._amplification.labels import Layout
    from skewscope.tables.read import Table


@command("model amplification", inputs=("train", "predictions", "truth"))
def amplification(
    train: TableLike,
    predictions: TableLike,
    *,
    output: Names = "output",
    group: str = "group",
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
        group: The column of groups.
        truth: The true labels of the predicted instances, unless `predictions` has them as `true_` columns.
        instance: The column that joins the rows of one instance. The default is `instance`, if there is one.
        count: A column that says how many instances a row stands for.
        margin: How far a group's share of an output may lie from its share in training.
        column: Another name that a column has in one of the tables, such as `verb=predicted_verb`.
        seed: Unused: nothing here is random.
    """
    from skewscope.model._amplification.amplification_report import build_report
    from skewscope.model._amplification.labels import Layout, matched, read_labels, read_truth

    _check_share("margin", margin)
    layout = Layout(as_names(output), group, instance, count, column)
    tables = layout.read(train, "training"), layout.read(predictions, "predictions")
    _check_named(layout, tables)
    known, predicted = read_labels(tables[0], layout), read_labels(tables[1], layout)
    true = read_truth(truth, tables[1], layout)
    if true is None:
        return build_report(known.tallied(), predicted.tallied(), None, margin)
    return build_report(known.tallied(), predicted, matched(true, predicted.ids, predicted.instances), margin)


@command("model calibrate", inputs=("train", "scores", "truth", "penalties"))
def calibrate(
    train: TableLike,
    scores: Reference,
    *,
    output: Names = "output",
    group: str = "group",
    margin: float = 0.05,
    probabilities: bool = False,
    log_odds: bool = False,
    multi_label: bool = False,
    keep: float = 0.25,
    polish: bool = True,
    truth: TableLike | None = None,
    penalties: Reference | None = None,
    instance: str | None = None,
    count: str | None = None,
    column: Columns = (),
    seed: int = SEED,
) -> Report:
    """Change as little as possible, so that each output has the shares of groups that it has in training.

    Args:
        train: The training labels, as for `model amplification`.
        scores: A table of instance, output, group and score, by default a log-probability. Or a decoder
            (`module:name`): a function from penalties to each instance's best structure.
        output: The column of outputs.
        group: The column of groups.
        margin: How far a group's share of an output may lie from its share in training.
        probabilities: The scores are probabilities.
        log_odds: The scores are raw: log-odds for labels, or any numbers that may be added up.
        multi_label: Pick one group and any set of labels, instead of one row, for each instance.
        keep: The share of its instances that each output must keep. Even at 0 it keeps one.
        polish: In a small problem, search on for the best answers after the constraints are met.
        truth: The true labels, for the accuracy, unless `scores` has them as `true_` columns.
        penalties: Apply the penalties of an earlier report, or of its JSON file, to each instance alone.
        instance: The column of instances, if it is not called `instance`.
        count: A column of `train` that says how many instances a row stands for.
        column: Another name that a column has, such as `score=logit`.
        seed: Fixes the trial penalties that a decoder is given.
    """
    from skewscope.model._amplification.calibration import calibrate_scores
    from skewscope.model._amplification.calibration_report import build_report
    from skewscope.model._amplification.labels import Layout, read_labels, read_truth
    from skewscope.model._amplification.penalties import Penalties
    from skewscope.model._amplification.scores import read_scores
    from skewscope.model.references import import_object

    _check_share("margin", margin)
    _check_share("keep", keep)
    layout = Layout(as_names(output), group, instance, count, column)
    tables = [layout.read(train, "training")]
    if isinstance(scores, str | os.PathLike) and ":" in Path(scores).name and not Path(scores).exists():
        scores = import_object(str(scores))
    if not callable(scores):
        tables.append(layout.read(scores, "scores", "score"))
        scores = read_scores(tables[1], layout, probabilities, log_odds, multi_label)
    _check_named(layout, tables)
    known = read_labels(tables[0], layout)
    true = read_truth(truth, tables[1] if len(tables) > 1 else None, layout)
    saved = None if penalties is None else Penalties.load(penalties)
    return build_report(
        calibrate_scores(known, scores, true, saved, margin=margin, keep=keep, polish=polish, seed=seed),
        known.warnings(),
    )


def _check_share(option: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise InputError(f"--{option} is a share from 0 to 1, such as 0.05, and was given {value:g}.")


def _check_named(layout: Layout, tables: Sequence[Table]) -> None:
    """A column that the user named may be missing from one table, and not from all."""
    for name in filter(None, (layout.instance, layout.count)):
        if not any(table.find(name) for table in tables):
            tables[-1].require(name, option=False)
