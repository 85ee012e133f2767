"""A model's decisions and scores for the people of a table."""

from typing import Any, NamedTuple

import numpy as np

from skewscope.errors import InputError
from skewscope.model.data import Answers, inputs_of, offer
from skewscope.model.encoders import unseen_values
from skewscope.model.frames import Frame
from skewscope.model.scoring import score_rows, scorer_for
from skewscope.stats.arrays import Floats, Ints


class Decided(NamedTuple):
    decisions: Ints
    scores: Floats | None
    positive: str | None  # the label that means yes
    warnings: list[str]


def decide(
    model: Any,
    data: Any,
    *,
    inputs: list[str],
    apart: list[str],
    positive: Any,
    cutoff: float | None,
    library: str | None,
) -> Decided:
    """`apart` are the outcome and the weight, which are no inputs unless the model says so."""

    def ask(people: Frame) -> tuple[Decided, Answers]:
        rows, order = inputs_of(model, people, inputs, apart), np.arange(len(people))
        warnings = unseen_values(model, rows)
        decider, scorer = (
            scorer_for(model, "positive", positive, cutoff),
            scorer_for(model, "score", positive),
        )
        decisions, _ = score_rows(rows, decider, order)
        scores, are_decisions = score_rows(rows, scorer, order)
        if not np.isin(decisions, (0, 1)).all():
            if decisions.min() < 0 or decisions.max() > 1:
                raise InputError(
                    "The model gives scores, not decisions. Say from which score it accepts with --cutoff."
                )
            decisions = (decisions >= 0.5).astype(float)
            warnings.append("The model gives probabilities, which were cut at 0.5. See --cutoff.")
        graded = not (are_decisions or np.isin(scores, (0, 1)).all())
        found = Decided(
            decisions.astype(np.int8), scores if graded else None, decider.positive_class(), warnings
        )
        return found, Answers(rows, scores)

    return offer(model, data, library, inputs, [], ask)[1]
