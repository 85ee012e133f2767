import polars as pl
import pytest

from skewscope import ads
from tests.ads.explanations.tables import broken, table, verdicts

DATED = "viewer attribute seen_at"


@pytest.mark.parametrize(
    ("reason", "verdict"),
    [
        ("You have this preference because you liked a Page related to Golf.", "fails"),
        ("You have this preference because you clicked on an ad related to Golf.", "fails"),
        (
            "We think it may be relevant to you based on what you do on Facebook, such as Pages you've "
            "liked.",
            "fails",
        ),
        ("You installed an app.", "fails"),
        (None, "fails"),
        ("You have this preference because you installed the app Golf Clash.", "holds"),
        ('You liked a Page called "Related to Golf".', "holds"),
        ("Weil du Golf magst.", "cannot be assessed"),
    ],
)
def test_a_reason_is_specific_only_if_it_names_the_activity(reason, verdict):
    report = ads.profile(pl.DataFrame({"viewer": ["v"], "attribute": ["Golf"], "reason": [reason]}))
    assert verdicts(report)["specificity"] == verdict
    assert report.tables["unread"]["wording"].to_list() == [reason] * (verdict == "cannot be assessed")


def test_a_column_of_activities_settles_specificity():
    assert broken(
        ads.profile(table("viewer attribute activity", "v golf page:17; v tea -")), "specificity"
    ) == [("v", "tea")]


def test_one_bare_snapshot_can_test_nothing():
    assert set(verdicts(ads.profile(table("viewer attribute", "v golf"))).values()) == {"cannot be assessed"}


def test_ones_own_ad_brings_out_what_both_the_page_and_the_explanation_hide():
    options = {"explanations": table("ad viewer attribute", "x v golf")}
    page = table("viewer attribute", "v golf")
    assert verdicts(ads.profile(page, **options))["snapshot_completeness"] == "holds"
    report = ads.profile(page, campaigns=table("ad attribute type", "x golf -; x debts broker"), **options)
    assert report.tables["not_shown"].rows() == [("debts", "data broker", 1)]


def test_an_or_proves_only_one_of_its_alternatives():
    options = {
        "explanations": table("ad viewer attribute", "x v golf; x v tea"),
        "campaigns": table("ad attribute clause", "x golf or; x tea or"),
    }
    assert not ads.profile(table("viewer attribute", "v golf"), **options).findings
    assert (
        len(broken(ads.profile(table("viewer attribute", "v cars"), **options), "snapshot_completeness")) == 1
    )


def test_an_attribute_that_vanishes_breaks_temporal_completeness_and_a_new_one_does_not():
    page = table(
        DATED, "v golf 2024-01-01; v golf 2024-01-02; v tea 2024-01-02; v golf 2024-01-03; v cars 2024-01-03"
    )
    assert broken(ads.profile(page), "temporal_completeness") == [("v", "tea")]


def test_rows_recorded_seconds_apart_are_one_snapshot():
    page = table(DATED, "v golf 2024-01-01T10:00:00; v tea 2024-01-01T10:00:05")
    assert verdicts(ads.profile(page))["temporal_completeness"] == "cannot be assessed"


def test_an_attribute_that_only_an_ad_between_two_snapshots_reveals_came_and_went():
    page = table(DATED, "v golf 2024-01-01; v golf 2024-02-01; w tea 2024-01-01")
    report = ads.profile(
        page, explanations=table("ad viewer attribute seen_at", "x v tea 2024-01-15; y v debts 2024-01-15")
    )
    assert broken(report, "temporal_completeness") == [("v", "tea")]
    assert broken(report, "snapshot_completeness") == [("v", "debts")]


@pytest.mark.parametrize(
    ("column", "text", "verdict"),
    [
        ("reason", "You liked Golf Weekly on 3 May 2018", "holds"),
        ("reason", "You liked the Page Google Ads", "holds"),
        ("reason", "You liked something that may be about golf", "fails"),
        ("activity", "NA", "fails"),
        ("activity", "Unknown", "fails"),
    ],
)
def test_specificity_goes_by_what_is_named(column, text, verdict):
    page = pl.DataFrame({"viewer": "v", "attribute": "Golf", column: text})
    assert verdicts(ads.profile(page))["specificity"] == verdict
