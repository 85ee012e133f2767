"""Made-up posts, replies and pages in each platform's layout. Each carries a secret that must not leak."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlencode

SECRET = "s3cr3t"
SIGNED = f"https://cdn.example/a.jpg?x-expires=1&x-signature={SECRET}"
PUBLISHED = datetime(2026, 1, 19, 17, 2, 39, tzinfo=UTC)
EPOCH = int(PUBLISHED.timestamp())


def post_id(number):
    return str(2013296053422459000 + number)


def x_post(number, author, ad=False, text="Hello", **legacy):
    user = {"rest_id": f"id-{author}", "core": {"screen_name": author}, "avatar": {"image_url": SIGNED}}
    counts = {"favorite_count": 3, "reply_count": 2, "retweet_count": 1}
    return {
        "__typename": "Tweet",
        "rest_id": post_id(number),
        "core": {"user_results": {"result": user}},
        "legacy": {"created_at": "Mon Jan 19 17:02:39 +0000 2026", "full_text": text, **counts, **legacy},
        "promoted": ad,
    }


def x_item(post):
    raw = {key: value for key, value in post.items() if key != "promoted"}
    ad = {"promotedMetadata": {"impressionId": SECRET}} if post.get("promoted") else {}
    return {"itemContent": {"itemType": "TimelineTweet", "tweet_results": {"result": raw}, **ad}}


def x_timeline(contents):
    entries = [{"entryId": f"entry-{n}", "content": content} for n, content in enumerate(contents)]
    instructions = [{"type": "TimelineAddEntries", "entries": entries}]
    return json.dumps({"data": {"home": {"home_timeline_urt": {"instructions": instructions}}}})


def x_reply(posts):
    return x_timeline([*map(x_item, posts), {"cursorType": "Top", "value": "newer"}])


def x_request(cursor):
    variables = json.dumps({"count": 20} | ({"cursor": cursor} if cursor else {}))
    return f"/i/api/graphql/{SECRET}/HomeTimeline?{urlencode({'variables': variables})}", None


def tiktok_post(number, author, ad=False, text="Hello"):
    return {
        "id": post_id(number),
        "author": {"id": f"id-{author}", "uniqueId": author, "secUid": SECRET},
        "createTime": EPOCH,
        "desc": text,
        "stats": {"diggCount": 3, "commentCount": 2, "shareCount": 1},
        "video": {"playAddr": SIGNED},
    } | ({"isAd": True} if ad else {})


def tiktok_reply(posts):
    return json.dumps({"extra": {"now": EPOCH * 1000 + 60_000}, "itemList": posts})


def tiktok_page(posts):
    return script(
        {"__DEFAULT_SCOPE__": {"webapp.updated-items": posts}}, "__UNIVERSAL_DATA_FOR_REHYDRATION__"
    )


def tiktok_request(cursor):
    return f"/api/recommend/item_list/?count=12&msToken={SECRET}", None


def instagram_post(number, author, ad=False, text="Hello"):
    return {
        "id": f"{post_id(number)}_77",
        "pk": post_id(number),
        "code": f"Code{number}",
        "user": {"pk": f"id-{author}", "username": author, "profile_pic_url": SIGNED},
        "taken_at": EPOCH,
        "caption": {"text": text},
        "media_type": 1,
        "product_type": "ad" if ad else "feed",
        "like_count": 3,
        "comment_count": 2,
    }


def instagram_feed(nodes):
    return {
        "data": {"xdt_api__v1__feed__timeline__connection": {"edges": [{"node": node} for node in nodes]}}
    }


def instagram_reply(posts):
    return "for (;;);" + json.dumps(instagram_feed({"media": post} for post in posts))


def instagram_page(posts):
    return script({"require": [[{"__bbox": {"result": instagram_feed({"media": post} for post in posts)}}]]})


def instagram_request(cursor):
    return "/graphql/query", urlencode({"fb_dtsg": SECRET, "variables": json.dumps({"after": cursor})})


def facebook_post(number, author, ad=False, text="Hello", **content):
    summary = {"feedback": {"reaction_count": {"count": 3}, "share_count": {"count": 1}}}
    target = {
        "comet_ufi_summary_and_actions_renderer": summary,
        "comment_rendering_instance": {"comments": {"total_count": 2}},
    }
    comments = [{"comment": {"feedback": {"reaction_count": {"count": 99}}}}]
    context = {"interesting_top_level_comments": comments, "feedback_target_with_context": target}
    story = {
        "post_id": post_id(number),
        "wwwURL": f"https://www.facebook.com/{author}/posts/{post_id(number)}?__cft__[0]={SECRET}",
        "actors": [{"id": f"id-{author}", "name": author, "profile_picture": {"uri": SIGNED}}],
        "message": {"text": text},
        **content,
    }
    sections = {
        "content": {"story": story},
        "context_layout": {"story": {"comet_sections": {"metadata": [{"story": {"creation_time": EPOCH}}]}}},
        "feedback": {"story": {"story_ufi_container": {"story": {"feedback_context": context}}}},
    }
    return {
        "__typename": "Story",
        "comet_sections": sections,
        "th_dat_spo": {"token": SECRET} if ad else None,
    }


def facebook_documents(posts):
    first = {"data": {"viewer": {"news_feed": {"edges": [{"node": post} for post in posts[:1]]}}}}
    path = ["viewer", "news_feed", "edges"]
    return [first, *({"path": [*path, n], "data": {"node": post}} for n, post in enumerate(posts) if n)]


def facebook_reply(posts):
    return "\r\n".join(map(json.dumps, facebook_documents(posts)))


def facebook_page(posts):
    return "".join(script({"require": [{"__bbox": {"result": part}}]}) for part in facebook_documents(posts))


def facebook_request(cursor):
    form = {"fb_dtsg": SECRET, "fb_api_req_friendly_name": "CometNewsFeedPaginationQuery"}
    return "/api/graphql/", urlencode(form | {"variables": json.dumps({"cursor": cursor})})


def script(document, name="data"):
    text = json.dumps(document).replace("<", "\\u003c")
    return f'<script id="{name}" type="application/json">{text}</script>'


@dataclass(frozen=True)
class Sample:
    domain: str
    post: Callable  # (number, author, ad=False, text=...) -> the post's JSON
    reply: Callable  # (posts) -> body
    page: Callable | None  # (posts) -> HTML
    request: Callable  # (cursor) -> path and query, and the body of a POST


SAMPLES = {
    "x": Sample("x.com", x_post, x_reply, None, x_request),
    "tiktok": Sample("tiktok.com", tiktok_post, tiktok_reply, tiktok_page, tiktok_request),
    "instagram": Sample("instagram.com", instagram_post, instagram_reply, instagram_page, instagram_request),
    "facebook": Sample("facebook.com", facebook_post, facebook_reply, facebook_page, facebook_request),
}
