"""The two sides of a comparison, as independent units, and the test between them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._depths import bands, count_by_depth
from skewscope.feed._load import Impressions, Sources, Viewer
from skewscope.stats.arrays import Bools, Floats, Ints, divide
from skewscope.stats.blocks import days_in_block, days_on_show
from skewscope.stats.intervals import mean_interval
from skewscope.stats.permutation import GroupTest, difference_of_means, dispersion_weights, group_test
from skewscope.stats.verdicts import verdicts

NONE = "(none)"
MOST_CELLS = 100_000_000
MOST_WITH_ZEROS = 1000  # values; of more, those that neither side saw get no row
UNEVEN = 1.15  # the ratio of the sides' snapshots in a unit, past which they are evened for the test
LOPSIDED = 0.5  # the gap in the groups' shares of viewers recorded, past which a day is left out of the test


@dataclass(frozen=True, slots=True)
class Seen:
    """One viewer's impressions down to the deepest K."""

    viewer: Viewer
    value: pl.Series  # codes of sources, or text
    post: Ints
    position: Ints
    snapshot: Ints
    started: Ints  # for each snapshot
    date: Ints  # for each snapshot
    deepest: int  # of all positions


def seen_by(impressions: Impressions, by: str, depth: int, reposts: str) -> Seen:
    rows = np.flatnonzero(impressions.position <= depth)
    if by in ("source", "label"):
        value = pl.Series((impressions.credited if reposts == "sharer" else impressions.source)[rows])
    else:
        value = impressions.column(by).gather(rows).cast(pl.String).fill_null(NONE)
    return Seen(
        impressions.viewer,
        value,
        impressions.post_keys(rows),
        impressions.position[rows],
        impressions.snapshot[rows],
        impressions.started,
        impressions.date,
        int(impressions.position.max()),
    )


def pooled(feeds: list[Seen]) -> Seen:
    """Several feeds of one account as one, because the account is the independent unit."""
    if len(feeds) == 1:
        return feeds[0]
    started = np.concatenate([seen.started for seen in feeds])
    in_time = np.argsort(started, kind="stable")
    firsts = np.cumsum([0, *(len(seen.started) for seen in feeds[:-1])])
    snapshot = np.argsort(in_time)[
        np.concatenate([seen.snapshot + at for seen, at in zip(feeds, firsts, strict=True)])
    ]
    order = np.argsort(snapshot, kind="stable")
    return Seen(
        feeds[0].viewer,
        pl.concat([seen.value for seen in feeds]).gather(order),
        np.concatenate([seen.post for seen in feeds])[order],
        np.concatenate([seen.position for seen in feeds])[order],
        snapshot[order],
        started[in_time],
        np.concatenate([seen.date for seen in feeds])[in_time],
        max(seen.deepest for seen in feeds),
    )


def encode(viewers: list[Seen], by: str, sources: Sources) -> tuple[pl.Series, list[Ints]]:
    """The values that any of the viewers saw, and the code of each impression of each viewer."""
    values = pl.concat([seen.value for seen in viewers])
    if by in ("source", "label"):
        names = sources.names if by == "source" else sources.labels.fill_null(NONE)
        present = names.gather(values.unique()).unique().sort()
        codes = names.cast(pl.Enum(present), strict=False).to_physical().gather(values)
    else:
        present = values.unique().sort()
        codes = values.cast(pl.Enum(present)).to_physical()
    return present, np.split(
        codes.to_numpy().astype(np.intp), np.cumsum([len(seen.value) for seen in viewers])[:-1]
    )


def count_by(unit: Ints, code: Ints, position: Ints, shape: tuple[int, int], top: tuple[int, ...]) -> Floats:
    """Impressions as unit × depth × value."""
    if shape[0] * shape[1] * len(top) > MOST_CELLS:
        raise InputError(
            f"There are too many values to compare ({shape[1]:,}). Compare by label, or at fewer depths."
        )
    counts = count_by_depth(bands(position, top), unit * shape[1] + code, top, *shape)
    return counts.swapaxes(0, 1).astype(float, order="C")


@dataclass(frozen=True, slots=True)
class Side:
    """Shares as unit × depth × value. With a period before, `values` is each unit's change since then."""

    name: str
    shares: Floats
    values: Floats
    least: Floats  # the variance that counting alone gives a unit, by depth and value

    @property
    def rows(self) -> Floats:
        return self.values.reshape(len(self.values), -1)

    def part(self, name: str, units: Ints) -> "Side":
        return Side(name, self.shares[units], self.values[units], self.least)


@dataclass(frozen=True, slots=True)
class Counter:
    viewers: list[Seen]
    codes: list[Ints]
    width: int
    top: tuple[int, ...]
    kept: list[Bools] | None = None  # for each viewer, the snapshots that count

    def on_common_days(self, groups: list[list[int]], split: int | None) -> "Counter | None":
        """Without the days on which mostly one group was recorded, or None if there are none or a viewer needs them.

        What was published on such a day would pass for a difference between the groups.
        """
        dates = np.unique(np.concatenate([seen.date for seen in self.viewers]))
        a, b = (np.mean([np.isin(dates, self.viewers[at].date) for at in group], axis=0) for group in groups)
        kept = [np.isin(seen.date, dates[np.abs(a - b) <= LOPSIDED]) for seen in self.viewers]
        periods = ((self._after(at, split), own) for at, own in enumerate(kept))
        if all(own.all() for own in kept) or any(set(later) != set(later[own]) for later, own in periods):
            return None
        return replace(self, kept=kept)

    def evened(self, groups: list[list[int]] | None, split: int | None, seed: int) -> "Counter | None":
        """With a like number of snapshots in each unit of both sides, or None if they have that already.

        A share from few snapshots is noisier, and a permutation test would take that for a difference.
        """
        later = [self._after(at, split) for at in range(len(self.viewers))]
        cells = (
            later if groups else [seen.date * 2 + own for seen, own in zip(self.viewers, later, strict=True)]
        )
        if self.kept:
            cells = [np.where(own, cell, -1) for own, cell in zip(self.kept, cells, strict=True)]
        sizes = [np.unique(cell[cell >= 0], return_counts=True) for cell in cells]
        if groups:
            sides = [np.concatenate([sizes[at][1] for at in group]) for group in groups]
        else:
            sides = [np.concatenate([size[cell % 2 == side] for cell, size in sizes]) for side in (0, 1)]
        fewer, more = sorted(1 / np.mean(1 / side) for side in sides)
        if more <= UNEVEN * fewer:
            return None
        random, kept = np.random.default_rng(seed), []
        for cell in cells:
            order = np.lexsort((random.random(len(cell)), cell))
            rank = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
            kept.append((rank[np.argsort(order)] < round(fewer)) & (cell >= 0))
        return replace(self, kept=kept)

    def by_viewer(self, name: str, members: list[int], split: int | None) -> Side:
        """Viewers are the units. `split` is the moment at which the period after begins."""
        periods = np.stack([self._count(at, self._after(at, split), 2) for at in members], axis=1)
        for at, counts in zip(members, periods.transpose(1, 0, 2, 3), strict=True):
            if self.kept is None and not counts[int(split is None) :, 0].any(1).all():
                when = "" if split is None else " both before and after the split"
                raise InputError(
                    f"Viewer {self.viewers[at].viewer.name} has no impression in the top "
                    f"{self.top[0]}{when}. Check --top and --split, or leave the viewer out of --viewers."
                )
        before, after = (_side(name, counts) for counts in periods)
        return (
            after
            if split is None
            else replace(after, values=after.shares - before.shares, least=after.least + before.least)
        )

    def by_day(self, split: int) -> tuple[Side, Side]:
        """Days are the units, each the mean of the viewers that were recorded in both periods.

        Where posts stay on show for days, so that neighbouring days are alike, a block of days is one unit.
        """
        both = [at for at in range(len(self.viewers)) if np.ptp(self._after(at, split)) > 0]
        if not both:
            raise InputError("No viewer has snapshots both before and after the split. Check its date.")
        stays = [
            days_on_show(seen.date[seen.snapshot], seen.post) for seen in map(self.viewers.__getitem__, both)
        ]
        block = days_in_block(float(np.mean(stays)))
        first = min(self.viewers[at].date[self._after(at, split) > 0][0] for at in both)
        days = {at: (self.viewers[at].date - first) // block * 2 + self._after(at, split) for at in both}
        dates = np.unique(np.concatenate(list(days.values())))
        shares, counts = np.zeros((2, len(dates), len(self.top), self.width))
        present, usual = np.zeros((len(dates), len(self.top), 1)), []
        for at in both:
            own = self._count(at, np.searchsorted(dates, days[at]), len(dates))
            usual.append(divide(own.sum(0), own.sum((0, 2))[:, None], 0))
            slots = own.sum(2, keepdims=True)
            # Measured from the viewer's own mean, so that one who misses a day does not shift it.
            shares += divide(own - slots * usual[-1], slots, 0)
            counts, present = counts + own, present + (slots > 0)
        shares = np.clip(divide(shares, present, 0) + np.mean(usual, axis=0), 0, 1)
        sides = []
        for later, name in enumerate(("before", "after")):
            units = (dates % 2 == later) & present.all((1, 2))
            if not units.any():
                raise InputError(
                    f"No impression {name} the split is in the top {self.top[0]}. Give a deeper --top."
                )
            sides.append(replace(_side(name, counts[units]), shares=shares[units], values=shares[units]))
        return sides[0], sides[1]

    def _after(self, at: int, split: int | None) -> Ints:
        started = self.viewers[at].started
        return np.ones(len(started), np.intp) if split is None else (started >= split).astype(np.intp)

    def _count(self, at: int, unit_of_snapshot: Ints, units: int) -> Floats:
        seen = self.viewers[at]
        rows = slice(None) if self.kept is None else self.kept[at][seen.snapshot]
        unit, code = unit_of_snapshot[seen.snapshot[rows]], self.codes[at][rows]
        return count_by(unit, code, seen.position[rows], (units, self.width), self.top)


def contrast(
    a: Side,
    b: Side,
    values: pl.Series,
    top: tuple[int, ...],
    seed: int,
    evened: tuple[Side, Side] | None = None,
    paired: bool = False,
) -> tuple[pl.DataFrame, GroupTest]:
    """The `differences` table, with one correction over all values and depths. The test is on `evened`, if given."""
    x, y = evened or (a, b)
    weights = dispersion_weights(np.vstack([x.values, y.values]), np.vstack([x.shares, y.shares]))
    test = group_test(x.rows, y.rows, seed, weights=weights, paired=paired)
    bounds = difference_of_means(a.rows, b.rows, (a.least.ravel(), b.least.ravel()))
    if paired:
        bounds = mean_interval(a.rows - b.rows)
    limit = 1 if np.array_equal(a.values, a.shares) else 2  # a change can itself be −1 to 1
    rows = pl.DataFrame(
        {
            "value": pl.concat([values] * len(top)),
            "k": np.repeat(top, len(values)),
            "share_a": a.shares.mean(0).ravel(),
            "share_b": b.shares.mean(0).ravel(),
            "difference": bounds.estimate,
            "low": np.maximum(bounds.low, -limit),
            "high": np.minimum(bounds.high, limit),
            "p_adjusted": test.adjusted,
            "verdict": verdicts(bounds, ("more in A", "more in B"), p=test.adjusted),
            "p": test.p,
        }
    )
    if limit == 2:
        before = {
            name: (side.shares - side.values).mean(0).ravel()
            for name, side in (("before_a", a), ("before_b", b))
        }
        rows = rows.with_columns(**before)
    if len(values) > MOST_WITH_ZEROS:
        rows = rows.filter((pl.col("share_a") + pl.col("share_b") > 0) | (pl.col("difference") != 0))
    return rows, test


def halves(side: Side, seed: int) -> tuple[Side, Side]:
    """Two random halves of one group, between which any difference is chance."""
    order = np.random.default_rng(seed).permutation(len(side.values))
    first, second = np.sort(order[: len(order) // 2]), np.sort(order[len(order) // 2 :])
    return side.part(f"half of {side.name}", first), side.part("the other half", second)


def _side(name: str, counts: Floats) -> Side:
    slots = counts.sum(2, keepdims=True)
    shares = divide(counts, slots, 0)
    pooled = (counts.sum(0) + 1) / (slots.sum(0) + 2)
    return Side(name, shares, shares, pooled * (1 - pooled) * divide(1, slots, 0).mean(0))
