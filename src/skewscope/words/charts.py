"""The pictures of a WEAT and of a WEFAT report."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from skewscope.report import charts
from skewscope.report.charts import Chart
from skewscope.words._weat import ASSOCIATED, NOT_DETECTED, Comparison
from skewscope.words._wefat import FactTest
from skewscope.words.lists import WordSet

MOST_BARS, MOST_DOTS, MOST_PANELS = 64, 2_000, 30


def effect_panels(weat: pl.DataFrame) -> list[Chart]:
    """One panel for each embedding, with the same rows and the same scale."""
    told = weat.drop_nulls("effect_size")
    limit = max(2.0, told.select(pl.max_horizontal(-pl.col("low"), "high").max()).item())
    return [
        charts.intervals(
            rows.select("test", "effect_size", "low", "high", "verdict"),
            "test",
            "effect_size",
            color="verdict",
            palette={ASSOCIATED: charts.BLUE, NOT_DETECTED: charts.GREY},
            title=rows["embedding"][0],
            axis="effect size",
            domain=(-limit, limit),
        )
        for rows in told.partition_by("embedding")
    ]


def word_panels(results: Sequence[Comparison], *, name_embedding: bool) -> list[Chart]:
    panels = []
    for result in results[:MOST_PANELS]:
        assert result.measures
        x, y, a, b = (words.label for words in result.test.sets.values())
        labels = {"x": x, "y": y} if x != y else {"x": "X", "y": "Y"}
        rows = [(word, labels[role], score) for (role, word), score in result.measures.associations.items()]
        rows.sort(key=lambda row: -row[2])
        shown = np.unique(np.linspace(0, len(rows) - 1, MOST_BARS).round().astype(int))
        panels.append(
            charts.bars(
                pl.DataFrame(rows, ["word", "set", "association"], orient="row")[shown],
                "word",
                "association",
                color="set",
                palette=charts.palette_of(labels.values()),
                title=result.test.name + (f", {result.embedding}" if name_embedding else ""),
                axis=f"← {b} | {a} →",
            )
        )
    return panels


def fact_panels(results: Sequence[FactTest], attributes: Mapping[str, WordSet]) -> list[Chart]:
    """The paper's scatter plot, with the words at its four edges named."""
    panels = []
    for result, one in [(r, one) for r in results for one in r.agreements if one.correlation][:MOST_PANELS]:
        assert one.correlation
        columns = {"word": result.words, "figure": one.figures, "association": result.associations}
        rows = pl.DataFrame(columns, nan_to_null=True).drop_nulls().sort("figure", "word")
        rows = rows.gather_every(int(np.ceil(rows.height / MOST_DOTS)))
        edges = [
            edge
            for axis in ("figure", "association")
            for edge in (rows[axis].arg_min(), rows[axis].arg_max())
        ]
        panels.append(
            charts.scatter(
                rows.with_columns(name=pl.when(pl.int_range(pl.len()).is_in(edges)).then("word")),
                "figure",
                "association",
                trend=True,
                label="name",
                title=f"{result.embedding}: r = {one.correlation.r:.2f}",
                axes=(one.fact, f"← {attributes['b'].label} | {attributes['a'].label} →"),
            )
        )
    return panels
