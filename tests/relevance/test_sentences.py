import polars as pl
import pytest

from skewscope import InputError
from skewscope.relevance import evaluate
from tests.relevance.simulated import town

pytest.importorskip("sentence_transformers", reason='the "sentences" extra is not installed')

ANIMALS = [
    "kittens",
    "puppies",
    "rabbits",
    "hamsters",
    "parrots",
    "ponies",
    "ducklings",
    "lambs",
    "goats",
    "cats",
]
MONEY = [
    "taxes",
    "inflation",
    "mortgages",
    "dividends",
    "bonds",
    "budgets",
    "loans",
    "tariffs",
    "banks",
    "debt",
]


def test_sentence_embeddings_carry_a_taste_over_to_words_never_rated():
    posts, interactions = town(20)
    words = [word for pair in zip(ANIMALS, MONEY, strict=True) for word in pair]
    posts = posts.with_columns(text=pl.Series(words), source=pl.lit("one"), link=None, type=None)
    options = {
        "ratings": posts.select("post", rating=pl.col("text").is_in(ANIMALS)),
        "method": "default",
        "reader": "me",
    }
    report = evaluate(
        posts, interactions.head(1), sentences="sentence-transformers/all-MiniLM-L6-v2", **options
    )
    assert report.tables["scores"]["auc"].item() == 1
    assert evaluate(posts, interactions.head(1), **options).tables["scores"]["auc"].item() < 0.8


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(InputError, match="no sentence encoder"):
        evaluate(*town(200), sentences=str(tmp_path))
