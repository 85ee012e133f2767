"""Training data beside predictions, as tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from skewscope.model._amplification.bias import Corpus, favoured, mean_amplification, violations
from skewscope.stats.arrays import Floats
from skewscope.stats.corrections import benjamini_hochberg
from skewscope.stats.differences import difference_interval
from skewscope.stats.ratios import ratio_p
from skewscope.stats.verdicts import CANNOT_TELL, significant


@dataclass(frozen=True, slots=True)
class Comparison:
    outputs: list[str]
    groups: list[str]
    train: Corpus
    predicted: Corpus
    margin: float

    def pairs(self, truth: Corpus | None = None) -> pl.DataFrame:
        train, predicted = self.train, self.predicted
        change = difference_interval(predicted.counts, predicted.sizes, train.counts, train.sizes)
        counted = 1 if train.is_counted and predicted.is_counted else np.nan
        adjusted = _adjusted_p(predicted, train) * counted
        toward = np.where(favoured(train), change.estimate, -change.estimate) > 0
        verdicts = {
            "never predicted": np.broadcast_to(predicted.sizes == 0, toward.shape),
            "not in training": np.broadcast_to(train.sizes == 0, toward.shape),
            CANNOT_TELL: ~significant(adjusted),
        }
        if truth is not None:
            beyond = significant(_adjusted_p(predicted, truth)) & (
                (predicted.bias - truth.bias) * change.estimate > 0
            )
            verdicts["may be the test data"] = ~beyond
        numbers = {
            "train_bias": train.bias,
            "predicted_bias": predicted.bias,
            "amplification": change.estimate,
            "low": change.low * counted,
            "high": change.high * counted,
            "p_adjusted": adjusted,
            "verdict": np.select([*verdicts.values(), toward], [*verdicts, "amplified"], "dampened"),
            "violation": violations(train, predicted, self.margin),
            "favoured": favoured(train),
            "train_count": train.counts,
            "predicted_count": predicted.counts,
        } | ({} if truth is None else {"true_bias": truth.bias})
        table = self.cells(**numbers).filter((train.sizes + predicted.sizes > 0).repeat(len(self.groups)))
        return table.cast({"train_count": pl.Int64, "predicted_count": pl.Int64}) if counted == 1 else table

    def cells(self, **values: Any) -> pl.DataFrame:
        """One row for each output and group, from arrays of that shape."""
        output, group = np.indices(self.train.shape).reshape(2, -1)
        names = {
            "output": pl.Series(self.outputs).gather(output),
            "group": pl.Series(self.groups).gather(group),
        }
        return pl.DataFrame(
            names | {name: column.ravel() for name, column in values.items()}, nan_to_null=True
        )

    def totals(self) -> dict[str, Any]:
        mean = mean_amplification(self.train, self.predicted)
        known, seen = self.train.sizes > 0, self.predicted.sizes > 0
        numbers = {"mean_amplification": mean.estimate, "low": mean.low, "high": mean.high}
        return {name: None if np.isnan(value) else float(value) for name, value in numbers.items()} | {
            "violations": int(violations(self.train, self.predicted, self.margin).any(1).sum()),
            "outputs": int((known & seen).sum()),
            "never_predicted": int((known & ~seen).sum()),
        }


def _adjusted_p(one: Corpus, other: Corpus) -> Floats:
    sizes = [np.broadcast_to(corpus.sizes, one.shape) for corpus in (one, other)]
    both, p = (sizes[0] > 0) & (sizes[1] > 0), np.full(one.shape, np.nan)
    first, second = (one.counts[both], sizes[0][both]), (other.counts[both], sizes[1][both])
    p[both] = np.minimum(ratio_p(*first, *second, 1), ratio_p(*second, *first, 1))
    return benjamini_hochberg(p).reshape(one.shape)
