"""The people and the rows to explain, with a file's values as the model saw them when it was fitted."""

import io
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError, MissingExtraError, import_extra
from skewscope.model._influence.inputs import split_names
from skewscope.model._influence.question import Question, Request, pose
from skewscope.model.encoders import Categories, known_categories
from skewscope.model.frames import Frame
from skewscope.model.models import OnnxModel
from skewscope.model.scoring import ModelRaisedError
from skewscope.options import as_names, check_choice
from skewscope.stats.arrays import Ints
from skewscope.tables.frames import is_frame
from skewscope.tables.read import Table, read_table
from skewscope.text import count, listing

# Text that pandas makes a missing value or a number of, and that skewscope's own reader keeps.
_READ_OTHERWISE = r"^(#?N/?A|#N/A N/A|n/a|<NA>|NULL|null|-?NaN|-?nan|None|[0-9]+)$"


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
    if not isinstance(model, OnnxModel) and _reads_otherwise_in_pandas(question.game.frame.native):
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
    frame = _as_pandas(table, Path(data), [found for name in as_text if (found := table.find(name))])
    for name, categories in known_categories(model).items():
        if found := table.find(name):
            frame[found] = _with_categories(frame[found], table.text(found), categories)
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


def _reads_otherwise_in_pandas(typed: pl.DataFrame) -> bool:
    return any(
        column.str.contains(_READ_OTHERWISE).fill_null(True).any()
        for column in typed.select(pl.col(pl.String))
    )


def _as_pandas(table: Table, path: Path, as_text: Collection[str]) -> Any:
    """What pandas makes of the file: `NA` and `None` are missing, and 02101 is a number unless `as_text`."""
    pd, _ = (import_extra(module, extra="models") for module in ("pandas", "pyarrow"))
    if table.sheet.typed and path.suffix.lower() != ".xlsx":
        direct = pd.read_parquet(path) if path.suffix.lower() == ".parquet" else None
        whole = direct is not None and direct.columns.tolist() == table.frame.columns
        return direct if whole else table.frame.to_pandas()
    options = {"dtype": dict.fromkeys(as_text, str), "low_memory": False}
    with suppress(ValueError, OSError):
        direct = pd.read_csv(path, **options)
        if direct.shape == table.frame.shape and direct.columns.str.strip().tolist() == table.frame.columns:
            return direct.set_axis(table.frame.columns, axis=1)
    # pandas needs to be told of a title, another separator or a decimal comma, so it gets a plain copy.
    plain = table.typed().with_columns(table.text(name) for name in as_text)
    return pd.read_csv(io.StringIO(plain.write_csv()), skip_blank_lines=False, **options)


def _with_categories(read: Any, text: pl.Series, categories: Categories) -> Any:
    """A column in which each cell that spells a category of the model is that category, such as `None`."""
    import pandas as pd

    words = {value.strip(): value for value in categories.known if isinstance(value, str)}
    if words:
        cells = pd.Series(text.fill_null("").to_list(), read.index, object)
        read = cells.map(words).astype(object).fillna(cells.where(read.notna()))
        if None in categories.known:
            read = read.where(read.notna(), None)
    if not categories.as_dtype:
        return read
    # Values that the model does not know come last, so that its own keep their codes.
    further = sorted(
        set(read.dropna()) - set(categories.known), key=lambda value: (isinstance(value, str), value)
    )
    if categories.partly and categories.partly != (len(further), further[: len(categories.partly[1])]):
        raise InputError(
            f'The model does not list the categories of "{text.name}", and the file has others, or in another '
            "order. Give the data as a pandas frame with the category type that the model was fitted on."
        )
    return read.astype(pd.CategoricalDtype([*categories.known, *further]))
