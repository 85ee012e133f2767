"""Learn which posts reach the top, keeping only the features that help on later days."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier

from skewscope.feed._explain.candidates import AGE
from skewscope.stats.arrays import Floats

LEAST_GAIN = 0.02  # of the loss, for a feature to be kept
LEAST_LOSS = 0.02  # a model this good has nothing left to explain, so gains are not measured against less
AS_GOOD = 0.8  # a simpler feature is preferred if it gains this much of what the best one does
_CATEGORIES = {"type", "label", "source", "leaning"}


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


def select_features(train: pl.DataFrame, check: pl.DataFrame, features: Sequence[str]) -> list[str]:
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


def confirm_features(earlier: pl.DataFrame, later: pl.DataFrame, chosen: Sequence[str]) -> list[str]:
    """Of several features, those that still add something of their own on the held-out days."""
    if len(chosen) < 2:
        return list(chosen)

    def loss(features: Sequence[str]) -> float:
        return float(Model.fit(earlier, features).losses(later).mean())

    whole, by_age = loss(chosen), loss([])
    own = {name: loss([other for other in chosen if other != name]) - whole for name in chosen}
    return [name for name in chosen if own[name] >= LEAST_GAIN * by_age or own[name] == max(own.values())]
