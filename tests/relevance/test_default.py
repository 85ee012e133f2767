import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from skewscope.relevance.community import Examples, build_community, view
from skewscope.relevance.default import PRIOR, train
from skewscope.relevance.signals import measure_signals
from skewscope.relevance.text import read_texts
from tests.relevance.simulated import town

POSTS, INTERACTIONS = town(400)
GARDEN = (POSTS["subject"] == "garden").to_numpy()
TARGETS = np.arange(300, 400)
NONE = Examples()


def trained(reader, behaviour=NONE, ratings=NONE, posts=POSTS, interactions=INTERACTIONS):
    community = build_community(posts, interactions)
    return train(community, read_texts(posts["text"], seed=0), reader, behaviour, ratings, TARGETS)


def signal(learned, name):
    return learned.features[:, list(PRIOR).index(name)]


def auc(score, truth):
    return roc_auc_score(truth, score)


def test_a_newcomer_is_shown_some_posts_and_the_popular_ones_first():
    learned = trained("newcomer")
    popularity = POSTS.join(INTERACTIONS["post"].value_counts(), on="post", how="left").sort("post")["count"]
    assert 0.1 < (learned.chance(TARGETS) >= learned.threshold).mean() < 0.7
    assert auc(learned.chance(TARGETS), popularity.fill_null(0).to_numpy()[TARGETS] > 3) > 0.9


def test_past_likes_alone_teach_the_readers_subject():
    assert auc(trained("garden0.example").chance(TARGETS), GARDEN[TARGETS]) > 0.9


def test_a_dozen_ratings_teach_the_readers_subject():
    rows = np.arange(288, 300)
    assert (
        auc(trained("newcomer", ratings=Examples(rows, GARDEN[rows])).chance(TARGETS), GARDEN[TARGETS]) > 0.9
    )


def test_ratings_overrule_likes():
    rows, football = np.arange(260, 300), (POSTS["subject"] == "football").to_numpy()
    learned = trained("garden0.example", ratings=Examples(rows, football[rows]))
    assert auc(learned.chance(TARGETS), football[TARGETS]) > 0.9


@pytest.mark.parametrize("relevant", [0, 1])
def test_a_reader_with_hardly_a_relevant_example_is_still_shown_something(relevant):
    rows = np.arange(200, 300)
    learned = trained("newcomer", behaviour=Examples(rows, np.arange(100) < relevant))
    assert 0 < (learned.chance(TARGETS) >= learned.threshold).mean() < 1


def test_liking_a_post_is_no_signal_of_that_post():
    posts = POSTS.with_columns(source=pl.when(post="p000250").then(pl.lit("once")).otherwise("source"))
    like = pl.DataFrame({"actor": "newcomer", "post": "p000250", "kind": "like"})
    found = []
    for interactions in (INTERACTIONS, pl.concat([INTERACTIONS, like], how="diagonal")):
        community = build_community(posts, interactions)
        seen = view(community, "newcomer", np.arange(400), TARGETS)
        signals = measure_signals(community, read_texts(posts["text"], seed=0), seen, "newcomer", NONE, NONE)
        found.append({name: values[250] for name, values in signals.items()})
    assert len(seen.own.post) == 1
    assert found[1] == pytest.approx(found[0])


def test_popularity_means_the_same_on_a_platform_a_thousand_times_as_large():
    likes = np.random.default_rng(0).integers(100, 2000, POSTS.height)
    small, large = (
        trained("newcomer", posts=POSTS.with_columns(likes=likes * scale), interactions=INTERACTIONS.clear())
        for scale in (1, 1000)
    )
    assert large.chance(TARGETS) == pytest.approx(small.chance(TARGETS), rel=0.01)


def test_a_mention_is_of_the_whole_name():
    texts = ["ask @Ann.", "ask @anna", "ask ann", "ask @ann.example", "write to jo@ann"]
    posts = POSTS.with_columns(text=pl.Series(texts * 80))
    assert (signal(trained("ann", posts=posts), "mention")[:5] > 0).tolist() == [
        True,
        False,
        False,
        False,
        False,
    ]
