"""The default filter: weights pooled over many readers, then moved by this reader's behaviour and ratings."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from skewscope.relevance.community import Community, Examples, cutoff, view
from skewscope.relevance.learning import Belief, best_threshold, new_ground
from skewscope.relevance.signals import measure_signals
from skewscope.relevance.text import Texts
from skewscope.stats.arrays import Bools, Floats, Ints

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
BASE_LOG_ODDS = -2.0
FIRMNESS = 20  # the prior's precision: about what 200 posts would teach
MEMORY = 4000  # posts before the cutoff
HALF_LIFE = 300  # examples


@dataclass(frozen=True, slots=True)
class Filter:
    """A trained filter, with the signals of every post that it was given."""

    rows: Ints
    features: Floats  # a column for each of `PRIOR`, centred, and a last column of ones
    centre: Floats  # what was taken from each signal
    belief: Belief
    threshold: float  # on the chance of relevance
    texts: Texts
    rated: Ints

    def worth_asking(self, rows: Ints) -> Floats:
        """A rating teaches most where the weights are in doubt and the subject is common, yet unrated."""
        ground = new_ground(self.texts.meaning[rows], self.texts.meaning[self.rated])
        return self.belief.information(self.signals(rows)) * (ground + 1e-6)

    def chance(self, rows: Ints) -> Floats:
        return expit(self.signals(rows) @ self.belief.mean)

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

    belief = Belief(np.array([*PRIOR.values(), BASE_LOG_ODDS]), _precision(FIRMNESS))
    if behaviour.relevant.any():
        belief = belief.updated(
            features[seen.places(behaviour.rows)], behaviour.relevant, _recency(len(behaviour))
        )
    if len(ratings):
        rated = features[seen.places(ratings.rows)]
        belief = _after_ratings(belief, rated, ratings.relevant, share=len(ratings) / len(labelled))

    # With few relevant examples, the F1 that the model expects is a steadier guide than the F1 observed.
    chance = expit(features[typical] @ belief.mean)
    return Filter(rows, features, centre, belief, best_threshold(chance, chance, weight), texts, ratings.rows)


def _after_ratings(belief: Belief, features: Floats, relevant: Bools, share: float) -> Belief:
    """People call relevant much that they never like, so ratings may overrule what behaviour taught.

    They also choose what to rate. So ratings move the base rate only as far as the `share` of posts rated.
    """
    after = Belief(belief.mean, _precision(FIRMNESS / 10)).updated(
        features, relevant, _recency(len(relevant))
    )
    base = belief.mean[-1] + share * (after.mean[-1] - belief.mean[-1])
    return Belief(np.append(after.mean[:-1], base), after.precision)


def _precision(firmness: float) -> Floats:
    return np.diag([*[firmness] * len(PRIOR), 1.0])


def _recency(examples: int) -> Floats:
    return 0.5 ** (np.arange(examples)[::-1] / HALF_LIFE)
