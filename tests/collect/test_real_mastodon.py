"""Against snac, a real server that speaks the Mastodon API."""

from datetime import UTC, datetime, timedelta
from time import monotonic, sleep

import polars as pl
import pytest

import skewscope
from skewscope.study.loading import load
from skewscope.study.settings import secret_variable, store_path
from skewscope.study.store import open_store
from tests.collect.fakes import study_file
from tests.servers.snac import Snac


def eventually(condition):
    """snac delivers through a queue, which it looks at every three seconds."""
    deadline = monotonic() + 60
    while not condition():
        assert monotonic() < deadline
        sleep(0.2)


def test_an_audit_names_what_a_list_buries_and_finds_home_clean(tmp_path, monkeypatch, time):
    snac = Snac()
    left, right, anna = (snac.account(name) for name in ("left", "right", "anna"))
    monkeypatch.setenv(secret_variable(anna.acct), anna.token)
    path = study_file(
        tmp_path / "real.toml",
        platform="mastodon",
        server=snac.server,
        feeds=["home", "list:Left"],
        schedule={"times": ["12:00"]},
        viewers=[{"name": "anna", "account": anna.acct}],
        sources=[{"name": left.acct, "label": "left"}, {"name": right.acct, "label": "right"}],
        treatments=[{"name": "left", "like": "left"}],
    )
    time.now = datetime.now(UTC).replace(hour=12, minute=0) - timedelta(days=8)
    assert "2 follows" in skewscope.collect.prepare(path, yes=True).summary[0]
    me, left_id = (snac.call(who, "GET", "accounts/verify_credentials")["id"] for who in (anna, left))
    eventually(lambda: len(snac.call(anna, "GET", f"accounts/{me}/following")) == 2)
    only_left = snac.call(anna, "POST", "lists", title="Left")["id"]
    snac.call(anna, "POST", f"lists/{only_left}/accounts", account_ids=[left_id])
    for day in range(1, 7):
        time.advance(days=1)
        for minutes, source in enumerate([left, right] * 4, 1):
            # A post that is scheduled for the past goes out at once, backdated.
            at = (time.now - timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")
            snac.call(source, "POST", "statuses", status="News", scheduled_at=at)
        eventually(lambda day=day: len(snac.call(anna, "GET", "timelines/home?limit=50")) == 8 * day)
        if day == 2:
            assert "0 follows and 8 likes" in skewscope.collect.prepare(path, yes=True).summary[0]
            assert "nothing to do" in skewscope.collect.prepare(path, yes=True).summary[0]
        assert skewscope.collect(path).warnings == []

    seen = load(path).impressions.group_by("feed").agg(pl.col("post").n_unique(), pl.max("position"))
    assert seen.filter(feed="home").row(0) == ("home", 48, 48)  # more than one page
    bias = skewscope.feed.audit(path, top=[8]).tables["bias"]
    assert bias.filter(pl.col("viewer").str.contains("home"))["bias"].to_list() == pytest.approx([0, 0])
    found = bias.filter(pl.col("verdict").is_in(["boosted", "buried"]))
    assert ("anna (list:Left)", right.acct, "buried") in found.select("viewer", "source", "verdict").rows()
    assert set(found["viewer"]) == {"anna (list:Left)"}
    with open_store(store_path(path)) as db:
        assert db.execute("SELECT actor, kind, count(*) FROM interactions GROUP BY 1, 2").get == (
            anna.acct,
            "like",
            8,
        )
