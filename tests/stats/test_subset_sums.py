from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skewscope.stats.subset_sums import permutation_p, sampled_p

few_scores = st.lists(st.integers(-3, 3), min_size=1, max_size=7)


@given(few_scores, few_scores)
def test_the_exact_p_is_that_of_enumeration_ties_included(x, y):
    splits = [sum(chosen) >= sum(x) for chosen in combinations(x + y, len(x))]
    tail = permutation_p(np.array(x) / 10 + 0.7, np.array(y) / 10 + 0.7, seed=0)
    assert (tail.p, tail.exact, tail.error) == (sum(splits) / len(splits), True, 0)


@pytest.mark.parametrize(("size_x", "size_y", "exact"), [(20, 20, True), (3, 200, True), (21, 21, False)])
def test_the_most_extreme_split_counts_itself(size_x, size_y, exact):
    tail = permutation_p(np.arange(size_x) + 1000.0, np.arange(size_y) + 0.0, seed=0)
    assert tail.exact == exact
    assert tail.p == pytest.approx(1 / comb(size_x + size_y, size_x), rel=0.02)


@pytest.mark.parametrize("ones_in_x", [10, 33, 45, 55])
def test_the_sampled_p_of_two_values_is_the_hypergeometric_tail(ones_in_x):
    x, y = np.arange(60) < ones_in_x, np.arange(70) < 65 - ones_in_x
    tail = permutation_p(x.astype(float), y.astype(float), seed=0)
    assert abs(tail.p - stats.hypergeom.sf(ones_in_x - 1, 130, 65, 60)) <= 4 * tail.error
    assert 0 < tail.error < 0.02 * tail.p


def test_p_is_never_zero():
    assert 0 < sampled_p(np.arange(600) + 1e4, np.arange(600) + 0.0, seed=0).p < 1e-300


def test_the_order_of_the_words_does_not_change_a_sampled_p():
    x, y = np.random.default_rng(0).normal([[1], [0]], size=(2, 25))
    assert sampled_p(x, y, seed=1) == sampled_p(x[::-1], y[::-1], seed=1) != sampled_p(x, y, seed=2)
