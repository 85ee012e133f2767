"""Logistic regression that starts from a prior, and the threshold that goes with it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from skewscope.stats.arrays import Floats, Numbers


@dataclass(frozen=True, slots=True)
class Belief:
    """A normal distribution over the weights of a logistic regression."""

    mean: Floats
    precision: Floats

    def updated(self, features: Floats, relevant: Numbers, weight: Floats) -> "Belief":
        """The Laplace approximation of the posterior, by Newton's method."""
        mean = self.mean
        for _ in range(100):
            chance = expit(features @ mean)
            precision = (features.T * (weight * chance * (1 - chance))) @ features + self.precision
            slope = features.T @ (weight * (relevant - chance)) - self.precision @ (mean - self.mean)
            step = np.linalg.solve(precision, slope)
            # A full step can overshoot where the classes separate, so no post's log-odds move far at once.
            mean = mean + step / max(1, np.abs(features @ step).max(initial=0) / 2)
            if np.abs(step).max() < 1e-8:
                break
        return Belief(mean, precision)

    def information(self, features: Floats) -> Floats:
        """What a label for each row is expected to teach, in nats."""
        chance = expit(features @ self.mean)
        variance = np.einsum("ij,ji->i", features, np.linalg.solve(self.precision, features.T))
        return np.log1p(chance * (1 - chance) * variance) / 2


def new_ground(vectors: Floats, labelled: Floats) -> Floats:
    """How far a label for each of `vectors` would lower a linear model's variance over all of them."""
    doubt = vectors @ np.linalg.inv(np.eye(vectors.shape[1]) / 2 + labelled.T @ labelled)
    return ((doubt @ (vectors.T @ vectors)) * doubt).sum(axis=1) / (1 + (doubt * vectors).sum(axis=1))


def best_threshold(score: Numbers, relevant: Numbers, weight: Floats | None = None) -> float:
    """The lowest score to keep for the greatest F1. `relevant` may hold chances, for an expected F1."""
    weight = np.ones(len(score)) if weight is None else weight
    levels, level = np.unique(-score, return_inverse=True)
    hits = np.cumsum(np.bincount(level, weight * relevant))
    if not hits.any():
        return -np.inf
    kept = np.cumsum(np.bincount(level, weight))
    return float(-levels[np.argmax(hits / (kept + hits[-1]))])
