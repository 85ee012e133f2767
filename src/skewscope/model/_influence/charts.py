"""The paper's charts: bars of influence, and the histogram of each person's largest unary influence."""

from dataclasses import replace

import numpy as np
import polars as pl

from skewscope.model._influence.game import Game
from skewscope.model._influence.measures import Contrasts, Draws
from skewscope.model._influence.question import Question
from skewscope.report import Figure, charts
from skewscope.stats.arrays import Floats

MOST_PANELS, MOST_BARS = 6, 20  # what fits a page
PEOPLE, DONORS, EVALUATIONS = 300, 48, 200_000  # for the histogram: about a second of a usual model


def bar_figure(question: Question, table: pl.DataFrame) -> Figure:
    def draw() -> list[charts.Chart]:
        panels = list(table.iter_slices(len(question.features)))[:MOST_PANELS]
        return [_bars(question, panel) for panel in panels]

    notes = [
        f"The {MOST_BARS} largest are drawn." * (len(question.features) > MOST_BARS),
        f"The first {MOST_PANELS} are drawn; the table has all." * (len(question.targets) > MOST_PANELS),
    ]
    caption = (
        "A bar to the right raises the quantity, and one to the left lowers it. Whiskers are 95% intervals."
    )
    return Figure(f"Influence on {question.name}", " ".join([caption, *notes]).strip(), draw)


def histogram_figure(question: Question, seed: int) -> Figure:
    """It asks the model more questions, so it is computed only when a page is drawn."""

    def draw() -> list[charts.Chart]:
        what = "chance of another decision" if question.decisions else "change in the score"
        return [
            charts.histogram(
                largest_unary(question.game, question.decisions, seed), axes=(f"largest {what}", "people")
            )
        ]

    caption = (
        f"For up to {PEOPLE} random rows of the data: the largest influence that any one input has alone, "
        f"estimated from {DONORS} donors each. Where it is small, no single input explains the answer."
    )
    return Figure("Each person's largest unary influence", caption, draw)


def largest_unary(game: Game, decisions: bool, seed: int) -> Floats:
    rng = np.random.default_rng(seed)
    people = rng.permutation(game.donors)[: np.clip(EVALUATIONS // (DONORS * game.inputs), 20, PEOPLE)]
    game, measure = replace(game, kind="unchanged" if decisions else "answer"), Contrasts.unary(game.inputs)
    subjects = np.repeat(people, DONORS)
    wanted = np.ones((len(subjects), game.inputs), bool)
    found, _ = measure.draw(
        game, Draws(subjects, game.draw(rng, game.donors, len(subjects)), wanted, np.empty(0))
    )
    return np.abs(found.reshape(len(people), DONORS, -1).mean(1)).max(1)


def _bars(question: Question, panel: pl.DataFrame) -> charts.Chart:
    first = panel.row(0, named=True)
    shown = panel.head(MOST_BARS).sort("influence", descending=True)
    return charts.bars(
        shown.with_columns(
            effect=pl.when(pl.col("influence") < 0).then(pl.lit("lowers")).otherwise(pl.lit("raises"))
        ),
        "feature",
        "influence",
        low="low",
        high="high",
        color="effect",
        palette={"raises": charts.BLUE, "lowers": charts.ORANGE},
        title=first.get("group") or ("" if first["row"] is None else f"Row {first['row']}"),
        axis=f"{question.method.title()} influence",
        form="+%" if question.decisions else None,
    )
