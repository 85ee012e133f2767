"""An audience that is known from counts alone."""

from dataclasses import dataclass

import polars as pl

from skewscope.ads._audience.measurement import report_estimates
from skewscope.ads._audience.queries import pair_queries
from skewscope.ads._audience.rounded import estimate_rows
from skewscope.ads._formats import estimates, social_watcher
from skewscope.errors import InputError
from skewscope.people.representation.ratios import Standard
from skewscope.report import Report
from skewscope.tables.read import Table

COLUMNS = (*estimates.COLUMNS, *estimates.OVERLAP, *social_watcher.COLUMNS)


@dataclass(frozen=True, slots=True)
class Rounding:
    digits: int | None
    floor: int | None
    total: int | None


def holds_counts(table: Table, target: str | None) -> bool:
    """With a `target`, columns such as `group`, `relevant` and `targeted` describe people."""
    return (
        social_watcher.is_social_watcher(table)
        or estimates.is_overlaps(table)
        or (target is None and estimates.is_counts(table))
    )


def report_counts(
    table: Table,
    sensitive: list[str],
    target: str | None,
    relevant: str | None,
    rounding: Rounding,
    standard: Standard,
) -> Report:
    if min(rounding.digits or 0, rounding.floor or 0) < 0:
        raise InputError("--digits and --floor must be 0 (the counts are exact) or more.")
    warnings: list[str] = []
    if social_watcher.is_social_watcher(table):
        queries = social_watcher.read_queries(table, rounding.digits, rounding.floor)
        (found, warnings), assumed = pair_queries(queries, sensitive, target, relevant), queries.assumed
    elif target or relevant:
        raise InputError(f"{table.name} holds counts, not people: leave out --target and --relevant.")
    elif estimates.is_overlaps(table):
        found, assumed = estimates.read_overlaps(table, rounding.total), "given as ranges"
    else:
        found, assumed = estimates.read_counts(table, sensitive, rounding.digits, rounding.floor)
        if sensitive and table.find("sensitive"):
            found = found.filter(
                pl.col("sensitive").str.to_lowercase().is_in([name.lower() for name in sensitive])
            )
            if found.is_empty():
                raise InputError(
                    f'The column "sensitive" of {table.name} never says {sensitive[0]}. Check --sensitive.'
                )
    report = report_estimates(estimate_rows(found, standard), assumed, standard)
    report.warnings += warnings
    return report
