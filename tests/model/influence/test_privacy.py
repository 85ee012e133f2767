import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skewscope import model
from skewscope.errors import InputError
from skewscope.model._influence import privacy


def parity(rows):
    """Any change of an input flips the decision, which is as sensitive as a model can be."""
    return (rows["a"] + rows["b"] + rows["c"]) % 2 == 1


def people(size, seed=0):
    values = np.random.default_rng(seed).integers(2, size=(4, size))
    return pl.DataFrame(dict(zip("abc", values, strict=False)) | {"sex": np.where(values[3], "f", "m")})


def private(data, score=parity, epsilon=1.0, **options):
    return model.influence(score, data, inputs="a,b,c", epsilon=epsilon, **options)


@given(
    st.sampled_from([{"rows": [0, 1]}, {"group": "sex", "groups": ["f", "m"]}, {"group": "sex=f"}, {}]),
    st.sampled_from(["shapley", "banzhaf", "unary"]),
    st.integers(0, 99),
    st.tuples(*[st.integers(0, 3)] * 3, st.sampled_from("fmx")),
)
def test_replacing_one_row_moves_the_released_sums_by_no_more_than_the_sensitivity(
    question, method, seed, row
):
    data, released = pl.concat([people(30, seed), people(1)]), []
    neighbour = pl.concat([data[:-1], pl.DataFrame([row], data.schema, orient="row")])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(privacy, "LEAST_DRAWS", 60)
        patch.setattr(privacy, "_add_noise", lambda sums, bound, _: released.append((sums, bound)) or sums)
        for table in (data, neighbour):
            private(table, method=method, seed=seed, **question)
    (one, bound), (other, _) = released
    assert np.abs(one - other).sum() <= bound


def test_the_noise_has_the_stated_scale_and_does_not_come_from_the_seed(monkeypatch):
    monkeypatch.setattr(privacy, "LEAST_DRAWS", 1)
    values = np.array(
        [private(people(200), seed=1).tables["influence"].sort("feature")["influence"] for _ in range(150)]
    )
    # Laplace noise of scale 4 × 3 inputs / (ε × 200 rows). The bounds are over 5 standard errors away.
    assert 0.75 < np.abs(values - values.mean(0)).mean() / (12 / 200) < 1.3


@pytest.mark.parametrize(
    "question", [{"rows": 0}, {"group": "sex", "groups": ["m", "f"]}, {"group": "sex=f"}, {}]
)
def test_with_little_noise_the_influences_are_the_usual_ones(question):
    data = people(4000).with_columns(a=(pl.col("sex") == "m").cast(int))

    def score(rows):
        return 3 * rows["a"] + rows["b"] * rows["c"]

    noisy = private(data, score, 1000, score_range=(0, 4), **question).tables["influence"].sort("feature")
    exact = model.influence(score, data, inputs="a,b,c", **question).tables["influence"].sort("feature")
    assert noisy["influence"].to_list() == pytest.approx(exact["influence"].to_list(), abs=0.06)


@pytest.mark.parametrize("question", [{"rows": 0}, {"group": "sex", "groups": ["m", "f"]}, {}])
def test_a_private_report_holds_nothing_but_what_was_released(tmp_path, monkeypatch, question):
    monkeypatch.setattr(privacy, "_add_noise", lambda sums, *_: np.full(len(sums), 900.0))
    pages = []
    for seed in (0, 1):
        people(1000, seed).write_csv(tmp_path / "people.csv")
        report = private(tmp_path / "people.csv", **question)
        pages.append((report.json(), report.html()))
    assert pages[0] == pages[1]
    content = json.loads(pages[0][0])
    assert content["provenance"]["inputs"] == {}
    assert {(row["low"], row["high"]) for row in content["tables"]["influence"]} == {(None, None)}


def test_a_group_that_the_noise_would_drown_is_left_empty():
    report = private(people(40), epsilon=1e-3, group="sex=f")
    hidden = report.tables["influence"]["influence"].null_count() == 3
    # The noisy size passes five scales in one run of 300, and then the numbers are noise.
    assert hidden == any("Cannot tell" in line for line in report.summary)


def test_the_groups_and_the_range_of_the_scores_must_not_come_from_the_rows():
    with pytest.raises(InputError, match="--groups"):
        private(people(50), group="sex")
    with pytest.raises(InputError, match="--score-range"):
        private(people(50), lambda rows: rows["a"] * 7, rows=0)
