"""Scan attributes, or search their combinations, for every sensitive column."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.ads._proxies.holdout import Plan, choosing_half, searched_rows
from skewscope.ads._proxies.search import AIMS
from skewscope.people.attributes import Attributes
from skewscope.people.groups import Grouping
from skewscope.people.representation.ratios import OVER, SKEWED, STRENGTH, Standard, judge
from skewscope.people.representation.rows import count_rows
from skewscope.people.representation.wording import NAMED_GROUP
from skewscope.progress import progress
from skewscope.stats.arrays import Bools


@dataclass(frozen=True, slots=True)
class Scan:
    attributes: Attributes
    groupings: list[Grouping]
    plan: Plan
    standard: Standard
    seed: int

    def singles(self) -> pl.DataFrame:
        """Every attribute (numbered in `at`), measured on everyone, not yet judged."""
        shown = self.attributes.disclose(self.groupings, self.standard.min_cell)
        rows = pl.concat(
            count_rows(part, grouping, self.standard)
            for part, grouping in zip(shown, self.groupings, strict=True)
        )
        return rows.with_columns(rule=pl.Series(self.attributes.names, dtype=pl.String).gather(rows["at"]))

    def judged(self, rows: pl.DataFrame) -> pl.DataFrame:
        return judge(rows, self.standard.threshold, corrected=True).select("rule", pl.exclude("rule"))

    def searched(self, *menus: Bools) -> list[pl.DataFrame]:
        """For each menu of allowed attributes, the rules chosen on one half and measured on the other."""
        half = choosing_half(self.attributes.shuffled(self.groupings, self.seed), self.groupings)
        comparable = [grouping for grouping in self.groupings if grouping.known.sum() > 1] or self.groupings[
            :1
        ]
        found = []
        with progress("Searching rules", len(menus) * len(comparable)) as advance:
            for allowed in menus:
                parts = []
                for grouping in comparable:
                    parts.append(
                        searched_rows(self.attributes, allowed, grouping, half, self.plan, self.standard)
                    )
                    advance(1)
                found.append(self.judged(pl.concat(parts)))
        return found

    def best(self, rows: pl.DataFrame) -> pl.DataFrame:
        """For each group and aim, the `best` skewed rules that reach enough of the people they aim at."""
        over = pl.col("verdict") == OVER
        rows = rows.filter(SKEWED, NAMED_GROUP, pl.col("assured") >= self.plan.min_recall).with_columns(
            aim=pl.when(over).then(pl.lit(AIMS[0])).otherwise(pl.lit(AIMS[1]))
        )
        rows = rows.sort(STRENGTH, "rule", descending=[True, False], maintain_order=True)
        return rows.filter(pl.int_range(pl.len()).over("sensitive", "group", "aim") < self.plan.best)


def allowed_rows(rows: pl.DataFrame, allowed: Bools) -> pl.DataFrame:
    return rows if allowed.all() else rows.filter(pl.col("at").is_in(np.flatnonzero(allowed)))


def ban_table(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """The strongest rule for each group and aim, with every attribute and with those that remain."""
    keys, measures = ["sensitive", "group", "aim"], ["rule", "recall", "rep_ratio", "low", "high", "verdict"]
    first, second = (rows.unique(keys, keep="first", maintain_order=True) for rows in (before, after))
    first = first.select(*keys, rule_before="rule", rep_ratio_before="rep_ratio")
    return first.join(second.select(*keys, *measures), on=keys, how="left", maintain_order="left")
