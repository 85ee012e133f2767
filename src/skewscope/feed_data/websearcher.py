"""Search results that WebSearcher saved (github.com/gitronald/WebSearcher), one JSON object a line.

`save_record` writes each page whole. `save_parsed` and `save_results` write only its results, and leave
its query and time to the file of `save_search` or `save_serp`, which is looked for in the same folder.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.documents import dig, listed
from skewscope.errors import InputError
from skewscope.feed_data.captures.capture import Capture
from skewscope.feed_data.feed_tables import domains
from skewscope.options import DateOrder
from skewscope.tables.cells import CellError
from skewscope.tables.files import MB, Problem, open_bytes, parse_json, read_json, suffix_of
from skewscope.tables.times import to_times
from skewscope.text import count

FORMAT = "WebSearcher's search results"
_HEAD = 8_000  # the first keys of a line, which may go on with a megabyte of HTML
_KEYS = re.compile(rb'"(qry|serp_id|cmpt_rank)"\s*:')
_ADS = ("ad", "shopping_ads")
_OF_PAGE = {"query": "qry", "location": "loc", "language": "lang", "seen_at": "timestamp"}
_OF_RESULT = {"url": "url", "text": "title", "type": "type", "section": "section", "position": "serp_rank"}


def recognises(path: Path) -> bool:
    head = _head(path)
    return _has_results(head) and '"serp_id"' in head


def is_companion(path: Path) -> bool:
    """Whether a file has the queries and times of pages, but not their results."""
    head = _head(path)
    return bool(
        re.match(r'[\s\[]*\{\s*"qry"\s*:', head) and re.search('"(serp_id|html)"', head)
    ) and not _has_results(head)


def read(path: Path, date_order: DateOrder | None) -> Capture:
    problems: list[Problem] = []
    pages: dict[str, dict[str, Any]] = {}
    results: dict[tuple[str, Any], dict[str, Any]] = {}
    for record in _records(path, problems):
        page = str(record.get("serp_id"))
        if "qry" in record:
            pages[page] = record
        for result in listed(record.get("results")) if "results" in record else [record]:
            if isinstance(result, dict):
                results[page, str(result.get("serp_rank"))] = result
    if not pages:
        companions = (file for file in sorted(path.parent.iterdir()) if file.is_file() and is_companion(file))
        records = (record for file in companions for record in _records(file, problems))
        pages = {
            str(record.get("serp_id")): {key: record.get(key) for key in _OF_PAGE.values()}
            for record in records
        }
    shown = [
        {"snapshot": page}
        | {name: pages.get(page, {}).get(key) for name, key in _OF_PAGE.items()}
        | {name: result.get(key) for name, key in _OF_RESULT.items()}
        for (page, _), result in results.items()
        if result.get("url") and dig(result, "details", "visible") is not False
    ]
    if not shown:
        raise InputError(
            f"{path} ({FORMAT}) holds no result with a link. Check that the searches were not blocked."
        )
    notes = [
        "A result's position is its serp_rank plus 1, and its source is the registered domain of its link."
    ]
    if linkless := len(results) - len(shown):
        notes.append(
            f"Left out, and keeping their positions: {count(linkless, 'part')} of pages with no link, or hidden."
        )
    return Capture(FORMAT, "impressions", _tidy(shown, path, date_order), problems, notes)


def _tidy(results: list[dict[str, Any]], path: Path, date_order: DateOrder | None) -> pl.DataFrame:
    schema = dict.fromkeys(results[0], pl.String()) | {"position": pl.Int32()}
    rows = pl.DataFrame(results, schema, strict=False)
    try:
        times = to_times(rows["seen_at"], date_order)
    except CellError as error:
        raise InputError(f"{path}: the timestamp of a search {error.cause}") from None
    if times.has_nulls():
        raise InputError(
            f"{path} ({FORMAT}) has results whose query and time are not known. Put the searches.json or "
            "serps.json of the same crawl in its folder."
        )
    return rows.with_columns(
        times,
        # The panel on the right stands beside the list, and has no rank in it.
        position=pl.when(pl.col("section").ne_missing("rhs")).then(pl.col("position") + 1),
        post="url",
        source=domains(rows["url"]).fill_null("google.com"),  # a link with no host is one of Google's own
        sponsored=pl.col("type").is_in(_ADS),
        feed=pl.lit("Google: search"),
    )


def _records(path: Path, problems: list[Problem]) -> Iterator[dict[str, Any]]:
    if _head(path).lstrip().startswith("["):  # saved again as one list
        yield from (record for record in read_json(path) if isinstance(record, dict))
        return
    with open_bytes(path) as lines:
        for number, line in enumerate(lines, start=1):
            try:
                record = parse_json(line.removeprefix(b"\xef\xbb\xbf"), path) if line.strip() else None
            except InputError:
                problems.append(Problem(f"{path}, line {number}", "the line is cut off or is not JSON"))
                continue
            if isinstance(record, dict):
                yield record


def _has_results(head: str) -> bool:
    return '"cmpt_rank"' in head or bool(re.search(r'"results"\s*:\s*\[\s*\]', head))


def _head(path: Path) -> str:
    """The start of a file, and the end of the line that this breaks off."""
    if suffix_of(path) not in (".json", ".jsonl", ".ndjson"):
        return ""
    with open_bytes(path) as stream:
        head = stream.read(_HEAD)
        if not _KEYS.search(head):
            return ""
        head += stream.readline(16 * MB)[-_HEAD:]
    return head.decode("utf-8-sig", "replace")
