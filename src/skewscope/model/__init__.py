"""Audit a model: which inputs drive it, what it exaggerates, and how to undo that."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from skewscope.model._amplification.api import amplification
from skewscope.model._calibrate.api import calibrate
from skewscope.model._fairness.api import fairness
from skewscope.model._influence.api import influence

if TYPE_CHECKING:
    from skewscope.model._calibrate.estimator import BiasCalibrator
    from skewscope.model._calibrate.penalties import Penalties

COMMANDS = (fairness, influence, amplification, calibrate)
__all__ = ["BiasCalibrator", "Penalties", "amplification", "calibrate", "fairness", "influence"]

# These load numerical libraries, which `--help` must not wait for.
_LATE = {"BiasCalibrator": "estimator", "Penalties": "penalties"}


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}._calibrate.{_LATE[name]}"), name)
