"""The sentences of `feed whatif`."""

from collections.abc import Iterator

import polars as pl

from skewscope.feed._whatif.charts import fit_scatters, occupancy_bars
from skewscope.feed._whatif.prediction import NAMES
from skewscope.report import Figure, Report
from skewscope.text import count, listing, percent, where

POOR_FIT = 0.8  # a rule with a lower correlation leaves over a third of the variance unexplained
CAPTIONS = {
    "fit": (
        "How well each rule reproduces the measured feed: correlation and root mean square error of "
        "occupancy."
    ),
    "whatif": (
        "The prediction at `new_k`, beside the rule's value for the feed as it is and the measurement at `k`."
    ),
}


def build_report(
    table: pl.DataFrame,
    fit: pl.DataFrame,
    factors: dict[str, float],
    unfiltered: bool,
    listed: bool,
    alpha: float,
    reposts: str,
) -> Report:
    k, new_k = table.select("k", "new_k").sort("k").row(-1)
    changes = [
        f"{name} were dropped" if not factor else f"{name} posted {factor:g} times as much"
        for name, factor in factors.items()
    ]
    changes += ["nothing were filtered out"] * unfiltered + [f"the feed held {new_k} posts"] * (new_k != k)
    means = (
        table.filter(k=k)
        .group_by("rule", "source", maintain_order=True)
        .agg((pl.selectors.ends_with("occupancy", "visibility").sum() / table["viewer"].n_unique()).round(12))
    )
    rules = fit.filter(k=k).sort("fit_error", maintain_order=True)
    warnings = [
        f"No rule fits this feed well (best r = {best:.2f}), so the predictions describe the rules, not the "
        "platform."
        for best in rules["fit_r"].drop_nulls().top_k(1)
        if best < POOR_FIT
    ]
    if unfiltered and not listed:
        warnings.append("With no --posts, the unfiltered feed holds only posts that some viewer saw.")
    return Report(
        f"What if {listing(changes)}?" if changes else "What would another rule have shown?",
        {"fit": fit, "whatif": table},
        summary=list(_summary(means, rules, list(factors), k, new_k, bool(changes))),
        warnings=warnings,
        figures=[
            Figure(
                "Occupancy under each rule",
                f"Bars are the predicted posts in {where(new_k)}, and dots those measured in {where(k)}: "
                "means over the viewers.",
                lambda: occupancy_bars(means, list(factors)),
            ),
            Figure(
                "Each rule against measurement",
                f"Each point is a source and a viewer, at K = {k}.",
                lambda: fit_scatters(table.filter(k=k)),
            ),
        ],
        method=[
            "A source's rate λ is its distinct posts in the top K per snapshot, and a repost counts for "
            f"its {reposts}. FIFO: N = Kλ/Σλ and π = 1 "
            "− (1 − λ/Σλ)^K. Time to live: N = λT and π = 1 − exp(−λT), with T fitted to the measured "
            f"total and scaled with K. α-fair (α = {alpha:g}): each slot goes to a source with a chance in "
            "proportion to λ^(1/α); under equal shares, to every source with λ above 0 alike. Removing the "
            "filter gives the sources their shares of all posts, at the same total rate.",
            "These are predictions of simple models that ignore the time of day. Their error is in the "
            "fit, so they have no intervals.",
        ],
        captions={name: f"{text} A repost is its {reposts}'s." for name, text in CAPTIONS.items()},
    )


def _summary(
    means: pl.DataFrame, rules: pl.DataFrame, named: list[str], k: int, new_k: int, changed: bool
) -> Iterator[str]:
    for rule, r in rules.select("rule", "fit_r").iter_rows():
        moved = (pl.col("occupancy") - pl.col("fitted_occupancy" if changed else "measured_occupancy")).abs()
        row = (
            means.filter(rule=rule)
            .sort(pl.col("occupancy") == 0, ~pl.col("source").is_in(named), -moved, "source")
            .row(0, named=True)
        )
        yield (
            f"Under {NAMES[rule]} ({'no fit can be told' if r is None else f'fit r = {r:.3f}'}), "
            f"{row['source']} would hold {row['occupancy']:.2f} of the {count(new_k, 'slot')} and be seen in "
            f"{percent(row['visibility'])} of snapshots; measured in {where(k)}: "
            f"{row['measured_occupancy']:.2f} and {percent(row['measured_visibility'])}."
        )
