import polars as pl
import pytest
from polars.testing import assert_frame_equal

from skewscope import ads
from skewscope.errors import InputError
from tests.ads.explanations.tables import broken, table, verdicts

CAMPAIGNS = table(
    "ad attribute clause", "and cars -; and golf -; or cars 1; or golf 1; but cars -; but golf not"
)
PROFILES = table("viewer attribute", "ann cars; ann golf; bob cars; cy cars; cy golf; cy tea")


def audit(rows, header="ad viewer attribute", **options):
    return ads.explanations(table(header, rows), **{"campaigns": CAMPAIGNS, "profiles": PROFILES} | options)


def test_without_campaigns_or_profiles_nothing_holds_and_the_report_says_what_is_missing():
    report = audit("and ann cars; and bob golf", campaigns=None, profiles=None)
    assert set(verdicts(report).values()) == {"cannot be assessed"}
    assert "--campaigns" in report.tables["properties"]["missing"][0]
    assert not report.findings


def test_a_potential_attribute_that_was_not_used_is_misleading_and_not_incorrect():
    report = audit("and cy cars stated; and cy golf stated; and cy tea Potential", "ad viewer attribute role")
    assert verdicts(report)["correctness"] == "holds"
    assert report.tables["misleading"].select("assessed", "misleading").row(0) == (1, 1)
    assert [finding.code for finding in report.findings] == ["misleading"]


def test_an_excluded_attribute_is_not_a_reason_but_its_negation_is():
    assert broken(audit("but bob cars; but bob golf"), "correctness") == [("bob", "golf")]
    assert not audit("but bob cars; but bob NOT_golf").findings
    assert verdicts(audit("but bob cars"))["completeness"] == "holds"


def test_of_an_or_only_what_the_viewer_has_is_owed_or_allowed():
    assert not audit("or bob cars").findings
    assert broken(audit("or bob cars; or bob golf"), "personalization") == [("bob", "golf")]
    assert broken(audit("or ann cars"), "completeness") == [("ann", "golf")]


def test_without_profiles_one_alternative_of_an_or_is_enough():
    assert verdicts(audit("or ann cars", profiles=None))["completeness"] == "holds"
    assert verdicts(audit("or ann -", profiles=None))["completeness"] == "fails"


def test_viewers_who_match_differently_may_be_told_different_things():
    assert verdicts(audit("or ann golf; or bob cars"))["consistency"] == "cannot be assessed"
    assert verdicts(audit("or ann golf; or cy cars"))["consistency"] == "fails"


def test_two_ads_with_the_same_targeting_are_a_test_of_determinism():
    twins = table("ad attribute", "one cars; one golf; two Golf; two CARS")
    assert verdicts(audit("one ann cars; two ann cars", campaigns=twins))["determinism"] == "holds"
    assert broken(audit("one ann cars; two ann golf", campaigns=twins), "determinism") == [
        ("ann", "CARS"),
        ("ann", "Golf"),
    ]


def test_an_explanation_is_judged_by_the_profile_of_its_time():
    profiles = table("viewer attribute seen_at", "ann cars 2024-01-01; ann golf 2024-02-01")
    rows = "or ann cars 2023-12-20; or ann cars 2024-01-10; or ann golf 2024-01-20; or ann golf 2024-02-09"
    assert not audit(rows, "ad viewer attribute seen_at", profiles=profiles).findings
    late = audit("or ann cars 2024-02-09", "ad viewer attribute seen_at", profiles=profiles)
    assert verdicts(late)["personalization"] == "fails"


def test_ages_and_genders_are_compared_by_meaning():
    profiles = table("viewer attribute", "ann 30-34; ann female; bob 16-17; bob female")
    report = audit("x ann 18_and_older; x ann Women; x bob 18_and_older", profiles=profiles, campaigns=None)
    assert broken(report, "personalization") == [("bob", "18 and older")]


def test_a_named_sensitive_attribute_that_hides_behind_a_common_one_is_found():
    report = audit("and ann cars; and cy cars", sensitive="Golf")
    assert report.tables["masking"].rows() == [("golf", "named as sensitive", "cars", True, 2)]
    assert "A common attribute can mask a sensitive one" in report.findings[-1].text


def test_a_platform_that_shows_the_rarer_attribute_does_not_let_a_common_one_mask():
    campaigns = table(
        "ad attribute prevalence", ";".join(f"{at} all 900; {at} rare{at} 5" for at in range(6))
    )
    report = audit(";".join(f"{at} v rare{at}" for at in range(6)), campaigns=campaigns, profiles=None)
    assert report.tables["preferences"].row(0)[:4] == ("prevalence", "rarer", "more common", 6)
    assert "does not mask" in report.summary[-1]


def test_names_that_meet_nothing_are_pointed_out():
    assert audit("and dee cars; or dee cars").warnings == [
        "1 campaign has no explanation under that name: but.",
        "1 viewer has no profile: viewer dee.",
    ]


def test_the_order_of_rows_changes_nothing():
    platform = ads.simulate(
        fault=["incomplete", "erratic", "inconsistent", "incorrect", "forgetful", "hidden"], viewers=12
    ).tables
    mixed = {name: rows.sample(fraction=1, shuffle=True, seed=1) for name, rows in platform.items()}
    first, second = (
        [
            ads.explanations(
                tables["explanations"], campaigns=tables["campaigns"], profiles=tables["profiles"]
            ),
            ads.profile(tables["page"], explanations=tables["explanations"], campaigns=tables["campaigns"]),
            ads.design(tables["profiles"]),
        ]
        for tables in (platform, mixed)
    )
    for one, two in zip(first, second, strict=True):
        assert one.findings == two.findings
        for name in one.tables:
            assert_frame_equal(one.tables[name], two.tables[name], check_exact=True)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (table("ad viewer attribute role", "a v x maybe"), {}, 'row 1: "maybe"'),
        (table("ad attribute", "a x"), {}, 'no column "viewer"'),
        (table("ad viewer attribute", "a - x"), {}, "row 1"),
        (table("ad viewer attribute", "a v x"), {"sensitive": "y"}, "not an attribute"),
        (
            table("ad viewer attribute", "a v x"),
            {"campaigns": table("ad attribute", "a x; a NOT_x")},
            "both asks",
        ),
        (pl.DataFrame(schema=["ad", "viewer", "attribute"]), {}, "no rows"),
    ],
)
def test_a_faulty_table_names_its_cause(rows, options, message):
    with pytest.raises(InputError, match=message):
        ads.explanations(rows, **options)


@pytest.mark.parametrize("empty", ["NA", "--", "n/a", "null"])
def test_the_spellings_of_an_empty_cell_are_no_clause_role_or_attribute(empty):
    def audit(blank):
        return ads.explanations(
            table("ad viewer attribute role", f"a v Golf {blank}; a w {blank} {blank}"),
            campaigns=table("ad attribute clause", f"a Golf {blank}; a Tea {blank}"),
        ).tables["counterexamples"]

    assert audit(empty).rows() == audit("-").rows()


def test_a_clause_called_none_is_refused():
    with pytest.raises(InputError, match="no clause, or an exclusion"):
        ads.explanations(
            table("ad viewer attribute", "a v Golf"), campaigns=table("ad attribute clause", "a Golf None")
        )


def test_wording_that_was_not_understood_fails_nothing():
    known = (
        "One reason you're seeing this ad is that Shop wants to reach people interested in Golf. Report ad"
    )
    texts = pl.DataFrame(
        {"ad": "a", "viewer": ["v", "w"], "text": ["Du interessierst dich für Golf.", known]}
    )
    campaigns = table("ad attribute", "a Golf")
    report = ads.explanations(texts, campaigns=campaigns)
    assert (report.findings, verdicts(report)["completeness"]) == ([], "holds")
    assert (
        verdicts(ads.explanations(texts.head(1), campaigns=campaigns))["completeness"] == "cannot be assessed"
    )


def test_rows_that_were_stamped_one_by_one_are_one_explanation():
    rows = "a v Golf 2024-01-01_10:00:00.9; a v Tea 2024-01-01_10:00:01.1"
    campaigns = table("ad attribute", "a Golf; a Tea")
    assert ads.explanations(table("ad viewer attribute seen_at", rows), campaigns=campaigns).findings == []
    with pytest.raises(InputError, match=r"row 3.*gives no time"):
        ads.explanations(table("ad viewer attribute seen_at", rows + "; a v Jazz -"))


def test_a_pasted_name_is_the_name_that_was_typed():
    seen = pl.DataFrame({"ad": "Ad\u00a01", "viewer": "v", "attribute": "Mother’s\u00a0Day"})
    report = ads.explanations(seen, campaigns=table("ad attribute", "ad_1 mother's_day"))
    assert verdicts(report)["correctness"] == "holds"
