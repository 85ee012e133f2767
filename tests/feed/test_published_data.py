"""The values that the published data sets are known to have."""

import polars as pl
import pytest

from skewscope import feed


def totals(report):
    rows = (
        report.tables["exposure"]
        .group_by("source")
        .agg(pl.sum("impressions"))
        .sort("impressions", descending=True)
    )
    return rows.rows()


@pytest.mark.parametrize(
    ("section", "snapshots", "links", "largest"),
    [
        ("top", 1984, 152, [("washingtonpost.com", 952), ("nytimes.com", 883)]),
        ("trending", 1939, 361, [("foxnews.com", 1837), ("cnn.com", 1812)]),
    ],
)
def test_apple_news_is_read_as_a_wide_table_with_a_lookup(shared_data, section, snapshots, links, largest):
    folder = shared_data / "captures" / "apple_news_2019"
    report = feed.audit(
        sorted(folder.glob(f"{section}-2019*")),
        lookup=folder / f"{section}-links-with-info.csv",
        viewer=section,
        top=10,
    )
    assert report.tables["viewers"]["snapshots"].to_list() == [snapshots]
    assert report.tables["exposure"]["unique_posts"].sum() == links
    assert totals(report)[:2] == largest


@pytest.mark.parametrize(
    ("file", "impressions", "sources", "ads"),
    [
        ("zeeschuimer_x/home_2026.ndjson", 77, 68, 9),
        ("zeeschuimer_x/search_2023.ndjson", 46, 39, None),
        ("zeeschuimer_tiktok/explore_2026.ndjson", 64, 64, 0),
    ],
)
def test_a_feed_with_no_followed_sources_gets_no_invented_baseline(
    shared_data, file, impressions, sources, ads
):
    report = feed.audit(shared_data / "captures" / file)
    assert report.tables["viewers"].select("impressions", "sources", "sponsored").rows() == [
        (impressions, sources, ads)
    ]
    assert "bias" not in report.tables
    assert "no followed sources" in report.warnings[0]
    assert report.tables["diversity"]["effective_sources"].max() <= 10


def test_a_plain_table_of_a_for_you_feed_gets_no_baseline_either(shared_data):
    report = feed.audit(shared_data / "captures" / "tiktok_audit_2025" / "feed.csv.gz")
    assert report.tables["viewers"].select(pl.sum("impressions", "snapshots", "sponsored")).row(0) == (
        14_534,
        55,
        295,
    )
    assert "bias" not in report.tables


def test_tracking_exposed_exports_need_no_flags(shared_data):
    report = feed.audit(shared_data / "captures" / "fbtrex_2019" / "facebook_summary.csv", top=100)
    assert report.tables["viewers"].select("impressions", "snapshots", "sources", "sponsored").rows() == [
        (2000, 57, 81, 303)
    ]
    assert totals(report)[0] == ("La Vanguardia", 328)
    assert "bias" in report.tables


def test_the_italian_reducer_file_resolves_to_the_same_pages_as_the_cleaned_table(shared_data):
    folder = shared_data / "italy2018"
    cleaned = totals(feed.audit(folder / "impressions.csv.gz", top=100))
    for pages in ("publishers.csv", "pagine-exp1.json"):
        raw = feed.audit(folder / "reducer+1.130.json.gz", sources=folder / pages, top=100)
        assert raw.tables["quality"].filter(check="unknown_sources")["count"].sum() <= 18
        assert [count for _, count in totals(raw)[:5]] == [count for _, count in cleaned[:5]]


def test_one_tiktok_account_a_side_is_measured_but_is_too_few(shared_data):
    path = shared_data / "captures" / "tiktok_audit_2025" / "feed.csv.gz"
    moved = feed.compare(path, groups=("15-2-control", "15-2-experiment"), by="language", top=1000)
    french = moved.tables["differences"].filter(value="fr").row(0, named=True)
    assert (french["share_a"], french["share_b"]) == pytest.approx((3 / 1152, 182 / 1187))
    assert (french["verdict"], moved.findings) == ("cannot tell", [])
    assert "cannot be told from chance" in moved.warnings[0]
    assert "4 viewers a side" in moved.warnings[0]
    assert not feed.compare(path, groups=("9-control", "9-experiment"), by="language", top=1000).findings
