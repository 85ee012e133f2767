import polars as pl
import pytest

from skewscope import InputError, feed


def explained(study, **options):
    tables = {"posts": study.posts, "sources": study.sources, "viewers": study.viewers} | options
    return feed.explain(tables.pop("impressions", study.impressions), **tables)


def credited(report):
    return report.tables["influence"].filter(pl.col("influence") > 0)["feature"].to_list()


@pytest.mark.parametrize(
    ("planted", "driver"),
    [
        ({"video": 3}, "type"),
        ({"engagement": 0.7}, "engagement"),
        ({"leaning": 3}, "leaning"),
        ({"boost": {"source 04": 4}}, "source"),
        ({"boost": dict.fromkeys(["source 01", "source 04", "source 07", "source 10"], 3)}, "label"),
    ],
)
def test_the_planted_driver_comes_first_and_nothing_else_is_credited(planted, driver):
    report = explained(feed.simulate(**planted, hidden=0.1, seed=1))
    assert credited(report) == [driver, "age"]
    assert len(report.findings) == 1
    assert "model of the platform" in report.warnings[0]


@pytest.mark.parametrize("hidden", [0, 0.4])
def test_a_chronological_feed_has_no_explanation_but_age(hidden):
    report = explained(feed.simulate(hidden=hidden, seed=1))
    assert (credited(report), report.findings) == (["age"], [])
    assert "no explanation beyond age" in report.summary[0]


def test_likes_that_came_from_being_shown_do_not_explain_it():
    study = feed.simulate(viewers=1, hidden=0.5, seed=2)
    shown = study.impressions.filter(pl.col("position") <= 10).group_by("post").agg(likes=pl.len())
    posts = study.posts.join(shown, on="post", how="left").with_columns(pl.col("likes").fill_null(0))
    impressions = study.impressions.drop("likes")
    undated = explained(study, impressions=impressions, posts=posts)
    assert credited(undated) == ["age"]
    assert "counted_at" in undated.warnings[1]

    def counted(hours):
        return posts.with_columns(counted_at=pl.col("published_at") + pl.duration(hours=hours))

    assert credited(explained(study, impressions=impressions, posts=counted(72))) == ["age"]
    assert credited(explained(study, impressions=impressions, posts=counted(0)))[0] == "engagement"


def test_too_few_days_to_validate_on_are_refused():
    with pytest.raises(InputError, match="spans 5 days"):
        explained(feed.simulate(days=5))
