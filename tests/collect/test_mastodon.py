"""Replies built from Mastodon's source, for what snac does not do: trends, boosts with times, and 206."""

from datetime import timedelta

import pytest

import skewscope
from skewscope import http
from skewscope.collect.public import sample_public
from skewscope.study.loading import load
from skewscope.study.settings import store_path
from tests.collect.fakes import NOON, Answer, Server, in_turn

ANNA = {"name": "anna", "account": "anna@social.example"}


def account(name):
    return {"id": f"id-{name}", "acct": f"{name}@news.example", "url": f"https://news.example/@{name}"}


def toot(number, name="left", **fields):
    at = NOON - timedelta(minutes=number)
    return {
        "id": str(int(at.timestamp() * 1000) << 16),
        "uri": f"https://news.example/{number}",
        "created_at": at.isoformat(),
        "account": account(name),
        "content": "<p>Fish &amp; <a href='x'>chips</a></p><p>Now</p>",
        "visibility": "public",
    } | fields


def linked(statuses, query):
    return Answer(statuses, headers={"Link": f'<https://elsewhere.invalid/api?{query}>; rel="next"'})


@pytest.fixture
def mastodon(server):
    server.routes |= {
        "verify_credentials": {"id": "1", "acct": "anna"},
        "lookup": lambda request: account(request.query["acct"].partition("@")[0]),
        "following": [account("left"), account("right")],
        "home": [toot(1)],
    }
    return server


@pytest.fixture
def study(live):
    return lambda **settings: live([ANNA], platform="mastodon", **settings)


def test_home_lists_and_trends_are_paged_on_the_viewers_own_server(mastodon, study):
    mastodon.routes |= {
        "home": in_turn(linked([toot(1), toot(2)], "max_id=2"), linked([toot(3)], "max_id=3"), []),
        "lists": [{"id": "12", "title": "News"}],
        "list/12": [toot(4)],
        "trends/statuses": in_turn(linked([toot(5)], "offset=1"), [toot(6)]),
    }
    skewscope.collect(path := study(feeds=["home", "list:news", "trends"]))
    seen = load(path).impressions
    assert dict(seen.group_by("feed").len().rows()) == {"home": 3, "list:news": 1, "trends": 2}
    assert [request.query.get("max_id") for request in mastodon.asked("home")] == [None, "2", "3"]
    assert seen.select("source", "text").row(0) == ("left@news.example", "Fish & chips\nNow")


@pytest.mark.parametrize(
    ("route", "answer", "cause"),
    [
        ("home", Answer([toot(1)], 206), "rebuilding"),
        ("verify_credentials", Answer({"error": "The access token was revoked"}, 401), "revoked"),
        ("verify_credentials", {"id": "2", "acct": "bo"}, "another account"),
    ],
)
def test_a_timeline_that_cannot_be_trusted_is_a_failed_snapshot(mastodon, study, route, answer, cause):
    mastodon.routes[route] = answer
    (row,) = skewscope.collect(study()).tables["snapshots"].to_dicts()
    assert row["status"] == "failed"
    assert cause in row["cause"]


def test_a_post_is_timed_by_its_arrival_which_is_what_timelines_sort_by(mastodon, study):
    mastodon.routes["home"] = [toot(1, created_at=(NOON - timedelta(hours=1)).isoformat()), toot(2, id="42")]
    skewscope.collect(path := study())
    assert load(path).impressions["published_at"].to_list() == [NOON - timedelta(minutes=n) for n in (1, 2)]


def test_the_pool_leaves_out_what_a_home_timeline_does(mastodon, study, time):
    mastodon.routes["id-right/statuses"] = [toot(9, "right")]
    mastodon.routes["id-left/statuses"] = [
        toot(1, reblog=toot(9, "right")),  # already near the top
        toot(2, reblog=toot(500, "stranger")),
        toot(3, in_reply_to_account_id="id-stranger"),
        toot(4, in_reply_to_account_id="id-right"),
        toot(5, visibility="direct"),
    ]
    path = study(sources=["left@news.example", "https://news.example/@right"])
    for _ in range(2):
        skewscope.collect(path)
        time.advance(hours=1)
        mastodon.routes["id-right/statuses"] = Answer("", 500)
    assert sorted(int(post.rpartition("/")[2]) for post in load(path).posts["post"]) == [4, 9, 500]


def test_private_words_stay_private(mastodon, study, tmp_path):
    message = toot(1, "lover", visibility="direct", content="whisper")
    mastodon.routes["home"] = [message, toot(2, visibility="private", content="for friends")]
    skewscope.collect(path := study())
    assert load(path).impressions["text"].to_list() == [None, "for friends"]
    assert b"lover" not in store_path(path).read_bytes()
    skewscope.collect.reparse(path)
    assert load(path).impressions["source"][0] == "private@message"
    skewscope.study.export(path, tmp_path / "out", format="csv")
    assert "for friends" not in (tmp_path / "out" / "impressions.csv").read_text()


def test_trends_are_sampled_without_an_account(mastodon):
    mastodon.routes["trends/statuses"] = in_turn(
        linked([toot(1), toot(2, "right")], "offset=2"), Answer("", 404)
    )
    rows, warnings = sample_public("Trends", server=mastodon.url)
    assert rows.select("position", "source").rows() == [(1, "left@news.example"), (2, "right@news.example")]
    assert "Only 2 of 100" in warnings[0]
    assert {request.token for request in mastodon.requests} == {""}


def test_a_public_feed_with_no_posts_is_an_error(mastodon):
    mastodon.routes["trends/statuses"] = []
    with pytest.raises(skewscope.InputError, match="gave no posts"):
        sample_public("trends", server=mastodon.url)


@pytest.mark.parametrize("known", [True, False])
def test_a_token_goes_only_to_the_server_that_the_accounts_domain_names(mastodon, live, known):
    with Server() as domain:
        if known:
            domain.routes["webfinger"] = {"links": [{"rel": "self", "href": f"{mastodon.url}/users/anna"}]}
        path = live([{"name": "anna", "account": f"anna@{domain.url}"}], platform="mastodon", server="")
        (row,) = skewscope.collect(path).tables["snapshots"].to_dicts()
    assert {request.token for request in domain.requests} == {""}
    assert row["status"] == "ok" if known else "e-mail address" in row["cause"]


def test_a_link_to_a_profile_is_not_taken_for_an_account_on_a_server_of_that_name(live):
    path = live([{"name": "anna", "account": "https://social.example/@anna"}], platform="mastodon")
    with pytest.raises(skewscope.InputError, match=r"is a link\. Write the account in the form anna@social"):
        skewscope.collect(path)


@pytest.mark.parametrize(("version", "boosts"), [("4.6.2", 1), ("4.7.0+glitch", 0), ("4.10.1", 0)])
def test_how_far_back_a_boost_is_dropped_goes_by_the_servers_version(mastodon, study, version, boosts):
    mastodon.routes["instance"] = {"version": version}
    mastodon.routes["id-left/statuses"] = [toot(1, reblog=toot(62)), *map(toot, range(2, 63))]
    skewscope.collect(path := study(sources=["left@news.example"]))
    assert load(path).posts["shared_by"].count() == boosts


def test_the_list_of_an_account_on_another_server_is_whole_only_while_it_is_watched(mastodon, study, time):
    mastodon.routes["statuses"] = [toot(30 * 1440)]  # one that someone boosted a month ago
    path = study(sources=["left@news.example", "stranger@news.example"])
    for _ in range(2):
        report = skewscope.collect(path)
        time.advance(hours=1)
    assert load(path).coverage.rows() == [("left@news.example", NOON, NOON + timedelta(hours=1))]
    assert "sends posts only to followers" in report.warnings[0]


def test_a_treatment_says_that_a_new_remote_source_has_no_history_to_like(mastodon, study):
    mastodon.routes["statuses"] = []
    sources, treatments = [{"name": "new@news.example", "label": "a"}], [{"name": "t", "like": "a"}]
    assert (
        "only those that come after the follow"
        in skewscope.study.prepare(study(sources=sources, treatments=treatments)).warnings[0]
    )


def test_a_link_finds_an_account_whose_address_is_at_another_domain(mastodon, study):
    ann = {"id": "9", "acct": "ann@example.org", "url": "https://social.example.org/@Ann"}
    mastodon.routes |= {
        "lookup": Answer({}, 404),
        "search": {"accounts": [ann]},
        "statuses": [],
        "following": [ann],
    }
    assert skewscope.collect(study(sources=["https://social.example.org/@ann"])).warnings == []


def test_a_reply_whose_parent_the_server_lacks_is_not_in_the_pool(mastodon, study):
    orphan, post = (toot(n, mentions=[{"acct": "far"}]) for n in (1, 2))
    mastodon.routes["statuses"] = lambda request: (
        [post] if "exclude_replies" in request.query else [orphan, post]
    )
    skewscope.collect(path := study(sources=["left@news.example"]))
    assert load(path).posts["post"].to_list() == [post["uri"]]


@pytest.mark.parametrize(("every", "waited"), [("1h", [800]), ("10m", [])])
def test_a_list_waits_out_the_limit_on_paging_unless_a_slot_comes_first(
    mastodon, study, monkeypatch, every, waited
):
    waits = []
    monkeypatch.setattr(http.time, "monotonic", lambda: sum(waits))

    def wait(patience, seconds=0, real=http.Patience.wait):
        patience._cancelled.wait = lambda pause: waits.append(pause) if pause else None
        real(patience, seconds)

    monkeypatch.setattr(http.Patience, "wait", wait)
    mastodon.routes["statuses"] = in_turn(Answer({}, 429, {"Retry-After": 800}), [toot(1)])
    report = skewscope.collect(study(sources=["left@news.example"], schedule={"every": every}))
    assert (waits, report.failed) == (waited, not waited)
