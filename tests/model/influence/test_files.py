"""A model is given a file's values as it saw them when it was fitted."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skewscope import model
from skewscope.errors import InputError

INPUTS = ["savings", "zip", "income"]
READINGS = [{}, {"keep_default_na": False, "dtype": {"zip": str}}]


@pytest.fixture
def path(tmp_path):
    rng = np.random.default_rng(0)
    woman = rng.random(200) < 0.5
    people = {
        "sex": np.where(woman, "F", "M"),
        "savings": np.where(rng.random(200) < 0.2 + 0.4 * woman, "None", rng.choice(["low", "NA"], 200)),
        "zip": rng.choice(["02101", "10001"], 200),
        "income": rng.integers(0, 10, 200),
    }
    pd.DataFrame(people).to_csv(tmp_path / "people.csv", index=False)
    return tmp_path / "people.csv"


def accepted(people):
    return ~people.savings.isin(["low", "NA"]) & (people.zip.astype(int) < 5000) | (people.income > 7)


def pipeline(people, *first):
    encoder = make_pipeline(*first, OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((encoder, ["savings", "zip"]), remainder="passthrough")
    return make_pipeline(columns, LogisticRegression()).fit(people[INPUTS], accepted(people))


def scores(fitted, data, **options):
    return model.influence(fitted, data, rows=range(20), samples=8, **options).tables["quantity"]["value"]


@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize("separator", [",", ";"])
def test_a_pipeline_gets_the_values_that_it_was_fitted_on(path, reading, separator):
    people = pd.read_csv(path, **reading)
    fitted = pipeline(people)
    path.write_text(path.read_text().replace(",", separator))
    assert scores(fitted, path).to_numpy() == pytest.approx(fitted.predict_proba(people[:20])[:, 1])


@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_category_columns_of_boosted_trees_work_from_a_file(path, reading, library):
    module = pytest.importorskip(library)
    people = pd.read_csv(path, **reading)
    inputs = people[INPUTS].astype({"savings": "category", "zip": "category"})
    inputs["savings"] = inputs.savings.cat.reorder_categories(inputs.savings.cat.categories[::-1])
    trees = (
        module.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1, min_data_per_group=5)
        if library == "lightgbm"
        else module.XGBClassifier(n_estimators=5, n_jobs=1, enable_categorical=True)
    ).fit(inputs, accepted(people))
    assert scores(trees, path).to_numpy() == pytest.approx(trees.predict_proba(inputs[:20])[:, 1])


def test_a_function_whose_answers_depend_on_the_reading_must_say_which(path):
    people = pd.read_csv(path)

    def function(rows):
        return np.array([str(value) == "nan" for value in rows["savings"]], float)

    with pytest.raises(InputError, match="--frame pandas"):
        scores(function, path)
    assert scores(function, path, frame="pandas").to_list() == people.savings.isna()[:20].tolist()


def test_a_few_unseen_values_are_counted_and_many_are_refused(path):
    people = pd.read_csv(path)
    fitted = pipeline(people, SimpleImputer(strategy="most_frequent"))
    people.loc[:2, "savings"] = "vast"
    (warning,) = (line for line in model.influence(fitted, people, rows=9).warnings if "fitted" in line)
    assert warning.endswith('in 3 rows (1.5%): "vast".')
    with pytest.raises(InputError, match=r'"LOW".* It knows an empty cell and "low"'):
        model.influence(fitted, people.replace("low", "LOW"), rows=9)
