from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skewscope import InputError, feed
from skewscope.feed._measure.sizing import plan_designs
from tests.feed.studies import assert_same_tables, small
from validation.feed_measure import impressions


def seen(cells, **columns):
    """Anna and Ben each see these cells once, from the top down."""
    rows = pl.DataFrame({"topic": cells, "position": range(1, len(cells) + 1)} | columns)
    rows = rows.with_columns(post=pl.format("p{}", "position"), snapshot=1)
    return pl.concat(rows.with_columns(viewer=pl.lit(name)) for name in ("anna", "ben"))


def estimates(rows, of, column="estimate", **options):
    table = feed.measure(rows, of=of, **{"top": 10} | options).tables["measures"]
    return dict(table.filter(pl.col("group").is_null()).select("of", column).rows())


@pytest.mark.parametrize(
    ("cells", "of", "expected"),
    [
        (["Health", "health", "mental health", "sport"], "topic=HEALTH", {"topic=HEALTH": 0.5}),
        (["a|b", "b; c", "['a', 'c']", "none"], "topic=a", {"topic=a": 0.5}),
        ([["a", "b"], ["b"]], "topic", {"topic=a": 0.5, "topic=b": 1}),
        (["#cat #dog", "#Cat", None, "#fish"], "topic=cat,fish", {"topic=cat,fish": 0.75}),
        (["a b", "a", "b", "b"], "topic=a", {"topic=a": 0.5}),
        (["Arts, Culture", "Arts"], "topic=Arts, Culture", {"topic=Arts, Culture": 0.5}),
        ([1.0, 0.0, -1.0, 1.0], "topic=1", {"topic=1": 0.5}),
        ([True, False, False, False], "topic=yes", {"topic=yes": 0.25}),
        (["0,5", "1,5", "n/a"], "topic", {"topic": 1}),
        ([0.1, 0.5, 0.9, 0.7], "topic>=0.5", {"topic>=0.5": 0.75}),
        (["a", "b", "b", None], "topic!=a", {"topic!=a": 2 / 3}),
    ],
)
def test_a_kind_or_a_score_is_read_as_people_write_it(cells, of, expected):
    assert estimates(seen(cells), of) == pytest.approx(expected)


def test_posts_with_no_value_never_count_as_zero_and_leave_bounds():
    report = feed.measure(seen(["a", "b", None, None]), of="topic=a", top=10)
    assert report.tables["measures"].select("estimate", "missing", "least", "most").row(0) == (
        0.5,
        0.5,
        0.25,
        0.75,
    )
    assert "from 25% to 75%" in report.warnings[0]
    assert "among the posts that have a value" in report.summary[0]


@pytest.mark.parametrize(
    ("weighting", "weights"),
    [("linear", [3, 2, 1]), ("log", 1 / np.log2([2, 3, 4])), (0.5, [4, 2, 1]), ("0.5", [4, 2, 1])],
)
def test_ranks_are_weighted(weighting, weights):
    found = estimates(seen([5, 7, 2, 9]), "topic", top=3, weighting=weighting)
    assert found["topic"] == pytest.approx(np.average([5, 7, 2], weights=weights))


def test_a_viewer_who_scrolls_more_does_not_count_more_unless_weighted():
    rows = pl.concat([seen([1] * 8).filter(viewer="anna"), seen([0] * 2).filter(viewer="ben")])
    panel = pl.DataFrame({"viewer": ["anna", "ben"], "weight": [1, 3]})
    assert (estimates(rows, "topic"), estimates(rows, "topic", viewers=panel)) == (
        {"topic": 0.5},
        {"topic": 0.25},
    )
    assert estimates(seen([1, 0], weight=[9, 1]), "topic") == {"topic": 0.9}


def test_distinct_posts_count_once():
    rows = pl.concat([seen(["a", "b"]), seen(["a"]).with_columns(snapshot=2)])
    assert estimates(rows, "topic=a", weighting="distinct") == {"topic=a": 0.5}


def test_a_column_of_the_sources_or_the_posts_joins_as_it_is():
    rows = seen(["x"] * 4, source=["a.com", "a.com", "b.com", "c.com"])
    ratings = pl.DataFrame({"domain": ["A.com", "b.com"], "credibility": [0.9, 0.3]})
    assert estimates(rows, "credibility", sources=ratings) == pytest.approx({"credibility": 0.7})
    labels = pl.DataFrame({"post": ["p1", "p2"], "stance": [1, -1]})
    assert estimates(rows, "stance", posts=labels) == {"stance": 0}


def test_a_table_joins_on_any_column_in_any_spelling():
    themes = pl.DataFrame({"theme": ["origin", "cure"], "Topic": ["Lab Leak", "Vaccine"]})
    found = estimates(seen(["lab_leak", "lab_leak", "vaccine"]), "theme=origin", join=themes, on="topic")
    assert found == pytest.approx({"theme=origin": 2 / 3})


def test_rows_with_no_rank_and_no_clock_are_measured_without_depths():
    table = feed.measure(seen(["a", "b"]).drop("position", "snapshot"), of="topic=a").tables["measures"]
    assert table.select("group", "of", "k", "units", "estimate").rows() == [(None, "topic=a", None, 2, 0.5)]
    assert table["high"].item() - table["low"].item() > 0.5


def test_the_age_of_posts_is_in_hours():
    rows = small().impressions
    hours = ((pl.col("seen_at") - pl.col("published_at")).dt.total_microseconds() / 3.6e9).mean()
    expected = rows.filter(pl.col("position") <= 10).group_by("viewer").agg(age=hours)["age"].mean()
    assert estimates(rows, "age")["age"] == pytest.approx(expected)


def test_one_account_has_its_days_as_units_and_its_own_figure():
    rows = small(viewers=1).impressions.filter(pl.col("position") <= 10)[13:]
    report = feed.measure(rows, of="type=video", top=10)
    assert report.tables["measures"]["estimate"][0] == pytest.approx((rows["type"] == "video").mean())
    assert "The unit is the day" in report.summary[-1]


@pytest.mark.parametrize(
    "benchmark",
    [
        pl.DataFrame({"party": ["A", "b"], "vote share": ["25%", "75%"]}),
        pl.DataFrame({"topic": ["a", "b"], "percent": [25, 75]}),
        pl.DataFrame({"topic": ["a", "b"], "votes": [10, 30]}),
        pl.DataFrame({"post": range(4), "topic": list("abbb")}),
    ],
)
def test_a_benchmark_is_a_table_of_shares_or_of_all_posts(benchmark):
    assert estimates(seen(list("aabb")), "topic", "benchmark", benchmark=benchmark) == {
        "topic=a": 0.25,
        "topic=b": 0.75,
    }


def test_an_estimate_is_a_finding_only_against_a_benchmark_that_it_misses():
    rows = impressions([0.4] * 8, np.random.default_rng(0))
    assert not feed.measure(rows, of="kind", benchmark=0.4).findings
    (finding,) = feed.measure(rows, of="kind", benchmark="20%").findings
    assert "against a benchmark of 20" in finding.text


def test_a_drift_has_a_slope_and_a_curve():
    rows = impressions(np.tile(np.linspace(0.1, 0.55, 10), (8, 1)), np.random.default_rng(0), 400)
    report = feed.measure(rows, of="kind", along="position")
    assert report.tables["drift"].select("slope", "verdict").row(0) == (
        pytest.approx(0.05, abs=0.006),
        "rises",
    )
    assert report.tables["curve"]["at"].to_list() == [*range(1, 11)]
    assert not feed.measure(rows, of="kind", along="snapshot").findings
    assert report.html().count("<svg") >= 2


@settings(max_examples=5)
@given(st.integers(0, 99))
def test_neither_the_order_of_the_rows_nor_an_executor_changes_anything(seed):
    rows = impressions([0.2, 0.3, 0.5, 0.1], np.random.default_rng(seed), 30, site=list("aabb"))
    options = {"of": ["kind", "site"], "per": "snapshot", "weighting": "log"}
    with ThreadPoolExecutor(2) as executor:
        other = feed.measure(rows.sample(fraction=1, shuffle=True, seed=seed), executor=executor, **options)
    assert_same_tables(feed.measure(rows, **options), other)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"of": ()}, "Say what to measure"),
        ({"of": "colour"}, 'column "colour"'),
        ({"of": "topic="}, "has no value"),
        ({"of": "topic>1"}, "must hold numbers"),
        ({"of": "score"}, '"high" in column "score" is not a number'),
        ({"weighting": "steep"}, "flat, linear"),
        ({"where": "topic=z"}, "nearest values are a"),
        ({"along": "day"}, "no times"),
        ({"benchmark": 45}, "Write 45% or 0.45"),
        ({"benchmark": "votes.csv"}, "is neither"),
        ({"of": "topic", "benchmark": pl.DataFrame({"topic": ["a", "b"]})}, "no column of shares"),
        ({"benchmark": pl.DataFrame({"topic": ["a", "b"], "n": [10, 30]})}, "percentages or counts"),
        ({"unit": "site"}, "have no value"),
    ],
)
def test_a_question_that_cannot_be_answered_is_told_why(options, cause):
    rows = seen(["a"] * 10, score=[*map(str, range(9)), "high"], site=["x"] * 9 + [None])
    with pytest.raises(InputError, match=cause):
        feed.measure(rows, **{"of": "topic=a"} | options)


def test_a_plan_takes_the_spread_of_a_pilot_at_its_upper_bound():
    from scipy.stats import chi2

    rows = impressions([0.1, 0.2, 0.3, 0.4], np.random.default_rng(0))
    spread = rows.group_by("viewer").agg(pl.mean("kind"))["kind"].std() * np.sqrt(3 / chi2.ppf(0.2, 3))
    piloted, stated = (
        plan_designs(*given, 0.1, 0.8, known, None, [10], {})
        for *given, known in ((rows, "kind", None), (None, None, spread))
    )
    assert piloted.tables["designs"]["units"].to_list() == stated.tables["designs"]["units"].to_list()
    assert piloted.html().count("<svg") >= 1
