"""Turn the arguments of `influence` into a game, a measure and the targets to explain."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.model._influence.game import Game, Target, Worth, keys_of
from skewscope.model._influence.groups import Sides, group_sides
from skewscope.model._influence.inputs import Inputs, choose_measure, tie_inputs
from skewscope.model._influence.measures import Measure
from skewscope.model.data import inputs_of
from skewscope.model.encoders import unseen_values
from skewscope.model.frames import Frame
from skewscope.model.groups import CALIBRATION, SELECTION, columns_in, read_groups, read_outcome, with_terms
from skewscope.model.scoring import Scorer, Wanted, label_text, score_rows, scorer_for
from skewscope.options import Names, check_choice
from skewscope.people.columns import read_weights
from skewscope.stats.arrays import Bools, Floats, Ints
from skewscope.tables.read import Table, find_column
from skewscope.tables.read import keys_of as column_keys
from skewscope.tables.sheet import Sheet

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
    group: list[Any]
    groups: Names
    inputs: Names
    tie: Names | Mapping[str, Names]
    sets: Names | Sequence[Names]
    given: Names
    positive: Any
    cutoff: float | None
    private: bool
    gap_in: str
    actual: Any
    weight: Any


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
    grouping: Sides | None
    numbers: Floats  # inputs × rows
    numeric: Bools
    size: int  # the rows of the data, which come before any others that are explained
    unseen: list[str]  # warnings of values that the model was not fitted on

    @property
    def name(self) -> str:
        match self.quantity:
            case "disparity" if self.grouping:
                measure = "" if self.grouping.gap_in == SELECTION else f"in {self.grouping.gap_in} "
                return f"the gap {measure}between {' and '.join(self.grouping.names)}"
            case "rate":
                return f"each group's {self.mean_name}"
            case "average":
                return f"the model's {'decisions' if self.decisions else 'scores'}"
        return f"the model's {self.quantity}"

    @property
    def mean_name(self) -> str:
        return "rate" if self.decisions else "mean score"


def pose(model: Any, data: Frame, rows: Ints | Frame | None, request: Request) -> Question:
    request = _with_named_group(request, data)
    quantity = _quantity(request, rows is not None)
    table, (actual, weight) = with_terms(_about(data, request), actual=request.actual, weight=request.weight)
    if len(data) < 2:
        raise InputError(
            "The data needs at least two rows: an intervention takes its values from another row."
        )
    frame = inputs_of(model, data, request.inputs, [text for text in (actual, weight) if text])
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
    if (weights := read_weights(table, weight)) is not None:
        weights = np.append(weights, np.ones(len(frame) - len(data)))
        donors = donors[np.lexsort([weights[donors], keys[donors].sum(1)])]
        donors = donors[weights[donors] > 0]
    scorer = scorer_for(
        model,
        "score" if request.gap_in == CALIBRATION else WANTED[quantity],
        request.positive,
        request.cutoff,
    )
    answers, decisions = score_rows(frame, scorer, order)
    if not request.private:
        _check_positive(scorer, answers)
        decisions = decisions or (bool(np.isin(answers, (0, 1)).all()) and quantity != "score")
    if request.gap_in == CALIBRATION and (decisions or answers.min() < 0 or answers.max() > 1):
        raise InputError("A gap in calibration needs a model that gives probabilities, and no --cutoff.")
    decides = quantity == "decision" or request.gap_in not in (SELECTION, CALIBRATION)
    if decides and not decisions and (request.private or actual or (answers % 1).any()):
        scorer, answers = _cut_in_half(scorer, answers)
    decisions = decisions or decides
    kind: Worth = "answer" if WANTED[quantity] != "decision" else "unchanged" if decisions else "nearness"
    game = Game(frame, scorer, inputs.owners, keys, answers, donors, kind, weights)

    grouping, numbers = None, None
    if rows is not None:
        numbers = np.arange(len(rows)) if isinstance(rows, Frame) else rows
        targets = [Target(((1, np.array([row])),)) for row in numbers + len(data) * isinstance(rows, Frame)]
    elif request.group:
        outcome = read_outcome(table, actual, "--actual", scorer.positive_class()) if actual else None
        asked, read = _asked(request), read_groups(table, request.group)
        grouping, targets = group_sides(read, game, asked, quantity, request.gap_in, outcome, request.private)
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
        len(data),
        unseen,
    )


def _about(data: Frame, request: Request) -> Table:
    """The columns that say who the people are."""
    keys, names = column_keys(data.names), columns_in(*request.group, request.actual, request.weight)
    found = dict.fromkeys(filter(None, (find_column(data.names, [name], keys) for name in names)))
    frame = data.select(list(found)).polars if found else pl.DataFrame({"": np.zeros(len(data), np.int8)})
    return Table(Sheet("the data", "data", data.names, frame, lambda row: f"the data, row {row}", typed=True))


def _with_named_group(request: Request, data: Frame) -> Request:
    """`sex=Female` is short for the column and one of its groups."""
    first = request.group[0] if len(request.group) == 1 else None
    if (
        isinstance(first, str)
        and first not in data.names
        and (short := re.fullmatch(r"([^<>=!']+)=([^=']+)", first))
    ):
        return replace(request, group=[short[1].strip()], groups=[short[2].strip(), *_asked(request)])
    return request


def _asked(request: Request) -> list[str]:
    return [label_text(name) for name in np.atleast_1d(np.asarray(request.groups, object))]


def _quantity(request: Request, has_rows: bool) -> str:
    one_group = len(_asked(request)) == 1 and request.gap_in == SELECTION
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
    if (request.gap_in == SELECTION) != (request.actual is None) or (
        request.actual is not None and quantity != "disparity"
    ):
        raise InputError(
            'A gap in errors takes --group, --actual and a --measure such as "false positive rate", all three.'
        )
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
