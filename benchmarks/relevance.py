"""`relevance evaluate` beside the paper's recipe in networkx and scikit-learn, on the same files."""

from benchmarks.harness import Row, time_python

PEER = "the paper's recipe in networkx and scikit-learn"


def rows(scratch):
    folder = _write(scratch / "town", 1000)
    ours, peer = time_python(evaluation, folder), time_python(recipe, folder)
    yield Row("relevance evaluate", "Python", "paper-topics: 10 readers, 1,000 posts", ours, PEER, peer)


def evaluation(folder):
    import skewscope

    files = [folder / f"{name}.csv" for name in ("posts", "interactions", "episodes")]
    return lambda: skewscope.relevance.evaluate(*files[:2], episodes=files[2], method="paper-topics")


def recipe(folder):
    import pandas as pd
    from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

    from validation.relevance_recipe import Recipe

    def work():
        posts = pd.read_csv(folder / "posts.csv", parse_dates=["published_at"]).fillna("")
        interactions = pd.read_csv(folder / "interactions.csv", parse_dates=["at"])
        method = Recipe(posts.to_dict("records"), interactions.to_dict("records"))
        for reader, episode in pd.read_csv(folder / "episodes.csv").groupby("reader"):
            history, targets = (episode[episode.role == role] for role in ("history", "target"))
            score = method.predict(
                reader, list(history.post), list(history.label), list(targets.post), topics=True
            )
            precision_recall_fscore_support(targets.label, score > 0, average="binary", zero_division=0)
            if targets.label.nunique() == 2:
                roc_auc_score(targets.label, score)

    return work


def _write(folder, size):
    from tests.relevance.simulated import episodes_of, town

    posts, interactions = town(size, people=40, seed=size)
    folder.mkdir()
    posts.write_csv(folder / "posts.csv")
    interactions.write_csv(folder / "interactions.csv")
    episodes_of(posts, interactions, posts["source"].unique().sort()[::4]).write_csv(folder / "episodes.csv")
    return folder
