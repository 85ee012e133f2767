"""Real captures give the values that their publishers' notes state."""

import polars as pl
import pytest

from skewscope.feed_data.captures import read_capture, read_source_list


@pytest.fixture
def read(shared_data):
    def rows(name):
        capture = read_capture(shared_data / name)
        assert capture.problems == []
        return capture.rows

    return rows


def distinct(rows, *columns):
    return (rows.height, *(rows[column].n_unique() for column in columns))


def top_source(rows):
    return rows["source"].value_counts(sort=True).row(0)


def test_x_home_timeline(read):
    rows = read("captures/zeeschuimer_x/home_2026.ndjson")
    assert distinct(rows, "source", "snapshot") == (77, 68, 1)
    assert rows.filter("sponsored")["position"].to_list() == [1, 16, 31, 36, 37, 40, 44, 59, 74]


def test_x_search_in_the_older_layout_cannot_tell_ads(read):
    rows = read("captures/zeeschuimer_x/search_2023.ndjson")
    assert distinct(rows, "source", "snapshot") == (46, 39, 1)
    assert "sponsored" not in rows.columns
    assert (rows["source"] != rows["source_id"]).all()


def test_tiktok_explore_page(read):
    rows = read("captures/zeeschuimer_tiktok/explore_2026.ndjson")
    assert distinct(rows, "source", "snapshot") == (64, 64, 1)
    assert (rows["sponsored"].sum(), (rows["text"] == "").sum(), rows["position"].max()) == (0, 8, 64)


def test_tiktok_reply(read):
    rows = read("captures/tiktok_audit_2025/item_list_response.json")
    assert rows.height == 15
    assert (rows["sponsored"].arg_true().to_list(), rows["type"][-1]) == ([4], "live")


def test_fbtrex_summary(read):
    rows = read("captures/fbtrex_2019/facebook_summary.csv")
    assert distinct(rows, "viewer", "snapshot", "post", "source") == (2000, 1, 57, 776, 81)
    assert (rows["sponsored"].sum(), top_source(rows)) == (303, ("La Vanguardia", 328))
    assert (rows.filter(position=1).height, rows["position"].max()) == (57 - 18, 57)


def test_crowdtangle_posts(read):
    rows = read("captures/crowdtangle_2024/posts.csv")
    assert (distinct(rows, "post", "source"), top_source(rows)) == ((382, 382, 61), ("AJ+", 129))
    assert rows["published_at"].min().isoformat() == "2023-10-12T16:00:04+00:00"


def test_the_reducer_file_and_its_page_list_give_the_published_table(read, shared_data):
    rows = read("italy2018/reducer+1.130.json.gz")
    assert distinct(rows, "viewer", "snapshot", "post") == (18_058, 6, 412, 2647)
    assert rows.drop_nulls("text")["post"].n_unique() <= 1840 < rows["text"].count()

    pages = read_source_list(shared_data / "italy2018/pagine-exp1.json")
    assert distinct(pages, "label") == (30, 5)
    page_of = {alias: source for source, _, aliases in pages.rows() for alias in aliases}
    ours = rows.with_columns(page=pl.col("source").replace_strict(page_of, default="unmapped"))
    theirs = pl.read_csv(shared_data / "italy2018/impressions.csv.gz", schema_overrides={"postId": pl.String})
    joined = ours.join(
        theirs,
        left_on=["viewer", "snapshot", pl.col("position").cast(pl.Int64), "post"],
        right_on=["bot", "timelineId", "impressionOrder", "postId"],
    )
    assert joined.height == 18_058
    assert joined.select("page", "publisher").n_unique() == joined["page"].n_unique() == 31
