"""Can a model's amplification be undone?"""

from __future__ import annotations

import os
from pathlib import Path

from skewscope.options import SEED, Columns, Names, Reference, TableLike, as_names
from skewscope.report import Report, command


@command("model calibrate", inputs=("train", "scores", "truth", "penalties"))
def calibrate(
    train: TableLike,
    scores: Reference,
    *,
    output: Names = "output",
    group: Names = "group",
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
        group: The column of groups, or a cut such as "age < 25". Repeat it for their combinations.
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
    from skewscope.imports import import_object
    from skewscope.model._amplification.labels import Layout, check_share, read_labels, read_truth
    from skewscope.model._calibrate.calibration import calibrate_scores
    from skewscope.model._calibrate.penalties import Penalties
    from skewscope.model._calibrate.report import build_report
    from skewscope.model._calibrate.scores import read_scores

    check_share("margin", margin)
    check_share("keep", keep)
    layout = Layout(as_names(output), as_names(group), instance, count, column)
    tables = [layout.read(train, "training")]
    if isinstance(scores, str | os.PathLike) and ":" in Path(scores).name and not Path(scores).exists():
        scores = import_object(str(scores))
    if not callable(scores):
        tables.append(layout.read(scores, "scores", "score"))
        scores = read_scores(tables[1], layout, probabilities, log_odds, multi_label)
    layout.check_named(tables)
    known = read_labels(tables[0], layout)
    true = read_truth(truth, tables[1] if len(tables) > 1 else None, layout)
    saved = None if penalties is None else Penalties.load(penalties)
    return build_report(
        calibrate_scores(known, scores, true, saved, margin=margin, keep=keep, polish=polish, seed=seed),
        known.warnings(),
    )
