"""Fairness beside fairlearn, influence beside shap, and the calibration of a large table."""

import numpy as np

from benchmarks.harness import Row, time_python

PEOPLE, GROUPS = 1_000_000, 20
EXPLAINED = 100
INSTANCES, OUTPUTS = 25_000, 212  # as in the imSitu test set of Zhao et al. (2017)


def rows(scratch):
    yield Row(
        "model fairness",
        "Python",
        f"{PEOPLE:,} people, {GROUPS} groups, four rates",
        time_python(_fairness),
        "fairlearn's MetricFrame, without intervals",
        time_python(_metric_frame),
    )
    yield Row(
        "model influence",
        "Python",
        f"a boosted forest of 13 inputs, {EXPLAINED} people explained",
        time_python(_influence),
        "shap's permutation explainer",
        time_python(_shap),
        note="both with their defaults: shap takes its values from 100 rows of the data, and we from all 4,000",
    )
    work = f"{2 * INSTANCES * OUTPUTS:,} candidates, Parquet"
    yield Row("model calibrate", "Python", work, time_python(_calibrate, *_write_scores(scratch)))


def _decisions():
    import pandas as pd

    rng = np.random.default_rng(0)
    group, actual = rng.integers(GROUPS, size=PEOPLE), rng.random(PEOPLE) < 0.4
    predicted = rng.random(PEOPLE) < 0.2 + 0.5 * actual + 0.005 * group
    names = np.array([f"group {at}" for at in range(GROUPS)])
    return pd.DataFrame(
        {"group": names[group], "actual": actual.astype(int), "predicted": predicted.astype(int)}
    )


def _fairness():
    from skewscope import model

    table = _decisions()
    return lambda: model.fairness(table, predicted="predicted", actual="actual", group="group")


def _metric_frame():
    from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate, selection_rate
    from sklearn.metrics import precision_score

    table = _decisions()
    metrics = {
        rate.__name__: rate
        for rate in (selection_rate, false_positive_rate, false_negative_rate, precision_score)
    }
    columns = {"y_true": table["actual"], "y_pred": table["predicted"], "sensitive_features": table["group"]}
    return lambda: MetricFrame(metrics=metrics, **columns).by_group


def _forest():
    """A classifier and its data: correlated inputs whose weights fall off, an interaction and a bend."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    rng = np.random.default_rng(11)
    x = rng.normal(size=(4000, 13)) + 0.4 * rng.normal(size=(4000, 1))
    x[:, 1::3] = x[:, 1::3] > 0.5  # a third of the inputs are flags
    weights = rng.normal(size=13) / np.sqrt(1 + np.arange(13))
    odds = x @ weights * 1.8 / np.linalg.norm(weights) + x[:, 0] * x[:, 2] + np.abs(x[:, 3]) - 1
    forest = HistGradientBoostingClassifier(max_iter=60, random_state=0)
    return forest.fit(x, odds + rng.logistic(size=len(x)) > 0), x


def _influence():
    from skewscope import model

    forest, x = _forest()
    return lambda: model.influence(forest, x, rows=range(EXPLAINED))


def _shap():
    import shap

    forest, x = _forest()
    explainer = shap.PermutationExplainer(lambda rows: forest.predict_proba(rows)[:, 1], x, seed=0)
    explainer(x[:1], silent=True)  # compiles shap's masker
    return lambda: explainer(x[:EXPLAINED], silent=True)


def _write_scores(scratch):
    import polars as pl

    from validation.amplification import counted, listed, simulated

    counts, scores = simulated(INSTANCES, OUTPUTS, seed=22)
    files = scratch / "train.parquet", scratch / "scores.parquet"
    for file, table in zip(files, (counted(counts), listed(scores)), strict=True):
        table.with_columns(
            output=pl.format("verb {}", "output"), group=pl.format("group {}", "group")
        ).write_parquet(file)
    return files


def _calibrate(train, scores):
    from skewscope import model

    return lambda: model.calibrate(train, scores, count="n")
