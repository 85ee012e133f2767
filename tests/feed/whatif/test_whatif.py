import polars as pl
import pytest

from skewscope import InputError, feed
from tests.feed.studies import audit_of, small


@pytest.fixture(scope="module")
def study():
    return small(viewers=1, boost={"source 02": 0.2})


def predicted(study, rule="fifo", column="occupancy", **options):
    table = feed.whatif(study.impressions, posts=study.posts, top=5, **options).tables["whatif"]
    return table.filter(rule=rule)[column].to_numpy()


def test_with_no_change_fifo_is_the_audits_own_model(study):
    exposure = audit_of(study, top=5).tables["exposure"]
    assert predicted(study) == pytest.approx(exposure["fifo_occupancy"].to_numpy())
    assert predicted(study, column="measured_visibility") == pytest.approx(exposure["visibility"].to_numpy())


def test_under_fifo_sources_compete_and_under_time_to_live_they_do_not(study):
    fifo, doubled = predicted(study), predicted(study, rate=["Source 01=2"])
    assert doubled[0] == pytest.approx(5 * 2 * fifo[0] / (5 + fifo[0]))
    assert doubled.sum() == pytest.approx(5)
    assert predicted(study, "ttl", rate={"source 01": 2}) / predicted(study, "ttl") == pytest.approx(
        [2, 1, 1, 1, 1, 1]
    )


def test_a_dropped_source_leaves_its_room_to_the_rest(study):
    assert predicted(study, "equal", drop="source 03") == pytest.approx([1, 1, 0, 1, 1, 1])


def test_another_k_scales_occupancy_and_raises_visibility(study):
    assert predicted(study, new_top=20) == pytest.approx(4 * predicted(study))
    assert (predicted(study, column="visibility", new_top=20) > predicted(study, column="visibility")).all()


def test_without_the_filter_each_source_has_its_share_of_what_was_published(study):
    published = study.posts.group_by("source").len().sort("source").select(5 * pl.col("len") / pl.sum("len"))
    assert predicted(study, unfiltered=True) == pytest.approx(published.to_series().to_numpy())


def test_alpha_runs_from_fifo_to_equal_shares(study):
    assert predicted(study, "alpha-fair", alpha=1) == pytest.approx(predicted(study))
    assert predicted(study, "alpha-fair", alpha=1e9) == pytest.approx(predicted(study, "equal"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"drop": "sorce 1"}, "nearest are source 01"),
        ({"rate": "source 01"}, "SOURCE=FACTOR"),
        ({"rate": {"source 01": -1}}, "SOURCE=FACTOR"),
        ({"alpha": 0}, "--alpha"),
    ],
)
def test_a_scenario_that_makes_no_sense_is_refused(study, options, cause):
    with pytest.raises(InputError, match=cause):
        predicted(study, **options)


def test_a_rule_that_gives_every_source_the_same_has_no_correlation():
    fits = feed.whatif(small(viewers=7).impressions, top=10).tables["whatif"]
    assert fits.filter(rule="equal")["fit_r"].is_null().all()
    assert fits.filter(rule="fifo")["fit_r"].min() > 0.9


def test_a_repost_is_its_sharers_both_in_the_feed_and_among_the_published_posts(study):
    def as_reposts(rows):
        shared = pl.when(pl.col("source") == "source 01")
        return rows.with_columns(
            source=shared.then(pl.lit("a stranger")).otherwise("source"),
            shared_by=shared.then("source"),
            shared_at=shared.then("published_at"),
        )

    plain, reposted = (
        feed.whatif(change(study.impressions), posts=change(study.posts), top=5, drop="source 01")
        .tables["whatif"]
        .filter(pl.col("source") != "a stranger", rule="fifo")
        for change in (lambda rows: rows, as_reposts)
    )
    for column in ("occupancy", "measured_occupancy"):
        assert reposted[column].to_list() == plain[column].to_list()


@pytest.mark.parametrize(("reposts", "credited"), [("author", "source 04"), ("sharer", "source 01")])
def test_a_repost_is_its_authors_or_its_sharers(reposts, credited):
    rows = small().impressions.with_columns(source=pl.lit("source 04"), shared_by=pl.lit("source 01"))
    report = feed.whatif(rows, top=5, rule="fifo", reposts=reposts)
    assert set(report.tables["whatif"].filter(measured_occupancy=5)["source"]) == {credited}
    assert f"its {reposts}'s" in report.captions["whatif"]
