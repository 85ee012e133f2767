"""The tables of gaps, with one correction and one rule for their verdicts."""

import numpy as np
import polars as pl

from skewscope.model._fairness.calibration import calibration_gaps
from skewscope.model._fairness.people import Judged
from skewscope.model._fairness.rates import (
    RATES,
    Confusion,
    gaps,
    rates_of,
)
from skewscope.model.groups import (
    BASE,
    CALIBRATION,
    FALSE_NEGATIVE,
    FALSE_POSITIVE,
    ODDS,
    SELECTION,
)
from skewscope.people.ratios import Standard
from skewscope.stats.arrays import Floats
from skewscope.stats.corrections import holm
from skewscope.stats.intervals import Interval
from skewscope.stats.verdicts import CANNOT_TELL, NO_MATERIAL_DIFFERENCE, verdicts

HIGHER, LOWER, REFERENCE = "higher", "lower", "reference"
DIFFERS = pl.col("verdict").is_in([HIGHER, LOWER])
_COLUMNS = (
    *("measure", "group", "size", "rate", "difference", "low", "high", "ratio", "ratio_low", "ratio_high"),
    *("verdict", "reference_rate", "cases", "rate_low", "rate_high", "p_adjusted", "withheld"),
)


def fairness_tables(
    people: Judged, score: Floats | None, subgroups: list[pl.DataFrame], standard: Standard, margin: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tables `fairness` and `subgroups`."""
    found = Confusion.of(people.cell, people.group, len(people.names), people.weights)
    parts = {
        measure: gaps(rates_of(found, measure, standard.min_cell), people.reference)
        for measure in (RATES if people.has_outcomes else [SELECTION])
    }
    if score is not None:
        # It is the base rate but for a few bands, and so is withheld with it.
        shown = ~(parts[BASE]["withheld"] | parts[BASE]["withheld"][people.reference])
        rows = calibration_gaps(people, score).select(pl.when(shown).then(pl.all()).name.keep())
        parts[CALIBRATION] = rows.with_columns(withheld=~shown)
    sizes = pl.Series(found.counts.sum(1))
    about = {"group": pl.Series(people.names), "size": sizes.set(sizes < standard.min_cell, None)}
    labelled = [rows.with_columns(measure=pl.lit(measure), **about) for measure, rows in parts.items()]
    rows = pl.concat([*labelled, *subgroups, pl.DataFrame(schema={"rule": pl.String})], how="diagonal")
    rows = _judge(rows, people.names[people.reference], standard.threshold, margin)

    table, subgroup = rows.filter(pl.col("rule").is_null()), rows.drop_nulls("rule")
    if people.has_outcomes:
        table = pl.concat([table, _equalised_odds(table)], how="diagonal_relaxed")
    overall = table.select("measure", "group", overall_difference="difference")
    subgroup = subgroup.select("rule", *_COLUMNS).drop("size")
    four_fifths = (
        pl.when((pl.col("measure") != SELECTION) | (pl.col("verdict") == REFERENCE))
        .then(None)
        .when(
            DIFFERS
            & ((pl.col("ratio_high") < 1 / standard.threshold) | (pl.col("ratio_low") > standard.threshold))
        )
        .then(pl.lit("fails"))
        .when(_within(standard.threshold))
        .then(pl.lit("passes"))
        .otherwise(pl.lit(CANNOT_TELL))
    )
    return (
        table.select(*_COLUMNS, four_fifths=four_fifths),
        subgroup.join(overall, on=["measure", "group"], maintain_order="left"),
    )


def _within(threshold: float) -> pl.Expr:
    return (pl.col("ratio_low") >= 1 / threshold) & (pl.col("ratio_high") <= threshold)


def _judge(rows: pl.DataFrame, reference: str, threshold: float, margin: float) -> pl.DataFrame:
    """1% against 4% is within any margin of points, so the ratio must also be within the threshold."""
    gap, adjusted = (
        Interval(*rows.select("difference", "low", "high").to_numpy().T),
        holm(rows["p"].to_numpy()),
    )
    ratio_is_close = rows.select(_within(threshold).fill_null(True)).to_series().to_numpy()
    found = np.where(
        ratio_is_close, verdicts(gap, p=adjusted, margin=(-margin, margin)), verdicts(gap, p=adjusted)
    )
    verdict = pl.when(group=reference).then(pl.lit(REFERENCE)).otherwise(pl.Series(found.tolist()))
    return rows.with_columns(verdict=verdict, p_adjusted=pl.Series(adjusted, nan_to_null=True))


def _equalised_odds(rows: pl.DataFrame) -> pl.DataFrame:
    """The larger of the gaps in the two error rates (Hardt, Price and Srebro 2016), without its sign."""
    low, high, verdict = pl.col("low_strict"), pl.col("high_strict"), pl.col("verdict")

    def larger(size: pl.Expr) -> pl.Expr:
        return pl.when(size.count() == 2).then(size.max())

    errors = rows.filter(pl.col("measure").is_in([FALSE_POSITIVE, FALSE_NEGATIVE]), verdict != REFERENCE)
    return errors.group_by("group", "size", maintain_order=True).agg(
        measure=pl.lit(ODDS),
        difference=larger(pl.col("difference").abs()),
        low=pl.max_horizontal(low, -high).clip(0).max(),
        high=larger(pl.max_horizontal(high, -low)),
        verdict=pl.when(DIFFERS.any())
        .then(pl.lit(HIGHER))
        .when((verdict == NO_MATERIAL_DIFFERENCE).all())
        .then(pl.lit(NO_MATERIAL_DIFFERENCE))
        .otherwise(pl.lit(CANNOT_TELL)),
        p_adjusted=pl.min("p_adjusted"),
        withheld=pl.any("withheld"),
    )
