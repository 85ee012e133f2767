"""Split each reader's posts by time into a history to learn from and targets to predict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from skewscope.relevance.community import Community, Examples, cutoff
from skewscope.relevance.default import MEMORY
from skewscope.relevance.methods import Task
from skewscope.stats.arrays import Bools, Ints

PAPER_HISTORY, PAPER_TARGETS, PAPER_FEWEST = 30, 20, 40
RATED_TARGETS = 0.4  # the paper's 20 of 50
NEWEST_SHARE, MOST_TARGETS, FEWEST_INTERACTIONS = 0.2, 1000, 5


@dataclass(frozen=True, slots=True)
class Episode:
    """A task, and the answers that no method is shown."""

    task: Task
    truth: Bools


def from_roles(community: Community, labels: pl.DataFrame) -> Iterator[Episode]:
    """Episodes as a file gives them. History that is later than the reader's first target is left out."""
    for reader, rows in _by_reader(community, labels):
        every, target = _examples(rows), rows["target"].to_numpy()
        early = community.day[every.rows] <= cutoff(community, every.rows[target])
        yield _episode(reader, every.take(early & ~target), every.take(target))


def from_ratings(community: Community, ratings: pl.DataFrame, *, paper: bool) -> Iterator[Episode]:
    """The newest of each reader's rated posts are the targets."""
    for reader, rows in _by_reader(community, ratings):
        every = _examples(rows)
        if paper:
            every = every.take(_has_text(community, every.rows))
        newest = PAPER_TARGETS if paper else max(round(RATED_TARGETS * len(every)), 1)
        yield _episode(reader, every.take(slice(-newest)), every.take(slice(-newest, None)), rated=True)


def from_interactions(community: Community, readers: Sequence[str]) -> Iterator[Episode]:
    """The newest posts are everybody's targets, and a post is relevant to those who interacted with it.

    Without names, the readers are those who were active both before and after the split.
    """
    split = len(community) - min(max(round(NEWEST_SHARE * len(community)), 1), MOST_TARGETS)
    done = community.interactions
    done = done.take(done.actor != community.author[done.post])
    done = done.take(np.argsort(done.actor, kind="stable"))
    starts = np.searchsorted(done.actor, np.arange(len(community.people) + 1))
    for reader in sorted(community.people.keys() & (readers or community.people)):
        me = community.people[reader]
        mine = done.take(np.arange(starts[me], starts[me + 1]))
        later = np.unique(mine.post[mine.post >= split])
        if not (readers or len(later)):
            continue
        targets = split + np.flatnonzero(community.author[split:] != me)
        earlier = np.unique(mine.post[(mine.post < split) & (mine.day <= cutoff(community, targets))])
        if readers or len(earlier) >= FEWEST_INTERACTIONS:
            history = np.arange(max(earlier.min(initial=split), split - MEMORY), split)
            history = history[community.author[history] != me]
            known, unknown = (
                Examples(history, np.isin(history, earlier)),
                Examples(targets, np.isin(targets, later)),
            )
            yield _episode(reader, known, unknown)


def as_in_the_paper(community: Community, episode: Episode) -> Episode | None:
    """The 30 posts with text before the split and the 20 after it, if there are at least 40 in all."""
    task = episode.task
    history = task.history.take(_has_text(community, task.history.rows)).take(slice(-PAPER_HISTORY, None))
    targets = (
        Examples(task.targets, episode.truth)
        .take(_has_text(community, task.targets))
        .take(slice(PAPER_TARGETS))
    )
    if len(history) + len(targets) < PAPER_FEWEST:
        return None
    return Episode(replace(task, history=history, targets=targets.rows), targets.relevant)


def _by_reader(community: Community, labels: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    placed = labels.join(community.posts.select("post").with_row_index("row"), on="post").sort(
        "reader", "row"
    )
    for (reader,), rows in placed.group_by("reader", maintain_order=True):
        yield str(reader), rows


def _examples(rows: pl.DataFrame) -> Examples:
    return Examples(rows["row"].to_numpy().astype(int), rows["relevant"].to_numpy())


def _episode(reader: str, history: Examples, targets: Examples, *, rated: bool = False) -> Episode:
    return Episode(Task(reader, history, targets.rows, rated), targets.relevant)


def _has_text(community: Community, rows: Ints) -> Bools:
    return (community.posts["text"].gather(rows).str.strip_chars() != "").to_numpy()
