"""What a person waits for in the browser: the reader, an audit of dropped files, and a large saved report."""

import shutil
import time

import httpx

from benchmarks.harness import RUNS, Row, Timing

READER, STORED = "garden0.example", 100_000


def rows(scratch):
    import skewscope
    from tests.web.studies import served, town_study

    posts = iter(town_study(scratch / "town.study", STORED, people=40, minutes_apart=15)["post"].reverse())
    table = skewscope.feed.simulate(days=28).impressions
    content = table.write_csv()
    with (
        served(scratch / "town.study", "--reader", READER) as (address, _),
        httpx.Client(base_url=address, trust_env=False, follow_redirects=True, timeout=60) as client,
    ):

        def settled(reply):
            while "/jobs/" in reply.url.path:
                reply = client.get(reply.url)
            return reply.raise_for_status()

        def audit():
            understood = settled(client.post("/audit/files", files={"files": ("feed.csv", content)}))
            assert "/reports/" in settled(client.post(understood.url, data={"run": "audit"})).url.path

        def rate():
            settled(client.post("/rate", data={"post": next(posts), "rating": "yes"}))

        yield Row(
            "serve", "web", f"a rating and the next page, retrained; {STORED:,} posts stored", _best(rate)
        )
        yield Row(
            "serve", "web", "the audit of my filter, 5,000 posts", _best(lambda: settled(client.get("/bias")))
        )
        yield Row("serve", "web", f"from a dropped CSV of {table.height:,} rows to its report", _best(audit))
    yield _opening(scratch)


def _opening(scratch):
    from playwright.sync_api import sync_playwright

    import skewscope

    study = skewscope.feed.simulate(
        viewers=200, sources=500, days=3, snapshots_per_day=4, posts_per_day=3000, taste=1
    )
    path = skewscope.feed.audit(study.impressions, posts=study.posts).save(scratch / "large.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        ).new_page()
        timing = _best(lambda: page.goto(path.as_uri()))
    work = f"Chromium opens the report on 500 sources and 200 viewers, {path.stat().st_size / 1e6:.1f} MB"
    return Row("feed audit", "web", work, timing)


def _best(action):
    seconds = []
    for _ in range(RUNS):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return Timing(min(seconds))
