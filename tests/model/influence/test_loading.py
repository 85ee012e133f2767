import json
import pickle

import numpy as np
import pytest
import skops.io
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from skewscope import model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, applicants):
    monkeypatch.chdir(tmp_path)
    applicants.to_csv("people.csv", index=False)
    return tmp_path


def explained(cli, name, *options):
    outcome = cli("model", "influence", "--model", name, "--data", "people.csv", "--json", *options)
    assert outcome.status == 0, outcome.err
    return {row["feature"]: row["influence"] for row in outcome.json["tables"]["influence"]}


def in_python(*arguments, **options):
    return dict(
        model.influence(*arguments, **options).tables["influence"].select("feature", "influence").rows()
    )


def test_a_function_is_found_in_the_current_folder(cli, folder, applicants):
    (folder / "seniority.py").write_text("def score(people):\n    return people['years'] * 2\n")
    outcome = cli("model", "influence", "people.csv", "--model", "seniority:score", "--rows", "4,5", "--json")
    assert outcome.json["tables"]["influence"][0]["influence"] == pytest.approx(
        2 * (applicants.years[4] - applicants.years.mean())
    )
    assert explained(cli, "seniority.py:score", "--rows", "4")["sex"] == 0


def test_a_skops_pipeline_gives_what_it_gives_in_python(cli, lender, applicants):
    skops.io.dump(lender, "lender.skops")
    assert explained(cli, "lender.skops", "--group", "sex") == pytest.approx(
        in_python(lender, applicants, group="sex")
    )


def test_the_rows_to_explain_may_be_a_file(cli, lender, applicants):
    skops.io.dump(lender, "lender.skops")
    applicants[7:8].to_csv("me.csv", index=False, sep=";")
    assert explained(cli, "lender.skops", "--rows", "me.csv") == pytest.approx(
        in_python(lender, applicants, rows=7)
    )


@pytest.mark.parametrize("zipmap", [True, False])
def test_an_onnx_classifier_with_text_inputs_gives_what_its_pipeline_gives(cli, folder, applicants, zipmap):
    inputs = applicants[["district", "years"]].astype({"years": np.float32})
    columns = make_column_transformer((OneHotEncoder(), ["district"]), remainder="passthrough")
    pipeline = make_pipeline(columns, LogisticRegression()).fit(inputs, applicants.loan)
    (folder / "m.onnx").write_bytes(
        to_onnx(pipeline, inputs[:1], options={"zipmap": zipmap}).SerializeToString()
    )
    assert explained(cli, "m.onnx", "--rows", "2") == pytest.approx(
        in_python(pipeline, applicants, rows=2), abs=1e-5
    )
    expected = in_python(pipeline, applicants, group="sex", positive="no")
    assert explained(cli, "m.onnx", "--group", "sex", "--positive", "no") == pytest.approx(expected)


def test_an_onnx_model_of_one_matrix_asks_for_its_columns(cli, folder, applicants):
    line = LinearRegression().fit([[0], [1]], [0, 3])
    (folder / "m.onnx").write_bytes(to_onnx(line, np.zeros((1, 1), np.float32)).SerializeToString())
    assert "--inputs" in cli("model", "influence", "people.csv", "--model", "m.onnx").err
    expected = 3 * (applicants.years[0] - applicants.years.mean())
    assert explained(cli, "m.onnx", "--rows", "0", "--inputs", "years") == {"years": pytest.approx(expected)}


class LeavesAMark:
    def __reduce__(self):
        return open, ("mark", "w")


@pytest.mark.parametrize("name", ["m.pkl", "m.joblib", "m.skops", "m.onnx", "m.bin"])
def test_a_pickle_is_never_loaded_unasked_whatever_it_is_called(cli, folder, name):
    (folder / name).write_bytes(pickle.dumps(LeavesAMark()))
    outcome = cli("model", "influence", "people.csv", "--model", name)
    assert (outcome.status, name in outcome.err, (folder / "mark").exists()) == (2, True, False)


def test_a_pickle_is_loaded_when_it_is_trusted(cli, folder, lender):
    (folder / "m.pkl").write_bytes(pickle.dumps(lender))
    assert next(iter(explained(cli, "m.pkl", "--trust-model", "--group", "sex"))) == "district"


def test_a_skops_file_with_unknown_code_is_refused(cli):
    skops.io.dump(FunctionTransformer(json.dumps), "m.skops")
    assert "json.dumps" in cli("model", "influence", "people.csv", "--model", "m.skops").err


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent:f", "No module named"), ("json:f", "no attribute"), ("m.onnx", "does not exist")],
)
def test_a_model_that_is_not_there_is_named(cli, name, cause):
    outcome = cli("model", "influence", "people.csv", "--model", name)
    assert (outcome.status, cause in outcome.err) == (2, True)


def test_a_function_written_for_pandas_is_given_a_file_as_pandas(cli, folder, applicants):
    (folder / "by_years.py").write_text("def score(rows):\n    return rows.loc[:, 'years'].astype(float)\n")
    found = explained(cli, "by_years.py:score", "--rows", "0", "--tolerance", "0")
    assert found["years"] == pytest.approx(applicants.years[0] - applicants.years.mean())
