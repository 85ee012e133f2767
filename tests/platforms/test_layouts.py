"""What is particular to one platform."""

import json

from skewscope.platforms import SITES, Unreadable
from tests.platforms import samples
from tests.platforms.samples import PUBLISHED, post_id

X, TIKTOK, INSTAGRAM, FACEBOOK = SITES.values()


def test_an_x_repost_keeps_who_wrote_it_and_who_shared_it():
    original = {
        "__typename": "TweetWithVisibilityResults",
        "tweet": samples.x_post(1, "ann", text="All of it"),
    }
    shared = samples.x_post(
        2, "bob", created_at="Tue Jan 20 09:00:00 +0100 2026", retweeted_status_result={"result": original}
    )
    post = X.post(shared)
    assert (post.post, post.source, post.shared_by, post.text) == (post_id(1), "ann", "bob", "All of it")
    assert (post.published_at, post.shared_at.isoformat()) == (PUBLISHED, "2026-01-20T08:00:00+00:00")


def test_x_threads_take_a_position_for_each_post_and_suggested_people_take_none():
    thread = {"items": [{"item": samples.x_item(samples.x_post(n, "ann"))} for n in (1, 2)]}
    people = {"items": [{"item": {"itemContent": {"itemType": "TimelineUser", "user_results": {}}}}]}
    gone = samples.x_item({"__typename": "TweetUnavailable"})
    slots = X.reply(samples.x_timeline([thread, people, gone])).slots
    assert [slot.post for slot in slots[:2]] == [post_id(1), post_id(2)]
    assert [type(slot) for slot in slots[2:]] == [Unreadable]


def test_a_long_x_post_has_its_whole_text():
    note = {"note_tweet": {"note_tweet_results": {"result": {"text": "Hello, at length"}}}}
    assert X.post(samples.x_post(1, "ann") | note).text == "Hello, at length"


def test_an_x_post_whose_user_is_empty_is_named_by_the_id():
    assert X.post(samples.x_post(1, "ann", user_id_str="42") | {"core": {"user_results": {}}}).source == "42"


def test_the_older_x_reply_joins_posts_to_their_users():
    entry = {"entryId": "sq-I-t-7", "content": {"item": {"content": {"tweet": {"id": "7"}}}}}
    reply = {
        "globalObjects": {
            "tweets": {"7": {"id_str": "7", "user_id_str": "1"}},
            "users": {"1": {"screen_name": "a"}},
        },
        "timeline": {"instructions": [{"addEntries": {"entries": [entry]}}]},
    }
    assert [(post.post, post.source) for post in X.reply(json.dumps(reply)).slots] == [("7", "a")]


def test_an_x_request_asks_for_the_top_unless_it_has_a_cursor():
    url = "https://x.com/i/api/graphql/h/HomeLatestTimeline"
    assert X.request(url, json.dumps({"variables": {"count": 20}})).top is True
    assert X.request(url, json.dumps({"variables": {"cursor": "c"}})).top is False
    assert (X.request(url).feed, X.request(url).top) == ("following", None)


def test_tiktok_search_results_and_the_older_page_are_read():
    video = samples.tiktok_post(1, "ann")
    results = {"data": [{"type": 4, "user_list": []}, {"type": 1, "item": video}]}
    assert [post.source for post in TIKTOK.reply(json.dumps(results)).slots] == ["ann"]
    page = samples.script({"ItemModule": {"1": video | {"author": "bob", "createTime": str(samples.EPOCH)}}})
    assert [(post.source, post.published_at) for post in TIKTOK.page(page).slots] == [("bob", PUBLISHED)]


def test_instagram_suggestions_and_ads_take_a_position_and_suggested_people_take_none():
    nodes = [
        {"media": None, "explore_story": {"media": samples.instagram_post(1, "ann")}},
        {"media": None, "suggested_users": {"users": []}},
        {"media": None, "ad": {"items": [samples.instagram_post(2, "shop")]}},
    ]
    slots = INSTAGRAM.reply(json.dumps(samples.instagram_feed(nodes))).slots
    assert [(post.source, post.sponsored) for post in slots] == [("ann", False), ("shop", True)]


def test_hidden_instagram_likes_are_unknown_and_a_rounded_pk_is_not_used():
    media = samples.instagram_post(1, "ann") | {
        "like_and_view_counts_disabled": True,
        "pk": 2013296053422459000,
    }
    assert (INSTAGRAM.post(media).likes, INSTAGRAM.post(media).post) == (None, post_id(1))


def test_facebook_edges_are_ordered_by_their_index_not_by_their_arrival():
    first, second, third = samples.facebook_documents(
        [samples.facebook_post(n, f"page{n}") for n in range(3)]
    )
    third["data"]["category"] = "SPONSORED"
    unit = {"path": ["viewer", "news_feed", "edges", 3], "data": {"node": {"__typename": "ShowcaseFeedUnit"}}}
    slots = FACEBOOK.reply("\n".join(map(json.dumps, [first, third, unit, second]))).slots
    assert [(post.source, post.sponsored) for post in slots] == [
        ("page0", False),
        ("page1", False),
        ("page2", True),
    ]


def test_a_facebook_share_keeps_who_wrote_it_and_who_shared_it():
    original = {"post_id": "5", "actors": [{"id": "1", "name": "ann"}], "creation_time": samples.EPOCH - 60}
    post = FACEBOOK.post(samples.facebook_post(2, "bob", attached_story=original))
    assert (post.post, post.source, post.shared_by, post.shared_at) == ("5", "ann", "bob", PUBLISHED)
    assert (PUBLISHED - post.published_at).seconds == 60


def test_x_reads_a_post_whose_legacy_fields_stand_at_the_top():
    def flat(post):
        return post | post["legacy"] | {"legacy": None}

    original, share = samples.x_post(1, "bo"), samples.x_post(2, "ann")
    nested = share | {"legacy": share["legacy"] | {"retweeted_status_result": {"result": original}}}
    read = SITES["x"].post(flat(share) | {"retweeted_status_result": {"result": flat(original)}})
    assert read == SITES["x"].post(nested)
    assert (read.source, read.shared_by, read.published_at) == ("bo", "ann", samples.PUBLISHED)
    assert isinstance(SITES["x"].post(share | {"legacy": None}), Unreadable)
