"""The paper's recipe, written plainly in networkx and scikit-learn: a witness, and the benchmark's peer."""

import re
from collections import Counter, defaultdict
from functools import cache

import networkx as nx
import numpy as np
import snowballstemmer
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC


class Recipe:
    """Takes posts and interactions as lists of dictionaries."""

    def __init__(self, posts, interactions):
        self.posts = {post["post"]: post for post in posts}
        self.interactions = defaultdict(list)
        for interaction in interactions:
            self.interactions[interaction["post"]].append(interaction)
        self.stem = cache(snowballstemmer.stemmer("english").stemWord)

    def predict(self, reader, history, labels, targets, *, topics):
        """The SVM's score for each target. `history` and `targets` are post ids, oldest first."""
        features = self.features(reader, history, targets)
        if topics:
            features = np.column_stack([features, self.topics(history + targets)])
        if len(set(labels)) < 2:
            return np.zeros(len(targets))
        return SVC().fit(features[: len(history)], labels).decision_function(features[len(history) :])

    def features(self, reader, history, targets):
        feed = [self.posts[post] for post in history + targets]
        friends, unknown = {post["source"] for post in feed}, set(targets)
        cutoff = feed[len(history)]["published_at"]
        edges, counts, touched, first_publishers, first_with = Counter(), Counter(), set(), set(), {}
        for post in feed:
            name, author = post["post"], post["source"]
            for done in self.interactions[name]:
                if done["actor"] == reader:
                    if name not in unknown and (done["at"] or cutoff) <= cutoff:
                        touched.add(name)
                        edges[reader, author] += 1
                elif done["actor"] in friends and done["actor"] != author:
                    edges[done["actor"], author] += 1
                    counts[name] += 1
                    if done["kind"] == "share":
                        first_publishers.add(author)
            if post["link"] and first_with.setdefault(post["link"], author) != author:
                first_publishers.add(first_with[post["link"]])
        graph = nx.DiGraph()
        graph.add_nodes_from(friends)
        graph.add_weighted_edges_from((*edge, weight) for edge, weight in edges.items())
        hubs, authorities = nx.hits(graph, max_iter=1000, tol=1e-12)
        written = Counter(post["source"] for post in feed[: len(history)])
        liked = Counter(self.posts[post]["source"] for post in touched)
        rows = []
        for post in feed:
            name, author = post["post"], post["source"]
            percentage = (liked[author] - (name in touched)) / max(written[author] - (name not in unknown), 1)
            rows.append(
                [percentage, hubs[author], authorities[author], author in first_publishers, counts[name]]
            )
        return minmax_scale(np.array(rows, dtype=float))

    def topics(self, posts):
        counts = CountVectorizer(analyzer=self._stems).fit_transform(
            self.posts[post]["text"] or "" for post in posts
        )
        model = LatentDirichletAllocation(4, doc_topic_prior=0.1, topic_word_prior=0.01, random_state=0)
        return model.fit_transform(counts) > 0.25

    def _stems(self, text):
        words = re.findall(r"[^\W\d_]{2,}", text.lower())
        return [self.stem(word) for word in words if word not in ENGLISH_STOP_WORDS]
