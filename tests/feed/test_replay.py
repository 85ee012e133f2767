"""On a newest-first feed the bias is zero, whatever is wrong with its recording."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skewscope import feed
from tests.feed.studies import at, audit_of, counts, largest_bias, small, without_ties

SEEN, PUBLISHED = pl.col("seen_at"), pl.col("published_at")


@pytest.fixture(scope="module")
def study():
    return without_ties(small())


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([0, 0.2]), st.sampled_from([0, -1, 1, -5.5, 8]), st.booleans())
def test_ads_and_wrong_clocks_leave_the_bias_at_exactly_zero(seed, sponsored, hours, listed):
    study = without_ties(small(seed=seed, sponsored=sponsored, clock={"v02": hours}))
    report = audit_of(study) if listed else feed.audit(study.impressions)
    assert largest_bias(report) == 0
    assert set(counts(report, "clock_corrected")) == ({"v02"} if hours else set())


@pytest.mark.parametrize("hours", [-1, 1])
def test_a_clock_that_is_put_right_midway_is_corrected_only_until_then(study, hours):
    wrong = (pl.col("viewer") == "v01") & (at(4 * 24) > SEEN)
    report = audit_of(
        study, impressions=study.impressions.with_columns(SEEN + pl.duration(hours=wrong * hours))
    )
    assert largest_bias(report) == 0
    assert counts(report, "clock_corrected") == {"v01": 4 * 7}


def test_one_misdated_post_moves_no_clock(study):
    post = study.impressions.filter(viewer="v01", snapshot="s20", position=1)["post"][0]
    late = study.impressions.with_columns(PUBLISHED + pl.duration(days=(pl.col("post") == post) * 30))
    report = feed.audit(late)
    assert not counts(report, "clock_corrected")
    assert counts(report, "misdated_posts")["v01"] >= 1
    assert not report.findings


def test_a_source_that_is_always_newest_and_always_hidden_is_not_taken_for_a_clock():
    posts = pl.DataFrame(
        [
            (f"{name}{hour}", name, at(hour + minute / 60))
            for hour in range(336)
            for name, minute in (("a", 5), ("b", 10), ("c", 15), ("hidden", 50))
        ],
        schema=["post", "source", "published_at"],
        orient="row",
    )
    rows = [
        ("v", hour, at(hour + 55 / 60), rank, f"{name}{hour}", name)
        for hour in range(336)
        for rank, name in enumerate("cba", 1)
    ]
    impressions = pl.DataFrame(
        rows, schema=["viewer", "snapshot", "seen_at", "position", "post", "source"], orient="row"
    )
    report = feed.audit(impressions, posts=posts, top=1)
    assert report.tables["bias"].filter(source="hidden")["bias"].item() == -1
    assert [finding.text.split()[0] for finding in report.findings] == ["c", "hidden"]


def test_missing_positions_cancel_and_are_counted(study):
    kept = study.impressions.filter(
        (pl.col("position") != 2) & ((pl.col("source") != "source 01") | (pl.col("position") > 5))
    )
    report = audit_of(study, impressions=kept)
    assert largest_bias(report) == 0
    assert sum(counts(report, "missing_positions").values()) == study.impressions.height - kept.height


@pytest.mark.parametrize(
    "listed",
    [at(72) < PUBLISHED, at(100) > PUBLISHED, ~PUBLISHED.is_between(at(50), at(100))],
    ids=["starts late", "ends early", "has a hole"],
)
def test_a_list_that_does_not_cover_the_period_is_counted_and_makes_no_bias(study, listed):
    report = audit_of(study, posts=study.posts.filter(listed))
    assert largest_bias(report) == 0
    assert min(counts(report, "uncovered_snapshots").values()) > 10


def test_a_source_that_the_list_lacks_is_taken_out_of_both_sides(study):
    report = audit_of(study, posts=study.posts.filter(pl.col("source") != "source 01"))
    assert largest_bias(report) == 0
    assert report.tables["quality"].filter(check="unlisted_sources")["detail"].to_list() == ["source 01"]


def test_a_list_with_other_ids_is_matched_by_source_and_time(study):
    report = audit_of(study, posts=study.posts.with_columns(post="other" + pl.col("post")))
    assert largest_bias(report) == 0
    assert not counts(report, "outside_pool")


def test_a_list_of_other_days_gives_a_reason_and_no_bias(study):
    report = audit_of(
        study, posts=study.posts.with_columns(PUBLISHED - pl.duration(days=99), post="old" + pl.col("post"))
    )
    assert "bias" not in report.tables
    assert "does not cover" in report.warnings[0]


def test_posts_count_only_while_the_platform_had_them(study):
    ghosts = study.posts.filter(source="source 02").with_columns(
        PUBLISHED + pl.duration(milliseconds=1), post="ghost" + pl.col("post")
    )
    for window in ({"available_at": at(999)}, {"removed_at": PUBLISHED - pl.duration(seconds=1)}):
        assert (
            largest_bias(
                audit_of(study, posts=pl.concat([study.posts, ghosts.with_columns(**window)], how="diagonal"))
            )
            == 0
        )
    assert largest_bias(audit_of(study, posts=pl.concat([study.posts, ghosts]))) > 0.05


def test_a_repost_sorts_by_when_it_was_shared_and_counts_for_its_sharer(study):
    def reposted(rows):
        own = pl.col("source") == "source 03"
        return rows.with_columns(
            shared_by=pl.when(own).then("source"),
            shared_at=pl.when(own).then(PUBLISHED),
            source=pl.when(own).then(pl.lit("a stranger")).otherwise("source"),
            published_at=pl.when(own).then(at(-500)).otherwise(PUBLISHED),
        )

    report = audit_of(study, impressions=reposted(study.impressions), posts=reposted(study.posts))
    assert report.tables["bias"].equals(audit_of(study).tables["bias"])
    assert report.tables["exposure"].filter(source="a stranger")["impressions"].min() > 0


def test_posts_with_equal_times_share_their_slots_but_a_tie_is_never_a_finding():
    rows = [
        ("v", hour, at(hour + 0.5), rank, f"{name}{hour}", name, at(hour))
        for hour in range(336)
        for rank, name in enumerate("ab", 1)
    ]
    schema = ["viewer", "snapshot", "seen_at", "position", "post", "source", "published_at"]
    report = feed.audit(pl.DataFrame(rows, schema=schema, orient="row"), top=1)
    assert report.tables["bias"].select("observed", "expected").rows() == [(1, 0.5), (0, 0.5)]
    assert not report.findings


def test_viewers_who_follow_different_sources_each_get_their_own_baseline(study):
    first_half = pl.col("source") <= "source 03"
    own = study.impressions.filter((pl.col("viewer") == "v01") == first_half)
    own = own.with_columns(pl.col("position").rank("ordinal").over("viewer", "snapshot"))
    follows = study.sources.with_columns(
        viewer=pl.when(first_half).then(pl.lit("v01")).otherwise(pl.lit("v02"))
    )
    for report in (feed.audit(own), audit_of(study, impressions=own, sources=follows)):
        assert largest_bias(report) == 0
        assert set(report.tables["bias"].filter(viewer="v01")["source"]) == {
            "source 01",
            "source 02",
            "source 03",
        }


def test_repeated_rows_count_once_and_a_repeated_post_closes_the_ranks(study):
    twice = audit_of(study, impressions=pl.concat([study.impressions, study.impressions.head(30)]))
    assert twice.tables["exposure"].equals(audit_of(study).tables["exposure"])
    assert counts(twice, "duplicates") == {"v01": 30}

    again = study.impressions.filter(position=1).with_columns(pl.col("position") + 1)
    pushed = study.impressions.with_columns(pl.col("position") + (pl.col("position") > 1))
    report = audit_of(study, impressions=pl.concat([pushed, again]))
    assert largest_bias(report) == 0
    assert counts(report, "repeated_posts") == {"v01": 56, "v02": 56}


def test_missed_snapshots_are_counted(study):
    report = audit_of(
        study,
        impressions=study.impressions.filter((pl.col("viewer") == "v01") | ~SEEN.is_between(at(48), at(72))),
    )
    assert counts(report, "missed_snapshots") == {"v02": 7}
