"""Page through Meta's Ad Library API into a folder, resumably, without storing the access token."""

import json
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from skewscope.documents import dig
from skewscope.errors import InputError
from skewscope.http import Patience, Refused, Unavailable, server_address
from skewscope.platforms.graph import GraphClient, next_cursor
from skewscope.tables.files import read_json

FIELDS = (
    *("id", "page_id", "page_name", "ad_creative_bodies", "ad_creative_link_titles"),
    *("ad_delivery_start_time", "ad_delivery_stop_time", "target_ages", "target_gender", "target_locations"),
    *("eu_total_reach", "age_country_gender_reach_breakdown", "demographic_distribution", "impressions"),
)
PAGE_SIZE = 250  # ads; the client halves it where the API finds that too many
EMPTY_PAGES = 5  # in a row, after which the results are taken to have ended
EXPIRED = 190  # the Graph API's code for a token that is no longer valid
CATEGORIES = {
    "all": "ALL",
    "political": "POLITICAL_AND_ISSUE_ADS",
    "employment": "EMPLOYMENT_ADS",
    "housing": "HOUSING_ADS",
    "financial": "FINANCIAL_PRODUCTS_AND_SERVICES_ADS",
}
MOST_PAGE_IDS = 10


@dataclass(frozen=True, slots=True)
class Position:
    pages: int = 0
    after: str | None = None
    finished: bool = False


def query_of(
    countries: list[str],
    search: str | None,
    page_ids: list[str],
    category: str,
    since: str | None,
    until: str | None,
) -> dict[str, str]:
    """The parameters of `ads_archive` that define a search."""
    if not (search or page_ids):
        raise InputError("Say which ads to fetch: --search WORDS, or --page-id ID.")
    if len(page_ids) > MOST_PAGE_IDS:
        raise InputError(
            f"The API takes at most {MOST_PAGE_IDS} of --page-id. Fetch the rest into another folder."
        )
    codes = sorted({country.strip().upper() for country in countries})
    if not codes or not all(re.fullmatch("[A-Z]{2}|ALL", code) for code in codes):
        raise InputError("--country takes a two-letter code, such as DE, or ALL. Repeat it for each country.")
    if category not in CATEGORIES:
        raise InputError(f"--category must be one of {', '.join(CATEGORIES)}.")
    try:
        first, last = (day and date.fromisoformat(day).isoformat() for day in (since, until))
    except ValueError as error:
        raise InputError(f"--since and --until take a day such as 2024-01-31 ({error}).") from error
    query = {
        "ad_reached_countries": json.dumps(codes),
        "ad_type": CATEGORIES[category],
        "ad_active_status": "ALL",  # by default the API leaves out ads that have ended
        "search_terms": search,
        "search_page_ids": json.dumps(sorted(page_ids)) if page_ids else None,
        "ad_delivery_date_min": first,
        "ad_delivery_date_max": last,
    }
    return {name: value for name, value in query.items() if value}


def saved_pages(folder: Path) -> list[Path]:
    return sorted(folder.glob("page-[0-9]*.json"))


def position(folder: Path, query: dict[str, str]) -> Position:
    """Where an earlier run of the same query stopped."""
    if not (pages := saved_pages(folder)):
        return Position()
    last = read_json(pages[-1])
    if not isinstance(last, dict) or last.get("query") != query:
        raise InputError(
            f"{folder} holds the pages of another search. Repeat that one, or choose an empty folder."
        )
    return Position(int(re.sub(r"\D", "", pages[-1].stem)), last["after"], last["after"] is None)


def download(
    folder: Path, query: dict[str, str], start: Position, api: str, token: str
) -> Iterator[tuple[Position, int]]:
    """Save page after page, yielding the position after each and the number of its ads."""
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError("META_ACCESS_TOKEN holds a space or a character that no token has. Copy it again.")
    client = GraphClient(server_address(api), token, Patience(0), size=PAGE_SIZE, timeout=120)
    folder.mkdir(parents=True, exist_ok=True)
    at, seen, empty = start, {start.after}, 0
    with closing(client):
        while not at.finished:
            reply = _page(client, query, at.after)
            after = next_cursor(reply)
            # The Ad Library ends its results with an empty page, but the Graph API may send one midway too.
            empty = 0 if reply["data"] else empty + 1
            if empty and (after is None or after in seen or empty >= EMPTY_PAGES):
                after = None
            elif dig(reply, "paging", "next") and (after is None or after in seen):
                raise Refused("it gave no new place to continue from")
            seen.add(after)
            at = Position(at.pages + 1, after, after is None)
            draft = folder / ".page"
            draft.write_text(json.dumps({"query": query, "after": after, "data": reply["data"]}), "utf-8")
            draft.replace(folder / f"page-{at.pages:06}.json")
            yield at, len(reply["data"])


def _page(client: GraphClient, query: dict[str, str], after: str | None) -> Any:
    """Raises `Refused` where trying again later may help, and `InputError` where it cannot."""
    try:
        return client.page("/ads_archive", {**query, "fields": ",".join(FIELDS)}, after).json()
    except Refused as refusal:
        if isinstance(refusal, Unavailable) or refusal.status not in range(300, 429):
            raise
        step = "Put a fresh token in META_ACCESS_TOKEN." if refusal.code == EXPIRED else "Check your access."
        raise InputError(f"The Ad Library API refused the request: {refusal}. {step}") from None
