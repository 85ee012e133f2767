"""What `study prepare` did, or would do."""

from collections import Counter

import polars as pl

from skewscope.collect.preparing import Preparation
from skewscope.collect.session import Session
from skewscope.report import Report
from skewscope.text import count, listing, percent

TEXT = pl.String()
VIEWERS = {"viewer": TEXT, "treatment": TEXT, "assigned": TEXT, "follows": pl.Int64(), "likes": pl.Int64()}
ACTIONS = {"viewer": TEXT, "action": TEXT, "source": TEXT, "target": TEXT, "done": pl.Boolean()}


def preparing_report(session: Session, preparations: list[Preparation], *, acted: bool) -> Report:
    actions = [
        (one.viewer.name, action.kind, action.source, action.target, action.done)
        for one in preparations
        for action in one.actions
    ]
    viewers = []
    for one in preparations:
        kinds = Counter(action.kind for action in one.actions)
        treatment = (one.treatment.name, one.assigned) if one.treatment else (None, None)
        viewers.append((one.viewer.name, *treatment, kinds["follow"], kinds["like"]))
    faults = [f"{one.viewer.name}: {fault}." for one in preparations for fault in one.faults]
    summary = _by_api(preparations, acted) if session.network.has_api else _by_hand(session, preparations)
    if not acted:
        summary.append("Nothing was written, to the platform or to the study. To go ahead, add --yes.")
    return Report(
        f"Preparing {session.store.name}",
        {
            "viewers": pl.DataFrame(viewers, VIEWERS, orient="row"),
            "actions": pl.DataFrame(actions, ACTIONS, orient="row"),
        },
        summary=summary,
        warnings=faults,
        captions={
            "viewers": "Each viewer's treatment, and what was left to do.",
            "actions": "Each follow and like.",
        },
        provenance={"seed": session.plan.seed},
        failed=bool(faults),
    )


def _by_api(preparations: list[Preparation], acted: bool) -> list[str]:
    actions = [action for one in preparations for action in one.actions]
    if not actions and not any(one.faults for one in preparations):
        return ["Every viewer follows the sources and has had their treatment. There is nothing to do."]
    kinds = Counter(action.kind for action in actions if action.done or not acted)
    verb = "Made" if acted else "This would make"
    return [f"{verb} {count(kinds['follow'], 'follow')} and {count(kinds['like'], 'like')}."]


def _by_hand(session: Session, preparations: list[Preparation]) -> list[str]:
    sources = session.plan.sources
    lines = [
        "skewscope never clicks in a browser. In the window of `study login`, have each viewer follow "
        f"{listing((source.name for source in sources), 50) or 'the sources'}."
    ]
    for one in preparations:
        if (treatment := one.treatment) and treatment.like:
            liked = listing((source.name for source in sources if source.label == treatment.like), 50)
            lines.append(f"{one.viewer.name} is to like {percent(treatment.rate)} of the posts of {liked}.")
    return lines
