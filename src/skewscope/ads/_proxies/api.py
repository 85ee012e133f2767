"""The public function of `ads proxies`."""

from __future__ import annotations

from typing import Literal

from skewscope.options import SEED, Columns, Executor, Names, TableLike, as_names
from skewscope.people import MIN_CELL, THRESHOLD
from skewscope.report import Report, command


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
    weight: str | None = None,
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
        weight: A column of survey weights.
        threshold: The disparity that counts as skew.
        min_cell: Withhold counts of fewer people than this. 0 withholds nothing.
        column: NAME=COLUMN for a column that is called something else. Repeatable.
        seed: Fixes the two halves.
        executor: Runs the search on other processes or machines, with the same result.

    Returns:
        The tables `proxies` and `strongest`; `ban` and `chains` when they are asked for.
    """
    from skewscope.ads._proxies import menu
    from skewscope.ads._proxies.report import add_chains, report_proxies
    from skewscope.ads._proxies.scan import Plan, Scan
    from skewscope.people.attributes import attributes_of
    from skewscope.people.people import open_people, people_of
    from skewscope.people.ratios import Standard
    from skewscope.people.reading import Reading
    from skewscope.people.report import among, complete

    standard, columns, reading = Standard(threshold, min_cell), as_names(sensitive), Reading(column)
    plan = Plan(depth, best, min_recall, executor)
    found = people_of(open_people(people, columns, reading), attributes, reading)
    groupings = found.groupings(columns, found.relevant(relevant), intersect, min_cell, weight)
    scan = Scan(
        attributes_of(found, [*columns, *as_names(weight)], min_cell, as_names(category)),
        groupings,
        plan,
        standard,
        seed,
    )
    digest = scan.attributes.start_digest(people, groupings)
    allowed = menu.allowed(scan.attributes, as_names(ban), ban_list, found.warnings)
    report = report_proxies(scan, allowed, relevant)
    if chains or suggestions is not None or start:
        table = menu.chains(scan, allowed, suggestions, as_names(start), reading, found.warnings)
        add_chains(report, table, given=suggestions is not None)
    report.provenance |= digest()
    complete(report, among(relevant, int(groupings[0].sizes.sum())), weighted=bool(weight))
    return reading.completed(report, found.warnings)
