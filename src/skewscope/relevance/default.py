"""The default filter: a Bayesian logistic regression, whose prior is pooled over many readers."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from skewscope.relevance.community import Community, Examples, cutoff, view
from skewscope.relevance.signals import measure_signals
from skewscope.relevance.text import Texts
from skewscope.stats.arrays import Bools, Floats, Ints, Numbers

# Log-odds for each unit of a signal. validation/relevance.py pools them again from real readers.
PRIOR = {
    "crowd": 1.1,
    "commenters": 0.1,
    "replies": 0.2,
    "ignored": -1.0,
    "manner": 0.6,
    "author": 0.3,
    "company": 0.5,
    "familiarity": 0.1,
    "site": 0.5,
    "topic": 0.5,
    "own_words": 0.7,
    "mention": 2.2,
    "question": 0.2,
    "link": 0.0,
    "media": 0.0,
    "competition": -0.4,
}
BASE_LOG_ODDS = -2.0  # about one post in eight
PRECISION = 20  # of the prior: about what 200 posts would teach
MEMORY = 4000  # posts before the cutoff: this bounds the cost of training
HALF_LIFE = 300  # examples: tastes drift


@dataclass(frozen=True, slots=True)
class Posterior:
    """A normal distribution over the weights of a logistic regression."""

    mean: Floats
    precision: Floats

    def updated(self, features: Floats, relevant: Numbers, weight: Floats) -> "Posterior":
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
        return Posterior(mean, precision)

    def information(self, features: Floats) -> Floats:
        """What a label for each row is expected to teach, in nats."""
        chance = expit(features @ self.mean)
        variance = np.einsum("ij,ji->i", features, np.linalg.solve(self.precision, features.T))
        return np.log1p(chance * (1 - chance) * variance) / 2


def variance_reduction(vectors: Floats, labelled: Floats) -> Floats:
    """How far a label for each of `vectors` would lower a linear model's variance over all of them (Cohn 1996)."""
    covariance = vectors @ np.linalg.inv(np.eye(vectors.shape[1]) / 2 + labelled.T @ labelled)
    variance = (covariance * vectors).sum(axis=1)
    return ((covariance @ (vectors.T @ vectors)) * covariance).sum(axis=1) / (1 + variance)


def best_threshold(score: Numbers, relevant: Numbers, weight: Floats | None = None) -> float:
    """The lowest score to keep for the greatest F1. `relevant` may hold chances, for an expected F1."""
    weight = np.ones(len(score)) if weight is None else weight
    levels, level = np.unique(-score, return_inverse=True)
    hits = np.cumsum(np.bincount(level, weight * relevant))
    if not hits.any():
        return -np.inf
    kept = np.cumsum(np.bincount(level, weight))
    return float(-levels[np.argmax(hits / (kept + hits[-1]))])


@dataclass(frozen=True, slots=True)
class Filter:
    """A trained filter, with the signals of every post that it was given."""

    rows: Ints
    features: Floats  # a column for each of `PRIOR`, centred, and a last column of ones
    centre: Floats  # what was taken from each signal
    posterior: Posterior
    threshold: float  # on the chance of relevance
    texts: Texts
    rated: Ints

    def worth_asking(self, rows: Ints) -> Floats:
        """A rating teaches most where the weights are uncertain and the subject is common, yet unrated."""
        reduction = variance_reduction(self.texts.meaning[rows], self.texts.meaning[self.rated])
        return self.posterior.information(self.signals(rows)) * (reduction + 1e-6)

    def chance(self, rows: Ints) -> Floats:
        return expit(self.signals(rows) @ self.posterior.mean)

    def signals(self, rows: Ints) -> Floats:
        return self.features[np.searchsorted(self.rows, rows)]


def train(
    community: Community, texts: Texts, reader: str, behaviour: Examples, ratings: Examples, targets: Ints
) -> Filter:
    """Learn from everything before the first of `targets`, or from the whole community without any."""
    before = int(np.searchsorted(community.day, cutoff(community, targets), side="right"))
    behaviour, ratings = behaviour.take(slice(-MEMORY, None)), ratings.take(slice(-MEMORY, None))
    recent, only_scored = np.flatnonzero(community.learn[:before])[-MEMORY:], np.flatnonzero(~community.learn)
    rows = np.unique(np.concatenate([recent, behaviour.rows, ratings.rows, targets, only_scored]))
    seen = view(community, reader, rows, targets)
    signals = measure_signals(community, texts, seen, reader, behaviour, ratings)
    features = np.column_stack([*(signals[name] for name in PRIOR), np.ones(len(rows))])

    # The posts that stand for what is to come: those labelled, if there are enough to tell.
    labelled = np.union1d(behaviour.rows, ratings.rows)
    typical = seen.places(labelled) if len(labelled) >= 20 else np.flatnonzero(seen.past)
    weight = _recency(len(typical))
    centre = weight @ features[typical, :-1] / weight.sum()
    features[:, :-1] -= centre

    posterior = Posterior(np.array([*PRIOR.values(), BASE_LOG_ODDS]), _precision(PRECISION))
    if behaviour.relevant.any():
        posterior = posterior.updated(
            features[seen.places(behaviour.rows)], behaviour.relevant, _recency(len(behaviour))
        )
    if len(ratings):
        rated = features[seen.places(ratings.rows)]
        posterior = _after_ratings(posterior, rated, ratings.relevant, share=len(ratings) / len(labelled))

    # With few relevant examples, the F1 that the model expects is a steadier guide than the F1 observed.
    chance = expit(features[typical] @ posterior.mean)
    return Filter(
        rows, features, centre, posterior, best_threshold(chance, chance, weight), texts, ratings.rows
    )


def _after_ratings(posterior: Posterior, features: Floats, relevant: Bools, share: float) -> Posterior:
    """People call relevant much that they never like, so ratings may overrule what behaviour taught.

    They also choose what to rate. So ratings move the base rate only as far as the `share` of posts rated.
    """
    after = Posterior(posterior.mean, _precision(PRECISION / 10)).updated(
        features, relevant, _recency(len(relevant))
    )
    base = posterior.mean[-1] + share * (after.mean[-1] - posterior.mean[-1])
    return Posterior(np.append(after.mean[:-1], base), after.precision)


def _precision(of_weights: float) -> Floats:
    return np.diag([*[of_weights] * len(PRIOR), 1.0])


def _recency(examples: int) -> Floats:
    return 0.5 ** (np.arange(examples)[::-1] / HALF_LIFE)
