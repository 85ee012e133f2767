"""What the draws for one target say so far, and how many more each result needs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skewscope.model.qii.game import Game, Target
from skewscope.model.qii.surrogate import Surrogate
from skewscope.stats.arrays import Bools, Floats, Ints, divide
from skewscope.stats.intervals import t_quantile
from skewscope.stats.running import MOST_STRATA, RunningMean

# An effect of size r that n draws have all missed can still be worth about 3r/n (the rule of three).
UNSEEN = 3
SURROGATE_SHARE = 0.15  # of the variance that the tolerance allows
MOST_DRAWS = 2_000_000
GROWTH = 8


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
        self.imitated = RunningMean(len(donors), width) if surrogate else None
        self.trust: float | None = None
        self.moved = np.zeros(width, bool)
        ends = np.array([game.answers.min(), game.answers.max()])
        self.reach = (
            1.0
            if game.kind == "unchanged"
            else max(np.abs(game.answers[rows, None] - ends).max() for _, rows in target.sides)
        )
        self._imitation: tuple[Floats, Floats] = (np.zeros(width), np.zeros(width))

    def add(self, start: int, wanted: Bools, real: Floats, imitated: Floats | None) -> None:
        self.moved |= real.any(0)
        if imitated is not None and self.surrogate:
            if self.trust is None:
                centred = imitated - imitated.mean(0)
                self.trust = float(divide((centred * real).sum(), np.square(centred).sum(), 0).clip(0, 1))
                self.reach = min(self.reach, (1 - self.trust) * self.reach + self.surrogate.misfit)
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
        allowed = goal.tolerance**2 * (1 - SURROGATE_SHARE * bool(self.trust))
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
        if not (self.surrogate and self.imitated and self.trust):
            return
        strata, width, subject = len(self.donors), len(residual), self.target.sides[0][1]
        wanted = 2 * strata if strata <= 256 else 256
        while True:
            for start in range(self.imitated.count[0], wanted, step := max(1, (1 << 16) // width)):
                donors = self.donors[np.arange(start, min(start + step, wanted)) % strata]
                self.imitated.add(
                    start, self.surrogate.draw(subject, donors, self.rng.random((len(donors), width)))
                )
            mean, spread, _ = self.imitated.moments()
            spread, count = spread * self.trust**2, self.imitated.count[0]
            self._imitation = (self.trust * mean, spread / count)
            if goal.samples:
                allowed = SURROGATE_SHARE * (residual / self.real.count).sum()
                needed = min(float(divide(spread.sum(), allowed, np.inf)), 32 * goal.samples)
            else:
                needed = min(4.2 * spread.max() / (SURROGATE_SHARE * goal.tolerance**2), 8 * MOST_DRAWS)
            if needed <= count:
                return
            wanted = int(1.2 * needed) + 1


def _in_passes(draws: ArrayLike, strata: int) -> Ints:
    """Round up to whole passes over the donors once half are needed: a whole pass is far more exact."""
    draws = np.ceil(draws).astype(int)
    return np.where(2 * draws >= strata, -(-draws // strata) * strata, draws)
