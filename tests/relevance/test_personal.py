import subprocess
import sys
from contextlib import closing

import polars as pl
import pytest

import skewscope
from skewscope.relevance import personal
from skewscope.relevance.personal import PersonalFeed
from skewscope.study.impressions import add_viewers
from skewscope.study.store import open_store, transaction
from tests.relevance.simulated import town
from tests.web.studies import town_study

COLLECTOR = """
import sys
from datetime import UTC, datetime
from pathlib import Path
from tests.relevance.simulated import town
from tests.web.studies import publish

for number in range(150):
    publish(Path(sys.argv[1]), post=f"new{number}", source="ann", published_at=datetime.now(UTC))
    print(number, flush=True)
"""


@pytest.fixture
def study(tmp_path):
    town_study(tmp_path / "town.study")
    return tmp_path / "town.study"


def opened(study, name="me"):
    return closing(PersonalFeed(study, name, seed=0))


def enrol(study, viewer, account):
    with open_store(study) as db, transaction(db):
        add_viewers(db, pl.DataFrame({"viewer": viewer, "account": account}))


def chances(ranking):
    return dict(ranking.posts.select("post", "chance").rows())


def test_looking_further_back_changes_no_score(study, monkeypatch):
    monkeypatch.setattr(personal, "NEWEST", 100)
    with opened(study, "garden0.example") as feed:
        feed.rate("p000003", True)
        whole = chances(feed.newest(300))
        for part in (chances(feed.newest(50)), chances(feed.newest(50, after=80))):
            assert part == pytest.approx({post: whole[post] for post in part}, abs=1e-5)


def test_a_rating_still_teaches_when_its_post_is_no_longer_among_the_newest(study, monkeypatch):
    monkeypatch.setattr(personal, "NEWEST", 100)
    with opened(study) as feed:
        posts = feed.newest(300).posts
        old = posts.filter(pl.col("age") > 200).sort("age").head(16)
        for post, text in old.select("post", "text").rows():
            feed.rate(post, "council" in text or "committee" in text or "motion" in text or "bill" in text)
        assert feed.newest(50).posts.head(5)["text"].str.contains("council|committee|motion|bill").all()


def test_rating_while_another_process_writes_loses_nothing(study):
    command = [sys.executable, "-c", COLLECTOR, study]
    with opened(study) as feed, subprocess.Popen(command, stdout=subprocess.PIPE) as collector:
        for line in collector.stdout:
            feed.rate(f"p{int(line):06}", True)
        assert collector.wait() == 0
        assert feed.ratings().height == 150
        assert feed.newest(1000).posts.height == 450


def test_the_owner_is_the_only_viewer_and_stays_so_when_more_come(study):
    with opened(study) as feed:
        feed.rate("p000001", True)
        enrol(study, "anna", "garden0.example")
        assert feed.reader().account == "garden0.example"
        feed.rate("p000002", True)
        enrol(study, "ben", "football0.example")
    for name, ratings in (("me", 2), ("anna", 2), ("garden0.example", 2), ("ben", 0)):
        with opened(study, name) as feed:
            assert feed.ratings().height == ratings


def test_posts_of_every_type_and_their_interactions_come_in_from_tables(tmp_path):
    posts, interactions = town(100)
    skewscope.study.init(study := tmp_path / "tables.study")
    skewscope.study.add(study, posts=posts, interactions=interactions)
    with opened(study, "garden0.example") as feed:
        ranked = feed.newest(100).posts
    columns = ["post", "type", "text", "link"]
    assert ranked.select(columns).sort("post").equals(posts.select(columns))
    assert (ranked.join(posts, on="post").filter("kept")["subject"] == "garden").mean() > 0.5


def test_forgetting_a_viewer_takes_their_ratings(study):
    enrol(study, "anna", "garden0.example")
    with opened(study, "anna") as feed:
        feed.rate("p000001", True)
    skewscope.study.forget(study, "anna")
    with open_store(study) as db:
        assert db.execute("SELECT count(*) FROM ratings").get == 0
