"""The filters and baselines that are compared. Each sees an episode without its answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from skewscope.relevance.community import Community, Examples, View, view
from skewscope.relevance.default import best_threshold, train
from skewscope.relevance.paper import count_stems, network_features, topic_flags
from skewscope.relevance.text import Texts, read_texts
from skewscope.stats.arrays import Bools, Floats, Ints, divide
from skewscope.words.encoder import Encoder


@dataclass(frozen=True, slots=True)
class Task:
    """One reader's earlier posts, labelled, and the later ones to predict."""

    reader: str
    history: Examples
    targets: Ints
    rated: bool = False  # whether the labels are ratings, and not behaviour

    @property
    def feed(self) -> Ints:
        return np.union1d(self.history.rows, self.targets)


@dataclass(frozen=True, slots=True)
class Prediction:
    score: Floats
    keep: Bools


@dataclass(frozen=True)
class Material:
    """What all readers' filters share. None of it depends on what anybody did to a post."""

    community: Community
    tasks: Sequence[Task]
    seed: int
    encoder: Encoder | None = None

    @cached_property
    def texts(self) -> Texts:
        return read_texts(self.community.posts["text"], seed=self.seed, encoder=self.encoder)

    @cached_property
    def stems(self) -> sparse.csr_array:
        needed = np.zeros(len(self.community), dtype=bool)
        for task in self.tasks:
            needed[task.feed] = True
        return count_stems(self.community.posts.select(pl.when(pl.Series(needed)).then("text")).to_series())

    def feed(self, task: Task) -> View:
        return view(self.community, task.reader, task.feed, task.targets)


def default(material: Material, task: Task) -> Prediction:
    behaviour, ratings = (Examples(), task.history) if task.rated else (task.history, Examples())
    learned = train(material.community, material.texts, task.reader, behaviour, ratings, task.targets)
    chance = learned.chance(task.targets)
    return Prediction(chance, chance >= learned.threshold)


def paper(material: Material, task: Task) -> Prediction:
    return _support_vectors(paper_features(material, task, topics=False), task)


def paper_topics(material: Material, task: Task) -> Prediction:
    return _support_vectors(paper_features(material, task, topics=True), task)


def everything(material: Material, task: Task) -> Prediction:
    return Prediction(np.ones(len(task.targets)), np.ones(len(task.targets), dtype=bool))


def newest(material: Material, task: Task) -> Prediction:
    """Keep the newest targets, as large a share of them as was relevant in the history."""
    day = material.community.day[task.targets]
    share = task.history.relevant.mean()
    return Prediction(day, day >= np.sort(day)[-max(int(np.ceil(share * len(day))), 1)])


def most_interactions(material: Material, task: Task) -> Prediction:
    """Keep the posts on which anyone but the reader did most, from the count that was best in the history."""
    seen = material.feed(task)
    count = seen.tally(seen.others).astype(float)
    score = count[seen.places(task.targets)]
    return Prediction(
        score, score >= best_threshold(count[seen.places(task.history.rows)], task.history.relevant)
    )


METHODS: dict[str, Callable[[Material, Task], Prediction]] = {
    "default": default,
    "paper": paper,
    "paper-topics": paper_topics,
    "everything": everything,
    "newest": newest,
    "most-interactions": most_interactions,
}


def paper_features(material: Material, task: Task, *, topics: bool) -> Floats:
    """The paper's features for each post of the reader's feed, scaled to run from 0 to 1."""
    seen = material.feed(task)
    columns = [*network_features(seen, material.community.link[seen.rows], task.history).values()]
    if topics:
        columns += [*topic_flags(material.stems[seen.rows], material.seed).T]
    features = np.column_stack(columns)
    return divide(features - features.min(axis=0), np.ptp(features, axis=0), 0.0)


def _support_vectors(features: Floats, task: Task) -> Prediction:
    from sklearn.svm import SVC

    relevant, feed = task.history.relevant, task.feed
    if relevant.all() or not relevant.any():
        return Prediction(np.zeros(len(task.targets)), np.full(len(task.targets), relevant.all()))
    known = features[np.searchsorted(feed, task.history.rows)]
    gamma = 1 / (known.shape[1] * known.var()) if known.var() else 1.0
    # Equal examples are one example of that weight to an SVM. Without this, the command takes twice as long.
    labelled = np.column_stack([known, relevant])
    _, first, times = np.unique(
        labelled.view(f"V{labelled.strides[0]}"), return_index=True, return_counts=True
    )
    machine = SVC(kernel="rbf", C=1, gamma=gamma).fit(known[first], relevant[first], sample_weight=times)
    score = machine.decision_function(features[np.searchsorted(feed, task.targets)])
    return Prediction(score, score > 0)
