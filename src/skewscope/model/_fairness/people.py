"""The people whom a model or a rule has judged: their groups, the decisions, and what truly happened."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skewscope.errors import InputError
from skewscope.model.frames import Frame
from skewscope.model.groups import group_named, read_groups, read_outcome
from skewscope.people.columns import numbers_in, read_weights
from skewscope.people.groups import SMALL, pool_small
from skewscope.people.predicates import names_in, quoted
from skewscope.stats.arrays import Floats, Ints
from skewscope.tables.read import Table, read_table
from skewscope.tables.sheet import key
from skewscope.text import count

MOST_GROUPS = 200  # more are ids or amounts; each would also take from the power of the others


@dataclass(frozen=True, slots=True)
class Judged:
    """`group` indexes `names`, and is −1 for those who are left out. `actual` is all 0 without outcomes."""

    by: str
    names: list[str]
    reference: int
    group: Ints
    predicted: Ints
    actual: Ints
    has_outcomes: bool
    weights: Floats | None
    notes: list[str]

    @property
    def cell(self) -> Ints:
        return 2 * self.actual + self.predicted


def open_table(source: Any, named: list[str], *, everything: bool) -> Table:
    """The `named` columns, or all. An array's columns are x0, x1 and so on, as for `model influence`."""
    wanted = set(map(key, named))

    def keep(names: list[str]) -> list[str]:
        return [name for name in names if everything or key(name) in wanted]

    if isinstance(source, np.ndarray):
        source = Frame.of(source).polars
    return read_table(source, role="people", expect=named, keep=keep, coded=True)


def decisions_in(
    table: Table, predicted: str, cutoff: float | None, positive: Any
) -> tuple[Ints, str | None]:
    """The decisions, and the column of scores that they were cut from, if there is one."""
    if cutoff is not None:
        predicted = f"{quoted(table.require(predicted, option=False))} >= {cutoff:.17f}"
    decisions = read_outcome(table, predicted, "--predicted", positive)
    named = set() if table.find(predicted) else {table.find(name) for name in names_in(predicted)}
    if len(named) == 1 and (column := named.pop()):
        scores = numbers_in(table, column)
        return decisions, column if scores is not None and scores.drop_nulls().n_unique() > 2 else None
    return decisions, None


def read_scores(table: Table, column: str) -> Floats:
    column = table.require(column, option=False)
    scores = numbers_in(table, column)
    return (table.numbers(column) if scores is None else scores).to_numpy()


def judged(
    table: Table,
    predicted: Ints,
    *,
    actual: str | None,
    group: list[Any],
    reference: Any,
    weight: str | None,
    positive: Any,
    min_cell: int,
) -> Judged:
    outcome = (
        np.zeros_like(predicted) if actual is None else read_outcome(table, actual, "--actual", positive)
    )
    weights, grouping = read_weights(table, weight), read_groups(table, group)
    kept, notes = np.ones(len(predicted), np.bool_), []
    for cause, present in (
        ("a decision", predicted >= 0),
        ("a true outcome", outcome >= 0),
        ("a known group", grouping.known[grouping.codes]),
        ("any weight", kept if weights is None else weights > 0),
    ):
        if lacking := np.count_nonzero(kept & ~present):
            notes.append(f"Left out: {count(lacking, 'row')} without {cause}.")
        kept = kept & present
    grouping = pool_small(replace(grouping, codes=np.where(kept, grouping.codes, -1)), min_cell)
    named = [name for name in grouping.names if name != SMALL]
    if not 2 <= len(named) <= MOST_GROUPS:
        raise InputError(
            " ".join(
                [
                    f'"{grouping.sensitive}" has {count(len(named), "group")} of at least',
                    f"{count(max(min_cell, 1), 'person', 'people')}, and 2 to {MOST_GROUPS} can be compared.",
                    *notes,
                ]
            )
            + ' Choose another --group, a cut such as "age < 25", or a lower --min-cell.'
        )
    largest = named[int(grouping.sizes[: len(named)].argmax())]
    chosen = largest if reference is None else group_named(reference, named, grouping.sensitive)
    return Judged(
        grouping.sensitive,
        grouping.names,
        grouping.names.index(chosen),
        grouping.codes,
        predicted.clip(min=0),
        outcome.clip(min=0),
        actual is not None,
        weights,
        notes,
    )
