"""Page through Meta's Ad Library API into a folder, resumably, without storing the access token."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import httpx
import stamina

from skewscope.errors import InputError
from skewscope.tables.files import read_json

FIELDS = (
    *("id", "page_id", "page_name", "ad_creative_bodies", "ad_creative_link_titles"),
    *("ad_delivery_start_time", "ad_delivery_stop_time", "target_ages", "target_gender", "target_locations"),
    *("eu_total_reach", "age_country_gender_reach_breakdown", "demographic_distribution", "impressions"),
)
PAGE_SIZE, SMALLEST_PAGE, EMPTY_PAGES = 250, 5, 5
# Graph API error codes.
TRANSIENT, THROTTLED, TOO_MUCH = {1, 2}, {4, 17, 32, 613}, "reduce the amount of data"
CATEGORIES = {
    "all": "ALL",
    "political": "POLITICAL_AND_ISSUE_ADS",
    "employment": "EMPLOYMENT_ADS",
    "housing": "HOUSING_ADS",
    "financial": "FINANCIAL_PRODUCTS_AND_SERVICES_ADS",
}
MOST_PAGE_IDS = 10
LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Interrupted(Exception):
    """The API stopped answering for now. What was fetched is kept, and the same command continues."""


class _Transient(Interrupted):
    pass


class _TooMuch(Interrupted):
    pass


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
    try:
        address = httpx.URL(api.rstrip("/") + "/ads_archive")
    except httpx.InvalidURL as error:
        raise InputError(f"--api {api} is not an address: {error}") from error
    if address.scheme != "https" and not (address.scheme == "http" and address.host in LOOPBACK):
        raise InputError(
            f"--api {api} must start with https://, or the access token would travel in the clear."
        )
    folder.mkdir(parents=True, exist_ok=True)
    at, size, seen, empty = start, PAGE_SIZE, {start.after}, 0
    with httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=120) as client:
        while not at.finished:
            cursor = {"after": at.after} if at.after else {}
            try:
                reply = _ask(
                    client,
                    address,
                    {**query, "fields": ",".join(FIELDS), "limit": str(size), **cursor},
                    token,
                )
            except _TooMuch:
                if size <= SMALLEST_PAGE:
                    raise
                size = max(size // 2, SMALLEST_PAGE)
                continue
            paging = reply.get("paging") or {}
            after = (paging.get("cursors") or {}).get("after") if paging.get("next") else None
            # The Ad Library ends its results with an empty page, but the Graph API may send one midway too.
            empty = 0 if reply["data"] else empty + 1
            if empty and (after is None or after in seen or empty >= EMPTY_PAGES):
                after = None
            elif paging.get("next") and (after is None or after in seen):
                raise Interrupted("it gave no new place to continue from")
            seen.add(after)
            at = Position(at.pages + 1, after, after is None)
            draft = folder / ".page"
            draft.write_text(json.dumps({"query": query, "after": after, "data": reply["data"]}), "utf-8")
            draft.replace(folder / f"page-{at.pages:06}.json")
            yield at, len(reply["data"])


def _ask(client: httpx.Client, address: httpx.URL, parameters: dict[str, str], token: str) -> dict[str, Any]:
    # Not the decorator: that one hands the arguments, and so the token, to stamina's log.
    for attempt in stamina.retry_context(
        on=_Transient, attempts=5, timeout=None, wait_initial=1, wait_max=20
    ):
        with attempt:
            try:
                response = client.get(address, params=parameters)
            except httpx.TransportError as error:
                raise _Transient(f"the connection failed ({type(error).__name__})") from None
            reply = _reply(response.status_code, response.text.replace(token, "REDACTED"))
    return reply


def _reply(status: int, text: str) -> dict[str, Any]:
    try:
        reply = json.loads(text)
    except ValueError:
        reply = None
    if isinstance(reply, dict) and status == 200 and isinstance(reply.get("data"), list):
        return reply
    error = reply.get("error") if isinstance(reply, dict) else None
    error = error if isinstance(error, dict) else {}
    code, message = error.get("code"), str(error.get("message", f"HTTP {status}, with no list of ads"))
    if TOO_MUCH in message:
        raise _TooMuch(message)
    if code in THROTTLED or status == 429:
        raise Interrupted(f"the rate limit was reached; wait an hour ({message})")
    if code in TRANSIENT or error.get("is_transient") or status >= 500 or status == 200:
        raise _Transient(message)
    step = "Put a fresh token in META_ACCESS_TOKEN." if code == 190 else "Check the search, and your access."
    raise InputError(f"The Ad Library API refused the request: {message.rstrip('.')}. {step}")
