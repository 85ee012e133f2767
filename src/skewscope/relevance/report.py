"""An evaluation in sentences and charts."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from skewscope.relevance.evaluation import MEASURES, Evaluation
from skewscope.relevance.inputs import readers_named
from skewscope.report import Figure, Finding, Report, charts
from skewscope.stats.bounded import bounded_mean_interval
from skewscope.stats.intervals import Interval
from skewscope.stats.verdicts import CANNOT_TELL, verdicts
from skewscope.text import count, interval, listing

_METHOD = [
    "Each reader's posts are split by time. A filter learns from the earlier ones and predicts the later "
    "ones, the targets. The reader's interactions with a target, and those dated after the first target was "
    "published, reach no feature, network, training or threshold. What other people did to a target does. "
    "Labels that were given for the earlier posts are used whenever they were made.",
    "default is a logistic regression on popularity, affinity, company and text, which starts from weights "
    "pooled over many readers. paper and paper-topics are the support vector machines of Baumann, Schirru "
    "and Folz (2013). everything keeps every post, newest the latest ones, and most-interactions those with "
    "the most interactions by others. Each threshold comes from the history.",
    "The reader is the unit of every mean. Its 95% interval is Student's, with each end found after adding "
    "one extreme reader. Differences are paired by reader, and are not corrected for their number.",
]
_PAPER = (
    "Baumann, S., Schirru, R. and Folz, J. (2013). Filtering relevant Facebook status updates for users of mobile "
    "devices. ICAART 2013."
)
_MEAN = {"measure": pl.String, "readers": pl.Int64, "mean": pl.Float64, "low": pl.Float64, "high": pl.Float64}
_CAPTIONS = {
    "overview": "Each method's means, and the share of readers for whom it kept no relevant post.",
    "means": "The same means, with their 95% intervals.",
    "differences": "The default's mean lead over each other method.",
    "scores": "Each reader's result. A measure is empty where the targets cannot give it.",
    "predictions": "Each target's score, whether it was kept, and whether it was relevant.",
}


def build_report(evaluation: Evaluation, methods: Sequence[str], warnings: list[str]) -> Report:
    scores = evaluation.scores
    averages, leads = _means(scores, methods), _differences(scores, methods)
    overview = scores.group_by("method", maintain_order=True).agg(
        pl.col("f1").count().alias("readers"), pl.exclude("reader").mean(), at_zero=(pl.col("f1") == 0).mean()
    )
    if unscored := scores.filter(pl.col("f1").is_null())["reader"].unique().sort().to_list():
        warnings = [
            *warnings,
            f"No target was relevant, so there is no score, for {readers_named(unscored)}.",
        ]
    return Report(
        "How well does a personal filter find the relevant posts?",
        tables={
            "overview": overview,
            "means": averages,
            "differences": leads,
            "scores": scores,
            "predictions": evaluation.predictions,
        },
        findings=_findings(leads),
        summary=_summary(averages, leads),
        warnings=warnings,
        figures=[
            Figure(
                "Each method, over all readers",
                "Means with 95% intervals. F1 judges what is kept; AUC judges the order, and 0.5 is chance.",
                lambda: _panels(averages),
            )
        ],
        method=_METHOD,
        captions=_CAPTIONS,
        units={"overview": {"at_zero": "share"}},
        context=count(scores["reader"].n_unique(), "reader"),
        references=[_PAPER],
    )


def _means(scores: pl.DataFrame, methods: Sequence[str]) -> pl.DataFrame:
    """The reader is the unit: each counts once, however many posts they have."""
    rows = [
        (method, name, *_mean(scores.filter(method=method)[name], (0, 1)))
        for method in methods
        for name in MEASURES
    ]
    return pl.DataFrame(rows, {"method": pl.String, **_MEAN}, orient="row")


def _differences(scores: pl.DataFrame, methods: Sequence[str]) -> pl.DataFrame:
    """The default's lead over each other method, paired by reader."""
    ours = scores.filter(method="default")
    rows = [
        (method, name, *_mean(ours[name] - scores.filter(method=method)[name], (-1, 1)))
        for method in methods
        if method != "default" and ours.height
        for name in ("f1", "auc")
    ]
    table = pl.DataFrame(rows, {"against": pl.String, **_MEAN}, orient="row")
    leads = Interval(*(table[name].to_numpy() for name in ("mean", "low", "high")))
    return table.with_columns(verdict=pl.Series(verdicts(leads, ("better", "worse")), dtype=pl.String))


def _mean(scores: pl.Series, limits: tuple[float, float]) -> tuple[float | None, ...]:
    if not len(values := scores.drop_nulls().to_numpy()):
        return 0, None, None, None
    mean = bounded_mean_interval(values, limits)
    return len(values), float(mean.estimate), float(mean.low), float(mean.high)


def _bounds(row: dict[str, Any], form: str) -> str:
    return interval(format(row["low"], form), format(row["high"], form))


def _summary(averages: pl.DataFrame, leads: pl.DataFrame) -> list[str]:
    scored = averages.filter(measure="f1").drop_nulls("mean")
    if scored.is_empty():
        return ["No reader had a relevant target, so the methods cannot be compared."]
    best = scored.sort("mean", descending=True, maintain_order=True).row(0, named=True)
    sentences = [
        f"Over {count(best['readers'], 'reader')}, {best['method']} had the highest mean F1: "
        f"{best['mean']:.2f} ({_bounds(best, '.2f')})."
    ]
    if unsure := leads.filter(measure="f1", verdict=CANNOT_TELL)["against"].to_list():
        sentences.append(f"On these readers, the default's F1 cannot be told from that of {listing(unsure)}.")
    return sentences


def _findings(leads: pl.DataFrame) -> list[Finding]:
    """The narrowest leads come first: they are against the strongest rivals."""
    return [
        Finding(
            f"default-{row['verdict']}",
            f"The default filter's mean F1 was {row['verdict']} than that of {row['against']} "
            f"({row['mean']:+.3f}, {_bounds(row, '+.3f')}).",
            "differences",
            {"against": row["against"], "measure": "f1"},
        )
        for row in leads.filter(pl.col("verdict") != CANNOT_TELL, measure="f1")
        .sort("mean")
        .iter_rows(named=True)
    ]


def _panels(averages: pl.DataFrame) -> list[charts.Chart]:
    return [
        charts.intervals(
            rows, "method", "mean", axis=f"mean {title}", title=title, reference=chance, domain=(0, 1)
        )
        for name, title, chance in (("f1", "F1", ()), ("auc", "AUC", (0.5,)))
        if (rows := averages.filter(measure=name).drop_nulls("mean")).height
    ]
