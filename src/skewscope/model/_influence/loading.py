"""Models, data and rows as they are named on the command line."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError, MissingExtraError, import_extra
from skewscope.model._influence.encoders import known_categories
from skewscope.model._influence.files import as_pandas, reads_otherwise_in_pandas, with_categories
from skewscope.model._influence.frames import Frame
from skewscope.model._influence.inputs import split_names
from skewscope.model._influence.onnx import OnnxModel
from skewscope.model._influence.question import Question, Request, pose
from skewscope.model._influence.scoring import ModelRaisedError
from skewscope.model.references import import_object
from skewscope.options import as_names, check_choice
from skewscope.stats.arrays import Ints
from skewscope.tables.files import read_bytes
from skewscope.tables.frames import is_frame
from skewscope.tables.read import read_table
from skewscope.text import count, listing

PICKLES = (".pkl", ".pickle", ".joblib", ".sav")
# Plain data that skops does not list, and that most pipelines hold.
HARMLESS = ("numpy.dtype", "sklearn.compose._column_transformer.make_column_selector")


def load_model(model: Any, trust: bool) -> Any:
    if not isinstance(model, str | os.PathLike):
        return model
    path = Path(model)
    match path.suffix.lower():
        case ".onnx":
            return OnnxModel.load(path)
        case ".skops":
            return _load_skops(path, trust)
        case suffix if suffix in PICKLES:
            return _load_pickle(path, trust)
    module, _, name = str(model).rpartition(":")
    if not (module and name):
        raise InputError(f'"{model}" is not module:name, an .onnx file or a .skops file.')
    return import_object(str(model))


def load_question(
    model: Any, data: Any, rows: Any, library: str | None, request: Request
) -> tuple[Frame, Question]:
    """A function does not say which kind of frame it takes, so a file is offered as polars, then pandas."""
    inputs = [*split_names(request.inputs, []), *map(str, getattr(model, "feature_names_in_", ()))]
    expect = [*inputs, *as_names(request.group)]

    def ask(library: str | None) -> tuple[Frame, Question]:
        # A group that is no input keeps its names: the religion "None" is a group.
        labels = [name for name in as_names(request.group) if inputs and name not in inputs]
        people = load_data(data, model, library, expect, labels)
        return people, pose(model, people, load_rows(rows, people, model), request)

    if library is not None:
        return ask(check_choice("--frame", library, ("polars", "pandas", "numpy")))
    if not isinstance(data, str | os.PathLike) or hasattr(model, "get_params"):
        return ask(None)
    try:
        people, question = ask(None)
    except ModelRaisedError:
        with suppress(ModelRaisedError, MissingExtraError):
            return ask("pandas")
        raise
    if not isinstance(model, OnnxModel) and reads_otherwise_in_pandas(question.game.frame.native):
        with suppress(ModelRaisedError, MissingExtraError):
            _check_same_answers(question, ask("pandas")[1], data)
    return people, question


def _check_same_answers(polars: Question, pandas: Question, data: Any) -> None:
    if differing := np.count_nonzero(~np.isclose(polars.game.answers, pandas.game.answers)):
        raise InputError(
            f"The model answers differently for {count(differing, 'row')} of {data} when pandas reads it, "
            "which makes NA and None missing values and 007 a number. Say how the model's data was read: "
            "--frame pandas, or --frame polars to keep such text."
        )


def load_data(data: Any, model: Any, library: str | None, expect: list[str], as_text: list[str]) -> Frame:
    """A frame as it is. A file becomes what the model was most likely fitted on."""
    if not isinstance(data, str | os.PathLike):
        return Frame.of(data)
    table = read_table(data, role="data", expect=expect)
    names = {found: name for name in expect if (found := table.find(name))}
    if library is None and hasattr(model, "get_params"):
        library = "pandas" if hasattr(model, "feature_names_in_") else "numpy"
    if library != "pandas":
        typed = table.typed().rename(names)
        return Frame(typed, "polars", typed.columns, as_array=library == "numpy")
    frame = as_pandas(table, Path(data), [found for name in as_text if (found := table.find(name))])
    for name, categories in known_categories(model).items():
        if found := table.find(name):
            frame[found] = with_categories(frame[found], table.text(found), categories)
    return Frame.of(frame.rename(columns=names))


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


def _load_skops(path: Path, trust: bool) -> Any:
    skops, content = import_extra("skops.io", extra="models"), read_bytes(path)
    try:
        unknown = [name for name in skops.get_untrusted_types(data=content) if name not in HARMLESS]
        if trust or not unknown:
            return skops.loads(content, trusted=[*HARMLESS, *unknown])
    except Exception as error:
        raise InputError(f"{path} cannot be read as a skops file: {error}. Save it again.") from error
    raise InputError(
        f"{path} holds types that skops does not vouch for: {', '.join(unknown)}. "
        "If you trust whoever made the file, add --trust-model."
    )


def _load_pickle(path: Path, trust: bool) -> Any:
    if not trust:
        raise InputError(
            f"{path} is a pickle, and loading one runs whatever code it holds. Save the model with skops or "
            "as ONNX, or add --trust-model if you made the file yourself."
        )
    import joblib

    try:
        return joblib.load(path)
    except Exception as error:
        raise InputError(f"{path} cannot be loaded: {type(error).__name__}: {error}") from error
