import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skewscope.stats.ratios import ratio_p
from validation.targeting import ratio_interval


@st.composite
def samples(draw):
    size = draw(st.one_of(st.integers(1, 40), st.integers(1, 10**6)))
    return draw(st.one_of(st.integers(0, size), st.sampled_from([0, 1, size]))), size


@given(samples(), samples())
def test_the_interval_holds_its_estimate_and_swapping_the_samples_inverts_it(first, second):
    one, other = ratio_interval(*first, *second), ratio_interval(*second, *first)
    assert np.isnan(one.estimate) or one.low <= one.estimate <= one.high
    assert one.low == pytest.approx(1 / other.high)


@given(samples(), samples())
def test_the_test_rejects_exactly_at_the_lower_bound(first, second):
    low = float(ratio_interval(*first, *second).low)
    if low:
        assert ratio_p(*first, *second, low) == pytest.approx(0.05, rel=1e-2)


def test_without_hits_or_people_the_bounds_say_nothing():
    interval = ratio_interval([0, 0, 3], [10, 0, 10], [0, 3, 0], [10, 10, 0])
    assert interval.low.tolist() == [0, 0, 0]
    assert np.isinf(interval.high).all()
