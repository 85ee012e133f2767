"""Against Bluesky's own servers. Posts are backdated, so that two weeks pass in half a minute."""

import json
import random
import signal
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import skewscope
from skewscope.collect.public import sample_public
from skewscope.http import Client
from skewscope.study.labelling import save_labels
from skewscope.study.loading import load
from skewscope.study.settings import secret_variable, store_path
from skewscope.study.store import open_store
from tests.collect.fakes import study_file
from tests.servers.bluesky import PASSWORD, Bluesky, expired, record


@pytest.fixture
def network():
    return Bluesky()


@pytest.fixture
def study(network, tmp_path, monkeypatch):
    def write(viewers, **settings):
        for viewer in viewers.values():
            monkeypatch.setenv(secret_variable(viewer.handle), PASSWORD)
        viewers = [{"name": name, "account": viewer.handle} for name, viewer in viewers.items()]
        return study_file(tmp_path / "real.toml", server=network.server, viewers=viewers, **settings)

    return write


def publish(network, sources, elsewhere, until, chance):
    """Half a day of posts, replies and reposts, two from each source."""
    made = {}
    for source in sources:
        first, second = (until - timedelta(seconds=chance.uniform(1, 43_000)) for _ in range(2))
        other = elsewhere.pop()
        extra = chance.choice(
            [
                record("feed.post", second, text="More"),
                record("feed.post", second, text="Well", reply={"root": other, "parent": other}),
                record("feed.repost", second, subject=other),
            ]
        )
        made[source] = network.write(source, [record("feed.post", first, text="News"), extra])[0]
    return made


def test_an_audit_names_the_boosted_and_the_buried_source_and_finds_following_clean(network, study, time):
    sources = [network.account(name) for name in ("boosted", "buried", "third", "fourth")]
    anna, stranger = network.account("anna"), network.account("stranger")
    network.follow(anna, sources)
    start = datetime.now(UTC).replace(hour=8, minute=0, second=0, microsecond=0) - timedelta(days=15)
    elsewhere = network.write(stranger, [record("feed.post", start - timedelta(days=9), text="Old")] * 130)
    chance = random.Random(0)
    for back in (3, 2, 1):
        made = publish(network, sources, elsewhere, start - timedelta(hours=12 * back), chance)
    network.write(sources[2], [record("actor.profile", pinnedPost=made[sources[2]])])
    path = study(
        {"anna": anna},
        sources=[source.handle for source in sources],
        feeds=["following", "skewed=" + network.skewed_feed(sources, boost=sources[0], bury=sources[1])],
        depth=10,
        schedule={"times": ["08:00", "20:00"]},
    )
    for slot in range(28):
        time.now = start + timedelta(hours=12 * slot)
        if slot % 2:
            network.delete(sources[3], made[sources[3]])
        made = publish(network, sources, elsewhere, time.now, chance)
        network.settle()
        assert skewscope.collect(path).warnings == []

    report = skewscope.feed.audit(path, top=[10])
    bias = report.tables["bias"]
    following = bias.filter(pl.col("viewer").str.contains("following"))
    found = bias.filter(pl.col("verdict").is_in(["boosted", "buried"]))
    assert following["bias"].to_list() == [0] * 4
    assert dict(found.select("source", "verdict").rows()) == {
        sources[0].handle: "boosted",
        sources[1].handle: "buried",
    }
    assert all(any(source.handle in finding.text for finding in report.findings) for source in sources[:2])
    assert not skewscope.study.status(path).failed


def test_accounts_are_prepared_once_and_reactions_are_collected(network, study):
    left, right, fan = (network.account(name) for name in ("left", "right", "fan"))
    viewers = {name: network.account(name) for name in ("anna", "bo")}
    posts = [network.post(left, f"Left {n}") for n in range(3)]
    network.post(right, "Right")
    network.write(fan, [record("feed.repost", subject=posts[0])])
    network.post(fan, "Yes", reply={"root": posts[0], "parent": posts[0]})
    network.settle()
    path = study(
        viewers,
        sources=[{"name": left.handle, "label": "left"}, {"name": right.handle, "label": "right"}],
        treatments=[{"name": "left", "like": "left"}, "control"],
    )
    assert "4 follows and 3 likes" in skewscope.collect.prepare(path, yes=True).summary[0]
    network.settle()
    with open_store(store_path(path)) as db:
        db.execute("DELETE FROM actions")  # as after a kill: only the platform knows what was done
    assert "nothing to do" in skewscope.collect.prepare(path, yes=True).summary[0]
    labels = {label: viewers[name] for name, label in load(path).viewers.rows()}
    assert {like["subject"]["uri"] for like in network.records(labels["left"], "feed.like")} == {
        p["uri"] for p in posts
    }
    assert network.records(labels["control"], "feed.like") == []
    assert len(network.records(labels["control"], "graph.follow")) == 2

    assert skewscope.collect(path, now=True).warnings == []
    with open_store(store_path(path)) as db:
        found = set(db.execute("SELECT actor, kind FROM interactions WHERE post = ?", (posts[0]["uri"],)))
    assert found == {(labels["left"].handle, "like"), (fan.handle, "share"), (fan.handle, "comment")}


def test_a_wrong_password_and_an_unknown_source_are_named(network, study, monkeypatch):
    anna, bo = network.account("anna"), network.account("bo")
    network.post(bo, "Mine")
    network.settle()
    path = study({"anna": anna, "bo": bo}, sources=["nobody-at-all.test"])
    monkeypatch.setenv(secret_variable(anna.handle), "wrong")
    report = skewscope.collect(path, now=True)
    assert report.tables["snapshots"]["status"].to_list() == ["failed", "ok"]
    assert "Invalid identifier or password" in report.tables["snapshots"]["cause"][0]
    assert "Profile not found" in report.tables["lists"]["cause"][0]


def test_a_public_feed_is_sampled_without_an_account(network):
    loud, quiet = network.account("loud"), network.account("quiet")
    network.write(loud, [record("feed.post", text="Again")] * 3)
    network.post(quiet, "Once")
    key = network.skewed_feed([loud, quiet], boost=loud, bury=loud).rpartition("/")[2]
    link = f"https://bsky.app/profile/{loud.handle}/feed/{key}"
    rows, warnings = sample_public(link, server=network.addresses["appview"])
    assert (rows["source"].to_list(), warnings) == ([quiet.handle, *[loud.handle] * 3], [])


KILLED_IN_A_REFRESH = """
import os, signal, sys, skewscope
from datetime import datetime
from skewscope.platforms import bluesky
bluesky._keep = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
skewscope.clock.now = lambda: datetime.fromisoformat(sys.argv[2])
skewscope.collect(sys.argv[1])
"""


def test_300_rounds_use_one_login_through_expired_tokens_and_a_kill(
    network, study, time, tmp_path, monkeypatch
):
    anna = network.account("anna")
    network.post(anna, "Mine")
    network.settle()
    path = study({"anna": anna}, depth=1, interactions=False, schedule={"every": "5m"})
    answers = Counter()

    def counted(client, method, url, options, real=Client._exchange):
        response, body = real(client, method, url, options)
        answers[url.rpartition(".")[2], response.status_code] += 1
        return response, body

    monkeypatch.setattr(Client, "_exchange", counted)
    for number in range(300):  # each call starts afresh from the files, as under cron
        if number and number % 100 == 0:
            (file,) = (tmp_path / "home").rglob("session.json")
            session = json.loads(file.read_text())
            file.write_text(json.dumps(session | {"accessJwt": expired(session["accessJwt"])}))
        if (
            number == 200
        ):  # the server has rotated the refresh token, and the collector dies before keeping it
            killed = subprocess.run(
                [sys.executable, "-c", KILLED_IN_A_REFRESH, path, str(time.now)], check=False
            )
            assert killed.returncode == -signal.SIGKILL
        skewscope.collect(path)
        time.advance(minutes=5)
    assert answers == {
        ("createSession", 200): 1,
        ("refreshSession", 200): 2,
        ("getTimeline", 400): 2,
        ("getTimeline", 200): 300,
    }
    assert load(path).snapshots["status"].to_list() == ["ok"] * 300


def test_a_feed_that_favours_a_topic_is_compared_with_following_from_collect_to_the_ratio(network, study):
    """Following has 2 or 3 posts on cats in its top 10, by the source followed. The custom feed has all 8."""
    viewers = {name: network.account(name) for name in ("anna", "bruno", "carla", "dario", "elena", "fabio")}
    sources, now = [network.account(name) for name in ("first", "second")], datetime.now(UTC)
    for source, cats in zip(sources, ([3, 8, 11, 12], [1, 5, 6, 13]), strict=True):
        posts = [
            record("feed.post", now - timedelta(minutes=n), text="On cats" if n in cats else "News")
            for n in range(1, 15)
        ]
        network.write(source, posts)
    for number, viewer in enumerate(viewers.values()):
        network.follow(viewer, [sources[number % 2]])
    network.settle()
    path = study(
        viewers,
        feeds=["following", "cats=" + network.feed(sources, word="cats")],
        depth=10,
        interactions=False,
    )
    assert skewscope.collect(path, now=True).warnings == []

    labels = load(path).impressions.select("post", cats=pl.col("text").str.contains("cats")).unique()
    save_labels(
        path, labels.select("post", topic=pl.when("cats").then(pl.lit("cats")).otherwise(pl.lit("other")))
    )
    report = skewscope.feed.compare(path, groups=["cats", "following"], of="topic=cats", top=10)
    (row,) = report.tables["differences"].to_dicts()
    assert (row["share_a"], row["share_b"], row["ratio"]) == pytest.approx((0.8, 0.25, 3.2))
    assert 1 < row["ratio_low"] < 3.2 < row["ratio_high"]
    assert report.findings
