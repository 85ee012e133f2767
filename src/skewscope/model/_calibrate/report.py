"""The report of `model calibrate`."""

from typing import Any

import numpy as np
import polars as pl

from skewscope.model._amplification.charts import plotted_groups, scatter
from skewscope.model._amplification.report import CAPTIONS, METHOD, PAPER, UNITS, describe, unscored
from skewscope.model._calibrate.calibration import Calibration
from skewscope.model._calibrate.decoder import Decoder
from skewscope.report import Figure, Finding, Report
from skewscope.stats.arrays import divide
from skewscope.text import count, listing, percent

_METHOD = (
    "Calibration picks the answers with the highest total score in which every output's shares lie within "
    "the margin of the training data's, and in which no output vanishes. Lagrangian relaxation (Zhao et "
    "al. 2017) finds a penalty for each pair; the last instances are then moved one by one, or by an "
    "integer programme. No answers that meet these constraints score above the dual bound."
)
_NOT_MET = (
    "These answers do not meet every constraint. The table `unmet` lists those that they break: each of "
    "these outputs was brought as near to its margin as the search could."
)
_CAPTIONS = {
    "summary": CAPTIONS["summary"] + " The score is the sum over all instances.",
    "predictions": "The calibrated answers, beside the model's own.",
    "amplification": "After calibration, beside the bias before it.",
    "penalties": "Subtract these from the scores of new instances, and take the best.",
    "solver": "The gap is the most that any other answers within the constraints could add to the score.",
    "unmet": "The constraints that the calibrated answers break.",
}


def build_report(found: Calibration, warnings: list[str]) -> Report:
    before, after, solution = found.before, found.after, found.solution
    scores = [float(picks.score.sum()) for picks in (solution.original, solution.picks)]
    stages = [
        {"stage": stage, **comparison.totals(), "score": score, "score_given_up": scores[0] - score}
        | ({} if found.truth is None else {"accuracy": found.accuracy(comparison.predicted)})
        for stage, comparison, score in zip(("before", "after"), (before, after), scores, strict=True)
    ]
    earlier = before.cells(
        bias_before=before.predicted.bias, amplification_before=before.predicted.bias - before.train.bias
    )
    pairs = after.pairs().join(earlier, on=["output", "group"], how="left", maintain_order="left")
    unmet = pairs.filter("violation").select("output", "group", "train_bias", "predicted_bias")
    status = (
        "applied"
        if found.applied
        else "met"
        if unmet.is_empty()
        else "infeasible"
        if solution.proven
        else "unconverged"
    )
    bounded = not found.applied and getattr(found.problem, "exact", True)
    gap = max(solution.bound - scores[1], 0) if bounded else None
    solver = {
        "status": status,
        "changed": int(found.changed.sum()),
        "dual_bound": solution.bound if bounded else None,
        "gap": gap,
    }
    tables = {
        "summary": pl.DataFrame(stages),
        "predictions": found.predictions(),
        "amplification": pairs,
        "penalties": after.cells(penalty=solution.penalties + 0.0),
        "solver": pl.DataFrame([solver]),
        "unmet": unmet,
    }
    failures = _failures(status, unmet)
    return Report(
        "Can the model's amplification be undone?",
        tables,
        findings=failures,
        context=count(tables["predictions"].height, "prediction"),
        units={
            "amplification": UNITS["amplification"]
            | {"bias_before": "share", "amplification_before": "points"}
        },
        references=[PAPER],
        summary=_summary(found, stages, solver),
        warnings=[
            *([_NOT_MET] if status in ("infeasible", "unconverged") else []),
            *warnings,
            *unscored(after),
            *_side_effects(found),
        ],
        figures=[
            Figure(
                "Before and after calibration",
                f"Each point is an output. The grey band is the margin of {after.margin:g} around no change."
                + " Only the three largest groups are drawn." * (len(after.groups) > 3),
                lambda: [
                    scatter(comparison, group, title)
                    for group in plotted_groups(after, 3)
                    for title, comparison in (("Before", before), ("After", after))
                ],
            )
        ],
        method=[METHOD[0], _METHOD],
        captions=dict(_CAPTIONS),
    )


def _summary(found: Calibration, stages: list[dict[str, Any]], solver: dict[str, Any]) -> list[str]:
    lines = [f"{stage['stage'].title()}: {describe(stage, found.after.margin)}" for stage in stages]
    if not solver["changed"] and solver["status"] == "met":
        return [lines[0], "The scores already meet every constraint, so no answer was changed."]
    lines.append(
        f"{solver['changed']:,} of {count(len(found.ids), 'answer')} changed, which gave up "
        f"{stages[1]['score_given_up']:,.4g} of a total score of {stages[0]['score']:,.6g}."
    )
    if solver["status"] == "met":
        lines.append("Every constraint is met.")
    if solver["gap"] is not None:
        lines[-1] += f" The gap to the dual bound is {solver['gap']:,.3g}."
    if found.applied:
        lines.append(
            "Saved penalties treat each instance alone, so shares scatter around where calibration left "
            "them. Penalties from a narrower margin leave room for that."
        )
    if found.truth is not None:
        lines.append(f"Joint accuracy went from {stages[0]['accuracy']:.1%} to {stages[1]['accuracy']:.1%}.")
    return lines


def _failures(status: str, unmet: pl.DataFrame) -> list[Finding]:
    if unmet.is_empty():
        return []
    worst = unmet.sort(
        (pl.col("predicted_bias") - pl.col("train_bias")), descending=True, maintain_order=True
    )
    names = listing(
        f"{output} ({percent(predicted)} {group}, against {percent(train)} in training)"
        for output, group, train, predicted in worst.unique(
            "output", keep="first", maintain_order=True
        ).iter_rows()
    )
    text = {
        "infeasible": f"Not every constraint can be met with these scores. Left outside the margin: {names}. "
        "Widen --margin, or give more candidates or instances.",
        "unconverged": "The search did not converge: it found neither answers that meet every constraint "
        f"nor proof that there are none. Left outside the margin: {names}.",
        "applied": f"With the saved penalties, these lie outside the margin: {names}.",
    }[status]
    return [Finding("violation" if status == "applied" else status, text)]


def _side_effects(found: Calibration) -> list[str]:
    before, after = found.before.predicted.sizes.ravel(), found.after.predicted.sizes.ravel()
    shrunk = [
        f"{found.after.outputs[at]} ({before[at]:,.0f} to {after[at]:,.0f})"
        for at in np.flatnonzero(2 * after < before)
    ]
    lines = [f"These outputs lost more than half of their instances: {listing(shrunk)}. See --keep."] * bool(
        shrunk
    )
    if found.solution.unmet.any():
        lines += _causes(found)
    if found.solution.timed_out:
        lines.append("HiGHS was stopped at its time limit, so another machine may give other answers.")
    if isinstance(found.problem, Decoder) and not found.problem.exact:
        lines.append(
            "The decoder does not always return the structure with the highest score minus penalties, so "
            "there is no dual bound. Check that it subtracts the penalties."
        )
    return lines


def _causes(found: Calibration) -> list[str]:
    """Why constraints were left unmet, and what meeting the others cost them."""
    train, before, after, lines = found.after.train, found.before.predicted, found.after.predicted, []
    known, given = (divide(corpus.counts.sum(0), corpus.counts.sum(), 0) for corpus in (train, after))
    if (given - known)[at := (given - known).argmax()] > 2 * found.after.margin:
        lines.append(
            f"All answers together are {percent(given[at])} {found.after.groups[at]}, against "
            f"{percent(known[at])} in training. If these instances truly differ, give the shares to aim at "
            "as the training table."
        )
    earlier, later = (np.abs(corpus.bias - train.bias).max(1) for corpus in (before, after))
    if worse := [found.after.outputs[at] for at in np.flatnonzero(found.solution.unmet & (later > earlier))]:
        lines.append(f"To meet the other constraints, these moved further from training: {listing(worse)}.")
    return lines
