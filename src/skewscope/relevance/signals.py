"""What the default filter knows about a post: how others took it, and how it fits the reader's past."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.relevance.community import COMMENT, NOBODY, Community, Examples, View
from skewscope.relevance.text import Texts
from skewscope.stats.arrays import Bools, Floats, Ints, Numbers

HALF_LIFE = 1500  # posts
SHELF_LIFE = 2  # days
RATING_WEIGHT = 4  # a rating says more than a like, and far more than a post passed over


@dataclass(frozen=True, slots=True)
class Taste:
    """The reader's choices, against those of a reader without preferences who chose as often.

    Every answer for a post comes from the other posts alone. `offered` and `rate` have a row for
    behaviour and a row for ratings, since people choose far more often when they are asked.
    """

    chosen: Floats  # weighted by recency
    offered: Floats  # each post's weight as an opportunity to choose
    rate: Floats  # choices for each unit offered, over the other posts

    def lift(self, post: Ints, token: Ints, pseudocount: float) -> Floats:
        """For each post, the summed log ratio of choices to expected ones among posts with its tokens.

        `pseudocount` is a number of posts added to both sides, which draws thin evidence towards zero.
        """
        chosen, *offered = (_sum_of_others(values[post], token) for values in (self.chosen, *self.offered))
        expected = (self.rate[:, post] * offered).sum(axis=0)
        ratio = np.log((chosen + pseudocount) / (expected + pseudocount))
        return np.bincount(post, ratio, minlength=len(self.chosen)).astype(float)

    def lift_of(self, token: Ints, pseudocount: float) -> Floats:
        """`lift`, where a post has one token or none."""
        post = np.flatnonzero(token != NOBODY)
        return self.lift(post, token[post], pseudocount)

    def likeness(self, vectors: Floats) -> Floats:
        """How much more each post resembles the other posts that the reader chose than those passed over."""
        weights = np.vstack([self.chosen, self.offered])
        alike = (weights @ vectors) @ vectors.T - weights * np.einsum("ij,ij->i", vectors, vectors)
        return (alike[0] - (self.rate * alike[1:]).sum(axis=0)) / (_sum_of_others(self.chosen) + 10)


def measure_signals(
    community: Community, texts: Texts, seen: View, name: str, behaviour: Examples, ratings: Examples
) -> dict[str, Floats]:
    """Each signal for each post of `seen`. What the reader did to a post is left out of its own signals."""
    rows = seen.rows
    by_author = seen.others.actor == seen.author[seen.others.post]
    audience = seen.others.take(~by_author)
    people = audience.distinct()
    strangers = community.strangers[rows]
    crowd = seen.tally(people) + strangers.sum(axis=1)
    commenters = seen.tally(audience.take(audience.kind == COMMENT).distinct()) + strangers[:, COMMENT]
    likers = seen.tally(audience.take(audience.kind != COMMENT).distinct())
    likers += strangers.sum(axis=1) - strangers[:, COMMENT]
    replies = seen.tally(seen.others.take(by_author))

    recency = 0.5 ** (np.cumsum(seen.past[::-1])[::-1] / HALF_LIFE) * seen.past
    written = seen.author == seen.reader
    taste = _taste(seen, recency * ~written, _popularity(crowd, recency), behaviour, ratings)
    text = community.posts["text"].gather(rows)
    return {
        "crowd": _popularity(crowd, recency),
        "commenters": _popularity(commenters, recency),
        "replies": np.log1p(replies),
        "ignored": (crowd + replies == 0).astype(float),
        "manner": _manner(seen) * (_popularity(likers, recency) - _popularity(commenters, recency)),
        "author": taste.lift_of(seen.author, pseudocount=1),
        "familiarity": np.log1p(_sum_of_others(taste.chosen > 0, seen.author)),
        "company": taste.lift(people.post, people.actor, pseudocount=2)
        / np.sqrt(np.maximum(seen.tally(people), 1)),
        "site": taste.lift_of(community.site[rows], pseudocount=2),
        "topic": 20 * taste.likeness(texts.meaning[rows]),
        "own_words": np.tanh(30 * _like_own_writing(texts, seen, recency, written)),
        "mention": _contains(text, rf"(?i)\B@{pl.escape_regex(name.removeprefix('@'))}(?:$|[^\w.-]|[.-]\B)"),
        "question": _contains(text, r"[?？؟](?:\W|$)|[？؟]"),  # noqa: RUF001
        "link": (community.link[rows] != NOBODY).astype(float),
        "media": community.media[rows].astype(float),
        "competition": _competition(community, rows),
    }


def _popularity(counts: Ints, recency: Floats) -> Floats:
    """A count against this feed's usual one, on a log scale, so that ten likes can be many or few."""
    usual = np.expm1(recency @ np.log1p(counts) / max(recency.sum(), 1e-9))
    return np.log1p(counts / (2 * usual + 1))


def _taste(seen: View, recency: Floats, popularity: Floats, behaviour: Examples, ratings: Examples) -> Taste:
    chosen = (seen.tally(seen.own) > 0).astype(float)
    labelled, rated = seen.places(behaviour.rows), seen.places(ratings.rows)
    chosen[labelled] = behaviour.relevant
    # Posts from before the reader's first sign of life were not passed over: nobody was there.
    there = chosen > 0
    there[labelled] = True
    weight = recency * np.maximum.accumulate(there)
    weight[rated] = 0
    asked, approved = np.zeros((2, len(chosen)))
    asked[rated], approved[rated] = RATING_WEIGHT * recency[rated], ratings.relevant
    # A popular post is a likelier choice for anybody, so choosing it says less about taste.
    offered = np.vstack([weight * (np.expm1(np.minimum(popularity, 2)) + 0.1), asked])
    habit = _sum_of_others(weight * chosen) / (_sum_of_others(offered[0]) + 1e-6)
    even = 5 * RATING_WEIGHT  # as if five posts had been rated each way
    approval = (_sum_of_others(asked * approved) + even) / (_sum_of_others(asked) + 2 * even)
    return Taste(weight * chosen + asked * approved, offered, np.vstack([habit, approval]))


def _sum_of_others(values: Numbers, group: Ints | None = None) -> Numbers:
    """For each entry, the sum over the other entries, or over the others of its group."""
    return (values.sum() if group is None else np.bincount(group, values)[group]) - values


def _manner(seen: View) -> Floats:
    """From −1 for a reader who only comments to +1 for one who only likes and shares."""
    liked = seen.tally(seen.own.take(seen.own.kind != COMMENT).distinct())
    touched = seen.tally(seen.own.distinct())
    return 2 * (_sum_of_others(liked) + 1) / (_sum_of_others(touched) + 2) - 1


def _like_own_writing(texts: Texts, seen: View, recency: Floats, written: Bools) -> Floats:
    mine = recency * written
    if not mine.any():
        return mine
    words = texts.words[seen.rows]
    return words @ ((mine - recency * mine.sum() / recency.sum()) @ words) / (mine.sum() + 1)


def _contains(text: pl.Series, pattern: str) -> Floats:
    return text.str.contains(pattern).to_numpy().astype(float)


def _competition(community: Community, rows: Ints) -> Floats:
    """How fast later posts push each one down: those of its shelf life, against the feed's usual number."""
    known = community.unbroken[rows]
    every, day = community.day[community.unbroken], community.day[rows[known]]
    following = np.searchsorted(every, day + SHELF_LIFE, side="right") - np.searchsorted(every, day)
    lived = np.clip((every[-1] - day) / SHELF_LIFE, 1e-9, 1)
    usual = np.median(following / lived)
    competition = np.zeros(len(rows))
    competition[known] = np.log(following / usual + 1 - lived)  # the rest of its life is taken to be usual
    return competition
