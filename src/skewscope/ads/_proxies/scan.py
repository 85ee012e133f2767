"""Scan attributes on everyone; or choose rules on one half of the people, and measure them on the other."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.people.attributes import Attributes
from skewscope.people.groups import SMALL, Grouping
from skewscope.people.matrix import lay_out
from skewscope.people.ratios import OVER, SKEWED, STRENGTH, Standard, count_rows, disclose, judge
from skewscope.people.report import NAMED_GROUP
from skewscope.people.search import AIMS, choosing_half, ratio_merit, search, shortlist
from skewscope.people.withholding import telltale
from skewscope.progress import progress
from skewscope.stats.arrays import Bools, Ints

# Attributes whose every pair is tried. Of more than these, the most skewed and the most common are taken.
POOL = 2000


@dataclass(frozen=True, slots=True)
class Plan:
    depth: int
    best: int
    min_recall: float
    executor: Executor | None = None

    def __post_init__(self) -> None:
        if self.depth not in (1, 2, 3):
            raise InputError(f"--depth is {self.depth}, but must be 1, 2 or 3.")
        if not 1 <= self.best <= 1000:
            raise InputError(f"--best is {self.best}, but must be from 1 to 1,000.")
        if not 0 <= self.min_recall <= 1:
            raise InputError(
                f"--min-recall is {self.min_recall}, but must be a share from 0 to 1, such as 0.05."
            )


def pool(attributes: Attributes, grouping: Grouping, allowed: Bools, size: int) -> Ints:
    """The attributes to combine: all that are `allowed`, or `size` of them."""
    candidates = np.flatnonzero(allowed)
    if len(candidates) <= size:
        return candidates
    counts = attributes.matrix.counts(grouping.codes, len(grouping.names))[candidates][:, grouping.known]
    return candidates[
        shortlist(counts, grouping.sizes[grouping.known], partial(ratio_merit, min_recall=0), size)
    ]


def searched_rows(
    attributes: Attributes, allowed: Bools, grouping: Grouping, half: Bools, plan: Plan, standard: Standard
) -> pl.DataFrame:
    """A row for each chosen rule, for the group that it was chosen for."""
    choosing, measuring = grouping.among(half), grouping.among(~half)
    columns = pool(attributes, choosing, allowed, POOL)
    groups = np.flatnonzero(grouping.known)
    layout = lay_out(attributes.matrix, columns, [np.flatnonzero(choosing.codes == code) for code in groups])
    merit = partial(ratio_merit, min_recall=plan.min_recall)
    chosen = search(layout, merit, depth=plan.depth, best=plan.best, executor=plan.executor)
    chosen = [choice for choice in chosen if grouping.names[groups[choice.target]] != SMALL]

    members = [choice.rule.members(lambda at: attributes.matrix.flags(columns[at])) for choice in chosen]
    (shown,), _ = disclose(members, [measuring], standard.min_cell)
    telling = telltale(members, shown.group.hidden.sum(1) > 0)
    rules = pl.DataFrame(
        [
            (
                at,
                grouping.names[groups[choice.target]],
                choice.rule.sql(lambda at, negated: attributes.sql(columns[at], negated)),
                AIMS[choice.aim],
                len(choice.rule.attributes),
            )
            for at, choice in enumerate(chosen)
            if at not in telling
        ],
        schema={"at": pl.Int64, "group": pl.String, "rule": pl.String, "aim": pl.String, "depth": pl.Int64},
        orient="row",
    )
    return rules.join(count_rows(shown, measuring, standard), on=["at", "group"], maintain_order="left").drop(
        "at"
    )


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
        half = choosing_half(
            self.attributes.shuffled(self.groupings, self.seed, weights=self.groupings[0].weights),
            self.groupings,
        )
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
