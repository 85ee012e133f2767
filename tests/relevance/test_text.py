import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from skewscope.relevance.paper import count_stems, topic_flags
from skewscope.relevance.text import read_texts
from tests.relevance.simulated import town


def test_word_weights_equal_scikit_learns():
    text = town(80)[0]["text"]
    ours = read_texts(text, seed=0).words
    theirs = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(text)
    assert (ours @ ours.T).toarray() == pytest.approx((theirs @ theirs.T).toarray())


@pytest.mark.parametrize(
    "texts",
    [
        ["Кошка спит дома", "КОШКА ест рыбу", "поезд идёт быстро", "поезд опоздал"],
        ["今天足球比赛很精彩", "我喜欢看足球比赛", "股票市场下跌了", "分析股票市场"],
        ["ฟุตบอลสนุก", "ชอบฟุตบอล", "ตลาดหุ้นตก", "ข่าวตลาดหุ้น"],
        ["مباراة القدم اليوم", "أحب مباراة القدم", "سوق الأسهم هبط", "تحليل سوق الأسهم"],
        ["🐈", "🐈!", "🚂", "🚂🚂"],
    ],
)
def test_posts_on_one_subject_are_alike_in_any_script(texts):
    meaning = read_texts(pl.Series(texts), seed=0).meaning
    assert meaning[0] @ meaning[1] > 0.5 > 0 > meaning[0] @ meaning[2]


def test_posts_without_words_are_like_nothing():
    assert not read_texts(pl.Series(["", "…", ""]), seed=0).meaning.any()


def test_english_and_german_lose_their_stop_words_and_endings():
    texts = ["The gardens, and a GARDEN!", "Die Häuser und das Haus", "They die in the war"]
    counts = count_stems(pl.Series(texts))
    assert [row[row > 0].tolist() for row in counts.toarray()] == [[2], [2], [1, 1]]


def test_a_post_without_words_has_no_topic_and_any_other_has_one():
    flags = topic_flags(count_stems(pl.Series(["", "apple pear", "apple plum", "train bus"])), 0)
    assert flags.any(axis=1).tolist() == [False, True, True, True]


def test_an_encoder_takes_the_place_of_latent_semantic_analysis():
    vectors = np.array([[1.0, 0], [1, 0.1], [0, 1]])
    meaning = read_texts(pl.Series(["cat", "Katze", "train"]), seed=0, encoder=lambda texts: vectors).meaning
    assert meaning[0] @ meaning[1] > 0.9
