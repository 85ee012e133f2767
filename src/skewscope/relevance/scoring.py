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
    """Bounds for the mean of readers' scores, which lie in 0…1."""
    return _cautious_mean(scores, (0, 1), (0, 1))


def lead_interval(leads: Floats) -> Interval:
    """Bounds for a mean difference of scores. Two methods seldom differ by more than a half for a reader."""
    return _cautious_mean(leads, (min(leads.min(), -0.5), max(leads.max(), 0.5)), (-1, 1))


def _cautious_mean(values: Floats, extremes: tuple[float, float], limits: tuple[float, float]) -> Interval:
    """Student's bounds are too narrow when most values are zero, so each end gains an extreme reader."""
    lowered, raised = (mean_interval(np.append(values, extreme)) for extreme in extremes)
    return Interval(values.mean(), np.clip(lowered.low, *limits), np.clip(raised.high, *limits))


def means(scores: pl.DataFrame, methods: Sequence[str]) -> pl.DataFrame:
    """The reader is the unit: each counts once, however many posts they have."""
    rows = []
    for method in methods:
        own = scores.filter(method=method)
        for name in MEASURES:
            values = own[name].drop_nulls().to_numpy()
            rows.append((method, name, len(values), *_row(score_interval(values) if len(values) else None)))
    return pl.DataFrame(rows, schema={"method": pl.String, "measure": pl.String, **_BOUNDS}, orient="row")


def differences(scores: pl.DataFrame, methods: Sequence[str]) -> pl.DataFrame:
    """The default's lead over each other method, paired by reader."""
    rows = []
    ours = scores.filter(method="default")
    for method in [name for name in methods if name != "default"] if ours.height else []:
        for name in ("f1", "auc"):
            lead = (ours[name] - scores.filter(method=method)[name]).drop_nulls().to_numpy()
            rows.append((method, name, len(lead), *_row(lead_interval(lead) if len(lead) else None)))
    low, high = pl.col("low"), pl.col("high")
    verdict = pl.when(low > 0).then(pl.lit("better")).when(high < 0).then(pl.lit("worse"))
    table = pl.DataFrame(rows, schema={"against": pl.String, "measure": pl.String, **_BOUNDS}, orient="row")
    return table.with_columns(verdict=verdict.otherwise(pl.lit("cannot tell")))


def _row(interval: Interval | None) -> Sequence[float | None]:
    return [float(interval.estimate), float(interval.low), float(interval.high)] if interval else [None] * 3
