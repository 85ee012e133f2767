"""The exposure that each post could expect from its age and its place among the others, whatever its source.

A conditional logit (McFadden 1974): each recorded slot takes one of the newest posts, with odds

    a[position, age rank − position] × b[age] × the factors of the post

where each term is a step function that is fitted to the viewer's own feed. On a newest-first feed the first term
puts all its weight on a difference of zero, so that expected and observed exposure are equal.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skewscope.feed._replay.pool import MINUTE, Pool
from skewscope.stats.arrays import Floats, Ints, Numbers, divide, run_starts

COVERED = 0.99  # of the slots hold a post within the window; the rest would double it for little
WIDEST = 1024  # posts in the window
MOST_CELLS = 4_000_000  # snapshots × window, for one model: a longer study is fitted in parts
ROUNDS = 3  # of proportional fitting; more move single posts, but a lift by under 1%


@dataclass(frozen=True, slots=True)
class Choices:
    """A viewer's slots, and the posts that competed for them."""

    candidates: Ints  # snapshot × age rank: the newest posts of the pool, or −1
    age: Ints  # the band of each candidate's age
    snapshot: Ints  # for each slot
    position: Ints  # from 0
    chosen: Ints  # the age rank of its post, from 0
    weight: Floats

    def observed(self, posts: int) -> Numbers:
        return np.bincount(self.candidates[self.snapshot, self.chosen], self.weight, posts)

    def newest_first(self, posts: int) -> Numbers:
        """The exposure that a newest-first feed would have given."""
        return np.bincount(self.candidates[self.snapshot, self.position] + 1, self.weight, posts + 1)[1:]

    def in_order(self) -> bool:
        """Whether no post was passed over. A position that was not recorded may have held one, or an ad."""
        first = run_starts(self.snapshot)
        older, lower = (
            np.where(first, values + 1, np.diff(values, prepend=0)) for values in (self.chosen, self.position)
        )
        return bool(((older >= 1) & (older <= lower)).all())


def position_weights(rank: Ints) -> Floats:
    """As in discounted cumulative gain (Järvelin and Kekäläinen 2002): position 1 counts 1, and 10 counts 0.29."""
    return 1 / np.log2(rank + 1)


def choices_of(
    pool: Pool, moments: Ints, snapshot: Ints, rank: Ints, post: Ints, weight: Floats
) -> list[Choices]:
    """The last four describe the slots, in order. A post far older than the rest is left out."""
    behind = np.searchsorted(pool.time, moments, side="right")[snapshot] - 1 - post
    depth = int(rank.max())
    window = int(np.clip(np.quantile(behind, COVERED, method="higher") + 1, depth, max(WIDEST, 2 * depth)))
    parts = []
    for part in np.array_split(np.arange(len(moments)), -(-len(moments) * window // MOST_CELLS)):
        slots = slice(*np.searchsorted(snapshot, [part[0], part[-1] + 1]))
        row, position = snapshot[slots] - part[0], rank[slots] - 1
        candidates = pool.newest(moments[part], window)
        chosen = behind[slots] if pool.available is None else _places(candidates, row, post[slots])
        within = (chosen >= 0) & (chosen < window)
        row, position, chosen = row[within], position[within], chosen[within]
        _order_ties_as_shown(pool, candidates, row, position, chosen)
        minutes = (moments[part, None] - pool.time.take(candidates)).astype(np.float32) / np.float32(MINUTE)
        age = _half_octaves(np.maximum(minutes, 0) + 1)
        parts.append(Choices(candidates, age, row, position, chosen, weight[slots][within]))
    return parts


def expected_exposure(
    choices: Choices, posts: int, factors: Sequence[Ints] = (), rounds: int = ROUNDS
) -> Numbers:
    """For each post, by iterative proportional fitting with each slot weighted by its position.

    `factors` are codes for each post, such as its type, that get a term of their own.
    """
    candidates, slot = choices.candidates, (choices.snapshot, choices.chosen)
    weight, depth = choices.weight, choices.position.max(initial=0) + 1
    recorded = np.zeros((len(candidates), depth), np.float32)
    recorded[choices.snapshot, choices.position] = weight
    cell = _displacement_bands(depth, candidates.shape[1])
    filled = np.bincount(cell[choices.position, choices.chosen], weight, cell.max() + 1)
    terms = [choices.age, *(codes.take(candidates) for codes in factors)]
    totals = [np.bincount(codes[slot], weight, codes.max() + 1) for codes in terms]
    by_rank = divide(filled, np.bincount(cell.ravel()), 0)[cell].astype(np.float32)
    odds = (candidates >= 0).astype(np.float32)

    def per_odds() -> Floats:
        """Each slot's weight over the sum of the odds of its candidates."""
        return recorded / np.maximum(odds @ by_rank.T, np.float32(1e-30))

    for _ in range(rounds):
        for codes, total in zip(terms, totals, strict=True):
            fitted = odds * (per_odds() @ by_rank)
            odds *= (
                divide(total, np.bincount(codes.ravel(), fitted.ravel(), len(total)), 1)
                .astype(np.float32)
                .take(codes)
            )
        fitted = by_rank * (per_odds().T @ odds)
        by_rank *= divide(filled, np.bincount(cell.ravel(), fitted.ravel()), 1).astype(np.float32)[cell]
    return np.bincount(candidates.ravel() + 1, (odds * (per_odds() @ by_rank)).ravel(), posts + 1)[1:]


def _half_octaves(values: Floats | Ints) -> Ints:
    """Bands that are √2 times as wide as the one before, from 1 up."""
    return (2 * np.log2(values)).astype(np.intp)


def _displacement_bands(depth: int, window: int) -> Ints:
    """For each position and age rank, a code for their bands. A difference of zero is a band of its own."""
    position = np.arange(depth)[:, None]
    difference = np.arange(window) - position
    bands = np.sign(difference) * _half_octaves(np.abs(difference) + 1)
    bands -= bands.min()
    return _half_octaves(position + 1) * (bands.max() + 1) + bands


def _places(candidates: Ints, row: Ints, post: Ints) -> Ints:
    """Where each post stands in its row of `candidates`, which runs downwards, or −1."""
    span = max(candidates.max(), post.max(initial=0)) + 2
    keys = (np.arange(len(candidates))[:, None] * span - candidates).ravel()
    at = np.minimum(np.searchsorted(keys, row * span - post), len(keys) - 1)
    return np.where(keys[at] == row * span - post, at % candidates.shape[1], -1)


def _order_ties_as_shown(pool: Pool, candidates: Ints, row: Ints, position: Ints, chosen: Ints) -> None:
    """Equal times may only be rounded ones, so the feed's order of them counts as newest first. In place."""
    first, size = pool.ties
    has_tie = np.bincount(row[size[candidates[row, chosen]] > 1], minlength=len(candidates)) > 0
    if not has_tie.any():
        return
    tied, slots = np.flatnonzero(has_tie), np.flatnonzero(has_tie[row])
    at, unshown = (np.cumsum(has_tie) - 1)[row[slots]], position.max() + 1
    keys = np.full((len(tied), candidates.shape[1]), unshown)
    keys[at, chosen[slots]] = position[slots]
    keys -= np.where(candidates[tied] >= 0, first[candidates[tied]], -1) * (unshown + 1)
    order = np.argsort(keys, axis=1, kind="stable")
    candidates[tied] = np.take_along_axis(candidates[tied], order, axis=1)
    chosen[slots] = np.argsort(order, axis=1)[at, chosen[slots]]
