"""Made-up exports in the platforms' layouts. Each holds the three views of `VIEWS`, a message and an address."""

import json
import zipfile
from datetime import UTC, datetime, timedelta

MESSAGE, ADDRESS = "MEETMEATNOON", "203.0.113.77"
VIEWS = [
    (datetime(2025, 1, 31, 21, 5, 7, tzinfo=UTC), "7301", "Café & Co", False),
    (datetime(2025, 1, 31, 21, 6, 0, tzinfo=UTC), "7302", "bbc", False),
    (datetime(2025, 7, 2, 8, 0, 0, tzinfo=UTC), "7303", "shop", True),
]
PRIVATE = json.dumps({"messages": [{"content": MESSAGE}], "ip": ADDRESS})
YOUTUBE = "Takeout/YouTube und YouTube Music/Verlauf"


def youtube_entry(time, video, channel, ad):
    return {
        "header": "YouTube",
        "title": f"Watched Video {video}",
        "titleUrl": f"https://www.youtube.com/watch?v={video}",
        "subtitles": [{"name": channel, "url": f"https://www.youtube.com/channel/UC{len(channel)}"}],
        "time": f"{time:%Y-%m-%dT%H:%M:%S}{'' if ad else '.000'}Z",
        "products": ["YouTube"],
    } | ({"details": [{"name": "Von Google Anzeigen"}]} if ad else {})


def youtube_json(views=VIEWS):
    search = {"header": "YouTube", "title": MESSAGE, "time": "2025-01-01T00:00:00Z"}
    search["titleUrl"] = f"https://www.youtube.com/results?search_query={MESSAGE}"
    return {
        f"{YOUTUBE}/Wiedergabeverlauf.json": json.dumps([*(youtube_entry(*view) for view in views), search]),
        f"{YOUTUBE}/Suchverlauf.json": json.dumps([search, youtube_entry(views[0][0], "9", "x", True)]),
        "Takeout/Access Log Activity/log.json": PRIVATE,
    }


def youtube_html(views=VIEWS, zone="EDT", hours=-4):
    cell = (
        '<div class="outer-cell mdl-cell"><div class="mdl-grid"><div class="header-cell">'
        '<p class="mdl-typography--title">YouTube<br></p></div><div class="content-cell mdl-typography--body-1">'
        'Watched\xa0<a href="https://www.youtube.com/watch?v={}">Video</a><br>'
        '<a href="https://www.youtube.com/channel/UC{}">{}</a><br>{:%b %d, %Y, %I:%M:%S\u202f%p} {}</div>'
        '<div class="content-cell mdl-typography--caption"><b>Products:</b><br>&emsp;YouTube<br>{}'
        "<b>Why is this here?</b><br>&emsp;This activity was saved to your Google Account.</div></div></div>"
    )
    mark = "<b>Details:</b><br>&emsp;From Google Ads<br>"
    cells = [
        cell.format(
            video, len(name), name.replace("&", "&amp;"), time + timedelta(hours=hours), zone, mark * ad
        )
        for time, video, name, ad in views
    ]
    page = f"<html><head><style>{' ' * 142_000}</style></head><body>{''.join(cells)}</body></html>"
    return {"Takeout/YouTube/history/watch-history.html": page, "Takeout/Mail/inbox.json": PRIVATE}


def tiktok_json(views=VIEWS, names=("Your Activity", "Watch History")):
    listed = [
        {"Date": f"{time:%Y-%m-%d %H:%M:%S}", "Link": f"https://www.tiktokv.com/share/video/{video}/"}
        for time, video, *_ in views
    ]
    activity = {"Login History": {"LoginHistoryList": [{"IP": ADDRESS}]}, names[1]: {"VideoList": listed}}
    posted = {"Posts": {"VideoList": listed[:1]}}
    document = {"Direct Message": json.loads(PRIVATE), "Post": posted, names[0]: activity}
    return {"user_data_tiktok.json": json.dumps(document, indent=2)}


def tiktok_doubled(views=VIEWS):
    (text,) = tiktok_json(views, ("Activity", "Video Browsing History")).values()
    return {"user_data.json": text * 2}


def tiktok_text(views=VIEWS):
    text = "".join(
        f"Date: {time:%Y-%m-%d %H:%M:%S} UTC\r\nLink: https://www.tiktokv.com/share/video/{video}/\r\n\r\n"
        for time, video, *_ in views
    )
    return {
        "TikTok/Your Activity/Watch History.txt": text,
        "TikTok/Your Activity/Vind-ik-leuks.txt": text.replace("730", "990"),
        "TikTok/Direct Messages/Direct Messages.txt": PRIVATE,
    }


def _meta(files):
    """Meta writes each byte of UTF-8 as a letter."""
    files = {name: json.dumps(document, ensure_ascii=False) for name, document in files.items()}
    escaped = {name: json.dumps(json.loads(text.encode().decode("latin-1"))) for name, text in files.items()}
    return escaped | {"messages/inbox/friend/message_1.json": PRIVATE}


def instagram_2024(views=VIEWS):
    def listed(paid):
        return [
            {"string_map_data": {"Auteur": {"value": name}, "Tijd": {"timestamp": int(time.timestamp())}}}
            for time, _, name, ad in views
            if ad == paid
        ]

    return _meta(
        {
            "ads_information/ads_and_topics/posts_viewed.json": {
                "impressions_history_posts_seen": listed(False)
            },
            "ads_information/ads_and_topics/videos_watched.json": {
                "impressions_history_videos_watched": listed(False)[:1]
            },
            "ads_information/ads_and_topics/ads_viewed.json": {"impressions_history_ads_seen": listed(True)},
        }
    )


def instagram_2026(views=VIEWS):
    def record(time, post, name):
        owner = [{"label": "URL", "value": "https://example.org"}, {"label": "Username", "value": name}]
        fields = [
            {"label": "URL", "value": f"https://www.instagram.com/reel/{post}/"},
            {"label": "Caption"},
            {"title": "Hashtags", "dict": [{"dict": [{"label": "Name", "value": "cats"}]}]},
            {"title": "Owner", "dict": [{"dict": owner}]},
        ]
        return {"timestamp": int(time.timestamp()), "media": [], "label_values": fields}

    return _meta(
        {
            f"ads_information/ads_and_topics/{name}_viewed.json": [
                record(*view[:3]) for view in views if view[3] == paid
            ]
            for name, paid in (("posts", False), ("ads", True))
        }
    )


def facebook_2024(views=VIEWS):
    def entries(paid):
        return [
            {
                "timestamp": int(time.timestamp()),
                "data": {"name": "A post", "uri": f"https://www.facebook.com/{name}/posts/{post}"},
            }
            for time, post, name, ad in views
            if ad == paid
        ]

    market = [{"name": "Marketplace Searches", "entries": [{"data": {"name": MESSAGE}}]}]
    groups = [
        {"name": "Posts that have been shown to you in your Feed", "entries": entries(False)},
        {"name": "Marketplace Interactions", "children": market},
        {"name": "Ads", "entries": entries(True)},
    ]
    return _meta({"logged_information/interactions/recently_viewed.json": {"recently_viewed": groups}})


def facebook_2026(views=VIEWS):
    def fields(time, post, name):
        link = f"https://www.facebook.com/{name}/posts/{post}"
        return [
            {"label": "URL", "value": link, "href": link},
            {"label": "Zeit", "timestamp_value": int(time.timestamp())},
        ]

    shown = [{"dict": fields(*view[:3])} for view in views if not view[3]]
    return _meta(
        {
            "logged_information/interactions/content_that_has_been_shown_to_you_in_your_feed.json": {
                "label_values": [{"label": "Posts", "vec": shown}]
            },
            "logged_information/interactions/ads.json": [
                {"label_values": fields(*view[:3])} for view in views if view[3]
            ],
        }
    )


# Each export, with the columns that its layout lacks.
EXPORTS = {
    youtube_json: (),
    youtube_html: (),
    tiktok_json: ("source", "sponsored"),
    tiktok_doubled: ("source", "sponsored"),
    tiktok_text: ("source", "sponsored"),
    instagram_2024: ("post",),
    instagram_2026: (),
    facebook_2024: (),
    facebook_2026: (),
}


def zipped(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def unpacked(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder
