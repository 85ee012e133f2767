"""The people, and the rows to explain."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.model._influence.question import Question, Request, pose
from skewscope.model.data import Answers, load_data, offer
from skewscope.model.frames import Frame
from skewscope.model.groups import columns_in
from skewscope.options import as_names
from skewscope.stats.arrays import Ints
from skewscope.tables.frames import is_frame
from skewscope.text import listing


def load_question(
    model: Any, data: Any, rows: Any, library: str | None, request: Request
) -> tuple[Frame, Question]:
    def ask(people: Frame) -> tuple[Question, Answers]:
        question = pose(model, people, load_rows(rows, people, model), request)
        return question, Answers(question.game.frame, question.game.answers)

    return offer(model, data, library, as_names(request.inputs), columns_in(*request.group), ask)


def load_rows(rows: Any, data: Frame, model: Any) -> Ints | Frame | None:
    """Positions in the data, or rows that come from elsewhere."""
    if rows is None:
        return None
    if isinstance(rows, list | tuple) and len(rows) == 1:
        (rows,) = rows
    if isinstance(rows, str | os.PathLike) and Path(rows).suffix:
        texts = [name for name in data.names if data.column(name).dtype == pl.String]
        rows = load_data(rows, model, data.library, data.names, texts)
    elif is_frame(rows) or getattr(rows, "ndim", 1) == 2:
        rows = Frame.of(rows)
    elif hasattr(rows, "keys") and any(isinstance(key, str) for key in rows.keys()):  # noqa: SIM118
        raise InputError("Give the row to explain as a table of one row, such as data.iloc[[0]].")
    found = rows if isinstance(rows, Frame) else _positions(rows, len(data))
    if not len(found):
        raise InputError("There are no rows to explain. Give at least one, or leave out --rows.")
    return found


def _positions(rows: Any, size: int) -> Ints:
    chosen = np.atleast_1d(np.arange(size)[rows] if isinstance(rows, slice) else np.asarray(rows))
    if chosen.dtype == bool and len(chosen) == size:
        return np.flatnonzero(chosen)
    if chosen.dtype.kind == "U":
        parts = [part.strip() for text in chosen for part in text.split(",")]
        chosen = np.array([int(part) for part in parts]) if all(map(str.isdecimal, parts)) else chosen
    if chosen.size and (chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= size):
        raise InputError(
            f"--rows takes positions in the data, from 0 to {size - 1:,}, or a table of rows. "
            f"It was given {listing(chosen, 8)}."
        )
    return np.array(list(dict.fromkeys(chosen.tolist())), int)
