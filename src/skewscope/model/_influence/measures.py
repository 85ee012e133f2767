"""The measures of influence. Each is a weighted sum over coalitions, and has an unbiased draw."""

from dataclasses import dataclass
from math import comb
from typing import Protocol

import numpy as np

from skewscope.model._influence.game import Game
from skewscope.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True, slots=True)
class Draws:
    """Pairs of a subject and a donor, each with its wanted results and a random number for each input."""

    subjects: Ints
    donors: Ints
    wanted: Bools
    uniforms: Floats


class Measure(Protocol):
    @property
    def width(self) -> int:
        """The number of results."""

    @property
    def size(self) -> int:
        """The number of coalitions."""

    def coalitions(self, start: int, stop: int) -> tuple[Bools, Floats]:
        """The replaced inputs (inputs × coalitions), and each coalition's weight (results × coalitions)."""

    def cost(self, differing: float) -> float:
        """The model evaluations in one draw, for rows that differ in so many inputs."""

    def draw(self, game: Game, draws: Draws) -> tuple[Floats, int]:
        """One estimate for each pair and wanted result, and the number of model evaluations."""


@dataclass(frozen=True, slots=True)
class Contrasts:
    """Unary, set and marginal influence: the worth when `before` is replaced, minus that when `after` is."""

    replaced: Bools
    weights: Floats

    @classmethod
    def between(cls, before: Bools, after: Bools) -> "Contrasts":
        sets, which = np.unique(np.vstack([before, after]), axis=0, return_inverse=True)
        chosen = np.eye(len(sets))[which.ravel()]
        return cls(sets.T, chosen[: len(before)] - chosen[len(before) :])

    @classmethod
    def unary(cls, inputs: int) -> "Contrasts":
        return cls.between(np.zeros((inputs, inputs), bool), np.eye(inputs, dtype=bool))

    @property
    def width(self) -> int:
        return len(self.weights)

    @property
    def size(self) -> int:
        return self.replaced.shape[1]

    def coalitions(self, start: int, stop: int) -> tuple[Bools, Floats]:
        return self.replaced[:, start:stop], self.weights[:, start:stop]

    def cost(self, differing: float) -> float:
        return self.size

    def draw(self, game: Game, draws: Draws) -> tuple[Floats, int]:
        subjects, donors = draws.subjects, draws.donors
        changes = game.differs(subjects, donors) @ self.replaced.astype(np.float32) > 0
        pair, coalition = np.nonzero(changes & (draws.wanted @ np.abs(self.weights) > 0))
        answers = np.repeat(game.answers[subjects, None], self.size, 1)
        answers[pair, coalition] = game.play(subjects[pair], donors[pair], self.replaced[:, coalition])
        return game.worth(subjects[:, None], answers) @ self.weights.T * draws.wanted, len(pair)


@dataclass(frozen=True, slots=True)
class _Aggregate:
    width: int

    @property
    def size(self) -> int:
        return 2**self.width

    def coalitions(self, start: int, stop: int) -> tuple[Bools, Floats]:
        replaced = (np.arange(start, min(stop, self.size)) >> np.arange(self.width)[:, None] & 1).astype(bool)
        others = replaced.sum(0) - replaced
        return replaced, np.where(replaced, -1, 1) * self._chances()[others]

    def cost(self, differing: float) -> float:
        return 2 * max(differing, 1)

    def _chances(self) -> Floats:
        """The weight of one coalition of 0, 1, … other inputs."""
        raise NotImplementedError


class Shapley(_Aggregate):
    def _chances(self) -> Floats:
        return np.array([1 / (self.width * comb(self.width - 1, size)) for size in range(self.width)])

    def draw(self, game: Game, draws: Draws) -> tuple[Floats, int]:
        """Replace the inputs that differ one by one in a random order, and again in the reverse order."""
        subjects, donors, places = draws.subjects, draws.donors, np.arange(self.width + 1)
        differs = game.differs(subjects, donors)
        order = np.argsort(np.where(differs, draws.uniforms, 2), axis=1)
        rank = np.empty(order.shape, np.int16)
        np.put_along_axis(rank, order, places[:-1], axis=1)
        unfinished = places < differs.sum(1, keepdims=True)
        wanted = np.take_along_axis(draws.wanted & differs, order, axis=1)
        pair, done = np.nonzero((wanted[:, :-1] | wanted[:, 1:]) & unfinished[:, 1:-1])
        done += 1
        first = np.ascontiguousarray(rank.T).take(pair, axis=1) < done.astype(np.int16)
        answers = game.play(np.tile(subjects[pair], 2), np.tile(donors[pair], 2), np.hstack([first, ~first]))
        of_subject, of_donor = game.answers[subjects, None], game.answers[donors, None]
        chains = np.stack(
            [np.where(unfinished, of_subject, of_donor), np.where(unfinished, of_donor, of_subject)]
        )
        chains[:, pair, done] = answers.reshape(2, -1)
        forward, backward = np.diff(game.worth(subjects[:, None], chains))
        return np.take_along_axis((backward - forward) / 2, rank, axis=1) * draws.wanted, len(answers)


class Banzhaf(_Aggregate):
    def _chances(self) -> Floats:
        return np.full(self.width, 0.5 ** (self.width - 1))

    def draw(self, game: Game, draws: Draws) -> tuple[Floats, int]:
        """Switch each input in a random coalition, and in its complement."""
        subjects, donors, chosen = draws.subjects, draws.donors, draws.uniforms < 0.5
        pair, switched = np.nonzero(draws.wanted & game.differs(subjects, donors))
        bases, base_of = np.unique(pair, return_inverse=True)
        pairs = np.concatenate([pair, bases])
        replaced = np.ascontiguousarray(chosen.T).take(pairs, axis=1)
        replaced[switched, np.arange(len(pair))] ^= True
        answers = game.play(
            np.tile(subjects[pairs], 2), np.tile(donors[pairs], 2), np.hstack([replaced, ~replaced])
        )
        one, other = game.worth(subjects[pairs], answers.reshape(2, -1))
        change = (one - other)[: len(pair)] - (one - other)[len(pair) + base_of]
        found = np.zeros(chosen.shape)
        found[pair, switched] = np.where(chosen[pair, switched], change, -change) / 2
        return found, len(answers)
