"""Build or take the expansions of a source audience, and measure them."""

from dataclasses import dataclass

import polars as pl

from skewscope.ads._lookalike.growth import CARRIERS, Expansion, build_expansions, carriers, expansion_rows
from skewscope.ads._lookalike.reporting import report_lookalike
from skewscope.ads._lookalike.stand_in import log_odds
from skewscope.errors import InputError
from skewscope.people.attributes import Attributes
from skewscope.people.catalogue import NoAttributesError, attributes_of
from skewscope.people.groups import Grouping
from skewscope.people.people import People
from skewscope.people.predicates import names_in
from skewscope.people.representation.ratios import Standard
from skewscope.people.representation.rows import disclose
from skewscope.report import Report
from skewscope.text import count, percent


@dataclass(frozen=True, slots=True)
class Request:
    source: str
    observed: list[str]
    sizes: list[float]
    best: int
    seed: int
    categories: list[str]


def measure_lookalikes(
    people: People, sensitive: list[str], groupings: list[Grouping], request: Request, standard: Standard
) -> tuple[Report, Attributes | None]:
    if request.best < 0:
        raise InputError(f"--best is {request.best}, but must be 0 or more.")
    source = people.select(request.source, "--source")
    if not request.observed and not (request.sizes and all(0 < size < 100 for size in request.sizes)):
        raise InputError("--size is a percentage of all the people: give one between 0 and 100, such as 1.")
    # A column that records who was in an expansion would explain that expansion perfectly, and say nothing.
    records = [
        name for predicate in request.observed for name in names_in(predicate) if people.table.find(name)
    ]
    try:
        attributes = attributes_of(people, [*sensitive, *records], standard.min_cell, request.categories)
    except NoAttributesError:
        if not request.observed:
            raise
        attributes = None

    if attributes is not None and not request.observed:
        expansions, weights = build_expansions(attributes, source, request.sizes, request.seed, groupings)
        how = f"built by a stand-in model from {count(len(attributes.names), 'attribute')}"
    else:
        expansions = [Expansion(text, people.select(text, "--observed")) for text in request.observed]
        expansions.sort(key=lambda expansion: expansion.members.sum())
        how = "as observed"
        if attributes is not None:
            weights = log_odds(attributes.matrix, expansions[-1].members & ~source, among=~source)
    carried = []
    if attributes is not None:
        outside = [grouping.among(~source) for grouping in groupings]
        of_source, _ = disclose([source], groupings, standard.min_cell, total_known=True)
        held = attributes.disclose(outside, standard.min_cell)
        for grouping, shown, sizes in zip(outside, held, of_source, strict=True):
            hidden = shown.group.hidden | shown.others.hidden | sizes.group.hidden | sizes.others.hidden
            carried.append(carriers(attributes, weights, grouping, request.best, ~hidden))
    report = report_lookalike(
        expansion_rows(source, expansions, groupings, standard),
        pl.concat([CARRIERS.to_frame(), *carried]),
        observed=bool(request.observed),
        lead=f"A source of {percent(source.mean())} of {count(len(people), 'person', 'people')}, and "
        f"{count(len(expansions), 'expansion')} {how}.",
        standard=standard,
    )
    return report, attributes
