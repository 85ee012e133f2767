"""Audits of whom an advertiser selects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from skewscope.errors import InputError
from skewscope.options import SEED, Columns, Executor, Names, TableLike, as_names
from skewscope.report import Report, command

THRESHOLD, MIN_CELL = 1.25, 10


@command("ads audience", inputs=("people", "list", "attributes"))
def audience(
    people: TableLike,
    *,
    target: str | None = None,
    list: TableLike | None = None,
    sensitive: Names = (),
    relevant: str | None = None,
    intersect: bool = False,
    attributes: TableLike | None = None,
    calling_code: str | None = None,
    digits: int | None = None,
    floor: int | None = None,
    total: int | None = None,
    threshold: float = THRESHOLD,
    min_cell: int = MIN_CELL,
    column: Columns = (),
    seed: int = SEED,
) -> Report:
    """Measure which groups an audience favours or leaves out.

    Args:
        people: A row for each person; or counts (group, group_size, targeted); or pySocialWatcher's file.
        target: Who is targeted, as a SQL condition: "renter AND age < 35".
        list: A customer list with e-mail, phone, or name and postcode, plain or as SHA-256.
        sensitive: A column of groups to compare. Repeatable.
        relevant: Who the ad could fairly concern, as a SQL condition. Everyone by default.
        intersect: Also compare the combinations of the sensitive columns' groups.
        attributes: A long table (person, attribute) of further attributes that conditions can name.
        calling_code: The country code of phone numbers without one. By default, the commonest in the files.
        digits: Significant digits that counts were rounded to; 0 for exact. By default, seen from the counts.
        floor: The count that a platform prints for anything smaller. By default, seen from the counts.
        total: All of the platform's people, for a table of overlaps between audiences.
        threshold: The disparity that counts as skew.
        min_cell: Withhold counts of fewer people than this. 0 withholds nothing.
        column: NAME=COLUMN for a column that is called something else. Repeatable.
        seed: Recorded only: nothing here is random.

    Returns:
        The table `audience`, and `match` for a list.
    """
    from skewscope.ads._audience import counts, measurement
    from skewscope.ads._formats.customers import is_contact_column, read_customers
    from skewscope.ads._formats.reading import Reading
    from skewscope.people.people import open_people, people_of
    from skewscope.people.predicates import names_in
    from skewscope.people.representation.ratios import Standard

    standard, columns, reading = Standard(threshold, min_cell), as_names(sensitive), Reading(column)
    needed = [*names_in(target), *names_in(relevant), *filter(None, (target, relevant)), *counts.COLUMNS]
    table = open_people(people, columns, reading, needed, is_contact_column if list is not None else None)
    if list is None and counts.holds_counts(table, target):
        reading.check()
        rounding = counts.Rounding(digits, floor, total)
        report = counts.report_counts(table, columns, target, relevant, rounding, standard)
        report.notes += reading.notes
        return report
    if target is None and list is None:
        raise InputError(
            'Say who is targeted: --target "a SQL condition", or --list FILE for a customer list.'
        )

    found = people_of(table, attributes, reading)
    groupings = found.groupings(columns, found.relevant(relevant), intersect, min_cell)
    members = found.relevant(None) if target is None else found.select(target, "--target")
    if list is None:
        report = measurement.report_target(members, groupings, relevant, standard)
    else:
        report = measurement.report_list(
            found,
            read_customers(list, reading),
            narrowed=members,
            groupings=groupings,
            relevant=relevant,
            calling_code=calling_code,
            standard=standard,
        )
    reading.check()
    report.warnings += found.warnings
    report.notes += reading.notes
    return report


@command("ads proxies", inputs=("people", "attributes", "ban_list", "suggestions"))
def proxies(
    people: TableLike,
    *,
    sensitive: Names = (),
    relevant: str | None = None,
    intersect: bool = False,
    attributes: TableLike | None = None,
    category: Names = (),
    depth: Literal[1, 2, 3] = 1,
    best: int = 3,
    min_recall: float = 0.01,
    ban: Names = (),
    ban_list: TableLike | None = None,
    chains: bool = False,
    suggestions: TableLike | None = None,
    start: Names = (),
    threshold: float = THRESHOLD,
    min_cell: int = MIN_CELL,
    column: Columns = (),
    seed: int = SEED,
    executor: Executor | None = None,
) -> Report:
    """Find the attributes, and their combinations, that include or exclude a group.

    Args:
        people: A row for each person, with columns of 0/1, categories or numbers; or a long table
            (person, attribute and the sensitive columns).
        sensitive: A column of groups to compare. Repeatable.
        relevant: Who the ad could fairly concern, as a SQL condition. Everyone by default.
        intersect: Also compare the combinations of the sensitive columns' groups.
        attributes: A long table (person, attribute) of further attributes, such as interests.
        category: A column of numbers that are only codes, and so are not cut into ranges. Repeatable.
        depth: The most attributes in a rule. 1 measures every attribute on everyone; 2 and 3 choose rules on
            one half of the people and measure them on the other.
        best: Rules to keep for each group, of the most inclusive and of the most exclusive.
        min_recall: The share of the people it aims at that a useful rule must reach.
        ban: An attribute or column to take off the menu; * stands for any text. Repeatable.
        ban_list: A file of attributes to take off the menu, one on each line.
        chains: Follow suggestions from neutral attributes to skewed ones, by co-occurrence.
        suggestions: The platform's own suggestions (attribute, suggestion), to follow instead.
        start: An attribute for chains to start from, instead of every neutral one. Repeatable.
        threshold: The disparity that counts as skew.
        min_cell: Withhold counts of fewer people than this. 0 withholds nothing.
        column: NAME=COLUMN for a column that is called something else. Repeatable.
        seed: Fixes the two halves.
        executor: Runs the search on other processes or machines, with the same result.

    Returns:
        The tables `proxies` and `strongest`; `ban` and `chains` when they are asked for.
    """
    from skewscope.ads._formats.reading import Reading
    from skewscope.ads._proxies import menu, reporting
    from skewscope.ads._proxies.holdout import Plan
    from skewscope.ads._proxies.scan import Scan
    from skewscope.people.catalogue import attributes_of
    from skewscope.people.people import open_people, people_of
    from skewscope.people.representation.ratios import Standard

    standard, columns, reading = Standard(threshold, min_cell), as_names(sensitive), Reading(column)
    plan = Plan(depth, best, min_recall, executor)
    found = people_of(open_people(people, columns, reading), attributes, reading)
    groupings = found.groupings(columns, found.relevant(relevant), intersect, min_cell)
    scan = Scan(attributes_of(found, columns, min_cell, as_names(category)), groupings, plan, standard, seed)
    digest = scan.attributes.start_digest(people, groupings)
    allowed = menu.allowed(scan.attributes, as_names(ban), ban_list, found.warnings)
    report = reporting.report_proxies(scan, allowed, relevant)
    if chains or suggestions is not None or start:
        table = menu.chains(scan, allowed, suggestions, as_names(start), reading, found.warnings)
        reporting.add_chains(report, table, given=suggestions is not None)
    reading.check()
    report.warnings += found.warnings
    report.notes += reading.notes
    report.provenance |= digest()
    return report


@command("ads lookalike", inputs=("people", "attributes"))
def lookalike(
    people: TableLike,
    *,
    source: str,
    sensitive: Names = (),
    relevant: str | None = None,
    intersect: bool = False,
    attributes: TableLike | None = None,
    category: Names = (),
    size: Sequence[float] = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10),
    observed: Names = (),
    best: int = 5,
    threshold: float = THRESHOLD,
    min_cell: int = MIN_CELL,
    column: Columns = (),
    seed: int = SEED,
) -> Report:
    """Measure how much of a source audience's skew its look-alike audiences inherit.

    Args:
        people: A row for each person, with columns of 0/1, categories or numbers; or a long table
            (person, attribute and the sensitive columns).
        source: The source audience, as a SQL condition.
        sensitive: A column of groups to compare, which the model never sees. Repeatable.
        relevant: Who the ad could fairly concern, as a SQL condition. Everyone by default.
        intersect: Also compare the combinations of the sensitive columns' groups.
        attributes: A long table (person, attribute) of further attributes, such as interests.
        category: A column of numbers that are only codes, and so are not cut into ranges. Repeatable.
        size: An expansion to build, in per cent of all the people. Repeatable.
        observed: An expansion that the platform built, as a SQL condition, to measure instead. Repeatable.
        best: Attributes to list for each group, of those that carry the skew.
        threshold: The disparity that counts as skew.
        min_cell: Withhold counts of fewer people than this. 0 withholds nothing.
        column: NAME=COLUMN for a column that is called something else. Repeatable.
        seed: Breaks ties between people who are equally alike.

    Returns:
        The tables `lookalike` and `carriers`.
    """
    from skewscope.ads._formats.reading import Reading
    from skewscope.ads._lookalike.measurement import Request, measure_lookalikes
    from skewscope.people.people import open_people, people_of
    from skewscope.people.representation.ratios import Standard

    standard, columns, reading = Standard(threshold, min_cell), as_names(sensitive), Reading(column)
    found = people_of(open_people(people, columns, reading), attributes, reading)
    groupings = found.groupings(columns, found.relevant(relevant), intersect, min_cell)
    request = Request(source, as_names(observed), [*size], best, seed, as_names(category))
    report, scanned = measure_lookalikes(found, columns, groupings, request, standard)
    reading.check()
    report.warnings += found.warnings
    report.notes += reading.notes
    report.provenance |= scanned.start_digest(people, groupings)() if scanned else {}
    return report
