"""WebSearcher's three ways of saving a crawl give the same impressions."""

import json

import polars as pl
import pytest

import skewscope
from skewscope import InputError
from skewscope.feed._load import load_feed

PAGES = [
    {
        "qry": query,
        "loc": "Boston",
        "lang": None,
        "timestamp": f"2026-03-10T09:0{at}:00.5",
        "serp_id": f"id{at}",
    }
    for at, query in enumerate(["cats", "dogs"])
]
RESULTS = [
    {
        "section": section,
        "cmpt_rank": at,
        "type": kind,
        "title": "A",
        "url": url,
        "details": details,
        "serp_rank": at,
    }
    for at, (section, kind, url, details) in enumerate(
        [
            ("main", "ad", "https://shop.com/?gclid=SECRET", None),
            ("main", "people_also_ask", None, None),
            ("main", "general", "https://www.bbc.co.uk/a", None),
            ("main", "top_stories", "https://cnn.com/b", {"visible": False}),
            ("rhs", "knowledge", "https://en.wikipedia.org/c", None),
        ]
    )
]
CRAWLS = {
    "records": {"records.json": [page | {"results": RESULTS} for page in PAGES]},
    "parsed": {
        "serps.json": [page | {"html": "x" * 20_000} for page in PAGES],
        "parsed.json": [{"serp_id": page["serp_id"], "results": RESULTS} for page in PAGES],
    },
    "results": {
        "searches.json": PAGES,
        "results.json": [result | {"serp_id": page["serp_id"]} for page in PAGES for result in RESULTS],
    },
}


def saved(folder, files):
    folder.mkdir()
    for name, records in files.items():
        (folder / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder


@pytest.mark.parametrize("crawl", CRAWLS)
def test_results_come_with_their_query_from_files_and_from_a_study(tmp_path, crawl):
    folder = saved(tmp_path / "crawl", CRAWLS[crawl])
    skewscope.study.init(tmp_path / "a.study")
    skewscope.study.add(tmp_path / "a.study", folder)
    for source in (folder, tmp_path / "a.study"):
        batches = load_feed(source, columns=["query"], needs=()).each_batch
        rows = pl.concat(
            batches(lambda batch: batch.frame("query", "position", "source", "sponsored", "post"))
        )
        assert rows.rows() == [
            (query, *result)
            for query in ("cats", "dogs")
            for result in [
                (1, "shop.com", True, "https://shop.com/"),
                (3, "bbc.co.uk", False, "https://www.bbc.co.uk/a"),
                (None, "wikipedia.org", False, "https://en.wikipedia.org/c"),
            ]
        ]


def test_results_without_their_searches_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"searches\.json"):
        load_feed(saved(tmp_path / "crawl", {"results.json": CRAWLS["results"]["results.json"]}))


def test_a_crawl_saved_again_as_one_list_is_still_read_result_by_result(tmp_path):
    (tmp_path / "crawl.json").write_text(json.dumps(CRAWLS["records"]["records.json"], indent=2))
    assert load_feed(tmp_path, needs=()).counts[:3] == (1, 2, 6)
