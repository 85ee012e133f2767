"""A function of the user's as a platform."""

import re
import sys
from pathlib import Path

import pytest

import skewscope
from skewscope.platforms import python
from skewscope.study.loading import load
from skewscope.study.settings import store_path
from tests.collect.fakes import NOON, study_file


@pytest.fixture
def ranker(tmp_path, time, monkeypatch):
    def write(code, **settings):
        (tmp_path / "ranker.py").write_text(code)
        monkeypatch.delitem(sys.modules, "ranker", raising=False)
        settings = {
            "platform": "python",
            "function": "ranker.py:rank",
            "depth": 2,
            "viewers": ["anna"],
        } | settings
        return study_file(tmp_path / "shop.toml", **settings)

    return write


def test_code_is_not_even_imported_unless_it_is_allowed(ranker, cli, tmp_path):
    study = ranker(f"open({str(tmp_path / 'ran')!r}, 'w').close()\nrank = print")
    outcome = cli("collect", study)
    assert (outcome.status, "--allow-code" in outcome.err) == (2, True)
    for command in ("status", "prepare", "reparse"):
        assert cli("study", command, study).status == 0
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "code",
    [
        "def rank(viewer, feed, depth): return items(viewer, feed)",
        "async def rank(viewer, feed, depth): return items(viewer, feed)",
        "def rank(viewer, feed, depth): yield from __import__('itertools').cycle(items(viewer, feed))",
        "def rank(viewer, feed, depth): return __import__('polars').DataFrame(items(viewer, feed))",
    ],
)
def test_items_become_impressions_with_their_other_columns_and_no_secret(ranker, code):
    items = """
def items(viewer, feed):
    return [
        {"id": n, "Title": f"{feed} for {viewer}", "link": f"https://www.shop.example/{n}?api_key=hunter2",
         "price": n / 2, "session_token": "hunter2", "raw": {"auth": "hunter2"}, "is_ad": n == 7}
        for n in (7, 8, 9)
    ]
"""
    study = ranker(items + code, feeds=["Red Shoes"])
    assert not skewscope.collect(study, allow_code=True).failed
    tables = load(study)
    assert tables.impressions.select(
        "feed", "seen_at", "position", "post", "source", "text", "sponsored"
    ).rows() == [
        ("Red Shoes", NOON, 1, "7", "shop.example", "Red Shoes for anna", True),
        ("Red Shoes", NOON, 2, "8", "shop.example", "Red Shoes for anna", False),
    ]
    assert {column.name: column.to_list() for column in tables.details if column.count()} == {
        "price": ["3.5", "4.0"]
    }
    assert b"hunter2" not in store_path(study).read_bytes()


def test_a_fault_is_tried_again_and_costs_no_other_viewer_a_snapshot(ranker):
    study = ranker(
        "calls = []\n"
        "def rank(viewer, feed, depth):\n"
        "    calls.append(viewer)\n"
        "    if viewer == 'bo' or calls.count(viewer) < 3:\n"
        "        raise OSError('https://api.example/?key=hunter2')\n"
        "    return ['a', 'b']\n",
        viewers=["anna", "bo"],
    )
    assert skewscope.collect(study, allow_code=True).tables["snapshots"].select("status", "cause").rows() == [
        ("ok", None),
        ("failed", "the function raised OSError in ranker.py, line 5"),
    ]
    assert skewscope.study.status(study).tables["viewers"]["failed"].to_list() == [0, 1]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def rank(viewer, feed, depth): return {'results': []}", "gave a dict"),
        ("def rank(viewer, feed, depth): return [{'title': 'a'}]", "it has no id"),
        ("def rank(viewer): return []", "takes 1 positional argument but 3"),
        ("def rank(viewer, feed, depth): __import__('time').sleep(1)", "took more than"),
    ],
)
def test_a_function_that_breaks_the_contract_is_told_how(ranker, monkeypatch, code, cause):
    monkeypatch.setattr(python, "SECONDS_A_CALL", 0.3)
    assert cause in skewscope.collect(ranker(code), allow_code=True).warnings[0]


def test_the_manuals_ranker_runs_against_a_server(ranker, server, cli, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "rankers.md").read_text()
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    ranker(blocks["py"]).write_text(blocks["toml"])
    server.routes["/search"] = lambda request: {
        "hits": [
            {"sku": n, "brand": request.query["country"], "name": request.query["q"], "price": n}
            for n in range(1, 11)
        ]
    }
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOP", server.url)
    monkeypatch.setenv("SHOP_KEY", "hunter2")
    command, _, shown = blocks["text"].splitlines()
    assert shown in cli(*command.split()[2:]).out
    assert {request.token for request in server.requests} == {"hunter2"}
    measured = skewscope.feed.measure("shop.toml", of="price", top=10).tables["measures"]
    assert set(measured["estimate"]) == {5.5}
