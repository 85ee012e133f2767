"""Run every method on every reader's episode."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.progress import progress
from skewscope.relevance import episodes
from skewscope.relevance.community import Community
from skewscope.relevance.episodes import Episode
from skewscope.relevance.inputs import readers_named
from skewscope.relevance.methods import METHODS, Material, Prediction
from skewscope.stats.arrays import Bools
from skewscope.text import count, listing
from skewscope.words.encoder import Encoder

MEASURES = ("precision", "recall", "f1", "auc")


@dataclass(frozen=True, slots=True)
class Evaluation:
    scores: pl.DataFrame
    predictions: pl.DataFrame


def plan_episodes(
    community: Community, labels: pl.DataFrame | None, readers: Sequence[str], *, paper: bool
) -> tuple[list[Episode], list[str]]:
    """The episodes that can be run, and a warning for each kind of thing that was left out."""
    known = set(community.people if labels is None else labels["reader"])
    if unknown := sorted(set(readers) - known):
        raise InputError(f"There is no reader {listing(unknown)}. The readers are {listing(sorted(known))}.")
    if labels is not None and readers:
        labels = labels.filter(pl.col("reader").is_in(readers))
    warnings = []
    if labels is None:
        found = list(episodes.from_interactions(community, readers))
    elif "target" not in labels.columns:
        found = list(episodes.from_ratings(community, labels, paper=paper))
    else:
        found = list(episodes.from_roles(community, labels))
        if late := labels.height - sum(len(one.task.history) + len(one.truth) for one in found):
            warnings.append(
                f"Left out {count(late, 'history post')} published after the reader's first target."
            )
    sized = [episodes.as_in_the_paper(community, one) for one in found] if paper else found
    usable = [one for one in sized if one and len(one.task.history) and len(one.truth)]
    need = f"{episodes.PAPER_FEWEST} posts with text" if paper else "both a history and later targets"
    if not usable:
        raise InputError(
            f"No reader has {need}. Give more labelled posts."
            if found
            else f"Nobody interacted with {episodes.FEWEST_INTERACTIONS} of the older posts and one of the "
            "newest. Give more interactions, or labels with --ratings or --episodes."
        )
    if dropped := sorted({one.task.reader for one in found} - {one.task.reader for one in usable}):
        warnings.append(f"Left out, as they lack {need}: {readers_named(dropped)}.")
    return usable, warnings


def run_methods(
    community: Community,
    planned: Sequence[Episode],
    methods: Sequence[str],
    seed: int,
    encoder: Encoder | None,
) -> Evaluation:
    material = Material(community, [episode.task for episode in planned], seed, encoder)
    scores, made = [], []
    with progress("Training filters", len(planned)) as advance:
        for episode in planned:
            for method in methods:
                prediction = METHODS[method](material, episode.task)
                scores.append(
                    {"reader": episode.task.reader, "method": method} | measure(prediction, episode.truth)
                )
                made.append((episode.task.targets, prediction.score, prediction.keep, episode.truth))
            advance(1)
    table = pl.DataFrame(scores, schema_overrides=dict.fromkeys(MEASURES, pl.Float64))
    rows, score, kept, relevant = map(np.concatenate, zip(*made, strict=True))
    owner = np.repeat(np.arange(table.height), [len(part[0]) for part in made])
    predictions = table.select("reader", "method")[owner].with_columns(
        post=community.posts["post"].gather(rows), score=score, kept=kept, relevant=relevant
    )
    return Evaluation(table, predictions)


def measure(prediction: Prediction, truth: Bools) -> dict[str, float | None]:
    """None where a measure has no meaning. A filter that keeps nothing has precision 0, as in the paper."""
    from sklearn.metrics import roc_auc_score

    relevant, kept, hits = int(truth.sum()), int(prediction.keep.sum()), int((prediction.keep & truth).sum())
    if not relevant:
        return dict.fromkeys(MEASURES)
    return {
        "precision": hits / max(kept, 1),
        "recall": hits / relevant,
        "f1": 2 * hits / (kept + relevant),
        "auc": None if truth.all() else float(roc_auc_score(truth, prediction.score)),
    }
