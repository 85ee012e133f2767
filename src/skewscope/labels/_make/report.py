"""The sentences of `labels make`."""

import polars as pl

from skewscope.labels._make.labelling import Labelling
from skewscope.labels._make.rules import NO_MATCH
from skewscope.report import Figure, Report, charts
from skewscope.text import count, listing, percent

MOST_BARS = 20


def build_report(made: Labelling) -> Report:
    table, name = made.table, made.table.columns[1]
    cells = table[name].drop_nulls().alias("label").value_counts(name="posts")
    counts = (
        cells.with_columns(pl.col("label").str.split("|"))
        .explode("label")
        .group_by("label")
        .agg(pl.sum("posts"))
    )
    counts = counts.sort(-pl.col("posts").cast(pl.Int64), "label").with_columns(
        share=pl.col("posts") / table[name].count()
    )
    shares = listing(f"{label} {percent(share)}" for label, _, share in counts.iter_rows())
    example = next((label for label in counts["label"] if label not in (NO_MATCH, "no")), "VALUE")
    summary = [
        f"{count(table[name].count(), 'post')} are model-labelled, by {made.labeller}: {shares or 'none'}."
    ]
    if made.asked is not None:
        summary.append(
            f"The model was given {count(made.asked, 'text')} in this run. No text is labelled twice."
        )
    summary.append(
        f"The labels are in {made.kept_in.name}. "
        if made.kept_in
        else "They are not saved. To keep them for --posts, add --save labels.csv. "
    )
    summary[-1] += f'To learn how often they err, run `labels sample --of "{name}={example}"`.'
    warnings = []
    if unread := table[name].null_count():
        warnings.append(f"{count(unread, 'post')} had no text or got no answer, and so have no label.")
    if unused := [label for label in made.expected if label not in counts["label"]]:
        warnings.append(f"No post got the label {listing(unused)}.")
    bars = Figure(
        "Posts with each label",
        "Each distinct post counts once, however often it was shown.",
        lambda: [
            charts.bars(
                counts.head(MOST_BARS), "label", "share", axis="share of the labelled posts", form="%"
            )
        ],
    )
    report = made.completed(
        Report(
            "What are these posts about?",
            {"counts": counts, "labels": table},
            summary=summary,
            warnings=warnings,
            figures=[bars],
            method=[
                f"Each distinct post was model-labelled once, by {made.labeller}. No person has checked the labels."
            ],
            captions={
                "counts": "A post with several labels counts for each.",
                "labels": "The table that --posts takes.",
            },
        )
    )
    report.provenance["labeller"] = made.labeller
    report.provenance["inputs"]["rules"] = made.digests
    return report
