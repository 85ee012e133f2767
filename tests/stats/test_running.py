import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skewscope.stats.running import RunningMean


@given(st.integers(1, 30), st.lists(st.integers(1, 70), min_size=1, max_size=6))
def test_the_moments_do_not_depend_on_how_the_stream_is_cut(strata, sizes):
    values = np.random.default_rng(0).normal(size=(sum(sizes), 2))
    whole, cut = RunningMean(strata, 2), RunningMean(strata, 2)
    whole.add(0, values)
    for start, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        cut.add(start, values[start : start + size])
    assert np.array(cut.moments()) == pytest.approx(np.array(whole.moments()))


def test_whole_passes_leave_the_variance_within_strata():
    values = np.random.default_rng(0).normal(size=(4, 10)) + 100 * np.arange(10)
    running = RunningMean(10, 1)
    running.add(0, values.reshape(-1, 1))
    assert np.ravel(running.moments()) == pytest.approx([values.mean(), values.var(0, ddof=1).mean(), 30])


def test_before_a_whole_pass_the_draws_count_as_independent():
    values = np.random.default_rng(0).normal(size=(7, 1))
    running = RunningMean(10, 1)
    running.add(0, values)
    assert np.ravel(running.moments()) == pytest.approx([values.mean(), values.var(ddof=1), 6])
