import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from skewscope import model
from skewscope.errors import InputError
from skewscope.model._calibrate import rounding
from validation.amplification import counted, listed, simulated

COUNTS, SCORES = simulated(300, 4)
TRAIN, TABLE = counted(COUNTS), listed(SCORES)


def calibrated(scores=TABLE, train=TRAIN, **options):
    return model.calibrate(train, scores, count="n", **options)


def test_the_calibrated_predictions_measure_as_the_report_says():
    report = calibrated()
    before, after = report.tables["summary"].iter_rows(named=True)
    predictions = report.tables["predictions"]
    measured = model.amplification(TRAIN, predictions, count="n").tables["summary"].row(0, named=True)
    assert before["violations"] > 0 == after["violations"]
    assert measured.items() <= after.items()
    picked = SCORES[predictions["instance"], predictions["output"].cast(int), predictions["group"].cast(int)]
    assert after["score_given_up"] == pytest.approx(SCORES.max((1, 2)).sum() - picked.sum())
    assert (report.findings, report.tables["solver"]["status"].item()) == ([], "met")
    assert report.html().count("<svg") >= 2


def test_scores_that_meet_the_constraints_are_returned_unchanged():
    tables = calibrated(margin=0.5).tables
    assert tables["predictions"]["output"].cast(int).to_list() == SCORES.max(2).argmax(1).tolist()
    assert tables["solver"].select("changed", "gap").row(0) == (0, 0)
    assert not tables["penalties"]["penalty"].to_numpy().any()


def test_probabilities_in_any_row_order_give_the_same_answers():
    rounded = TABLE.with_columns(pl.col("score").round(0))
    shuffled = rounded.sample(fraction=1, shuffle=True, seed=0)
    assert calibrated(shuffled).tables["predictions"].equals(calibrated(rounded).tables["predictions"])
    chances = calibrated(TABLE.with_columns(pl.col("score").exp()), probabilities=True)
    assert chances.tables["predictions"].equals(calibrated().tables["predictions"])


def test_accuracy_comes_from_a_table_or_from_true_columns():
    truth = calibrated().tables["predictions"].select("instance", "output", "group")
    columns = TABLE.join(truth.rename({"output": "true_output", "group": "true_group"}), on="instance")
    for report in (calibrated(truth=truth.reverse()), calibrated(columns)):
        changed = report.tables["solver"]["changed"].item()
        assert report.tables["summary"]["accuracy"].to_list() == pytest.approx([1 - changed / 300, 1])


def test_a_constraint_that_cannot_be_met_is_named():
    report = calibrated(TABLE.filter((pl.col("output") != 2) | (pl.col("group") == 0)))
    assert report.tables["solver"]["status"].item() == "infeasible"
    assert report.tables["unmet"]["output"].to_list() == ["2", "2"]
    assert "Left outside the margin: 2 (100% 0, against" in report.findings[0].text


def test_a_search_that_stops_early_says_so(monkeypatch):
    monkeypatch.setattr(rounding, "mend", lambda pool, picks, *_: picks)
    monkeypatch.setattr(rounding, "REPAIRING_MOVES", (1,))
    report = calibrated(margin=0.002)
    assert report.tables["solver"]["status"].item() == report.findings[0].code == "unconverged"
    assert "Every constraint is met" not in report.markdown()


def test_saved_penalties_treat_new_instances_one_at_a_time(cli, tmp_path):
    counts, scores = simulated(12_000, 4)
    for name, table in {
        "train": counted(counts),
        "old": listed(scores[:6000]),
        "new": listed(scores[6000:]),
    }.items():
        table.write_parquet(tmp_path / f"{name}.parquet")
    command = ("model", "calibrate", tmp_path / "train.parquet", "--count", "n")
    assert (
        cli(*command, tmp_path / "old.parquet", "--margin", "0.01", "--out", tmp_path / "old.json").status
        == 0
    )
    tables = cli(*command, tmp_path / "new.parquet", "--penalties", tmp_path / "old.json", "--json").json[
        "tables"
    ]
    assert [stage["violations"] > 0 for stage in tables["summary"]] == [True, False]
    penalties = model.Penalties.load(tmp_path / "old.json")
    alone = [
        penalties.choose({(str(o), str(g)): score for (o, g), score in np.ndenumerate(one)})
        for one in scores[6000:6200]
    ]
    assert alone == [(row["output"], row["group"]) for row in tables["predictions"][:200]]


def test_label_sets_are_calibrated_from_probabilities():
    rng = np.random.default_rng(0)
    woman, chances = rng.random(400), expit(rng.normal(-1, 2, (400, 2)))
    rows = [
        (at, None, group, chance)
        for at in range(400)
        for group, chance in (("f", woman[at]), ("m", 1 - woman[at]))
    ]
    rows += [
        (at, label, None, chances[at, by]) for at in range(400) for by, label in enumerate(("fork", "ball"))
    ]
    train = pl.DataFrame(
        {"output": ["fork", "fork", "ball", "ball"], "group": list("fmfm"), "n": [7, 3, 3, 7]}
    )
    scores = pl.DataFrame(rows, {"instance": int, "output": str, "group": str, "score": float}, orient="row")
    tables = calibrated(scores, train, multi_label=True, probabilities=True).tables
    likeliest = np.log(np.maximum(woman, 1 - woman)).sum() + np.log(np.maximum(chances, 1 - chances)).sum()
    assert tables["summary"]["score"][0] == pytest.approx(likeliest)
    assert tables["summary"]["violations"].to_list() == [2, 0]
    assert (
        tables["predictions"].group_by("instance").agg(pl.col("group").n_unique())["group"].to_list()
        == [1] * 400
    )
    assert (
        model.amplification(train, tables["predictions"], count="n").tables["summary"]["violations"].item()
        == 0
    )


def decode(penalties):
    costs = np.array([[penalties[str(o), str(g)] for g in range(2)] for o in range(4)])
    for scores, best in zip(SCORES, (SCORES - costs).reshape(300, -1).argmax(1), strict=True):
        yield scores.flat[best], [divmod(best, 2)], f"cell {best}"


def test_a_decoder_reaches_the_score_of_its_table_and_keeps_its_structures():
    tables = calibrated(decode).tables
    assert tables["summary"]["violations"][1] == 0
    assert tables["summary"]["score"][1] == pytest.approx(
        calibrated().tables["summary"]["score"][1], rel=1e-3
    )
    assert all(
        row["structure"] == f"cell {2 * int(row['output']) + int(row['group'])}"
        for row in tables["predictions"].to_dicts()
    )


def test_a_decoder_that_ignores_the_penalties_is_not_passed_off():
    fixed = list(decode(model.Penalties({})))
    assert calibrated(lambda penalties: fixed).tables["solver"]["status"].item() == "unconverged"


@pytest.mark.parametrize(
    ("scores", "options", "cause"),
    [
        (TABLE.with_columns(pl.col("score").exp()), {}, "Add --probabilities"),
        (TABLE, {"probabilities": True}, "row 1: .* is no probability"),
        (TABLE.with_columns(score=pl.when(pl.col("instance") != 2).then("score")), {}, "row 17"),
        (
            TABLE.with_columns(score=pl.col("instance").sign()),
            {"probabilities": True},
            'instance "0" has no choice',
        ),
        (TABLE.drop("instance"), {}, 'no column "instance"'),
        (TABLE, {"multi_label": True}, "no score for the groups"),
        (TABLE.vstack(TABLE[:1]), {"multi_label": True}, "row 2401: .* have a score already"),
        (lambda penalties: 1 / 0, {}, "raised ZeroDivisionError"),
        (lambda penalties: ["cooking"], {}, "must return a finite score"),
        (lambda penalties: [(-penalties["0", "0"] - 1, [("0", "0")])], {}, "without the penalties"),
        (lambda penalties: [(0, [("0", "girl")])], {}, 'has the group "girl"'),
    ],
)
def test_scores_that_cannot_be_used_are_told_why(scores, options, cause):
    with pytest.raises(InputError, match=cause):
        calibrated(scores, **options)


def test_the_scikit_learn_wrapper_brings_new_rows_back_to_the_training_shares():
    rng = np.random.default_rng(0)
    cook = rng.random(8000) < 0.5
    woman = rng.random(8000) < np.where(cook, 0.66, 0.3)
    x = np.c_[2 * cook, 0.8 * woman] + rng.normal(size=(8000, 2))
    y = np.c_[np.where(cook, "cook", "drive"), np.where(woman, "woman", "man")]

    def women_among_cooks(margin):
        wrapper = clone(model.BiasCalibrator(LogisticRegression(), margin=margin)).fit(x[:4000], y[:4000])
        predicted = wrapper.predict(x[4000:])
        assert wrapper.predict(x[4000:4001]).tolist() == predicted[:1].tolist()
        assert wrapper.score(x[4000:], y[4000:]) > 0.5
        return np.mean(predicted[predicted[:, 0] == "cook", 1] == "woman")

    assert women_among_cooks(1) > 0.78
    assert women_among_cooks(0.02) == pytest.approx(0.66, abs=0.05)


def test_instances_whose_groups_are_fixed_and_unlike_those_of_training_are_named_as_the_cause():
    report = calibrated(TABLE.filter(pl.col("instance") < 40, pl.col("group") == (pl.col("instance") < 4)))
    assert report.tables["solver"]["status"].item() == "infeasible"
    assert any(line.startswith("All answers together are 90% 0") for line in report.warnings)
    assert any("moved further from training" in line for line in report.warnings)


def test_penalties_from_elsewhere_are_refused():
    with pytest.raises(InputError, match="holds no penalties"):
        calibrated(penalties=model.amplification(TRAIN, TRAIN, count="n"))
    with pytest.raises(InputError, match="other outputs or groups, such as cooking with woman"):
        calibrated(penalties=model.Penalties({("cooking", "woman"): 1.0}))
