"""The public function of `ads delivery`."""

from __future__ import annotations

from typing import Literal

from skewscope.errors import InputError
from skewscope.options import SEED, Columns, Names, TableLike, Tables, as_names, check_choice
from skewscope.people import THRESHOLD
from skewscope.report import Report, command


@command("ads delivery", inputs=("file", "eligible", "population"))
def delivery(
    file: Tables,
    *,
    eligible: TableLike | None = None,
    population: TableLike | None = None,
    paired: str | None = None,
    by: Literal["advertiser", "payer", "month"] | None = None,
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
        file: Files or a folder: records of Meta's Ad Library as JSON or in a table, or reports of Ads Manager or
            Google Ads.
        eligible: The audience that the ads could reach (gender or age, people), with ad if it differs by ad.
        population: A population to compare with (gender or age, people), with country if there are several.
        paired: The ad to compare the others with, such as a neutral one that ran beside them.
        by: Answer for each advertiser, payer or month, with regions and spend where the files have them.
        sensitive: gender or age. By default, both where the file has them. Repeatable.
        intersect: Also compare the combinations of age and gender.
        frequency: Impressions that count as one independent person, where reach is not given.
        threshold: The disparity that counts as skew.
        column: NAME=COLUMN for a column that is called something else. Repeatable.
        seed: Recorded only: nothing here is random.

    Returns:
        The table `delivery`. With `by`, also `by_advertiser` (or the like), `regions` and `spend`.
    """
    from skewscope.ads._delivery import baselines
    from skewscope.ads._delivery.comparison import breakdowns, delivery_rows
    from skewscope.ads._delivery.cube import arrange
    from skewscope.ads._delivery.report import report_delivery, report_totals
    from skewscope.ads._delivery.totals import totals_by
    from skewscope.ads._formats.deliveries import NAMES, read_deliveries, read_population
    from skewscope.people.ratios import Standard
    from skewscope.people.reading import Reading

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
    report = report_delivery(rows, standard, frequency)
    if by is not None:
        check_choice("--by", by, ("advertiser", "payer", "month"))
        report = report_totals(
            report,
            totals_by(found, rows, by, has_baseline=fallback is None),
            by,
            has_baseline=fallback is None,
        )
    return reading.completed(report, found.warnings)
