"""The sentences and charts of `feed compare`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from skewscope.report import Figure, Finding, Report, charts
from skewscope.report.charts import Chart
from skewscope.stats.permutation import smallest_p
from skewscope.stats.verdicts import CANNOT_TELL, significant
from skewscope.text import count, interval, percent, points, where

SHOWN, MAPPED = 12, 16
FEWEST = next(size for size in range(1, 9) if significant(smallest_p(size, size)))
FEWEST_PAIRS = next(size for size in range(1, 9) if significant(smallest_p(size, size, paired=True)))
VERDICTS = {"more in A": charts.BLUE, "more in B": charts.ORANGE, CANNOT_TELL: charts.GREY}
BY_SOURCE = ("overall", "differences", "aa_check")
CAPTIONS = {
    "overall": "One test of whether the two sides differ at all, at any depth.",
    "differences": "Each value's share of the top K on each side. `p` is before the correction.",
    "aa_check": "Each group against itself, in random halves: how large a difference chance gives.",
    "overlap": (
        "Rank-biased overlap of the posts in simultaneous snapshots: 1 is the same feed, 0 no post in common."
    ),
}


@dataclass(frozen=True)
class Comparison:
    tables: dict[str, pl.DataFrame]
    by: str
    top: tuple[int, ...]
    reposts: str
    changes: bool  # the groups are compared by how they changed

    @cached_property
    def overall(self) -> dict[str, Any]:
        return self.tables["overall"].row(0, named=True)

    def report(self, warnings: list[str]) -> Report:
        sides = self.overall
        figures = [
            Figure(
                "Differences, with 95% intervals",
                f"A is {sides['a']} and B is {sides['b']}. Shown: the {SHOWN} largest differences at each "
                "depth.",
                self._differences,
            )
        ]
        if "overlap" in self.tables and self.tables["overlap"]["overlap"].count():
            figures.append(
                Figure(
                    "How alike the feeds are", f"{CAPTIONS['overlap']} Up to {MAPPED} viewers.", self._overlap
                )
            )
        return Report(
            "Did these accounts get different feeds?"
            if sides["unit"] == "viewer"
            else "Did the feeds change?",
            self.tables,
            list(self._findings()),
            list(self._summary()),
            [*self._limits(), *warnings],
            figures,
            self._method(),
            CAPTIONS | {name: f"{CAPTIONS[name]} A repost is its {self.reposts}'s." for name in BY_SOURCE},
        )

    def _sentence(self, row: dict[str, Any]) -> str:
        a, b = self.overall["a"], self.overall["b"]
        name = row["value"] if self.by == "source" else f'{self.by} "{row["value"]}"'
        shares = f"{percent(row['share_a'])} of {where(row['k'])}"
        if self.overall["unit"] == "day":
            shares += f" before the split and {percent(row['share_b'])} after it"
        elif "before_a" in row:
            shares += (
                f" for {a}, after {percent(row['before_a'])} before the split, and "
                f"{percent(row['share_b'])} for {b}, after {percent(row['before_b'])}"
            )
        else:
            shares += f" for {a} and {percent(row['share_b'])} for {b}"
        gap = "the changes differ by " if self.changes else ""
        bounded = min(self.overall["units_a"], self.overall["units_b"]) > 1
        return (
            f"{name} filled {shares} ({gap}{points(row['difference'])} points, "
            f"{interval(points(row['low']), points(row['high'])) if bounded else 'with no interval'})."
        )

    def _findings(self) -> Iterator[Finding]:
        told = self.tables["differences"].filter(pl.col("verdict") != CANNOT_TELL)
        told = told.sort(-pl.min_horizontal(pl.col("low", "high").abs()), "value", "k").unique(
            "value", keep="first", maintain_order=True
        )
        yield from (Finding("difference", self._sentence(row)) for row in told.iter_rows(named=True))
        if significant(self.overall["p"]) and told.is_empty():
            text = f"The feeds differ (p = {self.overall['p']:.2g}), though no single {self.by} stands out. "
            yield Finding("feeds_differ", text + f"The largest difference: {self._sentence(self._largest)}")

    @cached_property
    def _largest(self) -> dict[str, Any]:
        return (
            self.tables["differences"]
            .filter(k=self.top[-1])
            .sort(-pl.col("difference").abs(), "value")
            .row(0, named=True)
        )

    def _summary(self) -> Iterator[str]:
        sides = self.overall
        verdict = (
            "differ"
            if significant(sides["p"])
            else "cannot be told apart, which does not show that they are the same"
        )
        yield (
            f"Side A is {sides['a']} ({count(sides['units_a'], sides['unit'])}) and side B is {sides['b']} "
            f"({count(sides['units_b'], sides['unit'])}). By {self.by}, their feeds {verdict} (p = "
            f"{sides['p']:.2g})."
        )
        if not significant(sides["p"]):
            yield f"The largest difference: {self._sentence(self._largest)}"
        for row in self.tables["aa_check"].iter_rows(named=True) if "aa_check" in self.tables else ():
            yield (
                f"Two random halves of {row['group']} differ by up to "
                f"{points(row['largest_difference'])[1:] or 0} points in {where(row['k'])}."
            )

    def _limits(self) -> Iterator[str]:
        a, b, unit = (self.overall[name] for name in ("units_a", "units_b", "unit"))
        if not significant(smallest_p(a, b, self.overall["paired"])):
            yield (
                f"{count(a, unit)} against {b} is too few: the differences are measured, but cannot be told "
                f"from chance however large they are. It takes at least "
                f"{FEWEST_PAIRS if self.overall['paired'] else FEWEST} {unit}s a side; `feed "
                "plan` says how many a given effect needs."
            )
        if unit == "day":
            yield (
                "What was published changes over time too. To lay a change on a treatment, add a control "
                "group with --groups."
            )

    def _method(self) -> list[str]:
        unit = self.overall["unit"]
        measure = (
            "the change in its share from before the split to after it"
            if self.changes
            else "its share of the top K"
        )
        return [
            f"The unit is the {unit}: each gives one number for each {self.by} and depth, {measure}, and "
            "all count equally. Several days count as one where posts stay on show that long. Ads count "
            "like other posts. The feeds of one account are one viewer. "
            + (
                "Intervals are those of a paired t test."
                if self.overall["paired"]
                else "Intervals are Welch's, but a side's variance is at least what counting its slots as "
                "independent draws would give, which widens them where viewers get much the same feed."
            ),
            f"The {unit}s are dealt to the two sides "
            f"{'in every possible way' if self.overall['exact'] else '9,999 times at random'}. p-values are "
            "corrected over all values and depths by Westfall and Young's step-down, and are never below "
            "the overall test's, so the chance of any false finding is at most 5%.",
        ]

    def _differences(self) -> list[Chart]:
        rows = self.tables["differences"].sort(
            pl.col("verdict") == CANNOT_TELL, -pl.col("difference").abs(), "value"
        )
        rows = rows.group_by("k", maintain_order=True).head(SHOWN).sort(-pl.col("difference"), "value")
        domain = rows.select(pl.min("low").clip(None, 0), pl.max("high").clip(0)).row(0)
        return [
            charts.intervals(
                rows.filter(k=k),
                "value",
                "difference",
                color="verdict",
                palette=VERDICTS,
                title=f"K = {k}",
                axis="A minus B",
                form="+%",
                domain=domain,
            )
            for k in self.top[-6:]
        ]

    def _overlap(self) -> list[Chart]:
        pairs = self.tables["overlap"]
        mirrored = pairs.rename(
            {"viewer_a": "viewer_b", "viewer_b": "viewer_a", "label_a": "label_b", "label_b": "label_a"}
        )
        pairs = pl.concat([pairs, mirrored], how="diagonal").sort(
            "label_a", "viewer_a", "label_b", "viewer_b"
        )
        viewers = pairs["viewer_a"].unique(maintain_order=True)
        order = pl.Enum(viewers.gather_every(-(-len(viewers) // MAPPED)))
        grid = pl.DataFrame({"viewer_a": order.categories}).join(
            pl.DataFrame({"viewer_b": order.categories}), how="cross"
        )
        grid = grid.join(pairs, on=["viewer_a", "viewer_b"], how="left").sort(
            pl.col("viewer_a", "viewer_b").cast(order)
        )
        grid = grid.with_columns(
            pl.when(pl.col("viewer_a") == pl.col("viewer_b")).then(1).otherwise("overlap").alias("overlap")
        )
        return [charts.heatmap(grid, "viewer_b", "viewer_a", "overlap", diverging=False)]
