"""The transparency report."""

import hashlib
from typing import Any

import numpy as np
import polars as pl

from skewscope.model._influence import wording
from skewscope.model._influence.estimation import Influences
from skewscope.model._influence.figures import bar_figure, histogram_figure
from skewscope.model._influence.frames import Frame
from skewscope.model._influence.privacy import Release
from skewscope.model._influence.question import Question
from skewscope.report import Figure, Report
from skewscope.stats.arrays import Floats

_CAPTIONS = {
    "influence": "The quantity as it is, minus the quantity under the intervention. Largest first.",
    "quantity": "What was explained, and its baseline: its value when every input is replaced.",
    "gaps": "Each group against the other, with an interval over the sampling of people.",
}


def build_report(question: Question, found: Influences, seed: int) -> Report:
    table = _influence_table(question, found.estimate, found.reach)
    quantities = {
        "quantity": [question.quantity] * len(found.baseline),
        "value": found.as_it_is,
        "baseline": found.baseline,
    }
    return Report(
        f"Which inputs drive {wording.quantity_name(question)}?",
        {"influence": table, "quantity": pl.DataFrame(_whose(question, 1) | quantities)}
        | ({} if found.gaps is None else {"gaps": found.gaps}),
        findings=wording.findings(question, found),
        summary=wording.summary(question, found),
        warnings=wording.warnings(question, found),
        figures=[bar_figure(question, table), histogram_figure(question, seed)],
        method=wording.method(question, found),
        captions=dict(_CAPTIONS),
        provenance={"route": found.route, "evaluations": found.evaluations},
    )


def build_private_report(question: Question, found: Release) -> Report:
    """It holds the released numbers, the arguments and the names of the inputs, and nothing else."""
    table = _influence_table(question, found.estimate, np.full(found.estimate.shape, np.nan))
    bars = bar_figure(question, table)
    panels = list(bars.draw())  # now, so that the report keeps no reference to the rows
    return Report(
        f"Which inputs drive {wording.quantity_name(question)}?",
        {"influence": table},
        findings=wording.private_findings(question, found),
        summary=wording.private_summary(question, found),
        figures=[Figure(bars.title, "Every bar includes noise.", panels.copy)],
        method=wording.private_method(question, found),
        captions={
            "influence": _CAPTIONS["influence"] + " Intervals would reveal the rows, and are left out."
        },
        # A model's file is not hashed either: it may have been fitted on the rows.
        provenance={"inputs": {"data": [], "rows": [], "model": []}, "private": True},
    )


def matrix_digest(data: Frame) -> list[dict[str, Any]] | None:
    """The provenance of a table of plain numbers, in any row order, without a detour through polars."""
    if data.matrix is None:
        return None
    rows = np.ascontiguousarray(data.matrix.T)
    ordered = np.sort(rows.view(f"V{rows.strides[0]}").ravel())
    return [
        {
            "rows": len(data),
            "sha256": hashlib.sha256(repr(data.names).encode() + ordered.tobytes()).hexdigest(),
        }
    ]


def _whose(question: Question, repeats: int) -> dict[str, pl.Series]:
    """The columns that say whom each target stands for."""
    if question.rows is not None:
        return {"row": pl.Series(np.repeat(question.rows, repeats), dtype=pl.Int64)}
    columns = {"row": pl.Series([None] * repeats * len(question.targets), dtype=pl.Int64)}
    if question.grouping and question.quantity != "disparity":
        columns["group"] = pl.Series(np.repeat(question.grouping.names, repeats))
    return columns


def _influence_table(question: Question, estimate: Floats, reach: Floats) -> pl.DataFrame:
    order = np.argsort(-np.abs(estimate), axis=1, kind="stable")
    estimate, reach = (np.take_along_axis(values, order, 1).ravel() for values in (estimate, reach))
    numbers = {"influence": estimate, "low": estimate - reach, "high": estimate + reach}
    features = {"feature": pl.Series(question.features).gather(order.ravel())}
    return pl.DataFrame(_whose(question, order.shape[1]) | features | numbers, nan_to_null=True)
