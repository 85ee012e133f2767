"""A model as it is named on the command line: a Python object, or a file of one of five kinds."""

import json
import os
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError, import_extra
from skewscope.imports import import_object
from skewscope.stats.arrays import Numbers
from skewscope.tables.files import read_bytes
from skewscope.tables.frames import to_polars

PICKLES = (".pkl", ".pickle", ".joblib", ".sav")
BOOSTERS = (".json", ".ubj", ".txt", ".model", ".bin", ".xgb", ".lgb", ".bst")
# Plain data that skops does not list, and that most pipelines hold.
HARMLESS = ("numpy.dtype", "sklearn.compose._column_transformer.make_column_selector")
_TYPES = {"float": np.float32, "double": np.float64, "string": object}


def load_model(model: Any, trust: bool) -> Any:
    if not isinstance(model, str | os.PathLike):
        return _as_estimator(model)
    path = Path(model)
    match path.suffix.lower():
        case ".onnx":
            return OnnxModel.load(path)
        case ".skops":
            return _load_skops(path, trust)
        case suffix if suffix in PICKLES:
            return _as_estimator(_load_pickle(path, trust))
        case suffix if suffix in BOOSTERS and path.is_file():
            return _load_booster(path)
    module, _, name = str(model).rpartition(":")
    if not (module and name):
        raise InputError(
            f'"{model}" is not module:name, or an existing file of skops, ONNX, XGBoost or LightGBM.'
        )
    return _as_estimator(import_object(str(model)))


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


def _load_booster(path: Path) -> Any:
    """LightGBM writes text that opens with `tree`, and XGBoost JSON or its binary form."""
    content = read_bytes(path)
    is_lightgbm = content.startswith(b"tree")
    name = "lightgbm" if is_lightgbm else "xgboost"
    if find_spec(name) is None:
        raise InputError(f"{path} needs the library that saved it. Run: pip install {name}")
    library = import_module(name)
    try:
        if is_lightgbm:
            return LightGbmModel.of(library.Booster(model_str=content.decode()))
        if not content.lstrip().startswith(b"{"):
            raise ValueError("it is in neither's present format")
        return _of_xgboost(library.Booster(model_file=bytearray(content)))
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"{path} is no model of XGBoost or LightGBM: {cause}. Save it with save_model."
        ) from error


def _as_estimator(model: Any) -> Any:
    """A bare booster with the methods of its scikit-learn wrapper."""
    library = {
        kind.__module__.partition(".")[0] for kind in type(model).__mro__ if kind.__name__ == "Booster"
    }
    return (
        _of_xgboost(model)
        if "xgboost" in library
        else LightGbmModel.of(model)
        if "lightgbm" in library
        else model
    )


def _of_xgboost(booster: Any) -> Any:
    import xgboost

    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    classifies = objective in ("binary:logistic", "multi:softprob", "multi:softmax")
    estimator = (xgboost.XGBClassifier if classifies else xgboost.XGBRegressor)(enable_categorical=True)
    booster = booster.copy()
    if booster.attr("scikit_learn") is None:
        booster.set_attr(best_iteration=None)  # a booster answers with all its trees, and a wrapper does not
    booster.set_attr(scikit_learn=None)
    estimator.load_model(booster.save_raw())
    return estimator


@dataclass
class LightGbmModel:
    booster_: Any

    @classmethod
    def of(cls, booster: Any) -> "LightGbmModel":
        objective = booster.dump_model(num_iteration=1).get("objective", "")
        model = (LightGbmClassifier if objective.startswith(("binary", "multiclass")) else cls)(booster)
        if not booster.feature_name()[0].startswith("Column_"):
            vars(model)["feature_names_in_"] = booster.feature_name()
        return model

    def get_params(self) -> dict[str, Any]:
        return {}

    def predict(self, table: Any) -> Numbers:
        return np.asarray(self.booster_.predict(table))


class LightGbmClassifier(LightGbmModel):
    @property
    def classes_(self) -> list[int]:
        return list(range(max(self.booster_.num_model_per_iteration(), 2)))

    def predict_proba(self, table: Any) -> Numbers:
        scores = super().predict(table)
        return scores if scores.ndim == 2 else np.column_stack([1 - scores, scores])

    def predict(self, table: Any) -> Numbers:
        return self.predict_proba(table).argmax(1)


@dataclass
class OnnxModel:
    """It holds bytes, not a session, so that it can be sent to another machine."""

    content: bytes

    @classmethod
    def load(cls, path: Path) -> "OnnxModel":
        import_extra("onnxruntime", extra="models")
        content = read_bytes(path)
        try:
            session = _session(content)
        except Exception as error:
            raise InputError(f"{path} cannot be read as an ONNX model: {error}") from error
        model = OnnxClassifier(content) if len(session.get_outputs()) > 1 else OnnxModel(content)
        if len(inputs := session.get_inputs()) > 1:
            vars(model)["feature_names_in_"] = [slot.name for slot in inputs]
        if isinstance(model, OnnxClassifier) and (classes := model.stated_classes()):
            vars(model)["classes_"] = classes
        return model

    def predict(self, table: Any) -> Numbers:
        return np.asarray(self._run(table)[0])

    def _run(self, table: Any) -> list[Any]:
        session = _session(self.content)
        slots = session.get_inputs()
        frame = pl.DataFrame(table) if isinstance(table, np.ndarray) else to_polars(table)
        if len(slots) == 1 and isinstance(width := slots[0].shape[-1], int) and width != frame.width:
            raise InputError(
                f"The ONNX model takes {width} columns and the data has {frame.width}. "
                "Name the model's columns, in its order, with --inputs."
            )
        blocks = [frame] if len(slots) == 1 else [column.to_frame() for column in frame]
        return session.run(
            None, {slot.name: _tensor(block, slot) for slot, block in zip(slots, blocks, strict=True)}
        )


class OnnxClassifier(OnnxModel):
    """A model whose outputs are a label and the classes' scores, as skl2onnx and onnxmltools write them."""

    def predict_proba(self, table: Any) -> Numbers:
        scores = self._run(table)[1]
        if not isinstance(scores, list):
            return scores
        # onnxruntime sorts a ZipMap by label, whatever the order of the classes.
        classes = vars(self).get("classes_") or self.stated_classes()
        return np.array([[row[label] for label in classes] for row in scores])

    def stated_classes(self) -> list[Any]:
        graph = import_extra("onnx", extra="models").load_from_string(self.content).graph
        for field in (field for node in graph.node for field in node.attribute):
            if field.name.startswith("classlabels_"):
                return [label.decode() for label in field.strings] or list(field.ints)
        return []


@lru_cache(maxsize=1)
def _session(content: bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])


def _tensor(block: pl.DataFrame, slot: Any) -> Numbers:
    kind = slot.type.removeprefix("tensor(").removesuffix(")")
    values = (block.cast(pl.String).fill_null("") if kind == "string" else block).to_numpy()
    return np.ascontiguousarray(values, _TYPES.get(kind, kind)).reshape(
        len(block), *[-1] * (len(slot.shape) - 1)
    )
