"""The design of a comparison: who is in which group, what the unit is, and what is paired."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._load import Viewer
from skewscope.feed._measure.outcomes import Condition
from skewscope.feed._measure.rows import Rows
from skewscope.feed._measure.units import (
    ACCOUNT,
    Design,
    block_of_days,
    combined,
    design_of,
    factor,
    is_constant,
)
from skewscope.stats.arrays import Bools, Ints
from skewscope.tables.cells import CellError
from skewscope.tables.sheet import key
from skewscope.tables.times import to_times
from skewscope.text import count, listing

MOST_GROUPS = 20  # they make 190 pairs
CONTROLS = ("control", "baseline", "following")
UNEVEN = 1.15  # the ratio of the groups' snapshots in a unit, past which they are evened for the test
LOPSIDED = 0.5  # the gap in the groups' shares of accounts recorded, past which a day is left out of the test


def named_groups(viewers: Sequence[Viewer], groups: Sequence[str] | None) -> list[str]:
    """Those that were named, or else all labels, or else all feeds."""
    if groups is None:
        labels, feeds = (
            sorted({getattr(viewer, name) for viewer in viewers} - {None}) for name in ("label", "feed")
        )
        # A difference reads best as treated minus control.
        groups = sorted(labels if len(labels) > 1 else feeds, key=lambda name: name.casefold() in CONTROLS)
    if isinstance(groups, str) or not 2 <= len(groups) <= MOST_GROUPS:
        raise InputError(
            f"Say what to compare: 2 to {MOST_GROUPS} groups of viewers with --groups A B, or two periods with "
            "--split DATE."
        )
    return [*map(str, groups)]


def between_groups(rows: Rows, groups: list[str], pair: str | None, seed: int) -> tuple[Design, list[str]]:
    """Units that are in several groups are paired. So are those that share a value of `pair`."""
    members = np.array([_members(rows, name) for name in groups])
    names: list[str | None] = [Condition.of(name).value or name for name in groups]
    if len(groups) == 2 and np.array_equal(*members):
        members, names = _halves(rows, members[0], groups[0], seed), [f"half of {names[0]}", "the other half"]
    if (both := members.sum(0) > 1).any():
        viewer = rows.feed.viewers[rows["viewer"][both.argmax()]].name
        raise InputError(f"Viewer {viewer} is in both groups. Give groups that do not overlap.")
    rows, group = rows.only(members.any(0)), members.argmax(0)[members.any(0)]
    design = design_of(rows, names, group, rows.question.unit)
    if pair and key(pair) != key(rows.question.unit or ""):
        block = rows["day"] if key(pair) == "day" else factor(rows, pair, "--pair")
        if is_constant(block, design.unit) and not _in_all(design, block).any():
            raise InputError(
                f"No value of {pair} has units of every group, so nothing is paired. Check --pair."
            )
        if is_constant(block, design.unit):
            return _restricted(
                replace(design, block=block), _in_all(design, block), f"whose {pair} lacks a group"
            )
        if rows.question.unit or min(len(design.units_of(at)) for at in range(len(names))) > 1:
            # Each unit meets many values, as an account does days. It stays the unit, on those that all share.
            design, warnings = _restricted(
                replace(design, nuisance=block), _in_all(design, block), f"whose {pair} lacks a group"
            )
            design, more = _paired(design)
            return design, warnings + more
        design = design_of(rows, names, group, pair)
    return _paired(design)


def with_periods(design: Design, after: Bools) -> Design:
    """Each group as two: before the split, and after it."""
    doubled = replace(
        design, groups=[name for name in design.groups for _ in (0, 1)], group=2 * design.group + after
    )
    cell, row = combined(design.group, design.unit)
    if not (both := np.bincount(cell[combined(cell, after.astype(int))[1]]) == 2).all():
        viewer = design.rows.feed.viewers[design.rows["viewer"][row[both.argmin()]]].name
        raise InputError(
            f"Viewer {viewer} has no impression both before and after the split. Check --top and --split, or leave "
            "the viewer out of --viewers."
        )
    return doubled


def between_periods(rows: Rows, split: str) -> Design:
    """Days are the units, each the mean of the accounts that were recorded in both periods."""
    after = is_after(rows, split)
    periods = np.bincount(rows.account[combined(rows.account, after.astype(int))[1]])
    if not (both := periods[rows.account] == 2).any():
        raise InputError("No viewer has snapshots both before and after the split. Check its date.")
    rows, group = rows.only(both), after[both].astype(int)
    design = design_of(rows, ["before", "after"], group, rows.question.unit or "day")
    if key(rows.question.unit or "day") != "day":
        return _paired(design)[0]
    block = (rows["day"] - rows["day"][group == 1].min()) // block_of_days(rows)
    return replace(design, unit=2 * block + group, nuisance=rows.account)


def is_after(rows: Rows, split: str) -> Bools:
    if not rows.feed.has("seen_at"):
        if not (str(split).isdecimal() and rows.feed.has("day")):
            raise InputError(
                "The impressions have no times, so --split takes the number of the first run after it."
            )
        return rows["day"] >= int(split)
    try:
        moment = to_times(pl.Series([str(split)]), rows.feed.reading.date_order, rows.feed.reading.timezone)
    except CellError as error:
        raise InputError(f'--split: "{split}" {error.cause}') from None
    if moment.has_nulls():
        raise InputError(f'--split: "{split}" is not a date. Write it like 2024-03-09.')
    return rows["started"] >= moment.to_physical()[0]


def rows_to_test(design: Design, member: Ints, seed: int) -> tuple[Bools | None, list[str]]:
    """A permutation test takes units as exchangeable, so it gets a like number of snapshots from like days."""
    if design.block is not None or (design.noun != ACCOUNT and design.nuisance is None):
        return None, []
    rows, warnings = design.rows, list[str]()
    snapshot, row = combined(member, rows["viewer"], rows["snapshot"])
    member, group, kept = member[row], design.group[row], np.ones(len(row), bool)
    if design.noun == ACCOUNT and "day" in rows.table:
        day, days = combined(rows["day"][row])
        cell = combined(rows.account[row], day)[1]
        recorded = np.zeros((len(design.groups), len(days)))
        np.add.at(recorded, (group[cell], day[cell]), 1)
        recorded /= np.bincount(group[combined(rows.account[row])[1]])[:, None]
        kept, shared = (np.ptp(recorded, axis=0) <= LOPSIDED)[day], recorded.all(0).sum()
        if not np.bincount(member, kept).all():
            kept[:] = True
            warnings.append(
                f"The groups share only {shared} of their {len(days)} days, so a difference may come from what was "
                "published on the others."
            )
        elif not kept.all():
            warnings.append(
                "On some days mostly one group was recorded, and what was published then would pass for a "
                "difference. The test leaves those days out; the estimates use all."
            )
    sizes, side = np.bincount(member, kept), group[combined(member)[1]]
    usual = np.bincount(side) / np.bincount(side, 1 / sizes)  # harmonic means, since noise goes with 1 / size
    if usual.max() > UNEVEN * usual.min():
        order = np.lexsort((np.random.default_rng(seed).random(len(row)), ~kept, member))
        rank = np.arange(len(row)) - np.searchsorted(member[order], member[order])
        kept &= rank[np.argsort(order)] < round(usual.min())
        warnings.append(
            "One side has many more snapshots, and so steadier figures. The test uses a like number from each, "
            "drawn at random; the estimates use all."
        )
    return None if kept.all() else kept[snapshot], warnings


def _members(rows: Rows, group: str) -> Bools:
    """The rows of the viewers with this label, name or feed, or those that meet a condition."""
    viewers = rows.feed.viewers
    for name in ("label", "name", "account", "feed"):
        found = [(getattr(viewer, name) or "").casefold() == group.casefold() for viewer in viewers]
        if any(found) and not rows.of_viewers(found).any():
            raise InputError(f'No impression of "{group}" is measured. Check --top and --where.')
        if any(found):
            return rows.of_viewers(found)  # type: ignore[no-any-return]
    if Condition.of(group).relation:
        return rows.meets(group, "--groups")  # type: ignore[no-any-return]
    labels = sorted({viewer.label for viewer in viewers if viewer.label})
    known = (
        f"The labels are {listing(labels, 20)}."
        if labels
        else "Give labels with --viewers, or write COLUMN=VALUE."
    )
    raise InputError(
        f'No viewer has the label or the name "{group}". {known} The viewers are {listing(v.name for v in viewers)}.'
    )


def _halves(rows: Rows, members: Bools, name: str, seed: int) -> Bools:
    """Two random halves of one group, between which any difference is chance."""
    unit = design_of(rows, [name], np.zeros(len(rows), int), rows.question.unit).unit
    units = np.random.default_rng(seed).permutation(np.unique(unit[members]))
    if len(units) < 2:
        raise InputError(f'An A/A check needs two viewers or more, and "{name}" has one.')
    first = np.isin(unit, units[: len(units) // 2])
    return np.array([members & first, members & ~first])


def _groups_in(design: Design, codes: Ints) -> Ints:
    """For each row, the number of groups that have its code."""
    codes = combined(codes)[0]
    return np.bincount(codes[combined(codes, design.group)[1]])[codes]


def _in_all(design: Design, codes: Ints) -> Bools:
    return _groups_in(design, codes) == len(design.groups)


def _paired(design: Design) -> tuple[Design, list[str]]:
    """Pair the units if most of some group's are in all groups, and else keep those that are in one."""
    groups, row = _groups_in(design, design.unit), combined(design.group, design.unit)[1]
    shared = groups == len(design.groups)
    if 2 * len(np.unique(design.unit[row][shared[row]])) >= np.bincount(design.group[row]).min():
        return _restricted(replace(design, block=design.unit), shared, f"whose {design.noun} lacks a group")
    return _restricted(design, groups == 1, f"whose {design.noun} is in several groups, as most are not")


def _restricted(design: Design, kept: Bools, cause: str) -> tuple[Design, list[str]]:
    if kept.all():
        return design, []
    if len(np.unique(design.group[kept])) < len(design.groups):
        raise InputError(
            f"A group is left empty without the impressions {cause}. Compare two groups at a time, or check --pair."
        )
    factors = {
        name: None if (codes := getattr(design, name)) is None else codes[kept]
        for name in ("group", "unit", "block", "nuisance")
    }
    left_out = count(design.rows["slots"][~kept].sum(), "impression")
    return replace(design, rows=design.rows.only(kept), **factors), [f"Left out: {left_out} {cause}."]  # type: ignore[arg-type]
