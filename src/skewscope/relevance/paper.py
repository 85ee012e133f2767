"""The features of Baumann, Schirru and Folz (2013): a reader's network, and topics of stemmed text."""

import numpy as np
import polars as pl
import snowballstemmer
from scipy import sparse

from skewscope.relevance.community import NOBODY, SHARE, Examples, View
from skewscope.relevance.text import LONGEST, count_terms, without_addresses
from skewscope.stats.arrays import Bools, Floats, Ints, divide

TOPICS, ALPHA, BETA = 4, 0.1, 0.01  # as in the paper; the last two are the Dirichlet priors
_PASSES = 50  # enough to find planted topics as well as scikit-learn does

_GERMAN = """
    aber alle allem allen aller alles als also am an ander andere anderen anderer anderes auch auf aus bei
    beim bin bis bist da dabei dafür damit dann darf darum das dass daß dein deine dem den denen denn der
    deren des dich die dies diese diesem diesen dieser dieses dir doch dort du durch ein eine einem einen
    einer eines einige er es etwas euch euer eure für ganz gegen gewesen hab habe haben hast hat hatte hatten
    hier hin hinter ich ihm ihn ihnen ihr ihre ihrem ihren ihrer im immer in ins ist ja jede jedem jeden jeder
    jedes jetzt kann kannst kein keine keinen keiner können könnte mal man mehr mein meine meinem meinen
    meiner mich mir mit muss müssen nach nein nicht nichts noch nun nur ob oder ohne schon sehr seid sein
    seine seinem seinen seiner seit selbst sich sie sind so soll sollte sondern über um und uns unser unsere
    unter viel vom von vor während war waren warum was weil welche welcher wenn wer werde werden wie wieder
    will wir wird wo wollen wurde wurden würde zu zum zur zwar zwischen
"""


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


def count_stems(text: pl.Series) -> sparse.csr_array:
    """Posts by stems. A post is German if it has more German stop words than English ones."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    word = pl.col("word")
    words = (
        text.str.slice(0, LONGEST)
        .to_frame("word")
        .with_row_index("row")
        .with_columns(without_addresses(word).str.extract_all(r"\p{L}{2,}"))
        .explode("word")
        .drop_nulls()
        .with_columns(en=word.is_in(list(ENGLISH_STOP_WORDS)), de=word.is_in(_GERMAN.split()))
        .with_columns(german=(pl.col("de").sum() > pl.col("en").sum()).over("row"))
        .filter(~pl.when("german").then("de").otherwise("en"))
    )
    stemmers = {False: snowballstemmer.stemmer("english"), True: snowballstemmer.stemmer("german")}
    distinct = words.select("word", "german").unique()
    stems = pl.Series([stemmers[german].stemWord(word) for word, german in distinct.rows()], dtype=pl.String)
    return count_terms(words.join(distinct.with_columns(term=stems), on=["word", "german"]), len(text))


def topic_shares(counts: sparse.csr_array, seed: int) -> Floats:
    """Each post's mixture of topics, by collapsed variational Bayes (CVB0; Asuncion et al. 2009).

    With scikit-learn's LDA, `relevance evaluate` on the manual's 104 readers takes 24 s in place of 4.6 s.
    """
    posts, size = counts.shape[0], counts.nnz
    used, word = np.unique(counts.indices, return_inverse=True)
    post = np.repeat(np.arange(posts), np.diff(counts.indptr))
    times, entry = counts.data.astype(np.float32), np.arange(size + 1)
    by_post = sparse.csc_array((times, post, entry), shape=(posts, size))
    by_word = sparse.csc_array((times, word, entry), shape=(len(used), size))
    share = np.random.default_rng(seed).dirichlet(np.ones(TOPICS), size).astype(np.float32)
    ones = np.ones((TOPICS, TOPICS), dtype=np.float32)
    for _ in range(_PASSES):
        in_word = by_word @ share
        fit = (by_post @ share + ALPHA).take(post, axis=0) - share
        fit *= (in_word + BETA).take(word, axis=0) - share
        fit /= (in_word.sum(axis=0) + len(used) * BETA) - share
        share = fit / (fit @ ones)
    mixture = (by_post @ share).astype(float) + ALPHA
    return mixture / mixture.sum(axis=1, keepdims=True)


def topic_flags(counts: sparse.csr_array, seed: int) -> Bools:
    """A post is associated with the topics that have more than an even share of it."""
    return topic_shares(counts, seed) > 1 / TOPICS + 1e-9
