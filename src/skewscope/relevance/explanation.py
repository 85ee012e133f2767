"""Why a post ranks where it does: the Shapley influence of each signal on the filter's chance."""

from dataclasses import dataclass

import polars as pl
from scipy.special import expit

from skewscope.model import influence
from skewscope.relevance.default import PRIOR
from skewscope.relevance.ranking import Ranking
from skewscope.stats.arrays import Floats

SHOWN = 5
SMALLEST = 0.0005

# What each signal says when it is above its usual value, and when it is below.
WORDING = {
    "crowd": ("More people than usual reacted", "Fewer people than usual reacted"),
    "commenters": ("More people than usual commented", "Fewer people than usual commented"),
    "replies": ("Its author joined the discussion", "Its author added little to the discussion"),
    "ignored": ("Nobody else has reacted", "Somebody has reacted"),
    "manner": ("People reacted in the way that you do", "People reacted in another way than you do"),
    "author": ("You often choose posts by {source}", "You seldom choose posts by {source}"),
    "familiarity": ("You have chosen {source} before", "You have little history with {source}"),
    "company": ("People who share your taste reacted", "Those who reacted do not share your taste"),
    "site": ("You often choose links to this site", "You seldom choose links to this site"),
    "topic": ("It reads like posts that you chose", "It reads like posts that you passed over"),
    "own_words": ("It uses words that you write", "It uses few words that you write"),
    "mention": ("It mentions you", "It does not mention you"),
    "question": ("It asks a question", "It asks no question"),
    "link": ("It has a link", "It has no link"),
    "media": ("It has a picture or a video", "It has no picture or video"),
    "competition": ("It came at a busy time", "It came at a quiet time"),
}
# These are 0 where nothing is known, and 0 can lie on either side of the usual value.
NO_EVIDENCE = {
    "manner": "The way that people reacted says little",
    "author": "Your past choices say little about {source}",
    "company": "Who reacted says little about your taste",
    "site": "It links to no site that you clearly favour or avoid",
    "topic": "Its words say little about your taste",
    "own_words": "It uses few words that you write",
}


@dataclass(frozen=True, slots=True)
class Reason:
    text: str
    influence: float  # on the chance of relevance


def explain(ranking: Ranking, seed: int) -> list[Reason]:
    """The strongest reasons for the first post of `ranking`, against the reader's newest posts."""
    if len(ranking.usual) < 2:
        return []
    post, weights = ranking.posts.row(0, named=True), ranking.learned.posterior.mean

    def signals(features: Floats) -> pl.DataFrame:
        return pl.DataFrame(features[:, :-1], schema=list(PRIOR), orient="row")

    def chance(rows: pl.DataFrame) -> Floats:
        return expit(rows.select(*PRIOR).to_numpy() @ weights[:-1] + weights[-1])

    usual = signals(ranking.learned.signals(ranking.usual))
    own = signals(ranking.learned.signals(ranking.posts["row"].to_numpy()[:1]))
    table = influence(chance, usual, rows=own, seed=seed).tables["influence"]
    strongest = table.filter(pl.col("influence").abs() >= SMALLEST).sort(
        -pl.col("influence").abs(), "feature"
    )
    centre = dict(zip(PRIOR, ranking.learned.centre, strict=True))

    def wording(name: str) -> str:
        value = own[name].item()
        below, evidence = value < usual[name].mean(), value + centre[name]
        if name in NO_EVIDENCE and (-evidence if below else evidence) < 1e-9:
            return NO_EVIDENCE[name]
        return WORDING[name][below]

    return [
        Reason(wording(name).format(source=post["source"]), size)
        for name, size in strongest.select("feature", "influence").head(SHOWN).iter_rows()
    ]
