"""The categories that a fitted model knows, so that it is not handed others in silence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skewscope.errors import InputError
from skewscope.model.frames import Frame
from skewscope.model.scoring import label_text
from skewscope.text import count, listing, percent

# New people bring a few new values. A tenth of the rows means that the column was read in another way.
MOST_UNSEEN = 0.1


@dataclass(frozen=True, slots=True)
class Categories:
    known: list[Any]
    as_dtype: bool = False  # the model takes the column only with pandas' category type
    partly: tuple[int, list[Any]] | None = None  # where `known` is lost: their number, and the first few


def known_categories(model: Any, columns: list[str] | None = None) -> dict[str, Categories]:
    """By column, from scikit-learn's encoders, LightGBM or XGBoost. Empty for a model that does not say."""
    model = getattr(model, "best_estimator_", model)
    columns = [str(name) for name in getattr(model, "feature_names_in_", columns or ())]
    if hasattr(model, "categories_"):
        return {
            name: Categories(list(known)) for name, known in zip(columns, model.categories_, strict=False)
        }
    if hasattr(model, "transformers_"):
        return {
            name: found
            for _, part, _ in model.transformers_
            for name, found in known_categories(part).items()
        }
    if hasattr(model, "steps"):
        first = model.steps[0][1]
        if not (hasattr(first, "missing_values") and len(model.steps) > 1):
            return known_categories(first, columns)
        imputed = known_categories(
            model[1:], list(map(str, first.get_feature_names_out())) if columns else []
        )
        return {name: Categories([*found.known, first.missing_values]) for name, found in imputed.items()}
    if hasattr(model, "booster_"):
        # A booster from a file has lost its parameters, but lists the values of each categorical feature.
        features = model.booster_.dump_model(num_iteration=1)["feature_infos"]
        stated = model.booster_.params.get("categorical_column") or model.booster_.params.get(
            "categorical_feature"
        )
        places = stated or [at for at, name in enumerate(columns) if features.get(name, {}).get("values")]
        lists = model.booster_.pandas_categorical or ()
        return {columns[at]: Categories(known, True) for at, known in zip(places, lists, strict=False)}
    if hasattr(model, "get_booster") and "c" in (model.get_booster().feature_types or ()):
        if not hasattr(model.get_booster(), "get_categories"):
            return {}  # before 3.1, XGBoost kept only the codes
        listed = model.get_booster().get_categories(export_to_arrow=True).to_arrow()
        return {name: _of_xgboost(known.to_pylist()) for name, known in listed if known is not None}
    return {}


def _of_xgboost(stored: list[Any]) -> Categories:
    """XGBoost 3.2 stores 64-bit numbers as pairs of 32 bits, and so keeps only the first half of them."""
    halved = len(stored) > 1 and all(value in (0, -1) for value in stored[1::2])
    return Categories([], True, (len(stored), stored[::2])) if halved else Categories(stored, True)


def unseen_values(model: Any, rows: Frame) -> list[str]:
    """A warning for each input with a few values that the model was not fitted on. Many are an error."""
    lines = []
    for name, categories in known_categories(model).items():
        if name not in rows.names or not categories.known:
            continue
        known = {_spelling(value) for value in categories.known} | ({""} if categories.as_dtype else set())
        sizes = rows.column(name).alias("value").value_counts().sort("count", "value", descending=True)
        unseen = {text: size for value, size in sizes.iter_rows() if (text := _spelling(value)) not in known}
        lines += _counted(name, unseen, len(rows), sorted(known))
    return lines


def _counted(name: str, unseen: dict[str, int], rows: int, known: list[str]) -> list[str]:
    size = sum(unseen.values())
    line = (
        f'Column "{name}" has values that the model was not fitted on in {count(size, "row")} '
        f"({percent(size / rows)}): {_quoted(list(unseen))}."
    )
    if size > MOST_UNSEEN * rows:
        raise InputError(
            f"{line} It knows {_quoted(known)}. Spell the values as in training. If they are truly new, give "
            "the model as a function."
        )
    return [line] if size else []


def _quoted(values: list[str]) -> str:
    return listing(f'"{value}"' if value else "an empty cell" for value in values)


def _spelling(value: Any) -> str:
    missing = value is None or (isinstance(value, float | np.floating) and np.isnan(value))
    return "" if missing else label_text(value)
