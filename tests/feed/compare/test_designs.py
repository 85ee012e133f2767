import numpy as np
import polars as pl
import pytest

from skewscope import InputError, feed
from validation.feed_measure import arms, impressions

SORT = "Search Filter Sort-By"


def study(chances, size=8, **columns):
    names = np.repeat(list("ABC")[: len(chances)], size)
    return impressions(np.repeat(chances, size, axis=0), np.random.default_rng(0), 200, arm=names, **columns)


def test_three_arms_have_one_overall_test_and_corrected_pairs():
    report = arms(study([0.4, 0.2, 0.2]), *"ABC")
    assert report.tables["overall"]["p"].item() < 0.001
    assert report.tables["differences"].select("a", "b", "verdict").rows() == [
        ("A", "B", "more in A"),
        ("A", "C", "more in A"),
        ("B", "C", "cannot tell"),
    ]
    assert report.tables["differences"]["ratio"][0] == pytest.approx(2, abs=0.3)
    assert report.html().count("<svg") >= 1


def test_no_material_difference_needs_a_margin_that_holds_the_interval():
    verdicts = [
        arms(study([0.3, 0.3]), margin=margin).tables["differences"]["verdict"].item()
        for margin in (0.1, 0.005, None)
    ]
    assert verdicts == ["no material difference", "cannot tell", "cannot tell"]


def test_a_kind_that_no_post_has_is_no_proof_of_no_difference():
    report = feed.compare(study([0.3, 0.3]), groups=["arm=A", "arm=B"], of="kind=7", top=10, margin=0.1)
    assert report.tables["differences"]["verdict"].item() == "cannot tell"


def test_a_named_outcome_is_not_corrected_together_with_the_sources():
    rows = study([0.33, 0.27]).with_columns(source=pl.format("s{}", pl.col("post").hash() % 300))
    alone, among = (arms(rows, by=by).tables["differences"].filter(value="kind") for by in (None, "source"))
    assert alone["p_adjusted"].item() == among["p_adjusted"].item() == alone["p"].item() < 0.05


def test_by_takes_a_score_as_a_number_and_a_cell_as_a_list():
    rows = study([0.4, 0.2]).with_columns(
        score=pl.col("kind") + pl.col("post") / 1e6, tags=pl.format("k{}|p{}", "kind", pl.col("post") % 7)
    )
    for by, value in (("score", "score"), ("tags", "k1")):
        table = feed.compare(rows, groups=["arm=A", "arm=B"], by=by, top=10).tables["differences"]
        assert table.filter(value=value)["verdict"].item() == "more in A"


def test_twins_are_one_unit():
    rows = study([0.4, 0.2], site=np.arange(16) // 4)
    report = arms(rows, unit="site")
    assert report.tables["differences"].select("units_a", "verdict", "cause").row(0) == (
        2,
        "cannot tell",
        "too few units",
    )
    assert "one site are one unit" in report.summary[-1]


def test_pairing_by_day_takes_out_the_days_and_keeps_the_account_as_the_unit():
    rows = study([0.5, 0.5]).with_columns(
        day="snapshot", kind=1.0 * pl.col("snapshot") + 3 * (pl.col("arm") == "A")
    )
    rows = rows.filter((pl.col("arm") == "A") | (pl.col("day") < 10) | (pl.col("viewer") == 15))
    table = arms(rows, pair="day").tables["differences"]
    assert table.select("difference", "units_a").row(0) == (pytest.approx(3), 8)


def test_accounts_that_lack_one_of_two_feeds_are_left_out_and_named():
    rows = (
        study([0.4, 0.2])
        .with_columns(feed="arm", viewer=pl.col("viewer") % 8)
        .filter((pl.col("feed") == "A") | (pl.col("viewer") > 0))
    )
    report = feed.compare(rows, of="kind", top=10)
    assert report.tables["overall"].select("units_a", "units_b", "paired").row(0) == (7, 7, True)
    assert "Left out: 200 impressions whose account lacks a group." in report.warnings


def test_a_drift_is_compared_between_groups():
    report = arms(study([np.linspace(0.1, 0.5, 10), np.full(10, 0.3)]), along="position")
    assert report.tables["drift"].select("group", "verdict").rows() == [
        ("A", "rises"),
        ("B", "cannot tell"),
        ("A minus B", "rises more in A"),
    ]
    assert [finding.code for finding in report.findings] == ["drift"]


@pytest.mark.parametrize(
    ("options", "cause"), [({"pair": "arm"}, "nothing is paired"), ({"margin": 2}, "0.02 for 2 points")]
)
def test_a_design_that_does_not_fit_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        arms(study([0.3, 0.3]), **options)


def test_tiktok_pairs_give_the_paired_t_and_say_what_four_pairs_can_show(shared_data):
    folder = shared_data / "captures/tiktok_audit_2025"
    options = {
        "of": "hashtags=target_hashtags",
        "join": folder / "scenarios.csv",
        "pair": "scenario",
        "top": 1000,
    }
    report = feed.compare(folder / "feed.csv.gz", groups=["arm=experiment", "arm=control"], **options)
    assert "+7.8 points (95% interval +3.2 to +12.5)" in report.summary[1]
    assert report.tables["differences"].select("p", "verdict").row(0) == (0.125, "cannot tell")
