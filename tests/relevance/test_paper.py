"""The paper's features on a network small enough to work out on paper."""

import numpy as np
import polars as pl
import pytest

from skewscope.feed_data.schema import INTERACTIONS, conform
from skewscope.relevance.community import Examples, build_community, view
from skewscope.relevance.methods import Material, Task, paper_features
from skewscope.relevance.paper import hits, network_features
from tests.relevance.simulated import START

#         ann  ann  ann  bob  cat  bob | ann  cat    (the last two are the targets)
AUTHORS = ["ann", "ann", "ann", "bob", "cat", "bob", "ann", "cat"]
LINKS = [None, None, None, "https://a.example/1", "https://a.example/1", None, None, None]
DONE = [
    ("me", 0, "like"),
    ("me", 1, "comment"),
    ("me", 7, "like"),  # an answer
    ("cat", 0, "like"),
    ("cat", 3, "comment"),
    ("ann", 0, "comment"),  # under her own post
    ("stranger", 4, "share"),  # outside the network
    ("stranger", 6, "like"),
]
HISTORY = Examples(np.arange(6), np.array([1, 1, 0, 0, 0, 0], dtype=bool))
TARGETS = np.array([6, 7])


def community(done=DONE):
    posts = pl.DataFrame({"post": list("01234567"), "source": AUTHORS, "link": LINKS}).with_columns(
        published_at=START + pl.duration(hours=pl.int_range(8)),
        type=pl.lit("message"),
        text=pl.lit("some words"),
    )
    interactions = pl.DataFrame(done, schema=["actor", "post", "kind"], orient="row")
    return build_community(posts, conform(interactions, INTERACTIONS))


def features(done=DONE):
    people = community(done)
    return network_features(view(people, "me", np.arange(8), TARGETS), people.link, HISTORY)


def test_interaction_percentage_counts_the_friends_other_posts_in_the_history():
    assert features()["interaction_percentage"] == pytest.approx([1 / 2, 1 / 2, 1, 0, 0, 0, 2 / 3, 0])


def test_hubs_and_authorities_are_the_leading_eigenvectors():
    # Edges: me → ann twice, cat → ann, cat → bob. AᵀA = [[5, 1], [1, 1]] has the eigenvector (1, √5 − 2).
    ann, bob = 1 / (5**0.5 - 1), (5**0.5 - 2) / (5**0.5 - 1)
    cat = (ann + bob) / (3 * ann + bob)
    assert features()["authority"] == pytest.approx([ann, ann, ann, bob, 0, bob, ann, 0])
    assert features()["hub"] == pytest.approx([0, 0, 0, 0, cat, 0, 0, cat])


def test_a_first_publisher_had_a_link_before_another_friend():
    assert features()["first_publisher"].tolist() == [0, 0, 0, 1, 0, 1, 0, 0]


def test_a_share_by_a_friend_makes_a_first_publisher_and_one_by_the_reader_does_not():
    assert features([*DONE, ("bob", 2, "share"), ("me", 4, "share")])["first_publisher"].tolist() == [
        author != "cat" for author in AUTHORS
    ]


def test_interaction_count_leaves_out_the_reader_the_author_and_strangers():
    assert features()["interaction_count"].tolist() == [1, 0, 0, 1, 0, 0, 0, 0]


def test_a_network_without_edges_has_no_hubs():
    assert not np.any(hits(np.zeros(0, int), np.zeros(0, int), 3))


def test_the_svm_gets_five_features_and_four_boolean_topics_between_0_and_1():
    task = Task("me", HISTORY, TARGETS)
    table = paper_features(Material(community(), [task], 0), task, topics=True)
    assert table.shape == (8, 9)
    assert table[:, :5].min(axis=0).tolist() == [0] * 5
    assert table[:, :5].max(axis=0).tolist() == [1] * 5
    assert set(table[:, 5:].ravel()) <= {0, 1}
