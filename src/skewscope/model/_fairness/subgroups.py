"""Among whom is a gap worst? Subgroups are chosen on one half of the people, and measured on the other."""

from functools import partial

import numpy as np
import polars as pl

from skewscope.model._fairness.people import Judged
from skewscope.model._fairness.rates import RATES, Confusion, gaps, rates_of
from skewscope.model.groups import (
    BASE,
    SELECTION,
)
from skewscope.people.attributes import NoAttributesError, attributes_of
from skewscope.people.groups import SMALL, Grouping
from skewscope.people.matrix import lay_out
from skewscope.people.people import People
from skewscope.people.search import choosing_half, search, shortlist
from skewscope.stats.arrays import Floats, Ints, Numbers
from skewscope.tables.read import Table

MOST_GROUPS = 8  # the largest are searched: a subgroup of any other is too small to show a gap
POOL = 100  # attributes whose every pair is tried
FEWEST_CASES = 20  # on each side of a gap, in the choosing half
CAUTION = 2.5  # standard errors: about what the best of so many related tries gains by chance


def gap_merit(counts: Numbers, sizes: Numbers, measures: list[str]) -> Floats:
    """A cautious bound on each gap to the first group, upwards and downwards, by measure and other group.

    The second axis of `counts` holds the four cells of each group.
    """
    cells = counts.reshape(len(counts), -1, 4, *counts.shape[2:]).astype(np.float32)
    hit, among = np.array([RATES[measure] for measure in measures], np.float32).swapaxes(0, 1)
    hits, cases = (np.moveaxis(np.tensordot(part, cells, (1, 2)), 0, 1) for part in (hit, among))
    rate = (hits + 2) / (cases + 4)  # Agresti and Coull's, so that a rate of 0 or 1 has a variance
    variance = np.where(cases >= FEWEST_CASES, rate * (1 - rate) / (cases + 4), 1)
    gap, error = rate[:, :, 1:] - rate[:, :, :1], CAUTION * np.sqrt(variance[:, :, 1:] + variance[:, :, :1])
    return np.stack([gap - error, -gap - error]).clip(min=0).reshape(2, len(counts), -1, *counts.shape[2:])


def worst_subgroups(
    people: Judged,
    table: Table,
    within: list[str],
    categories: list[str],
    *,
    depth: int,
    min_cell: int,
    seed: int,
) -> list[pl.DataFrame]:
    """For each measure, the row of the group and subgroup with the widest gap to the reference."""
    if not depth:
        return []
    try:
        apart = [name for name in table.frame.columns if name not in within]
        attributes = attributes_of(People.of_rows(table), apart, max(min_cell, FEWEST_CASES), categories)
    except NoAttributesError:
        return []
    measures = [measure for measure in RATES if measure != BASE] if people.has_outcomes else [SELECTION]
    sizes = np.bincount(people.group + 1)[1:]
    others = [
        at for at in np.argsort(-sizes, kind="stable") if at != people.reference and people.names[at] != SMALL
    ]
    groups = [people.reference, *others[: MOST_GROUPS - 1]]
    place = np.full(len(people.names) + 1, -1)
    place[groups] = np.arange(len(groups))
    stratum: Ints = np.where(place[people.group] < 0, -1, 4 * place[people.group] + people.cell)
    strata = [Grouping("", [], stratum)]
    half = choosing_half(
        attributes.shuffled(strata, seed, weights=people.weights), [Grouping("", [], people.group)]
    )
    members: list[Ints] = [np.flatnonzero(half & (stratum == at)) for at in range(4 * len(groups))]

    merit = partial(gap_merit, measures=measures)
    counts = attributes.matrix.counts(np.where(half, stratum, -1), len(members))
    columns = shortlist(counts, np.array([*map(len, members)]), merit, POOL)
    # With OR, a rule could take the high scorers of one group and the low scorers of the other.
    chosen = search(lay_out(attributes.matrix, columns, members), merit, depth=depth, best=1, unions=False)
    rows = []
    for at, measure in enumerate(measures):
        if not (candidates := [choice for choice in chosen if choice.target // (len(groups) - 1) == at]):
            continue
        best = max(candidates, key=lambda choice: choice.merit)
        group = groups[1 + best.target % (len(groups) - 1)]
        inside = best.rule.members(lambda at: attributes.matrix.flags(columns[at])) & ~half
        found = Confusion.of(
            people.cell, np.where(inside, people.group, -1), len(people.names), people.weights
        )
        row = gaps(rates_of(found, measure, min_cell), people.reference)[int(group)]
        rule = best.rule.sql(lambda at, negated: attributes.sql(columns[at], negated))
        rows.append(
            row.with_columns(measure=pl.lit(measure), group=pl.lit(people.names[group]), rule=pl.lit(rule))
        )
    return rows
