import threading
from datetime import UTC, datetime, timedelta

import pytest

import skewscope
from skewscope.collect import api
from skewscope.platforms import bluesky as parser
from skewscope.platforms.post import NO_ID
from skewscope.study.loading import load
from skewscope.study.settings import store_path
from skewscope.study.store import open_store
from tests.collect.fakes import NOON, PASSWORD, Answer, actor, entry, in_turn, page


def statuses(study):
    rows = load(study).snapshots.sort("seen_at", "viewer")
    return [
        (viewer, at.strftime("%H:%M"), status)
        for viewer, at, status in rows["viewer", "seen_at", "status"].rows()
    ]


def test_a_slot_is_taken_once(bluesky, live, time):
    study = live(sources=["news.test"])
    skewscope.collect(study)
    asked = len(bluesky.requests)
    time.advance(minutes=5)
    assert "Nothing is due" in skewscope.collect(study).summary[0]
    assert (statuses(study), len(bluesky.requests)) == ([("anna", "12:00", "ok")], asked)


def test_a_missed_slot_is_recorded_and_never_filled_in(bluesky, live, time):
    skewscope.collect(study := live())
    time.advance(hours=2, minutes=20)
    assert "2 snapshots fell due" in skewscope.collect(study).warnings[0]
    time.now = NOON + timedelta(hours=2, minutes=1)  # the clock is put back into the missed slot
    skewscope.collect(study)
    time.advance(hours=1)
    skewscope.collect(study)
    assert [row[1:] for row in statuses(study)] == [
        ("12:00", "ok"),
        ("13:00", "missed"),
        ("14:00", "missed"),
        ("15:01", "ok"),
    ]
    assert load(study).impressions["snapshot"].n_unique() == 2


def test_slots_keep_their_local_time_when_the_clocks_change(bluesky, live, time):
    study = live(schedule={"timezone": "Europe/Rome", "times": ["09:00"]})
    for day in (28, 29):
        for hour in (7, 8):
            time.now = datetime(2026, 3, day, hour, tzinfo=UTC)
            skewscope.collect(study)
    assert statuses(study) == [("anna", "08:00", "ok"), ("anna", "07:00", "ok")]


def test_now_takes_a_snapshot_outside_the_schedule(bluesky, live, time, cli):
    time.advance(minutes=30)
    outcome = cli("collect", study := live(), "--now")
    assert (outcome.status, statuses(study)) == (0, [("anna", "12:30", "ok")])


def test_one_viewers_failure_costs_no_other_a_snapshot(bluesky, live, monkeypatch, cli):
    study = live(["anna", "broken", "crash", "lost", "wrong"], sources=["news.test"])
    monkeypatch.delenv("SKEWSCOPE_SECRET_LOST_TEST")
    monkeypatch.setenv("SKEWSCOPE_SECRET_WRONG_TEST", "guess")
    answers = {"jwt-broken.test": Answer("", 500), "jwt-crash.test": {"feed": ["crash"]}}
    bluesky.routes["getTimeline"] = lambda request: answers.get(request.token, page([1, 2]))
    monkeypatch.setattr(
        parser, "_item", lambda item, real=parser._item: 1 / 0 if item == "crash" else real(item)
    )

    outcome = cli("collect", study, "--json")
    causes = {row["viewer"]: row["cause"] for row in outcome.json["tables"]["snapshots"]}
    assert outcome.status == 1
    assert [row[2] for row in statuses(study)] == ["ok", "failed", "failed", "failed", "failed"]
    assert "SKEWSCOPE_SECRET_LOST_TEST" in causes["lost"]
    assert "renew the password" in causes["wrong"]
    assert set(load(study).impressions["viewer"]) == {"anna"}


def test_a_failed_login_leaves_the_viewers_handle_as_the_platform_gave_it(bluesky, live, time):
    study = live([{"name": "anna", "account": "anna@mail.example"}])
    for session in (actor("anna.test") | {"accessJwt": "jwt"}, Answer("", 401)):
        bluesky.routes["createSession"] = session
        skewscope.collect(study)
        time.advance(hours=1)
    with open_store(store_path(study)) as db:
        assert db.execute("SELECT account FROM viewers").get == "anna.test"


def test_viewers_are_asked_at_the_same_moment(bluesky, live):
    everyone = threading.Barrier(20, timeout=20)
    bluesky.routes["getTimeline"] = lambda request: (everyone.wait(), page([1]))[1]
    skewscope.collect(study := live([f"v{n}" for n in range(20)]))
    assert {row[2] for row in statuses(study)} == {"ok"}


def test_two_collectors_do_not_double_up(bluesky, live):
    study, second = live(), []
    bluesky.routes["getTimeline"] = lambda request: (second.append(skewscope.collect(study)), page([1]))[1]
    skewscope.collect(study)
    assert second[0].summary == ["Another collector is at work on this study."]
    assert (len(bluesky.asked("getTimeline")), len(statuses(study))) == (1, 1)


def test_no_secret_reaches_the_study_or_the_report(bluesky, live):
    bluesky.routes["getAuthorFeed"] = lambda request: Answer({"error": f"Bad token {request.token}"}, 400)
    report = skewscope.collect(study := live(sources=["news.test"]))
    kept = store_path(study).read_bytes() + report.json().encode()
    assert b"Bad token" in kept
    assert PASSWORD.encode() not in kept
    assert b"jwt-" not in kept


def test_a_secret_can_come_from_the_keyring(bluesky, live, monkeypatch, cli):
    study = live()
    monkeypatch.delenv("SKEWSCOPE_SECRET_ANNA_TEST")
    monkeypatch.setattr("skewscope.collect.credentials.getpass", lambda prompt: "mistyped")
    assert "Invalid identifier or password" in cli("study", "login", study, "anna").err
    monkeypatch.setattr("skewscope.collect.credentials.getpass", lambda prompt: PASSWORD)
    assert cli("study", "login", study, "anna").status == 0
    assert not skewscope.collect(study).failed


@pytest.mark.parametrize("followers", [["bo"], []])
def test_a_source_that_a_viewer_does_not_follow_is_not_found_buried(bluesky, live, time, tmp_path, followers):
    def todays(handle):
        ages = (2 * n + (handle == "other.test") for n in range(5))
        return {
            "feed": [entry(100 * time.now.day + n, handle, time.now - timedelta(minutes=n)) for n in ages]
        }

    def follows(request):
        names = (
            ["news", "other"] if request.query["actor"].removeprefix("did:plc:") in followers else ["news"]
        )
        return {"follows": [actor(f"{name}.test") for name in names]}

    bluesky.routes |= {
        "getAuthorFeed": lambda request: todays(request.query["actor"].removeprefix("did:plc:") + ".test"),
        "getFollows": follows,
        "getTimeline": lambda request: todays("news.test"),
    }
    study = live(["anna", "bo"], sources=["news.test", "other.test"], schedule={"times": ["12:00"]})
    for _ in range(10):
        assert "anna does not follow other.test" in skewscope.collect(study).warnings[0]
        time.advance(days=1)
    bias = skewscope.feed.audit(study, top=[5]).tables["bias"]
    assert bias.filter(verdict="buried")["viewer"].to_list() == followers
    assert "other.test" in load(study).problems["cause"][0]
    skewscope.study.export(study, tmp_path / "out", format="csv")
    assert sorted(skewscope.feed.audit(tmp_path / "out", top=[5]).tables["bias"]["bias"]) == sorted(
        bias["bias"]
    )


def test_one_trial_before_the_accounts_were_prepared_takes_no_source_out(bluesky, live, time):
    bluesky.routes["getFollows"] = in_turn({"follows": []}, bluesky.routes["getFollows"])
    study = live(sources=["news.test"])
    for _ in range(21):
        skewscope.collect(study)
        time.advance(hours=1)
    assert "viewer" not in load(study).sources.columns


def test_a_mended_parser_is_replayed_over_the_kept_replies(bluesky, live, monkeypatch, time):
    study, real = live(), parser._item
    for broken in (lambda item: NO_ID, lambda item: NO_ID if item["post"]["cid"] == "cid2" else real(item)):
        monkeypatch.setattr(parser, "_item", broken)
        skewscope.collect(study)
        time.advance(hours=1)
    assert [row[2] for row in statuses(study)] == ["failed", "partial"]

    monkeypatch.setattr(parser, "_item", real)
    assert "2 gained posts" in skewscope.collect.reparse(study).summary[0]
    assert [row[2] for row in statuses(study)] == ["ok", "ok"]
    assert load(study).impressions["position"].to_list() == [1, 2, 3, 4, 5] * 2

    monkeypatch.setattr(parser, "_item", lambda item: NO_ID)
    assert "would have lost posts" in skewscope.collect.reparse(study).warnings[0]
    assert load(study).impressions.height == 10


def test_who_liked_replied_and_reposted_is_asked_for_once(bluesky, live, time):
    popular = entry(1, likeCount=2, replyCount=1, repostCount=1, viewer={"like": "at://like"})
    reply = {"post": {"author": actor("dan.test"), "indexedAt": NOON.isoformat()}}
    bluesky.routes |= {
        "getTimeline": {"feed": [popular]},
        "getLikes": {
            "likes": [
                {"actor": actor(name), "indexedAt": NOON.isoformat()} for name in ("anna.test", "bo.test")
            ]
        },
        "getRepostedBy": {"repostedBy": [actor("cy.test")]},
        "getPostThread": {"thread": {"replies": [reply, {"notFound": True}]}},
    }
    study = live()
    for _ in range(2):
        skewscope.collect(study)
        time.advance(hours=1)
    with open_store(store_path(study)) as db:
        found = sorted(db.execute("SELECT actor, kind FROM interactions"))
    assert found == [
        ("anna.test", "like"),
        ("bo.test", "like"),
        ("cy.test", "share"),
        ("dan.test", "comment"),
    ]
    assert len(bluesky.asked("getLikes")) == 1


def test_interactions_can_be_left_out(bluesky, live):
    bluesky.routes["getTimeline"] = {"feed": [entry(1, likeCount=2, viewer={"like": "at://like"})]}
    skewscope.collect(study := live(interactions=False))
    with open_store(store_path(study)) as db:
        assert (db.execute("SELECT count(*) FROM interactions").get, bluesky.asked("getLikes")) == (0, [])


def test_a_forgotten_viewer_leaves_no_trace_and_is_not_collected_again(bluesky, live, time):
    private = {"feed": [entry(7, "annas-friend.test", viewer={"like": "at://like"})]}
    bluesky.routes["getTimeline"] = lambda request: private if "anna" in request.token else page([1])
    skewscope.collect(study := live(["anna", "bo"]))
    assert "1 raw reply" in skewscope.study.forget(study, "anna").summary[0]
    time.advance(hours=1)
    assert "forgotten viewer" in skewscope.collect(study).warnings[0]
    assert [row[0] for row in statuses(study)] == ["bo", "bo"]
    assert b"anna" not in store_path(study).read_bytes()
    with open_store(store_path(study)) as db:
        assert db.execute("SELECT count(*) FROM replies").get == 2


def test_watching_takes_every_slot_until_the_schedule_ends(bluesky, live, time, monkeypatch):
    monkeypatch.setattr(api, "NAP_SECONDS", 1000)
    monkeypatch.setattr(api, "sleep", lambda seconds: time.advance(seconds=seconds))
    study = live(schedule={"times": ["12:00", "12:10", "15:00"], "end": "2026-03-10"})
    assert "has ended" in skewscope.collect(study, watch=True).summary[-1]
    assert [row[1:] for row in statuses(study)] == [("12:00", "ok"), ("12:10", "ok"), ("15:00", "ok")]


def test_watching_outlives_a_slip_in_the_study_file(bluesky, live, time, monkeypatch, capsys):
    study = live(schedule={"times": ["12:00", "13:00"], "end": "2026-03-10"})
    good = study.read_text()

    def sleep(seconds):
        time.advance(seconds=seconds)
        study.write_text(good if time.now.minute != 20 else "depth = ")

    monkeypatch.setattr(api, "NAP_SECONDS", 600)
    monkeypatch.setattr(api, "sleep", sleep)
    skewscope.collect(study, watch=True)
    assert "not valid TOML" in capsys.readouterr().err
    assert [row[2] for row in statuses(study)] == ["ok", "ok"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"viewers": []}, "lists no viewers"),
        ({"feeds": ["folowing"]}, "no Bluesky feed"),
        ({"feeds": [f"at://did:plc:{owner}/app.bsky.feed.generator/news" for owner in "ab"]}, "Two feeds"),
        ({"function": "a.py:b"}, "and only with it"),
        ({"sources": [{"name": "a", "rss": "file:///etc/passwd"}]}, "https://"),
    ],
)
def test_a_plan_that_cannot_work_is_refused_before_any_request(bluesky, live, cli, settings, message):
    outcome = cli("collect", live(**settings))
    assert (outcome.status, bluesky.requests) == (2, [])
    assert message in outcome.err


def test_a_custom_feed_is_found_by_its_link_and_can_be_named(bluesky, live):
    bluesky.routes["getFeed"] = page([3])
    skewscope.collect(
        study := live(feeds=["Following", "top=https://bsky.app/profile/maker.test/feed/aaa?ref=1"])
    )
    assert bluesky.asked("getFeed")[0].query["feed"] == "at://did:plc:maker/app.bsky.feed.generator/aaa"
    assert set(load(study).impressions["feed"]) == {"following", "top"}
