"""Learn which posts reach the top, keeping only the features that help on later days."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from skewscope.errors import InputError
from skewscope.feed._explain.candidates import AGE, Candidates
from skewscope.model import influence
from skewscope.stats.arrays import Floats
from skewscope.stats.intervals import mean_interval
from skewscope.stats.verdicts import CANNOT_TELL
from skewscope.text import count, where

LEAST_GAIN = 0.02  # of the loss, for a feature to be kept
LEAST_LOSS = 0.02  # a model this good has nothing left to explain, so gains are not measured against less
AS_GOOD = 0.8  # a simpler feature is preferred if it gains this much of what the best one does
_CATEGORIES = {"type", "label", "source", "leaning"}
FEWEST_DAYS, FEWEST_HELD_OUT = 6, 3  # to learn on two, choose features on one and check on three
EXPLAINED_ROWS = 600  # enough for an influence to within about a point
CLEAR_GAIN = 0.1  # of the loss, on the worst held-out day
DRIVES, BASELINE = "drives", "baseline"


@dataclass(frozen=True, slots=True)
class Model:
    columns: list[str]
    trees: HistGradientBoostingClassifier

    @classmethod
    def fit(cls, rows: pl.DataFrame, features: Sequence[str]) -> "Model":
        columns = [*AGE, *features]
        trees = HistGradientBoostingClassifier(
            learning_rate=0.3,
            max_iter=30,
            max_leaf_nodes=12,
            min_samples_leaf=100,
            l2_regularization=5,
            categorical_features=[name in _CATEGORIES for name in columns],
            early_stopping=False,
            random_state=0,
        )
        return cls(columns, trees.fit(rows[columns].to_numpy(), rows["shown"].to_numpy()))

    def __call__(self, rows: pl.DataFrame) -> Floats:
        """Each post's chance to reach the top."""
        return self.trees.predict_proba(rows[self.columns].to_numpy())[:, 1]

    def losses(self, rows: pl.DataFrame) -> Floats:
        chance = np.clip(self(rows), 1e-4, 1 - 1e-4)
        return -np.log(np.where(rows["shown"].to_numpy(), chance, 1 - chance))


def _select_features(train: pl.DataFrame, check: pl.DataFrame, features: Sequence[str]) -> list[str]:
    """Add features one at a time while they help on `check`, then drop any that the later ones made needless."""
    losses: dict[frozenset[str], float] = {}

    def loss(chosen: set[str]) -> float:
        if (known := frozenset(chosen)) not in losses:
            losses[known] = float(Model.fit(train, sorted(chosen)).losses(check).mean())
        return losses[known]

    def gain(without: set[str], name: str) -> float:
        return (loss(without) - loss(without | {name})) / max(loss(without), LEAST_LOSS)

    chosen: set[str] = set()
    while gains := {name: gain(chosen, name) for name in features if name not in chosen}:
        if max(gains.values()) < LEAST_GAIN:
            break
        chosen.add(next(name for name in gains if gains[name] >= AS_GOOD * max(gains.values())))
    for name in reversed(features):
        if name in chosen and gain(chosen - {name}, name) < LEAST_GAIN:
            chosen.remove(name)
    return [name for name in features if name in chosen]


def _confirm_features(earlier: pl.DataFrame, later: pl.DataFrame, chosen: Sequence[str]) -> list[str]:
    """Of several features, those that still add something of their own on the held-out days."""
    if len(chosen) < 2:
        return list(chosen)

    def loss(features: Sequence[str]) -> float:
        return float(Model.fit(earlier, features).losses(later).mean())

    whole, by_age = loss(chosen), loss([])
    added = {name: loss([other for other in chosen if other != name]) - whole for name in chosen}
    return [
        name for name in chosen if added[name] >= LEAST_GAIN * by_age or added[name] == max(added.values())
    ]


def find_drivers(candidates: Candidates, k: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tables `influence` and `validation`."""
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
        chosen = _select_features(train, check, candidates.features)
        chosen = _confirm_features(earlier, later, chosen)
        by_age = Model.fit(earlier, [])
        full = Model.fit(earlier, chosen) if chosen else by_age
        validation = validate(by_age, full, later)
        gain, low, worst = validation.select("gain", "low", "worst_day").row(0)
        # Three days give a wide interval even to a model that wins each of them by far.
        if not (gain >= LEAST_GAIN and (low > 0 or worst >= CLEAR_GAIN)):
            chosen, full = [], by_age
        table = _influence(full, later, chosen, candidates.features, seed)
    return table, validation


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
