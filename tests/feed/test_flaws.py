"""A flaw in the data of a newest-first feed is never a verdict, and the report tells the fact."""

import polars as pl
import pytest

from skewscope import feed
from tests.feed.studies import at, audit_of, counts, small

SEEN, PUBLISHED, FLAWED = pl.col("seen_at"), pl.col("published_at"), pl.col("source") == "source 03"
ANNA = pl.col("viewer") == "v01"
NUMBER = pl.col("post").str.slice(1).cast(pl.Int64)


@pytest.fixture(scope="module")
def study():
    return small(days=12, sources=9, depth=25, posts_per_day=120)


def without(rows, out):
    """The feed that is left when some posts never reach it."""
    kept = rows.filter(~out).with_columns(pl.col("position").rank("ordinal").over("viewer", "snapshot"))
    return kept.filter(pl.col("position") <= 12)


def causes(report):
    rows = report.tables["lift"].filter(by="source", value="source 03")
    return dict(rows.select("viewer", "cause").rows())


@pytest.mark.parametrize("ranked", [False, True])
@pytest.mark.parametrize(
    ("time", "cause"),
    [
        (PUBLISHED + pl.duration(hours=2), "dated after they were seen"),
        (PUBLISHED + pl.duration(minutes=20), "dated after they were seen"),
        (PUBLISHED + pl.duration(hours=8 * (NUMBER % 6 == 0)), "dated after they were seen"),
        (PUBLISHED - pl.duration(hours=5), "a fixed shift"),
        (PUBLISHED.dt.truncate("1d"), "without a time of day"),
    ],
    ids=["a zone ahead", "edits", "premieres", "a zone behind", "dates only"],
)
def test_one_sources_wrong_times_cost_its_verdict_and_no_other(study, ranked, time, cause):
    study = small(days=12, sources=9, appeal=0.5) if ranked else study
    wrong = pl.when(FLAWED).then(time).otherwise(PUBLISHED).alias("published_at")
    report = audit_of(
        study, impressions=study.impressions.with_columns(wrong), posts=study.posts.with_columns(wrong)
    )
    assert not report.findings
    assert all(cause in text for text in causes(report).values())
    assert not counts(report, "clock_corrected")
    assert any(text.startswith("source 03 gets no verdict") for text in report.warnings)


def test_a_source_that_is_held_back_for_hours_is_buried_and_not_excused(study):
    rows = without(study.impressions, FLAWED & (pl.duration(hours=2) > SEEN - PUBLISHED))
    assert [finding.code for finding in audit_of(study, impressions=rows).findings] == ["source_buried"]


@pytest.mark.parametrize(
    "seen",
    [
        SEEN + pl.duration(minutes=NUMBER.max().over("viewer", "snapshot") % 90),
        SEEN + pl.duration(minutes="position"),
    ],
    ids=["delivery lags", "a slow scroll"],
)
def test_lag_and_scrolling_bury_no_source_that_posts_on_the_hour(seen):
    study = small(on_the_hour="source 03")
    report = audit_of(study, impressions=study.impressions.with_columns(seen.alias("seen_at")))
    assert "strictly newest first" in report.summary[0]


def test_snapshots_with_dates_only_give_no_lift(study):
    report = feed.audit(study.impressions.with_columns(SEEN.dt.date()))
    assert {"lift", "bias"}.isdisjoint(report.tables)
    assert "seen_at has dates without a time of day" in report.warnings[0]


def test_a_camp_that_one_viewer_never_saw_is_told_and_with_a_list_it_is_buried(study):
    camp = ["source 03", "source 06", "source 09"]
    rows = without(study.impressions, ANNA & pl.col("source").is_in(camp))
    report = feed.audit(rows)
    assert report.summary[0].startswith("Viewer v01 never saw 3 of the 9 sources")
    assert causes(report)["v01"] == "never seen: hidden, or not followed"
    assert not report.findings
    buried = audit_of(study, impressions=rows).tables["lift"].filter(viewer="v01", verdict="buried")
    assert buried["value"].to_list() == [*camp, "right"]


def test_a_source_that_is_followed_late_is_no_burial_and_the_list_can_say_so(study):
    rows = without(study.impressions, ANNA & FLAWED & (at(6 * 24) > SEEN))
    report = feed.audit(rows)
    assert not report.findings
    assert "not followed then" in causes(report)["v01"]
    late = pl.DataFrame(
        {"source": "source 03", "viewer": ["v01", "v02"], "followed_from": [at(6 * 24), None]}
    )
    sources = pl.concat([study.sources.filter(~FLAWED), late], how="diagonal")
    assert "strictly newest first" in audit_of(study, impressions=rows, sources=sources).summary[0]


@pytest.mark.parametrize("marked", [True, False])
def test_an_old_post_on_top_is_the_first_finding_unless_it_is_pinned(study, marked):
    old = study.impressions.filter(position=1).with_columns(
        post=pl.lit("old"), source=pl.lit("source 03"), published_at=at(-30 * 24), pinned=marked
    )
    report = feed.audit(
        pl.concat([old, study.impressions.with_columns(pl.col("position") + 1, pinned=False)])
    )
    assert [finding.code for finding in report.findings] == ([] if marked else ["old_posts"])
    assert sum(counts(report, "pinned" if marked else "old_posts").values()) == old.height


def test_a_finding_names_deleted_posts_as_its_rival_unless_the_list_rules_them_out(study):
    gone = FLAWED & (NUMBER % 3 > 0)
    rows = without(study.impressions, gone)
    (finding,) = audit_of(study, impressions=rows).findings
    assert "had they been deleted early" in finding.text
    posts = study.posts.with_columns(removed_at=pl.when(gone).then(PUBLISHED))
    assert not audit_of(study, impressions=rows, posts=posts).findings


def test_a_finding_names_bumped_threads_as_its_rival(study):
    bumped = PUBLISHED + pl.duration(minutes=FLAWED * (NUMBER % 150 + 30))
    order = pl.when(bumped <= SEEN).then(bumped).otherwise(PUBLISHED).rank("ordinal", descending=True)
    rows = study.impressions.with_columns(position=order.over("viewer", "snapshot")).filter(
        pl.col("position") <= 12
    )
    (finding,) = feed.audit(rows).findings
    assert "sort by their last reply" in finding.text
