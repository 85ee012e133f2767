"""Which counts are too small to publish, and what may still be said about them.

A withheld count is replaced by a range, and everything printed in its row is computed from that range.
The other rows keep their exact ratios, from which a reader can work out the sum of the withheld
counts; so one more count is withheld wherever that sum would itself be small.
"""

from dataclasses import dataclass

import numpy as np

from skewscope.stats.arrays import Bools, Ints, Numbers


@dataclass(frozen=True, slots=True)
class Range:
    """A count that is known to lie between two bounds."""

    low: Numbers
    high: Numbers

    def __getitem__(self, where: object) -> "Range":
        return Range(self.low[where], self.high[where])  # type: ignore[call-overload]


def exact(counts: Numbers) -> Range:
    return Range(counts, counts)


def of_others(counts: Numbers, known: Bools) -> Numbers:
    """For each group (the last axis), the sum over every other known group."""
    return (counts * known).sum(-1, keepdims=True) - counts * known


@dataclass(frozen=True, slots=True)
class Disclosure:
    hidden: Bools
    own: Range
    others: Range


def withhold(targeted: Ints, sizes: Ints, known: Bools, min_cell: int) -> Disclosure:
    """What may be published of `targeted`, which has a row for each audience and a column for each group."""
    missed = sizes - targeted
    few, most = _small(targeted, min_cell), _small(missed, min_cell)
    hidden = few | most | _small(sizes, min_cell)
    low = np.where(few, 1, np.where(most, np.maximum(sizes - min_cell + 1, 1), targeted))
    high = np.where(few, np.minimum(min_cell - 1, sizes), np.where(most, sizes - 1, targeted))
    low, high = np.where(sizes < min_cell, 0, low), np.where(sizes < min_cell, sizes, high)

    pooled = hidden & known
    exposed = _small((targeted * pooled).sum(1), min_cell) | _small((missed * pooled).sum(1), min_cell)
    spare = ~hidden & known & (targeted > 0) & (missed > 0)
    rows = np.flatnonzero(exposed & spare.any(1))
    cover = np.where(spare[rows], targeted[rows], np.iinfo(np.int64).max).argmin(1)
    together = targeted[rows, cover] + (targeted * pooled)[rows].sum(1)
    low[rows, cover], high[rows, cover] = (
        np.maximum(together - (high * pooled)[rows].sum(1), 0),
        np.minimum(together - (low * pooled)[rows].sum(1), sizes[cover]),
    )
    hidden[rows, cover], exposed[rows] = True, False

    vague = (hidden & known) | exposed[:, None]
    others = of_others(targeted, known)
    bounds = (np.where(vague, of_others(bound, known), others) for bound in (low, high))
    return Disclosure(hidden, Range(low, high), Range(*bounds))


def _small(counts: Ints, min_cell: int) -> Bools:
    return (counts > 0) & (counts < min_cell)
