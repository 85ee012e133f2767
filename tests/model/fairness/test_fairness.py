import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression

from skewscope import model
from skewscope.errors import InputError
from skewscope.model._fairness.rates import RATES, Confusion, rates_of


@pytest.fixture(scope="module")
def people():
    """Among renters, women are accepted far less often. Elsewhere the decision is the same for both."""
    rng, size = np.random.default_rng(0), 6000
    sex, renter = rng.choice(["f", "m"], size, p=[0.45, 0.55]), rng.random(size) < 0.2
    risk = rng.random(size)
    return pd.DataFrame(
        {
            "sex": sex,
            "age": rng.integers(18, 70, size),
            "renter": renter,
            "risk": risk,
            "repaid": rng.random(size) < risk,
            "accepted": risk > np.where(renter & (sex == "f"), 0.85, 0.4),
            "w": rng.lognormal(0, 0.5, size),
        }
    )


def row(report, measure, group):
    return report.tables["fairness"].filter(measure=measure, group=group).row(0, named=True)


def test_the_subgroup_that_carries_a_gap_is_found_whatever_the_order_of_the_rows(people):
    asked = {"predicted": "accepted", "group": "sex", "within": ["age", "renter"]}
    report = model.fairness(people, **asked)
    (found,) = report.tables["subgroups"].to_dicts()
    assert "renter" in found["rule"]
    assert found["low"] < -0.45 < found["high"] < found["overall_difference"]
    assert [finding.code for finding in report.findings] == ["gap", "subgroup"]
    shuffled = model.fairness(people.sample(frac=1, random_state=1), **asked)
    assert shuffled.tables["subgroups"].equals(report.tables["subgroups"])


def test_groups_may_be_cuts_intersections_or_a_series(people):
    def groups(group):
        return set(
            model.fairness(people, predicted="accepted", group=group, depth=0).tables["fairness"]["group"]
        )

    assert groups("Age < 25") == {"Age < 25", "Age >= 25"}
    assert groups(["sex", "age < 25"]) == groups("sex & age < 25")
    assert "f & age < 25" in groups(["sex", "age < 25"])
    assert groups(people["sex"].str.upper()) == groups(people["sex"].str.upper().tolist()) == {"F", "M"}
    with pytest.raises(InputError, match="another order"):
        groups(people["sex"][::-1])


def test_a_model_gives_what_the_table_of_its_decisions_gives(people):
    labels = np.where(people["repaid"], "good", "bad")
    fitted = LogisticRegression().fit(people[["risk", "age"]], labels)
    table = people.assign(label=labels, score=fitted.predict_proba(people[["risk", "age"]])[:, 1])
    direct = model.fairness(table, model=fitted, actual="label", group="sex", depth=0)
    by_hand = model.fairness(table, predicted="score > 0.5", actual="repaid", group="sex", depth=0)
    assert direct.tables["fairness"].equals(by_hand.tables["fairness"])
    assert "calibration" in direct.tables


def test_a_score_that_means_less_in_one_group_is_not_calibrated(people):
    def verdict(score):
        table = people.assign(score=score)
        return row(
            model.fairness(table, predicted="score >= 0.5", actual="repaid", group="sex", depth=0),
            "calibration",
            "f",
        )

    assert verdict(people["risk"])["verdict"] == "no material difference"
    inflated = verdict(people["risk"] + 0.1 * (people["sex"] == "f"))
    assert inflated["verdict"] == "lower"
    assert inflated["low"] < -0.1 < inflated["high"]


def test_a_few_points_between_small_rates_are_no_agreement():
    table = pl.DataFrame(
        {"g": np.repeat(["a", "b"], 10_000), "d": np.arange(20_000) % 10_000 < np.repeat([400, 100], 10_000)}
    )
    found = row(model.fairness(table, predicted="d", group="g"), "selection rate", "b")
    assert (found["verdict"], found["four_fifths"], found["ratio"]) == ("lower", "fails", 0.25)


def test_rows_without_an_outcome_or_a_group_are_left_out_and_counted(people):
    table = people.assign(
        repaid=people["repaid"].mask(people.index < 7), sex=people["sex"].mask(people.index > 5996, "Unknown")
    )
    report = model.fairness(
        table.astype({"repaid": float}), predicted="accepted", actual="repaid", group="sex", depth=0
    )
    assert report.warnings == [
        "Left out: 7 rows without a true outcome.",
        "Left out: 3 rows without a known group.",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"predicted": "risk"}, "not yes and no"),
        ({}, "in one way"),
        ({"predicted": "accepted", "reference": "x"}, 'no group "x"'),
        ({"predicted": "accepted", "weight": "sex"}, "not a number"),
        ({"predicted": "acepted"}, "Did you mean accepted"),
    ],
)
def test_bad_options_name_their_cause(people, options, cause):
    with pytest.raises(InputError, match=cause):
        model.fairness(people, group="sex", **options)


def test_no_small_cell_of_a_confusion_matrix_follows_from_its_rates():
    counts = np.random.default_rng(0).choice([0, 1, 2, 5, 9, 10, 11, 40, 300], (60, 4))
    found = Confusion(counts, counts.astype(float), counts.astype(float))
    rates = {measure: rates_of(found, measure, 10) for measure in RATES}
    for at, cells in enumerate(counts):
        limits, equal = [], [(np.ones(4), cells.sum())]
        for measure, (hit, among) in RATES.items():
            low, high = rates[measure].share.low[at], rates[measure].share.high[at]
            assert not cells @ among or low - 1e-9 <= cells @ hit / (cells @ among) <= high + 1e-9
            limits += [low * among - hit, hit - high * among]
            equal += [] if np.isnan(rates[measure].cases[at]) else [(among, cells @ among)]
        known = {
            "A_ub": limits,
            "b_ub": np.full(len(limits), 1e-9),
            "A_eq": [a for a, _ in equal],
            "b_eq": [b for _, b in equal],
        }
        for cell in np.eye(4)[(cells > 0) & (cells < 10) & (cells.sum() >= 10)]:
            assert -linprog(-cell, **known).fun - linprog(cell, **known).fun > 0.99, cells


@pytest.mark.parametrize(
    "measure", ["selection rate", "false positive rate", "false negative rate", "precision"]
)
@pytest.mark.parametrize("weight", [None, "w"])
def test_influence_explains_the_very_gap_that_fairness_reports(people, measure, weight):
    def accept(rows):
        return rows["level"] > np.where(rows["renter"] & (rows["sex"] == "f"), 8, 4)

    table = people.assign(level=(people["risk"] * 10).astype(int))
    gap = row(
        model.fairness(table, model=accept, actual="repaid", group="sex", weight=weight, depth=0),
        measure,
        "f",
    )
    actual = None if measure == "selection rate" else "repaid"
    asked = {"group": "sex", "groups": ["f", "m"], "inputs": ["level", "renter", "sex"], "tolerance": 0}
    report = model.influence(accept, table, measure=measure, actual=actual, weight=weight, **asked)
    _, _, value, baseline = report.tables["quantity"].row(0)
    assert report.tables["gaps"]["gap"].item() == pytest.approx(gap["difference"])
    assert report.tables["gaps"]["low"].item() == pytest.approx(gap["low"], abs=0.001)
    assert value == pytest.approx(gap["difference"])
    assert report.tables["influence"]["influence"].sum() == pytest.approx(value - baseline)
