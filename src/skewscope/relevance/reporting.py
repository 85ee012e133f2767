"""An evaluation in sentences and charts."""

from collections.abc import Sequence

import polars as pl

from skewscope.relevance.evaluation import Evaluation
from skewscope.relevance.scoring import differences, means
from skewscope.report import Figure, Finding, Report, charts
from skewscope.text import count, listing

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
_CAPTIONS = {
    "overview": "Each method's means, and the share of readers for whom it kept no relevant post.",
    "means": "The same means, with their 95% intervals.",
    "differences": "The default's mean lead over each other method.",
    "scores": "Each reader's result. A measure is empty where the targets cannot give it.",
    "predictions": "Each target's score, whether it was kept, and whether it was relevant.",
}


def build_report(evaluation: Evaluation, methods: Sequence[str], warnings: list[str]) -> Report:
    scores = evaluation.scores
    averages, leads = means(scores, methods), differences(scores, methods)
    overview = scores.group_by("method", maintain_order=True).agg(
        pl.col("f1").count().alias("readers"), pl.exclude("reader").mean(), at_zero=(pl.col("f1") == 0).mean()
    )
    if unscored := scores.filter(pl.col("f1").is_null())["reader"].unique().sort().to_list():
        warnings = [
            *warnings,
            f"{count(len(unscored), 'reader')} had no relevant target, and no score: {listing(unscored)}.",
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
    )


def _summary(averages: pl.DataFrame, leads: pl.DataFrame) -> list[str]:
    scored = averages.filter(measure="f1").drop_nulls("mean")
    if scored.is_empty():
        return ["No reader had a relevant target, so the methods cannot be compared."]
    best = scored.sort("mean", descending=True, maintain_order=True).row(0, named=True)
    sentences = [
        f"Over {count(best['readers'], 'reader')}, {best['method']} had the highest mean F1: "
        f"{best['mean']:.2f} (95% interval {best['low']:.2f} to {best['high']:.2f})."
    ]
    if unsure := leads.filter(measure="f1", verdict="cannot tell")["against"].to_list():
        sentences.append(f"On these readers, the default's F1 cannot be told from that of {listing(unsure)}.")
    return sentences


def _findings(leads: pl.DataFrame) -> list[Finding]:
    """The narrowest leads come first: they are against the strongest rivals."""
    return [
        Finding(
            f"default-{row['verdict']}",
            f"The default filter's mean F1 was {row['verdict']} than that of {row['against']} "
            f"({row['mean']:+.3f}, 95% interval {row['low']:+.3f} to {row['high']:+.3f}).",
        )
        for row in leads.filter(pl.col("verdict") != "cannot tell", measure="f1")
        .sort("mean")
        .iter_rows(named=True)
    ]


def _panels(averages: pl.DataFrame) -> list[charts.Chart]:
    return [
        charts.intervals(rows, "method", "mean", title=title, reference=chance, domain=(0, 1))
        for name, title, chance in (("f1", "F1", ()), ("auc", "AUC", (0.5,)))
        if (rows := averages.filter(measure=name).drop_nulls("mean")).height
    ]
