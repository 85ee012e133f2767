"""Read a Zeeschuimer capture of X, beside polars extracting the same fields."""

import json
import random

from benchmarks.harness import Row, time_python

LINE_BYTES = 4_850  # near that of real captures, where most of a post is settings and media
POSTS_A_VISIT = 100


def rows(scratch):
    capture = _write_capture(scratch / "capture.ndjson", 3 * 10**8 // LINE_BYTES)
    work = f"{capture.stat().st_size / 1e6:,.0f} MB of Zeeschuimer's NDJSON"
    theirs, note = time_python(peer, capture), "the peer follows no repost, and stops at a damaged line"
    yield Row(
        "read a capture",
        "Python",
        work,
        time_python(ours, capture),
        "polars with a schema",
        theirs,
        note=note,
    )


def ours(path):
    from skewscope.feed_data.captures import read_capture

    return lambda: read_capture(path)


def peer(path):
    import polars as pl

    user = pl.Struct({"result": pl.Struct({"core": pl.Struct({"screen_name": pl.String})})})
    legacy = dict.fromkeys(("user_id_str", "created_at", "full_text"), pl.String)
    legacy |= dict.fromkeys(("favorite_count", "reply_count", "retweet_count"), pl.Int64)
    post = {
        "rest_id": pl.String,
        "promoted": pl.Boolean,
        "core": pl.Struct({"user_results": user}),
        "legacy": pl.Struct(legacy),
    }
    schema = {"nav_index": pl.String, "timestamp_collected": pl.Int64, "data": pl.Struct(post)}
    published = pl.col("created_at").str.to_datetime("%a %b %d %H:%M:%S %z %Y")
    return lambda: pl.read_ndjson(path, schema=schema).unnest("data").unnest("legacy").with_columns(published)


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
