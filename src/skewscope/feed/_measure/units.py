"""From rows to one figure for each independent unit.

A member is the rows of one account in one group and unit. Its figure is the weighted mean of their outcome, and a
unit's is the mean of its members', so that an account that scrolls more does not count more.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from skewscope.errors import InputError
from skewscope.feed._load import UNRANKED
from skewscope.feed._measure.outcomes import NONE, Outcome, coded, levels, numbers_of
from skewscope.feed._measure.rows import Rows
from skewscope.stats.arrays import Bools, Floats, Ints, divide
from skewscope.stats.blocks import days_in_block
from skewscope.stats.means import Sample
from skewscope.tables.sheet import key

ACCOUNT = "account"
MOST_CELLS = 100_000_000  # figures of members, at 8 bytes each
CURVE_POINTS = 50  # more steps than this along a drift are put into as many bins


@dataclass(frozen=True, slots=True)
class Cells:
    """The breakdown of the figures: each row's cell, and the columns that name the cells."""

    codes: Ints
    names: pl.DataFrame

    @classmethod
    def per(cls, rows: Rows, reserved: tuple[str, ...]) -> "Cells":
        """By the columns of `--per`. Those that a table has `reserved` get a prefix."""
        columns = {name: levels(shown(rows, name)) for name in rows.question.per}
        codes, first = combined(np.zeros(len(rows), int), *(codes for codes, _ in columns.values()))
        names = {
            f"per {name}" if name in reserved else name: pl.Series(values, dtype=pl.String)
            .gather(level[first])
            .fill_null(NONE)
            for name, (level, values) in columns.items()
        }
        return cls(codes, pl.DataFrame({"cell": np.arange(len(first))} | names))

    def along(self, steps: Floats) -> "Cells":
        """Split further by the steps of a drift."""
        distinct, step = np.unique(steps, return_inverse=True)
        if len(distinct) > CURVE_POINTS:
            step = step * CURVE_POINTS // len(distinct)
        at = np.bincount(step, steps) / np.bincount(step)
        codes, first = combined(self.codes, step)
        return Cells(codes, self.names[self.codes[first]].with_columns(at=at[step[first]].round(9)))


@dataclass(frozen=True)
class Design:
    """Which rows belong to which group and unit."""

    rows: Rows
    groups: list[str | None]
    group: Ints  # for each row
    noun: str  # what a unit is
    unit: Ints
    block: Ints | None = None  # units are compared within these
    nuisance: Ints | None = None  # a factor whose levels' means are taken out of the members' figures
    by_size: bool = False  # a unit counts by its rows, so that the days of one account add up to its figure

    @cached_property
    def _members(self) -> tuple[Ints, Ints]:
        """Each row's member, and a row of each member."""
        return combined(
            self.group, self.unit, self.rows.account, *([] if self.nuisance is None else [self.nuisance])
        )

    @cached_property
    def _units(self) -> tuple[Ints, Ints]:
        """Each member's unit in its group, and a row of each of those."""
        row = self._members[1]
        unit, member = combined(self.group[row], self.unit[row])
        return unit, row[member]

    @cached_property
    def holds_accounts(self) -> bool:
        """Whether a unit is one or more whole accounts, rather than something that each account meets."""
        row = self._members[1]
        return is_constant(self.unit[row], combined(self.group[row], self.rows.account[row])[0])

    def units_of(self, group: int) -> Ints:
        row = self._units[1]
        return self.unit[row][self.group[row] == group]

    def samples(
        self,
        outcome: Outcome,
        cells: Cells,
        top: tuple[int | None, ...],
        *,
        kept: Bools | None = None,
        steps: Floats | None = None,
    ) -> list[Sample]:
        """For each group, its units' figures by depth, cell and measure. With `steps` they are slopes."""
        (member, member_row), (unit, unit_row) = self._members, self._units
        shape = len(member_row), cells.names.height
        if np.prod(shape, dtype=float) * len(top) * outcome.values.shape[1] > MOST_CELLS:
            raise InputError(
                f"There are too many values to measure ({outcome.values.shape[1]:,}, in {shape[1]:,} cells). Name "
                "one with --of COLUMN=VALUE, or give fewer depths."
            )
        at, known = (
            member * shape[1] + cells.codes,
            outcome.known[outcome.codes] & (True if kept is None else kept),
        )
        figures, slots = [], []
        for k in top:
            weights, counts = self._weights(k, at, known)
            figures.append(_figures(outcome, at, shape[0] * shape[1], weights, steps).reshape(*shape, -1))
            slots.append(np.bincount(at, counts, shape[0] * shape[1]).reshape(shape))
        values = np.stack(figures, 1).reshape(shape[0], -1)
        total = np.bincount(member, self.rows["weight"])
        weights = divide(total, 1 if self.by_size else np.bincount(member, self.rows["slots"]))
        if self.nuisance is not None:
            values = _centred(values, self.nuisance[member_row], self.group[member_row])
        values = mean_by(unit, values, weights)
        members = np.bincount(unit)
        accounts = np.bincount(unit[combined(unit, self.rows.account[member_row])[1]])
        weights = np.bincount(unit, weights) / members * (accounts if self.holds_accounts else 1)
        trials = sum_by(unit, np.hstack(slots)).repeat(outcome.values.shape[1], 1)
        whole = Sample(
            values,
            weights,
            trials if outcome.is_share and steps is None else np.full(values.shape, np.nan),
            None if self.block is None else self.block[unit_row],
        )
        samples = [whole.take(self.group[unit_row] == group) for group in range(len(self.groups))]
        if outcome.is_floored and steps is None:
            return [replace(each, least=_counting_variance(each, self.rows.repeats)) for each in samples]
        return samples

    def exposure(self) -> Floats:
        """Each row's share of its group's figure at the deepest K, with accounts as the units."""
        account = combined(self.group, self.rows.account)[0]
        weights = self._weights(self.rows.top[-1], account, np.ones(len(account), bool))[0]
        standing = np.bincount(account, self.rows["weight"]) / np.bincount(account, self.rows["slots"])
        shares = weights * divide(standing, np.bincount(account, weights), 0)[account]
        return divide(shares, np.bincount(self.group, shares)[self.group], 0)

    def _weights(self, k: int | None, at: Ints, known: Bools) -> tuple[Floats, Floats]:
        """What each row weighs, and how many independent slots it is worth."""
        weights = self.rows.weights(k) * known
        slots = self.rows["slots"] * (weights > 0)
        if self.rows.question.weighting != "distinct":
            return weights, slots / self.rows.repeats
        post, names = coded(self.rows.table["post"])
        showings = combined(at, post)[0]
        # A post with no id is like no other.
        times = np.where(names.is_null().to_numpy()[post], 1, np.bincount(showings, slots)[showings])
        return divide(weights, times, 0), divide(slots, times, 0)


def design_of(rows: Rows, groups: list[str | None], group: Ints, unit: str | None) -> Design:
    """The units are accounts, or the values of the column `unit`."""
    if unit is None or key(unit) in (ACCOUNT, "viewer"):
        return Design(rows, groups, group, ACCOUNT, rows.account)
    if key(unit) == "day":
        length = block_of_days(rows)
        noun = "day" if length == 1 else f"block of {length} days"
        return Design(rows, groups, group, noun, (rows["day"] - rows["day"].min()) // length)
    return Design(rows, groups, group, unit, factor(rows, unit, "--unit"))


def factor(rows: Rows, name: str, option: str) -> Ints:
    """The codes of a column in which every row needs a value."""
    codes, names = levels(rows.column(name))
    if None in names:
        viewer = rows.feed.viewers[rows["viewer"][codes.argmax()]].name
        raise InputError(
            f"{option} {name}: some impressions, such as those of {viewer}, have no value. Fill it in."
        )
    return codes


def shown(rows: Rows, name: str) -> pl.Series:
    """A column as a table shows it: days are dates, unless they are run numbers."""
    column = rows.column(name)
    return column.cast(pl.Int32).cast(pl.Date) if key(name) == "day" and rows.feed.has("seen_at") else column


def steps_of(rows: Rows, name: str) -> Floats:
    """Where each row lies along a drift. The first day is 1."""
    steps = numbers_of(name, rows.column(name))
    if np.isnan(steps).any() or (key(name) == "position" and steps.max() >= UNRANKED):
        raise InputError(f"--along {name}: some impressions have no value. Leave them out with --where.")
    if is_constant(np.unique(steps, return_inverse=True)[1], rows.account):
        raise InputError(
            f"--along {name}: each account has just one value, so nothing drifts. Use --per {name}."
        )
    return steps - steps.min() + 1 if key(name) == "day" else steps


def block_of_days(rows: Rows) -> int:
    named = rows.table.drop_nulls("post")
    ago = pl.col("day") - pl.col("day").min().over("viewer", "post")
    return days_in_block(named.select((ago * pl.col("slots")).sum()).item() / rows["slots"].sum())


def combined(*factors: Ints) -> tuple[Ints, Ints]:
    """One code for each combination that occurs, in order, and a row that has each."""
    joint = np.zeros(len(factors[0]), np.int64)
    for codes in factors:
        joint = joint * (int(codes.max()) - int(codes.min()) + 1) + (codes - codes.min())
        if joint.max() > 4 * len(joint):
            joint = np.unique(joint, return_inverse=True)[1]
    row = np.full(int(joint.max()) + 1, -1)
    row[joint] = np.arange(len(joint))
    return (row >= 0).cumsum()[joint] - 1, row[row >= 0]


def is_constant(codes: Ints, within: Ints) -> bool:
    return len(combined(within, codes)[1]) == len(combined(within)[1])


def sum_by(codes: Ints, values: Floats) -> Floats:
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ values


def mean_by(codes: Ints, values: Floats, weights: Floats | float = 1.0) -> Floats:
    """The mean of the rows with each code, leaving out NaN."""
    present = ~np.isnan(values) * np.reshape(weights, (-1, 1))
    return divide(sum_by(codes, np.nan_to_num(values) * present), sum_by(codes, present))


def _figures(outcome: Outcome, at: Ints, size: int, weights: Floats, steps: Floats | None) -> Floats:
    """For each value of `at`, the weighted mean of each measure, or its least-squares slope on `steps`."""
    totals = np.bincount(at, weights, size)
    if steps is not None:
        distance = steps - divide(np.bincount(at, weights * steps, size), totals, 0)[at]
        weights = weights * np.where(np.abs(distance) > 1e-9 * np.abs(steps), distance, 0)
        totals = np.bincount(at, weights * distance, size)
    by_code = sparse.csr_array((weights, (at, outcome.codes)), (size, len(outcome.known)))
    return divide((by_code @ outcome.values).toarray(), totals[:, None])


def _counting_variance(sample: Sample, repeats: float) -> Floats:
    """The binomial variance of a unit's share. Without it, accounts with one feed differ by any stray post."""
    slots = sample.trials * repeats
    share = ((np.nan_to_num(sample.values).clip(0, 1) * slots).sum(0) + 1) / (slots.sum(0) + 2)
    return share * (1 - share) * divide(1, slots, 0).mean(0)


def _centred(values: Floats, level: Ints, group: Ints) -> Floats:
    """Each figure as it would be at an average level, so that a unit that misses one is not moved by that."""
    level = combined(level)[0]
    cell, member = combined(level, group)
    usual = mean_by(level[member], mean_by(cell, values))
    return values - usual[level] + mean_by(np.zeros(len(usual), int), usual)


def with_days_as_units(design: Design) -> Design:
    """One account says nothing of others, so its days stand in, which say how it varies."""
    by_day = design_of(design.rows, design.groups, design.group, "day")
    return replace(by_day, by_size=True) if by_day.unit.any() else design
