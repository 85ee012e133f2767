"""A table of people as a model takes it: with a file's values as the model saw them when it was fitted."""

import io
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from skewscope.errors import InputError, MissingExtraError, import_extra
from skewscope.model.encoders import Categories, known_categories
from skewscope.model.frames import Frame
from skewscope.model.models import OnnxModel
from skewscope.model.scoring import ModelRaisedError
from skewscope.options import Names, as_names, check_choice
from skewscope.stats.arrays import Floats
from skewscope.tables.read import Table, find_column, keys_of, read_table
from skewscope.text import count, listing

Result = TypeVar("Result")
# Text that pandas makes a missing value or a number of, and that skewscope's own reader keeps.
_READ_OTHERWISE = r"^(#?N/?A|#N/A N/A|n/a|<NA>|NULL|null|-?NaN|-?nan|None|[0-9]+)$"


class Answers(NamedTuple):
    inputs: Frame
    values: Floats


def offer(
    model: Any,
    data: Any,
    library: str | None,
    inputs: list[str],
    labels: list[str],
    ask: Callable[[Frame], tuple[Result, Answers]],
) -> tuple[Frame, Result]:
    """The data, and what `ask` makes of it. `labels` keep their text, unless they are `inputs`.

    A function does not say which kind of frame it takes, so a file is offered as polars, then as pandas.
    """
    inputs = [*split_names(inputs, []), *map(str, getattr(model, "feature_names_in_", ()))]

    def attempt(library: str | None) -> tuple[Frame, Result, Answers]:
        # A group that is no input keeps its names: the religion "None" is a group.
        as_text = [name for name in labels if inputs and name not in inputs]
        people = load_data(data, model, library, [*inputs, *labels], as_text)
        return people, *ask(people)

    if library is not None:
        return attempt(check_choice("--frame", library, ("polars", "pandas", "numpy")))[:2]
    if not isinstance(data, str | os.PathLike) or hasattr(model, "get_params"):
        return attempt(None)[:2]
    try:
        people, result, answers = attempt(None)
    except ModelRaisedError:
        with suppress(ModelRaisedError, MissingExtraError):
            return attempt("pandas")[:2]
        raise
    if not isinstance(model, OnnxModel) and _reads_otherwise_in_pandas(answers.inputs.native):
        with suppress(ModelRaisedError, MissingExtraError):
            _check_same_answers(answers.values, attempt("pandas")[2].values, data)
    return people, result


def _check_same_answers(polars: Floats, pandas: Floats, data: Any) -> None:
    if differing := np.count_nonzero(~np.isclose(polars, pandas)):
        raise InputError(
            f"The model answers differently for {count(differing, 'row')} of {data} when pandas reads it, "
            "which makes NA and None missing values and 007 a number. Say how the model's data was read: "
            "--frame pandas, or --frame polars to keep such text."
        )


def inputs_of(model: Any, data: Frame, inputs: Names, apart: list[str]) -> Frame:
    """The columns that were named, or that the model was fitted on, or else all but those set `apart`."""
    keys = keys_of(data.names)
    others = {find_column(data.names, [name], keys) for name in apart}
    fitted = getattr(model, "feature_names_in_", [name for name in data.names if name not in others])
    named = split_names(inputs, data.names) or map(str, fitted)
    return data.select(list(dict.fromkeys(column_named(name, data.names) for name in named)))


def column_named(name: str, columns: list[str], noun: str = "column") -> str:
    if name in columns:
        return name
    if found := find_column(columns, [name], keys_of(columns)):
        return found
    raise InputError(f'The data has no {noun} "{name}". Its {noun}s are {listing(columns, 25)}.')


def split_names(names: Names, known: list[str]) -> list[str]:
    return [
        part.strip()
        for name in as_names(names)
        for part in ([name] if name in known else name.split(","))
        if part
    ]


def load_data(data: Any, model: Any, library: str | None, expect: list[str], as_text: list[str]) -> Frame:
    """A frame as it is. A file becomes what the model was most likely fitted on."""
    if not isinstance(data, str | os.PathLike):
        return Frame.of(data)
    table = read_table(data, role="data", expect=expect)
    names = {found: name for name in reversed(expect) if (found := table.find(name))}
    if library is None and hasattr(model, "get_params"):
        library = "pandas" if hasattr(model, "feature_names_in_") else "numpy"
    if library != "pandas":
        typed = table.typed().rename(names)
        return Frame(typed, "polars", typed.columns, as_array=library == "numpy")
    frame = _as_pandas(table, Path(data), list({found for name in as_text if (found := table.find(name))}))
    for name, categories in known_categories(model).items():
        if found := table.find(name):
            frame[found] = _with_categories(frame[found], table.text(found), categories)
    return Frame.of(frame.rename(columns=names))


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
