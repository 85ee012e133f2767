"""The tables of `feed compare`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._compare.groups import (
    between_groups,
    between_periods,
    is_after,
    named_groups,
    rows_to_test,
    with_periods,
)
from skewscope.feed._compare.overlap import MOST_OVERLAPPED, overlap_table
from skewscope.feed._measure.estimates import SHARE, Estimator, Measures, estimator_of, sheet_for
from skewscope.feed._measure.measuring import Result, drift_tables, with_verdicts
from skewscope.feed._measure.outcomes import Outcome, outcome_by
from skewscope.feed._measure.rows import Rows
from skewscope.feed._measure.units import Design, combined
from skewscope.options import Tables
from skewscope.stats.arrays import Bools, Floats
from skewscope.stats.corrections import holm
from skewscope.stats.intervals import Interval
from skewscope.stats.means import Contrast, Sample, contrast
from skewscope.stats.permutation import GroupTest, dispersion_weights, permutation_test, smallest_p
from skewscope.stats.verdicts import CANNOT_TELL, significant, verdicts
from skewscope.text import listing

MORE = ("more in A", "more in B")
STEEPER = ("rises more in A", "rises more in B")
TOO_FEW = "too few units"
MOST_WITH_ZEROS = 1000  # values; of more, those that neither group saw get no row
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
        _Family(replace(estimator, design=measured), family, changes).compared(kept, margin, seed)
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


class _Family:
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
            tests = [_permuted([units[a], units[b]], favour, seed) for a, b in pairs]
            overall = tests[0] if len(pairs) == 1 else _permuted(units, favour, seed)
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


def _with_figures(sample: Sample) -> Sample:
    return sample.take(np.flatnonzero(sample.present.any(1)))


def _permuted(samples: list[Sample], favour: Floats | None, seed: int) -> GroupTest:
    samples = [_with_figures(sample) if np.isfinite(sample.values).any() else sample for sample in samples]
    blocks = [sample.blocks for sample in samples if sample.blocks is not None]
    return permutation_test(
        [sample.values for sample in samples],
        seed,
        blocks=np.concatenate(blocks) if blocks else None,
        weights=np.concatenate([sample.weights for sample in samples]),
        favour=favour,
    )


def _smallest_p(a: Sample, b: Sample) -> float:
    a, b = _with_figures(a), _with_figures(b)
    if a.blocks is None or b.blocks is None:
        return smallest_p(len(a.values), len(b.values))
    blocks = np.union1d(a.blocks, b.blocks)
    return smallest_p(
        *(np.bincount(blocks.searchsorted(side), minlength=len(blocks)) for side in (a.blocks, b.blocks))
    )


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
    for name, sample in zip(design.groups, map(_with_figures, measures.samples), strict=True):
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
                    _permuted(halves, None, seed).overall,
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
