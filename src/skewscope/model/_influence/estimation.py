"""Choose the cheapest way to the influences: enumeration, a tree explainer, or sampling."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.model._influence.exact import Enumeration, tree_cost, tree_shapley
from skewscope.model._influence.game import Game, Target
from skewscope.model._influence.groups import error_over_people, gap_table
from skewscope.model._influence.measures import Measure, Shapley
from skewscope.model._influence.question import Question
from skewscope.model._influence.sampling import UNSEEN, Goal, sample
from skewscope.model._influence.surrogate import Surrogate, fit_surrogate
from skewscope.progress import progress
from skewscope.stats.arrays import Floats

PERSON_TOLERANCE, GROUP_TOLERANCE = 0.01, 0.005  # of the spread of the model's answers
ALWAYS_EXACT, MOST_EXACT = 20_000, 2e9  # model evaluations

Route = Literal["enumeration", "tree explainer", "sampling"]


@dataclass(frozen=True, slots=True)
class Influences:
    """Targets × results. Each 95% interval is the estimate ± its half-width."""

    estimate: Floats
    half_width: Floats
    observed: Floats
    baseline: Floats
    route: Route
    evaluations: int
    goal: Goal
    simulation_error: float = 0.0  # the largest half-width, before the sampling of people is added
    gaps: pl.DataFrame | None = None


def estimate(
    question: Question, tolerance: float | None, samples: int | None, seed: int, executor: Executor | None
) -> Influences:
    """Groups are samples of people, so their intervals hold the sampling of people too."""
    found = _for_these_rows(question, tolerance, samples, seed, executor)
    found = replace(found, simulation_error=float(found.half_width.max()))
    if not (grouping := question.grouping):
        return found
    game, targets = question.game, question.targets
    errors, asked = zip(
        *(error_over_people(game, question.measure, each, seed) for each in targets), strict=True
    )
    return replace(
        found,
        half_width=np.hypot(found.half_width, errors),
        evaluations=found.evaluations + sum(asked),
        gaps=None if question.quantity == "average" else gap_table(game, grouping, question.quantity),
    )


def _for_these_rows(
    question: Question, tolerance: float | None, samples: int | None, seed: int, executor: Executor | None
) -> Influences:
    game, measure, targets = question.game, question.measure, question.targets
    scale = 1.0 if question.decisions else _spread(game.answers[game.donors])
    if tolerance is None:
        tolerance = scale * (PERSON_TOLERANCE if question.rows is not None else GROUP_TOLERANCE)
    goal = Goal(tolerance, samples, scale)
    observed = np.array([game.observed(target) for target in targets])
    baseline = game.baselines(targets)
    totals = observed - baseline
    budget = _sampling_cost(game, measure, targets, goal) if tolerance else MOST_EXACT

    def exactly(found: Floats, route: Route, evaluations: int) -> Influences:
        found[np.abs(found) < 1e-12 * scale] = 0
        return Influences(found, np.zeros(found.shape), observed, baseline, route, evaluations, goal)

    of_scores = isinstance(measure, Shapley) and question.quantity == "score"
    plan = Enumeration.of(game, measure, targets)
    trees = tree_cost(game, len(targets)) if of_scores else np.inf
    if trees < budget and not plan.costs_under(trees):
        subjects = np.array([target.row for target in targets])
        if (found := tree_shapley(game, subjects, totals)) is not None:
            return exactly(found, "tree explainer", len(game.answers))
    with progress("Intervening on the model's inputs", 1) as advance:
        if plan.costs_under(budget if samples else max(budget, ALWAYS_EXACT)):
            found, evaluations = plan.run(advance, executor)
            return exactly(found, "enumeration", evaluations + len(game.answers))
        if not tolerance:
            raise InputError(
                f"Exact values would take more than {MOST_EXACT:,.0f} model evaluations. "
                "Give a --tolerance above 0, fewer rows of data, or --tie some inputs."
            )
        rng = np.random.default_rng(seed)
        surrogate, probed = _surrogate(question, goal, rng) if of_scores else (None, 0)
        found, half_width, evaluations = sample(
            game, measure, targets, totals, goal, surrogate, rng, advance, executor
        )
    return Influences(
        found, half_width, observed, baseline, "sampling", evaluations + probed + len(game.answers), goal
    )


def _surrogate(question: Question, goal: Goal, rng: np.random.Generator) -> tuple[Surrogate | None, int]:
    """A surrogate if it is worth using, and the model evaluations that it took to find out."""
    game = question.game
    probes = int(np.clip(len(question.targets) * (goal.samples or 4 * goal.first) / 8, 4, 384))
    surrogate, evaluations = fit_surrogate(game, question.numbers, question.numeric, probes, rng)
    # A rough one takes out the variance between donors, which whole passes over them do anyway.
    whole_passes = (goal.samples or UNSEEN * goal.first) >= len(game.donors)
    return surrogate if surrogate.is_close or not whole_passes else None, evaluations


def _spread(answers: Floats) -> float:
    """The range of the answers without their outliers, which would loosen the tolerance for everyone else."""
    ordered, outliers = np.sort(answers), len(answers) // 100
    return float(ordered[-1 - outliers] - ordered[outliers]) or float(np.ptp(ordered)) or 1.0


def _sampling_cost(game: Game, measure: Measure, targets: Sequence[Target], goal: Goal) -> float:
    subjects = np.concatenate([rows[:64] for target in targets[:64] for _, rows in target.sides])
    differing = game.differs(np.resize(subjects, 64), np.resize(game.donors[::-1], 64)).sum(1).mean()
    return min(
        MOST_EXACT, goal.typical * sum(len(target.sides) for target in targets) * measure.cost(differing)
    )
