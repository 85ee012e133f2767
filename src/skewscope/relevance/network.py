"""The features of Baumann, Schirru and Folz (2013) that come from a reader's network."""

import numpy as np
from scipy import sparse

from skewscope.relevance.community import NOBODY, SHARE, Examples, View
from skewscope.stats.arrays import Floats, Ints, divide


def hits(origin: Ints, target: Ints, people: int) -> tuple[Floats, Floats]:
    """Kleinberg's hub and authority values, each summing to 1. Repeated edges add up."""
    if not len(origin):
        return np.zeros(people), np.zeros(people)
    edges = sparse.csr_array((np.ones(len(origin)), (origin, target)), shape=(people, people))
    reverse = edges.T
    authority = np.full(people, 1 / people)
    for _ in range(20_000):
        previous, authority = authority, reverse @ (edges @ authority)
        authority /= authority.sum()
        if np.abs(authority - previous).sum() < 1e-12:
            break
    hub = edges @ authority
    return hub / hub.sum(), authority


def network_features(seen: View, link: Ints, history: Examples) -> dict[str, Floats]:
    """The five features of each post of a feed. The reader's friends are the authors of those posts."""
    network, node = np.unique(np.append(seen.author, seen.reader), return_inverse=True)
    author, me = node[:-1], node[-1]
    others = seen.others.take(np.isin(seen.others.actor, network))
    post = np.concatenate([others.post, seen.own.post])
    actor = np.concatenate([np.searchsorted(network, others.actor), np.full(len(seen.own.post), me)])
    received = actor != author[post]  # answering under one's own post is not a friend's interest
    hub, authority = hits(actor[received], author[post[received]], len(network))
    by_friends = others.take(received[: len(others.post)])
    return {
        "interaction_percentage": _interaction_percentage(seen, author, seen.places(history.rows)),
        "hub": hub[author],
        "authority": authority[author],
        "first_publisher": _first_publisher(author, link, by_friends.post[by_friends.kind == SHARE], me),
        "interaction_count": seen.tally(by_friends).astype(float),
    }


def _interaction_percentage(seen: View, author: Ints, history: Ints) -> Floats:
    """Equation 1, over the friend's other posts in the history."""
    known = np.zeros(len(author))
    known[history] = 1
    touched = known * (seen.tally(seen.own) > 0)
    return divide(
        np.bincount(author, touched)[author] - touched, np.bincount(author, known)[author] - known, 0.0
    )


def _first_publisher(author: Ints, link: Ints, shared: Ints, me: int) -> Floats:
    """Whether a friend shared one of the author's posts, or posted a link that the author had first."""
    linked = np.flatnonzero(link != NOBODY)
    _, first, which = np.unique(link[linked], return_index=True, return_inverse=True)
    original = linked[first][which]
    repeated = original[(author[linked] != author[original]) & (author[linked] != me)]
    return np.isin(author, author[np.concatenate([shared, repeated])]).astype(float)
