import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from skewscope import ads
from tests.ads.explanations.tables import table, verdicts


@settings(max_examples=25)
@given(
    st.lists(st.sets(st.sampled_from(["a", "b", "x:c", "x:d", "y:e"]), min_size=1), min_size=1, max_size=5)
)
def test_every_campaign_reaches_someone_and_an_honest_platform_passes_what_can_be_tested(people):
    people = [*people, people[0]]
    profiles = pl.DataFrame(
        [(f"v{at}", name) for at, has in enumerate(people) for name in has],
        ["viewer", "attribute"],
        orient="row",
    )
    campaigns = ads.design(profiles).tables["campaigns"]
    shown = []
    for (ad,), rows in campaigns.group_by("ad"):
        needs, either, barred = (
            set(rows.filter(pl.col("clause").eq_missing(word))["attribute"]) for word in (None, "or", "not")
        )
        reached = [
            at
            for at, has in enumerate(people)
            if needs <= has and not barred & has and (either & has or not either)
        ]
        assert reached
        shown += [(ad, f"v{at}", name) for at in reached for name in (needs | either) & people[at]]
    report = ads.explanations(
        pl.DataFrame(shown, ["ad", "viewer", "attribute"], orient="row"),
        campaigns=campaigns,
        profiles=profiles,
    )
    assert set(verdicts(report).values()) == {"holds"}
    assert campaigns["ad"].n_unique() <= 14


def test_a_panel_that_cannot_test_a_property_is_told_so():
    assert (
        "Consistency needs two viewers" in ads.design(table("viewer attribute", "v golf; w tea")).warnings[0]
    )


def test_saved_campaigns_stay_text_and_never_replace_another_file(cli, tmp_path):
    table("viewer attribute", "v =1+1; w =1+1").write_csv(profiles := tmp_path / "profiles.csv")
    command = ("ads", "design", profiles, "--probe", "Likely in debt", "--save")
    assert cli(*command, tmp_path / "own.csv").status == 0
    assert pl.read_csv(tmp_path / "own.csv")["attribute"].to_list() == ["'=1+1", "'=1+1", "Likely in debt"]
    report = ads.explanations(table("ad viewer attribute", "test-01 v =1+1"), campaigns=tmp_path / "own.csv")
    assert verdicts(report)["correctness"] == "holds"
    assert "would be lost" in cli(*command, profiles).err


def test_the_files_of_a_simulation_can_be_audited_from_the_command_line(cli, tmp_path):
    assert cli("ads", "simulate", tmp_path, "--fault", "impersonal", "--viewers", 15).status == 0
    outcome = cli(
        *("ads", "explanations", tmp_path / "explanations.csv", "--campaigns", tmp_path / "campaigns.csv"),
        *(
            "--profiles",
            tmp_path / "profiles.csv",
            "--json",
            "--fail-on-finding",
            "--out",
            tmp_path / "report.html",
        ),
    )
    assert (outcome.status, [finding["code"] for finding in outcome.json["findings"]]) == (
        3,
        ["personalization"],
    )
    assert set(outcome.json["provenance"]["inputs"]) == {"explanations", "campaigns", "profiles"}
    assert "<svg" in (tmp_path / "report.html").read_text()
