"""Calibration as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils.validation import check_is_fitted

from skewscope.errors import InputError
from skewscope.model._calibrate.api import calibrate
from skewscope.model._calibrate.penalties import Penalties
from skewscope.stats.arrays import Floats, Numbers

LEAST_CHANCE = 1e-12  # a tree's probability of 0 is an estimate, and rules nothing out


class BiasCalibrator(MetaEstimatorMixin, BaseEstimator):
    """Predict an output and a group together, in the shares that they have in the training data.

    Args:
        estimator: Any classifier with `predict_proba`. A copy is fitted on the pairs of output and group.
        margin: How far a group's share of an output may lie from its share in training, on the rows
            that are calibrated. New rows scatter around that, so it is narrower than for a fixed table.

    Attributes:
        classes_: The pairs, one in each row, in the order of the columns of `predict_proba`.
        penalties_: What is subtracted from each pair's log-probability.
        report_: The report of the latest calibration.
    """

    def __init__(self, estimator: Any, *, margin: float = 0.02) -> None:
        self.estimator = estimator
        self.margin = margin

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on `y`, whose two columns are the output and the group, and calibrate on the same rows."""
        labels = np.asarray(y)
        if labels.ndim != 2 or labels.shape[1] != 2:
            raise InputError(
                f"y needs two columns, the output and the group, and has the shape {labels.shape}."
            )
        _, first, pair, self._counts = np.unique(
            labels.astype(str), axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        self.classes_ = labels[first]
        self.estimator_ = clone(self.estimator).fit(X, pair.ravel())
        return self.calibrate(X)

    def calibrate(self, X: Any) -> Self:
        """Find the penalties again on unlabelled rows. A model that overfits needs unseen ones."""
        scores = self._log_chances(X)
        output, group = self.classes_.astype(str).T
        pairs = pl.DataFrame({"output": output, "group": group, "count": self._counts})
        instance, pair = np.indices(scores.shape).reshape(2, -1)
        candidates = pairs.drop("count")[pair].with_columns(instance=instance, score=scores.ravel())
        self.report_ = calibrate(pairs, candidates, count="count", margin=self.margin)
        self.penalties_ = Penalties.load(self.report_)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each pair, after the penalties."""
        scores = self._log_chances(X) - [self.penalties_[output, group] for output, group in self.classes_]
        chances = np.exp(scores - scores.max(1, keepdims=True))
        return chances / chances.sum(1, keepdims=True)

    def predict(self, X: Any) -> Numbers:
        """An output and a group for each row, which do not depend on the other rows."""
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any) -> float:
        """The share of rows whose output and group are both right."""
        return float((self.predict(X) == np.asarray(y)).all(1).mean())

    def _log_chances(self, X: Any) -> Floats:
        check_is_fitted(self, "estimator_")
        return np.log(self.estimator_.predict_proba(X).clip(LEAST_CHANCE))
