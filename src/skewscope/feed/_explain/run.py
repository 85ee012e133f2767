"""Run `feed explain`."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from skewscope.errors import InputError
from skewscope.feed._explain.candidates import AGE, Candidates, gather_candidates
from skewscope.feed._explain.learning import LEAST_GAIN, Model, confirm_features, select_features
from skewscope.feed._load.loading import Feed
from skewscope.model import influence
from skewscope.report import Figure, Finding, Report, charts
from skewscope.stats.intervals import mean_interval
from skewscope.stats.verdicts import CANNOT_TELL
from skewscope.text import count, listing, percent, points, where

FEWEST_DAYS, FEWEST_HELD_OUT, EXPLAINED_ROWS = 6, 3, 600
CLEAR_GAIN = 0.1
DRIVES, BASELINE = "drives", "baseline"
MEANINGS = {
    "type": "A post's type",
    "label": "The label of a post's source",
    "source": "A post's source",
    "engagement": "A post's engagement so far",
    "leaning": "The viewer's leaning, together with the source,",
}


def explain_feed(feed: Feed, k: int, reposts: str, seed: int) -> Report:
    candidates = gather_candidates(feed, k, reposts, seed)
    rows, dates = candidates.rows, candidates.rows["date"].unique().sort()
    if len(dates) < FEWEST_DAYS:
        raise InputError(
            f"The feed spans {count(len(dates), 'day')}. It takes {FEWEST_DAYS} to learn on some and check "
            "on later ones."
        )
    held_out = len(dates) - max(FEWEST_HELD_OUT, round(0.3 * len(dates)))
    earlier, later = (
        rows.filter(side) for side in (pl.col("date") < dates[held_out], pl.col("date") >= dates[held_out])
    )
    train, check = (
        earlier.filter(side)
        for side in (pl.col("date") < dates[held_out * 2 // 3], pl.col("date") >= dates[held_out * 2 // 3])
    )
    if train["shown"].n_unique() < 2:
        raise InputError(
            f"On the first days, every available post reached {where(k)} or none did. Give a smaller --top, "
            "or --posts."
        )
    # Threads cost more than they gain on tables this small, and their number must not change a result.
    with threadpool_limits(1):
        chosen = select_features(train, check, candidates.features)
        chosen = confirm_features(earlier, later, chosen)
        by_age = Model.fit(earlier, [])
        full = Model.fit(earlier, chosen) if chosen else by_age
        validation = validate(by_age, full, later)
        gain, low, worst = validation.select("gain", "low", "worst_day").row(0)
        # Three days give a wide interval even to a model that wins each of them by far.
        if not (gain >= LEAST_GAIN and (low > 0 or worst >= CLEAR_GAIN)):
            chosen, full = [], by_age
        table = _influence(full, later, chosen, candidates.features, seed)
    return feed.completed(_report(table, validation, candidates, feed, k, reposts))


def validate(by_age: Model, full: Model, later: pl.DataFrame) -> pl.DataFrame:
    day = np.unique(later["date"].to_numpy(), return_inverse=True)[1]
    age_loss, full_loss = (
        np.bincount(day, model.losses(later)) / np.bincount(day) for model in (by_age, full)
    )
    ratios = np.log(full_loss / age_loss)
    bounds = mean_interval(ratios)
    gains = 1 - np.exp([bounds.estimate, bounds.high, bounds.low, ratios.max()])
    row = {"days": len(age_loss), "age_loss": age_loss.mean(), "model_loss": full_loss.mean()}
    return pl.DataFrame([row | dict(zip(("gain", "low", "high", "worst_day"), gains, strict=True))])


def _influence(
    model: Model, later: pl.DataFrame, chosen: list[str], features: list[str], seed: int
) -> pl.DataFrame:
    """Drivers first, then age, which drives every feed, then what the model does not use."""
    sample = later[np.sort(np.random.default_rng(seed).permutation(later.height)[:EXPLAINED_ROWS])]
    table = influence(model, sample[model.columns], tie={"age": list(AGE)}, seed=seed).tables["influence"]
    table = table.with_columns(
        verdict=pl.when(pl.col("feature") == "age").then(pl.lit(BASELINE)).otherwise(pl.lit(DRIVES))
    )
    unused = pl.DataFrame(
        {"feature": [name for name in features if name not in chosen]}, schema={"feature": pl.String}
    )
    unused = unused.with_columns(influence=0.0, low=0.0, high=0.0, verdict=pl.lit(CANNOT_TELL))
    return pl.concat(
        [table.sort(pl.col("verdict") != DRIVES, -pl.col("influence")), unused], how="diagonal_relaxed"
    )


def _report(
    table: pl.DataFrame, validation: pl.DataFrame, candidates: Candidates, feed: Feed, k: int, reposts: str
) -> Report:
    drivers, check = table.filter(verdict=DRIVES), validation.row(0, named=True)
    if drivers.height:
        outcome = (
            f"On the last {check['days']} days, which it had not seen, the model's error is "
            f"{percent(check['gain'])} below that of age alone (95% interval {percent(check['low'])} to "
            f"{percent(check['high'])})."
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
                f"{where(k)} by {points(row['influence'])[1:]} points on average (95% interval "
                f"{row['low'] * 100:.1f} to {row['high'] * 100:.1f}).",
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
    if not feed.catalogue.listed:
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
