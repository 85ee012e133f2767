"""A table of scores, or a decoder, as a problem for the solver."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.model._amplification.bias import Corpus
from skewscope.model._amplification.labels import Layout
from skewscope.model._amplification.names import Coded, read_instances
from skewscope.model._calibrate.candidates import Candidates
from skewscope.model._calibrate.decoder import Decoder
from skewscope.model._calibrate.multilabel import MultiLabel
from skewscope.model._calibrate.problem import Options, Problem
from skewscope.stats.arrays import Floats, Ints
from skewscope.tables.read import Table

SURE = 1e-12  # a label's probability is kept this far from 1, so that a constraint can still remove it
MOST_GAINS = 500_000_000  # instances × groups × labels


@dataclass(frozen=True, slots=True)
class Scores:
    """The rows of the table. An empty output or group is −1."""

    table: Table
    instance: Ints
    ids: pl.Series
    output: Coded
    group: Coded
    score: Floats
    log_odds: bool
    multi_label: bool

    def problem(self, outputs: list[str], groups: list[str]) -> Problem:
        output, group, shape = (
            self.output.among(outputs),
            self.group.among(groups),
            (len(outputs), len(groups)),
        )
        if self.multi_label:
            return self._multi_label(output, group, shape)
        if min(output.min(), group.min()) < 0:
            place = self.table.place(int(np.minimum(output, group).argmin()))
            raise InputError(
                f"{place}: a candidate needs an output and a group. For sets of labels, add --multi-label."
            )
        columns = self.instance, output, group, self.score
        if self.score.min() == -np.inf:
            possible = self.score > -np.inf
            self._require_choice(np.bincount(self.instance[possible], minlength=len(self.ids)) > 0)
            columns = self.instance[possible], output[possible], group[possible], self.score[possible]
        return Candidates.of(*columns, shape=shape)

    def _multi_label(self, output: Ints, group: Ints, shape: tuple[int, int]) -> MultiLabel:
        size = len(self.ids), shape[1] + 1, shape[0] + 1  # the last of each stands for an empty cell
        if np.prod(size, dtype=float) > MOST_GAINS:
            raise InputError(
                f"{self.table.name} has more than {MOST_GAINS:,} instances × groups × labels. Split it."
            )
        given = np.full(size, np.nan)
        given[self.instance, group, output] = self.score
        if np.count_nonzero(~np.isnan(given)) < len(self.score):
            key = pl.Series(np.ravel_multi_index((self.instance, group, output), size, mode="wrap"))
            place = self.table.place((~key.is_first_distinct()).arg_true()[0])
            raise InputError(
                f"{place}: this instance, output and group have a score already. Keep one of the rows."
            )
        if np.isnan(base := given[:, :-1, -1]).all():
            raise InputError(
                f"{self.table.name} has no score for the groups. With --multi-label, give each instance one "
                "row for each group, with an empty output."
            )
        labels = np.where(np.isnan(given[:, :-1, :-1]), given[:, -1:, :-1], given[:, :-1, :-1])
        base, labels = (np.where(np.isnan(values), -np.inf, values) for values in (base, labels))
        self._require_choice(np.isfinite(base).any(1))
        if self.log_odds:
            return MultiLabel(base, labels)
        absent = np.log(np.maximum(-np.expm1(labels), SURE))
        return MultiLabel(base + absent.sum(2), labels - absent)

    def _require_choice(self, possible: Any) -> None:
        if not possible.all():
            name = self.ids[int(possible.argmin())]
            raise InputError(
                f'{self.table.name}: instance "{name}" has no choice with a probability above 0.'
            )


def read_scores(
    table: Table, layout: Layout, probabilities: bool, log_odds: bool, multi_label: bool
) -> Scores:
    if probabilities and log_odds:
        raise InputError("The scores are --probabilities or --log-odds, and cannot be both.")
    column = table.require("score", "log_probability", "logprob", "probability")
    score = table.numbers(column, required=True).to_numpy()
    low, high = score.min(), score.max()
    if probabilities and (low < 0 or high > 1):
        raise table.error(
            int(((score < 0) | (score > 1)).argmax()), column, "is no probability. Leave out --probabilities."
        )
    if high == np.inf:
        raise table.error(int(score.argmax()), column, "is infinite. Correct it.")
    if not (probabilities or log_odds) and high > 0 and (multi_label or (low >= 0 and high <= 1)):
        cause = "is above 0, so it is no log-probability. Add --probabilities, or --log-odds for raw scores."
        raise table.error(int(score.argmax()), column, cause)
    if probabilities:
        with np.errstate(divide="ignore"):
            score = np.log(score)
    instance, ids = read_instances(table, table.require(layout.instance or "instance"))
    output = Coded.of(
        table.text(table.require(layout.outputs[0] if len(layout.outputs) == 1 else "output", "output"))
    )
    group = Coded.of(table.text(table.require(layout.group, "group")))
    return Scores(table, instance, ids, output, group, score, log_odds, multi_label)


def corpus_of(problem: Problem, picks: Options) -> Corpus:
    """The picks as records. An instance without a label has one record, with its group if that is known."""
    sizes = np.diff(picks.cells.indptr)
    output, group = np.divmod(picks.cells.indices, problem.shape[1])
    bare = np.flatnonzero(sizes == 0)
    none = np.full(len(bare), -1)
    instance = np.concatenate([picks.instance.repeat(sizes), bare])
    order = instance.argsort(kind="stable")
    group = np.concatenate([group, none if isinstance(problem, Decoder) else picks.tag[bare]])
    return Corpus(instance[order], np.concatenate([output, none])[order], group[order], None, problem.shape)
