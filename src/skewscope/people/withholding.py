"""Cell suppression: which counts are too small to publish, and which others would give them away.

A withheld count is published as a range, and all that a report prints is computed from the ranges.
Each small count gets a *move*: a change to it, and to a few larger counts (its complementary cells,
Cox 1980), that leaves every published sum as it is. A complementary cell's range is as far as the moves
can take it, so that the ranges are the same whatever the small counts are.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from skewscope.people.groups import Grouping
from skewscope.people.matrix import pack
from skewscope.stats.arrays import Bools, Floats, Ints, Numbers, divide
from skewscope.stats.weights import effective_size, kish_size

CANDIDATES = 16  # values that are tried as the complement of another: enough to find one with room
TABLEAU_CELLS = 1 << 22  # of the eliminations that are done at once: 16 MB


@dataclass(frozen=True, slots=True)
class Range:
    """Counts that are known to lie between two bounds."""

    low: Numbers
    high: Numbers

    @property
    def hidden(self) -> Bools:
        return self.low != self.high


def exact(counts: Numbers) -> Range:
    return Range(counts, counts)


def of_others(counts: Numbers, known: Bools) -> Numbers:
    """For each group (the last axis), the sum over every other known group."""
    counted = counts * known
    return counted.sum(-1, keepdims=True) - counted


@dataclass(frozen=True, slots=True)
class Disclosure:
    """What may be published for one sensitive column: each group's count, and that of the other groups."""

    group: Range
    others: Range
    weighted: "tuple[Disclosure, Disclosure] | None" = None  # the effective counts and sizes of a survey


def with_weights(
    shown: Disclosure, grouping: Grouping, sums_of: Callable[[Floats], Numbers], min_cell: int
) -> Disclosure:
    """`sums_of` adds up a value for each person, by audience and group.

    The weighted share of a withheld count is rounded outwards, to steps of `min_cell` average people.
    """
    if grouping.weights is None:
        return shown
    values, known = (grouping.weights, grouping.weights**2), grouping.known
    totals = [np.bincount(grouping.codes + 1, part, len(known) + 1)[1:] for part in values]
    sums: list[Numbers] = [*map(sums_of, values), *totals, grouping.sizes]
    sides = []
    for counts, parts in ((shown.group, sums), (shown.others, [of_others(part, known) for part in sums])):
        hits, hit_squares, total, squares, people = parts
        share, step = divide(hits, total, 0).clip(0, 1), divide(max(min_cell, 1), people, 1)
        size = np.where(
            counts.hidden, kish_size(total, squares), effective_size(hits, hit_squares, total, squares)
        )
        low, high = (
            np.where(counts.hidden, (share // step + end) * step, share).clip(0, 1) for end in (-1, 2)
        )
        sides.append((Range(low * size, high * size), exact(size)))
    (group, group_size), (others, other_size) = sides
    return replace(shown, weighted=(Disclosure(group, others), Disclosure(group_size, other_size)))


class Cells:
    """Every count of one audience that a report gives or implies, and the sums that tie them together.

    In order: the groups of each sensitive column; the parts of an intersection that have no row (`parts`
    says which groups each of its finest cells lies in); each column's known groups together; the total.
    """

    def __init__(self, known: Sequence[Bools], sizes: Sequence[Ints], parts: Bools | None = None) -> None:
        self.known, self.starts = known, np.cumsum([0, *map(len, known)])
        groups = self.starts[-1]
        self.column = np.repeat(np.arange(len(known)), np.diff(self.starts))
        in_column = self.column[:, None] == np.arange(len(known))
        sums = np.column_stack([in_column & np.concatenate(known)[:, None], in_column[:, 0]])
        identity = np.eye(groups, dtype=np.bool_)
        if parts is None:
            self.expansion, named = np.hstack([identity, sums]), identity[:0]
        else:
            last = parts[:, self.starts[-2] :]
            unnamed = last[:, last.sum(0) > 1].sum(1) > 0
            spare = np.eye(len(parts), dtype=np.bool_)[:, unnamed]
            self.expansion = np.hstack([parts, spare, parts @ sums])
            named = np.hstack([(parts & (self.column == len(known) - 1)) * ~unnamed[:, None], spare])
        self.sizes = self.expanded(np.concatenate(sizes))
        self.groups = len(self.sizes) - sums.shape[1]  # the cells that are no sums

        cell = np.eye(len(self.sizes), dtype=np.float32)
        ties = [
            sums[:, :-1].T @ cell[:groups] - cell[self.groups : -1],
            in_column.T @ cell[:groups] - cell[-1],
        ]
        if parts is not None:
            ties.append(parts.T @ (named @ cell[: self.groups]) - cell[:groups])
        self.ties = np.vstack([tie[tie.any(1)] for tie in ties])

    def expanded(self, counts: Ints) -> Ints:
        """All the cells, from the counts of every group or, with an intersection, of its finest cells."""
        return (counts.astype(float) @ self.expansion).astype(np.int64)

    def disclosures(self, shown: Range) -> list[Disclosure]:
        found = []
        for at, known in enumerate(self.known):
            low, high = (end[:, self.starts[at] : self.starts[at + 1]] for end in (shown.low, shown.high))
            least, most = (end[:, self.groups + at, None] for end in (shown.low, shown.high))
            others = Range(
                np.maximum(of_others(low, known), least - high * known),
                np.minimum(of_others(high, known), most - low * known),
            )
            found.append(Disclosure(Range(low, high), others))
        return found


def cells_of(groupings: Sequence[Grouping]) -> tuple[Cells, list[tuple[Ints, int]]]:
    """The cells, and the divisions of the people (codes, and how many) whose counts `expanded` takes."""
    known = [grouping.known for grouping in groupings]
    if not groupings[-1].joint:
        divisions = [(grouping.codes, len(grouping.names)) for grouping in groupings]
        return Cells(known, [grouping.sizes for grouping in groupings]), divisions
    inside, shape = groupings[0].codes >= 0, [*map(len, known)]
    combined = np.ravel_multi_index([grouping.codes[inside] for grouping in groupings], shape)
    finest, index, sizes = np.unique(combined, return_inverse=True, return_counts=True)
    codes = np.full(len(inside), -1)
    codes[inside] = index
    places = zip(np.unravel_index(finest, shape), shape, strict=True)
    parts = np.hstack([place[:, None] == np.arange(size) for place, size in places])
    return Cells(known, [sizes], parts), [(codes, len(finest))]


def withhold(cells: Cells, counts: Ints, min_cell: int, *, total_known: bool = False) -> Range:
    """What may be published of `counts`, which has a row for each audience and a column for each cell."""
    sizes = cells.sizes
    is_group = np.arange(len(sizes)) < cells.groups
    few, most = counts < min_cell, sizes - counts < min_cell
    small = (few & (counts > 0) | most & (counts < sizes) | (sizes < min_cell) & (sizes > 0)) & is_group
    low, high = counts.copy(), counts.copy()
    if not len(rows := np.flatnonzero(small.any(1))):
        return Range(low, high)
    counts, few, most, small = counts[rows], few[rows], most[rows], small[rows]

    # In a column without one large count, small ones could fix each other, as nine 1s fix a total of 9.
    # There, a count of nobody or everybody is withheld too; against a known total, 9 and 9 need more room.
    cramped = np.zeros_like(small)
    for start, end in zip(cells.starts, cells.starts[1:], strict=False):
        here = slice(start, end)
        cramped[:, here] = ((few | most)[:, here].all(1) & small[:, here].any(1))[:, None] & (sizes[here] > 0)
    small |= cramped
    nearest = np.where(cramped | (sizes < min_cell), 0, 1)
    furthest = np.where(cramped & total_known, 2 * min_cell - 1, max(min_cell - 1, 2))
    either = sizes <= 2 * furthest + 1  # in so small a group, few and most are not told apart
    down = small * (counts - np.where(few | either, nearest, sizes - furthest))
    up = small * (np.where(few & ~either, furthest, sizes - nearest) - counts)

    # Complementary cells are taken in this order: the total, since no row prints it; the smallest counts
    # with room; sums of known groups, which cost a whole column its estimates; then what cannot move.
    rank = np.where(is_group, np.where(small, 3, np.where(few | most, 4, 1)), 2)
    rank[:, -1] = 5 if total_known else 0
    cost = rank * (sizes.max() + 1) + counts
    step = max(TABLEAU_CELLS // cells.ties.size, 1)
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        _complement(cells, cost[part], small[part], down[part], up[part])
    low[rows], high[rows] = np.maximum(counts - down, 0), np.minimum(counts + up, sizes)
    return Range(low, high)


def _complement(cells: Cells, cost: Ints, small: Bools, down: Ints, up: Ints) -> None:
    """Add to `down` and `up` how far the complementary cells move with the small ones.

    Gauss–Jordan elimination solves each tie for its cell of the lowest `cost`, in all audiences at once.
    """
    audiences = np.arange(len(cost))
    ties, solved = np.repeat(cells.ties[None], len(cost), axis=0), []
    for at in range(len(cells.ties)):
        pivot = np.where(np.abs(ties[:, at]) > 1e-4, cost, cost.max() + 1).argmin(1)
        factor = ties[audiences, at, pivot, None]
        tie = np.divide(ties[:, at], factor, out=np.zeros_like(ties[:, at]), where=np.abs(factor) > 1e-4)
        ties -= ties[audiences, :, pivot, None] * tie[:, None]
        ties[:, at] = tie
        solved.append(pivot)
    with_it, against_it = (-ties).clip(min=0), ties.clip(min=0)
    falls, rises = (
        np.ceil(with_it @ same[..., None] + against_it @ opposite[..., None] - 1e-3)[..., 0].astype(np.int64)
        for same, opposite in ((down, up), (up, down))
    )
    for at, pivot in enumerate(solved):
        large = ~small[audiences, pivot]
        down[audiences, pivot] += falls[:, at] * large
        up[audiences, pivot] += rises[:, at] * large


def withhold_partition(cells: Cells, counts: Ints, spans: Ints, min_cell: int) -> Range:
    """`withhold` for the values of one column, whose rows of `counts` add up to the sizes of the groups.

    The audiences are `spans` of rows: one value, or for numbers all the values on one side of a cut. The
    move of each value is undone in one other value, so that the sums down the column stay as they are.
    """
    shown = withhold(cells, counts, min_cell)
    sums = np.vstack([np.zeros_like(counts[:1]), counts.cumsum(0)])
    totals, single = sums[spans[:, 1]] - sums[spans[:, 0]], spans[:, 1] - spans[:, 0] == 1
    if len(counts) < 3 or not shown.hidden.any():  # each of two values is what the other misses
        return withhold(cells, totals, min_cell)
    moved = np.flatnonzero(shown.hidden.any(1))
    touched, down, up = shown.hidden[moved], (counts - shown.low)[moved], (shown.high - counts)[moved]
    edges = np.unique([0, *spans[~single].ravel(), len(counts)])
    band = np.searchsorted(edges, np.arange(len(counts)), "right") - 1
    in_small_band = withhold(cells, np.diff(sums[edges], axis=0), min_cell).hidden[band[moved]].sum(1) > 0
    partner, clean = _partners(cells, counts, shown.hidden, band, in_small_band, min_cell)
    # A partner with small counts of its own, or without room, cannot mirror a move. It is rounded instead.
    crowded = touched & ~clean[:, None]
    rounded, falls, rises = np.zeros(counts.shape, np.bool_), counts - shown.low, shown.high - counts
    np.logical_or.at(rounded, partner, crowded)
    np.add.at(falls, partner, up)
    np.add.at(rises, partner, down)
    falls[moved] += crowded & (counts[moved] < min_cell)  # so that a count of 1 can fall, too

    rounded, falls, rises = rounded[spans[:, 0]], falls[spans[:, 0]], rises[spans[:, 0]]
    for at in np.flatnonzero(~single):
        inside, partner_inside = ((spans[at, 0] <= rows) & (rows < spans[at, 1]) for rows in (moved, partner))
        leaving, entering = inside & ~partner_inside, partner_inside & ~inside
        falls[at] = down[leaving].sum(0) + up[entering].sum(0)
        rises[at] = up[leaving].sum(0) + down[entering].sum(0)
        rounded[at] = crowded[leaving | entering | in_small_band].any(0)
    floor = totals // min_cell * min_cell
    low = np.where(rounded, floor - min_cell, totals - falls)
    high = np.where(rounded, floor + 2 * min_cell - 1, totals + rises)
    return Range(np.maximum(low, 0), np.minimum(high, cells.sizes))


def _partners(
    cells: Cells, counts: Ints, hidden: Bools, band: Ints, in_small_band: Bools, min_cell: int
) -> tuple[Ints, Bools]:
    """For each value with a withheld count, the value that undoes its move, and whether it has the room.

    Categories take the value that is most evenly common. Numbers take a neighbour: in their own `band`
    between two cuts, so that no cut moves, unless that band has a small count itself.
    """
    moved, sizes = np.flatnonzero(hidden.any(1)), cells.sizes
    large = sizes >= min(2 * min_cell, sizes.max())
    evenness = (counts[:, large] / sizes[large]).min(1)
    if band.any():
        steps = np.arange(2, CANDIDATES + 2)
        candidates = (moved[:, None] + steps // 2 * np.where(steps % 2, 1, -1)).clip(0, len(counts) - 1)
    else:
        candidates = np.tile(np.lexsort([-counts[:, -1], -evenness])[:CANDIDATES], (len(moved), 1))
    full = (counts < min_cell) | (sizes - counts < min_cell)
    lacking = (full[candidates] & hidden[moved, None]).sum(2)
    clean = (lacking == 0) & ~np.isin(candidates, moved)
    crosses = (band[candidates] != band[moved, None]) != in_small_band[:, None]
    keys = [-evenness[candidates] * ~clean, ~clean, lacking, crosses, candidates == moved[:, None]]
    best = np.lexsort(keys)[:, :1]
    return np.take_along_axis(candidates, best, 1)[:, 0], np.take_along_axis(clean, best, 1)[:, 0]


def telltale(audiences: Sequence[Bools], withheld: Bools) -> set[int]:
    """The audiences to leave out of a report, because a withheld one is a sum of them and others.

    That is a linear dependence among their members, which shows in the rank of their overlaps.
    """
    if not withheld.any():
        return set()
    bits = np.array([*map(pack, audiences), pack(np.ones_like(audiences[0]))])
    overlaps = np.array([np.bitwise_count(row & bits).sum(1) for row in bits], float)

    def rank(*rows: int) -> int:
        return int(np.linalg.matrix_rank(overlaps[np.ix_(rows, rows)], hermitian=True))

    secret, public, found = np.flatnonzero(withheld).tolist(), [len(audiences)], set()
    unknowns = rank(*secret, *public) - 1
    for at in np.flatnonzero(~withheld).tolist():
        if rank(*secret, *public, at) - rank(*public, at) < unknowns:
            found.add(at)
        elif rank(*public, at) > len(public):
            public.append(at)
    return found
