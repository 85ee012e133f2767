import json
from datetime import timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import skewscope
from skewscope.collect.snapshots import item_frame, parse_reply
from skewscope.http import Reply
from skewscope.platforms import Post
from skewscope.platforms import bluesky as module
from skewscope.study.loading import load
from skewscope.study.settings import store_path
from tests.collect.fakes import NOON, Answer, actor, entry, in_turn, page

HTML_ERROR = "<html><h1>400 Bad Request</h1></html>"


def snapshot(study):
    report = skewscope.collect(study)
    numbers = [int(post.rpartition("/")[2]) for post in load(study).impressions.sort("position")["post"]]
    status, cause = report.tables["snapshots"].select("status", "cause").row(0)
    assert load(study).snapshots["status"].to_list() == [status]
    return status, numbers, cause


@pytest.mark.parametrize(
    ("pages", "status", "numbers", "cause"),
    [
        pytest.param(
            [page([1], "a"), page([2, 3], "b"), page([4, 5, 6], "c")], "ok", [1, 2, 3, 4, 5], "", id="short"
        ),
        pytest.param(
            [page([1, 2], "a"), page([], "b"), page([3, 4, 5])], "ok", [1, 2, 3, 4, 5], "", id="empty"
        ),
        pytest.param(
            [page([1, 2], "a"), page([1, 2], "b"), page([3, 4, 5])], "ok", [1, 2, 3, 4, 5], "", id="repeated"
        ),
        pytest.param([page([1, 2])], "ok", [1, 2], "", id="the feed ends"),
        pytest.param(
            [page([1], "a"), page([2], "b"), page([3], "a")], "partial", [1, 2, 3], "loop", id="loop"
        ),
        pytest.param(
            [page([1, 2], "a"), Answer(HTML_ERROR, 400)], "partial", [1, 2], "HTTP 400", id="HTML 400"
        ),
        pytest.param([page([1], "a"), Answer(HTML_ERROR)], "partial", [1], "not JSON", id="HTML 200"),
        pytest.param([Answer("", 502), Answer("", 503), page([1, 2])], "ok", [1, 2], "", id="5xx passes"),
        pytest.param([Answer(HTML_ERROR, 500)], "failed", [], "HTTP 500", id="5xx lasts"),
        pytest.param([page([])], "failed", [], "empty", id="no posts"),
        pytest.param([{"posts": []}], "failed", [], "unknown layout", id="new layout"),
    ],
)
def test_a_snapshot_is_stored_as_whole_as_its_pages_were(bluesky, live, pages, status, numbers, cause):
    bluesky.routes["getTimeline"] = in_turn(*pages)
    found = snapshot(live())
    assert found[:2] == (status, numbers)
    assert cause in (found[2] or "")


def test_a_cursor_that_never_ends_is_capped(bluesky, live):
    bluesky.routes["getTimeline"] = lambda request: page([1], request.query.get("cursor", "") + "x")
    assert snapshot(live()) == ("partial", [1], "there was no end after 10 pages")


def test_an_unknown_embed_or_reason_costs_nothing(bluesky, live):
    novel = entry(2, embed={"$type": "app.bsky.embed.hologram#view", "images": 7}) | {
        "reason": {"$type": "new"}
    }
    bluesky.routes["getTimeline"] = {"feed": [entry(1), novel]}
    assert snapshot(study := live()) == ("ok", [1, 2], None)
    assert load(study).impressions["type"].to_list() == ["message", "other"]


def test_a_deleted_post_leaves_its_position_open(bluesky, live):
    quoting = entry(3, embed={"$type": "app.bsky.embed.record#view", "record": {"notFound": True}})
    bluesky.routes["getTimeline"] = {
        "feed": [entry(1), {"post": {"uri": "at://x", "notFound": True}}, quoting]
    }
    assert snapshot(study := live())[:2] == ("partial", [1, 3])
    assert load(study).impressions["position"].to_list() == [1, 3]


def parsed(item):
    return module._item(item)


def test_a_post_sorts_by_the_earlier_of_its_two_times_and_is_available_once_indexed():
    earlier, later = NOON - timedelta(days=3), NOON + timedelta(days=3)
    backdated = parsed(entry(1, at=earlier, indexedAt=NOON.isoformat()))
    postdated = parsed(entry(1, at=later, indexedAt=NOON.isoformat()))
    assert (backdated.published_at, backdated.available_at) == (earlier, NOON)
    assert (postdated.published_at, postdated.available_at) == (NOON, None)


def test_a_repost_keeps_its_author_and_its_sharer():
    item = parsed(entry(9) | {"reason": {"by": actor("fan.test"), "indexedAt": NOON.isoformat()}})
    assert (item.source, item.shared_by, item.shared_at) == ("news.test", "fan.test", NOON)


def test_accounts_without_a_valid_handle_are_not_merged():
    sources = {
        parsed(entry(1, author={"did": did, "handle": "handle.invalid"})).source for did in ("did:a", "did:b")
    }
    assert sources == {"did:a", "did:b"}


KEYS = (
    "feed post uri author did handle record createdAt indexedAt text embed media images external reason "
    "likeCount cursor id account acct reblog created_at content visibility card media_attachments url"
)
VALUES = st.sampled_from(
    ["0001-01-01T00:00:00+10:00", "9999-12-31T23:59:59Z", "direct", "9" * 18, NOON.isoformat()]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(max_size=5) | VALUES,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=8,
)


@given(st.dictionaries(st.sampled_from(KEYS.split()), JSON, max_size=6))
def test_any_fields_in_a_post_end_in_a_row_or_an_unreadable_slot(fields):
    status = {"id": "1", "uri": "u", "account": {"id": "1", "acct": "a"}, "created_at": NOON.isoformat()}
    for platform, document in {
        "bluesky": {"feed": [{"post": entry(1)["post"] | fields}]},
        "mastodon": [status | fields],
    }.items():
        slots = parse_reply(platform, Reply("http://127.0.0.1", NOON, msgspec.json.encode(document))).slots
        posts = [slot for slot in slots if isinstance(slot, Post)]
        assert len(slots) == 1
        assert item_frame(posts).height == len(posts)


def test_a_session_is_kept_privately_and_goes_with_its_viewer(bluesky, live, time, tmp_path):
    study = live()
    for _ in range(3):
        assert not skewscope.collect(study).failed
        time.advance(hours=1)
    (kept,) = (tmp_path / "home").rglob("*.json")
    assert (len(bluesky.asked("createSession")), kept.stat().st_mode & 0o077) == (1, 0)
    assert b"jwt-" not in store_path(study).read_bytes()
    skewscope.study.forget(study, "anna")
    assert not kept.exists()


@pytest.mark.parametrize(
    ("answer", "logins", "status"),
    [
        (actor("anna.test") | {"accessJwt": "new"}, 1, "ok"),
        (Answer({"error": "ExpiredToken"}, 400), 2, "ok"),
        (Answer("", 503), 1, "failed"),
    ],
)
def test_the_password_is_used_again_only_when_the_refresh_is_refused(
    bluesky, live, time, answer, logins, status
):
    skewscope.collect(study := live())
    time.advance(hours=3)
    bluesky.routes["refreshSession"] = answer
    bluesky.routes["getTimeline"] = in_turn(Answer({"error": "ExpiredToken"}, 400), page([1]))
    assert skewscope.collect(study).tables["snapshots"]["status"].to_list() == [status]
    assert (len(bluesky.asked("createSession")), bluesky.asked("refreshSession")[0].token) == (
        logins,
        "again",
    )


def test_a_kept_session_is_not_sent_to_another_server(bluesky, live, time):
    skewscope.collect(live())
    time.advance(hours=1)
    skewscope.collect(live(server=bluesky.url + "/other"))
    assert [request.token for request in bluesky.asked("createSession")] == ["", ""]


def test_feeds_get_the_languages_and_only_blueskys_own_the_interests(bluesky, live):
    bluesky.routes["getFeed"] = page([1])
    viewer = {"name": "anna", "account": "anna.test", "languages": ["it", "en"]}
    skewscope.collect(
        live([viewer], languages="de", feeds=["discover", "at://did:plc:x/app.bsky.feed.generator/y"])
    )
    sent = [
        (asked.headers["accept-language"], asked.headers.get("x-bsky-topics"))
        for asked in bluesky.asked("getFeed")
    ]
    assert sent == [("it,en", "art,news"), ("it,en", None)]


def test_a_pin_is_marked_and_a_gallery_has_its_picture(bluesky, live):
    gallery = {"$type": "app.bsky.embed.gallery#view", "items": [{"thumbnail": "https://a.example/t.jpg"}]}
    pinned = entry(9, embed=gallery) | {"reason": {"$type": "app.bsky.feed.defs#reasonPin"}}
    bluesky.routes["getFeed"] = feed = {"feed": [pinned, entry(1)]}
    skewscope.collect(study := live(feeds=["discover"]))
    assert [(column.name, column.to_list()) for column in load(study).details] == [("pinned", ["true", None])]
    assert (
        parse_reply("bluesky", Reply("", NOON, json.dumps(feed).encode())).slots[0].picture.endswith("t.jpg")
    )


def test_a_backdated_repost_gets_the_time_that_it_is_sorted_by(bluesky, live):
    stated = NOON - timedelta(minutes=15)
    reason = {
        "by": actor("news.test"),
        "uri": "at://did:plc:news/app.bsky.feed.repost/r",
        "indexedAt": NOON.isoformat(),
    }
    bluesky.routes["getTimeline"] = {"feed": [entry(1), entry(50, "far.test") | {"reason": reason}, entry(2)]}
    bluesky.routes["getRecord"] = {"value": {"createdAt": stated.isoformat()}}
    skewscope.collect(study := live())
    skewscope.study.reparse(study)
    assert load(study).impressions.select("shared_at", "available_at").row(1) == (stated, NOON)
