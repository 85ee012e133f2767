"""Why a post was kept or folded: its rank against the cut-off, and what sets it apart from the other side.

The filter is linear in log-odds, so a signal's Shapley value there is its weight times its distance from the
mean of the posts that it is compared with.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from skewscope.relevance.community import COMMENT, NOBODY
from skewscope.relevance.default import PRIOR
from skewscope.relevance.ranking import Ranking
from skewscope.stats.arrays import Bools, Ints
from skewscope.text import count

SHOWN = 5
# Signals that rest on one fact are one reason.
_TOGETHER = {"ignored": "crowd", "familiarity": "author"}
# For a signal above that of the other side, below it, and at 0, where nothing is known.
_COMPARED = {
    "manner": (
        "People reacted more in the way that you do",
        "People reacted less in the way that you do",
        "The way that people reacted says little",
    ),
    "company": (
        "Those who reacted are closer to your taste",
        "Those who reacted are further from your taste",
        "Who reacted says little about your taste",
    ),
    "topic": (
        "It reads more like the posts that you chose",
        "It reads less like the posts that you chose",
        "Its words say little about your taste",
    ),
    "own_words": (
        "It uses more of the words that you write",
        "It uses fewer of the words that you write",
        "It shares no telling word with your own posts",
    ),
    "competition": ("It came at a busier time", "It came at a quieter time", "It came at no busy time"),
}
_PRESENT = {
    "mention": ("It mentions you", "It does not mention you"),
    "question": ("It asks a question", "It asks no question"),
    "link": ("It has a link", "It has no link"),
    "media": ("It has a picture or a video", "It has no picture or video"),
}


@dataclass(frozen=True, slots=True)
class Reason:
    text: str
    places: int  # how much lower the post would rank if it were like the other side in this


@dataclass(frozen=True, slots=True)
class Explanation:
    rank: int  # among the newest posts, 1 being the most relevant
    reasons: list[Reason]


def explain(ranking: Ranking) -> Explanation:
    """For the first post of `ranking`. One above the cut-off is compared with those below it, and the reverse."""
    post = ranking.posts.row(0, named=True)
    others = ranking.recent.filter(pl.col("row") != post["row"])
    leads = others["lead"].to_numpy()

    def rank(lead: float) -> int:
        return 1 + int((leads > lead).sum())

    opposite = others.filter((pl.col("lead") >= 0) != (post["lead"] >= 0))
    rows = (opposite if opposite.height else others)["row"].to_numpy()
    if not len(rows):
        return Explanation(1, [])
    learned = ranking.learned
    signals = learned.signals(np.array([post["row"]]))[0, :-1]
    distances = signals - learned.signals(rows)[:, :-1].mean(axis=0)
    effects: dict[str, float] = {}
    for name, effect in zip(PRIOR, distances * learned.posterior.mean[:-1], strict=True):
        effects[_TOGETHER.get(name, name)] = effects.get(_TOGETHER.get(name, name), 0) + effect
    values = dict(zip(PRIOR, zip(signals + learned.centre, distances, strict=True), strict=True))
    facts = _facts(ranking, post, rows)
    reasons = [
        Reason(facts.get(name) or _wording(name, *values[name]), places)
        for name in sorted(effects, key=lambda name: -abs(effects[name]))
        if (places := rank(post["lead"] - effects[name]) - rank(post["lead"]))
    ]
    return Explanation(
        rank(post["lead"]),
        sorted(reasons[:SHOWN], key=lambda reason: reason.places, reverse=post["lead"] >= 0),
    )


def _wording(name: str, value: float, distance: float) -> str:
    if name in _PRESENT:
        return _PRESENT[name][int(value < 0.5)]
    return _COMPARED[name][2 if abs(value) < 1e-9 else int(distance < 0)]


def _facts(ranking: Ranking, post: dict[str, Any], opposite: Ints) -> dict[str, str]:
    """The counts behind the signals that have any."""
    community, row = ranking.community, post["row"]
    me, done = community.people.get(ranking.reader.account, NOBODY), community.interactions
    by_author = done.actor == community.author[done.post]
    audience = done.take(~by_author & (done.actor != me))
    comments = audience.take(audience.kind == COMMENT)
    reacted = np.bincount(audience.distinct().post, minlength=len(community)) + community.strangers.sum(
        axis=1
    )
    commented = (
        np.bincount(comments.distinct().post, minlength=len(community)) + community.strangers[:, COMMENT]
    )
    replies = np.bincount(done.post[by_author & (done.actor != me)], minlength=len(community))

    chosen = np.isin(np.arange(len(community)), done.post[done.actor == me])
    ratings = ranking.recent.drop_nulls("rating")
    chosen[ratings["row"].to_numpy()] = ratings["rating"].to_numpy()
    offered = community.unbroken & (community.author != me) & (np.arange(len(community)) != row)

    def choices(alike: Bools, what: str) -> str:
        if not (total := (alike & offered).sum()):
            return f"There is no other recent post {what}"
        return (
            f"You chose {(alike & offered & chosen).sum():,} of {count(total, 'other recent post')} {what}, and "
            f"{(offered & chosen).sum():,} of all {offered.sum():,}"
        )

    def against(numbers: Ints, fact: str) -> str:
        return f"{fact}, against {numbers[opposite].mean():.1f} on average"

    own_post, site = community.author[row] == me, community.site[row]
    return {
        "crowd": against(reacted, f"{count(reacted[row], 'person', 'people')} reacted"),
        "commenters": against(commented, f"{count(commented[row], 'person', 'people')} commented"),
        "replies": against(replies, f"Its author joined in {count(replies[row], 'time')}"),
        "author": "It is your own post"
        if own_post
        else choices(community.author == community.author[row], f"by {post['source']}"),
        "site": "It links to no site"
        if site == NOBODY
        else choices(community.site == site, "linking to this site"),
    }
