"""Any model as a function from a table to one checked number for each row."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from skewscope.errors import InputError
from skewscope.report.wording import listing
from skewscope.stats.arrays import Floats, Numbers

# A score; which decision was taken; or whether it was the positive one.
Wanted = Literal["score", "decision", "positive"]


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

    def __call__(self, table: Any) -> tuple[Floats, bool]:
        """The numbers, and whether they stand for decisions rather than for scores."""
        answer = self._answer(table)
        if self.gives_labels or answer.dtype.kind in "USO":
            return self._from_labels(answer), True
        scores = answer.astype(float)
        if not np.isfinite(scores).all():
            raise _no_number(~np.isfinite(scores).reshape(len(scores), -1).all(1))
        decides = self.wanted != "score"
        if scores.ndim == 2:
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
        if answer.dtype == object:
            if (absent := np.array([cell is None or cell != cell for cell in answer.ravel()])).any():
                raise _no_number(absent)
            answer = np.array(answer.tolist())
        return answer

    def _from_labels(self, answer: Numbers) -> Floats:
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


def scorer_for(model: Any, wanted: Wanted, positive: Any = None, cutoff: float | None = None) -> Scorer:
    """Choose the method of an estimator that answers the question, or take a function as it is."""
    name = None if positive is None else label_text(positive)
    labels = getattr(model, "classes_", None)
    classes = None if labels is None else [label_text(label) for label in labels]
    methods = ["predict_proba", "decision_function", "predict"]
    if classes is None and not hasattr(model, "predict_proba"):
        methods = ["predict", "decision_function"]
    elif wanted != "score" and cutoff is None:
        methods.reverse()
    for method in methods:
        if hasattr(model, method):
            gives_labels = method == "predict" and hasattr(model, "classes_")
            return Scorer(getattr(model, method), wanted, classes, name, cutoff, gives_labels)
    if not callable(model):
        raise InputError(
            f"A {type(model).__name__} is not a model. Give a function from a data frame to scores, "
            "or a fitted estimator with predict or predict_proba."
        )
    return Scorer(model, wanted, None, name, cutoff)


def label_text(label: Any) -> str:
    """A class or a group as it is typed, so that 1, 1.0 and "1" are one label."""
    return str(label).removesuffix(".0") if isinstance(label, float | np.floating) else str(label)


def _code(label: str) -> int:
    """A number for a decision that is the same in every batch, whichever other labels that holds."""
    return zlib.crc32(label.encode())


def _no_number(bad: Numbers) -> InputError:
    return InputError(
        f"The model returned NaN, infinity or no value for {bad.sum():,} of {len(bad):,} rows. It must "
        "score any mix of the data's values, missing ones included: fill these in within the model, or "
        "--tie the columns that cannot be mixed."
    )
