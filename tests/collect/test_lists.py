from datetime import timedelta
from email.utils import format_datetime

import pytest

import skewscope
from skewscope.clock import EPOCH
from skewscope.study.loading import load
from skewscope.study.settings import store_path
from tests.collect.fakes import NOON, Answer, actor, entry, in_turn, page


def coverage(study):
    return load(study).coverage.select("complete_from", "complete_to").rows()


def minutes_ago(minutes):
    return NOON - timedelta(minutes=minutes)


def test_a_list_whose_count_agrees_is_whole_from_the_first_post(bluesky, live):
    skewscope.collect(study := live(sources=["@News.test"]))
    assert coverage(study) == [(EPOCH, NOON)]
    assert load(study).posts.height == 5
    assert "did:plc:News" in load(study).sources["aliases"][0]


def test_a_list_that_ends_early_is_whole_only_back_to_its_oldest_post(bluesky, live):
    bluesky.routes["getProfile"] = actor("news.test") | {"postsCount": 900}
    skewscope.collect(study := live(sources=["news.test"]))
    assert coverage(study) == [(minutes_ago(50), NOON)]


def test_a_fault_midway_keeps_the_posts_and_claims_no_more(bluesky, live):
    bluesky.routes["getAuthorFeed"] = in_turn(
        page([1, 2], "a"), page([], "b"), page([3], "c"), Answer("", 500)
    )
    report = skewscope.collect(study := live(sources=["news.test"]))
    assert report.failed
    assert (coverage(study), load(study).posts.height) == ([(minutes_ago(30), NOON)], 3)


def test_reading_stops_at_the_start_of_the_history_though_the_cursor_runs_on(bluesky, live):
    bluesky.routes["getAuthorFeed"] = in_turn(page([1, 100], "a"), page([200], "b"), page([300], "c"))
    skewscope.collect(live(sources=["news.test"], history_days=1))
    assert len(bluesky.asked("getAuthorFeed")) == 2


def test_a_deleted_post_is_marked_with_the_last_time_it_was_listed(bluesky, live, time):
    study = live(sources=["news.test"])
    for numbers in ([1, 2, 3], [1, 2, 3], [1, 3], [1, 3]):
        bluesky.routes["getAuthorFeed"] = page(numbers)
        skewscope.collect(study)
        time.advance(hours=1)
    assert load(study).posts.sort("post")["removed_at"].to_list() == [None, NOON + timedelta(hours=1), None]


def test_a_source_is_followed_through_a_change_of_handle_and_nothing_is_listed_twice(bluesky, live, time):
    study = live(sources=["news.test"])
    for handle in ("news.test", "renamed.test"):
        bluesky.routes["getProfile"] = account = {"did": "did:plc:news", "handle": handle}
        repost = entry(2, "far.test") | {"reason": {"by": account, "indexedAt": NOON.isoformat()}}
        bluesky.routes["getAuthorFeed"] = {
            "feed": [repost, entry(1, author=account), entry(3, author=account)]
        }
        skewscope.collect(study)
        time.advance(hours=1)
    assert bluesky.asked("getProfile")[-1].query["actor"] == "did:plc:news"
    assert "renamed.test" in load(study).sources["aliases"][0]
    assert load(study).posts["removed_at"].to_list() == [None] * 3


@pytest.mark.parametrize("name", ["news.test", "renamed.test"])
def test_a_source_that_is_renamed_in_the_study_file_stays_one_source(bluesky, live, time, name):
    bluesky.routes["getProfile"] = actor("news.test")
    skewscope.collect(live(sources=["@News.test"]))
    time.advance(hours=1)
    bluesky.routes["getProfile"] = actor("news.test") | {"handle": name}
    skewscope.collect(study := live(sources=[name]))
    assert load(study).sources["source"].to_list() == [name]
    assert coverage(study) == [(minutes_ago(50), minutes_ago(-60))]
    assert skewscope.feed.audit(study, top=[1]).tables["bias"].select("source", "bias").rows() == [(name, 0)]


def test_an_rss_source_is_renamed_by_giving_its_old_name_as_an_alias(server, live, time):
    server.routes["/feed"] = rss(10, 20)
    for source in ({"name": "News"}, {"name": "The News", "aliases": ["News"]}):
        skewscope.collect(study := live([], sources=[source | {"rss": f"{server.url}/feed"}]))
        time.advance(hours=1)
    assert load(study).sources.select("source", "aliases").rows() == [("The News", ["News"])]
    assert coverage(study) == [(minutes_ago(20), minutes_ago(-60))]


def test_a_mistyped_source_leaves_the_study_once_it_is_corrected(bluesky, live, time):
    real = bluesky.routes["getProfile"]
    missing = Answer({"error": "InvalidRequest", "message": "Profile not found"}, 400)
    bluesky.routes["getProfile"] = lambda request: (
        missing if "nwes" in request.query["actor"] else real(request)
    )
    assert "Profile not found" in skewscope.collect(live(sources=["nwes.test"])).warnings[0]
    skewscope.collect(study := live(sources=["news.test"]))
    assert load(study).sources["source"].to_list() == ["news.test"]


def rss(*minutes):
    items = "".join(
        f'<item><guid isPermaLink="false">{n}</guid><title>Fish &amp; chips</title>'
        f"<pubDate>{format_datetime(minutes_ago(n))}</pubDate></item>"
        for n in minutes
    )
    return Answer(f'<rss version="2.0"><channel><title>News</title>{items}</channel></rss>')


def test_an_rss_feed_that_has_turned_over_leaves_a_gap(server, live, time):
    server.routes |= {
        "/old": Answer("", 301, {"Location": "/feed?a=1"}),
        "/feed": in_turn(rss(90, 30), rss(-40, -20)),
    }
    study = live([], sources=[{"name": "News", "rss": f"{server.url}/old?key=1"}])
    for _ in range(2):
        skewscope.collect(study)
        time.advance(hours=1)
    assert server.requests[0].query == {"key": "1"}
    assert coverage(study) == [(minutes_ago(90), NOON), (minutes_ago(-20), minutes_ago(-60))]
    assert load(study).posts.sort("published_at").select("post", "text").row(0) == ("News:90", "Fish & chips")
    assert skewscope.study.status(study).tables["gaps"].rows() == [("News", NOON, minutes_ago(-20))]


@pytest.fixture
def news(server, live):
    def collect(answer):
        server.routes["/feed"] = answer
        report = skewscope.collect(study := live([], sources=[{"name": "News", "rss": f"{server.url}/feed"}]))
        return report, study

    return collect


def one_item(time, rest=""):
    return (
        f'<rss version="2.0"><channel><item><link>/a</link><pubDate>Tue, 10 Mar 2026 {time}</pubDate>{rest}'
    )


@pytest.mark.parametrize(
    "order",
    [
        (10, 20, 30),
        (30, 20, 10),
        (9000, 10, 20, 30),
        (10, 9000, 20, 30),
        (10, 20, 30, 9000),
        (30, 90000),
        (20, 30, 10**5, 10**5 + 9, 10**6),
    ],
)
def test_an_old_post_among_the_new_ones_does_not_stretch_what_a_feed_covers(news, order):
    _, study = news(rss(*order))
    assert (coverage(study), load(study).posts.height) == ([(minutes_ago(30), NOON)], len(order))


@pytest.mark.parametrize(
    "stated",
    [
        "11:00:00 GMT",
        "12:00:00 CET",
        "20:00:00 JST",
        "06:00:00 EST",
        "12:00 +0100",
        "06:00 AM EST",
        "01:00 PM +0200",
        "13:00:00 cest",
        "12:00:00 Europe/Berlin",
        "13:00:00 GMT+2",
        "11:00:00",
    ],
)
def test_an_rss_item_keeps_its_time_its_words_and_its_whole_link(news, server, stated):
    words = "<title>3 &lt; 5, 7 &gt; 2</title><description>&lt;li>one&lt;/li>&lt;li>two&lt;/li></description>"
    _, study = news(one_item(stated, f"{words}</item></channel></rss>"))
    assert load(study).posts.select("post", "published_at", "text").rows() == [
        (f"{server.url}/a", minutes_ago(60), "3 < 5, 7 > 2\none\ntwo")
    ]


def test_a_time_in_an_ambiguous_zone_is_quoted_and_not_guessed(news):
    report, study = news(one_item("12:00:00 IST", "</item></channel></rss>"))
    assert "12:00:00 IST" in report.warnings[0]
    assert report.summary[0] == "0 new posts from 0 of 1 source."
    assert coverage(study) == []


def test_an_atom_feed_is_read_in_its_own_time_zone(server, live):
    server.routes["/atom"] = Answer(
        '<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>urn:1</id><title>A</title>'
        '<link href="https://news.example/a"/>'
        "<published>2026-03-10T12:30:00+01:00</published><updated>2026-03-10T12:00:00Z</updated></entry></feed>"
    )
    skewscope.collect(study := live([], sources=[{"name": "News", "rss": f"{server.url}/atom"}]))
    assert load(study).posts.select("post", "published_at").rows() == [
        ("https://news.example/a", minutes_ago(30))
    ]


def test_a_page_that_is_no_feed_claims_no_coverage(server, live):
    server.routes["/feed"] = "<html><body>Moved</body></html>"
    report = skewscope.collect(study := live([], sources=[{"name": "News", "rss": f"{server.url}/feed"}]))
    assert "RSS or Atom" in report.warnings[0]
    assert coverage(study) == []


def test_the_graph_api_is_paged_without_keeping_its_token(server, live, monkeypatch):
    def posts(number, **paging):
        post = {"id": f"77_{number}", "created_time": f"2026-03-10T0{number}:00:00+0000", "message": "Hi"}
        return {"data": [post], "paging": {"cursors": {"after": f"c{number}"}, **paging}}

    monkeypatch.setenv("SKEWSCOPE_SECRET_GRAPH", "t0ken")
    server.routes["/77/posts"] = in_turn(posts(9, next=f"{server.url}/next?access_token=t0ken"), posts(8))
    skewscope.collect(study := live([], sources=[{"name": "The Post", "graph": "77"}]))
    assert [(request.query.get("after"), request.token) for request in server.requests] == [
        (None, "t0ken"),
        ("c9", "t0ken"),
    ]
    assert load(study).posts.select("post", "source").rows() == [("9", "The Post"), ("8", "The Post")]
    assert coverage(study) == [(minutes_ago(240), NOON)]
    assert b"t0ken" not in store_path(study).read_bytes()


def test_a_night_without_posts_is_no_gap(news):
    _, study = news(rss(10, 600, 615, 630, 645))
    assert coverage(study) == [(minutes_ago(645), NOON)]


def test_a_body_is_read_where_there_is_no_summary_and_in_the_charset_of_the_header(news):
    words = (
        '<title>Выборы</title><c:encoded xmlns:c="http://purl.org/rss/1.0/modules/content/">Body</c:encoded>'
    )
    body = one_item("11:00:00 GMT", f"{words}</item></channel></rss>").encode("cp1251")
    _, study = news(Answer(body, headers={"Content-Type": "text/xml; charset=windows-1251"}))
    assert load(study).posts["text"].to_list() == ["Выборы\nBody"]


def test_graph_pages_shrink_when_asked_to_and_stop_at_the_rate_limit(server, live, monkeypatch, time):
    monkeypatch.setenv("SKEWSCOPE_SECRET_GRAPH", "t0ken")
    monkeypatch.setattr("skewscope.collect.rounds.LIST_THREADS", 1)
    too_much = Answer({"error": {"code": 1, "message": "Please reduce the amount of data"}}, 500)
    limited = Answer({"error": {"code": 4, "message": "Application request limit reached"}}, 403)
    server.routes["/posts"] = in_turn(too_much, too_much, {"data": []}, limited)
    report = skewscope.collect(live([], sources=[{"name": name, "graph": name} for name in "1234"]))
    assert [request.query["limit"] for request in server.requests] == ["100", "50", "25", "100"]
    assert report.tables["lists"]["cause"].str.contains("rate limit").to_list() == [None, True, True, True]
