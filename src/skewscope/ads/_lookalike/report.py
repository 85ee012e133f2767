"""The report on a source audience and its look-alikes."""

from dataclasses import dataclass

import polars as pl

from skewscope.ads._lookalike.expansions import (
    CARRIERS,
    SOURCE,
    Expansion,
    build_expansions,
    carriers,
    expansion_rows,
    log_odds,
)
from skewscope.errors import InputError
from skewscope.people.attributes import Attributes, NoAttributesError, attributes_of
from skewscope.people.groups import Grouping
from skewscope.people.people import People
from skewscope.people.predicates import names_in
from skewscope.people.ratios import UNDER, Standard, disclose
from skewscope.people.report import (
    BY_GROUP,
    MOST_FINDINGS,
    NAMED_GROUP,
    finding,
    ratio_figure,
    ratio_method,
    skew_sentence,
    undecided,
    worth_saying,
)
from skewscope.report import Report
from skewscope.text import count, listing, percent

STAND_IN = (
    "The expansions are built by a stand-in, since no platform publishes its model: naive Bayes on the "
    "attributes, which never sees the sensitive columns. It takes the people outside the source who score "
    "highest, and breaks ties at random. It shows what the attributes allow, not what a platform did."
)
OBSERVED = (
    "The expansions are the observed ones. A naive Bayes model of the largest gives the attributes' weights."
)


@dataclass(frozen=True, slots=True)
class Request:
    source: str
    observed: list[str]
    sizes: list[float]
    best: int
    seed: int
    categories: list[str]


def measure_lookalikes(
    people: People, apart: list[str], groupings: list[Grouping], request: Request, standard: Standard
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
        attributes = attributes_of(people, [*apart, *records], standard.min_cell, request.categories)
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


def report_lookalike(
    rows: pl.DataFrame, carriers: pl.DataFrame, *, observed: bool, lead: str, standard: Standard
) -> Report:
    skewed = worth_saying(rows, "audience", mirror=UNDER)
    findings = []
    for part in skewed.partition_by("sensitive", "group", "verdict", maintain_order=True)[:MOST_FINDINGS]:
        grown = part.filter(pl.col("audience") != SOURCE).sort("size")
        findings += [
            finding("source_skew", skew_sentence("The source audience", row), "lookalike", row, "audience")
            for row in part.filter(audience=SOURCE).iter_rows(named=True)
        ]
        if grown.height:
            row = grown.row(-1, named=True)
            names = carriers.filter(sensitive=row["sensitive"], group=row["group"])["attribute"].head(3)
            text = skew_sentence(
                f"The {'observed' if observed else 'modelled'} look-alike audience of {row['audience']}", row
            )
            if smaller := grown.height - 1:
                text += f" So {'does' if smaller == 1 else 'do'} {count(smaller, 'smaller one')}."
            if len(names):
                text += f" The skew is carried most by {listing(names)}."
            findings.append(finding("lookalike_skew", text, "lookalike", row, "audience"))
    order = (
        pl.concat([skewed, rows.filter(NAMED_GROUP)]).select("sensitive", "group").unique(maintain_order=True)
    )
    drawn = order.join(rows, on=["sensitive", "group"], maintain_order="left_right")
    return Report(
        "Does a look-alike audience inherit its source's skew?",
        {"lookalike": rows, "carriers": carriers},
        findings,
        summary=[
            lead,
            *([] if findings else ["No audience is shown to be skewed."]),
            *undecided(rows, standard),
        ],
        figures=[ratio_figure("From the source to its expansions", drawn, BY_GROUP, "audience", standard)],
        method=[
            OBSERVED if observed else STAND_IN,
            *ratio_method(standard),
            "Expansions that leave the source out are compared with the relevant people outside the source. "
            "A skew must hold a false discovery rate of 5% over all the rows (p_adjusted).",
        ],
        captions={
            "lookalike": "The source and each expansion; size is the audience's share of all the people.",
            "carriers": "The attributes that add most to the gap between a group's mean score and the "
            "others'. weight is the attribute's log odds ratio; in_group and in_others are the shares who "
            "have it.",
        },
    )
