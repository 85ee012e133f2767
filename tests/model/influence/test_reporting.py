import numpy as np
import pandas as pd
import pytest

from skewscope import model
from skewscope.errors import InputError


def test_a_planted_proxy_ranks_first_although_the_group_is_no_input(lender, applicants):
    report = model.influence(lender, applicants, group="sex")
    table, rates = report.tables["influence"], (lender.predict(applicants) == "yes")
    assert table.columns == ["row", "feature", "influence", "low", "high"]
    assert table.row(0)[:2] == (None, "district")
    assert table["influence"].sum() == pytest.approx(
        rates[applicants.sex == "man"].mean() - rates[applicants.sex == "woman"].mean()
    )
    assert report.findings[0].text.startswith("The gap between man and woman rests most on district (+")


def test_a_person_is_told_what_counted_and_what_did_not(lender, applicants):
    person = pd.DataFrame({"income": [30.0], "district": ["east"], "years": [10], "pet": ["cat"]})
    report = model.influence(lender, applicants, rows=person)
    counted, idle = report.findings[0].text.split(";")
    assert counted.index("income = 30 (−") < counted.index("district = east (−")
    assert "pet had little or no influence" in idle
    assert report.warnings == []


def test_the_page_has_bars_and_the_histogram(lender, applicants):
    report = model.influence(lender, applicants, rows=[0, 1])
    bars, (histogram,) = (figure.draw() for figure in report.figures)
    assert [panel.title for panel in bars] == ["Row 0", "Row 1"]
    assert histogram.rows["count"].sum() == 300
    assert report.html().count("<svg") >= 3


def test_each_group_has_its_own_rate(lender, applicants):
    quantity = model.influence(lender, applicants, group="SEX", quantity="rate", samples=50).tables[
        "quantity"
    ]
    expected = pd.Series(lender.predict(applicants) == "yes").groupby(applicants.sex).mean()
    assert dict(quantity.select("group", "value").rows()) == pytest.approx(expected.to_dict())


def test_one_group_is_set_against_everyone_else(lender, applicants):
    report = model.influence(lender, applicants, group="pet", groups="Cat", quantity="disparity", samples=50)
    assert report.title == "Which inputs drive the gap between cat and everyone else?"


def test_groups_that_were_passed_over_are_named(lender, applicants):
    smallest = applicants.pet.value_counts().index[-1]
    assert f"and not {smallest}" in model.influence(lender, applicants, group="pet", samples=50).warnings[0]


def test_mixing_inputs_that_go_together_brings_a_warning_which_a_tie_removes():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.uniform(20, 70, 800), "noise": rng.random(800)})
    data["experience"] = data.age - 20 - rng.random(800)

    def warnings(**options):
        return model.influence(lambda x: x.sum(axis=1), data, rows=0, **options).warnings

    assert "leave the range of the data" in warnings()[0]
    assert "--tie age,experience" in warnings()[0]
    assert warnings(tie="age,experience") == []


def test_a_row_beyond_the_data_brings_a_warning(lender, applicants):
    report = model.influence(lender, applicants, rows=applicants[:1].assign(income=900.0))
    assert report.warnings == ["The rows to explain lie outside the range of the data in income."]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rows": 1500}, "from 0 to 1,499"),
        ({"rows": -1}, "from 0 to 1,499"),
        ({"rows": pd.Series({"years": 3})}, "a table of one row"),
        ({"group": np.ones(15)}, "one value for each row"),
        ({"rows": []}, "no rows to explain"),
        ({"quantity": "score"}, "--rows"),
        ({"quantity": "disparity"}, "--group sex"),
        ({"rows": 0, "group": "sex"}, "one report at a time"),
        ({"group": "gender"}, 'no column "gender"'),
        ({"group": "sex", "groups": ["man", "girl"]}, 'no group "girl". Its groups are man and woman'),
        ({"group": "income"}, "different values"),
        ({"sets": "pet,years"}, "--method set"),
        ({"method": "marginal", "given": "sex"}, 'no input "sex"'),
        ({"method": "lime"}, "shapley, banzhaf"),
        ({"tie": ["pet,years", "pet,income"]}, "two ties"),
        ({"tolerance": -1}, "0 or more"),
        ({"epsilon": 0}, "above 0"),
        ({"rows": 0, "positive": "maybe"}, "no and yes"),
    ],
)
def test_a_question_that_cannot_be_answered_is_told_why(lender, applicants, options, cause):
    with pytest.raises(InputError, match=cause):
        model.influence(lender, applicants, **options)


def test_letter_case_does_not_split_a_group(lender, applicants):
    typed = applicants.assign(sex=applicants.sex.mask(applicants.years == 3, applicants.sex.str.upper()))
    clean, messy = (model.influence(lender, data, group="sex", samples=50) for data in (applicants, typed))
    assert messy.tables["influence"].equals(clean.tables["influence"])
    assert messy.warnings == []


def test_set_and_marginal_influence_need_no_further_option():
    data = pd.DataFrame({"a": [1, 0, 0, 1], "b": [1, 1, 0, 0], "c": [1, 0, 1, 0]})

    def measured(method):
        report = model.influence(lambda rows: rows.a * rows.b + 2 * rows.c, data, rows=0, method=method)
        return dict(report.tables["influence"].select("feature", "influence").rows())

    assert measured("set") == pytest.approx({"a + b": 0.75, "a + c": 1.5, "b + c": 1.5})
    assert measured("marginal") == pytest.approx({"a": 0.25, "b": 0.25, "c": 1})


def test_an_input_that_narrows_a_gap_is_not_what_it_rests_on():
    woman = np.arange(4000) % 2
    people = pd.DataFrame({"sex": np.where(woman, "f", "m"), "pay": 1 - woman, "school": woman})
    report = model.influence(lambda rows: 0.6 * rows["pay"] + 0.4 * rows["school"], people, group="sex")
    rests, narrowed = report.findings[0].text.split("It is narrowed by")
    assert ("pay" in rests, "school" in rests, "school" in narrowed) == (True, False, True)


def test_weights_give_what_repeated_rows_give():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    people = people.assign(
        old=people["a"] + rng.normal(size=300), w=np.where(people["b"] > 0, 4, 1) * (people["c"] < 1)
    )

    def explained(data, **more):
        report = model.influence(
            lambda rows: rows["a"] * rows["b"] > rows["c"], data, inputs="a,b,c", group="old > 0", **more
        )
        return report.tables["influence"].sort("feature")["influence"].to_list()

    repeated = explained(people.loc[people.index.repeat(people["w"])], tolerance=0)
    assert explained(people, weight="w", tolerance=0) == pytest.approx(repeated)
    assert explained(people, weight="w", samples=20_000) == pytest.approx(repeated, abs=0.01)
