"""The units' figures for every measure of a question, and each group's estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._measure.correction import Correction, correct
from skewscope.feed._measure.outcomes import Outcome
from skewscope.feed._measure.sheet import Sheet, read_sheet
from skewscope.feed._measure.units import Cells, Design, steps_of
from skewscope.options import Tables
from skewscope.stats.arrays import Bools, Floats
from skewscope.stats.intervals import Interval
from skewscope.stats.means import Sample, mean_of

SHARE, MEAN = "share", "mean"
# The tables' own columns, which one of --per must not replace.
RESERVED = (
    "group",
    "of",
    "value",
    "k",
    "a",
    "b",
    "units",
    "kind",
    "cell",
    "at",
    "low",
    "high",
    "verdict",
    "cause",
)
INTERNAL = ("cell", "floor", "ceiling", "listed", "sloped", "primary")


@dataclass(frozen=True, slots=True)
class Measures:
    """`index` has a row for each column of the samples: the columns of --per, of, k, kind, and `INTERNAL`."""

    index: pl.DataFrame
    samples: list[Sample]  # one for each group

    @classmethod
    def joined(cls, parts: Sequence["Measures"]) -> "Measures":
        def side_by_side(samples: Sequence[Sample]) -> Sample:
            first = samples[0]
            exposures = [sample.checks.exposure for sample in samples if sample.checks]
            return replace(
                first,
                values=np.hstack([sample.values for sample in samples]),
                trials=np.hstack([sample.trials for sample in samples]),
                least=np.hstack([sample.least + np.zeros(sample.values.shape[1]) for sample in samples]),
                checks=first.checks and replace(first.checks, exposure=np.hstack(exposures)),
            )

        by_group = zip(*(part.samples for part in parts), strict=True)
        return cls(pl.concat([part.index for part in parts]), [side_by_side(each) for each in by_group])

    def bounds(self, interval: Interval) -> dict[str, Floats]:
        """The bounds of a mean, which cannot leave the range of a share."""
        is_share = (self.index["kind"] == SHARE).to_numpy() & ~self.index["sloped"].to_numpy()
        low, high = (np.where(is_share, bound.clip(0, 1), bound) for bound in (interval.low, interval.high))
        return {"low": low, "high": high}


@dataclass(frozen=True, slots=True)
class Estimator:
    design: Design
    cells: Cells
    correction: Correction | None = None

    def measures(self, outcome: Outcome, *, kept: Bools | None = None, slopes: bool = False) -> Measures:
        """The figures at each depth, or their slopes along the drift at the deepest."""
        rows = self.design.rows
        steps = steps_of(rows, rows.question.along) if slopes and rows.question.along else None
        return self._at(rows.top[-1:] if slopes else rows.top, outcome, kept, steps)

    def table(self, outcome: Outcome) -> pl.DataFrame:
        """Each group's estimates. Where posts have no value, also their share and the bounds that they leave."""
        measures = self.measures(outcome)
        table = means(measures, self.design.groups)
        if self.correction:
            return table.with_columns(raw=self.raw(outcome).ravel())
        if outcome.known[outcome.codes].all():
            return table
        unknown = self.unknown(outcome)
        return table.with_columns(
            **dict(zip(("missing", "least", "most"), unknown.reshape(3, -1), strict=True))
        )

    def curve(self, outcome: Outcome) -> pl.DataFrame:
        rows = self.design.rows
        along = replace(self, cells=self.cells.along(steps_of(rows, rows.question.along or "")))
        table = means(along._at(rows.top[-1:], outcome, None, None), self.design.groups)
        return table.filter(pl.col("units") > 0)

    def raw(self, outcome: Outcome) -> Floats:
        """Groups × measures: the estimates by the labels alone."""
        samples = replace(self, correction=None).measures(outcome).samples
        return np.array([mean_of(sample).interval.estimate for sample in samples])

    def unknown(self, outcome: Outcome) -> Floats:
        """The share of slots with no value, and the figure if all those were the least or the most (Manski)."""
        samples = self.design.samples(outcome.with_missing(), self.cells, self.design.rows.top)
        figures = np.array(
            [mean_of(replace(each, trials=each.trials * np.nan)).interval.estimate for each in samples]
        )
        figures = figures.reshape(len(samples), -1, len(outcome.names) + 1)
        missing, as_zero = figures[..., -1:], figures[..., :-1]
        columns = [missing + 0 * as_zero, *(as_zero + limit * missing for limit in outcome.limits)]
        return np.reshape(columns, (3, len(samples), -1))

    def _at(
        self, top: tuple[int | None, ...], outcome: Outcome, kept: Bools | None, steps: Floats | None
    ) -> Measures:
        outcome = self.correction.outcome if self.correction else outcome
        samples = self.design.samples(outcome, self.cells, top, kept=kept, steps=steps)
        depth, cell, measure = np.indices((len(top), self.cells.names.height, len(outcome.names))).reshape(
            3, -1
        )
        index = self.cells.names[cell].with_columns(
            of=pl.Series(outcome.names).gather(measure),
            k=pl.Series(top, dtype=pl.Int64).gather(depth),
            kind=pl.lit(SHARE if outcome.is_share else MEAN),
            floor=float(outcome.limits[0]),
            ceiling=float(outcome.limits[1]),
            listed=outcome.is_list,
            sloped=steps is not None,
        )
        return Measures(index, [*map(self.correction.parted, samples)] if self.correction else samples)


def means(measures: Measures, groups: Sequence[str | None]) -> pl.DataFrame:
    """A row for each group and measure."""
    tables = []
    for name, sample in zip(groups, measures.samples, strict=True):
        mean = mean_of(sample)
        numbers: dict[str, Any] = {"units": mean.units, "estimate": mean.interval.estimate}
        numbers |= measures.bounds(mean.interval) | {"freedom": mean.freedom}
        tables.append(measures.index.select(pl.lit(name, pl.String).alias("group"), pl.all(), **numbers))
    return pl.concat(tables)


def sheet_for(checked: Tables | None, outcomes: Sequence[Outcome]) -> Sheet | None:
    if checked is None:
        return None
    if len(outcomes) != 1 or outcomes[0].is_list:
        raise InputError(
            "The answers of --checked are to one question. Give it alone, such as --of topic=health."
        )
    return read_sheet(checked, outcomes[0].names[0], numbers=not outcomes[0].is_share)


def estimator_of(design: Design, outcomes: Sequence[Outcome], sheet: Sheet | None) -> Estimator:
    return Estimator(
        design, Cells.per(design.rows, RESERVED), correct(design, outcomes[0], sheet) if sheet else None
    )


def tidy(table: pl.DataFrame) -> pl.DataFrame:
    """As a report shows it: with no working columns, and null for what could not be computed."""
    table = table.drop(*INTERNAL, "freedom", *["of"] * ("value" in table), strict=False).fill_nan(None)
    return table.select(pl.exclude("kind"), "kind")
