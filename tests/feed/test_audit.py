import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from skewscope import InputError, feed
from tests.feed.studies import ITALY_COLUMNS, assert_same_tables, audit_of, counts, small

DESIGN = {
    "lift": "viewer by value posts observed expected lift low high p_adjusted verdict cause lasting",
    "network": "viewer k share low high",
    "exposure": "viewer source k snapshots impressions unique_posts occupancy visibility effective_rate "
    "fifo_occupancy fifo_visibility share low high",
    "bias": "viewer source k observed expected bias low high p_adjusted verdict",
    "label_bias": "viewer label k observed expected bias low high p_adjusted verdict",
}


@pytest.fixture(scope="module")
def boosted():
    return small(days=14, boost={"source 04": 5, "source 02": 0.1}, hidden=0.1, gaps=0.05, sponsored=0.1)


@pytest.mark.parametrize("method", ["replay", "paper"])
def test_the_tables_have_the_public_columns_and_bounds_that_hold_their_estimate(boosted, method):
    tables = audit_of(boosted, method=method).tables
    for name, columns in DESIGN.items():
        assert tables[name].columns[: len(columns.split())] == columns.split()
        estimate = {"exposure": "share", "network": "share", "lift": "lift"}.get(name, "bias")
        assert tables[name].select(pl.col(estimate).is_between("low", "high").all()).item()
    assert tables["bias"].group_by("viewer", "k").agg(pl.sum("bias"))["bias"].abs().max() < 1e-12


def test_the_findings_are_the_planted_sources_and_no_other_table_says_otherwise(boosted):
    report = audit_of(boosted)
    assert sorted((one.code, one.text[:9]) for one in report.findings) == [
        ("source_boosted", "source 04"),
        ("source_buried", "source 02"),
    ]
    assert "on 14 of 14 days and for 2 of 2 viewers. It also holds with days" in report.findings[0].text
    told = pl.col("verdict").is_in(["boosted", "buried"])
    for name, column in (("lift", "value"), ("bias", "source"), ("label_bias", "label")):
        assert set(report.tables[name].filter(told)[column]) <= {"source 02", "source 04"}
    bias = report.tables["bias"]
    assert bias["side_effect"].any()
    assert (bias["expected"] + bias["low"]).min() >= 0
    assert (bias["expected"] + bias["high"]).max() <= 1 + 1e-12


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from(["replay", "paper"]))
def test_the_order_of_the_rows_changes_nothing(boosted, seed, method):
    shuffled = {
        name: getattr(boosted, name).sample(fraction=1, shuffle=True, seed=seed)
        for name in ("impressions", "posts", "sources")
    }
    one, other = audit_of(boosted, method=method), audit_of(boosted, method=method, **shuffled)
    assert_same_tables(one, other)
    assert (one.findings, one.warnings, one.provenance) == (other.findings, other.warnings, other.provenance)


def test_a_depth_does_not_depend_on_which_others_are_asked_for(boosted):
    alone, together = (
        audit_of(boosted, top=top).tables["bias"].filter(k=3).drop("p_adjusted") for top in (3, [10, 3, 1])
    )
    assert alone.equals(together)


def test_ads_and_strangers_are_reported_on_their_own(boosted):
    report = audit_of(boosted, sources=boosted.sources.head(5))
    aside = report.tables["set_aside"].group_by("source", "reason").agg(pl.sum("impressions")).sort("source")
    seen = dict(boosted.impressions["source"].value_counts().iter_rows())
    assert aside.rows() == [
        ("advertiser", "sponsored", seen["advertiser"]),
        ("source 06", "not followed", seen["source 06"]),
    ]
    assert set(report.tables["bias"]["source"]) == set(boosted.sources["source"][:5])


def test_without_publication_times_there_is_exposure_and_a_reason(boosted):
    report = feed.audit(boosted.impressions.drop("published_at"))
    assert "bias" not in report.tables
    assert report.tables["exposure"]["impressions"].sum() > 0
    assert "no post has a publication time" in report.warnings[0]


def test_dates_without_a_time_of_day_give_no_bias(boosted):
    report = feed.audit(boosted.impressions.with_columns(pl.col("published_at").dt.date()))
    assert "bias" not in report.tables
    assert "without a time of day" in report.warnings[0]


def test_one_day_of_data_is_a_claim_about_that_day_only():
    report = audit_of(small(days=1, boost={"source 04": 50}))
    assert report.findings[0].text.count("too few or too uneven") == 1
    assert not report.tables["lift"]["lasting"].any()
    assert report.tables["exposure"].select("low", "high").unique().rows() == [(0, 1)]


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.sampled_from("ab"),
            st.integers(0, 5),
            st.integers(1, 4),
            st.none() | st.integers(0, 6),
            st.none() | st.booleans(),
        ),
        min_size=1,
        max_size=25,
        unique_by=lambda row: row[:3],
    ),
    st.sampled_from(["replay", "paper"]),
)
def test_any_tiny_feed_gives_a_report_that_adds_up(rows, method):
    day = 86_400
    table = pl.DataFrame(
        [
            (
                viewer,
                str(shot),
                1_700_000_000 + shot * day // 2,
                position,
                post,
                f"s{post % 3}" if post else None if position > 1 else "s0",
                (post and 1_699_990_000 + post * 9000) or None,
                ad,
            )
            for viewer, shot, position, post, ad in rows
        ],
        schema={
            "viewer": str,
            "snapshot": str,
            "seen_at": int,
            "position": int,
            "post": int,
            "source": str,
            "published_at": int,
            "sponsored": bool,
        },
        orient="row",
    )
    assume(table["source"].count() and table["post"].count())
    report = feed.audit(table, top=[1, 4], method=method)
    assert report.tables["exposure"].filter(k=4)["impressions"].sum() == len(rows)
    assert "NaN" not in report.markdown()
    assert all(figure.draw() is not None for figure in report.figures)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"top": [0]}, "--top takes"),
        ({"method": "best"}, "Choose one of"),
        ({"column": ["postion=rank"]}, "postion is not one of"),
        ({"column": ["position=rnak"]}, 'no input has a column "rnak"'),
        ({"feed": "home"}, 'No impression is from the feed "home"'),
        ({"margin": 0.8}, "--margin"),
        ({"by": "type", "adjust": "Type"}, "hold equal what is being compared"),
        ({"adjust": "likes"}, "Add the column to --posts"),
        ({"seed": -1}, "--seed"),
    ],
)
def test_a_wrong_option_is_refused(boosted, options, cause):
    with pytest.raises(InputError, match=cause):
        audit_of(boosted, **options)


def test_a_change_of_behaviour_is_dated_and_shown_by_week():
    report = audit_of(small(days=28, from_day=14, boost={"source 03": 4}, hidden=0.2))
    ((date, source),) = report.tables["changes"].select("date", "source").rows()
    assert (str(date), source) == ("2026-03-16", "source 03")
    weeks = report.tables["weekly_bias"].filter(source="source 03", k=10)
    assert (weeks["low"] > 0).to_list() == [False, False, True, True]
    assert "16 March 2026" in report.findings[-1].text


def test_the_demo_says_that_it_is_simulated_and_finds_what_was_planted(cli):
    result = cli("demo", "--json").json
    assert "simulated" in result["warnings"][0]
    for row in result["tables"]["truth"]:
        assert (row["verdict"] if row["verdict"] in ("boosted", "buried") else "nothing") == row["planted"]
    assert sorted(finding["code"] for finding in result["findings"]) == ["source_boosted", "source_buried"]


def test_the_italian_study_runs_and_its_wrong_clocks_are_found(cli, shared_data, tmp_path):
    folder = shared_data / "italy2018"
    columns = [
        word for pair in [*ITALY_COLUMNS, "label=orientation", "label=profile"] for word in ("--column", pair)
    ]
    tables = ["--sources", folder / "publishers.csv", "--viewers", folder / "viewers.csv"]
    assert (
        cli(
            "feed", "audit", folder / "impressions.csv.gz", *tables, *columns, "--out", tmp_path / "r.html"
        ).status
        == 0
    )
    assert (tmp_path / "r.html").read_text().count("<figure") == 4

    report = feed.audit(folder / "impressions.csv.gz", sources=folder / "publishers.csv")
    assert counts(report, "before_publication") == {"Andrea": 1129, "Oliviero": 678, "Santiago": 947}
    assert set(counts(report, "clock_corrected")) == {"Andrea", "Oliviero", "Santiago"}
    assert counts(report, "short_snapshots") == {"Antonietta": 31}
    assert sum(counts(report, "unknown_sources").values()) == 18
    assert sum(counts(report, "repeated_posts").values()) == 2


@pytest.mark.parametrize("seed", range(3))
def test_hiding_the_largest_source_accuses_no_other(seed):
    report = audit_of(small(days=21, boost={"source 01": 0}, seed=seed))
    assert [finding.code for finding in report.findings if finding.code.startswith("source")] == [
        "source_buried"
    ]
    assert report.tables["bias"]["side_effect"].any()


@pytest.mark.parametrize(("days", "drawn"), [(8, False), (10, True)])
def test_a_week_of_a_day_or_two_draws_no_trend(days, drawn):
    report = audit_of(small(days=days))
    assert report.tables["weekly_bias"]["week"].n_unique() == 2
    assert ("Bias by week" in [figure.title for figure in report.figures]) is drawn


def test_a_bot_that_stalls_on_most_days_or_stops_early_is_judged_beside_the_others():
    study = small(viewers=3, days=10, snapshots_per_day=1, depth=5)
    day, viewer = pl.col("seen_at").dt.day() - 2, pl.col("viewer")
    kept = ((viewer != "v02") | (day < 2)) & ((viewer != "v03") | (day < 3) | (pl.col("position") == 1))
    report = audit_of(study, impressions=study.impressions.filter(kept))
    assert counts(report, "short_snapshots") == {"v03": 7}
    assert counts(report, "stopped_early") == {"v02": 8}


@pytest.mark.parametrize(
    ("reposts", "in_exposure", "in_bias"),
    [(None, "author", "sharer"), ("author", "author", "author"), ("sharer", "sharer", "sharer")],
)
def test_each_table_says_whose_a_repost_is(reposts, in_exposure, in_bias):
    shared = pl.col("source") == "source 03"
    rows = small().impressions.with_columns(
        shared_by=pl.when(shared).then(pl.lit("sharer")),
        shared_at=pl.when(shared).then("published_at"),
        source=pl.when(shared).then(pl.lit("author")).otherwise("source"),
    )
    report = feed.audit(rows, reposts=reposts)
    for name, column, who in (("exposure", "share", in_exposure), ("bias", "observed", in_bias)):
        assert {"author", "sharer"} & set(report.tables[name].filter(pl.col(column) > 0)["source"]) == {who}
        assert report.captions[name].endswith(f"A repost is its {who}'s.")
