"""The relevance filter against networkx, scikit-learn and real readers."""

from functools import cache

import networkx as nx
import numpy as np
import polars as pl
from scipy.special import expit
from sklearn import metrics
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.linear_model import LogisticRegression

import skewscope
from skewscope.relevance import default, evaluation, methods
from skewscope.relevance.community import Examples, build_community
from skewscope.relevance.default import Posterior
from skewscope.relevance.episodes import from_roles
from skewscope.relevance.inputs import read_inputs
from skewscope.relevance.paper import count_stems, hits, topic_shares
from skewscope.relevance.text import read_texts
from skewscope.stats.bounded import bounded_mean_interval
from tests.relevance.simulated import SUBJECTS, town
from validation.check import Check
from validation.relevance_recipe import Recipe

BASELINES = ["everything", "newest", "most-interactions"]


def check_hits():
    random, worst = np.random.default_rng(0), 0
    for people in (5, 30, 200):
        origin, target = random.integers(people, size=(2, 6 * people))
        graph = nx.MultiDiGraph()
        graph.add_nodes_from(range(people))
        graph.add_edges_from(zip(origin, target, strict=True))
        theirs = [list(values.values()) for values in nx.hits(graph, max_iter=1000, tol=1e-14)]
        worst = max(worst, np.abs(np.array(hits(origin, target, people)) - theirs).max())
    yield Check("relevance: HITS hubs and authorities", "networkx", "largest error", worst, at_most=1e-9)


def check_topics():
    ours, theirs = [], []
    for seed in range(5):
        posts = town(200, seed=seed)[0]
        counts = count_stems(posts["text"])
        model = LatentDirichletAllocation(4, doc_topic_prior=0.1, topic_word_prior=0.01, random_state=seed)
        for found, shares in ((ours, topic_shares(counts, seed)), (theirs, model.fit_transform(counts))):
            found.append(metrics.adjusted_rand_score(posts["subject"], shares.argmax(axis=1)))
    witness = "four planted topics; bound: scikit-learn's LDA"
    yield Check("relevance: LDA", witness, "adjusted Rand index", np.mean(ours), at_least=np.mean(theirs))


def check_logistic_regression():
    random = np.random.default_rng(0)
    features, weight = random.normal(size=(300, 6)), random.random(300)
    relevant = random.random(300) < expit(features @ np.arange(6) / 3)
    ours = Posterior(np.zeros(6), 2 * np.eye(6)).updated(features, relevant, weight).mean
    theirs = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(features, relevant, weight)
    error = np.abs(ours - theirs.coef_[0]).max()
    yield Check("relevance: the default's weights", "scikit-learn", "largest error", error, at_most=1e-5)


def check_measures():
    random, worst = np.random.default_rng(0), 0
    for _ in range(30):
        score, truth = random.integers(6, size=40).astype(float), np.arange(40) < random.integers(1, 39)
        keep = score >= random.integers(7)
        theirs = metrics.precision_recall_fscore_support(truth, keep, average="binary", zero_division=0)[:3]
        ours = list(evaluation.measure(methods.Prediction(score, keep), truth).values())
        worst = max(worst, np.abs(np.subtract(ours, [*theirs, metrics.roc_auc_score(truth, score)])).max())
    yield Check(
        "relevance: precision, recall, F1, AUC", "scikit-learn", "largest error", worst, at_most=1e-12
    )


def check_coverage():
    """Scores as a good filter has them, and as one has that fails for most readers."""
    random, means, leads = np.random.default_rng(0), [], []
    for readers in (10, 30, 100):
        good, poor = (
            random.beta(3, 5, (400, readers)) * (random.random((400, readers)) < working)
            for working in (0.95, 0.1)
        )
        for scores, truth in ((good, 0.95 * 3 / 8), (poor, 0.1 * 3 / 8)):
            means.append(_covered(scores, (0, 1), truth))
        close = good * (random.random(good.shape) < 0.9)  # a rival that differs for few readers
        for rival, truth in ((poor, 0.85 * 3 / 8), (close, 0.095 * 3 / 8)):
            leads.append(_covered(good - rival, (-1, 1), truth))
    witness = "400 simulated studies each of 10, 30 and 100 readers"
    # The added extremes widen the interval by about a half: the price of covering with few readers.
    for name, found in (("mean over readers", means), ("difference of methods", leads)):
        coverage, width = np.transpose(found)
        yield Check(f"relevance: {name}", witness, "lowest coverage", coverage.min(), at_least=0.93)
        yield Check(
            f"relevance: {name}", witness, "median width over the ideal", np.median(width), at_most=1.6
        )


def check_questions():
    """Eight ratings that the filter asked for, against eight of posts drawn at random."""
    gains, random = [], np.random.default_rng(0)
    for seed in range(8):
        posts, interactions = town(300, seed=seed)
        community, texts = build_community(posts, interactions), read_texts(posts["text"], seed=0)
        pool, targets = np.arange(200), np.arange(200, 300)
        for subject in SUBJECTS:
            truth = (posts["subject"] == subject).to_numpy()

            def taught(rated, community=community, texts=texts, truth=truth, pool=pool, targets=targets):
                unmoved, rated = Examples(pool, np.zeros(len(pool), dtype=bool)), np.sort(rated).astype(int)
                return default.train(community, texts, "me", unmoved, Examples(rated, truth[rated]), targets)

            asked = []
            for _ in range(8):
                worth = taught(asked).worth_asking(pool)
                worth[asked] = 0
                asked.append(worth.argmax())
            chosen, *drawn = (
                metrics.roc_auc_score(truth[targets], taught(rated).chance(targets))
                for rated in (asked, *(random.choice(pool, 8, replace=False) for _ in range(3)))
            )
            gains.append(chosen - np.mean(drawn))
    witness = "random questions, 32 simulated readers"
    yield Check(
        "relevance: the ratings asked for", witness, "gain in AUC after 8", np.mean(gains), at_least=0
    )


def check_paper_method(data):
    given, material, episodes = _real(data)
    recipe, names = (
        Recipe(given.posts.to_dicts(), given.interactions.to_dicts()),
        material.community.posts["post"],
    )
    feature_error = score_error = 0
    for task in [episode.task for episode in episodes[::8]]:
        history, targets = names[task.history.rows].to_list(), names[task.targets].to_list()
        error = methods.paper_features(material, task, topics=False) - recipe.features(
            task.reader, history, targets
        )
        feature_error = max(feature_error, np.abs(error).max())
        theirs = recipe.predict(task.reader, history, task.history.relevant, targets, topics=False)
        score_error = max(score_error, np.abs(methods.paper(material, task).score - theirs).max())
    witness = "networkx and scikit-learn, 13 real readers"
    yield Check("relevance: the paper's features", witness, "largest error", feature_error, at_most=1e-8)
    yield Check("relevance: the paper's SVM scores", witness, "largest error", score_error, at_most=0.02)


def check_prior(data):
    """The shipped prior is the fit pooled over every second reader, rounded."""
    _, material, episodes = _real(data)
    episodes, signals = episodes[::2], len(default.PRIOR)
    features, relevant = [], []
    for own_level, episode in zip(np.eye(len(episodes)), episodes, strict=True):
        task, recent = episode.task, episode.task.history.take(slice(-default.HALF_LIFE, None))
        learned = default.train(
            material.community, material.texts, task.reader, task.history, Examples(), task.targets
        )
        rows = learned.signals(np.r_[recent.rows, task.targets])[:, :signals]
        features.append(np.c_[rows, np.tile(own_level, (len(rows), 1))])
        relevant.append(np.r_[recent.relevant, episode.truth])
    start = np.r_[np.zeros(signals), np.full(len(episodes), default.BASE_LOG_ODDS)]
    labels = np.concatenate(relevant)
    pooled = Posterior(start, np.eye(len(start))).updated(np.vstack(features), labels, np.ones(len(labels)))
    gap = np.abs(pooled.mean[:signals] - list(default.PRIOR.values())).max()
    yield Check(
        "relevance: the default's prior", "a fit pooled over 52 real readers", "largest gap", gap, at_most=0.1
    )


def check_real_readers(data):
    posts, interactions, episodes = _files(data)
    scores = skewscope.relevance.evaluate(posts, interactions, episodes=episodes).tables["scores"]
    readers = scores["reader"].unique().sort()
    for witness, chosen in (("104 real readers", readers), ("the 52 not used in development", readers[1::2])):
        table = (
            scores.filter(pl.col("reader").is_in(chosen.to_list()))
            .group_by("method")
            .agg(pl.col("f1", "auc").mean(), zero=(pl.col("f1") == 0).mean())
        )
        ours, paper = (table.filter(method=name).row(0, named=True) for name in ("default", "paper-topics"))
        best = table.filter(pl.col("method").is_in(BASELINES)).max().row(0, named=True)
        name = "relevance: the default filter"
        yield Check(name, witness, "mean F1", ours["f1"], at_least=0.33)
        yield Check(name, witness, "AUC above the paper's method's", ours["auc"] - paper["auc"], at_least=0.1)
        yield Check(name, witness, "F1 over the best baseline's", ours["f1"] / best["f1"], at_least=1.15)
        yield Check(name, witness, "AUC above the best baseline's", ours["auc"] - best["auc"], at_least=0.05)
        yield Check(name, witness, "share of readers at F1 = 0", ours["zero"], at_most=0.1)


def _covered(studies, limits, truth):
    """The coverage, and the mean width over that of the middle 95% of the studies' means."""
    low, high = np.transpose(
        [(one.low, one.high) for one in (bounded_mean_interval(row, limits) for row in studies)]
    )
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low) / (
        2 * 1.96 * studies.mean(axis=1).std()
    )


def _files(data):
    return [
        data / "relevance" / "foc-community" / f"{name}.csv.gz"
        for name in ("posts", "interactions", "episodes")
    ]


@cache
def _real(data):
    posts, interactions, episodes = _files(data)
    given = read_inputs(
        posts, interactions, episodes=episodes, ratings=None, column=(), date_order=None, timezone=None
    )
    community = build_community(given.posts, given.interactions)
    found = list(from_roles(community, given.labels))
    return given, methods.Material(community, [episode.task for episode in found], 0), found
