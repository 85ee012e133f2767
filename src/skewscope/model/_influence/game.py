"""Interventions: what the model answers for a subject when some inputs are taken from a donor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from skewscope.errors import InputError
from skewscope.model.frames import Frame
from skewscope.model.scoring import Scorer
from skewscope.stats.arrays import Bools, Floats, Ints

Keys = NDArray[np.uint64]
# The answer itself; whether it is still the subject's own; or minus its distance from the subject's own.
Worth = Literal["answer", "unchanged", "nearness"]

BATCH_ROWS, BATCH_CELLS = 1 << 14, 1 << 20  # larger batches fall out of the cache inside the model
CONTROLS = 16  # untouched rows in each batch
ROUNDING = 1e-4  # single-precision models answer a little differently in batches of different sizes


@dataclass(frozen=True, slots=True)
class Target:
    """Whose quantity is explained: the sum over `sides` of a sign times the mean worth of some subjects."""

    sides: tuple[tuple[int, Ints], ...]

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
        return sum(sign * self.worth(rows, self.answers[rows]).mean() for sign, rows in target.sides)

    def baselines(self, targets: Sequence[Target]) -> Floats:
        """Each target's quantity when every input is replaced."""
        pool, of_subject = np.sort(self.answers[self.donors]), self.answers
        if self.kind == "answer":
            worth = np.full(len(of_subject), pool.sum())
        elif self.kind == "unchanged":
            worth = (pool.searchsorted(of_subject, "right") - pool.searchsorted(of_subject)).astype(float)
        else:
            below, sums = pool.searchsorted(of_subject), np.concatenate([[0], pool.cumsum()])
            worth = 2 * sums[below] - sums[-1] + of_subject * (len(pool) - 2 * below)
        totals = [sum(sign * worth[rows].mean() for sign, rows in target.sides) for target in targets]
        return np.array(totals) / len(pool)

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


def score_rows(frame: Frame, scorer: Scorer, order: Ints) -> tuple[Floats, bool]:
    """The answer for every row, asked in `order` so that rounding ignores the order of the file."""
    answers, decisions = np.empty(len(frame)), False
    owners = np.zeros(len(frame.names), int)
    for start in range(0, len(order), BATCH_ROWS):
        rows = order[start : start + BATCH_ROWS]
        again = rows[: 4 * CONTROLS][::-1]
        found, decisions = scorer(frame.mix(np.concatenate([rows, again])[None], owners))
        answers[rows] = found[: len(rows)]
        check_repeatable(answers[again], found[len(rows) :])
    return answers, decisions


def check_repeatable(before: Floats, after: Floats) -> None:
    if np.abs(before - after).max() > ROUNDING * np.ptp(before) + 1e-6 * np.abs(before).max() + 1e-12:
        raise InputError(
            "The model answers differently each time that it is given the same row, so its answers cannot "
            "be traced to its inputs. Fix its seed or turn off dropout, and score each row without looking "
            "at the others in the batch."
        )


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
