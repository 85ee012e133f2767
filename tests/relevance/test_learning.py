import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from skewscope.relevance.default import Posterior, best_threshold


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=12))
def test_no_threshold_has_a_greater_f1_than_the_best(pairs):
    score, relevant = map(np.array, zip(*pairs, strict=True))
    reached = f1_score(relevant, score >= best_threshold(score, relevant), zero_division=0)
    for level in set(score):
        keep = score >= level
        assert reached >= 2 * (keep & relevant).sum() / (keep.sum() + relevant.sum()) - 1e-12


def test_without_examples_the_prior_stands():
    prior = Posterior(np.array([1.0, -2]), np.eye(2))
    assert prior.updated(np.zeros((0, 2)), np.zeros(0), np.zeros(0)).mean.tolist() == [1, -2]


def test_classes_that_separate_against_the_prior_still_give_the_optimum():
    features, relevant = np.array([[30.0], [-30]]), np.array([False, True])
    weight = Posterior(np.array([2.0]), np.eye(1)).updated(features, relevant, np.ones(2)).mean[0]
    assert weight - 2 == pytest.approx(-60 / (1 + np.exp(-30 * weight)), abs=1e-6)


def test_a_label_teaches_most_where_the_filter_is_unsure_and_has_seen_least():
    belief = Posterior(np.array([0.0, 0, 8]), np.diag([1.0, 100, 1]))
    unseen, familiar, certain = belief.information(np.eye(3))
    assert unseen > 10 * max(familiar, certain)
