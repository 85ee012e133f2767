"""Precision, recall, F1 and AUC for each reader, and their means over readers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from skewscope.relevance.methods import Prediction
from skewscope.stats.arrays import Bools, Floats
from skewscope.stats.intervals import Interval, mean_interval

MEASURES = ("precision", "recall", "f1", "auc")
_BOUNDS = {"readers": pl.Int64, "mean": pl.Float64, "low": pl.Float64, "high": pl.Float64}


def measure(prediction: Prediction, truth: Bools) -> dict[str, float | None]:
    """None where a measure has no meaning. A filter that keeps nothing has precision 0, as in the paper."""
    relevant, kept, hits = int(truth.sum()), int(prediction.keep.sum()), int((prediction.keep & truth).sum())
    if not relevant:
        return dict.fromkeys(MEASURES)
    return {
        "precision": hits / max(kept, 1),
        "recall": hits / relevant,
        "f1": 2 * hits / (kept + relevant),
        "auc": None if truth.all() else auc(prediction.score, truth),
    }


def auc(score: Floats, truth: Bools) -> float:
    """The chance that a relevant post outscores an irrelevant one. A tie counts half."""
    others = np.sort(score[~truth])
    beaten = np.searchsorted(others, score[truth]) + np.searchsorted(others, score[truth], side="right")
    return float(beaten.mean() / (2 * len(others)))


def score_interval(scores: Floats) -> Interval:
    """Bounds for the mean of readers' scores, which lie in 0…1 and are often mostly zeros.

    Student's bounds are too narrow for those, so each end is found with one more reader at that extreme.
    """
    return Interval(
        scores.mean(),
        np.maximum(mean_interval(np.append(scores, 0)).low, 0),
        np.minimum(mean_interval(np.append(scores, 1)).high, 1),
    )


def means(scores: pl.DataFrame, methods: Sequence[str]) -> pl.DataFrame:
    """The reader is the unit: each counts once, however many posts they have."""
    rows = []
    for method in methods:
        for name in MEASURES:
            values = scores.filter(method=method)[name].drop_nulls().to_numpy()
            rows.append((method, name, len(values), *_row(score_interval(values) if len(values) else None)))
    return pl.DataFrame(rows, schema={"method": pl.String, "measure": pl.String, **_BOUNDS}, orient="row")


def differences(scores: pl.DataFrame, methods: Sequence[str]) -> pl.DataFrame:
    """The default's lead over each other method, paired by reader."""
    rows = []
    ours = scores.filter(method="default")
    for method in [name for name in methods if name != "default"] if ours.height else []:
        for name in ("f1", "auc"):
            lead = (ours[name] - scores.filter(method=method)[name]).drop_nulls().to_numpy()
            rows.append((method, name, len(lead), *_row(mean_interval(lead) if len(lead) else None)))
    low, high = pl.col("low"), pl.col("high")
    verdict = pl.when(low > 0).then(pl.lit("better")).when(high < 0).then(pl.lit("worse"))
    table = pl.DataFrame(rows, schema={"against": pl.String, "measure": pl.String, **_BOUNDS}, orient="row")
    return table.with_columns(
        low.clip(-1, 1), high.clip(-1, 1), verdict=verdict.otherwise(pl.lit("cannot tell"))
    )


def _row(interval: Interval | None) -> Sequence[float | None]:
    return [float(interval.estimate), float(interval.low), float(interval.high)] if interval else [None] * 3
