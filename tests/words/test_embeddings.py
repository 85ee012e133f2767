import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors

from skewscope.errors import InputError
from skewscope.words import embeddings, weat
from tests.words.files import as_text


def embed(source, *words, templates=(), lowercase=False):
    (embedding,) = embeddings.embed(source, words, templates=templates, lowercase=lowercase, names=())
    return embedding


def test_a_file_gensim_a_mapping_and_a_function_agree_side_by_side(vectors, sets, tmp_path):
    (tmp_path / "glove.txt").write_bytes(as_text(vectors))
    keyed = KeyedVectors(12)
    keyed.add_vectors(list(vectors), list(vectors.values()))
    sources = [
        tmp_path / "glove.txt",
        keyed,
        vectors,
        lambda texts: [7 * vectors[t].astype(float) for t in texts],
    ]
    table = weat(sources, **sets).tables["weat"]
    assert table["embedding"].to_list() == ["glove", "vectors 2", "vectors 3", "function"]
    assert np.ptp(table.select("effect_size", "low", "p").to_numpy(), axis=0) == pytest.approx(0, abs=1e-12)
    assert weat(sources[:2], **sets, name=["old", "new"]).tables["weat"]["embedding"].to_list() == [
        "old",
        "new",
    ]


def test_a_fasttext_model_makes_up_no_vector():
    model = FastText([["rose", "tulip"]], vector_size=4, min_count=1, bucket=50, workers=1)
    assert list(embed(model, "rose", "roses").vectors) == ["rose"]


def test_letter_case_counts_unless_the_vocabulary_has_no_capitals():
    uncased = {"bill": [1, 0], "new_york": [0, 1]}
    assert embed(uncased, "Bill", "New York").respelled == {"Bill": "bill", "New York": "new_york"}
    cased = uncased | {"Amy": [1, 1]}
    assert (embed(cased, "Bill").vectors, embed(cased, "Bill").in_lower_case) == ({}, {"Bill"})
    assert embed(cased, "Bill", lowercase=True).respelled == {"Bill": "bill"}


def test_a_phrase_is_never_put_together_from_its_words():
    assert embed({"ice": [1, 0], "cream": [0, 1]}, "ice cream").vectors == {}


def test_a_vector_without_a_direction_is_a_missing_word():
    table = {"zero": [0, 0], "nan": [np.nan, 1], "none": None, "good": [3, 4]}
    for source in (table, lambda texts: [table[text] for text in texts]):
        assert {word: row.tolist() for word, row in embed(source, *table).vectors.items()} == {
            "good": [0.6, 0.8]
        }


def test_more_templates_add_no_certainty(vectors, sets):
    def encode(texts):
        return np.array([vectors[text.split()[-1]] for text in texts])

    plain = weat(encode, **sets).tables["weat"]
    many = weat(encode, **sets, template=[f"{{in}} sentence {n} {{}}" for n in range(9)]).tables["weat"]
    assert many["p"][0] == plain["p"][0] == 1 / 924
    assert many["low"][0] == pytest.approx(plain["low"][0])


def test_a_word_s_vector_is_the_mean_direction_of_its_sentences():
    table = {"a rose": [10, 0], "the rose": [0, 1]}
    embedding = embed(lambda texts: [table[text] for text in texts], "rose", templates=["a {}", "the {}"])
    assert embedding.vectors["rose"] == pytest.approx([0.5**0.5] * 2)


@pytest.mark.parametrize(
    ("source", "templates", "cause"),
    [
        ("glove.6B.300d.txt", (), "does not exist"),
        (42, (), "holds no vectors"),
        ([], (), "No vectors"),
        ({"a": [1, 2], "b": [1]}, (), "all of one length"),
        (lambda texts: [[1, 2]], (), "one vector for each"),
        (lambda texts: texts, "no place", "has no {}"),
        ({"a": [1, 2]}, "This is {}.", "needs a sentence encoder"),
    ],
)
def test_what_cannot_be_embedded_is_refused(source, templates, cause):
    with pytest.raises(InputError, match=cause):
        embed(source, "a", "b", templates=templates)


def test_accents_count_unless_the_vocabulary_has_none():
    def found(vocabulary):
        vectors = {token: [1.0, at] for at, token in enumerate(vocabulary)}
        (embedding,) = embeddings.embed(vectors, ["médico", "año"], templates=(), lowercase=False, names=())
        return sorted(embedding.respelled.get(word, word) for word in embedding.vectors)

    assert found(["medico", "ano", "casa"]) == ["ano", "medico"]
    assert found(["médico", "ano", "casa"]) == ["médico"]
