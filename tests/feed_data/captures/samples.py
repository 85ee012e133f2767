"""One small made-up file in each capture format. Each shows ann, shop and bob, in that order."""

import csv
import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tests.platforms.samples import EPOCH, SAMPLES, SECRET, SIGNED, post_id

AUTHORS = ("ann", "shop", "bob")
SAVED = "2026-01-20T08:00:00.000Z"
UNKNOWN = {"novel": SECRET}


def posts(name, odd=False):
    made = [SAMPLES[name].post(n, author, ad=author == "shop") for n, author in enumerate(AUTHORS, start=1)]
    return [made[0], UNKNOWN, made[2]] if odd else made


def envelope(name, post, row, *, seconds=0, visit="1:7:0", page="/", request=None):
    host = f"https://www.{SAMPLES[name].domain}"
    return {
        "nav_index": visit,
        "timestamp_collected": (EPOCH + 3600 + seconds) * 1000,
        "source_platform": "twitter.com" if name == "x" else SAMPLES[name].domain,
        "source_platform_url": f"{host}{page}?token={SECRET}",
        "source_url": host + (request or SAMPLES[name].request("more")[0].partition("?")[0]),
        "data": post,
        "id": row,
    }


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def zeeschuimer(name, odd=False):
    return lines(envelope(name, post, row) for row, post in enumerate(posts(name, odd), start=78))


def entry(name, body, *, cursor=None, second=0, status=200, page=False, **content):
    path, form = ("/", None) if page else SAMPLES[name].request(cursor)
    cookie = {"headers": [{"name": "cookie", "value": SECRET}], "cookies": [{"name": "id", "value": SECRET}]}
    request = {"method": "POST" if form else "GET", "url": f"https://www.{SAMPLES[name].domain}{path}"}
    content = {"mimeType": "text/html" if page else "application/json", "text": body} | content
    return {
        "startedDateTime": f"2026-01-20T09:00:{second:02}.000+01:00",
        "request": request | cookie | ({"postData": {"text": form}} if form else {}),
        "response": {"status": status, "content": content} | cookie,
    }


def archive(entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}})


def har(name, odd=False):
    reply, made = SAMPLES[name].reply, posts(name, odd)
    return archive(
        [
            entry(name, "<html></html>", page=True),
            entry(name, reply(made[:2])),
            entry(name, reply(made[2:]), cursor="more", second=5),
        ]
    )


def four_cat(odd=False):
    rows = (envelope("x", post, row) for row, post in enumerate(posts("x", odd)))
    return lines(row.pop("data") | {"__import_meta": row} for row in rows)


def captured(domain, make, odd=False):
    """A platform that is read only from Zeeschuimer."""
    where = {
        "source_platform": domain,
        "source_platform_url": f"https://{domain}/",
        "source_url": f"https://{domain}/api",
    }
    return lines(envelope("x", post, row) | where for row, post in enumerate(records(make, odd)))


def threads_post(n, author):
    post = {"id": f"{post_id(n)}_7", "code": "C1", "taken_at": EPOCH, "user": {"username": author}}
    return post | {"caption": {"text": SIGNED}, "text_post_app_info": {"repost_count": 2}}


def truth_post(n, author):
    post = {"id": post_id(n), "created_at": "2026-01-19T17:02:39.000Z", "account": {"acct": author}}
    shared = {
        "id": "9",
        "created_at": SAVED,
        "account": {"acct": "carl"},
        "reblog": post | {"content": "<p>Hi</p>"},
    }
    return shared if n == 3 else post | {"content": SIGNED}


def gab_post(n, author):
    return {
        "i": post_id(n),
        "ca": "2026-01-19T17:02:39.000Z",
        "c": SIGNED,
        "author_info": {"i": n, "un": author},
    }


def zeeschuimer_row(n, author):
    return {
        "collected_from_url": SIGNED,
        "id": post_id(n),
        "thread_id": n,
        "unix_timestamp": EPOCH,
        "author": author,
    }


def reply(name, odd=False):
    return SAMPLES[name].reply(posts(name, odd))


def records(make, odd):
    return [UNKNOWN if odd and n == 2 else make(n, author) for n, author in enumerate(AUTHORS, start=1)]


def as_csv(make, odd=False):
    rows = records(make, odd)
    text = io.StringIO()
    writer = csv.DictWriter(text, [*rows[0], *UNKNOWN])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_json(make, odd=False, *, under=None):
    rows = records(make, odd)
    paging = {"next": f"https://graph.example/posts?access_token={SECRET}"}
    return json.dumps({under: rows, "paging": paging} if under else rows)


def fbtrex_row(n, author):
    return {
        "user": "a-b-c",
        "timeline": "d-e-f",
        "impressionOrder": n,
        "impressionTime": SAVED,
        "postId": post_id(n),
        "permaLink": f"/{author}/posts/{post_id(n)}?__xts__={SECRET}",
        "nature": "sponsored" if author == "shop" else "organic",
        "source": author,
        "sourceLink": f"https://www.facebook.com/{author}/?hc_ref={SECRET}",
        "texts": ["Hello", f"it's {SIGNED} "],
    }


def reducer_row(n, author):
    shown = {"profile": "Anna", "timelineId": "t", "impressionOrder": n, "impressionTime": SAVED}
    return shown | {"pageName": author, "postId": post_id(n), "permaLink": "/x", "visualizationDiff": 1}


def youtube_row(n, author):
    video = {"index": n, "videoId": post_id(n), "recommendedSource": author}
    return {"pseudo": "a-b", "metadataId": "m", "savingTime": SAVED} | video


def youtube_pages(odd=False):
    return json.dumps([{"savingTime": SAVED, "publicKey": SECRET, "selected": records(youtube_row, odd)}])


def crowdtangle_row(n, author):
    link = f"https://www.facebook.com/10{n}/posts/{post_id(n)}"
    return {"Page Name": author, "Post Created": "2026-01-19 12:02:39 EST", "URL": link, "Link": SIGNED}


def library_row(n, author):
    return {"id": post_id(n), "creation_time": "2026-01-19T17:02:39+00:00", "post_owner.name": author}


def nested_library_row(n, author):
    return {"id": post_id(n), "creation_time": "2026-01-19T17:02:39+00:00", "post_owner": {"name": author}}


def graph_row(n, author):
    post = {"id": f"10{n}_{post_id(n)}", "created_time": "2026-01-19T17:02:39+0000"}
    return post | {"from": {"name": author, "id": f"10{n}"}, "full_picture": SIGNED}


@dataclass(frozen=True)
class Format:
    name: str  # how `Capture.format` starts
    write: Callable  # (odd=False) -> text; with `odd`, the second post is in an unknown layout
    kind: str = "impressions"


FORMATS = {
    **{f"zeeschuimer_{name}.ndjson": Format("Zeeschuimer", partial(zeeschuimer, name)) for name in SAMPLES},
    **{f"{name}.har": Format("HAR", partial(har, name)) for name in SAMPLES},
    **{f"reply_{name}.json": Format("a reply", partial(reply, name)) for name in SAMPLES},
    "4cat.ndjson": Format("Zeeschuimer", four_cat),
    "threads.ndjson": Format("Zeeschuimer, Threads", partial(captured, "threads.net", threads_post)),
    "truth.ndjson": Format("Zeeschuimer, Truth Social", partial(captured, "truthsocial.com", truth_post)),
    "gab.ndjson": Format("Zeeschuimer, Gab", partial(captured, "gab.com", gab_post)),
    "zeeschuimer.csv": Format(
        "Zeeschuimer's CSV; export NDJSON to keep the order of a feed",
        partial(as_csv, zeeschuimer_row),
        "posts",
    ),
    "fbtrex.csv": Format("Tracking Exposed, Facebook", partial(as_csv, fbtrex_row)),
    "fbtrex.json": Format("Tracking Exposed, Facebook", partial(as_json, fbtrex_row)),
    "reducer.json": Format("Tracking Exposed, Facebook", partial(as_json, reducer_row, under="impressions")),
    "yttrex.csv": Format("Tracking Exposed, YouTube", partial(as_csv, youtube_row)),
    "yttrex.json": Format("Tracking Exposed, YouTube", youtube_pages),
    "crowdtangle.csv": Format("CrowdTangle", partial(as_csv, crowdtangle_row), "posts"),
    "library.csv": Format("Meta Content Library", partial(as_csv, library_row), "posts"),
    "library.json": Format(
        "Meta Content Library", partial(as_json, nested_library_row, under="data"), "posts"
    ),
    "graph.json": Format("Graph API", partial(as_json, graph_row, under="data"), "posts"),
}


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
