"""What every platform's module must do."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skewscope.feed_data.schema import POSTS, post_frame
from skewscope.platforms import SITES, Post, Unreadable, site_at
from tests.platforms.damage import each_swap, other_bytes
from tests.platforms.samples import PUBLISHED, SAMPLES, SECRET, SIGNED, post_id

pytestmark = pytest.mark.parametrize("name", SITES)


def three_posts(name):
    post = SAMPLES[name].post
    return [post(1, "ann"), post(2, "shop", ad=True), post(3, "bob", text=f"</script> {SIGNED} end")]


def test_a_reply_gives_its_posts_in_order_with_ads_marked(name):
    batch = SITES[name].reply(SAMPLES[name].reply(three_posts(name)))
    rows = post_frame(batch.slots)
    assert rows.select("post", "source", "source_id", "sponsored").rows() == [
        (post_id(1), "ann", "id-ann", False),
        (post_id(2), "shop", "id-shop", True),
        (post_id(3), "bob", "id-bob", False),
    ]
    assert rows.select("published_at", "text", "likes", "comments").row(0) == (PUBLISHED, "Hello", 3, 2)
    assert all(POSTS[column] == kind for column, kind in rows.schema.items())
    assert batch.damage is None


def test_a_post_is_the_same_alone_in_a_reply_and_in_the_page(name):
    platform, sample, posts = SITES[name], SAMPLES[name], three_posts(name)
    alone = [platform.post(post) for post in posts]
    assert platform.reply(sample.reply(posts)).slots == alone
    assert platform.page(sample.page(posts) if sample.page else "<html>").slots == (
        alone if sample.page else []
    )


def test_no_token_or_signed_link_leaves_a_reply(name):
    rows = post_frame(SITES[name].reply(SAMPLES[name].reply(three_posts(name))).slots)
    assert SECRET not in rows.write_json()
    assert rows["text"][2] == "</script> https://cdn.example/a.jpg end"


def test_a_post_in_an_unknown_layout_keeps_its_place(name):
    first, _, last = three_posts(name)
    slots = SITES[name].reply(SAMPLES[name].reply([first, {"novel": SECRET}, last])).slots
    assert [type(slot) for slot in slots] == [Post, Unreadable, Post]
    assert SECRET not in slots[1].cause


def test_half_an_emoji_does_not_cost_the_reply(name):
    reply = SAMPLES[name].reply([SAMPLES[name].post(1, "ann", text="\\ud83d 😀 \ud83d")])
    assert SITES[name].reply(reply).slots[0].text == "\\ud83d 😀 \ufffd"


def test_a_cut_off_or_deeply_nested_reply_says_so(name):
    assert "cut off" in SITES[name].reply(SAMPLES[name].reply(three_posts(name))[:-30]).damage
    assert "nested" in SITES[name].reply("[" * 100_000).damage


def test_the_feed_is_told_from_other_requests(name):
    platform = SITES[name]
    path, body = SAMPLES[name].request("more")
    request = platform.request(f"http://127.0.0.1:1{path}", body)
    assert request.feed in (platform.home_feed, None)
    assert not request.top
    assert platform.request(f"{platform.home}api/preload/item_list/") is None
    assert platform.feed_of_page(platform.home) == platform.home_feed
    assert site_at(platform.home) is platform
    assert site_at(f"https://not{SAMPLES[name].domain}/") is None


def test_any_value_in_any_place_ends_in_a_post_or_a_cause(name):
    reply = SAMPLES[name].reply(three_posts(name)[:1])
    for document in each_swap(json.loads(reply.removeprefix("for (;;);"))):
        slots = SITES[name].reply(json.dumps(document)).slots
        posts = [slot for slot in slots if not isinstance(slot, Unreadable)]
        assert all(post.post and post.source for post in posts)
        assert post_frame(posts).height == len(posts)


@given(data=st.data())
def test_damaged_bytes_never_raise(name, data):
    sample, posts = SAMPLES[name], three_posts(name)
    body = data.draw(other_bytes(sample.reply(posts).encode()))
    assert len(SITES[name].reply(body).slots) <= 3
    html = data.draw(other_bytes((sample.page or sample.reply)(posts).encode()))
    assert len(SITES[name].page(html.decode(errors="replace")).slots) <= 3
