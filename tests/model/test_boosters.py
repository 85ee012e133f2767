import numpy as np
import pandas as pd
import pytest

from skewscope import model
from skewscope.errors import InputError


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "job title": pd.Categorical(rng.choice(["cook", "nurse", "pilot"], 600)),
            "age": rng.integers(18, 70, 600),
        }
    )
    return table.assign(
        sex=rng.choice(["f", "m"], 600), hired=(table["job title"] == "pilot") | (table["age"] > 55)
    )


@pytest.mark.parametrize("name", ["model.json", "model.ubj", "model.txt"])
def test_a_saved_booster_and_a_bare_one_answer_as_the_fitted_estimator(people, tmp_path, name):
    inputs = people[["job title", "age"]]
    if name.endswith("txt"):
        fitted = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1)
        booster = fitted.fit(inputs, people["hired"].astype(int)).booster_
    else:
        fitted = pytest.importorskip("xgboost").XGBClassifier(
            n_estimators=20, enable_categorical=True, n_jobs=1
        )
        booster = fitted.fit(inputs, people["hired"].astype(int)).get_booster()
    booster.save_model(tmp_path / name)
    people.to_csv(tmp_path / "people.csv", index=False)
    rates = pd.Series(fitted.predict(inputs)).groupby(people["sex"]).mean().tolist()
    for source, data in ((tmp_path / name, tmp_path / "people.csv"), (booster, people)):
        assert model.fairness(data, model=source, group="sex").tables["fairness"][
            "rate"
        ].to_list() == pytest.approx(rates)
        score = model.influence(source, data, rows=3).tables["quantity"]["value"].item()
        assert score == pytest.approx(fitted.predict_proba(inputs)[3, 1])


def test_other_json_is_no_model(people, tmp_path):
    pytest.importorskip("xgboost")
    (tmp_path / "other.json").write_text('{"a": 1}')
    with pytest.raises(InputError, match="no model of XGBoost or LightGBM"):
        model.influence(tmp_path / "other.json", people)


def test_onnx_scores_go_with_their_labels_in_any_order(tmp_path):
    onnx = pytest.importorskip("onnx")
    make, kinds = onnx.helper, onnx.TensorProto
    nodes = [
        make.make_node("ArgMax", ["x"], ["label"], axis=1, keepdims=0),
        make.make_node("ZipMap", ["x"], ["p"], domain="ai.onnx.ml", classlabels_strings=["yes", "no"]),
    ]
    scores = make.make_sequence_type_proto(
        make.make_map_type_proto(kinds.STRING, make.make_tensor_type_proto(kinds.FLOAT, []))
    )
    outputs = [make.make_tensor_value_info("label", kinds.INT64, [None]), make.make_value_info("p", scores)]
    graph = make.make_graph(nodes, "g", [make.make_tensor_value_info("x", kinds.FLOAT, [None, 2])], outputs)
    versions = [make.make_opsetid("", 17), make.make_opsetid("ai.onnx.ml", 3)]
    onnx.save(make.make_model(graph, opset_imports=versions, ir_version=9), tmp_path / "m.onnx")
    report = model.influence(tmp_path / "m.onnx", np.array([[0.9, 0.1], [0.4, 0.6]]), rows=0, positive="yes")
    assert report.tables["quantity"]["value"].item() == pytest.approx(0.9)
