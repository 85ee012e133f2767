"""The promise that no small count can be worked out, tested by the linear program of a reader who tries."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog

from skewscope import ads
from skewscope.people.attributes import Attributes
from skewscope.people.withholding import Cells, telltale, withhold


def random_people(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([60, 200, 600])
    sex = rng.choice(["f", "m", None], size, p=[0.45, 0.55, 0] if seed % 3 else [0.45, 0.5, 0.05])
    race = rng.choice(["x", "y", "z"], size, p=rng.dirichlet([6, 3, 2]))

    def leaning(values):
        odds = rng.dirichlet(np.ones(len(values)), 2)
        return np.where(sex == "f", *(rng.choice(values, size, p=side) for side in odds))

    column = {
        0: {"kind": leaning(list("abcd"))},
        1: {"rating": leaning(np.arange(1, 7))},
        2: {f"is_{name}": values == name for values in [leaning(list("abc"))] for name in "abc"},
        3: {"flag": leaning([0, 1])},
    }[seed % 4]
    return pl.DataFrame({"sex": sex.tolist(), "race": race, **column})


def bounds_of_small_counts(people, sensitive, intersect, monkeypatch):
    """For each withheld count of 1 to 9: the least and the most that it can be, given all that is published.

    The unknowns are the people of each combination of groups and values. The reader is granted the groups'
    sizes, which values exclude each other, and the very ranges from which the intervals are computed.
    """
    seen, disclose = [], Attributes.disclose

    def spy(attributes, groupings, min_cell):
        seen.extend([attributes, groupings, disclose(attributes, groupings, min_cell)])
        return seen[-1]

    with monkeypatch.context() as patch:
        patch.setattr(Attributes, "disclose", spy)
        table = ads.proxies(people, sensitive=sensitive, intersect=intersect).tables["proxies"]
    attributes, groupings, disclosures = seen
    holds = np.array([attributes.matrix.flags(at) for at in range(len(attributes.names))])
    values, codes = np.unique(holds, axis=1), np.array([grouping.codes for grouping in groupings])
    combinations = np.unique(codes, axis=1)
    value, combination = np.array([*product(range(values.shape[1]), range(combinations.shape[1]))]).T
    facts, asked = [], []
    for at, (grouping, shown) in enumerate(zip(groupings, disclosures, strict=True)):
        group = combinations[at, combination]
        for code, name in enumerate(grouping.names):
            facts.append((group == code, grouping.sizes[code], grouping.sizes[code]))
            for attribute, rule in enumerate(attributes.names):
                held, cell = values[attribute, value], (attribute, code)
                truth = (holds[attribute] & (grouping.codes == code)).sum()
                others = held & grouping.known[group] & (group != code)
                facts.append((held & (group == code), shown.group.low[cell], shown.group.high[cell]))
                facts.append((others, shown.others.low[cell], shown.others.high[cell]))
                printed = table.filter(rule=rule, sensitive=grouping.sensitive, group=name)["targeted"].item()
                assert printed == (None if shown.group.hidden[cell] else truth)
                assert shown.group.low[cell] <= truth <= shown.group.high[cell]
                if 0 < min(truth, grouping.sizes[code] - truth) < 10:
                    asked.append(facts[-2][0])
    rows, lows, highs = (np.array(part, float) for part in zip(*facts, strict=True))
    limits = {"A_ub": np.vstack([rows, -rows]), "b_ub": np.append(highs, -lows)}
    return [[sign * linprog(sign * cell.astype(float), **limits).fun for sign in (1, -1)] for cell in asked]


@pytest.mark.parametrize("seed", [*range(8), 25, 125])
@pytest.mark.parametrize(
    ("sensitive", "intersect"), [(["sex"], False), (["sex", "race"], False), (["sex", "race"], True)]
)
def test_no_small_count_follows_from_all_that_is_published(seed, sensitive, intersect, monkeypatch):
    people = random_people(seed).drop({"race"} - set(sensitive))
    for least, most in bounds_of_small_counts(people, sensitive, intersect, monkeypatch):
        assert most - least > 0.99


def test_a_count_is_not_the_group_less_the_other_values_of_its_column(monkeypatch):
    counts = {"f": {"asthma": 40, "none": 120, "hiv": 3}, "m": {"asthma": 35, "none": 100, "hiv": 25}}
    rows = [(sex, value) for sex, values in counts.items() for value, n in values.items() for _ in range(n)]
    people = pl.DataFrame(rows, ["sex", "diagnosis"], orient="row")
    assert bounds_of_small_counts(people, ["sex"], False, monkeypatch) == [pytest.approx([1, 9])]


def disclosed(targeted, sizes, min_cell=10):
    cells = Cells([np.ones(len(sizes), bool)], [np.array(sizes)])
    return cells.disclosures(withhold(cells, cells.expanded(np.array([targeted])), min_cell))[0]


def test_a_withheld_count_leaves_no_trace_in_what_is_published():
    first, second = (disclosed([few, 50 - few, 70], [100, 100, 200]) for few in (2, 7))
    assert first.group.hidden.tolist() == [[True, True, False]]
    assert repr(first) == repr(second)


def test_a_minimum_of_zero_withholds_nothing():
    assert not disclosed([1, 0, 3], [5, 2, 4], 0).group.hidden.any()


def test_the_people_outside_a_source_do_not_give_its_count_away():
    people = pl.DataFrame({"sex": ["f", "m"] * 500, "noise": [0, 0, 1, 1] * 250}).with_row_index("row")
    people = people.select(
        "sex", "noise", seed=(pl.col("row") < 6) | (pl.col("row") < 200) & (pl.col("sex") == "m")
    )
    rows = ads.lookalike(people, source="seed", sensitive="sex", size=[10]).tables["lookalike"]
    assert rows["group_size"].to_list() == [500, 500, None, None]
    assert rows["recall"].count() == 0


def test_a_search_leaves_out_the_rule_that_would_give_a_withheld_one_away():
    value = np.repeat([0, 1, 2], 20)
    rules = [value == 0, value == 1, value != 1, value == 2, np.arange(60) % 2 == 0]
    assert telltale(rules, np.array([True, False, False, False, False])) == {3}
