"""The public function of `ads lookalike`."""

from __future__ import annotations

from collections.abc import Sequence

from skewscope.options import SEED, Columns, Names, TableLike, as_names
from skewscope.people import MIN_CELL, THRESHOLD
from skewscope.report import Report, command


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
    weight: str | None = None,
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
        weight: A column of survey weights.
        threshold: The disparity that counts as skew.
        min_cell: Withhold counts of fewer people than this. 0 withholds nothing.
        column: NAME=COLUMN for a column that is called something else. Repeatable.
        seed: Breaks ties between people who are equally alike.

    Returns:
        The tables `lookalike` and `carriers`.
    """
    from skewscope.ads._lookalike.report import Request, measure_lookalikes
    from skewscope.people.people import open_people, people_of
    from skewscope.people.ratios import Standard
    from skewscope.people.reading import Reading
    from skewscope.people.report import among, complete

    standard, columns, reading = Standard(threshold, min_cell), as_names(sensitive), Reading(column)
    found = people_of(open_people(people, columns, reading), attributes, reading)
    groupings = found.groupings(columns, found.relevant(relevant), intersect, min_cell, weight)
    request = Request(source, as_names(observed), [*size], best, seed, as_names(category))
    report, scanned = measure_lookalikes(found, [*columns, *as_names(weight)], groupings, request, standard)
    report.provenance |= scanned.start_digest(people, groupings)() if scanned else {}
    complete(report, among(relevant, int(groupings[0].sizes.sum())), weighted=bool(weight))
    return reading.completed(report, found.warnings)
