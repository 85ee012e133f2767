import numpy as np
import openpyxl
import polars as pl
import pytest

from skewscope import InputError, feed, labels, study
from skewscope.labels._sample.priority import draw
from skewscope.study import labelling
from validation.labels import OF, answered, two_arms

ROWS, OPTIONS, TRUTH = two_arms(np.random.default_rng(0))


@pytest.fixture(scope="module")
def sheet():
    return answered(labels.sample(ROWS, size=200, **OPTIONS).tables["sample"], TRUTH)


def corrected(checked, rows=ROWS, **options):
    return feed.measure(rows, checked=checked, **OPTIONS | options)


def together(report):
    return report.tables["measures"].select("estimate", "low", "high").row(0)


def test_two_rounds_give_each_post_its_stated_chance():
    random, weights, sums = np.random.default_rng(0), np.linspace(1, 12, 60), np.zeros(60)
    for _ in range(4000):
        first, chance = draw(weights, 12, np.zeros(60, bool), 0, random)
        second, chance = draw(weights, 18, first, chance[0] / weights[0], random)
        assert (first.sum(), (first | second).sum()) == (12, 30)
        sums += (first | second) / chance
    assert sums / 4000 == pytest.approx(1, abs=0.15)
    assert sums.mean() / 4000 == pytest.approx(1, abs=0.01)


def test_the_sheet_has_its_size_and_no_label():
    table = labels.sample(ROWS, size=50, **OPTIONS).tables["sample"]
    assert table.columns[:5] == ["post", "text", "link", "chance", "answer"]
    assert (table["post"].n_unique(), table["answer"].count(), "topic" in table) == (50, 0, False)


def test_checking_every_post_gives_the_true_figure_and_its_interval():
    census = answered(labels.sample(ROWS, size=5000, **OPTIONS).tables["sample"], TRUTH)
    true = feed.measure(ROWS, **OPTIONS | {"posts": TRUTH.rename({"answer": "topic"})})
    assert together(corrected(census)) == pytest.approx(together(true))


def test_the_report_has_the_raw_figure_and_the_errors_by_group(sheet):
    report = corrected(sheet)
    assert report.tables["measures"]["raw"][0] == pytest.approx(together(corrected(None))[0])
    _, a, b = report.tables["labeller"]["recall"]
    assert a > 0.85 > 0.7 > b
    assert "corrected by 200 checked posts; the labels alone give" in report.summary[0]


def test_a_slope_is_corrected_too(sheet):
    table = feed.compare(ROWS, checked=sheet, along="position", **OPTIONS).tables["drift"]
    assert (table["low"] < 0).all()
    assert table["high"].is_between(0, 0.06).all()


def test_two_coders_have_their_agreement(sheet):
    from sklearn.metrics import cohen_kappa_score

    other = sheet.with_columns(pl.col("answer") ^ (pl.col("order") % 10 == 0))
    expected = (200, 0.9, pytest.approx(cohen_kappa_score(sheet["answer"], other["answer"])))
    for checked in ([sheet, other], sheet.with_columns(other["answer"].alias("answer 2"))):
        assert corrected(checked).tables["agreement"].select("posts", "agreement", "kappa").row(0) == expected


def test_an_unanswered_end_is_a_smaller_sample_and_skipped_posts_widen_the_interval(sheet):
    def without(rows):
        return together(corrected(sheet.with_columns(pl.when(~rows).then("answer"))))

    half = sheet.head(100).with_columns(pl.col("chance") / 2)
    assert without(pl.col("order") > 100) == pytest.approx(together(corrected(half)))
    estimate, low, high = without(pl.col("answer") & (pl.col("order") < 150))
    assert low < estimate + 0.05 < together(corrected(sheet))[0] < high


def test_a_sheet_that_a_spreadsheet_has_mangled_still_reads(tmp_path):
    long = pl.format("71234567890123{}", pl.col("post").str.slice(1).str.zfill(5)).alias("post")
    rows, options = ROWS.with_columns(long), OPTIONS | {"posts": OPTIONS["posts"].with_columns(long)}
    clean = answered(labels.sample(rows, size=60, **options).tables["sample"], TRUTH.with_columns(long))
    typed = pl.col("answer").replace_strict({True: " Yes", False: "n"})
    mangled = clean.with_columns(typed, post=pl.lit("7,12346E+18")).sort("answer")
    mangled.write_csv(tmp_path / "s.csv", separator=";", decimal_comma=True)
    assert together(corrected(tmp_path / "s.csv", rows, **options)) == pytest.approx(
        together(corrected(clean, rows, **options))
    )


def test_a_second_round_keeps_the_answers_and_raises_the_chances(tmp_path):
    first = labels.sample(ROWS, size=30, save=(path := tmp_path / "s.xlsx"), **OPTIONS).tables["sample"]
    book = openpyxl.load_workbook(path)
    book.active["E2"], book.active["K1"], book.active["K2"] = "yes", "note", "hard"
    book.save(path)
    both = labels.sample(ROWS, size=40, save=path, seed=5, **OPTIONS).tables["sample"]
    assert (both["post"].n_unique(), both["answer"][0], both["note"][0]) == (70, "yes", "hard")
    assert (both["chance"][:30] > first["chance"]).all()
    with pytest.raises(InputError, match="other impressions"):
        labels.sample(ROWS[:600], size=40, save=path, **OPTIONS)


def test_a_study_keeps_the_sample_and_the_answers(tmp_path):
    study.init(path := tmp_path / "s.skewscope")
    study.add(path, impressions=ROWS)
    labelling.save_labels(path, OPTIONS["posts"])
    for size in (12, 12):
        sheet = answered(labels.sample(path, of=OF, size=size).tables["sample"], TRUTH)
    for post, answer in sheet.select("post", "answer").iter_rows():
        labelling.save_answer(path, OF, post, "kim", "yes" if answer else "no")
    assert together(feed.measure(path, of=OF, checked=path)) == together(
        feed.measure(path, of=OF, checked=sheet)
    )


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (pl.lit("perhaps").alias("answer"), {}, "is not yes, no or skip"),
        (pl.lit(None, pl.String).alias("answer"), {}, "has 0 answers"),
        (pl.lit(0).alias("chance"), {}, "no chance above 0"),
        (pl.lit(1).alias("chance"), {}, "drawn from other impressions"),
        (pl.lit(3).alias("top"), {}, "drawn from the top 3"),
        ("post", {"of": "topic=no"}, "another question"),
        ("post", {"of": "topic"}, "to one question"),
    ],
)
def test_answers_that_cannot_correct_are_refused(sheet, change, options, cause):
    with pytest.raises(InputError, match=cause):
        corrected(sheet.with_columns(change), **options)
