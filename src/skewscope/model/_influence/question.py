"""Turn the arguments of `influence` into a game, a measure and the targets to explain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skewscope.errors import InputError
from skewscope.model._influence.game import Game, Target, Worth, keys_of, score_rows
from skewscope.model._influence.groups import Grouping, group_sides
from skewscope.model._influence.inputs import Inputs, choose_measure, column_named, split_names, tie_inputs
from skewscope.model._influence.measures import Measure
from skewscope.model.encoders import unseen_values
from skewscope.model.frames import Frame
from skewscope.model.scoring import Scorer, Wanted, scorer_for
from skewscope.options import Names, check_choice
from skewscope.stats.arrays import Bools, Floats, Ints

WANTED: dict[str, Wanted] = {
    "score": "score",
    "decision": "decision",
    "average": "decision",
    "rate": "positive",
    "disparity": "positive",
}


@dataclass(frozen=True, slots=True)
class Request:
    """The arguments of `influence` that say what to explain."""

    method: str
    quantity: str | None
    group: str | None
    groups: Names
    inputs: Names
    tie: Names | Mapping[str, Names]
    sets: Names | Sequence[Names]
    given: Names
    positive: Any
    cutoff: float | None
    private: bool


@dataclass(frozen=True, slots=True)
class Question:
    game: Game
    measure: Measure
    targets: list[Target]
    method: str
    quantity: str
    decisions: bool  # whether the model's answers are decisions rather than scores
    inputs: Inputs
    features: list[str]  # the name of each result
    rows: Ints | None  # the user's number for each target
    grouping: Grouping | None
    numbers: Floats  # inputs × rows
    numeric: Bools
    unseen: list[str]  # warnings of values that the model was not fitted on

    @property
    def name(self) -> str:
        match self.quantity:
            case "disparity" if self.grouping:
                return f"the gap between {' and '.join(self.grouping.names)}"
            case "rate":
                return f"each group's {self.mean_name}"
            case "average":
                return f"the model's {'decisions' if self.decisions else 'scores'}"
        return f"the model's {self.quantity}"

    @property
    def mean_name(self) -> str:
        return "rate" if self.decisions else "mean score"


def pose(model: Any, data: Frame, rows: Ints | Frame | None, request: Request) -> Question:
    quantity = _quantity(request, rows is not None)
    if len(data) < 2:
        raise InputError(
            "The data needs at least two rows: an intervention takes its values from another row."
        )
    named = split_names(request.inputs, data.names) or [
        str(name) for name in getattr(model, "feature_names_in_", data.names)
    ]
    frame = data.select(list(dict.fromkeys(column_named(name, data.names) for name in named)))
    if isinstance(rows, Frame):
        frame = frame.followed_by(rows)
    unseen = unseen_values(model, frame)
    inputs = tie_inputs(frame.names, request.tie)
    measure, features = choose_measure(request.method, inputs, request.sets, request.given)

    codes, numeric = frame.coded()
    keys = keys_of(codes, inputs.owners)
    # A private estimate must not let one row's content decide where the others stand.
    order = np.arange(len(frame)) if request.private else keys.sum(1).argsort(kind="stable")
    donors = order[order < len(data)]
    scorer = scorer_for(model, WANTED[quantity], request.positive, request.cutoff)
    answers, decisions = score_rows(frame, scorer, order)
    if not request.private:
        _check_positive(scorer, answers)
        decisions = decisions or (bool(np.isin(answers, (0, 1)).all()) and quantity != "score")
    if quantity == "decision" and not decisions and (request.private or (answers % 1).any()):
        scorer, answers = _cut_in_half(scorer, answers)
    decisions = decisions or quantity == "decision"
    kind: Worth = "answer" if WANTED[quantity] != "decision" else "unchanged" if decisions else "nearness"
    game = Game(frame, scorer, inputs.owners, keys, answers, donors, kind)

    grouping, numbers = None, None
    if rows is not None:
        numbers = np.arange(len(rows)) if isinstance(rows, Frame) else rows
        targets = [Target(((1, np.array([row])),)) for row in numbers + len(data) * isinstance(rows, Frame)]
    elif request.group:
        grouping, targets = group_sides(data, game, request.group, request.groups, quantity, request.private)
    else:
        targets = [Target(((1, donors),))]
    _, first, columns = np.unique(inputs.owners, return_index=True, return_counts=True)
    numeric = numeric[first] & (columns == 1)
    return Question(
        game,
        measure,
        targets,
        request.method,
        quantity,
        decisions,
        inputs,
        features,
        numbers,
        grouping,
        codes[first],
        numeric,
        unseen,
    )


def _quantity(request: Request, has_rows: bool) -> str:
    one_group = len(np.atleast_1d(np.asarray(request.groups, object))) == 1 or "=" in (request.group or "")
    default = (
        "score" if has_rows else "average" if not request.group else "rate" if one_group else "disparity"
    )
    quantity = check_choice("--quantity", request.quantity or default, list(WANTED))
    if has_rows != (quantity in ("score", "decision")):
        step = "Leave out --rows." if has_rows else "Say which with --rows."
        raise InputError(
            f'The quantity "{quantity}" is that of {"a group" if has_rows else "one row"}. {step}'
        )
    if has_rows and request.group:
        raise InputError("Explain either some rows (--rows) or a group (--group), one report at a time.")
    if not request.group and (quantity in ("rate", "disparity") or len(request.groups)):
        raise InputError("Name the column that holds the groups with --group, such as --group sex.")
    if quantity == "score" and request.cutoff is not None:
        raise InputError("--cutoff turns scores into decisions. Add --quantity decision, or leave it out.")
    return quantity


def _check_positive(scorer: Scorer, answers: Floats) -> None:
    if scorer.positive is not None and not scorer.classes and scorer.cutoff is None and not answers.any():
        raise InputError(f'The model answers "{scorer.positive}" for no row of the data. Check --positive.')


def _cut_in_half(scorer: Scorer, answers: Floats) -> tuple[Scorer, Floats]:
    if answers.min() < 0 or answers.max() > 1:
        raise InputError(
            "The model gives scores, not decisions. Say from which score it accepts with --cutoff."
        )
    return replace(scorer, cutoff=0.5), (answers >= 0.5).astype(float)
