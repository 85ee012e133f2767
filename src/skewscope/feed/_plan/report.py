"""Simulate each design of `feed plan`, and say which design to take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._plan.power import STUDIES, Trial
from skewscope.feed._plan.setting import Setting
from skewscope.options import Executor
from skewscope.parallel import ordered_map
from skewscope.report import Figure, Report, charts
from skewscope.stats.intervals import clopper_pearson
from skewscope.text import count, listing, percent, points, where

LIMITS = {"viewers": 500, "days": 365, "snapshots-per-day": 144, "top": 100}
MOST_DESIGNS, MOST_SOURCES, MOST_POSTS_PER_DAY = 500, 2000, 200_000


@dataclass(frozen=True, slots=True)
class Designs:
    viewers: tuple[int, ...]
    days: tuple[int, ...]
    snapshots_per_day: tuple[int, ...]
    k: int

    @classmethod
    def of(cls, *given: int | Sequence[int]) -> "Designs":
        lists = [tuple(sorted(set(np.atleast_1d(values).tolist()))) for values in given]
        for (name, most), values in zip(LIMITS.items(), lists, strict=True):
            if not values or not all(isinstance(value, int) and 1 <= value <= most for value in values):
                raise InputError(
                    f"--{name} takes whole numbers from 1 to {most}, not {listing(values) or 'none'}."
                )
        if np.prod([len(values) for values in lists]) > MOST_DESIGNS or len(lists[3]) > 1:
            raise InputError(
                f"A plan is for one --top and at most {MOST_DESIGNS} designs. Give fewer values."
            )
        return cls(lists[0], lists[1], lists[2], lists[3][0])


def plan_study(
    setting: Setting,
    designs: Designs,
    source: str | None,
    effect: float,
    power: float,
    seed: int,
    executor: Executor | None,
) -> Report:
    if not (0 < abs(effect) < 1 and 0 < power < 1):
        raise InputError("--effect and --power are shares: 0.1 is ten points, and 0.8 is 80%.")
    if not (2 <= len(setting.rates) <= MOST_SOURCES and 1 <= setting.rates.sum() <= MOST_POSTS_PER_DAY):
        raise InputError(
            f"A plan takes 2 to {MOST_SOURCES:,} sources, with 1 to {MOST_POSTS_PER_DAY:,} posts a day in "
            "all."
        )
    if not (0 <= setting.hidden <= 0.9 and 0 <= setting.taste <= 3 and 0 <= setting.appeal <= 3):
        raise InputError("--hidden is from 0 to 0.9, and --taste and --appeal from 0 to 3.")
    if source is not None and source not in setting.names:
        raise InputError(f'There is no source "{source}". The sources are {listing(setting.names, 10)}.')
    shares = setting.rates / setting.rates.sum()
    tested = setting.names.index(source) if source else int(np.abs(shares - 0.1 + min(effect, 0)).argmin())
    trials = [Trial(setting, tested, designs.k, effect, per_day) for per_day in designs.snapshots_per_day]
    rows = pl.DataFrame(
        [row for rows in ordered_map(partial(_simulate, designs, seed), trials, executor) for row in rows]
    )
    bounds = clopper_pearson(rows["found"].to_numpy(), STUDIES)
    table = rows.with_columns(
        k=designs.k,
        source=pl.lit(setting.names[tested]),
        effect=effect,
        power=bounds.estimate,
        low=bounds.low,
        high=bounds.high,
    )
    table = table.select(
        "command",
        "viewers",
        "days",
        "snapshots_per_day",
        "power",
        "low",
        "high",
        "k",
        "source",
        "effect",
        "factor",
    )
    table = table.sort("command", "viewers", "days", "snapshots_per_day")
    # An account costs most, then a day, then a snapshot.
    design = table.filter(pl.col("low") >= power).unique("command", keep="first", maintain_order=True)
    return Report(
        "How many accounts and days does the study take?",
        {"design": design.drop("k", "source", "effect", "factor"), "power": table},
        summary=list(_advice(table, design, power, float(shares[tested]))),
        warnings=[
            "Real feeds vary from day to day in more ways than a simulation does. Take the design as a "
            "minimum."
        ],
        figures=[
            Figure(f"Power of feed {command}", caption, partial(_chart, table.filter(command=command), power))
            for command, caption in (
                ("audit", "The chance of a verdict for all viewers together."),
                ("compare", "Half of the viewers get the effect."),
            )
        ],
        method=[
            f"The platform has {count(len(shares), 'source')} that publish {setting.rates.sum():,.0f} posts "
            f"a day, with daily rhythms and busy days. It hides {percent(setting.hidden)} of posts from "
            f"each viewer at random, and viewers' own factors for a source spread by {setting.taste:.2f} on "
            f"a log scale. The appeal of posts spreads by {setting.appeal:g}. Snapshots are spread from 7:05 to 19:05.",
            "One long study is simulated, in which the source is boosted or demoted by the `factor` that "
            f"gives the effect. {STUDIES} studies of each design are drawn from its days and viewers, and "
            f"tested as the commands do with --top {designs.k}. `low` and `high` bound the error of that "
            "drawing.",
        ],
        captions={
            "design": (
                "The design with fewest viewers, then days, then snapshots, whose power is surely enough."
            ),
            "power": "Every design.",
        },
    )


def _simulate(designs: Designs, seed: int, trial: Trial) -> list[dict[str, Any]]:
    random = np.random.default_rng([seed, trial.per_day])
    factor, bank = trial.factor(random), trial.bank(designs.viewers[-1], random)
    tests = {"audit": trial.found_by_audit, "compare": trial.found_by_compare}
    return [
        {
            "command": command,
            "viewers": viewers,
            "days": days,
            "snapshots_per_day": trial.per_day,
            "factor": factor,
            "found": tests[command](bank, viewers, days, random),
        }
        for command, viewers, days in product(tests, designs.viewers, designs.days)
    ]


def _advice(table: pl.DataFrame, design: pl.DataFrame, power: float, share: float) -> Iterator[str]:
    source, effect, k = table.select("source", "effect", "k").row(0)
    yield (
        f"The aim: to find a shift of {points(effect)} points in {where(k)} for {source}, which publishes "
        f"{percent(share)} of the posts."
    )
    for command in ("audit", "compare"):
        enough = design.filter(command=command)
        row = (
            enough if enough.height else table.filter(command=command).sort("power", maintain_order=True)
        ).row(-1, named=True)
        viewers = count(row["viewers"], "viewer") + (" in two halves" if command == "compare" else "")
        text = (
            f"{viewers}, {count(row['days'], 'day')} and {count(row['snapshots_per_day'], 'snapshot')} a "
            f"day, with a power of {percent(row['power'])} (95% interval {percent(row['low'])} to "
            f"{percent(row['high'])})"
        )
        if enough.height:
            yield f"For `feed {command}`, take {text}."
        else:
            yield (
                f"For `feed {command}`, no design surely reaches {percent(power)}. The best is {text}. Try "
                "more --viewers or --days."
            )


def _chart(table: pl.DataFrame, power: float) -> list[charts.Chart]:
    rows = table.with_columns(length=pl.col("days").cast(pl.String) + " days")
    return [
        charts.lines(
            panel,
            "viewers",
            "power",
            low="low",
            high="high",
            color="length",
            reference=[power],
            title=f"{count(per_day, 'snapshot')} a day",
            form="%",
            domain=(0, 1),
        )
        for (per_day,), panel in rows.group_by("snapshots_per_day", maintain_order=True)
    ]
