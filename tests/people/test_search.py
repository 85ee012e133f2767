from functools import partial
from itertools import combinations

import numpy as np
import pytest

from skewscope.people import search
from skewscope.people.matrix import Matrix, lay_out, pack
from skewscope.people.search import Has, joined


@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_rule_that_trying_every_one_finds(seed, monkeypatch):
    monkeypatch.setattr(search, "GAIN", 1.0)
    monkeypatch.setattr(search, "PIECE", 9)
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=901)
    plain = rng.random((12, 901)) < rng.uniform(0.2, 0.8, (12, 3))[:, group]
    matrix = Matrix(901, np.array([pack(row) for row in plain]), np.zeros(1, int), np.zeros(0, int))
    layout = lay_out(matrix, np.arange(12), [np.flatnonzero(group == code) for code in range(3)])
    rules = [Has(at, negated) for at in range(12) for negated in (False, True)]
    rules += [joined(Has(one), two, form) for one, two in combinations(range(12), 2) for form in range(8)]
    counts = np.array([np.bincount(group[rule.members(plain.__getitem__)], minlength=3) for rule in rules])
    merits = search.ratio_merit(counts, np.bincount(group)[None], 0.3 + 0.15 * seed)

    chosen = search.search(layout, partial(search.ratio_merit, min_recall=0.3 + 0.15 * seed), depth=2, best=1)
    assert len(chosen) == 6
    for choice in chosen:
        assert (
            merits[choice.aim, rules.index(choice.rule), choice.target]
            == merits[choice.aim, :, choice.target].max()
        )
