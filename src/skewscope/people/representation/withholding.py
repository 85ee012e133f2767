"""Which counts are too small to publish, and what may still be said about them.

A withheld count is replaced by a range, and everything printed in its row is computed from that range.
The other rows keep their exact ratios, from which a reader can work out the sum of the withheld
counts; so one more count is withheld wherever that sum would itself be small.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skewscope.stats.arrays import Bools, Ints, Numbers


@dataclass(frozen=True, slots=True)
class Range:
    """A count that is known to lie between two bounds."""

    low: Numbers
    high: Numbers


def exact(counts: Numbers) -> Range:
    return Range(counts, counts)


def of_others(counts: Numbers, known: Bools) -> Numbers:
    """For each group (the last axis), the sum over every other known group."""
    counted = counts * known
    return np.einsum("...g->...", counted)[..., None] - counted


@dataclass(frozen=True, slots=True)
class Disclosure:
    hidden: Bools
    own: Range
    others: Range


def withhold(
    targeted: Ints, sizes: Ints, known: Bools, min_cell: int, margins: Sequence[Bools] = ()
) -> Disclosure:
    """What may be published of `targeted`, which has a row for each audience and a column for each group.

    `margins` are further sets of groups whose total is published, as "female" is for an intersection.
    """
    missed = sizes - targeted
    few, most = _small(targeted, min_cell), _small(missed, min_cell)
    hidden = few | most | _small(sizes, min_cell)
    low = np.where(few, 1, np.where(most, np.maximum(sizes - min_cell + 1, 1), targeted))
    high = np.where(few, np.minimum(min_cell - 1, sizes), np.where(most, sizes - 1, targeted))
    low, high = np.where(sizes < min_cell, 0, low), np.where(sizes < min_cell, sizes, high)
    coverable = (targeted > 0) & (missed > 0)

    def exposed(margin: Bools) -> Bools:
        pooled = (hidden & margin).astype(float)
        totals = (np.einsum("ag,ag->a", counts, pooled) for counts in (targeted, missed))
        return (
            _small(next(totals), min_cell)
            | _small(next(totals), min_cell)
            | (np.einsum("ag->a", pooled) == 1)
        )

    changed = bool(hidden.any())
    while changed:
        changed = False
        for margin in (known, *margins):
            rows = np.flatnonzero(exposed(margin))
            spare = coverable[rows] & ~hidden[rows] & margin
            rows, spare = rows[spare.any(1)], spare[spare.any(1)]
            cover, pooled = np.where(spare, targeted[rows], np.inf).argmin(1), hidden[rows] & margin
            together = targeted[rows, cover] + (targeted[rows] * pooled).sum(1)
            low[rows, cover], high[rows, cover] = (
                np.maximum(together - (high[rows] * pooled).sum(1), 0),
                np.minimum(together - (low[rows] * pooled).sum(1), sizes[cover]),
            )
            hidden[rows, cover] = True
            changed |= bool(len(rows) and margins)

    vague = (hidden & known) | exposed(known)[:, None]
    others = of_others(targeted, known)
    bounds = (np.where(vague, of_others(bound, known), others) for bound in (low, high))
    return Disclosure(hidden, Range(low, high), Range(*bounds))


def _small(counts: Numbers, min_cell: int) -> Bools:
    return (counts > 0) & (counts < min_cell)
