"""Collect from Bluesky's own servers, rate in the app, and see the next posts filtered."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

import skewscope
from skewscope import clock
from skewscope.study.settings import secret_variable, store_path
from tests.collect.fakes import study_file
from tests.relevance.simulated import town
from tests.servers.bluesky import PASSWORD, Bluesky, record
from tests.web.studies import served
from tests.web.test_reading import parsed, posts_in


def test_ratings_made_while_collecting_are_kept_and_filter_the_next_posts(
    client_of, page, tmp_path, monkeypatch
):
    network = Bluesky()
    anna, paper = network.account("anna"), network.account("paper")
    network.follow(anna, [paper])
    monkeypatch.setenv(secret_variable(anna.handle), PASSWORD)
    viewers = [{"name": "anna", "account": anna.handle}]
    study = study_file(tmp_path / "real.toml", server=network.server, viewers=viewers, sources=[paper.handle])
    start = datetime.now(UTC).replace(minute=1) - timedelta(hours=5)

    def publish(posts, at):
        monkeypatch.setattr(clock, "now", lambda: at)
        records = [
            record("feed.post", at - timedelta(minutes=2 + age), text=text)
            for age, text in enumerate(posts["text"])
        ]
        made = network.write(paper, records)
        network.write(anna, [record("feed.like", subject=made[0])])
        network.settle()
        return {
            post["uri"]: subject == "science" for post, subject in zip(made, posts["subject"], strict=True)
        }

    posts = town(70)[0]
    earlier = publish(posts.head(20), start)
    skewscope.collect(study)
    client = client_of(store_path(study))
    shown = parsed(client.get("/"))
    assert set(posts_in(shown)) == earlier.keys()
    assert f"Reading as {anna.handle}" in shown.text

    later = publish(posts.tail(50), start + timedelta(hours=2))
    with served(store_path(study)) as (address, _), ThreadPoolExecutor() as pool:
        page.goto(address)
        page.locator("#folded").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
        collecting = pool.submit(skewscope.collect, study)
        for post, relevant in earlier.items():
            card = page.locator("article", has=page.locator(f"[value='{post}']"))
            with page.expect_response("**/rate*") as saved:
                card.get_by_role(
                    "button", name="Relevant" if relevant else "Not relevant", exact=True
                ).click()
            assert saved.value.ok
            assert page.request.get(address + "study").ok
        collecting.result()
        page.goto(address + "study")
        expect(page.get_by_role("row", name="anna")).to_be_visible()
    assert {row["post"]: row["rating"] for row in client.get("/ratings.json").json()} == earlier
    shown = parsed(client.get("/"))
    assert set(posts_in(shown)) == later.keys()
    assert set(posts_in(shown, "#kept")) == {post for post, relevant in later.items() if relevant}
