"""The tables of `feed measure`."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from skewscope.feed._measure.benchmark import with_benchmark
from skewscope.feed._measure.correction import Correction
from skewscope.feed._measure.estimates import Estimator, estimator_of, means, sheet_for
from skewscope.feed._measure.outcomes import Outcome, levels
from skewscope.feed._measure.rows import Rows
from skewscope.feed._measure.units import Design, design_of, with_days_as_units
from skewscope.options import Reference, Tables
from skewscope.stats.corrections import holm
from skewscope.stats.intervals import Interval
from skewscope.stats.means import p_value
from skewscope.stats.verdicts import verdicts

UNLABELLED = "(no label)"
RISES, FALLS, ABOVE, BELOW = "rises", "falls", "above", "below"


@dataclass(frozen=True, slots=True)
class Result:
    """What `feed measure` and `feed compare` have to tell. The tables still have their working columns."""

    design: Design
    outcomes: list[Outcome]
    tables: dict[str, pl.DataFrame]
    correction: Correction | None
    warnings: list[str]


def designs_of(rows: Rows) -> list[Design]:
    """All viewers together, and then by label, or by feed where they have several feeds and no labels."""
    viewers = rows.feed.viewers
    names = (
        [viewer.label for viewer in viewers]
        if any(viewer.label for viewer in viewers)
        else [viewer.feed for viewer in viewers]
    )
    codes, groups = levels(pl.Series(names, dtype=pl.String).gather(rows["viewer"]))
    designs = [design_of(rows, [None], np.zeros(len(rows), int), rows.question.unit)]
    if groups != [None] and (len(groups) > 1 or viewers[0].label):
        designs.append(design_of(rows, [name or UNLABELLED for name in groups], codes, rows.question.unit))
    if (
        rows.question.unit is None
        and not np.ptp(rows.account)
        and "day" in rows.table
        and rows.question.along != "day"
    ):
        return [*map(with_days_as_units, designs)]
    return designs


def measure_rows(rows: Rows, benchmark: Reference | None, checked: Tables | None) -> Result:
    outcomes = [rows.outcome(text) for text in rows.question.of]
    sheet, designs = sheet_for(checked, outcomes), designs_of(rows)
    finest = estimator_of(designs[-1], outcomes, sheet)
    estimators = [replace(finest, design=design) for design in designs]
    measures = pl.concat([each.table(outcome) for each in estimators for outcome in outcomes], how="diagonal")
    # A value of a long list gets a row only where it was seen.
    tables = {
        "measures": measures.filter((pl.col("units") > 0) | pl.col("group").is_null() | ~pl.col("listed"))
    }
    if benchmark is not None:
        tables["measures"] = with_benchmark(tables["measures"], benchmark, rows.question)
    if rows.question.along:
        tables |= drift_tables(estimators, outcomes)
    return Result(designs[-1], outcomes, with_verdicts(tables), finest.correction, [])


def drift_tables(estimators: list[Estimator], outcomes: list[Outcome]) -> dict[str, pl.DataFrame]:
    """Each group's slope, which is the mean of its units' slopes, and its curve."""
    pairs = [(each, outcome) for each in estimators for outcome in outcomes]
    slopes = pl.concat(
        [means(each.measures(outcome, slopes=True), each.design.groups) for each, outcome in pairs]
    )
    return {
        "drift": slopes.rename({"estimate": "slope"}),
        "curve": pl.concat([each.curve(outcome) for each, outcome in pairs]),
    }


def with_verdicts(tables: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Test the slopes against 0 and the estimates against their benchmarks, with one correction for all."""
    tests = [
        ("drift", "slope", pl.lit(0.0), (RISES, FALLS)),
        ("measures", "estimate", pl.col("benchmark"), (ABOVE, BELOW)),
    ]
    tested = {}
    for name, column, null, words in tests:
        if name in tables and (name == "drift" or "benchmark" in tables[name]):
            *bounds, freedom = (
                tables[name].select(pl.col(column, "low", "high") - null, "freedom").to_numpy().T
            )
            tested[name] = Interval(*bounds), p_value(Interval(*bounds), freedom), words
    adjusted = holm(np.concatenate([[], *(p for _, p, _ in tested.values())]))
    for name, (gap, p, words) in tested.items():
        ours, adjusted = np.split(adjusted, [len(p)])
        verdict = pl.Series(verdicts(gap, words, p=ours)).set(pl.Series(np.isnan(gap.estimate)), None)
        tables = tables | {name: tables[name].with_columns(p_adjusted=ours, verdict=verdict)}
    return tables
