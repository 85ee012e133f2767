import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skewscope.people.representation.withholding import of_others, withhold

GROUPS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=2, max_size=5)


def disclosed(groups, min_cell=10):
    targeted, sizes = np.array([[hit for hit, _ in groups]]), np.array([sum(group) for group in groups])
    known = np.ones(len(groups), bool)
    return targeted, sizes, known, withhold(targeted, sizes, known, min_cell)


@given(GROUPS)
def test_the_ranges_hold_the_true_counts(groups):
    targeted, _, known, shown = disclosed(groups)
    for counts, bounds in ((targeted, shown.own), (of_others(targeted, known), shown.others)):
        assert ((bounds.low <= counts) & (counts <= bounds.high)).all()


@given(GROUPS)
def test_nothing_that_is_shown_or_follows_by_subtraction_is_a_small_cell(groups):
    targeted, sizes, _, shown = disclosed(groups)
    gives_total = (~shown.hidden & (shown.others.low == shown.others.high)).any()
    pinned = (shown.own.low == shown.own.high)[shown.hidden].all()
    for counts in (targeted, sizes - targeted):
        readable = [
            *counts[~shown.hidden],
            *([counts[shown.hidden].sum()] if gives_total and not pinned else []),
        ]
        assert not any(0 < number < 10 for number in readable)


def test_a_withheld_count_leaves_no_trace_in_what_is_published():
    first, second = (disclosed([(few, 100 - few), (50 - few, 50 + few), (70, 30)])[-1] for few in (2, 7))
    assert first.hidden.tolist() == [[True, True, False]]
    assert repr(first) == repr(second)


@given(GROUPS)
def test_a_minimum_of_zero_withholds_nothing(groups):
    assert not disclosed(groups, 0)[-1].hidden.any()
