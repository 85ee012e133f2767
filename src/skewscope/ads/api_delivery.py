"""Audits of whom ads really reached."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

from skewscope.ads.api_targeting import THRESHOLD
from skewscope.errors import InputError
from skewscope.options import SEED, Columns, Names, PathLike, TableLike, Tables, as_names
from skewscope.report import Report, command

TOKEN = "META_ACCESS_TOKEN"


@command("ads delivery", inputs=("file", "eligible", "population"))
def delivery(
    file: Tables,
    *,
    eligible: TableLike | None = None,
    population: TableLike | None = None,
    paired: str | None = None,
    sensitive: Names = (),
    intersect: bool = False,
    frequency: float = 3,
    threshold: float = THRESHOLD,
    column: Columns = (),
    seed: int = SEED,
) -> Report:
    """Measure whom ads reached, and tell the advertiser's exclusions from skew in delivery.

    Without a baseline of your own, each ad is compared with the other ads of its campaign or file.

    Args:
        file: Files or a folder: pages of Meta's Ad Library API, or reports of Ads Manager or Google Ads.
        eligible: The audience that the ads could reach (gender or age, people), with ad if it differs by ad.
        population: A population to compare with (gender or age, people), with country if there are several.
        paired: The ad to compare the others with, such as a neutral one that ran beside them.
        sensitive: gender or age. By default, both where the file has them. Repeatable.
        intersect: Also compare the combinations of age and gender.
        frequency: Impressions that count as one independent person, where reach is not given.
        threshold: The disparity that counts as skew.
        column: NAME=COLUMN for a column that is called something else. Repeatable.
        seed: Recorded only: nothing here is random.

    Returns:
        The table `delivery`.
    """
    from skewscope.ads._delivery import baselines
    from skewscope.ads._delivery.ads import arrange
    from skewscope.ads._delivery.comparison import breakdowns, delivery_rows
    from skewscope.ads._delivery.reporting import report_delivery
    from skewscope.ads._formats.deliveries import NAMES, read_deliveries, read_population
    from skewscope.ads._formats.reading import Reading
    from skewscope.people.representation.ratios import Standard

    if sum(option is not None for option in (eligible, population, paired)) > 1:
        raise InputError("Give one baseline: --eligible, --population or --paired.")
    standard, reading = Standard(threshold), Reading(column)
    found = read_deliveries(file, reading)
    ads, fallback = arrange(found, frequency), None
    if eligible is not None:
        people = read_population(eligible, reading, by_ad=True)
        baseline = baselines.counted_people(ads, people, "the eligible audience", found.warnings)
    elif population is not None:
        people = read_population(population, reading, by_ad=False)
        baseline = baselines.counted_people(ads, people, "the population", found.warnings)
    elif paired is not None:
        baseline = baselines.paired_ad(ads, paired)
    else:
        baseline, fallback = baselines.other_ads(ads), baselines.even_split(ads)
    reading.check(NAMES)
    rows = delivery_rows(
        ads, baseline, fallback, breakdowns(found, as_names(sensitive), intersect), standard.threshold
    )
    report = report_delivery(rows, threshold, frequency)
    report.warnings += found.warnings
    report.notes += reading.notes
    return report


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

    from skewscope.ads._delivery import library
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
    except library.Interrupted as cause:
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
