"""Influence by Monte Carlo with a control variate. The batches depend on the seed, never on the executor."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from skewscope.model._influence.game import Game, Target
from skewscope.model._influence.measures import Draws, Measure, Shapley
from skewscope.model._influence.surrogate import Surrogate
from skewscope.parallel import ordered_map
from skewscope.stats.arrays import Bools, Floats, Ints, Numbers, divide
from skewscope.stats.intervals import t_quantile
from skewscope.stats.running import MOST_STRATA, RunningMean

# An effect of size r that n draws have all missed can still be worth about 3r/n (the rule of three).
UNSEEN = 3
SURROGATE_SHARE = 0.15  # of the variance that the tolerance allows
MOST_DRAWS = 2_000_000  # enough for a half-width of 0.1% of the answers' range
T_SQUARED = 4.2  # Student's 95% quantile, squared, at the 30 draws that every result has
GROWTH = 8  # of the draws from round to round, since a few draws may overstate the variance
COEFFICIENT_SD = 0.7  # the prior spread of an input's control variate coefficient around the common one
TALLY_CELLS, DRAW_CELLS = 1 << 22, 1 << 17  # numbers held at once: 32 MB of sums, and 1 MB of draws


@dataclass(frozen=True, slots=True)
class Goal:
    """Stop when no interval's half-width is above `tolerance`, or else after `samples` draws."""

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
        self.coefficient: Floats | None = None
        self.moved = np.zeros(width, bool)
        ends = np.array([game.answers.min(), game.answers.max()])
        self.largest_effect = (
            1.0
            if game.kind == "unchanged"
            else max(
                abs(factor) * np.abs(game.answers[rows, None] - ends).max() for factor, rows in target.sides
            )
        )
        self._control_mean: tuple[Floats, Floats] = (np.zeros(width), np.zeros(width))  # mean and variance
        self._control_is_measured = False

    def add(self, start: int, wanted: Bools, real: Floats, control: Floats | None) -> None:
        self.moved |= real.any(0)
        if control is not None and self.surrogate:
            if self.coefficient is None:
                common, self.coefficient = _coefficients(real, control)
                self.largest_effect = min(
                    self.largest_effect, (1 - common) * self.largest_effect + self.surrogate.misfit
                )
            real = real - self.coefficient * control * wanted
        self.largest_effect = max(self.largest_effect, np.abs(real).max())
        self.real.add(start, real, wanted)

    def next_counts(self, goal: Goal) -> Ints | None:
        """The number of draws that each result should have after another round, or None when it is done."""
        count, strata = self.real.count, len(self.donors)
        if not count.any():
            return np.full(len(count), goal.samples or _in_passes(goal.first, strata))
        if goal.samples:
            return None
        _, draw_variance, freedom = self.real.moments()
        self._measure_control(goal, draw_variance)
        if (
            count.max() >= MOST_DRAWS
            or not (short := self._half_width(draw_variance, freedom) > goal.tolerance).any()
        ):
            return None
        allowed = goal.tolerance**2 * (1 - SURROGATE_SHARE * self._control_mean[1].any())
        noise = t_quantile(freedom) ** 2 * draw_variance
        needed = (noise + np.hypot(noise, 2 * np.sqrt(allowed) * UNSEEN * self.largest_effect)) / (
            2 * allowed
        )
        needed = np.where(short, 1.1 * np.maximum(needed, count), 0)
        # After two visits to each donor the variance between donors is gone, and fewer draws may do.
        limit = 2 * strata if count.max() < 2 * strata <= 2 * MOST_STRATA else MOST_DRAWS
        return np.maximum(count, _in_passes(needed.clip(max=min(limit, GROWTH * count.max())), strata))

    def result(self, goal: Goal, total: float | None) -> tuple[Floats, Floats]:
        """The estimates and the half-width of their intervals. With a `total`, the estimates add up to it."""
        mean, draw_variance, freedom = self.real.moments()
        if goal.samples:
            self._measure_control(goal, draw_variance)
        mean = mean + self._control_mean[0]
        self.moved |= mean != 0
        half_width = self._half_width(draw_variance, freedom)
        if total is not None:
            # The least-squares correction: each estimate takes its share of the variance.
            variance = (
                draw_variance / self.real.count + self._control_mean[1] + 1e-12 * half_width**2
            ) * self.moved
            variance = variance if variance.any() else self.moved if self.moved.any() else np.ones(len(mean))
            mean = mean + (total - mean.sum()) * variance / variance.sum()
        return mean, half_width

    def _half_width(self, draw_variance: Floats, freedom: Floats) -> Floats:
        error = np.sqrt(draw_variance / self.real.count + self._control_mean[1])
        return np.hypot(
            t_quantile(np.maximum(freedom, 1)) * error, UNSEEN * self.largest_effect / self.real.count
        )

    def _measure_control(self, goal: Goal, residual: Floats) -> None:
        """Draw from the surrogate until its error is small beside the model's."""
        if self._control_is_measured or self.surrogate is None or self.coefficient is None:
            return
        self._control_is_measured = True
        strata, width, subject = len(self.donors), len(residual), self.target.sides[0][1]
        ordered = self.surrogate.follows_order
        draws = RunningMean(strata if ordered else 1, width)
        # Where the order does not matter, one pass over the donors is exact.
        most = 8 * MOST_DRAWS if ordered else strata
        wanted = 256 if ordered else min(strata, MOST_STRATA)
        while True:
            for start in range(draws.count[0], wanted, step := max(1, (1 << 16) // width)):
                donors = self.donors[np.arange(start, min(start + step, wanted)) % strata]
                uniforms = self.rng.random((len(donors), width * ordered))
                draws.add(start, self.surrogate.draw(subject, donors, uniforms))
            mean, draw_variance, _ = draws.moments()
            draw_variance = draw_variance * self.coefficient**2 * (ordered or wanted < strata)
            self._control_mean = (self.coefficient * mean, draw_variance / wanted)
            if goal.samples:
                allowed = SURROGATE_SHARE * (residual / self.real.count).sum()
                needed = min(float(divide(draw_variance.sum(), allowed, np.inf)), 32 * goal.samples)
            else:
                needed = T_SQUARED * draw_variance.max() / (SURROGATE_SHARE * goal.tolerance**2)
            if min(needed, most) <= wanted:
                return
            wanted = min(int(1.2 * needed) + 1, most)


def _coefficients(real: Floats, control: Floats) -> tuple[float, Floats]:
    """The control variate's coefficient: one for all inputs, and one for each, shrunk toward the first."""
    real, control = real - real.mean(0), control - control.mean(0)
    squares = np.square(control).sum(0)
    common = float(divide((control * real).sum(), squares.sum(), 0).clip(0, 1))
    rest = real - common * control
    ridge = np.square(rest).mean(0) / COEFFICIENT_SD**2
    return common, (common + divide((control * rest).sum(0), squares + ridge, 0)).clip(-1, 2)


def _in_passes(draws: ArrayLike, strata: int) -> Ints:
    """Round up to whole passes over the donors once half are needed: a whole pass is far more exact."""
    draws = np.ceil(draws).astype(int)
    return np.where(2 * draws >= strata, -(-draws // strata) * strata, draws)


@dataclass(frozen=True, slots=True)
class Batch:
    factors: Numbers
    subjects: Ints  # sides × draws: both sides of a disparity meet the same donor in the same order
    donors: Ints
    wanted: Bools
    seed: int


@dataclass(frozen=True, slots=True)
class _Stretch:
    """Consecutive draws for one target."""

    tally: Tally
    start: int
    wanted: Bools


def sample(
    game: Game,
    measure: Measure,
    targets: Sequence[Target],
    totals: Floats,
    goal: Goal,
    surrogate: Surrogate | None,
    rng: np.random.Generator,
    advance: Callable[[float], None],
    executor: Executor | None,
) -> tuple[Floats, Floats, int]:
    """The estimates (targets × results), the half-width of their 95% intervals, and the model evaluations."""
    donors, entropy = game.donor_pass(rng), int(rng.integers(2**63))
    together = max(1, TALLY_CELLS // (min(len(donors), MOST_STRATA) * measure.width))
    work = partial(play_batch, game, measure, surrogate)
    results, evaluations = [], 0
    for first in range(0, len(targets), together):
        places = range(first, min(first + together, len(targets)))
        tallies = [Tally(game, targets[at], measure.width, donors, surrogate, [entropy, at]) for at in places]
        unfinished, left = tallies, len(tallies) / len(targets)
        while plans := [
            (tally, counts) for tally in unfinished if (counts := tally.next_counts(goal)) is not None
        ]:
            unfinished = [tally for tally, _ in plans]
            drawn = sum(int(counts.sum() - tally.real.count.sum()) for tally, counts in plans)
            step = left * (0.05 if not unfinished[0].real.count.any() else 0.6)
            sent: deque[list[_Stretch]] = deque()
            for real, control, asked in ordered_map(work, _batches(game, plans, sent), executor):
                evaluations += asked
                advance(step * _record(sent.popleft(), real, control) / drawn)
            left -= step
        advance(left)
        additive = isinstance(measure, Shapley)
        results += [
            tally.result(goal, totals[at] if additive else None)
            for at, tally in zip(places, tallies, strict=True)
        ]
    estimates, half_widths = np.array(results).swapaxes(0, 1)
    return estimates, half_widths, evaluations


def play_batch(
    game: Game, measure: Measure, surrogate: Surrogate | None, batch: Batch
) -> tuple[Floats, Floats | None, int]:
    sides, size = batch.subjects.shape
    uniforms = np.random.default_rng(batch.seed).random((size, game.inputs))
    repeated = (
        np.tile(batch.donors, sides),
        np.tile(batch.wanted, (sides, 1)),
        np.tile(uniforms, (sides, 1)),
    )
    found, evaluations = measure.draw(game, Draws(batch.subjects.ravel(), *repeated))
    # Not a matrix product: BLAS's threads would go on spinning, and take the cores from the model's.
    real = np.einsum("s,sdr->dr", batch.factors, found.reshape(sides, size, -1))
    real[np.abs(real) < 1e-13 * np.abs(game.answers[batch.donors]).max() * (game.kind != "unchanged")] = 0
    return real, surrogate.draw(batch.subjects[0], batch.donors, uniforms) if surrogate else None, evaluations


def _batches(game: Game, plans: list[tuple[Tally, Ints]], sent: deque[list[_Stretch]]) -> Iterator[Batch]:
    """Cut the wanted draws of all targets into batches, and note in `sent` whom each batch is for."""
    size = max(32, min(DRAW_CELLS, game.batch) // game.inputs)
    stretches: list[_Stretch] = []
    filled = 0
    for tally, counts in plans:
        done = tally.real.count.copy()
        for start in range(done[counts > done].min(), last := counts[counts > done].max(), size):
            numbers = np.arange(start, min(start + size, last))[:, None]
            if filled + len(numbers) > size:
                sent.append(stretches)
                yield _batch(game, stretches)
                stretches, filled = [], 0
            filled += len(numbers)
            stretches.append(_Stretch(tally, start, (done <= numbers) & (numbers < counts)))
    sent.append(stretches)
    yield _batch(game, stretches)


def _batch(game: Game, stretches: list[_Stretch]) -> Batch:
    subjects, donors = [], []
    for stretch in stretches:
        tally, size = stretch.tally, len(stretch.wanted)
        subjects.append([game.draw(tally.rng, rows, size) for _, rows in tally.target.sides])
        donors.append(tally.donors.take(np.arange(stretch.start, stretch.start + size) % len(tally.donors)))
    first = stretches[0].tally
    return Batch(
        np.array([factor for factor, _ in first.target.sides]),
        np.hstack(subjects),
        np.concatenate(donors),
        np.vstack([stretch.wanted for stretch in stretches]),
        int(first.rng.integers(2**63)),
    )


def _record(stretches: list[_Stretch], real: Floats, control: Floats | None) -> int:
    end = 0
    for stretch in stretches:
        part = slice(end, end := end + len(stretch.wanted))
        stretch.tally.add(
            stretch.start, stretch.wanted, real[part], None if control is None else control[part]
        )
    return sum(int(stretch.wanted.sum()) for stretch in stretches)
