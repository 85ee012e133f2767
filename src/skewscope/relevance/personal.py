"""One reader's feed over a study: the default filter, trained on the newest posts and on their ratings.

What it learns from is bounded, so a page costs the same however much the study holds.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.relevance.community import Community, Examples, build_community
from skewscope.relevance.default import Filter, train
from skewscope.relevance.ranking import PAGE, Ranking, rank
from skewscope.relevance.text import Texts, read_texts
from skewscope.stats.arrays import Ints
from skewscope.study.reader import (
    Reader,
    find_reader,
    labels_of,
    newer_post,
    newest_posts,
    post_numbers,
    posts_of,
    ratings_of,
    read_interactions,
    read_posts,
    read_ratings,
    save_labels,
    save_rating,
    save_reader,
)
from skewscope.study.store import connect, transaction
from skewscope.words.encoder import Encoder

NEWEST, LATEST_RATINGS, LATEST_OWN = 1000, 1000, 200  # with so many, training takes under a tenth of a second


@dataclass(frozen=True, slots=True)
class Selection:
    """The posts to load, by the study's ids. As the key of a cache, it includes the study's version."""

    version: int
    newest: frozenset[int]
    older: frozenset[int]  # rated, liked or written by the reader
    only_scored: frozenset[int]


class PersonalFeed:
    """Safe to share between threads."""

    def __init__(self, store: Path, name: str, *, seed: int, encoder: Encoder | None = None) -> None:
        self.store, self.seed = store, seed
        self._db, self._name, self._encoder, self._lock = connect(store), name, encoder, Lock()
        self.skipped: frozenset[str] = frozenset()  # questions that were passed over since the app started
        self._load, self._train = lru_cache(3)(self._read), lru_cache(3)(self._fit)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def reader(self) -> Reader:
        with self._lock:
            return find_reader(self._db, self._name)

    def knows_reader(self) -> bool:
        """Whether the study holds a post or an interaction of the reader's."""
        with self._lock:
            return bool(posts_of(self._db, find_reader(self._db, self._name).account, 1))

    def ratings(self) -> pl.DataFrame:
        with self._lock:
            return read_ratings(self._db, find_reader(self._db, self._name))

    def rate(self, post: str, relevant: bool | None) -> None:
        """Save a rating, or with None take it back."""
        with self._writing() as reader:
            self._number(post)
            save_rating(self._db, reader, post, relevant)

    def label(self, labels: Mapping[str, str]) -> None:
        """Give sources labels of the reader's own. An empty one means none."""
        with self._writing() as reader:
            save_labels(self._db, reader, labels)

    def page_before(self, after: int) -> int | None:
        """The `after` of the page of newer posts. None for the newest page."""
        with self._reading():
            return newer_post(self._db, after, PAGE)

    def configure(self, *, strictness: int | None = None, balanced: bool | None = None) -> None:
        with self._writing() as reader:
            reader = reader if strictness is None else replace(reader, strictness=strictness)
            save_reader(self._db, reader if balanced is None else replace(reader, balanced=balanced))

    def newest(self, limit: int, after: int | None = None) -> Ranking | None:
        """The newest posts, or those older than the post with the id `after`. None if there are none."""
        with self._reading():
            numbers = newest_posts(self._db, limit, after)
            return self._rank(numbers) if numbers else None

    def one(self, post: str) -> Ranking:
        with self._reading():
            return self._rank([self._number(post)])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """See the study as of one moment, even while a collector writes."""
        with self._lock, self._db:
            yield

    @contextmanager
    def _writing(self) -> Iterator[Reader]:
        with self._lock, transaction(self._db):
            yield find_reader(self._db, self._name)

    def _number(self, post: str) -> int:
        if found := post_numbers(self._db, [post]):
            return found[post]
        raise InputError("That post is not in the study. Load the page again.")

    def _rank(self, numbers: list[int]) -> Ranking:
        db = self._db
        reader = find_reader(db, self._name)
        latest = dict(read_ratings(db, reader, LATEST_RATINGS).select("post", "relevant").rows())
        rated = {number: latest[post] for post, number in post_numbers(db, latest).items()}
        newest = frozenset(newest_posts(db, NEWEST))
        older = frozenset([*rated, *posts_of(db, reader.account, LATEST_OWN)]) - newest
        # `data_version` moves when another connection writes, as a collector does.
        selection = Selection(db.pragma("data_version"), newest, older, frozenset(numbers) - newest - older)
        community = self._load(selection)[0]
        learned = self._train(selection, reader.account, tuple(sorted(rated.items())))
        ratings = ratings_of(db, reader, community.posts["post"])
        labels = labels_of(db, reader, community.posts["source"].unique())
        return rank(community, learned, _rows(community, numbers), ratings, labels, reader)

    def _read(self, selection: Selection) -> tuple[Community, Texts]:
        stored = read_posts(self._db, selection.newest | selection.older | selection.only_scored)
        when = pl.col("published_at")
        posts = stored.with_columns(
            pl.col("source").fill_null("unknown"),
            dated=when.is_not_null(),
            published_at=when.fill_null(when.min()).fill_null(pl.datetime(1970, 1, 1, time_zone="UTC")),
            learn=~pl.col("id").is_in(selection.only_scored),
            unbroken=pl.col("id").is_in(selection.newest),
        )
        community = build_community(posts, read_interactions(self._db, posts["post"]))
        text = community.posts["text"]
        return community, read_texts(text, seed=self.seed, encoder=self._encoder, learn=community.learn)

    def _fit(self, selection: Selection, account: str, rated: tuple[tuple[int, bool], ...]) -> Filter:
        community, texts = self._load(selection)
        rows = _rows(community, [number for number, _ in rated])
        ratings = Examples(
            np.sort(rows), np.array([relevant for _, relevant in rated], dtype=bool)[np.argsort(rows)]
        )
        me, done = community.people.get(account), community.interactions
        passed = np.setdiff1d(np.flatnonzero(community.unbroken & (community.author != me)), rows)
        behaviour = Examples(passed, np.isin(passed, done.post[done.actor == me]))
        return train(community, texts, account, behaviour, ratings, targets=np.zeros(0, dtype=int))


def _rows(community: Community, numbers: Collection[int]) -> Ints:
    ids = community.posts["id"].to_numpy()
    order = np.argsort(ids)
    return order[np.searchsorted(ids, list(numbers), sorter=order)]
