"""Turn a filter's chances into what its reader sees: pages with the relevant posts first."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.relevance.community import Community
from skewscope.relevance.default import Filter
from skewscope.stats.arrays import Floats, Ints
from skewscope.study.reader import LEARNED, Reader

PAGE = 50  # posts, relevant or not
STRICTEST = 0.02  # the share of posts kept at full strictness


@dataclass(frozen=True, slots=True)
class Ranking:
    """`posts` run from the newest page to the oldest, and within a page from the most relevant down.

    Beside the study's columns they have `page`, `age` (0 for the newest), `row` (in the community),
    `chance`, `score` (what they are ordered by), `rating` and `kept`.
    """

    posts: pl.DataFrame
    reader: Reader
    learned: Filter
    usual: Ints  # the rows of the newest posts, which a post is compared with

    def questions(self, limit: int) -> pl.DataFrame:
        """The unrated posts whose ratings would teach the filter most."""
        unrated = self.posts.filter(pl.col("rating").is_null(), pl.col("source") != self.reader.account)
        worth = self.learned.belief.information(self.learned.signals(unrated["row"].to_numpy()))
        return unrated[np.argsort(-worth, kind="stable")[:limit]]


def rank(
    community: Community, learned: Filter, rows: Ints, ratings: Mapping[str, bool], reader: Reader
) -> Ranking:
    """Rank `rows`, given newest first. A rating settles whether its post is kept."""
    usual = np.flatnonzero(community.unbroken)
    threshold = strict_threshold(learned.chance(usual), learned.threshold, reader.strictness)
    chance = learned.chance(rows)
    posts = community.posts[rows].with_columns(
        row=rows,
        age=pl.int_range(pl.len()),
        chance=chance,
        score=chance,
        rating=pl.col("post").replace_strict(ratings, default=None, return_dtype=pl.Boolean),
    )
    posts = posts.with_columns(
        page=pl.col("age") // PAGE, kept=pl.col("rating").fill_null(pl.col("score") >= threshold)
    )
    order = posts.sort("page", "kept", "score", "age", descending=[False, True, True, False])
    return Ranking(order, reader, learned, usual)


def strict_threshold(chance: Floats, learned: float, strictness: int) -> float:
    """From keeping everything at 0, through the learned threshold, to keeping the very best at 100."""
    if strictness in (0, LEARNED):
        return learned if strictness else 0
    usual = (chance >= learned).mean()
    share = np.interp(strictness, [0, LEARNED, 100], [1, usual, min(STRICTEST, usual)])
    return float(np.quantile(chance, 1 - share, method="lower"))
