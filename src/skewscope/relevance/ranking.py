"""Turn a filter's chances into what its reader sees: pages with the relevant posts first, labels in balance."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl
from scipy.special import logit

from skewscope.model import calibrate
from skewscope.relevance.community import Community
from skewscope.relevance.default import Filter
from skewscope.stats.arrays import Floats, Ints
from skewscope.study.reader import LEARNED, Reader

PAGE = 50  # posts, relevant or not
STRICTEST = 0.02  # the share of posts kept at full strictness
FEWEST = 0.15  # and at the usual one: people read many posts for each that they react to
_CERTAIN = 30.0  # log-odds

MARGIN = 0.02
NO_LABEL = "no label"


@dataclass(frozen=True, slots=True)
class Ranking:
    """`posts` run from the newest page to the oldest, and within a page from the most relevant down.

    Beside the study's columns they have `page`, `age` (0 for the newest), `row` (in the community),
    `chance`, `lead` (log-odds above the threshold, with the `offset` of balancing), `rating` and `kept`.
    """

    posts: pl.DataFrame
    reader: Reader
    learned: Filter
    community: Community
    recent: pl.DataFrame  # the newest posts, scored alike: they set the cut-off

    @property
    def cutoff(self) -> int:
        """How many of the recent posts the filter keeps."""
        return int((self.recent["lead"] >= 0).sum())

    def questions(self, limit: int, skipped: Collection[str] = ()) -> pl.DataFrame:
        """The unrated posts with text whose ratings would teach the filter most."""
        unrated = self.posts.filter(
            pl.col("rating").is_null(),
            pl.col("source") != self.reader.account,
            pl.col("text").str.strip_chars() != "",
            ~pl.col("post").is_in(list(skipped)),
        )
        worth = self.learned.worth_asking(unrated["row"].to_numpy())
        return unrated[np.argsort(-worth, kind="stable")[:limit]]


def rank(
    community: Community,
    learned: Filter,
    rows: Ints,
    ratings: Mapping[str, bool],
    labels: Mapping[str, str],
    reader: Reader,
) -> Ranking:
    """Rank `rows`, given newest first. A rating settles whether its post is kept."""

    def scored(rows: Ints) -> pl.DataFrame:
        chance = learned.chance(rows)
        return community.posts[rows].with_columns(
            label=pl.col("source").replace_strict(labels, default=None, return_dtype=pl.String),
            row=rows,
            chance=chance,
            lead=_log_odds(chance) - _log_odds(threshold) + 1e-6,  # a post on the threshold is above it
            rating=pl.col("post").replace_strict(ratings, default=None, return_dtype=pl.Boolean),
        )

    usual = np.flatnonzero(community.unbroken)
    threshold = strict_threshold(learned.chance(usual), learned.threshold, reader.strictness)
    label, offsets, recent = pl.col("label").fill_null(NO_LABEL), {}, scored(usual)
    if reader.balanced and reader.strictness:
        settled = pl.col("rating").replace_strict({True: _CERTAIN, False: -_CERTAIN}, default=pl.col("lead"))
        offsets = label_offsets(*map(tuple, recent.select(label, settled)))
    offset = label.replace_strict(offsets, default=0.0, return_dtype=pl.Float64)
    balanced, age = {"offset": offset, "lead": pl.col("lead") + offset}, pl.int_range(pl.len())
    posts = (
        scored(rows)
        .with_columns(**balanced)
        .with_columns(age=age, page=age // PAGE, kept=pl.col("rating").fill_null(pl.col("lead") >= 0))
        .sort("page", "kept", "lead", "age", descending=[False, True, True, False])
    )
    return Ranking(posts, reader, learned, community, recent.with_columns(**balanced))


def strict_threshold(chance: Floats, learned: float, strictness: int) -> float:
    """From keeping everything at 0, through the learned threshold, to keeping the very best at 100."""
    usual = max((chance >= learned).mean(), FEWEST)
    share = np.interp(strictness, [0, LEARNED, 100], [1, usual, STRICTEST])
    return float(np.sort(chance)[-max(round(share * len(chance)), 1)]) if strictness else 0


def _log_odds(chance: Floats | float) -> Floats:
    return np.clip(logit(chance), -_CERTAIN, _CERTAIN)


@lru_cache(4)
def label_offsets(label: tuple[str, ...], lead: tuple[float, ...]) -> dict[str, float]:
    """What to add to the log-odds of each label's posts, given each post's `lead` over the threshold."""
    wanted = sum(value >= 0 for value in lead)
    if len(set(label)) < 2 or wanted in (0, len(lead)):
        return {}
    posts = pl.DataFrame({"group": label, "score": lead}).with_row_index("instance")
    kept = posts.with_columns(output=pl.lit("kept"))
    folded = posts.with_columns(score=0.0, output=pl.lit("folded"))
    # Only "kept" is among the training labels, so only its shares are held. They move by whole posts.
    margin = max(MARGIN, 1 / wanted)
    report = calibrate(
        kept.select("output", "group"), kept.vstack(folded), margin=margin, log_odds=True, keep=1
    )
    chosen = report.tables["predictions"].group_by("group").agg(n=(pl.col("output") == "kept").sum())

    # The least shift that keeps as many of a label's best posts as the calibration does.
    score, place = pl.col("score"), pl.col("score").rank("ordinal", descending=True)
    lowest_kept, best_folded = (
        score.filter(place <= pl.col("n")).min(),
        score.filter(place > pl.col("n")).max(),
    )
    shift = (
        pl.when(lowest_kept < 0)
        .then(-lowest_kept)
        .when(best_folded >= 0)
        .then(-best_folded - 1e-9)
        .otherwise(0)
    )
    return dict(posts.join(chosen, on="group").group_by("group").agg(shift).rows())
