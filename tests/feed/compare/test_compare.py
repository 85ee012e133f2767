import polars as pl
import pytest

from skewscope import InputError, feed
from tests.feed.studies import assert_same_tables, at, small

GROUPS = ("treated", "control")


@pytest.fixture(scope="module")
def study():
    return small(viewers=12, treated=6, boost={"source 04": 5}, taste=0.15, hidden=0.2, days=12, from_day=6)


def compared(study, **options):
    tables = {"viewers": study.viewers, "sources": study.sources, "groups": GROUPS} | options
    return feed.compare(tables.pop("impressions", study.impressions), **tables)


def verdict(report, value):
    return report.tables["differences"].filter(value=value, k=10)["verdict"].item()


def test_a_treatment_is_found_by_source_and_by_label_but_not_by_type(study):
    report = compared(study)
    assert report.tables["differences"].columns[:9] == [
        "value",
        "k",
        "share_a",
        "share_b",
        "difference",
        "low",
        "high",
        "p_adjusted",
        "verdict",
    ]
    assert verdict(report, "source 04") == "more in A"
    assert report.findings[0].text.startswith("source 04 filled")
    assert verdict(compared(study, groups=GROUPS[::-1]), "source 04") == "more in B"
    assert verdict(compared(study, by="label"), "left") == "more in A"
    assert verdict(compared(study, by="Type"), "video") == "cannot tell"


def test_shares_are_means_over_viewers(study):
    top = study.impressions.filter(pl.col("position") <= 3, pl.col("viewer") <= "v06")
    expected = top.group_by("viewer").agg((pl.col("source") == "source 02").mean())["source"].mean()
    assert compared(study).tables["differences"].filter(value="source 02", k=3)[
        "share_a"
    ].item() == pytest.approx(expected)


def test_the_order_of_the_rows_changes_nothing(study):
    assert_same_tables(
        compared(study),
        compared(study, impressions=study.impressions.sample(fraction=1, shuffle=True, seed=1)),
    )


def test_three_viewers_a_side_are_too_few_however_large_the_difference(study):
    report = compared(study, viewers=study.viewers[3:9])
    assert report.tables["overall"]["p"].item() == pytest.approx(0.1)
    assert not report.findings
    assert "at least 4 viewers a side" in report.warnings[0]


def test_before_against_after_finds_the_change_only_where_there_is_one(study):
    treated, control = (
        study.impressions.filter((pl.col("viewer") <= "v06") == side) for side in (True, False)
    )
    assert verdict(feed.compare(treated, split="2026-03-08"), "source 04") == "more in B"
    assert not feed.compare(control, split=at(6 * 24)).findings


def test_with_groups_and_a_split_a_difference_that_was_always_there_is_not_a_finding(study):
    assert verdict(compared(study, split="2026-03-08"), "source 04") == "more in A"
    always = small(viewers=12, treated=6, boost={"source 04": 5}, hidden=0.2, days=2)
    twice = pl.concat(
        [
            always.impressions,
            always.impressions.with_columns(
                pl.col("seen_at") + pl.duration(days=2), "again" + pl.col("snapshot").alias("snapshot")
            ),
        ],
        how="diagonal",
    )
    twice = twice.with_columns(snapshot=pl.col("seen_at").cast(str))
    assert compared(always, impressions=twice).findings
    assert not compared(always, impressions=twice, split="2026-03-04").findings


def test_a_group_is_checked_against_itself(study):
    assert compared(study).tables["aa_check"]["viewers"].to_list() == [6, 6]
    assert compared(study, groups=("control", "control")).tables["overall"].select("units_a", "units_b").row(
        0
    ) == (3, 3)


def test_identical_feeds_overlap_fully_and_feeds_of_other_times_have_no_overlap():
    study = small(viewers=3, clock={"v03": 1})
    overlap = feed.compare(study.impressions, split="2026-03-05").tables["overlap"]
    assert overlap.select("snapshots", "overlap").rows() == [(56, 1), (0, None), (0, None)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"groups": None, "viewers": None}, "Say what to compare"),
        ({"groups": ("treated", "placebo")}, "The labels are control and treated"),
        ({"groups": ("treated", "v01")}, "both groups"),
        ({"by": "colour"}, 'column "colour"'),
        ({"by": "label", "sources": None}, "--sources"),
        ({"split": "soon"}, "not a date"),
        ({"split": "2030-01-01"}, "both before and after"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_refused(study, options, cause):
    with pytest.raises(InputError, match=cause):
        compared(study, **options)


@pytest.mark.parametrize("name", ["entry", "label"])
def test_any_column_of_the_impressions_can_be_compared(study, name):
    rows = study.impressions.with_columns(pl.col("source").alias(name))
    assert verdict(compared(study, impressions=rows, by=name, sources=None), "source 04") == "more in A"


def test_a_group_that_joins_late_does_not_differ_by_what_was_published_before():
    study = small(viewers=12, treated=6, days=8)
    began = study.impressions["seen_at"].min()
    late = (pl.col("viewer") > "v06") & ((pl.col("seen_at") - began).dt.total_days() < 6)
    report = compared(study, impressions=study.impressions.filter(~late))
    assert report.tables["overall"]["p"].item() == 1
    assert any("leaves those days out" in warning for warning in report.warnings)


def with_feeds(study, feeds):
    return pl.concat(study.impressions.with_columns(feed=pl.lit(name)) for name in feeds)


def test_the_feeds_of_one_account_are_one_viewer(study):
    report = compared(study, impressions=with_feeds(study, "abc"), viewers=study.viewers[4:8])
    overall = report.tables["overall"].row(0, named=True)
    assert (overall["units_a"], overall["units_b"], overall["p"]) == (2, 2, pytest.approx(1 / 3))


def test_two_feeds_of_the_same_accounts_are_paired(study):
    swapped = pl.when(pl.col("feed") == "b", pl.col("position") == 1).then(pl.lit("new")).otherwise("source")
    rows = with_feeds(study, "ab").with_columns(
        source=swapped, post=pl.col("feed") + pl.col("post") + swapped
    )
    report = feed.compare(rows, groups=("a", "b"), top=10)
    assert report.tables["overall"].select("units_a", "p").row(0) == (12, pytest.approx(2 / 2**12))
    assert verdict(report, "new") == "more in B"


def test_a_repost_is_its_authors_or_its_sharers(study):
    rows = study.impressions.with_columns(
        shared_by=pl.when(pl.col("source") == "source 04").then(pl.lit("source 01"))
    )
    for reposts, value in (("author", "source 04"), ("sharer", "source 01")):
        report = compared(study, impressions=rows, reposts=reposts)
        assert verdict(report, value) == "more in A"
        assert f"its {reposts}'s" in report.captions["differences"]
