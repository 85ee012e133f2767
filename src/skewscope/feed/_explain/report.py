"""The sentences of `feed explain`."""

from collections.abc import Iterator

import polars as pl

from skewscope.feed._explain.candidates import Candidates
from skewscope.feed._explain.learning import DRIVES
from skewscope.feed._load import Feed
from skewscope.report import Figure, Finding, Report, charts
from skewscope.text import interval, listing, percent, points, where

MEANINGS = {
    "type": "A post's type",
    "label": "The label of a post's source",
    "source": "A post's source",
    "engagement": "A post's engagement so far",
    "leaning": "The viewer's leaning, together with the source,",
}


def build_report(
    table: pl.DataFrame, validation: pl.DataFrame, candidates: Candidates, feed: Feed, k: int, reposts: str
) -> Report:
    drivers, check = table.filter(verdict=DRIVES), validation.row(0, named=True)
    if drivers.height:
        outcome = (
            f"On the last {check['days']} days, which it had not seen, the model's error is "
            f"{percent(check['gain'])} below that of age alone "
            f"({interval(percent(check['low']), percent(check['high']))})."
        )
    else:
        outcome = (
            f"On the last {check['days']} days, no model did surely better than age alone, so there is no "
            "explanation beyond age."
        )
    return Report(
        "What drives this ranking?",
        {"influence": table, "validation": validation},
        [
            Finding(
                "ranking_driver",
                f"{MEANINGS[row['feature']]} moves the modelled chance that a recent post reaches "
                f"{where(k)} by {points(row['influence'])[1:]} points on average "
                f"({interval(*(f'{row[end] * 100:.1f}' for end in ('low', 'high')))}).",
            )
            for row in drivers.iter_rows(named=True)
        ],
        [
            outcome,
            "Tried besides age: "
            f"{listing(candidates.features) or 'nothing, because nothing else is known of the posts'}.",
        ],
        list(_warnings(candidates, feed, drivers["feature"].to_list())),
        [
            Figure(
                "Influence of each feature",
                f"Its share of how far the model's chance of reaching {where(k)} moves from post to post.",
                lambda: [charts.bars(table, "feature", "influence", low="low", high="high", form="%")],
            )
        ],
        [
            f"Each snapshot's candidates are the {candidates.window} newest posts of the followed sources. "
            f"Boosted trees learn which of them reach {where(k)}. Age is both hours and the number of newer "
            "posts. Engagement is the latest count taken no later than the snapshot, ranked among posts of "
            "the same age.",
            "Features are chosen on the earlier days, and the model is checked against age alone on the "
            "later ones, by log loss with the day as the unit. Influence is the Shapley value of `model "
            "influence`; its interval holds for this model, not for the choice of model.",
        ],
        {
            "influence": (
                "Drivers first, then age. A feature that did not help on later days is not in the model, "
                f"and has 0. A repost is its {reposts}'s."
            ),
            "validation": "Log loss on the held-out days, and the model's gain over age alone.",
        },
    )


def _warnings(candidates: Candidates, feed: Feed, drivers: list[str]) -> Iterator[str]:
    yield (
        "This explains a model of the platform, not the platform. A feature may stand in for one that was "
        "not recorded."
    )
    yield from candidates.warnings
    if not feed.posts.listed:
        yield (
            "With no --posts, only posts that some viewer saw are candidates, so what hides a post from "
            "everyone is missed."
        )
    labels = [viewer.label for viewer in feed.viewers]
    if "leaning" in drivers and len(set(labels)) == len(labels):
        yield (
            "Each leaning has one viewer, so it cannot be told from anything else that sets that account "
            "apart."
        )
