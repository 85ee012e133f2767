"""Interventions: what the model answers for a subject when some inputs are taken from a donor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from skewscope.model.frames import Frame
from skewscope.model.scoring import BATCH_ROWS, CONTROLS, Scorer, check_repeatable
from skewscope.stats.arrays import Bools, Floats, Ints

Keys = NDArray[np.uint64]
# The answer itself; whether it is still the subject's own; or minus its distance from the subject's own.
Worth = Literal["answer", "unchanged", "nearness"]

LEAST_PASS = 20_000  # weighted donors: rounding their weights then moves no influence by a tenth of a point
BATCH_CELLS = 1 << 20  # larger batches fall out of the cache inside the model


@dataclass(frozen=True, slots=True)
class Target:
    """Whose quantity is explained: the sum over `sides` of a factor times the mean worth of some subjects."""

    sides: tuple[tuple[float, Ints], ...]
    offset: float = 0  # the part of the quantity that no input moves

    @property
    def row(self) -> int:
        """The subject, where there is only one."""
        return int(self.sides[0][1][0])


@dataclass(frozen=True, slots=True)
class Game:
    frame: Frame
    scorer: Scorer
    owners: Ints  # the input that each column belongs to
    keys: Keys  # rows × inputs, equal where the values are
    answers: Floats  # for each row as it is
    donors: Ints  # the rows of the data, in an order that depends only on their content
    kind: Worth
    weights: Floats | None = None  # of a survey, for each row

    def weight(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def mean(self, values: Floats, rows: Ints) -> Any:
        """Of `values`, which has an entry for each of the `rows`."""
        return values.mean(0) if self.weights is None else np.average(values, 0, self.weights[rows])

    def draw(self, rng: np.random.Generator, rows: Ints, size: int) -> Ints:
        """Random people among `rows`, each as likely as their weight."""
        if self.weights is None:
            return rows[rng.integers(len(rows), size=size)]
        running = self.weights[rows].cumsum()
        return rows[running.searchsorted(rng.random(size) * running[-1])]

    def donor_pass(self, rng: np.random.Generator) -> Ints:
        """The donors in a random order; with weights, a systematic sample in which each weighs the same."""
        if self.weights is None:
            return rng.permutation(self.donors)
        running, size = self.weights[self.donors].cumsum(), max(len(self.donors), LEAST_PASS)
        return rng.permutation(
            self.donors[running.searchsorted((np.arange(size) + rng.random()) / size * running[-1])]
        )

    @property
    def inputs(self) -> int:
        return self.keys.shape[1]

    @property
    def batch(self) -> int:
        """The number of rows to give the model at once."""
        return max(256, min(BATCH_ROWS, BATCH_CELLS // len(self.owners)))

    def differs(self, subjects: Ints, donors: Ints) -> Bools:
        return self.keys[subjects] != self.keys[donors]

    def worth(self, subjects: Ints, answers: Floats) -> Floats:
        if self.kind == "answer":
            return np.broadcast_to(answers, np.broadcast_shapes(subjects.shape, answers.shape))
        of_subject = self.answers[subjects]
        return (
            (answers == of_subject).astype(float)
            if self.kind == "unchanged"
            else -np.abs(answers - of_subject)
        )

    def play(self, subjects: Ints, donors: Ints, replaced: Bools) -> Floats:
        """The model's answers, where `replaced` (inputs × interventions) says what comes from the donor."""
        parts = [slice(start, start + self.batch) for start in range(0, len(subjects), self.batch)]
        answers = [self._ask(subjects[part], donors[part], replaced[:, part]) for part in parts]
        return np.concatenate(answers) if answers else np.empty(0)

    def observed(self, target: Target) -> float:
        means = (
            factor * self.mean(self.worth(rows, self.answers[rows]), rows) for factor, rows in target.sides
        )
        return float(target.offset + sum(means))

    def baselines(self, targets: Sequence[Target]) -> Floats:
        """Each target's quantity when every input is replaced."""
        donors, of_subject = self.donors[self.answers[self.donors].argsort()], self.answers
        pool, shares = self.answers[donors], self.weight(donors) / self.weight(donors).sum()
        below, sums = (np.append(0, values.cumsum()) for values in (shares, shares * pool))
        at = pool.searchsorted(of_subject)
        if self.kind == "answer":
            worth = np.full(len(of_subject), sums[-1])
        elif self.kind == "unchanged":
            worth = below[pool.searchsorted(of_subject, "right")] - below[at]
        else:
            worth = 2 * sums[at] - sums[-1] + of_subject * (1 - 2 * below[at])
        return np.array(
            [
                one.offset + sum(factor * self.mean(worth[rows], rows) for factor, rows in one.sides)
                for one in targets
            ]
        )

    def _ask(self, subjects: Ints, donors: Ints, replaced: Bools) -> Floats:
        # A few untouched rows ride along, to catch a model that is random or that looks at the whole batch.
        size = len(subjects)
        controls = self.donors[(size + np.arange(CONTROLS)) % len(self.donors)]
        sources = np.empty((self.inputs, size + CONTROLS), np.int32)
        np.multiply(replaced, (donors - subjects).astype(np.int32), out=sources[:, :size])
        sources[:, :size] += subjects.astype(np.int32)
        sources[:, size:] = controls
        answers, _ = self.scorer(self.frame.mix(sources, self.owners))
        check_repeatable(self.answers[controls], answers[size:])
        return answers[:size]


def keys_of(codes: Floats, owners: Ints) -> Keys:
    """A 64-bit hash (SplitMix64) of each row's value of each input. Their sum identifies a mix of rows."""
    bits: Any = np.where(np.isnan(codes), np.nan, codes + 0.0).view(np.uint64)
    bits += (np.arange(1, len(codes) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15))[:, None]
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    order = np.argsort(owners, kind="stable")
    starts = np.searchsorted(owners[order], np.arange(owners.max() + 1))
    return np.ascontiguousarray(np.add.reduceat(bits[order], starts).T)
