"""`relevance evaluate` beside the paper's recipe in networkx and scikit-learn, on the same files."""

from benchmarks.harness import Row, time_command, time_python, time_script

PEER = "the paper's recipe in networkx and scikit-learn"


def rows(scratch):
    small, large = _write(scratch / "small", 200), _write(scratch / "large", 2000)
    works = {small: "10 readers, 200 posts", large: "10 readers, 2,000 posts"}
    peers = {folder: time_python(recipe, folder, True, repeat=2) for folder in works}
    for method in ("paper-topics", "default", "paper"):
        ours = {folder: time_python(evaluation, folder, method) for folder in works}
        if method == "paper":
            peers = {folder: time_python(recipe, folder, False) for folder in works}
        for folder, work in works.items():
            growth = ours[large].seconds / ours[small].seconds if folder == large else None
            name = PEER + (", without topics" if method == "paper" else "")
            yield Row(
                "relevance evaluate",
                "Python",
                f"{method}: {work}",
                ours[folder],
                name,
                peers[folder],
                5,
                growth,
            )
    for folder, work in works.items():
        files = [folder / "posts.csv", folder / "interactions.csv", "--episodes", folder / "episodes.csv"]
        ours = time_command("relevance", "evaluate", *files, "--method", "paper-topics")
        yield Row(
            "relevance evaluate",
            "command",
            f"paper-topics: {work}",
            ours,
            PEER,
            time_script(recipe, folder, True),
        )


def evaluation(folder, method):
    import skewscope

    files = [folder / f"{name}.csv" for name in ("posts", "interactions", "episodes")]
    return lambda: skewscope.relevance.evaluate(*files[:2], episodes=files[2], method=method)


def recipe(folder, topics):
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
                reader, list(history.post), list(history.label), list(targets.post), topics=topics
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
