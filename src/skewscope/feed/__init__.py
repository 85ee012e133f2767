"""Audits of ranked feeds."""

from typing import TYPE_CHECKING, Any

from skewscope.feed._audit.api import audit, demo, sample
from skewscope.feed._compare.api import compare
from skewscope.feed._explain.api import explain
from skewscope.feed._measure.api import measure
from skewscope.feed._plan.api import plan
from skewscope.feed._whatif.api import whatif

if TYPE_CHECKING:
    from skewscope.feed._simulate import simulate

__all__ = ["audit", "compare", "explain", "measure", "plan", "sample", "simulate", "whatif"]

COMMANDS = (demo, audit, measure, compare, plan, whatif, explain, sample)


def __getattr__(name: str) -> Any:
    """`simulate` loads numerical libraries, which `--help` must not wait for."""
    if name != "simulate":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from skewscope.feed._simulate import simulate

    return simulate
