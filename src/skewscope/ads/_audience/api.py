"""The public function of `ads audience`."""

from __future__ import annotations

from skewscope.errors import InputError
from skewscope.options import SEED, Columns, Names, TableLike, as_names
from skewscope.people import MIN_CELL, THRESHOLD
from skewscope.report import Report, command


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
    weight: str | None = None,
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
        weight: A column of survey weights.
        threshold: The disparity that counts as skew.
        min_cell: Withhold counts of fewer people than this. 0 withholds nothing.
        column: NAME=COLUMN for a column that is called something else. Repeatable.
        seed: Recorded only: nothing here is random.

    Returns:
        The table `audience`, and `match` for a list.
    """
    from skewscope.ads._audience import estimates
    from skewscope.ads._audience.report import report_list, report_target
    from skewscope.people.contacts import is_contact_column, read_customers
    from skewscope.people.people import open_people, people_of
    from skewscope.people.predicates import names_in
    from skewscope.people.ratios import Standard
    from skewscope.people.reading import Reading
    from skewscope.people.report import among, complete

    standard, columns, reading = Standard(threshold, min_cell), as_names(sensitive), Reading(column)
    needed = [
        *names_in(target),
        *names_in(relevant),
        *filter(None, (target, relevant, weight)),
        *estimates.COLUMNS,
    ]
    table = open_people(people, columns, reading, needed, is_contact_column if list is not None else None)
    if list is None and estimates.holds_counts(table, target):
        if weight:
            raise InputError(f"{table.name} holds counts, not people: leave out --weight.")
        report = estimates.report_counts(
            table, columns, target, relevant, standard, digits=digits, floor=floor, total=total
        )
        return reading.completed(complete(report, "from counts of people"))
    if target is None and list is None:
        raise InputError(
            'Say who is targeted: --target "a SQL condition", or --list FILE for a customer list.'
        )

    found = people_of(table, attributes, reading)
    groupings = found.groupings(columns, found.relevant(relevant), intersect, min_cell, weight)
    members = found.relevant(None) if target is None else found.select(target, "--target")
    if list is None:
        report = report_target(members, groupings, relevant, standard)
    else:
        report = report_list(
            found,
            read_customers(list, reading),
            narrowed=members,
            groupings=groupings,
            relevant=relevant,
            calling_code=calling_code,
            standard=standard,
        )
    complete(report, among(relevant, int(groupings[0].sizes.sum())), weighted=bool(weight))
    return reading.completed(report, found.warnings)
