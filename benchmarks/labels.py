"""`labels make` beside pandas' `str.contains` and a plain transformers pipeline."""

import numpy as np
import polars as pl

from benchmarks.harness import Row, time_python

POSTS, TITLES = 1_000_000, 64
MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
RULES = {
    "health": "vaccine, virus, hospital, doctor, lab leak, masks, pandemic, médecin, вакцина, cancer",
    "politics": "election, senate, president, parliament, ballot, minister, campaign, выборы, élection, vote",
    "sport": "football, tennis, olympics, goal, league, marathon, coach, fußball, cricket, world cup",
}


def write_posts(path, size):
    """Texts of 4 to 40 words. About a sixth hold a word of the rules, and a third are not ASCII."""
    random = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlucmfwyp"))
    words = ["".join(random.choice(letters, random.integers(2, 9))) for _ in range(20_000)]
    words += [*", ".join(RULES.values()).split(", ") * 5, *["café", "😀", "новости", "The"] * 120]
    post = np.arange(size).repeat(random.integers(4, 41, size))
    rows = pl.DataFrame(
        {"post": post, "text": pl.Series(words).gather(random.integers(len(words), size=len(post)))}
    )
    rows.group_by("post", maintain_order=True).agg(pl.col("text").str.join(" ")).write_csv(path)


def by_rules(path):
    from skewscope import labels

    rules = pl.DataFrame({"label": RULES.keys(), "words": RULES.values()})
    return lambda: labels.make(path, rules=rules)


def pandas_rules(path):
    import pandas as pd

    def work():
        text = pd.read_csv(path)["text"].str.lower()
        patterns = (words.replace(", ", "|") for words in RULES.values())
        return [text.str.contains(rf"\b(?:{pattern})\b") for pattern in patterns]

    return work


def by_model(path):
    import transformers  # noqa: F401

    from skewscope import labels

    return lambda: labels.make(path, model=MODEL)


def plain_pipeline(path):
    from transformers import pipeline

    return lambda: pipeline("text-classification", MODEL)(
        pl.read_csv(path)["text"].to_list(), batch_size=32, truncation=True
    )


def rows(scratch):
    write_posts(many := scratch / "posts.csv", POSTS)
    write_posts(few := scratch / "titles.csv", TITLES)
    work, peer = f"30 rules for 3 labels, {POSTS:,} posts, CSV", "pandas: read and str.contains"
    yield Row(
        "labels make", "Python", work, time_python(by_rules, many), peer, time_python(pandas_rules, many)
    )
    work, peer = f"DistilBERT, {TITLES} posts", "transformers: a batched pipeline"
    yield Row(
        "labels make", "Python", work, time_python(by_model, few), peer, time_python(plain_pipeline, few), 1
    )
