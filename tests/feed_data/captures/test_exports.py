import json

import polars as pl
import pytest

from skewscope.errors import InputError
from skewscope.feed_data.captures import read_capture, read_source_list, table_capture
from skewscope.tables.read import read_table
from tests.feed_data.captures import samples
from tests.feed_data.captures.samples import FORMATS, SAVED, saved


@pytest.fixture
def read(tmp_path):
    return lambda text, name="export.csv", **options: read_capture(saved(tmp_path, name, text), **options)


def test_an_export_saved_again_by_a_spreadsheet_gives_the_same_rows(read):
    text = FORMATS["crowdtangle.csv"].write()
    header, body = text.replace(",", ";").split("\n", 1)
    assert read(f"My list\n\n{header.upper()}\n;;;;\n{body}".encode("utf-16")).rows.equals(read(text).rows)


def test_an_export_in_a_data_frame_is_recognised(read):
    frame = pl.DataFrame(samples.records(samples.crowdtangle_row, odd=False))
    assert table_capture(read_table(frame)).rows.equals(read(frame.write_csv()).rows)
    assert table_capture(read_table(frame.drop("URL"))) is None


def test_dates_that_could_go_either_way_name_the_option_that_settles_them(read):
    text = FORMATS["crowdtangle.csv"].write().replace("2026-01-19", "01/02/2026")
    with pytest.raises(InputError, match="--date-order"):
        read(text)
    assert read(text, date_order="day-first").rows["published_at"][0].month == 2


def test_ids_that_a_spreadsheet_rounded_are_refused(read):
    with pytest.raises(InputError, match="rounded"):
        read(FORMATS["fbtrex.csv"].write().replace(f",{samples.post_id(1)},", ",2.0133E+18,"))


def test_a_cut_off_last_line_and_an_unreadable_date_cost_one_row_each(read):
    capture = read(FORMATS["crowdtangle.csv"].write().replace("2026-01-19 12:02:39 EST", "soon", 1)[:-100])
    assert capture.rows["source"].to_list() == ["shop"]
    assert [problem.place.split(", ")[1] for problem in capture.problems] == ["line 2", "line 4"]


def test_crowdtangle_gives_an_instagram_post_the_id_and_handle_that_a_feed_has(read):
    rows = read(
        "Account,User Name,Post Created,Likes,URL\n"
        'The Paper,paper,2023-10-12 12:00:04 EDT,"1,200",https://www.instagram.com/p/B_-/\n'
    ).rows
    assert rows.select("post", "source", "likes").rows() == [(str(64**2 + 63 * 64 + 62), "paper", 1200)]


def test_the_python_list_of_texts_in_fbtrex_becomes_text(read):
    assert read(FORMATS["fbtrex.csv"].write()).rows["text"][0] == "Hello\nit's https://cdn.example/a.jpg "


@pytest.mark.parametrize(
    ("header", "video", "feed"),
    [
        ("watcher,related_index,related_source,related_videoId,sourceVideoId", "v1,w", "related"),
        (
            "pseudonym,recommendationOrder,recommendedAuthor,recommendedVideoId,watchedId",
            "v1,w",
            "related",
        ),
        ("pseudonyn,order,authorName,href", "/watch?v=v1", "recommended"),
        ("pseudo,position,authorName,videoId,query", "v1,cats", "search"),
    ],
)
def test_each_generation_of_the_youtube_export_is_read(read, header, video, feed):
    rows = read(f"savingTime,{header}\n{SAVED},a-b,4,Channel,{video}\n").rows
    expected = ("a-b", 4, "Channel", "v1", f"YouTube: {feed}")
    assert rows.select("viewer", "position", "source", "post", "feed").rows() == [expected]


def test_graph_api_pages_that_overlap_list_each_post_once(read):
    first, second, third = samples.records(samples.graph_row, odd=False)
    del third["from"]
    pages = [{"data": [first, second]}, {"data": [second]}, {"name": "bob", "posts": {"data": [third]}}]
    for text in (json.dumps(pages), samples.lines(pages)):
        rows = read(text, "pages.json").rows
        assert rows.select("source", "source_id").rows() == [("ann", "101"), ("shop", "102"), ("bob", "103")]


def test_only_a_list_of_pages_is_read_as_one(tmp_path):
    assert read_source_list(saved(tmp_path, "sources.json", '[{"source": "a"}]')) is None
    pages = read_source_list(saved(tmp_path, "pages.json", '[{"pageURL": "Some-One-325228170920721"}]'))
    assert pages["aliases"].to_list() == [["Some-One-325228170920721", "325228170920721"]]
