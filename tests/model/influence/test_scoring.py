from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.svm import SVC, OneClassSVM
from sklearn.tree import DecisionTreeClassifier

from skewscope import model
from skewscope.errors import InputError

X = np.random.default_rng(0).normal(size=(300, 3))
KINDS = np.array(["high", "low", "middle"])[np.digitize(X[:, 0], [-0.5, 0.5])]


def nan_for_a_mix(x):
    return np.where(np.isin(x[:, 0] + x[:, 1], X[:, 0] + X[:, 1]), x[:, 0], np.nan)


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (lambda x: 1 / 0, "raised ZeroDivisionError"),
        (lambda x: np.where(x[:, 0] > 0, np.nan, 1), "NaN"),
        (nan_for_a_mix, "NaN"),
        (lambda x: [None] * len(x), "no value"),
        (lambda x: pd.array([None, *(x[1:, 0] > 0)], "boolean"), "no value for 1 of"),
        (lambda x: [{"score": 1}] * len(x), "returned a dict for a row"),
        (DecisionTreeClassifier().fit(X, X > 0), "several labels"),
        (SVC(decision_function_shape="ovo").fit(X, KINDS), "pairs of classes"),
        (Ridge().fit(X, X[:, :2]), "predicts 2 numbers"),
        (lambda x: x[1:, 0], "wrong length"),
        (lambda x: 0.5, "wrong length"),
        (lambda x: x[:, 0] + np.random.default_rng().normal(0, 0.01, len(x)), "differently each time"),
        (lambda x: x[:, 0] + np.random.default_rng().normal(), "differently each time"),
        (lambda x: x[:, 0] / x[:, 0].std(), "others in the batch"),
        (LogisticRegression(), "not fitted"),
        ({"weights": 1}, "type dict is not a model"),
        (lambda x: np.where(x[:, 0] > 0, "yes", "no"), "--positive"),
        (LogisticRegression().fit(X, KINDS), "high, low and middle. Name one"),
    ],
)
def test_a_model_that_cannot_be_explained_is_told_why(broken, cause):
    with pytest.raises(InputError, match=cause):
        model.influence(broken, X, rows=0)


def value(*arguments, **options):
    return model.influence(*arguments, samples=8, **options).tables["quantity"].row(0, named=True)


def test_the_score_is_the_probability_of_the_chosen_class():
    classifier = LogisticRegression().fit(X, KINDS)
    assert value(classifier, X, rows=0, positive="low")["value"] == pytest.approx(
        classifier.predict_proba(X)[0, 1]
    )


def test_a_margin_changes_its_sign_for_the_first_class():
    classifier = RidgeClassifier().fit(X, X[:, 0] > 0)
    assert value(classifier, X, rows=0, positive=False)["value"] == pytest.approx(
        -classifier.decision_function(X)[0]
    )


@pytest.mark.parametrize(
    "decide",
    [
        LogisticRegression(C=1e6).fit(X, KINDS),
        lambda x: np.digitize(x[:, 0], [-0.5, 0.5]),
        lambda x: pl.Series(["a", "b", "c"])[np.digitize(x[:, 0], [-0.5, 0.5])],
    ],
)
def test_a_decision_among_several_classes_is_kept_or_lost(decide):
    found = value(decide, X, rows=0, quantity="decision")
    assert (found["value"], found["baseline"]) == (1, pytest.approx(np.mean(KINDS[0] == KINDS)))


def test_a_probability_decides_at_one_half_and_another_score_needs_a_threshold():
    share = np.mean((X[:, 0] > 0) == (X[0, 0] > 0))
    assert value(lambda x: 1 / (1 + np.exp(-x[:, 0])), X, rows=0, quantity="decision")[
        "baseline"
    ] == pytest.approx(share)
    assert value(lambda x: x[:, 0], X, rows=0, quantity="decision", cutoff=0)["baseline"] == pytest.approx(
        share
    )
    with pytest.raises(InputError, match="--cutoff"):
        value(lambda x: x[:, 0], X, rows=0, quantity="decision")


def test_the_average_of_scores_is_their_mean_absolute_change():
    assert value(lambda x: x[:, 0], X)["baseline"] == pytest.approx(-np.abs(X[:, :1] - X[:, 0]).mean())


def test_the_outputs_of_a_regressor_are_not_taken_for_classes():
    regressor = Ridge().fit(X, X[:, :2])
    predicted = regressor.predict(X)[:, 0]
    assert value(regressor, X, positive=0)["baseline"] == pytest.approx(
        -np.abs(predicted[:, None] - predicted).mean()
    )


def test_the_score_of_an_outlier_detector_is_its_margin():
    detector = OneClassSVM().fit(X)
    assert value(detector, X, rows=0)["value"] == pytest.approx(detector.decision_function(X)[0])


def test_decimal_answers_are_numbers():
    assert value(lambda x: [Decimal(cell) for cell in x[:, 0]], X, rows=0)["value"] == X[0, 0]


@pytest.mark.parametrize("option", [{"samples": 100.0}, {"cutoff": np.nan}])
def test_an_option_that_is_no_usable_number_is_named(option):
    with pytest.raises(InputError, match=f"--{next(iter(option))} must be"):
        model.influence(lambda x: x[:, 0], X, **option)
