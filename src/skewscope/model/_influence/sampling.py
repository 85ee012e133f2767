"""Influence by sampling, in rounds. The batches depend on the seed alone, never on the executor."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from skewscope.model._influence.game import Game, Target
from skewscope.model._influence.measures import Draws, Measure, Shapley
from skewscope.model._influence.surrogate import Surrogate
from skewscope.model._influence.tally import Goal, Tally
from skewscope.parallel import ordered_map
from skewscope.stats.arrays import Bools, Floats, Ints
from skewscope.stats.running import MOST_STRATA

TALLY_CELLS, DRAW_CELLS = 1 << 22, 1 << 17


@dataclass(frozen=True, slots=True)
class Batch:
    signs: Ints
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
    """The estimates (targets × results), the reach of their 95% intervals, and the model evaluations."""
    donors, entropy = rng.permutation(game.donors), int(rng.integers(2**63))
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
            for real, imitated, asked in ordered_map(work, _batches(game, plans, sent), executor):
                evaluations += asked
                advance(step * _record(sent.popleft(), real, imitated) / drawn)
            left -= step
        advance(left)
        additive = isinstance(measure, Shapley)
        results += [
            tally.result(goal, totals[at] if additive else None)
            for at, tally in zip(places, tallies, strict=True)
        ]
    estimates, reaches = np.array(results).swapaxes(0, 1)
    return estimates, reaches, evaluations


def play_batch(
    game: Game, measure: Measure, surrogate: Surrogate | None, batch: Batch
) -> tuple[Floats, Floats | None, int]:
    sides, size = batch.subjects.shape
    luck = np.random.default_rng(batch.seed).random((size, game.inputs))
    repeated = (np.tile(batch.donors, sides), np.tile(batch.wanted, (sides, 1)), np.tile(luck, (sides, 1)))
    found, evaluations = measure.draw(game, Draws(batch.subjects.ravel(), *repeated))
    real = np.tensordot(batch.signs, found.reshape(sides, size, -1), 1)
    real[np.abs(real) < 1e-13 * np.abs(game.answers[batch.donors]).max() * (game.kind != "unchanged")] = 0
    return real, surrogate.draw(batch.subjects[0], batch.donors, luck) if surrogate else None, evaluations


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
                yield _batch(stretches)
                stretches, filled = [], 0
            filled += len(numbers)
            stretches.append(_Stretch(tally, start, (done <= numbers) & (numbers < counts)))
    sent.append(stretches)
    yield _batch(stretches)


def _batch(stretches: list[_Stretch]) -> Batch:
    subjects, donors = [], []
    for stretch in stretches:
        tally, size = stretch.tally, len(stretch.wanted)
        subjects.append([rows[tally.rng.integers(len(rows), size=size)] for _, rows in tally.target.sides])
        donors.append(tally.donors.take(np.arange(stretch.start, stretch.start + size) % len(tally.donors)))
    first = stretches[0].tally
    return Batch(
        np.array([sign for sign, _ in first.target.sides]),
        np.hstack(subjects),
        np.concatenate(donors),
        np.vstack([stretch.wanted for stretch in stretches]),
        int(first.rng.integers(2**63)),
    )


def _record(stretches: list[_Stretch], real: Floats, imitated: Floats | None) -> int:
    end = 0
    for stretch in stretches:
        part = slice(end, end := end + len(stretch.wanted))
        stretch.tally.add(
            stretch.start, stretch.wanted, real[part], None if imitated is None else imitated[part]
        )
    return sum(int(stretch.wanted.sum()) for stretch in stretches)
