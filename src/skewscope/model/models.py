"""A model as it is named on the command line: a Python object, or a skops, ONNX or pickle file."""

import os
from dataclasses import dataclass
from functools import lru_cache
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
# Plain data that skops does not list, and that most pipelines hold.
HARMLESS = ("numpy.dtype", "sklearn.compose._column_transformer.make_column_selector")
_TYPES = {"float": np.float32, "double": np.float64, "string": object}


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
        return np.array([list(row.values()) for row in scores]) if isinstance(scores, list) else scores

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
