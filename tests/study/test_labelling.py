import polars as pl

import skewscope
from skewscope.study.labelling import read_answers, read_sample, save_answer, save_labels, save_sample
from skewscope.study.loading import load
from tests.study.samples import impressions


def sample_of(*posts):
    rows = pl.DataFrame({"post": posts, "text": [f"words of {post}" for post in posts]})
    return rows.select(
        "post",
        "text",
        of=pl.lit("topic=health"),
        link=None,
        chance=1 / 3,
        round=1,
        order=-pl.int_range(pl.len()),
    )


def test_labels_replace_their_own_columns_and_are_exported(study, tmp_path):
    skewscope.study.add(study, impressions())
    save_labels(study, pl.DataFrame({"post": ["p0-1", "p0-2"], "topic": "health", "topic_score": 0.25}))
    save_labels(study, pl.DataFrame({"post": ["p0-1", "p0-2"], "topic": ["sport", None], "tone": "calm"}))
    skewscope.study.export(study, tmp_path / "out")
    for posts in (load(study).posts, pl.read_parquet(tmp_path / "out" / "posts.parquet")):
        assert posts.select("post", "topic", "topic_score", "tone").rows() == [
            ("p0-1", "sport", "0.25", "calm"),
            ("p0-2", None, "0.25", "calm"),
        ]


def test_a_sample_comes_back_in_its_order_and_answers_are_kept_by_coder(study):
    save_sample(study, sample_of("old"))
    save_sample(study, sample_of("a", "b"))
    assert read_sample(study).select("post", "chance").rows() == [("b", 1 / 3), ("a", 1 / 3)]
    for coder, answer in [("x", "no"), ("y", "skip"), ("x", "yes"), ("z", "no"), ("z", None)]:
        save_answer(study, "topic=health", "a", coder, answer)
    assert read_answers(study).select("coder", "answer").rows() == [("y", "skip"), ("x", "yes")]


def test_what_only_a_forgotten_viewer_saw_leaves_the_labels_and_the_sample(study):
    skewscope.study.add(
        study, [impressions(["bruno"]), impressions(["anna"]).with_columns(post="her-" + pl.col("post"))]
    )
    save_labels(study, pl.DataFrame({"post": ["her-p0-1", "p0-1"], "topic": "health"}))
    save_sample(study, sample_of("her-p0-1", "p0-1"))
    save_answer(study, "topic=health", "her-p0-1", "x", "yes")
    skewscope.study.forget(study, "anna")
    assert (read_sample(study)["post"].to_list(), load(study).posts["post"].to_list()) == (["p0-1"], ["p0-1"])
    assert b"her-p0" not in study.read_bytes()
