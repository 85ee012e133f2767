"""Exact Shapley values of tree ensembles, from shap's interventional tree explainer."""

import warnings
from importlib.util import find_spec
from typing import Any

import numpy as np

from skewscope.model._influence.game import Game
from skewscope.stats.arrays import Floats, Ints

# Those whose answer is the sum of their trees'. A boosted classifier's probability is not.
_FAMILIES = ("DecisionTree", "ExtraTree", "ExtraTrees", "RandomForest")
_SUMS_OF_TREES = {
    *(family + task for family in _FAMILIES for task in ("Classifier", "Regressor")),
    "GradientBoostingRegressor",
    "HistGradientBoostingRegressor",
}
PAIR_COST = 8  # one subject and donor, in evaluations of the ensemble
START_COST = 200_000  # loading shap and reading the trees


def tree_cost(game: Game, subjects: int) -> float:
    """What the tree explainer would cost in model evaluations; infinite where it does not apply."""
    model, matrix = _ensemble(game), game.frame.matrix
    applies = (
        type(model).__name__ in _SUMS_OF_TREES
        and type(model).__module__.startswith("sklearn.")
        and game.inputs == len(game.owners)
        and matrix is not None
        and np.isfinite(matrix).all()
        and find_spec("shap") is not None
    )
    return START_COST + PAIR_COST * subjects * len(game.donors) if applies else np.inf


def tree_shapley(game: Game, subjects: Ints, totals: Floats) -> Floats | None:
    """The values, or None if shap misreads the trees, which shows in values that miss their `totals`."""
    import shap

    rows = np.asarray(game.frame.matrix, float).T
    masker = shap.maskers.Independent(rows[game.donors], max_samples=len(game.donors))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Passing .* background samples")
        explainer = shap.TreeExplainer(_ensemble(game), masker, feature_perturbation="interventional")
    values = explainer.shap_values(rows[subjects], check_additivity=False)
    if game.scorer.classes:
        values = values[..., game.scorer.classes.index(str(game.scorer.positive_class()))]
    missed = totals - values.sum(1)
    if np.abs(missed).max() > 1e-6 * np.ptp(game.answers):
        return None
    # shap works in single precision.
    values[np.arange(len(values)), np.abs(values).argmax(1)] += missed
    return values


def _ensemble(game: Game) -> Any:
    return getattr(game.scorer.call, "__self__", None)
