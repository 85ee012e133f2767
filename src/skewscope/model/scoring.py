"""Any model as a function from a table to one checked number for each row."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import numpy as np

from skewscope.errors import InputError
from skewscope.model.frames import Frame
from skewscope.stats.arrays import Floats, Ints, Numbers
from skewscope.text import listing

# A score; which decision was taken; or whether it was the positive one.
Wanted = Literal["score", "decision", "positive"]

BATCH_ROWS = 1 << 14  # larger batches fall out of the cache inside the model
CONTROLS = 16  # untouched rows in each batch
ROUNDING = 1e-4  # single-precision models answer a little differently in batches of different sizes
_SEVERAL_LABELS = (
    "The model gives several labels for each row. Explain one at a time, with a function such as "
    "`lambda rows: model.predict(rows)[:, 0]`."
)


class ModelRaisedError(InputError):
    """The model could not score the table that it was given."""


@dataclass(frozen=True, slots=True)
class Scorer:
    call: Callable[[Any], Any]
    wanted: Wanted
    classes: list[str] | None = None
    positive: str | None = None
    cutoff: float | None = None
    gives_labels: bool = False
    regresses: bool = False  # so that several columns are separate predictions, and no classes

    def __call__(self, table: Any) -> tuple[Floats, bool]:
        """The numbers, and whether they stand for decisions rather than for scores."""
        answer = self._answer(table)
        if self.gives_labels or answer.dtype.kind in "USO":
            return self._from_labels(answer), True
        scores = answer.astype(float)
        if not np.isfinite(scores).all():
            raise _no_number(~np.isfinite(scores).reshape(len(scores), -1).all(1))
        decides = self.wanted != "score"
        if scores.ndim == 2 and self.regresses:
            scores = scores[:, self._output(scores.shape[1])]
        elif scores.ndim == 2:
            classes = self.classes or [str(at) for at in range(scores.shape[1])]
            if decides and self.cutoff is None:
                best = scores.argmax(1)
                return (best if self.wanted == "decision" else best == self._place(classes)).astype(
                    float
                ), True
            scores = scores[:, self._place(classes)]
        elif self.classes:
            # One column is a margin in favour of the second class.
            scores = scores if self._place(self.classes) else -scores
        elif self.positive is not None:
            return self._from_labels(answer), True
        if decides and self.cutoff is not None:
            return (scores >= self.cutoff).astype(float), True
        return scores, answer.dtype == bool

    def positive_class(self) -> str | None:
        """The class whose score or rate is explained."""
        return self.positive or (self.classes[1] if self.classes and len(self.classes) == 2 else None)

    def decision_name(self, code: float) -> str | None:
        if self.cutoff is not None:
            return f"{'at least' if code else 'below'} {self.cutoff:g}"
        return next((name for name in self.classes or () if _code(name) == code), None)

    def _answer(self, table: Any) -> Numbers:
        height, library = len(table), type(table).__module__.partition(".")[0]
        try:
            answer = np.asarray(self.call(table))
        except InputError:
            raise
        except Exception as error:
            raise ModelRaisedError(
                f"The model raised {type(error).__name__}: {error}\nIt was given a {library} table of "
                f"{height:,} rows that mix the values of the data. If it does not take every column, name "
                "those that it takes with --inputs."
            ) from error
        if answer.ndim == 2 and answer.shape[1] == 1:
            answer = answer[:, 0]
        if answer.ndim not in (1, 2) or len(answer) != height:
            raise InputError(
                f"The model was given {height:,} rows and returned an answer of the wrong length (shape "
                f"{answer.shape}). It must return one score or decision for each row."
            )
        return _plain(answer) if answer.dtype == object else answer

    def _from_labels(self, answer: Numbers) -> Floats:
        if answer.ndim == 2:
            raise InputError(_SEVERAL_LABELS)
        labels, which = np.unique(answer, return_inverse=True)
        names = [label_text(label) for label in labels]
        if self.wanted == "decision":
            return np.array([_code(name) for name in names], float)[which]
        positive = self.classes[self._place(self.classes)] if self.classes else self.positive
        if positive is None:
            raise InputError(
                f"The model returns labels, such as {listing(names, 3)}. Name one with --positive."
            )
        return np.array([name == positive for name in names], float)[which]

    def _place(self, classes: list[str]) -> int:
        if self.positive is None and len(classes) == 2:
            return 1
        if self.positive not in classes:
            raise InputError(
                f"The model's classes are {listing(classes, 12)}. Name one of them with --positive."
            )
        return classes.index(str(self.positive))

    def _output(self, columns: int) -> int:
        if self.positive not in [str(at) for at in range(columns)]:
            raise InputError(
                f"The model predicts {columns} numbers for each row. Choose one with --positive, from 0 to "
                f"{columns - 1}."
            )
        return int(str(self.positive))


def scorer_for(model: Any, wanted: Wanted, positive: Any = None, cutoff: float | None = None) -> Scorer:
    """Choose the method of an estimator that answers the question, or take a function as it is."""
    name = None if positive is None else label_text(positive)
    labels = getattr(model, "classes_", None)
    if labels is not None and any(np.ndim(label) for label in labels):
        raise InputError(_SEVERAL_LABELS)
    classes = None if labels is None else [label_text(label) for label in labels]
    methods = ["predict_proba", "decision_function", "predict"]
    if wanted != "score" and cutoff is None:
        methods.reverse()
    for method in methods:
        if hasattr(model, method):
            if method == "decision_function" and len(classes or ()) > 2:
                _refuse_pairwise_margins(model)
            gives_labels = method == "predict" and hasattr(model, "classes_")
            regresses = method == "predict" and classes is None and hasattr(model, "get_params")
            return Scorer(getattr(model, method), wanted, classes, name, cutoff, gives_labels, regresses)
    if not callable(model):
        raise InputError(
            f"An object of type {type(model).__name__} is not a model. Give a function from a data frame "
            "to scores, or a fitted estimator with predict or predict_proba."
        )
    return Scorer(model, wanted, None, name, cutoff)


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


def _refuse_pairwise_margins(model: Any) -> None:
    """Three classes have three pairs, so the shape of the answer would not give these away."""
    settings = model.get_params() if hasattr(model, "get_params") else {}
    if any(name.endswith("decision_function_shape") and value == "ovo" for name, value in settings.items()):
        raise InputError('The model scores pairs of classes. Set its decision_function_shape to "ovr".')


def label_text(label: Any) -> str:
    """A class or a group as it is typed, so that 1, 1.0 and "1" are one label."""
    return str(label).removesuffix(".0") if isinstance(label, float | np.floating) else str(label)


def _plain(answer: Numbers) -> Numbers:
    """Python objects as an array of numbers or of text."""
    cells = answer.ravel().tolist()
    kinds = set(map(type, cells))
    if odd := [kind.__name__ for kind in kinds if issubclass(kind, dict | list | set | tuple | np.ndarray)]:
        raise InputError(
            f"The model returned a {min(odd)} for a row. Wrap it in a function that picks one "
            "score or decision for each row."
        )
    # NaN and NaT differ from themselves, and pandas' NA is neither equal nor different.
    if absent := {cell for cell in set(cells) if cell is None or str(cell == cell) != "True"}:
        raise _no_number(np.array([cell in absent for cell in cells]))
    return np.array(cells, float if Decimal in kinds else None).reshape(answer.shape)


def _code(label: str) -> int:
    """A number for a decision that is the same in every batch, whichever other labels that holds."""
    return zlib.crc32(label.encode())


def _no_number(bad: Numbers) -> InputError:
    return InputError(
        f"The model returned NaN, infinity or no value for {bad.sum():,} of {len(bad):,} rows. It must "
        "score any mix of the data's values, missing ones included: fill these in within the model, or "
        "--tie the columns that cannot be mixed."
    )
