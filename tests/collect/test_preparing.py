import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import skewscope
from skewscope.collect.preparing import assign, is_liked
from skewscope.study.loading import load
from skewscope.study.settings import store_path
from skewscope.study.store import open_store
from tests.collect.fakes import Answer, in_turn

ARMS = [{"name": "fan", "like": "left"}, {"name": "control"}]
SOURCES = [{"name": "news.test", "label": "left"}, {"name": "other.test", "label": "right"}]


@pytest.fixture
def study(bluesky, live):
    bluesky.routes["createRecord"] = {}
    return lambda viewers=("anna", "bo"): live(viewers, sources=SOURCES, treatments=ARMS, seed=7)


def written(bluesky):
    return Counter(
        json.loads(request.body)["collection"].rpartition(".")[2] for request in bluesky.asked("createRecord")
    )


def test_without_yes_nothing_is_written_anywhere(bluesky, study):
    skewscope.study.init(path := study())
    before = store_path(path).read_bytes()
    assert "would make 2 follows and 5 likes" in skewscope.collect.prepare(path).summary[0]
    assert (written(bluesky), store_path(path).read_bytes()) == ({}, before)


def test_running_twice_does_nothing_twice_even_if_the_platform_lags(bluesky, study):
    for _ in range(2):
        report = skewscope.collect.prepare(study(), yes=True)
    assert written(bluesky) == {"follow": 2, "like": 5}
    assert "nothing to do" in report.summary[0]


def test_a_run_that_was_cut_short_is_finished_by_the_next(bluesky, study):
    bluesky.routes["createRecord"] = in_turn({}, {}, Answer({}, 429, {"Retry-After": 3600}), {})
    path = study([{"name": "anna", "account": "anna.test", "treatment": "fan"}])
    assert skewscope.collect.prepare(path, yes=True).failed
    assert "0 follows and 4 likes" in skewscope.collect.prepare(path, yes=True).summary[0]


def test_assignments_are_recorded_and_stay_when_viewers_join(study):
    skewscope.collect.prepare(path := study(), yes=True)
    first = dict(load(path).viewers.rows())
    skewscope.collect.prepare(study(["al", "anna", "bo", "cy"]), yes=True)
    labels = dict(load(path).viewers.rows())
    assert first.items() <= labels.items()
    assert Counter(labels.values()) == {"fan": 2, "control": 2}
    with open_store(store_path(path)) as db:
        assert db.execute("SELECT DISTINCT seed FROM assignments").get == 7


def test_a_treatment_cannot_be_changed_afterwards(study):
    skewscope.collect.prepare(study([{"name": "anna", "account": "anna.test", "treatment": "fan"}]), yes=True)
    with pytest.raises(skewscope.InputError, match="cannot be taken back"):
        skewscope.collect.prepare(study([{"name": "anna", "account": "anna.test", "treatment": "control"}]))


@given(st.sets(st.text(max_size=3), max_size=20), st.integers(1, 4), st.integers(0, 99))
def test_groups_are_balanced_and_do_not_depend_on_the_order_of_the_file(viewers, arms, seed):
    treatments = [f"arm{n}" for n in range(arms)]
    dealt = assign(sorted(viewers), treatments, {}, seed)
    sizes = [list(dealt.values()).count(arm) for arm in treatments]
    assert max(sizes) - min(sizes) <= 1
    assert dealt == assign(sorted(viewers, reverse=True), treatments[::-1], {}, seed)


def test_every_balanced_assignment_is_equally_likely():
    drawn = Counter(tuple(sorted(assign("abc", "xy", {}, seed).items())) for seed in range(3000))
    assert len(drawn) == 6
    assert stats.chisquare(list(drawn.values())).pvalue > 0.01


def test_posts_are_liked_at_the_stated_rate():
    liked = sum(is_liked(1, "anna", f"post{n}", 0.3) for n in range(5000))
    assert stats.binomtest(liked, 5000, 0.3).pvalue > 0.01


def test_on_a_browser_platform_it_tells_the_person_what_to_do(server, live):
    report = skewscope.collect.prepare(
        live(["anna", "bo"], platform="x", sources=SOURCES, treatments=ARMS), yes=True
    )
    assert "is to like 100% of the posts of news.test" in report.summary[1]
    assert server.requests == []
