"""What the audit answers about a ranked feed."""

import polars as pl
import pytest

from skewscope import feed
from tests.feed.studies import audit_of, small

TOLD = pl.col("verdict").is_in(["boosted", "buried"])


def ranked(**options):
    return small(**{"sources": 12, "days": 12, "depth": 20, "appeal": 0.5, "noise": 0.3} | options)


def together(report, by="source"):
    return report.tables["lift"].filter(pl.col("viewer").is_null(), by=by)


def told(report, by="source"):
    return dict(together(report, by).filter(TOLD).select("value", "verdict").rows())


def test_a_newest_first_feed_is_said_to_be_so_and_cleared():
    report = audit_of(small(sponsored=0.1, gaps=0.1))
    assert "strictly newest first" in report.summary[0]
    assert report.tables["lift"].select("lift", "verdict").unique().rows() == [(1, "no material difference")]


def test_the_margin_decides_what_is_cleared():
    study = ranked()
    narrow, wide = (together(audit_of(study, margin=margin)) for margin in (1.02, 2))
    assert set(narrow["verdict"]) == {"cannot tell"}
    assert narrow["cause"].null_count() == 0
    assert set(wide["verdict"]) == {"no material difference"}


def test_a_reordering_inside_the_top_is_seen():
    rows = small(depth=10).impressions
    first = pl.struct(pl.col("source") != "source 03", "position").rank("ordinal").over("viewer", "snapshot")
    report = feed.audit(rows.with_columns(position=first), top=10)
    assert told(report) == {"source 03": "boosted"}
    assert report.tables["bias"]["bias"].abs().max() < 0.001


def test_a_boosted_giant_buries_nobody_and_names_no_label():
    report = audit_of(ranked(boost={"source 01": 4}))
    assert told(report) == {"source 01": "boosted"}
    left = together(report, "label").filter(value="left").row(0, named=True)
    assert (left["verdict"], left["cause"]) == ("cannot tell", "it rests on source 01")


def test_a_label_is_named_when_its_sources_are_treated_alike():
    report = audit_of(ranked(boost={f"source {number:02}": 0.4 for number in (3, 6, 9, 12)}))
    assert told(report, "label") == {"right": "buried"}
    assert set(told(report).values()) == {"buried"}


@pytest.mark.parametrize("hidden", [1, 4, 8])
def test_more_bias_never_gives_fewer_findings(hidden):
    names = [f"source {number:02}" for number in range(1, hidden + 1)]
    assert told(audit_of(ranked(boost=dict.fromkeys(names, 0)))) == dict.fromkeys(names, "buried")


@pytest.mark.parametrize("factor", [3, 30, 3000])
def test_a_stronger_boost_is_no_less_a_finding(factor):
    assert told(audit_of(ranked(days=4, boost={"source 01": factor}))) == {"source 01": "boosted"}


@pytest.mark.parametrize("hidden", [(3, 4), (1, 6), (2, 7, 12)])
def test_sources_that_fill_the_hours_of_hidden_ones_are_not_boosted(hidden):
    names = [f"source {number:02}" for number in hidden]
    lift = (
        audit_of(small(sources=12, days=21, boost=dict.fromkeys(names, 0))).tables["lift"].filter(by="source")
    )
    assert set(lift.filter(~pl.col("value").is_in(names))["lift"]) == {1}


def test_a_source_whose_slots_go_to_another_is_buried_and_the_untouched_keep_their_lift():
    study = small(viewers=1, sources=4, days=14, posts_per_day=20, snapshots_per_day=2, depth=40)
    deep = study.impressions.filter(pl.col("position") > 10, source="source 01")
    top, turn = study.impressions.filter(pl.col("position") <= 10), pl.int_range(pl.len()).over("snapshot")
    slots = top.filter(source="source 02").select("snapshot", "position", turn=turn)
    given = (
        deep.with_columns(turn=turn).drop("position").join(slots, on=["snapshot", "turn"]).select(top.columns)
    )
    report = audit_of(study, impressions=pl.concat([top.filter(pl.col("source") != "source 02"), given]))
    assert told(report) == {"source 01": "boosted", "source 02": "buried"}
    assert together(report)["lift"].tail(2).fill_null(1).to_list() == pytest.approx([1, 1], abs=0.3)


def test_posting_more_video_is_told_from_being_favoured():
    study = ranked(video=3, video_share={"source 02": 0.95})
    report = audit_of(study, by="type")
    assert told(report, "type") == {"video": "boosted"}
    assert told(report) == {"source 02": "boosted"}
    assert any('equally old posts whose type is "text"' in finding.text for finding in report.findings)
    assert not audit_of(study, adjust="type").findings


def test_numbers_are_cut_into_bands_links_are_there_or_not_and_tags_count_each():
    study = ranked(video=3)
    video, number = pl.col("type") == "video", pl.int_range(pl.len())
    posts = study.posts.with_columns(
        seconds=pl.when(video & (number % 5 > 0)).then(100 + number % 50).otherwise(number % 50),
        link=pl.when(video).then("https://example.org/" + pl.col("post")),
        tags=pl.when(video).then(pl.lit("clip|news")).when(number % 2 == 0).then(pl.lit("news")),
    )
    report = audit_of(study, posts=posts, by=["seconds", "link", "tags"])
    assert together(report, "seconds").height == 4
    assert list(told(report, "seconds")) == [together(report, "seconds")["value"][-1]]
    assert told(report, "link") == {"has one": "boosted"}
    assert told(report, "tags")["clip"] == "boosted"


def test_a_bias_for_one_viewer_names_that_viewer():
    report = audit_of(ranked(viewers=4, treated=1, boost={"source 03": 0.1}))
    assert any(finding.text.startswith("source 03 was buried for viewer v01") for finding in report.findings)
    assert set(report.tables["lift"].filter(TOLD)["viewer"].drop_nulls()) == {"v01"}


def test_viewers_who_get_their_own_side_are_found_by_dealing_the_labels():
    report = audit_of(ranked(viewers=9, days=3, leaning=2))
    row = report.tables["own_side"].filter(k=10).row(0, named=True)
    assert 0 < row["low"] < row["difference"] == pytest.approx(row["own"] - row["others"])
    assert "own_side" in [finding.code for finding in report.findings]


def test_an_account_that_nobody_follows_is_the_first_finding():
    study = ranked(boost={"source 02": 4})
    owner = study.impressions.filter(position=1).with_columns(
        source=pl.lit("owner"), post="o" + pl.col("snapshot")
    )
    rows = pl.concat([owner, study.impressions.with_columns(pl.col("position") + 1)])
    report = audit_of(study, impressions=rows)
    assert report.findings[0].text.startswith("owner held position 1 in 168 of 168 snapshots")
    network = report.tables["network"].filter(pl.col("viewer").is_null())
    assert network["share"].to_list() == pytest.approx([1, 1 / 3, 1 / 5, 1 / 10])
    assert "outsiders taken out" in report.findings[1].text


def test_italy_buries_il_giornale_and_gives_accounts_their_own_side(shared_data):
    folder = shared_data / "italy2018"
    report = feed.audit(
        folder / "impressions.csv.gz",
        sources=folder / "publishers.csv",
        viewers=folder / "viewers.csv",
        column=["label=orientation", "label=profile"],
    )
    assert told(report)["Il Giornale"] == "buried"
    sides = pl.read_csv(folder / "publishers.csv").join(
        pl.read_csv(folder / "viewers.csv"), left_on="orientation", right_on="profile"
    )
    boosted = report.tables["lift"].filter(verdict="boosted")
    assert (
        boosted.join(sides, left_on=["viewer", "value"], right_on=["bot", "publisher"])["viewer"].n_unique()
        >= 3
    )
    assert report.tables["own_side"].filter(k=10).select("difference", "p").row(0) == pytest.approx(
        (0.208, 1 / 720), rel=0.002
    )


def test_without_a_baseline_the_report_leads_with_pooled_shares():
    study = ranked(viewers=4, days=3)
    report = feed.audit(study.impressions, method="none", top=10)
    means = report.tables["exposure"].group_by("source").agg(mean=pl.mean("share"))
    shares = report.tables["shares"].join(means, on="source")
    assert shares["share"].to_list() == pytest.approx(shares["mean"].to_list())
    assert report.summary[0].startswith("The largest shares of the top 10 went to source 01 (")
    assert "95% interval" in report.summary[0]
    assert "feed measure" in report.summary[2]


def test_ten_sources_that_are_tied_have_no_largest():
    rows = pl.DataFrame(
        {"position": range(1, 11), "source": list("abcdefghij"), "seen_at": "2026-03-02 09:00"}
    )
    assert feed.audit(rows.with_columns(post="source")).summary[0] == "No source stood out in the top 10."
