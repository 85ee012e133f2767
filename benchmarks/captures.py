"""Read a Zeeschuimer capture of X and a HAR file, beside plain `json` loops that extract the same fields."""

import json
import random
from datetime import datetime

from benchmarks.harness import Row, time_command, time_python, time_script

LINE_BYTES = 4_850  # near that of real captures, where most of a post is settings and media
POSTS_A_VISIT = 100


def rows(scratch):
    small = _write_capture(scratch / "small.ndjson", 1_000)
    tenth = _write_capture(scratch / "tenth.ndjson", 10**8 // LINE_BYTES)
    large = _write_capture(scratch / "large.ndjson", 10**9 // LINE_BYTES)
    har = _write_har(scratch / "session.har", 20_000)
    peer = "json.loads loop"

    def work(path, kind):
        return f"{path.stat().st_size / 1e6:,.0f} MB {kind}"

    name = "read a capture"
    yield Row(name, "Python", work(small, "NDJSON"), time_python(ours, small), peer, time_python(loop, small))
    ours_large, peer_large = time_python(ours, large, repeat=1), time_python(loop, large)
    growth = ours_large.seconds / time_python(ours, tenth).seconds
    yield Row(name, "Python", work(large, "NDJSON"), ours_large, peer, peer_large, growth=growth)
    yield Row(name, "Python", work(har, "HAR"), time_python(ours, har), peer, time_python(har_loop, har))
    yield Row(
        "feed audit",
        "command",
        work(large, "NDJSON"),
        time_command("feed", "audit", large, repeat=1),
        peer,
        time_script(loop, large),
        note="the peer only reads",
    )


def ours(path):
    from skewscope.feed_data.captures import read_capture

    return lambda: read_capture(path)


def loop(path):
    def read():
        with path.open("rb") as file:
            return [
                (
                    line["nav_index"],
                    line["timestamp_collected"],
                    line["data"]["promoted"],
                    *_fields(line["data"]),
                )
                for line in map(json.loads, file)
            ]

    return read


def har_loop(path):
    def read():
        found = []
        for entry in json.loads(path.read_bytes())["log"]["entries"]:
            if "HomeTimeline" in entry["request"]["url"]:
                timeline = json.loads(entry["response"]["content"]["text"])["data"]["home"][
                    "home_timeline_urt"
                ]
                for item in timeline["instructions"][0]["entries"]:
                    content = item["content"]["itemContent"]
                    ad = "promotedMetadata" in content
                    found.append((entry["startedDateTime"], ad, *_fields(content["tweet_results"]["result"])))
        return found

    return read


def _fields(post):
    legacy, handle = post["legacy"], post["core"]["user_results"]["result"]["core"]["screen_name"]
    return (
        post["rest_id"],
        handle,
        legacy["user_id_str"],
        datetime.strptime(legacy["created_at"], "%a %b %d %H:%M:%S %z %Y"),
        legacy["full_text"],
        f"https://x.com/{handle}/status/{post['rest_id']}",
        legacy["favorite_count"],
        legacy["reply_count"],
        legacy["retweet_count"],
    )


def _post(rng):
    author = int(rng.paretovariate(0.5)) % 300
    flags = {f"setting_number_{n}": rng.choice([True, False, n * 977]) for n in range(35)}
    sizes = {size: {"h": 1200, "w": 800, "resize": "fit"} for size in ("large", "medium", "small", "thumb")}
    faces = [{"x": n, "y": 2 * n, "w": 640, "h": 480} for n in range(8)]
    media = [{"url": f"https://media.example/{rng.getrandbits(400):x}", "sizes": sizes, "faces": faces}] * 2
    user = {"rest_id": str(10**8 + author), "core": {"screen_name": f"user{author}"}, "legacy": flags}
    legacy = {
        "created_at": f"Mon Jan 19 {rng.randrange(24):02}:{rng.randrange(60):02}:39 +0000 2026",
        "full_text": " ".join(rng.choices(["news", "élection", "today", "🦉", "the", "vote\n"], k=40)),
        "user_id_str": user["rest_id"],
        **{count: rng.randrange(10**4) for count in ("favorite_count", "reply_count", "retweet_count")},
        "entities": {"media": media},
        "extended_entities": {"media": media},
    }
    post = {"rest_id": "POST_ID", "core": {"user_results": {"result": user}}, "legacy": legacy}
    return post | flags | {"promoted": rng.random() < 0.1}


def _posts(count):
    """The JSON of `count` posts, each one of 1,000 bodies with an id of its own."""
    rng = random.Random(0)
    bodies = [json.dumps(_post(rng), ensure_ascii=False, separators=(",", ":")) for _ in range(1_000)]
    return (rng.choice(bodies).replace("POST_ID", str(2 * 10**18 + 7 * n)) for n in range(count))


def _write_capture(path, count):
    where = '"source_platform":"twitter.com","source_platform_url":"https://x.com/home"'
    with path.open("w", encoding="utf-8") as file:
        for n, post in enumerate(_posts(count)):
            visit = n // POSTS_A_VISIT
            when = f'"nav_index":"1:3:{visit}","timestamp_collected":{1769182968961 + visit * 3_600_000}'
            request = f'"source_url":"https://x.com/i/api/graphql/h/HomeTimeline?n={n // 25}"'
            file.write(f'{{{when},{where},{request},"data":{post},"id":{n}}}\n')
    return path


def _write_har(path, count):
    """Replies of 25 posts, each followed by the pictures that a browser would fetch."""
    posts, entries = list(_posts(count)), []
    headers = [{"name": f"header-{n}", "value": "v" * 40} for n in range(20)]

    def entry(url, text):
        response = {"status": 200, "headers": headers, "content": {"text": text}}
        request = {"method": "GET", "url": url, "headers": headers}
        return {"startedDateTime": "2026-01-20T09:00:00.000Z", "request": request, "response": response}

    for start in range(0, count, 25):
        items = ",".join(
            f'{{"content":{{"itemContent":{{"tweet_results":{{"result":{post}}}}}}}}}'
            for post in posts[start : start + 25]
        )
        timeline = f'{{"instructions":[{{"type":"TimelineAddEntries","entries":[{items}]}}]}}'
        body = f'{{"data":{{"home":{{"home_timeline_urt":{timeline}}}}}}}'
        entries.append(entry("https://x.com/i/api/graphql/h/HomeTimeline", body))
        entries += [entry("https://media.example/picture", "A" * 20_000)] * 5
    path.write_text(json.dumps({"log": {"entries": entries}}, ensure_ascii=False), encoding="utf-8")
    return path
