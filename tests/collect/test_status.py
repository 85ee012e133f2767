"""`study status` of studies that a collector has run."""

from datetime import date

import skewscope
from skewscope.study.settings import store_path
from tests.collect.fakes import Answer, page


def run(study, time, hours):
    for _ in range(hours):
        skewscope.collect(study)
        time.advance(hours=1)


def test_snapshots_are_counted_by_viewer_and_local_day(bluesky, live, time):
    bluesky.routes["getTimeline"] = lambda request: Answer("", 400) if "bo" in request.token else page([1])
    run(study := live(["anna", "bo"], schedule={"timezone": "Australia/Brisbane"}), time, 3)  # from 22:00
    time.advance(minutes=20)
    before = store_path(study).read_bytes()
    assert skewscope.study.status(study).tables["days"].rows() == [
        ("anna", date(2026, 3, 10), 2, 2, 0, 0, 0),
        ("anna", date(2026, 3, 11), 2, 1, 0, 0, 1),
        ("bo", date(2026, 3, 10), 2, 0, 0, 2, 0),
        ("bo", date(2026, 3, 11), 2, 0, 0, 1, 1),
    ]
    assert store_path(study).read_bytes() == before


def test_a_study_whose_collector_has_stopped_exits_with_1(bluesky, live, time, cli):
    run(study := live(sources=["news.test"]), time, 2)
    time.advance(hours=1, minutes=20)
    assert cli("study", "status", study).status == 0
    time.advance(hours=1)
    outcome = cli("study", "status", study, "--json")
    assert outcome.status == 1
    assert [finding["code"] for finding in outcome.json["findings"]] == ["quiet", "quiet-list"]
    assert "since 2026-03-10 13:00" in outcome.json["findings"][0]["text"]


def test_one_feed_that_keeps_failing_is_enough(bluesky, live, time):
    bluesky.routes["getFeed"] = Answer({"error": "UnknownFeed"}, 400)
    run(study := live(feeds=["following", "discover"]), time, 3)
    (finding,) = skewscope.study.status(study).findings
    assert finding.text == "No snapshot of viewer anna (discover) yet: HTTP 400 (UnknownFeed)."


def test_a_collector_that_never_ran_is_noticed(live, time):
    skewscope.study.init(study := live())
    assert not skewscope.study.status(study).failed
    time.advance(hours=4)
    assert skewscope.study.status(study).failed


def test_a_study_that_has_ended_is_not_quiet(bluesky, live, time):
    run(study := live(schedule={"end": "2026-03-10", "times": ["12:00"]}), time, 1)
    time.advance(days=30)
    report = skewscope.study.status(study)
    assert (report.failed, report.summary[-1]) == (False, "The schedule has ended.")
    assert "<svg" in report.html()
