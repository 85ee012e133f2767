import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from skewscope.errors import InputError
from skewscope.feed_data.captures import har, read_capture
from tests.feed_data.captures.samples import archive, entry, saved
from tests.platforms import samples
from tests.platforms.samples import SAMPLES, SECRET


def tweets(*authors, **options):
    return entry("x", samples.x_reply([samples.x_post(ord(name), name) for name in authors]), **options)


@pytest.fixture
def read(tmp_path):
    return lambda *entries: read_capture(saved(tmp_path, "session.har", archive(entries)))


def snapshots(capture):
    return ["".join(part["source"]) for part in capture.rows.partition_by("snapshot")]


@pytest.mark.parametrize("name", ["tiktok", "instagram", "facebook"])
def test_the_posts_in_the_page_come_first_and_a_reload_starts_a_snapshot(read, name):
    sample = SAMPLES[name]
    a, b, c = (sample.post(n, author) for n, author in enumerate("abc"))
    capture = read(
        entry(name, sample.page([a, b]), page=True),
        entry(name, sample.reply([c]), cursor="more", second=1),
        entry(name, sample.page([c]), page=True, second=2),
    )
    assert snapshots(capture) == ["abc", "c"]
    assert len(capture.notes) == 1


def test_entries_are_taken_in_the_order_of_their_times(read):
    capture = read(tweets("c", cursor="more", second=9), tweets("a", "b"))
    assert snapshots(capture) == ["abc"]
    assert capture.rows["seen_at"][0].isoformat() == "2026-01-20T08:00:00+00:00"


def test_newer_posts_that_go_above_the_feed_start_a_snapshot(read):
    assert snapshots(read(tweets("a"), tweets("b", cursor="newer"), tweets("c"))) == ["a", "b", "c"]


def test_a_reply_that_was_asked_for_twice_counts_once(read):
    assert snapshots(read(tweets("a"), tweets("b", cursor="more"), tweets("b", cursor="more"))) == ["ab"]


def ranks(capture):
    return capture.rows["position"].to_list() if "position" in capture.rows else [None] * capture.rows.height


@pytest.mark.parametrize("name", SAMPLES)
def test_a_recording_that_may_have_begun_below_the_top_has_no_ranks(read, name):
    capture = read(entry(name, SAMPLES[name].reply([SAMPLES[name].post(1, "a")]), cursor="more"))
    assert ranks(capture) == [None]
    assert "rank of 1 impression is unknown: the recording may have begun below" in capture.notes[-1]


@pytest.mark.parametrize("name", ["tiktok", "instagram", "facebook"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.7])
def test_posts_below_a_page_that_is_cut_off_or_empty_have_no_rank_until_a_reload(read, name, kept):
    sample = SAMPLES[name]
    a, b, c = (sample.post(n, author) for n, author in enumerate("abc"))
    page = f"<html>{sample.page([a, b])}</html>"
    capture = read(
        entry(name, page[: int(kept * len(page))] or None, page=True),
        entry(name, sample.reply([c]), cursor="more", second=1),
        entry(name, page, page=True, second=2),
    )
    assert ranks(capture)[-3:] == [None, 1, 2]
    assert "a page that" in capture.problems[0].cause


@pytest.mark.parametrize(
    ("lost", "next_cursor", "expected"),
    [
        ({"body": "{}", "status": 500}, "more", [1, 2]),
        ({"body": "{}", "status": 0}, "later", [1, None]),
        ({"body": None}, "later", [1, None]),
        ({"body": '{"data": {"home": "TimelineAddEntries'}, "later", [1, None]),
    ],
)
def test_posts_below_a_lost_reply_have_no_rank_unless_it_was_asked_for_again(
    read, lost, next_cursor, expected
):
    assert (
        ranks(read(tweets("a"), entry("x", cursor="more", **lost), tweets("b", cursor=next_cursor)))
        == expected
    )


@pytest.mark.parametrize(("cursor", "expected"), [("second", [1, 2]), ("third", [1, None])])
def test_a_reply_that_is_not_in_the_file_shows_in_the_chain_of_cursors(read, cursor, expected):
    first = json.loads(samples.x_reply([samples.x_post(1, "a")]))
    first["below"] = {"entries": [{"content": {"cursorType": "Bottom", "value": "second"}}]}
    assert ranks(read(entry("x", json.dumps(first)), tweets("b", cursor=cursor))) == expected


@pytest.mark.parametrize(
    ("operation", "variables", "feed"),
    [
        ("HomeLatestTimeline", {"enableRanking": False}, "X: following"),
        ("HomeLatestTimeline", {"enableRanking": True}, "X: ranked following"),
        ("UserOriginalsTimeline", {}, "X: profile"),
    ],
)
def test_the_request_names_the_feed(read, operation, variables, feed):
    asked = {
        "url": f"https://x.com/i/api/graphql/h/{operation}",
        "postData": {"text": json.dumps({"variables": variables})},
    }
    assert read(tweets("a") | {"request": asked}).rows["feed"].to_list() == [feed]


def test_a_reply_in_base64_is_read(read):
    body = base64.b64encode(samples.x_reply([samples.x_post(1, "a")]).encode()).decode()
    assert snapshots(read(entry("x", body, encoding="base64"))) == ["a"]


def test_failed_empty_and_malformed_entries_are_counted_and_other_traffic_is_not(read):
    elsewhere = tweets("z")
    elsewhere["request"]["url"] = elsewhere["request"]["url"].replace("x.com", "example.org")
    capture = read(
        tweets("a"),
        entry("x", "{}", cursor="more", status=429),
        entry("x", None, cursor="more"),
        {"request": SECRET},
        elsewhere,
        entry("instagram", '{"data": {"inbox": []}}'),
        tweets("b", cursor="more"),
    )
    assert snapshots(capture) == ["ab"]
    causes = {problem.place.split(", ")[1]: problem.cause for problem in capture.problems}
    assert sorted(causes) == ["entry 2", "entry 3", "entry 4"]
    assert "429" in causes["entry 2"]
    assert "without its content" in causes["entry 3"]


def test_a_har_without_a_feed_is_an_error_that_says_how_to_record_one(read):
    with pytest.raises(InputError, match=r"holds no post.*network panel"):
        read()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (archive([tweets("a")])[:-50], "cut off"),
        ('{"log": {"x": ' + "[" * 100_000, "nested"),
        ("[]", "no log"),
    ],
    ids=["cut", "nested", "other"],
)
def test_a_file_that_is_no_whole_har_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_capture(saved(tmp_path, "session.har", content))


def test_a_har_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(har, "LARGEST", 100)
    with pytest.raises(InputError, match="larger than the limit"):
        read(tweets("a"))


class _Facebook(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(samples.facebook_page([samples.facebook_post(1, "a"), samples.facebook_post(2, "é")]))

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(samples.facebook_reply([samples.facebook_post(3, "c"), samples.facebook_post(4, "d")]))

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Set-Cookie", f"xs={SECRET}")
        self.end_headers()
        self.wfile.write(body.encode())


def test_a_har_that_chromium_recorded_is_read(browser, tmp_path):
    path = tmp_path / "recorded.har"
    with HTTPServer(("127.0.0.1", 0), _Facebook) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        with browser.new_context(record_har_path=path) as context:
            page = context.new_page()
            page.goto(origin)
            page.evaluate(
                "async ([url, body]) => (await fetch(url, {method: 'POST', body})).text()",
                list(samples.facebook_request("more")),
            )
        server.shutdown()
    path.write_bytes(path.read_bytes().replace(origin.encode(), b"https://www.facebook.com"))
    capture = read_capture(path)
    assert (snapshots(capture), capture.problems) == (["aécd"], [])
    assert SECRET in path.read_text()
    assert SECRET not in capture.rows.write_json()
