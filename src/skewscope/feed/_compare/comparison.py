"""The tables of `feed compare`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._compare.contrasts import MORE, Family, permuted, with_figures
from skewscope.feed._compare.groups import (
    between_groups,
    between_periods,
    is_after,
    named_groups,
    rows_to_test,
    with_periods,
)
from skewscope.feed._compare.overlap import MOST_OVERLAPPED, overlap_table
from skewscope.feed._measure.estimates import Measures, estimator_of, sheet_for
from skewscope.feed._measure.measuring import Result, drift_tables, with_verdicts
from skewscope.feed._measure.outcomes import outcome_by
from skewscope.feed._measure.rows import Rows
from skewscope.feed._measure.units import Design, combined
from skewscope.options import Tables
from skewscope.stats.means import contrast
from skewscope.stats.permutation import GroupTest
from skewscope.text import listing

STEEPER = ("rises more in A", "rises more in B")
_FIRST = ("value", "k", "share_a", "share_b", "difference", "low", "high", "p_adjusted", "verdict", "p")


def compare_rows(
    rows: Rows,
    groups: Sequence[str] | None,
    by: str | None,
    split: str | None,
    pair: str | None,
    margin: float | None,
    checked: Tables | None,
    seed: int,
) -> Result:
    if split is not None and (rows.question.along or (pair and groups is None)):
        raise InputError(
            "--split compares two periods, and cannot be combined with --along, or alone with --pair."
        )
    if groups is None and split is not None:
        design, warnings = between_periods(rows, split), list[str]()
    else:
        design, warnings = between_groups(rows, named_groups(rows.feed.viewers, groups), pair, seed)
    rows, changes = design.rows, groups is not None and split is not None
    measured = with_periods(design, is_after(rows, split)) if groups and split else design
    outcomes = [rows.outcome(text) for text in rows.question.of]
    estimator = estimator_of(design, outcomes, sheet_for(checked, outcomes))
    outcomes += [outcome_by(by, rows.column(by))] if by else []
    if margin is not None and not 0 < margin < (
        1 if all(outcome.is_share for outcome in outcomes) else np.inf
    ):
        raise InputError(
            f"--margin is a difference above 0, such as 0.02 for 2 points of a share, and is {margin:g}."
        )
    kept, cautions = (
        (None, [])
        if estimator.correction
        else rows_to_test(design, combined(measured.group, design.unit, rows.account)[0], seed)
    )

    # What was named is tested by itself, and not corrected together with every value of a column.
    families = [
        family
        for is_list in (False, True)
        if (family := [each for each in outcomes if each.is_list == is_list])
    ]
    parts = [
        Family(replace(estimator, design=measured), family, changes).compared(kept, margin, seed)
        for family in families
    ]
    differences = pl.concat(
        [table.with_columns(primary=at == 0) for at, (table, _, _) in enumerate(parts)], how="diagonal"
    )
    differences, (_, test, measures) = differences.with_columns(value="of"), parts[0]
    levels = differences.filter(~pl.col("sloped"))
    tables = {
        "differences": levels.select(*_FIRST, pl.exclude(_FIRST)),
        "overall": _overall(design, levels, test),
    }
    if rows.question.of and not changes:
        named = outcomes[: len(rows.question.of)]
        tables["measures"] = pl.concat(map(estimator.table, named), how="diagonal")
    if rows.question.along:
        tables |= _with_gaps(with_verdicts(drift_tables([estimator], outcomes)), differences.filter("sloped"))
    if groups is not None and len(set(groups)) > 1 and design.block is None and not estimator.correction:
        tables["aa_check"] = _aa_checks(measures, design, seed)
    if (
        by
        and rows.feed.has("seen_at")
        and rows.top[-1]
        and 1 < len(np.unique(rows["viewer"])) <= MOST_OVERLAPPED
    ):
        tables["overlap"] = overlap_table(rows, rows.top[-1])
    return Result(design, outcomes, tables, estimator.correction, [*warnings, *cautions, *_absent(rows)])


def _overall(design: Design, differences: pl.DataFrame, test: GroupTest) -> pl.DataFrame:
    a, b, *more = design.groups
    units = (
        differences.group_by("a", "b").agg(pl.max("units_a", "units_b")).select(pl.min("units_a", "units_b"))
    )
    names = {"a": listing(design.groups, len(more) + 2), "b": None} if more else {"a": a, "b": b}
    row = names | {"unit": design.noun, **units.row(0, named=True), "p": test.overall, "exact": test.exact}
    return pl.DataFrame([row | {"paired": design.block is not None}], schema_overrides={"b": pl.String})


def _with_gaps(tables: dict[str, pl.DataFrame], gaps: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The groups' slopes, and below them the difference between each two."""
    gaps = gaps.with_columns(
        group=pl.format("{} minus {}", "a", "b"),
        slope="difference",
        units=pl.min_horizontal("units_a", "units_b"),
        verdict=pl.col("verdict").replace(MORE, STEEPER),
    )
    return tables | {
        "drift": pl.concat(
            [tables["drift"], gaps.select(*tables["drift"].columns, "a", "b")], how="diagonal_relaxed"
        )
    }


def _aa_checks(measures: Measures, design: Design, seed: int) -> pl.DataFrame:
    """Each group against itself, in random halves."""
    index, rows = measures.index, []
    deepest = (index["k"].eq_missing(design.rows.top[-1]) & ~index["sloped"]).to_numpy()
    for name, sample in zip(design.groups, map(with_figures, measures.samples), strict=True):
        if (size := len(sample.values)) > 1:
            order = np.random.default_rng(seed).permutation(size)
            halves = [sample.take(np.sort(half)) for half in np.split(order, [size // 2])]
            gaps = np.nan_to_num(np.abs(contrast(*halves).difference.estimate))
            at = int(np.where(deepest, gaps, -1).argmax())
            rows.append(
                (
                    name,
                    size,
                    index["k"][at],
                    index["of"][at],
                    gaps[at],
                    permuted(halves, None, seed).overall,
                    index["kind"][at],
                )
            )
    kinds = {
        "group": str,
        "viewers": int,
        "k": int,
        "value": str,
        "largest_difference": float,
        "p": float,
        "kind": str,
    }
    return pl.DataFrame(rows, schema=kinds, orient="row")


def _absent(rows: Rows) -> list[str]:
    if "viewers" not in rows.feed.tables:
        return []
    present = {name.lower() for viewer in rows.feed.viewers for name in viewer.spellings}
    absent = [name for name in rows.feed.tables["viewers"].rows["viewer"] if name.lower() not in present]
    return [f"The list of viewers names {listing(absent)}, of whom there is no impression."] * bool(absent)
