"""The result of testing one property, and the tables that results make."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from skewscope.ads._explanations.study import Study, pair
from skewscope.ads._formats.evidence import TIME
from skewscope.people.duplicates import distinct
from skewscope.stats.intervals import clopper_pearson

HOLDS, FAILS, NOT_ASSESSED = "holds", "fails", "cannot be assessed"
OF_A_VIEWER = "attributes of a viewer"
MOST_COUNTEREXAMPLES = 1000  # for each property

BROKEN = pl.Schema(
    [
        ("ad", pl.Int32),
        ("viewer", pl.Int32),
        ("seen_at", TIME),
        ("attribute", pl.Int32),
        ("detail", pl.String),
    ]
)
PROPERTIES = pl.Schema(
    [("property", pl.String), ("assessed", pl.Int64), ("held", pl.Int64)]
    + [(name, pl.Float64) for name in ("rate", "low", "high")]
    + [(name, pl.String) for name in ("verdict", "unit", "missing")]
)


@dataclass(frozen=True, slots=True)
class Outcome:
    """`cases` has a row for each test: `held`, and the columns by which tests are not independent."""

    name: str
    unit: str
    missing: str  # the data or experiment that a test needs, should there be none
    cases: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema={"held": pl.Boolean}))
    broken: pl.DataFrame = field(default_factory=BROKEN.to_frame)


def by_viewer_and_attribute(rows: pl.DataFrame, *, any_will_do: bool = False) -> pl.DataFrame:
    """A case for each viewer and attribute, in order, that holds if all of its rows do (or any)."""
    keys = (
        rows.select(2 * pair("viewer", "attribute") + (pl.col("held") != any_will_do)).to_series().to_numpy()
    )
    keys = distinct(keys, ignored_bits=1)
    cases = pl.DataFrame({"viewer": keys >> 33, "attribute": keys >> 1 & 0xFFFFFFFF}).cast(pl.Int32)
    return cases.with_columns(held=pl.Series((keys & 1) != any_will_do))


def first_faults(cases: pl.DataFrame) -> pl.DataFrame:
    return cases.filter(~pl.col("held")).head(MOST_COUNTEREXAMPLES)


def rate_bounds(cases: pl.DataFrame) -> tuple[float, float]:
    """Bounds on the rate of `held` that allow for clustering by each of the other columns.

    A fault tends to hit every showing of an ad, or everything that one viewer sees. Where all cases
    agree, nothing shows how they cluster, and each cluster counts once.
    """
    from skewscope.stats.clustered import share_interval  # loads SciPy, which `ads me` has no use for

    held, total = int(cases["held"].sum()), cases.height
    intervals = [clopper_pearson([held], [total])]
    for column in cases.drop("held").columns:
        cluster = (
            (cases[column].rank("dense") if cases[column].dtype == pl.UInt64 else cases[column] + 1)
            .fill_null(0)
            .to_numpy()
        )
        sizes, hits = np.bincount(cluster), np.bincount(cluster, cases["held"].to_numpy())
        sizes, hits = sizes[sizes > 0], hits[sizes > 0]
        if len(sizes) > 1:
            whole = total**2 / np.square(sizes, dtype=float).sum()
            agree = held in (0, total)
            intervals.append(
                clopper_pearson([whole * held / total], [whole])
                if agree
                else share_interval(hits[:, None], sizes)
            )
    return min(float(found.low[0]) for found in intervals), max(float(found.high[0]) for found in intervals)


def properties_table(outcomes: list[Outcome]) -> pl.DataFrame:
    rows: list[tuple[object, ...]] = []
    for outcome in outcomes:
        if assessed := outcome.cases.height:
            held = int(outcome.cases["held"].sum())
            verdict = HOLDS if held == assessed else FAILS
            rows.append(
                (
                    outcome.name,
                    assessed,
                    held,
                    held / assessed,
                    *rate_bounds(outcome.cases),
                    verdict,
                    outcome.unit,
                    None,
                )
            )
        else:
            rows.append((outcome.name, 0, 0, None, None, None, NOT_ASSESSED, outcome.unit, outcome.missing))
    return pl.DataFrame(rows, PROPERTIES, orient="row")


def counterexamples(study: Study, outcomes: list[Outcome]) -> pl.DataFrame:
    rows = pl.concat(
        outcome.broken.select(BROKEN.names())
        .cast(BROKEN)
        .bottom_k(MOST_COUNTEREXAMPLES, by=BROKEN.names())
        .sort(BROKEN.names())
        .select(pl.lit(outcome.name).alias("property"), pl.all())
        for outcome in outcomes
    )
    return rows.with_columns(
        ad=study.ads.gather(rows["ad"]),
        viewer=study.viewers.gather(rows["viewer"]),
        attribute=study.attributes["name"].gather(rows["attribute"]),
    )
