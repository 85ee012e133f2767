"""Exact influence: by enumeration, with each distinct mix of rows scored once, or by shap's tree explainer."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from skewscope.model._influence.game import Game, Target
from skewscope.model._influence.measures import Contrasts, Measure
from skewscope.parallel import ordered_map
from skewscope.stats.arrays import Floats, Ints, Numbers

BLOCK = 1 << 19  # interventions that are compared with each other at once
HASHING = 0.08  # the cost of recognising an intervention, in evaluations of a fast model
MOST_COALITIONS = 1 << 20  # those of 20 inputs
# Those whose answer is the sum of their trees'. A boosted classifier's probability is not.
_FAMILIES = ("DecisionTree", "ExtraTree", "ExtraTrees", "RandomForest")
_SUMS_OF_TREES = {
    *(family + task for family in _FAMILIES for task in ("Classifier", "Regressor")),
    "GradientBoostingRegressor",
    "HistGradientBoostingRegressor",
}
PAIR_COST = 8  # one subject and donor, in evaluations of the ensemble
START_COST = 200_000  # loading shap and reading the trees


@dataclass(frozen=True, slots=True)
class Enumeration:
    game: Game
    measure: Measure
    targets: Sequence[Target]
    subjects: Ints  # one row of each content
    donors: Ints
    shares: Floats  # of the data, for each donor

    @classmethod
    def of(cls, game: Game, measure: Measure, targets: Sequence[Target]) -> "Enumeration":
        subjects, _ = _distinct(
            game, np.concatenate([rows for target in targets for _, rows in target.sides])
        )
        donors, counts = _distinct(game, game.donors)
        return cls(game, measure, targets, subjects, donors, counts / counts.sum())

    @property
    def interventions(self) -> int:
        return len(self.subjects) * len(self.donors) * self.measure.size

    def costs_under(self, budget: float) -> bool:
        """Whether this is expected to take no more than `budget` model evaluations."""
        if self.measure.size > MOST_COALITIONS or HASHING * self.interventions > budget:
            return False
        budget -= HASHING * self.interventions
        if self.interventions <= budget:
            return True
        if not isinstance(self.measure, Contrasts):
            differing = self.game.differs(np.resize(self.subjects, 256), np.resize(self.donors, 256)).sum(1)
            if self.interventions / self.measure.size * np.mean(2.0**differing) <= budget:
                return True
        ordered = np.sort(self.game.keys[self.donors], axis=0)
        levels = np.log1p((ordered[1:] != ordered[:-1]).sum(0))
        replaced, _ = self.measure.coalitions(0, self.measure.size)
        mixes = np.exp(np.minimum(levels @ replaced, np.log(len(self.donors)))).sum() * len(self.subjects)
        every_row = np.exp(min(levels.sum(), 50)) * (1 + self.interventions // BLOCK)
        return bool(min(mixes, every_row) <= budget)

    def run(self, advance: Callable[[float], None], executor: Executor | None) -> tuple[Floats, int]:
        """The influences (targets × results), and the number of model evaluations."""
        found, evaluations = np.zeros((len(self.subjects), self.measure.width)), 0
        results = ordered_map(partial(_weigh, self), self._blocks(), executor)
        blocks = sum(1 for _ in self._blocks())
        for (subjects, _), (part, asked) in zip(self._blocks(), results, strict=True):
            found[subjects] += part
            evaluations += asked
            advance(1 / blocks)
        content = self.game.keys.sum(1)
        known = content[self.subjects]
        means = [
            sum(
                factor * self.game.mean(found[known.searchsorted(content[rows])], rows)
                for factor, rows in target.sides
            )
            for target in self.targets
        ]
        return np.array(means), evaluations

    def _blocks(self) -> Iterator[tuple[slice, slice]]:
        coalitions = int(np.clip(BLOCK // max(len(self.donors), self.game.inputs), 1, self.measure.size))
        subjects = max(1, BLOCK // (coalitions * len(self.donors)))
        for first in range(0, len(self.subjects), subjects):
            for start in range(0, self.measure.size, coalitions):
                yield slice(first, first + subjects), slice(start, start + coalitions)


def _distinct(game: Game, rows: Ints) -> tuple[Ints, Numbers]:
    """One row of each content, and the weight of all that have it."""
    _, first, kind = np.unique(game.keys[rows].sum(1), return_index=True, return_inverse=True)
    return rows[first], np.bincount(kind, game.weight(rows))


def _weigh(plan: Enumeration, block: tuple[slice, slice]) -> tuple[Floats, int]:
    game, subjects = plan.game, plan.subjects[block[0]]
    replaced, weights = plan.measure.coalitions(block[1].start, block[1].stop)
    kept = game.keys[subjects] @ (~replaced).astype(np.uint64)
    taken = game.keys[plan.donors] @ replaced.astype(np.uint64)
    mixes = (kept[:, None, :] + taken).ravel()
    order = mixes.argsort()
    fresh = np.concatenate([[True], np.diff(mixes[order]) != 0])
    which = np.empty(len(mixes), np.intp)
    which[order] = fresh.cumsum() - 1
    # In their original order, neighbouring rows are alike, which the model's branches and caches repay.
    examples = np.sort(order[fresh])
    subject, donor, coalition = np.unravel_index(examples, (len(subjects), *taken.shape))
    answers = np.empty(len(examples))
    for start in range(0, len(examples), game.batch):
        part = slice(start, start + game.batch)
        answers[which[examples[part]]] = game.play(
            subjects[subject[part]], plan.donors[donor[part]], replaced.take(coalition[part], axis=1)
        )
    worth = game.worth(subjects[:, None, None], answers[which].reshape(len(subjects), *taken.shape))
    return plan.shares @ worth @ weights.T, len(examples)


def tree_cost(game: Game, subjects: int) -> float:
    """What the tree explainer would cost in model evaluations; infinite where it does not apply."""
    model, matrix = _ensemble(game), game.frame.matrix
    applies = (
        type(model).__name__ in _SUMS_OF_TREES
        and type(model).__module__.startswith("sklearn.")
        and game.inputs == len(game.owners)
        and game.weights is None
        and matrix is not None
        and np.isfinite(matrix).all()
        and find_spec("shap") is not None
    )
    return START_COST + PAIR_COST * subjects * len(game.donors) if applies else np.inf


def tree_shapley(game: Game, subjects: Ints, totals: Floats) -> Floats | None:
    """The values, or None if shap misreads the trees, which shows in values that miss their `totals`."""
    import shap

    rows = np.asarray(game.frame.matrix, float).T
    masker = shap.maskers.Independent(rows[game.donors], max_samples=len(game.donors))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Passing .* background samples")
        explainer = shap.TreeExplainer(_ensemble(game), masker, feature_perturbation="interventional")
    values = explainer.shap_values(rows[subjects], check_additivity=False)
    if game.scorer.classes:
        values = values[..., game.scorer.classes.index(str(game.scorer.positive_class()))]
    missed = totals - values.sum(1)
    if np.abs(missed).max() > 1e-6 * np.ptp(game.answers):
        return None
    # shap works in single precision.
    values[np.arange(len(values)), np.abs(values).argmax(1)] += missed
    return values


def _ensemble(game: Game) -> Any:
    return getattr(game.scorer.call, "__self__", None)
