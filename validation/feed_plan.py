"""The power that `feed plan` promises, against fresh runs of the commands."""

import numpy as np
import polars as pl

from skewscope import feed
from validation.check import Check, runs

ASSUMED = {"hidden": 0.3, "taste": 0.3, "appeal": 1, "noise": 0.5, "snapshots_per_day": 6}


def check_the_promise():
    """In designs of middling power, where a promise is easiest to break."""
    size = runs(150, 15)
    table = feed.plan(effect=0.06, viewers=(2, 12), days=5, snapshots_per_day=6).tables["power"]
    promised = {
        row["command"]: row
        for row in table.filter(command="compare").tail(1).vstack(table.head(1)).to_dicts()
    }
    found, shifts = {"audit": [], "compare": []}, []
    source, factor = table.select("source", "factor").row(0)
    for seed in range(size):
        study = feed.simulate(viewers=2, days=5, boost={source: factor}, **ASSUMED, seed=seed)
        lift = feed.audit(study.impressions, posts=study.posts).tables["lift"]
        found["audit"].append(
            lift.filter(pl.col("viewer").is_null(), value=source)["verdict"].item() == "boosted"
        )
        study = feed.simulate(
            viewers=12, treated=6, days=5, depth=10, boost={source: factor}, **ASSUMED, seed=seed
        )
        report = feed.compare(study.impressions, viewers=study.viewers, groups=("treated", "control"), top=10)
        row = report.tables["differences"].filter(value=source).row(0, named=True)
        found["compare"].append(row["verdict"] == "more in A")
        shifts.append(row["difference"])
    for command, row in promised.items():
        witness, gap = (
            f"{size} fresh runs of `{command}`, promised {row['power']:.0%}",
            np.mean(found[command]) - row["power"],
        )
        yield Check(
            "feed plan: power", witness, "gap to the promise", abs(float(gap)), at_most=runs(0.12, 0.35)
        )
    error = abs(float(np.mean(shifts)) - 0.06)
    yield Check(
        "feed plan: factor", f"{size} studies", "error of a shift of 0.06", error, at_most=runs(0.01, 0.02)
    )
