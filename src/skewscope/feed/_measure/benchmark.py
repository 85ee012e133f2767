"""What the estimates are set against where there is no control: a number, a table of shares, or all posts."""

import os
import re
from pathlib import Path

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._measure.estimates import SHARE
from skewscope.feed._measure.outcomes import Condition, outcome_of
from skewscope.feed._measure.rows import Question
from skewscope.options import Reference
from skewscope.stats.arrays import divide
from skewscope.tables.cells import CellError, to_numbers
from skewscope.tables.columns import POST
from skewscope.tables.frames import is_frame
from skewscope.tables.read import Table, read_table
from skewscope.tables.sheet import key
from skewscope.text import listing

_AMOUNTS = (
    "benchmark",
    "share",
    "vote_share",
    "percent",
    "percentage",
    "proportion",
    "count",
    "votes",
    "seats",
)
ROUNDING = 1.02  # published shares may add up to a little over all


def with_benchmark(measures: pl.DataFrame, benchmark: Reference, question: Question) -> pl.DataFrame:
    if is_frame(benchmark) or (isinstance(benchmark, str | os.PathLike) and Path(benchmark).exists()):
        table = read_table(
            benchmark,
            role="benchmark",
            expect=[*_AMOUNTS, *(Condition.of(text).column for text in question.of)],
        )
        values = _from_table(measures, table, question)
    else:
        values = pl.repeat(_number(benchmark), measures.height, eager=True)
    measures = measures.with_columns(benchmark=values)
    if (wrong := measures.filter(pl.col("kind") == SHARE, ~pl.col("benchmark").is_between(0, 1))).height:
        raise InputError(
            f"The benchmark of {wrong['of'][0]} is {wrong['benchmark'][0]:g}, and no share. Write 45% or 0.45."
        )
    base = pl.when(pl.col("benchmark") > 0, pl.col("floor") >= 0).then("benchmark")
    return measures.with_columns(
        difference=pl.col("estimate") - pl.col("benchmark"),
        ratio=pl.col("estimate") / base,
        ratio_low=pl.col("low").clip(0) / base,
        ratio_high=pl.col("high") / base,
    )


def _number(benchmark: Reference) -> float:
    try:
        number = to_numbers(pl.Series([str(benchmark)]))[0]
    except CellError:
        number = None
    if number is None or not np.isfinite(number):
        raise InputError(f'--benchmark takes a number such as 0.45, or a table. "{benchmark}" is neither.')
    return float(number)


def _from_table(measures: pl.DataFrame, table: Table, question: Question) -> pl.Series:
    columns = table.frame.columns
    amount = table.find(*_AMOUNTS) or (columns[1] if len(columns) == 2 and not table.find(*POST) else None)
    if amount is None or key(amount) in [key(Condition.of(text).column) for text in question.of]:
        found = measures["of"].replace_strict(
            _of_posts(table, question), default=None, return_dtype=pl.Float64
        )
    else:
        found = _listed(measures, table, amount, question)
    if not found.count():
        raise InputError(
            f"{table.name} has no benchmark for {listing(measures['of'].unique(maintain_order=True))}. "
            "Spell the values alike."
        )
    return found


def _of_posts(table: Table, question: Question) -> dict[str, float]:
    """A table with a row for each post, which is measured as the impressions are."""
    found: dict[str, float] = {}
    for text in question.of:
        outcome = outcome_of(text, table.text(table.require(Condition.of(text).column, option=False)))
        if outcome.is_list and len(outcome.known) == len(outcome.codes) and not table.find(*POST):
            raise InputError(
                f"{table.name} lists each value once, and has no column of shares. Name it share."
            )
        sizes = np.bincount(outcome.codes, minlength=len(outcome.known)) * outcome.known
        found |= dict(zip(outcome.names, divide(sizes @ outcome.values, sizes.sum()).tolist(), strict=True))
    return found


def _listed(measures: pl.DataFrame, table: Table, amount: str, question: Question) -> pl.Series:
    """A row for each value, perhaps for each group or cell of --per. Amounts are shares, percentages or counts."""
    by = {
        name: column for name in ("group", *question.per) if name in measures and (column := table.find(name))
    }
    named = next((name for name in table.frame.columns if name not in (amount, *by.values())), None)
    parts = [table.text(column).fill_null("") for column in [*by.values(), *filter(None, [named])]]
    rows = pl.DataFrame(
        {
            "cell": ["\n".join(map(key, row[: len(by)])) for row in zip(*parts, strict=True)],
            "amount": table.numbers(amount),
        }
    )
    if (infinite := rows["amount"].is_infinite()).any():
        raise table.error(infinite.arg_true()[0], amount, "is infinite. Correct it.")
    if (measures["kind"] == SHARE).all() and rows.select(pl.max("amount") > 1).item():
        total = pl.sum("amount").over("cell")
        is_count = (total > 100 * ROUNDING).any() | (key(amount) in ("count", "votes", "seats"))
        is_told = is_count | (total > 100 / ROUNDING).all() | bool(re.search("share|percent|%", key(amount)))
        if not rows.select(is_told).item():
            raise InputError(
                f'"{amount}" in {table.name} may hold percentages or counts. Name it percent or count.'
            )
        rows = rows.with_columns(pl.col("amount") / pl.when(is_count).then(total).otherwise(100))
    amounts: dict[tuple[str, ...], float] = {}
    for at, (*names, value) in enumerate(zip(*parts, rows["amount"], strict=True)):
        if amounts.setdefault(tuple(map(key, names)), value) != value:
            raise table.error(
                at, named or amount, "comes twice, with different amounts. Keep one of the rows."
            )

    def lookup(of: str, *cell: str | None) -> float | None:
        spellings = [[of], [Condition.of(of).value]] if named else [[]]
        keys = (tuple(key(name or "") for name in (*cell, *spelled)) for spelled in spellings)
        return next((amounts[each] for each in keys if each in amounts), None)

    return pl.Series([lookup(*row) for row in measures.select("of", *by).iter_rows()], dtype=pl.Float64)
