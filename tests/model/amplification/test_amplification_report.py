import polars as pl
import pytest

from skewscope import model
from skewscope.errors import InputError


def corpus(**counts):
    """`cooking=(2, 1)` is two women and one man."""
    rows = [
        (verb, sex)
        for verb, sizes in counts.items()
        for sex, size in zip(("woman", "man", "other"), sizes, strict=False)
        for _ in range(size)
    ]
    return pl.DataFrame(rows, ["verb", "sex"], orient="row")


def measured(train, predictions, output="verb", **options):
    return model.amplification(train, predictions, output=output, group="sex", **options)


TRAIN = corpus(cooking=(660, 340), driving=(250, 750))
PREDICTED = corpus(cooking=(840, 160), driving=(230, 770))


def test_the_cooks_of_the_paper():
    report = measured(TRAIN, PREDICTED)
    cooks = report.tables["amplification"].row(1)
    assert cooks[:5] == pytest.approx(("cooking", "woman", 0.66, 0.84, 0.18))
    assert report.tables["summary"].select("mean_amplification", "violations").row(0) == pytest.approx(
        (0.1, 1)
    )
    assert report.tables["amplification"]["verdict"].to_list() == ["amplified"] * 2 + ["cannot tell"] * 2
    assert [finding.code for finding in report.findings] == ["mean-amplification", "amplified"]
    assert report.findings[1].text.startswith(
        "cooking is 66% woman in the training data and 84% in the predictions: +18 points"
    )
    assert "<svg" in report.html()


def test_with_three_groups_every_pair_above_a_third_counts():
    summary = measured(corpus(a=(40, 40, 20), b=(1, 1, 1)), corpus(a=(50, 45, 5), b=(9, 0, 0))).tables[
        "summary"
    ]
    assert summary["mean_amplification"].item() == pytest.approx((0.10 + 0.05) / 2)


def test_an_output_that_is_never_predicted_is_listed_and_not_scored():
    report = measured(TRAIN, corpus(cooking=(84, 16), flying=(3, 0)))
    driving = report.tables["amplification"].filter(output="driving")
    assert driving.select("predicted_bias", "amplification", "verdict").unique().rows() == [
        (None, None, "never predicted")
    ]
    assert report.tables["summary"].select("mean_amplification", "outputs").row(0) == pytest.approx((0.18, 1))
    assert report.warnings == [
        "Never predicted, and so not scored: driving.",
        "Not in the training data, and so not scored: flying.",
    ]


def test_a_share_exactly_on_the_margin_is_no_violation():
    assert measured(corpus(a=(11, 9)), corpus(a=(1, 1))).tables["summary"]["violations"].item() == 0


def test_a_shift_in_the_test_data_is_not_blamed_on_the_model():
    for report in (
        measured(TRAIN, PREDICTED, truth=PREDICTED),
        measured(TRAIN, PREDICTED.with_columns(true_verb="verb", true_sex="sex")),
        measured(
            TRAIN, PREDICTED.with_row_index("instance"), truth=PREDICTED.with_row_index("instance").reverse()
        ),
    ):
        assert report.findings == []
        assert report.tables["directional"]["amplification"].to_list() == [0, 0]
        assert report.tables["amplification"]["verdict"][0] == "may be the test data"


def test_errors_that_follow_the_stereotype_are_blamed_on_the_model():
    report = measured(TRAIN, PREDICTED, truth=TRAIN)
    assert report.tables["directional"].select("direction", "amplification").rows() == [
        ("group → output", 0),
        ("output → group", pytest.approx(0.1)),
    ]
    assert [finding.code for finding in report.findings] == [
        "mean-amplification",
        "directional-amplification",
        "amplified",
    ]


def test_every_way_to_write_several_labels_gives_one_result():
    sets = pl.DataFrame(
        {"verb": [["fork", "knife"], ["fork"], [], ["knife"]] * 9, "sex": ["woman", "man", "man"] * 12}
    )[:-3]
    forms = [
        (sets, "verb"),
        (sets.with_columns(pl.col("verb").list.join(" | ")), "verb"),
        (sets.with_row_index("instance").explode("verb", empty_as_null=True), "verb"),
        (
            sets.with_columns(**{name: pl.col("verb").list.contains(name) for name in ("fork", "knife")}),
            ["fork", "knife"],
        ),
    ]
    first, *others = (
        measured(table, table.filter(pl.col("sex") == "man").vstack(table[:2]), output).tables
        for table, output in forms
    )
    assert first["amplification"]["train_count"].sum() == sets["verb"].list.len().sum()
    for other in others:
        assert (
            other["amplification"]
            .select("output", "train_bias")
            .equals(first["amplification"].select("output", "train_bias"))
        )


def test_counts_letter_case_and_row_order_change_nothing(cli, tmp_path):
    TRAIN.group_by("verb", "sex").len("n").write_csv(tmp_path / "train.csv", separator=";")
    PREDICTED.reverse().select(pl.all().str.to_uppercase()).rename({"verb": "guess"}).write_csv(
        tmp_path / "new.csv"
    )
    options = (
        "--output",
        "verb",
        "--group",
        "Sex",
        "--count",
        "n",
        "--column",
        "verb=guess",
        "--fail-on-finding",
        "--json",
    )
    outcome = cli("model", "amplification", tmp_path / "train.csv", tmp_path / "new.csv", *options)
    assert outcome.status == 3
    for name, table in measured(TRAIN, PREDICTED).tables.items():
        assert outcome.json["tables"][name] == [pytest.approx(row) for row in table.to_dicts()]


def test_rows_without_a_group_are_counted_aloud():
    report = measured(
        TRAIN, PREDICTED.vstack(pl.DataFrame({"verb": ["cooking"], "sex": [None]}, PREDICTED.schema))
    )
    assert report.warnings == ["the predictions frame: 1 instance without a group counted for none."]


@pytest.mark.parametrize(
    ("predictions", "options", "cause"),
    [
        (
            PREDICTED.with_columns(pl.col("sex").str.head(1)),
            {},
            'has the group "m", and the training frame has only man and woman',
        ),
        (PREDICTED.with_columns(pl.col("verb").str.len_chars()), {}, "Spell the outputs the same way"),
        (PREDICTED.drop("sex"), {}, 'no column "sex"'),
        (PREDICTED, {"margin": 5}, "from 0 to 1"),
        (PREDICTED, {"count": "n"}, 'no column "n"'),
        (PREDICTED.with_columns(n=-1), {"count": "n"}, 'row 1: "-1" in column "n" is not a count'),
        (PREDICTED, {"truth": PREDICTED[1:]}, "instance column"),
        (
            PREDICTED,
            {"truth": PREDICTED.with_columns(pl.col("sex") + "s")},
            'truth frame has the group "mans"',
        ),
        (PREDICTED, {"truth": PREDICTED.with_columns(pl.col("verb") + "s")}, "truth frame has the output"),
    ],
)
def test_tables_that_cannot_be_compared_are_told_why(predictions, options, cause):
    with pytest.raises(InputError, match=cause):
        measured(TRAIN, predictions, **options)


def test_a_label_that_an_instance_repeats_counts_once():
    once = TRAIN.with_row_index("instance")
    again = once.filter(sex="woman").with_columns(pl.col("verb").str.to_uppercase())
    repeated, plain = (measured(train, PREDICTED).tables for train in (pl.concat([once, again]), TRAIN))
    assert repeated["amplification"]["train_count"].to_list() == [340, 660, 750, 250]
    assert repeated["summary"].row(0) == pytest.approx(plain["summary"].row(0))


def test_labels_in_a_narrow_type_of_integer_are_counted_as_any_others():
    codes = (
        pl.DataFrame({"verb": range(120)}).join(pl.DataFrame({"sex": range(3)}), how="cross").cast(pl.Int8)
    )
    assert measured(codes, codes).tables["amplification"]["train_count"].to_list() == [1] * 360


def test_groups_may_be_crossed_and_cut():
    rows = pl.DataFrame(
        {"output": ["a", "b"] * 4, "sex": ["f", "f", "m", "m"] * 2, "age": [20] * 4 + [40] * 4}
    )
    table = model.amplification(rows, rows, group=["sex", "age < 25"]).tables["amplification"]
    assert set(table["group"]) == {f"{sex} & age {cut} 25" for sex in "fm" for cut in ("<", ">=")}


def test_a_mean_in_which_outputs_cancel_is_not_the_headline():
    def labels(*counts):
        return pl.DataFrame({"output": ["hired"] * 2 + ["refused"] * 2, "group": ["m", "f"] * 2, "n": counts})

    report = model.amplification(labels(700, 300, 400, 600), labels(790, 210, 490, 510), count="n")
    assert report.summary[0].startswith(
        "1 of 2 outputs is amplified, most surely hired (+9.0 points toward m)"
    )
