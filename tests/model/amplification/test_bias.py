import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skewscope.model._amplification.bias import Corpus, mean_amplification

RECORDS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=60)


def corpus(records):
    return Corpus(np.arange(len(records)), *np.array(records).T, None, (4, 3))


@given(RECORDS, st.integers(1, 4))
def test_copies_of_the_training_data_amplify_nothing(records, copies):
    found = mean_amplification(corpus(records), corpus(records * copies))
    assert found.estimate == pytest.approx(0)
    assert found.low <= 0 <= found.high


@given(RECORDS)
def test_predicting_each_outputs_commonest_group_never_dampens(records):
    commonest = corpus(records).counts.argmax(1)
    assert (
        mean_amplification(corpus(records), corpus([(o, commonest[o]) for o, _ in records])).estimate
        >= -1e-12
    )
