import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skewscope.stats.effect_sizes import correlate, effect_interval, effect_size
from skewscope.words._weat import Cosines, associations_without

seeds, sizes = st.integers(0, 1000), st.integers(2, 9)


@given(seeds, sizes, sizes, st.floats(-20, 20))
def test_the_interval_holds_the_effect_size_and_has_a_width(seed, size_x, size_y, shift):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(shift, size=size_x), rng.normal(size=size_y)
    low, high = effect_interval(x, y, seed=0)
    assert low < effect_size(x, y) < high
    assert effect_size(y, x) == pytest.approx(-effect_size(5 * x + 1, 5 * y + 1))


def test_leaving_a_word_out_is_the_test_without_that_word():
    sets = [np.random.default_rng(size).normal(size=(size, 5)) for size in (3, 4, 2, 5)]
    expected = [
        Cosines.between(*sets[:at], np.delete(words, word, axis=0), *sets[at + 1 :]).associations()
        for at, words in enumerate(sets)
        for word in range(len(words))
    ]
    for ours, theirs in zip(associations_without(Cosines.between(*sets)), expected, strict=True):
        assert np.hstack(ours) == pytest.approx(np.hstack(theirs))


@given(seeds, st.integers(4, 40))
def test_a_correlation_is_scipy_s_with_an_interval_at_least_as_wide(seed, words):
    first, noise = np.random.default_rng(seed).normal(size=(2, words))
    ours, theirs = correlate(first, first + noise), stats.pearsonr(first, first + noise)
    assert (ours.r, ours.p) == pytest.approx((theirs.statistic, theirs.pvalue))
    low, high = theirs.confidence_interval()
    assert ours.low - 1e-9 <= low < high <= ours.high + 1e-9
