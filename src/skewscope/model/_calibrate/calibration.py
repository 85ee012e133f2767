"""Calibrate a model's scores against its training data, and set the results side by side."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from skewscope.model._amplification.bias import Corpus
from skewscope.model._amplification.comparison import Comparison
from skewscope.model._amplification.labels import Labels, matched
from skewscope.model._amplification.names import shared_names
from skewscope.model._amplification.report import check_overlap, check_truth
from skewscope.model._calibrate.decoder import Decode, Decoder
from skewscope.model._calibrate.penalties import Penalties
from skewscope.model._calibrate.problem import Constraints, Options, Problem
from skewscope.model._calibrate.scores import Scores, corpus_of
from skewscope.model._calibrate.solver import Solution, apply_penalties, solve


@dataclass(frozen=True, slots=True)
class Calibration:
    problem: Problem
    solution: Solution
    before: Comparison
    after: Comparison
    truth: Corpus | None
    ids: pl.Series
    applied: bool  # saved penalties were applied, and nothing was solved

    @property
    def changed(self) -> Any:
        """Whether each instance has another answer than before."""
        return ~_same(self.before.predicted, self.after.predicted, len(self.ids))

    def accuracy(self, predicted: Corpus) -> float | None:
        """The share of instances whose outputs and group are all right."""
        return None if self.truth is None else float(_same(predicted, self.truth, len(self.ids)).mean())

    def predictions(self) -> pl.DataFrame:
        """One row for each instance and label."""
        after, before = self.after.predicted, self.before.predicted
        outputs, groups = (
            pl.Series([*names, None], dtype=pl.String) for names in (self.after.outputs, self.after.groups)
        )
        columns = {
            "instance": self.ids[after.instance],
            "output": outputs[after.output],
            "group": groups[after.group],
        }
        original = pl.DataFrame(
            {
                "instance": before.instance,
                "output_before": outputs[before.output],
                "group_before": groups[before.group],
            }
        )
        if original.height > len(self.ids):
            joined = pl.all().drop_nulls().unique(maintain_order=True).str.join("|").replace("", None)
            original = original.group_by("instance", maintain_order=True).agg(joined)
        table = pl.DataFrame(columns).hstack(original.drop("instance")[after.instance])
        table = table.with_columns(changed=self.changed[after.instance])
        if isinstance(self.problem, Decoder):
            details = [self.problem.structures[tag][3] for tag in self.solution.picks.tag]
            texts = pl.Series(
                [None if detail is None else str(detail) for detail in details], dtype=pl.String
            )
            table = table.with_columns(structure=texts[after.instance]) if texts.count() else table
        return table


def calibrate_scores(
    train: Labels,
    scores: Scores | Decode,
    truth: Labels | None,
    penalties: Penalties | None,
    *,
    margin: float,
    keep: float,
    polish: bool,
    seed: int,
) -> Calibration:
    check_truth(train, truth)
    groups = shared_names(train.group.names, truth.group.names if truth else [])
    listed = scores.output.names if isinstance(scores, Scores) else []
    outputs = shared_names(train.output.names, listed, truth.output.names if truth else [])
    if isinstance(scores, Scores):
        check_overlap(train, scores.table.name, listed, scores.group.names)
        problem = scores.problem(outputs, groups)
    else:
        problem = Decoder(scores, outputs, groups, seed)
    known = train.corpus(outputs, groups)
    if penalties is None:
        solution = solve(
            problem, Constraints(known.bias, margin, np.zeros(len(outputs), int)), keep=keep, polish=polish
        )
    else:
        solution = apply_penalties(problem, penalties.matrix(outputs, groups))
    if isinstance(problem, Decoder):
        returned = {pair for _, _, pairs, _ in problem.structures for pair in pairs}
        check_overlap(train, "The decoder", [pair[0] for pair in returned], [pair[1] for pair in returned])
    size = len(solution.picks.score)
    ids = scores.ids if isinstance(scores, Scores) else pl.int_range(size, eager=True)

    def compared(picks: Options) -> Comparison:
        return Comparison(outputs, groups, known, corpus_of(problem, picks), margin)

    by_row = truth is not None and truth.ids is None and not isinstance(scores, Scores)
    true = matched(truth, None if by_row else ids, size).corpus(outputs, groups) if truth else None
    return Calibration(
        problem,
        solution,
        compared(solution.original),
        compared(solution.picks),
        true,
        ids,
        penalties is not None,
    )


def _same(one: Corpus, other: Corpus, instances: int) -> Any:
    width = (one.shape[0] + 1) * (one.shape[1] + 1)
    keys = [
        corpus.instance.astype(np.int64) * width + (corpus.output + 1) * (one.shape[1] + 1) + corpus.group + 1
        for corpus in (one, other)
    ]
    first, second = (pl.Series(key).unique().to_numpy() for key in keys)
    return np.bincount(np.setxor1d(first, second, assume_unique=True) // width, minlength=instances) == 0
