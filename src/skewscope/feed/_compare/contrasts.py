"""Each two groups against each other, with one correction for a family of outcomes."""

from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
import polars as pl

from skewscope.feed._measure.estimates import SHARE, Estimator, Measures
from skewscope.feed._measure.outcomes import Outcome
from skewscope.stats.arrays import Bools, Floats
from skewscope.stats.corrections import holm
from skewscope.stats.intervals import Interval
from skewscope.stats.means import Contrast, Sample, contrast
from skewscope.stats.permutation import GroupTest, dispersion_weights, permutation_test, smallest_p
from skewscope.stats.verdicts import CANNOT_TELL, significant, verdicts

MORE = ("more in A", "more in B")
TOO_FEW = "too few units"
MOST_WITH_ZEROS = 1000  # values; of more, those that neither group saw get no row


class Family:
    """Outcomes that share one correction for testing many things."""

    def __init__(self, estimator: Estimator, outcomes: list[Outcome], changes: bool) -> None:
        self.estimator, self.outcomes, self.changes = estimator, outcomes, changes
        self.groups = estimator.design.groups[:: 2 if changes else 1]

    def compared(
        self, kept: Bools | None, margin: float | None, seed: int
    ) -> tuple[pl.DataFrame, GroupTest, Measures]:
        """A row for each two groups and each measure, the test of all groups, and the figures that it tests."""
        figures, favour = self._figures(None)
        tested, favour = (figures, favour) if kept is None else self._figures(kept)
        samples, pairs = self._changed(figures).samples, list(combinations(range(len(self.groups)), 2))
        contrasts = [contrast(samples[a], samples[b]) for a, b in pairs]
        least = np.array([_smallest_p(samples[a], samples[b]) for a, b in pairs])[:, None]
        if self.estimator.correction:
            # Corrected figures share the errors of the checked posts, so they cannot be permuted.
            p = np.maximum(np.nan_to_num([found.p for found in contrasts], nan=1), least)
            adjusted = holm(p)
            overall = GroupTest(float(adjusted.min()), p[0], adjusted[0], exact=False)
        else:
            units = self._changed(tested).samples
            tests = [permuted([units[a], units[b]], favour, seed) for a, b in pairs]
            overall = tests[0] if len(pairs) == 1 else permuted(units, favour, seed)
            # Once the groups are known to differ in one measure, all but one can still be alike (Shaffer 1986).
            times = max(comb(len(self.groups) - (figures.index.height == 1), 2), 1)
            p, least = np.array([test.p for test in tests]), least * times
            adjusted = np.clip(times * np.array([test.adjusted for test in tests]), overall.overall, 1)
        tables = [
            self._table(
                figures, pair, contrasts[at], p[at], adjusted[at], not significant(least[at]).all(), margin
            )
            for at, pair in enumerate(pairs)
        ]
        return self._described(pl.concat(tables), figures, pairs), overall, self._changed(figures)

    def _figures(self, kept: Bools | None) -> tuple[Measures, Floats]:
        parts = [self.estimator.measures(outcome, kept=kept) for outcome in self.outcomes]
        favour = [
            self._favour(part, len(outcome.names)) for part, outcome in zip(parts, self.outcomes, strict=True)
        ]
        if self.estimator.design.rows.question.along:
            parts += [self.estimator.measures(outcome, kept=kept, slopes=True) for outcome in self.outcomes]
        joined = Measures.joined(parts)
        return joined, np.concatenate([*favour, np.ones(joined.index.height - sum(map(len, favour)))])

    def _favour(self, figures: Measures, values: int) -> Floats:
        if values == 1:
            return np.ones(figures.index.height)
        levels = figures.samples[1::2] if self.changes else figures.samples
        tested, shares = (
            np.vstack([sample.values for sample in each]) for each in (self._changed(figures).samples, levels)
        )
        tested, shares = (
            np.nan_to_num(each).reshape(len(each), -1, values) for each in (tested, shares.clip(0, 1))
        )
        return dispersion_weights(tested, shares)

    def _changed(self, figures: Measures) -> Measures:
        """With a split, each unit's change from before to after."""
        if not self.changes:
            return figures
        samples = [
            replace(
                after,
                values=after.values - before.values,
                trials=after.trials * np.nan,
                least=after.least + before.least,
                checks=after.checks
                and before.checks
                and replace(after.checks, exposure=after.checks.exposure - before.checks.exposure),
            )
            for before, after in zip(figures.samples[::2], figures.samples[1::2], strict=True)
        ]
        return replace(figures, samples=samples)

    def _table(
        self,
        figures: Measures,
        pair: tuple[int, int],
        found: Contrast,
        p: Floats,
        adjusted: Floats,
        too_few: bool,
        margin: float | None,
    ) -> pl.DataFrame:
        index, gap = figures.index, found.difference
        limit = np.where(
            (index["kind"] == SHARE) & ~index["sloped"], 1 + self.changes, np.inf
        )  # a change is −1 to 1
        a, b = found.a.interval.estimate, found.b.interval.estimate
        numbers = {"share_a": a, "share_b": b}
        if self.changes:
            after = contrast(*(figures.samples[2 * group + 1] for group in pair))
            numbers = {"share_a": after.a.interval.estimate, "share_b": after.b.interval.estimate}
            numbers |= {"before_a": numbers["share_a"] - a, "before_b": numbers["share_b"] - b}
        has_ratio = np.where(
            (index["floor"] >= 0) & ~index["sloped"] & (not self.changes), np.minimum(a, b) >= 0, False
        )
        ratio = Interval(
            *np.where(has_ratio, [found.ratio.estimate, found.ratio.low, found.ratio.high], np.nan)
        )
        verdict = verdicts(gap, MORE, p=adjusted)
        if margin is not None:
            # A kind that nobody saw may be misspelled, and a slope has another scale.
            judged = ~index["sloped"].to_numpy() & (
                (a != 0) | (b != 0) | (gap.high > 0) & index["listed"].to_numpy()
            )
            verdict = np.where(judged, verdicts(gap, MORE, p=adjusted, margin=(-margin, margin)), verdict)
        causes = {
            "no impressions": np.isnan(gap.estimate),
            "too few checked posts": np.isinf(gap.high) & (np.minimum(found.a.units, found.b.units) > 1),
            TOO_FEW: too_few | np.isinf(gap.high),
            "the interval holds 0": (gap.low <= 0) & (gap.high >= 0),
        }
        cause = pl.Series(np.select([*causes.values()], [*causes], "the test does not rule out chance"))
        return index.with_columns(
            a=pl.lit(self.groups[pair[0]]),
            b=pl.lit(self.groups[pair[1]]),
            **numbers,
            difference=gap.estimate,
            low=np.maximum(gap.low, -limit),
            high=np.minimum(gap.high, limit),
            ratio=ratio.estimate,
            ratio_low=ratio.low,
            ratio_high=ratio.high,
            p_adjusted=adjusted,
            verdict=verdict,
            p=p,
            units_a=found.a.units,
            units_b=found.b.units,
            cause=cause.set(pl.Series(verdict != CANNOT_TELL), None),
            freedom=1.0 * np.isfinite(gap.high),
        )

    def _described(
        self, table: pl.DataFrame, figures: Measures, pairs: list[tuple[int, int]]
    ) -> pl.DataFrame:
        """With the figures by the labels alone, or the bounds that posts with no value leave."""
        size, (a, b) = figures.index.height, np.transpose(pairs)

        def column(values: Floats) -> Floats:
            return np.pad(values, [(0, 0), (0, size - values.shape[1])], constant_values=np.nan).ravel()

        if self.estimator.correction:
            raw = (
                self.estimator.raw(self.outcomes[0])[1::2]
                if self.changes
                else self.estimator.raw(self.outcomes[0])
            )
            table = table.with_columns(raw_a=column(raw[a]), raw_b=column(raw[b]))
        elif not self.changes and any(not outcome.known[outcome.codes].all() for outcome in self.outcomes):
            missing, least, most = np.concatenate([*map(self.estimator.unknown, self.outcomes)], axis=2)
            table = table.with_columns(
                missing=column(np.maximum(missing[a], missing[b])),
                least=column(least[a] - most[b]),
                most=column(most[a] - least[b]),
            )
        if sum(len(outcome.names) for outcome in self.outcomes) > MOST_WITH_ZEROS:
            table = table.filter((pl.col("share_a") + pl.col("share_b") > 0) | (pl.col("difference") != 0))
        return table


def with_figures(sample: Sample) -> Sample:
    return sample.take(np.flatnonzero(sample.present.any(1)))


def permuted(samples: list[Sample], favour: Floats | None, seed: int) -> GroupTest:
    samples = [with_figures(sample) if np.isfinite(sample.values).any() else sample for sample in samples]
    blocks = [sample.blocks for sample in samples if sample.blocks is not None]
    return permutation_test(
        [sample.values for sample in samples],
        seed,
        blocks=np.concatenate(blocks) if blocks else None,
        weights=np.concatenate([sample.weights for sample in samples]),
        favour=favour,
    )


def _smallest_p(a: Sample, b: Sample) -> float:
    a, b = with_figures(a), with_figures(b)
    if a.blocks is None or b.blocks is None:
        return smallest_p(len(a.values), len(b.values))
    blocks = np.union1d(a.blocks, b.blocks)
    return smallest_p(
        *(np.bincount(blocks.searchsorted(side), minlength=len(blocks)) for side in (a.blocks, b.blocks))
    )
