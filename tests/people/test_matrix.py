import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skewscope import ads
from skewscope.people.matrix import Matrix, pack, words_for


@given(st.integers(1, 200), st.integers(0, 11), st.integers(0, 4), st.integers(0, 99))
def test_packed_and_listed_attributes_count_and_sum_as_a_plain_array_does(people, packed, listed, seed):
    rng = np.random.default_rng(seed)
    plain = rng.random((packed + listed, people)) < 0.3
    bits = np.array([pack(row) for row in plain[:packed]], np.uint64).reshape(packed, words_for(people))
    starts = np.concatenate([[0], plain[packed:].sum(1).cumsum()])
    matrix = Matrix(people, bits, starts, plain[packed:].nonzero()[1])
    group, weights = rng.integers(-1, 3, people), rng.integers(-(10**9), 10**9, len(plain))

    assert all((matrix.flags(at) == row).all() for at, row in enumerate(plain))
    halves = np.where(group < 0, -1, np.arange(len(group)) % 2)
    assert (matrix.counts_by([(halves, 2), (group, 3)])[1] == matrix.counts(group, 3)).all()
    assert (matrix.counts(group, 3) == plain.astype(int) @ (group[:, None] == np.arange(3))).all()
    assert (matrix.weighted_sum(weights) == weights @ plain).all()


def test_threads_give_the_same_report(crowd, monkeypatch):
    alone = ads.proxies(crowd, sensitive="race").json()
    monkeypatch.setattr("skewscope.people.matrix.THREADED_PEOPLE", 0)
    monkeypatch.setattr("skewscope.people.matrix.BLOCK_WORDS", 200)
    assert ads.proxies(crowd, sensitive="race").json() == alone
