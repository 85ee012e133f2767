import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from skewscope import model
from skewscope.stats.gaps import gap_test


def accept(people):
    return people["x"] > 4


def test_a_gap_by_chance_has_sizes_an_interval_and_no_finding():
    people = pl.DataFrame(
        {"x": [9] * 45 + [0] * 52 + [9] * 44 + [0] * 59, "coin": ["heads"] * 97 + ["tails"] * 103}
    )
    report = model.influence(accept, people, group="coin", inputs="x")
    gap = report.tables["gaps"].row(0, named=True)
    assert (gap["size"], gap["other_size"], gap["verdict"], report.findings) == (97, 103, "cannot tell", [])
    assert (gap["low"], gap["high"]) == pytest.approx(confint_proportions_2indep(45, 97, 44, 103, "newcomb"))
    assert "(97 people)" in report.summary[0]


def test_a_few_alike_people_do_not_give_an_interval_without_width():
    people = pl.DataFrame({"x": [9] * 11 + [9, 9, 9, 0] * 100, "kind": ["few"] * 11 + ["many"] * 400})
    _, _, influence, low, high = (
        model.influence(accept, people, group="kind", inputs="x").tables["influence"].row(0)
    )
    assert influence == pytest.approx(0.25)
    assert 0.2 < high - low < 0.6


def test_groups_are_read_as_the_audits_of_ads_read_them():
    people = pl.DataFrame({"x": range(10), "sex": ["M", "Male", "F", "female", "Unknown"] * 2})
    for groups in ((), ("Women", "M")):
        gap = model.influence(accept, people, group="sex", groups=groups, inputs="x").tables["gaps"]
        assert gap.select("group", "size", "other", "other_size").row(0) == ("female", 4, "male", 4)


@pytest.mark.parametrize("spread", [0.2, 5])
def test_a_gap_in_scores_has_the_wider_of_two_t_intervals(spread):
    a, b = np.random.default_rng(0).normal(size=(2, 40))
    tests = [stats.ttest_ind(a[:8] * spread, b, equal_var=same) for same in (True, False)]
    gap, p = gap_test(a[:8] * spread, b)
    assert (gap.low, p) == pytest.approx(
        (min(t.confidence_interval().low for t in tests), max(t.pvalue for t in tests))
    )
