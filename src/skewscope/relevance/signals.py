"""What the default filter knows about a post: how others took it, and how it compares with the reader's past."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.relevance.community import COMMENT, NOBODY, Community, Examples, View
from skewscope.relevance.text import Texts
from skewscope.stats.arrays import Bools, Floats, Ints

HALF_LIFE = 1500  # posts
SHELF_LIFE = 2  # days
RATING_WEIGHT = 4  # a rating says more than a like, and far more than a post passed over


@dataclass(frozen=True, slots=True)
class Taste:
    """For each post, what the reader did and what a reader without preferences would have done.

    Both are weighted by recency, and zero where the reader's behaviour is not known.
    """

    observed: Floats
    expected: Floats

    def lift(self, post: Ints, token: Ints, doubt: float) -> Floats:
        """For each post, the summed log ratio of observed to expected over the other posts with its tokens.

        `doubt` is a number of posts added to both sides, which draws thin evidence towards zero.
        """
        observed, expected = self.observed[post], self.expected[post]
        above = np.bincount(token, observed)[token] - observed + doubt
        below = np.bincount(token, expected)[token] - expected + doubt
        return np.bincount(post, np.log(above / below), minlength=len(self.observed))

    def lift_of(self, token: Ints, doubt: float) -> Floats:
        """`lift`, where a post has one token or none."""
        post = np.flatnonzero(token != NOBODY)
        return self.lift(post, token[post], doubt)

    def likeness(self, vectors: Floats) -> Floats:
        """How much more each post resembles the other posts that the reader chose than those passed over."""
        surplus = self.observed - self.expected
        alike = vectors @ (surplus @ vectors) - surplus * np.einsum("ij,ij->i", vectors, vectors)
        return alike / (self.observed.sum() - self.observed + 10)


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
    taste = _taste(seen, recency * ~written, _draw(crowd, recency), behaviour, ratings)
    liked = taste.observed > 0
    text = community.posts["text"].gather(rows)
    return {
        "crowd": _draw(crowd, recency),
        "commenters": _draw(commenters, recency),
        "replies": np.log1p(replies),
        "ignored": (crowd + replies == 0).astype(float),
        "manner": _manner(seen) * (_draw(likers, recency) - _draw(commenters, recency)),
        "author": taste.lift_of(seen.author, doubt=1),
        "familiarity": np.log1p(np.bincount(seen.author, liked)[seen.author] - liked),
        "company": taste.lift(people.post, people.actor, doubt=2)
        / np.sqrt(np.maximum(seen.tally(people), 1)),
        "site": taste.lift_of(community.site[rows], doubt=2),
        "topic": 20 * taste.likeness(texts.meaning[rows]),
        "own_words": 30 * _like_own_writing(texts, seen, recency, written),
        "mention": _contains(text, rf"(?i)@{pl.escape_regex(name.removeprefix('@'))}\b"),
        "question": _contains(text, r"[?？؟](?:\W|$)|[？؟]"),  # noqa: RUF001
        "link": (community.link[rows] != NOBODY).astype(float),
        "media": community.media[rows].astype(float),
        "competition": _competition(community.day, rows),
    }


def _draw(counts: Ints, recency: Floats) -> Floats:
    """A count against this feed's usual one, on a log scale, so that ten likes can be many or few."""
    usual = np.expm1(recency @ np.log1p(counts) / max(recency.sum(), 1e-9))
    return np.log1p(counts / (2 * usual + 1))


def _taste(seen: View, recency: Floats, draw: Floats, behaviour: Examples, ratings: Examples) -> Taste:
    chosen = (seen.tally(seen.own) > 0).astype(float)
    labelled, rated = seen.places(behaviour.rows), seen.places(ratings.rows)
    chosen[labelled] = behaviour.relevant
    # Posts from before the reader's first sign of life were not passed over: nobody was there.
    there = chosen > 0
    there[labelled] = True
    weight = recency * np.maximum.accumulate(there)
    weight[rated] = 0
    appeal = np.expm1(np.minimum(draw, 2)) + 0.1
    observed = weight * chosen
    expected = weight * appeal * observed.sum() / max(weight @ appeal, 1e-9)
    observed[rated] = RATING_WEIGHT * recency[rated] * ratings.relevant
    expected[rated] = RATING_WEIGHT * recency[rated] * (ratings.relevant.sum() + 5) / (len(ratings) + 10)
    return Taste(observed, expected)


def _manner(seen: View) -> Floats:
    """From −1 for a reader who only comments to +1 for one who only likes and shares."""
    liked = seen.tally(seen.own.take(seen.own.kind != COMMENT).distinct())
    touched = seen.tally(seen.own.distinct())
    return 2 * (liked.sum() - liked + 1) / (touched.sum() - touched + 2) - 1


def _like_own_writing(texts: Texts, seen: View, recency: Floats, written: Bools) -> Floats:
    mine = recency * written
    if not mine.any():
        return mine
    words = texts.words[seen.rows]
    return words @ ((mine - recency * mine.sum() / recency.sum()) @ words) / (mine.sum() + 1)


def _contains(text: pl.Series, pattern: str) -> Floats:
    return text.str.contains(pattern).to_numpy().astype(float)


def _competition(day: Floats, rows: Ints) -> Floats:
    """How fast later posts push each one down: those of its shelf life, against the feed's usual number."""
    following = np.searchsorted(day, day[rows] + SHELF_LIFE, side="right") - np.searchsorted(day, day[rows])
    usual = np.median(following)
    still_to_come = usual * np.clip(1 - (day[-1] - day[rows]) / SHELF_LIFE, 0, 1)
    return np.log((following + still_to_come) / usual)
