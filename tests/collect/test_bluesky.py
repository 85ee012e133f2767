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


def test_an_expired_login_is_renewed(bluesky, live):
    expired = Answer({"error": "ExpiredToken", "message": "Token has expired"}, 400)
    bluesky.routes["getTimeline"] = in_turn(page([1, 2], "a"), expired, page([3]))
    assert snapshot(live()) == ("ok", [1, 2, 3], None)
    assert len(bluesky.asked("createSession")) == 2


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
