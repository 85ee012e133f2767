"""What the draws for one target say so far, and how many more each result needs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skewscope.model._influence.game import Game, Target
from skewscope.model._influence.surrogate import Surrogate
from skewscope.stats.arrays import Bools, Floats, Ints, divide
from skewscope.stats.intervals import t_quantile
from skewscope.stats.running import MOST_STRATA, RunningMean

# An effect of size r that n draws have all missed can still be worth about 3r/n (the rule of three).
UNSEEN = 3
SURROGATE_SHARE = 0.15  # of the variance that the tolerance allows
MOST_DRAWS = 2_000_000
GROWTH = 8
TRUST_SPREAD = 0.7  # how far an input's trust in the surrogate is expected to lie from the common one


@dataclass(frozen=True, slots=True)
class Goal:
    """Stop when every interval reaches no further than `tolerance`, or else after `samples` draws."""

    tolerance: float
    samples: int | None
    scale: float  # how far the model's answers spread

    @property
    def first(self) -> int:
        """The draws that every result gets."""
        return self.samples or int(np.clip(self.scale / self.tolerance, 32, 1000))

    @property
    def typical(self) -> float:
        """A guess at the draws that an average result will get."""
        return self.samples or max(UNSEEN * self.first, (0.4 * self.scale / self.tolerance) ** 2)


class Tally:
    def __init__(
        self,
        game: Game,
        target: Target,
        width: int,
        donors: Ints,
        surrogate: Surrogate | None,
        seed: list[int],
    ) -> None:
        self.target, self.donors, self.surrogate = target, donors, surrogate
        self.rng = np.random.default_rng(seed)
        self.real = RunningMean(len(donors), width)
        self.trust: Floats | None = None
        self.moved = np.zeros(width, bool)
        ends = np.array([game.answers.min(), game.answers.max()])
        self.reach = (
            1.0
            if game.kind == "unchanged"
            else max(np.abs(game.answers[rows, None] - ends).max() for _, rows in target.sides)
        )
        self._imitation: tuple[Floats, Floats] = (np.zeros(width), np.zeros(width))  # mean and variance
        self._imitated = False

    def add(self, start: int, wanted: Bools, real: Floats, imitated: Floats | None) -> None:
        self.moved |= real.any(0)
        if imitated is not None and self.surrogate:
            if self.trust is None:
                common, self.trust = _trust(real, imitated)
                self.reach = min(self.reach, (1 - common) * self.reach + self.surrogate.misfit)
            real = real - self.trust * imitated * wanted
        self.reach = max(self.reach, np.abs(real).max())
        self.real.add(start, real, wanted)

    def next_counts(self, goal: Goal) -> Ints | None:
        """The number of draws that each result should have after another round, or None when it is done."""
        count, strata = self.real.count, len(self.donors)
        if not count.any():
            return np.full(len(count), goal.samples or _in_passes(goal.first, strata))
        if goal.samples:
            return None
        _, spread, freedom = self.real.moments()
        self._imitate(goal, spread)
        if count.max() >= MOST_DRAWS or not (short := self._reach_of(spread, freedom) > goal.tolerance).any():
            return None
        allowed = goal.tolerance**2 * (1 - SURROGATE_SHARE * self._imitation[1].any())
        noise = t_quantile(freedom) ** 2 * spread
        needed = (noise + np.hypot(noise, 2 * np.sqrt(allowed) * UNSEEN * self.reach)) / (2 * allowed)
        needed = np.where(short, 1.1 * np.maximum(needed, count), 0)
        # After two visits to each donor the variance between donors is gone, and fewer draws may do.
        limit = 2 * strata if count.max() < 2 * strata <= 2 * MOST_STRATA else MOST_DRAWS
        return np.maximum(count, _in_passes(needed.clip(max=min(limit, GROWTH * count.max())), strata))

    def result(self, goal: Goal, total: float | None) -> tuple[Floats, Floats]:
        """The estimates and the reach of their intervals. With a `total`, the estimates add up to it."""
        mean, spread, freedom = self.real.moments()
        if goal.samples:
            self._imitate(goal, spread)
        mean = mean + self._imitation[0]
        self.moved |= mean != 0
        reach = self._reach_of(spread, freedom)
        if total is not None:
            # The least-squares correction: each estimate takes its share of the variance.
            doubt = (spread / self.real.count + self._imitation[1] + 1e-12 * reach**2) * self.moved
            doubt = doubt if doubt.any() else self.moved if self.moved.any() else np.ones(len(mean))
            mean = mean + (total - mean.sum()) * doubt / doubt.sum()
        return mean, reach

    def _reach_of(self, spread: Floats, freedom: Floats) -> Floats:
        error = np.sqrt(spread / self.real.count + self._imitation[1])
        return np.hypot(t_quantile(np.maximum(freedom, 1)) * error, UNSEEN * self.reach / self.real.count)

    def _imitate(self, goal: Goal, residual: Floats) -> None:
        """Draw from the surrogate until its error is small beside the model's."""
        if self._imitated or self.surrogate is None or self.trust is None:
            return
        self._imitated = True
        strata, width, subject = len(self.donors), len(residual), self.target.sides[0][1]
        ordered = self.surrogate.follows_order
        draws = RunningMean(strata if ordered else 1, width)
        # Where the order does not matter, one pass over the donors is exact.
        most = 8 * MOST_DRAWS if ordered else strata
        wanted = 256 if ordered else min(strata, MOST_STRATA)
        while True:
            for start in range(draws.count[0], wanted, step := max(1, (1 << 16) // width)):
                donors = self.donors[np.arange(start, min(start + step, wanted)) % strata]
                luck = self.rng.random((len(donors), width * ordered))
                draws.add(start, self.surrogate.draw(subject, donors, luck))
            mean, spread, _ = draws.moments()
            spread = spread * self.trust**2 * (ordered or wanted < strata)
            self._imitation = (self.trust * mean, spread / wanted)
            if goal.samples:
                allowed = SURROGATE_SHARE * (residual / self.real.count).sum()
                needed = min(float(divide(spread.sum(), allowed, np.inf)), 32 * goal.samples)
            else:
                needed = 4.2 * spread.max() / (SURROGATE_SHARE * goal.tolerance**2)
            if min(needed, most) <= wanted:
                return
            wanted = min(int(1.2 * needed) + 1, most)


def _trust(real: Floats, imitated: Floats) -> tuple[float, Floats]:
    """The slope of the real draws on the imitated: for all inputs, and for each, shrunk toward the first."""
    real, imitated = real - real.mean(0), imitated - imitated.mean(0)
    squares = np.square(imitated).sum(0)
    common = float(divide((imitated * real).sum(), squares.sum(), 0).clip(0, 1))
    rest = real - common * imitated
    own = divide((imitated * rest).sum(0), squares + np.square(rest).mean(0) / TRUST_SPREAD**2, 0)
    return common, (common + own).clip(-1, 2)


def _in_passes(draws: ArrayLike, strata: int) -> Ints:
    """Round up to whole passes over the donors once half are needed: a whole pass is far more exact."""
    draws = np.ceil(draws).astype(int)
    return np.where(2 * draws >= strata, -(-draws // strata) * strata, draws)
