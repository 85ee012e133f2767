"""The public functions of the personal filter."""

from __future__ import annotations

from typing import Literal

from skewscope.errors import InputError
from skewscope.options import SEED, Columns, DateOrder, Names, TableLike, as_names, check_choice
from skewscope.report import Report, command


@command("relevance evaluate", inputs=("posts", "interactions", "episodes", "ratings"))
def evaluate(
    posts: TableLike,
    interactions: TableLike | None = None,
    *,
    episodes: TableLike | None = None,
    ratings: TableLike | None = None,
    protocol: Literal["time", "paper"] = "time",
    method: Names = (),
    reader: Names = (),
    sentences: str | None = None,
    column: Columns = (),
    date_order: DateOrder | None = None,
    timezone: str | None = None,
    seed: int = SEED,
) -> Report:
    """Measure how well a personal filter predicts which later posts each reader finds relevant.

    Without episodes or ratings, a post is relevant to those who interacted with it, and the newest fifth
    of the posts are the targets.

    Args:
        posts: Columns post, source and published_at, and optionally type, text and link. Or a study, which
            holds the interactions too.
        interactions: Columns actor and post, and optionally kind (like, comment or share) and at.
        episodes: Your own split, with columns reader, post, role (history or target) and label.
        ratings: Columns reader, post and rating (yes or no). Each reader's newest 40% are the targets.
        protocol: `paper` keeps 30 posts to learn from and 20 to predict, all with text.
        method: Run only these of default, paper, paper-topics, everything, newest and most-interactions.
        reader: Evaluate only these readers. For ratings that name no reader, whose they are.
        sentences: A sentence-transformers model, by name or folder, with which the default reads the text.
        column: NAME=COLUMN, for a column that is called something else.
        date_order: How to read a date such as 01/02/2024.
        timezone: The zone of times that name none.
        seed: Fixes the topic models.
    """
    from skewscope.relevance.community import build_community
    from skewscope.relevance.evaluation import plan_episodes, run_methods
    from skewscope.relevance.inputs import read_inputs, study_tables
    from skewscope.relevance.methods import METHODS
    from skewscope.relevance.report import build_report
    from skewscope.relevance.text import sentence_encoder

    if episodes is not None and ratings is not None:
        raise InputError("Episodes and ratings are two ways to give the labels. Give one of them.")
    check_choice("--protocol", protocol, ("time", "paper"))
    chosen = dict.fromkeys(name.lower() for name in as_names(method) or METHODS)
    methods = [check_choice("--method", name, list(METHODS)) for name in chosen]
    if interactions is None:
        posts, interactions = study_tables(posts)
    given = read_inputs(
        posts,
        interactions,
        episodes=episodes,
        ratings=ratings,
        readers=as_names(reader),
        column=column,
        date_order=date_order,
        timezone=timezone,
    )
    community = build_community(given.posts, given.interactions)
    planned, warnings = plan_episodes(community, given.labels, given.readers, paper=protocol == "paper")
    encoder = sentence_encoder(sentences) if sentences else None
    report = build_report(
        run_methods(community, planned, methods, seed, encoder), methods, given.warnings + warnings
    )
    report.notes, report.participants = given.notes, given.participants
    return report
