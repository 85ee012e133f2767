import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from skewscope.stats.clustered import paired_interval, share_interval
from skewscope.stats.corrections import benjamini_hochberg, holm
from skewscope.stats.lift import Sample, lifts
from skewscope.stats.permutation import group_test, smallest_p

COUNTS = arrays(np.int64, st.tuples(st.integers(1, 8), st.just(3)), elements=st.integers(0, 30))


@given(COUNTS)
def test_a_share_lies_within_bounds_that_never_close(counts):
    share = share_interval(counts, counts.sum(1))
    assert (
        (share.low >= 0) & (share.low <= share.estimate) & (share.estimate <= share.high) & (share.high <= 1)
    ).all()
    assert (share.high > share.low).all()


@given(COUNTS)
def test_swapping_a_pair_mirrors_its_interval(counts):
    gained, lost, slots = counts[:, :1], counts[:, 1:2], counts.sum(1)
    bounds, mirrored = paired_interval(gained, lost, slots), paired_interval(lost, gained, slots)
    assert np.allclose(bounds.low, -mirrored.high)
    assert bounds.low <= bounds.estimate <= bounds.high


@given(st.integers(0, 1000), st.floats(0.01, 100))
def test_a_lift_lies_within_its_bounds_and_has_no_unit(seed, scale):
    random = np.random.default_rng(seed)
    expected, group = random.lognormal(size=90), np.arange(90) % 3
    observed = expected * random.lognormal(size=90) * (random.random(90) < 0.7)
    strata = random.integers(3, size=90)
    one, other = (
        lifts(Sample(observed * unit, expected * unit, strata, strata), group, 3, group > 0)
        for unit in (1, scale)
    )
    assert ((one.interval.low <= one.interval.estimate) & (one.interval.estimate <= one.interval.high)).all()
    assert np.allclose(
        [one.interval.low, one.interval.high, one.p], [other.interval.low, other.interval.high, other.p]
    )


@given(arrays(float, st.integers(1, 20), elements=st.floats(0, 1) | st.just(np.nan)))
def test_corrections_only_raise_p_and_leave_untested_cells_alone(p):
    tested = ~np.isnan(p)
    assert (np.isnan(benjamini_hochberg(p)) == ~tested).all()
    assert (p[tested] <= benjamini_hochberg(p)[tested] + 1e-15).all()
    assert (benjamini_hochberg(p)[tested] <= holm(p)[tested] + 1e-15).all()


@given(COUNTS.filter(lambda counts: len(counts) > 1), st.data())
def test_a_group_test_does_not_care_which_group_is_first(counts, data):
    a, b = np.split(counts.astype(float), [data.draw(st.integers(1, len(counts) - 1))])
    test, swapped = group_test(a, b, 0), group_test(b, a, 0)
    assert np.allclose(test.adjusted, swapped.adjusted)
    assert (test.adjusted >= np.maximum(test.p, test.overall)).all()
    assert test.overall >= smallest_p(len(a), len(b))
