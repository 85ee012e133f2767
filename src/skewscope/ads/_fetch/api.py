"""The public function of `ads fetch`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

from skewscope.errors import InputError
from skewscope.options import Names, PathLike, as_names
from skewscope.report import Report, command

TOKEN = "META_ACCESS_TOKEN"


@command("ads fetch")
def fetch(
    folder: PathLike,
    *,
    country: Names,
    search: str | None = None,
    page_id: Names = (),
    category: Literal["all", "political", "employment", "housing", "financial"] = "all",
    since: str | None = None,
    until: str | None = None,
    pages: int | None = None,
    api: str = "https://graph.facebook.com/v24.0",
) -> Report:
    """Download ads from Meta's Ad Library API for `ads delivery`. Run it again to continue.

    The access token is read from the environment variable META_ACCESS_TOKEN, and is never stored.

    Args:
        folder: Where to keep the pages.
        country: A country that the ads reached, such as DE. Repeatable.
        search: Words that the ads contain.
        page_id: The id of an advertiser's Facebook Page, up to ten. Repeatable.
        category: The kind of ad.
        since: The first day of delivery, such as 2024-01-31.
        until: The last day of delivery.
        pages: Stop after this many pages in this run.
        api: The address of the Graph API, with its version.

    Returns:
        The table `fetched`. The report has failed if the API stopped before the last page.
    """
    from itertools import islice

    import polars as pl

    from skewscope.ads._fetch import library
    from skewscope.http import Refused
    from skewscope.progress import progress
    from skewscope.text import count

    query = library.query_of(as_names(country), search, as_names(page_id), category, since, until)
    if pages is not None and pages < 1:
        raise InputError(f"--pages is {pages}, but must be 1 or more.")
    start = at = library.position(Path(folder), query)
    if not (token := os.environ.get(TOKEN, "").strip()) and not start.finished:
        raise InputError(
            f"Put your access token in the environment variable {TOKEN}. See facebook.com/ads/library/api."
        )
    report, ads = Report("Ads from Meta's Ad Library"), 0
    try:
        with progress("Fetching pages", pages) as advance:
            for reached, number in islice(library.download(Path(folder), query, start, api, token), pages):
                at, ads = reached, ads + number
                advance(1)
    except Refused as cause:
        report.failed = True
        report.warnings.append(f"The API stopped answering: {cause}. Nothing is lost.")
    report.tables["fetched"] = pl.DataFrame(
        {"pages": at.pages, "new_pages": at.pages - start.pages, "new_ads": ads, "finished": at.finished}
    )
    report.summary = [
        f"Fetched {count(ads, 'ad')}; {folder} now holds {count(at.pages, 'page')}.",
        f"That is all of them. Next: skewscope ads delivery {folder}"
        if at.finished
        else "Run the same command to continue.",
    ]
    return report
