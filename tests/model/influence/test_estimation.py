import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier

from skewscope import model
from skewscope.errors import InputError
from validation.influence import influences, people, tangled

INPUTS, DATA = people(400, 12)
NAMES = list(INPUTS)
QUESTIONS = [{"rows": [3]}, {"rows": 3, "quantity": "decision"}, {"group": "sex"}, {"group": "sex=f"}, {}]


@given(st.integers(0, 1000), st.integers(2, 60), st.sampled_from([8, 50, 300]))
def test_shapley_values_add_up_to_the_score_minus_the_mean(seed, rows, samples):
    inputs, _ = people(rows, 7, seed)
    table = model.influence(tangled, inputs, rows=1, samples=samples, seed=seed).tables["influence"]
    assert table["influence"].sum() == pytest.approx(tangled(inputs)[1] - tangled(inputs).mean(), abs=1e-9)


@pytest.mark.parametrize("question", QUESTIONS)
def test_every_quantity_is_shared_out_within_the_tolerance_and_an_unused_input_gets_nothing(question):
    report = model.influence(tangled, DATA, inputs=NAMES, tolerance=0.015, **question)
    table, quantity = report.tables["influence"], report.tables["quantity"]
    assert report.provenance["route"] == "sampling"
    assert table["influence"].sum() == pytest.approx(quantity["value"][0] - quantity["baseline"][0])
    half_widths = table["high"] - table["influence"]
    # A group's intervals also hold the sampling of its 200 people.
    assert 0 < half_widths.min() <= half_widths.max() <= (0.08 if "group" in question else 0.015)
    assert table.filter(feature="x4")["influence"].item() == 0


@pytest.mark.parametrize("question", QUESTIONS[2:])
def test_the_order_of_the_rows_changes_nothing(question):
    one, other = (
        model.influence(tangled, data, inputs=NAMES, samples=200, **question) for data in (DATA, DATA[::-1])
    )
    assert one.tables["influence"].equals(other.tables["influence"])
    assert one.provenance == other.provenance


def test_another_seed_gives_other_draws():
    one, other = (
        influences(model.influence(tangled, INPUTS, rows=0, samples=50, seed=seed), NAMES) for seed in (0, 1)
    )
    assert 0 < np.abs(one - other).max() < 0.1


@pytest.mark.parametrize("effort", [{"rows": range(30)}, {"group": "sex"}, {"rows": 0, "tolerance": 0}])
def test_threads_give_the_result_of_a_local_run(effort):
    with ThreadPoolExecutor(3) as executor:
        shared = model.influence(tangled, DATA, inputs=NAMES, executor=executor, **effort)
    assert shared.json() == model.influence(tangled, DATA, inputs=NAMES, **effort).json()


def test_other_processes_give_the_result_of_a_local_run(lender, applicants):
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        shared = model.influence(lender, applicants, group="sex", executor=executor)
    assert shared.json() == model.influence(lender, applicants, group="sex").json()


def test_few_distinct_values_are_enumerated_however_many_rows_there_are():
    flags = np.random.default_rng(0).integers(2, size=(50_000, 4))
    report = model.influence(lambda x: x[:, 0] * x[:, 1], flags)
    assert report.provenance["route"] == "enumeration"
    assert report.provenance["evaluations"] == len(flags) + 16


def test_a_logistic_model_needs_few_evaluations_for_a_small_error():
    def logistic(x):
        return 1 / (1 + np.exp(-np.asarray(x) @ np.linspace(-1, 1, 12)))

    exact, sampled = (
        model.influence(logistic, INPUTS[:100], rows=0, **effort)
        for effort in ({"tolerance": 0}, {"samples": 32})
    )
    assert sampled.provenance["evaluations"] < 1000
    assert influences(sampled, NAMES) == pytest.approx(influences(exact, NAMES), abs=0.003)


def test_memory_does_not_grow_with_the_draws():
    def peak(samples):
        tracemalloc.start()
        model.influence(tangled, DATA, inputs=NAMES, group="sex", samples=samples)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(60_000) < 1.3 * peak(12_000)


def test_exact_values_of_too_many_inputs_are_refused_at_once():
    with pytest.raises(InputError, match="--tolerance above 0"):
        model.influence(tangled, people(50, 60)[0], rows=0, tolerance=0)


# shap rounds the thresholds, which changes the answers of these trees from scikit-learn 1.9 on.
ROUNDED_ROUTE = "tree explainer" if sklearn.__version__.startswith(("1.7.", "1.8.")) else "enumeration"


@pytest.mark.parametrize(
    ("estimator", "precision", "route"),
    [
        (RandomForestClassifier(4, random_state=0), "float64", "tree explainer"),
        (HistGradientBoostingRegressor(max_iter=5), "float32", "tree explainer"),
        (HistGradientBoostingRegressor(max_iter=5), "float64", ROUNDED_ROUTE),
    ],
)
def test_the_tree_explainer_is_used_only_where_it_agrees_with_enumeration(estimator, precision, route):
    inputs = INPUTS.to_numpy().astype(precision).astype(float)
    estimator.fit(inputs, tangled(inputs).round())

    def score(rows):
        return estimator.predict_proba(rows) if hasattr(estimator, "classes_") else estimator.predict(rows)

    trees, listed = (
        model.influence(given, inputs[:130], rows=0, tolerance=0) for given in (estimator, score)
    )
    assert trees.provenance["route"] == route
    assert influences(trees, NAMES) == pytest.approx(influences(listed, NAMES), abs=1e-6)


def test_tied_columns_move_as_one_input():
    colour = np.random.default_rng(0).integers(3, size=200)
    data = pl.DataFrame({f"colour_{at}": colour == at for at in range(3)} | {"size": np.arange(200) % 7})

    def priced(rows):
        assert (rows.select(pl.sum_horizontal("^colour_.*$")).to_series() == 1).all()
        return rows["colour_1"].cast(int) * 5 + rows["size"]

    for tie in ("colour=colour_*", {"colour": ["colour_0", "colour_1", "colour_2"]}):
        found = influences(model.influence(priced, data, rows=9, tie=tie), ["colour", "size"])
        assert found == pytest.approx(
            [5 * ((colour[9] == 1) - np.mean(colour == 1)), 2 - data["size"].mean()]
        )
