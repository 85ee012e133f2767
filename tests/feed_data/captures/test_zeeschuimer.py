import gzip
import json
import random

import pytest

from skewscope.errors import InputError
from skewscope.feed_data.captures import read_capture, zeeschuimer
from tests.feed_data.captures.samples import envelope, lines, saved
from tests.platforms.samples import instagram_post, post_id, tiktok_post, x_post, x_request


def tweet(row, **where):
    return envelope("x", x_post(row, f"user{row}"), row, **where)


@pytest.fixture
def read(tmp_path):
    return lambda content: read_capture(saved(tmp_path, "capture.ndjson", content))


def snapshots(capture):
    return [part["position"].to_list() for part in capture.rows.partition_by("snapshot")]


def test_order_comes_from_the_row_numbers_not_from_times_or_lines(read):
    records = [tweet(row, seconds=-(row % 3)) for row in range(1, 30)]
    expected = read(lines(records)).rows
    assert expected["post"].to_list() == [post_id(row) for row in range(1, 30)]
    random.Random(0).shuffle(records)
    assert read(lines(records)).rows.equals(expected)


def test_lines_keep_their_order_when_row_numbers_repeat(read):
    records = [tweet(row) | {"id": number} for row, number in enumerate([5, 6, 5, 6])]
    assert read(lines(records)).rows["post"].to_list() == [post_id(row) for row in range(4)]


def test_each_tab_page_load_and_feed_is_a_snapshot_of_its_own(read):
    following = {"request": "/i/api/graphql/h/HomeLatestTimeline"}
    records = [tweet(1), tweet(2, visit="1:8:0"), tweet(3, **following), tweet(4), tweet(5, visit="1:7:1")]
    capture = read(lines(records))
    assert snapshots(capture) == [[1, None], [1], [None], [1]]
    assert set(capture.rows["feed"]) == {"X: for you", "X: following"}


def test_asking_for_the_top_again_starts_a_snapshot(read):
    top = x_request(None)[0]
    records = [tweet(1, request=top), tweet(2, request=top), tweet(3), tweet(4, request=top, seconds=5)]
    assert snapshots(read(lines(records))) == [[1, 2, 3], [None]]


@pytest.mark.parametrize(("visit", "expected"), [("1:7:NaN", [[1], [None]]), ("1:7:0", [[1, 2]])])
def test_a_long_pause_starts_a_snapshot_only_where_page_loads_are_not_counted(read, visit, expected):
    assert snapshots(read(lines([tweet(1, visit=visit), tweet(2, visit=visit, seconds=7200)]))) == expected


def test_cut_off_lines_are_counted_and_keep_their_positions(read):
    first, second, third, fourth = (lines([tweet(row)]) for row in range(1, 5))
    capture = read(first[:90] + "\n\n" + second + third + fourth[:-40])
    assert capture.rows["position"].to_list() == [2, 3]
    assert [problem.place.split(", ")[1] for problem in capture.problems] == ["line 1", "line 5"]
    assert all("cut off" in problem.cause for problem in capture.problems)


def test_a_line_that_is_no_post_is_counted_and_takes_no_position(read):
    capture = read("# exported on Monday\n" + lines([tweet(1)]))
    assert (capture.rows["position"].to_list(), len(capture.problems)) == ([1], 1)


def test_a_capture_saved_again_as_a_list_with_times_in_seconds_is_the_same(read):
    records = [tweet(1), tweet(2)]
    again = [record | {"timestamp_collected": record["timestamp_collected"] / 1000} for record in records]
    assert read(json.dumps(again, indent=1)).rows.equals(read(lines(records)).rows)


def test_platforms_can_be_mixed_and_batches_do_not_show(read, monkeypatch):
    text = lines([tweet(1), envelope("tiktok", tiktok_post(2, "bob"), 2), tweet(3)])
    whole = read(text)
    assert (whole.format, snapshots(whole)) == ("Zeeschuimer, TikTok, X", [[1, 2], [1]])
    monkeypatch.setattr(zeeschuimer, "BATCH", 1)
    assert read(text).rows.equals(whole.rows)


def test_an_author_known_only_by_id_takes_the_handle_of_their_other_posts(read):
    nameless = x_post(2, "", user_id_str="id-user1") | {"core": None}
    assert read(lines([tweet(1), envelope("x", nameless, 2)])).rows["source"].to_list() == ["user1"] * 2


def test_instagram_gives_no_share_of_ads_because_they_were_dropped(read):
    capture = read(lines([envelope("instagram", instagram_post(1, "ann"), 1)]))
    assert "sponsored" not in capture.rows.columns
    assert any("ads" in note for note in capture.notes)


def test_a_file_with_no_readable_post_is_an_error_that_gives_the_cause(read):
    with pytest.raises(InputError, match=r"no post.*line 1: a post from LinkedIn, which is not read"):
        read(lines([tweet(1) | {"source_platform": "linkedin.com"}]))


def test_a_line_nested_too_deeply_costs_only_itself(read):
    deep = lines([tweet(2) | {"extra": "@"}]).replace('"@"', "[" * 100_000 + "]" * 100_000)
    capture = read(lines([tweet(1)]) + deep + lines([tweet(3)]))
    assert capture.rows["position"].to_list() == [1, 3]
    assert "nested" in capture.problems[0].cause


def test_an_endless_line_and_an_archive_that_unpacks_to_too_much_are_refused(read):
    first = lines([tweet(1)]).encode()
    with pytest.raises(InputError, match="line 2 is longer than the limit"):
        read(first + b"x" * (17 << 20))
    with pytest.raises(InputError, match="unpacks to more than"):
        read(gzip.compress(first) + gzip.compress(b" " * (1 << 20) + b"\n") * 2000)


@pytest.mark.parametrize(("dropped", "second"), [(None, [1, 2, 3, 4]), (5, [None] * 3), (7, [1, 2, None])])
def test_a_reload_shows_in_posts_from_the_page_and_keeps_its_ranks_while_replies_are_full(
    read, dropped, second
):
    def video(row):
        request = "/foryou" if (row - 1) % 4 < 2 else "/api/recommend/item_list/?count=2"
        return envelope("tiktok", tiktok_post(row, "bob"), row, seconds=row, page="/foryou", request=request)

    capture = read(lines(video(row) for row in range(1, 9) if row != dropped))
    assert snapshots(capture) == [[1, 2, 3, 4], second]
    assert ("is unknown: Zeeschuimer left out" in capture.notes[-1]) == bool(dropped)


def test_a_capture_that_begins_at_a_cursor_has_no_ranks(read):
    assert "position" not in read(lines([tweet(1, request=x_request("more")[0])])).rows


def test_overwritten_duplicates_stay_in_their_feed_and_cost_later_tabs_their_ranks(read):
    again = tweet(2, request="/i/api/graphql/h/HomeLatestTimeline")
    again["last_updated"] = again["timestamp_collected"] + 60_000
    assert snapshots(read(lines([tweet(1), again, tweet(3), tweet(4, visit="1:8:0")]))) == [[1, 2, 3], [None]]


@pytest.mark.parametrize(("shuffled", "feed"), [(False, "X: following"), (True, "X: ranked following")])
def test_a_following_that_is_not_newest_first_is_another_feed(read, shuffled, feed):
    minutes = [n ^ shuffled for n in range(40, 0, -1)]
    posts = (x_post(n, "ann", created_at=f"Mon Jan 19 17:{n:02}:00 +0000 2026") for n in minutes)
    request = "/i/api/graphql/h/HomeLatestTimeline"
    capture = read(lines(envelope("x", post, row, request=request) for row, post in enumerate(posts)))
    assert set(capture.rows["feed"]) == {feed}
