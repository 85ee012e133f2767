"""The result of testing one property, and the tables that results make."""

from dataclasses import dataclass, field

import polars as pl

from skewscope.ads._explanations.study import Study
from skewscope.ads._formats.evidence import TIME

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
    held = pl.col("held").any() if any_will_do else pl.col("held").all()
    return rows.group_by("viewer", "attribute").agg(held).sort("viewer", "attribute")


def first_faults(cases: pl.DataFrame) -> pl.DataFrame:
    return cases.filter(~pl.col("held")).head(MOST_COUNTEREXAMPLES)


def rate_bounds(cases: pl.DataFrame) -> tuple[float, float]:
    """A fault tends to hit every showing of an ad, or all that one viewer sees, so each column clusters."""
    from skewscope.stats.crossed import crossed_bounds  # loads SciPy, which `ads me` has no use for

    clusters = [column.rank("dense").fill_null(0).to_numpy() for column in cases.drop("held")]
    return crossed_bounds(cases["held"].to_numpy(), clusters)


def properties_table(outcomes: list[Outcome]) -> pl.DataFrame:
    rows = []
    for outcome in outcomes:
        assessed, held = outcome.cases.height, int(outcome.cases["held"].sum())
        row = {"property": outcome.name, "assessed": assessed, "held": held, "unit": outcome.unit}
        if assessed:
            (low, high), verdict = rate_bounds(outcome.cases), HOLDS if held == assessed else FAILS
            rows.append(row | {"rate": held / assessed, "low": low, "high": high, "verdict": verdict})
        else:
            rows.append(row | {"verdict": NOT_ASSESSED, "missing": outcome.missing})
    return pl.DataFrame(rows, PROPERTIES)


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
