"""Differentially private influences. The manual derives the sensitivities that are used here."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from skewscope.errors import InputError, import_extra
from skewscope.model._influence.game import Game
from skewscope.model._influence.measures import Measure
from skewscope.model._influence.question import Question
from skewscope.model._influence.sampling import Batch, play_batch
from skewscope.parallel import ordered_map
from skewscope.progress import progress
from skewscope.stats.arrays import Floats, Ints

LEAST_DRAWS = 20_000  # the error of the draws is then under a point
# A group whose noisy size is within this many noise scales of zero has no usable mean.
SMALLEST_GROUP = 5


@dataclass(frozen=True, slots=True)
class Release:
    estimate: Floats  # targets × results; NaN where the noise hides a group
    noise: Floats  # the scale of the Laplace noise in each target's results, from released numbers alone
    sampling: Floats  # for each target, the largest standard error that the sampling of people can give
    sensitivity: float
    epsilon: float


def release(
    question: Question, epsilon: float, score_range: tuple[float, float], seed: int, executor: Executor | None
) -> Release:
    game, width = question.game, question.measure.width
    low, high = (0, 1) if question.decisions else score_range
    if not question.decisions and (game.answers.min() < low or game.answers.max() > high):
        raise InputError(
            f"Privacy needs bounded scores, and the model's leave the range {low:g} to {high:g}. State the "
            "range that any score must lie in, without looking at the data: --score-range LOW HIGH."
        )
    sums = sum_draws(question, high - low, seed, executor)
    grouped = question.grouping is not None
    sizes = np.array(
        [len(rows) if grouped else len(game.donors) for t in question.targets for _, rows in t.sides], float
    )
    bound = sensitivity(width, len(sums) if question.rows is not None else 0, grouped)
    noisy = _add_noise(np.concatenate([sums.ravel(), sizes if grouped else []]), bound, epsilon)
    if grouped:
        sizes = np.where(noisy[sums.size :] > SMALLEST_GROUP * bound / epsilon, noisy[sums.size :], np.nan)
    means = (noisy[: sums.size].reshape(sums.shape) / sizes[:, None] * (high - low)).reshape(
        len(question.targets), -1, width
    )
    signs = np.array([sign for sign, _ in question.targets[0].sides])
    scales = (bound / epsilon / sizes * (high - low)).reshape(len(means), -1)
    sampling = grouped * (high - low) * np.sqrt((1 / sizes).reshape(len(means), -1).sum(1))
    return Release(signs @ means, np.linalg.norm(scales, axis=1), sampling, bound, epsilon)


def sensitivity(width: int, people: int, grouped: bool) -> float:
    """How far all released sums can move in total when one row is replaced. Each term lies in −1…1.

    A row is a donor once for each of the `people` explained. Without people it is a donor once and a subject
    once, and it may move from one group's size to another's.
    """
    return 2.0 * width * people if people else 4.0 * width + 2 * grouped


def sum_draws(question: Question, span: float, seed: int, executor: Executor | None) -> Floats:
    """For each side of each target, the sum of its draws in units of `span`, averaged over a few passes.

    In each pass every row is a donor once. Who meets whom in which order depends on the seed and on the
    number of rows alone, so that replacing a row changes only the draws that it takes part in.
    """
    game, measure = question.game, question.measure
    sides = [rows for target in question.targets for _, rows in target.sides]
    size, passes = len(game.donors), -(-LEAST_DRAWS // len(game.donors))
    side_of = np.full(len(game.answers), -1)
    for at, rows in enumerate(sides):
        side_of[rows] = at
    people = None if question.rows is None else sides
    sums = np.zeros((len(sides), measure.width))
    batches = partial(_batches, game, measure, people, passes, seed)
    work = partial(play_batch, game, measure, None)
    with progress("Intervening on the model's inputs", size * passes * len(people or [0])) as advance:
        results = ordered_map(work, (batch for _, batch in batches()), executor)
        for (person, batch), (draws, _, _) in zip(batches(), results, strict=True):
            side = np.full(len(draws), person) if people else side_of[batch.subjects[0]]
            np.add.at(sums, side[side >= 0], (draws[side >= 0] / span).clip(-1, 1))
            advance(len(draws))
    return sums / passes


def _batches(
    game: Game, measure: Measure, people: list[Ints] | None, passes: int, seed: int
) -> Iterator[tuple[int, Batch]]:
    rng, size, step = np.random.default_rng(seed), len(game.donors), max(32, game.batch // game.inputs)
    for at, subjects in enumerate(people or [game.donors]):
        everyone = np.resize(subjects, passes * size)
        donors = np.concatenate([rng.permutation(size) for _ in range(passes)])
        for start in range(0, len(donors), step):
            part = slice(start, start + step)
            wanted = np.ones((len(donors[part]), measure.width), bool)
            yield (
                at,
                Batch(np.ones(1, int), everyone[None, part], donors[part], wanted, int(rng.integers(2**63))),
            )


def _add_noise(values: Floats, bound: float, epsilon: float) -> Floats:
    """One Laplace mechanism for all numbers. OpenDP draws from the system's entropy, and cannot be seeded."""
    dp = import_extra("opendp.prelude", extra="privacy")
    dp.enable_features("contrib")
    space = dp.vector_domain(dp.atom_domain(T=float, nan=False), size=len(values)), dp.l1_distance(T=float)
    # The margin pays for rounding, in the sums and in OpenDP's own accounts.
    mechanism = dp.m.make_laplace(*space, scale=bound / epsilon * (1 + 1e-6))
    if not mechanism.check(bound * (1 + 1e-7), epsilon):
        raise InputError(f"OpenDP cannot vouch for --epsilon {epsilon:g}. Give a value such as 0.1 to 10.")
    return np.array(mechanism(values.tolist()))
