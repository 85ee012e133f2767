import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import skewscope
from skewscope import InputError
from skewscope.relevance import evaluate
from tests.relevance.simulated import episodes_of, town

POSTS, INTERACTIONS = town(260)
READERS = ["council1.example", "garden0.example", "science2.example"]
EPISODES = episodes_of(POSTS, INTERACTIONS, READERS)
RATINGS = EPISODES.select("reader", "post", rating="label")
METHODS = ["default", "paper", "paper-topics", "everything", "newest", "most-interactions"]


def predictions(report, reader):
    return report.tables["predictions"].filter(reader=reader).drop("relevant")


@pytest.fixture
def files(tmp_path):
    tables = {"posts": POSTS, "interactions": INTERACTIONS, "episodes": EPISODES}
    for name, table in tables.items():
        table.write_csv(tmp_path / f"{name}.csv")
    return [tmp_path / f"{name}.csv" for name in tables]


def test_the_command_scores_each_reader_with_each_method(cli, files, tmp_path):
    outcome = cli(
        "relevance", "evaluate", *files[:2], "--episodes", files[2], "--json", "--out", tmp_path / "r.html"
    )
    scores = pl.DataFrame(outcome.json["tables"]["scores"])
    assert scores.columns == ["reader", "method", "precision", "recall", "f1", "auc"]
    assert scores.select("reader", "method").rows() == [
        (who, method) for who in READERS for method in METHODS
    ]
    for row in outcome.json["tables"]["means"]:
        assert row["low"] <= row["mean"] <= row["high"]
        assert row["mean"] == pytest.approx(scores.filter(method=row["method"])[row["measure"]].mean())
    assert "<svg" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    "labels",
    [
        {"episodes": EPISODES},
        {"episodes": EPISODES, "protocol": "paper"},
        {"ratings": RATINGS},
        {"reader": READERS},
    ],
    ids=["episodes", "paper protocol", "ratings", "interactions alone"],
)
def test_what_a_reader_did_to_the_targets_changes_no_prediction(labels):
    reader = READERS[1]
    before = predictions(evaluate(POSTS, INTERACTIONS, **labels), reader)
    targets = before["post"].unique().to_list()
    answers = (pl.col("actor") == reader) & pl.col("post").is_in(targets)
    assert INTERACTIONS.filter(answers).height
    flip = (pl.col("^label|rating$") + pl.col("post").is_in(targets)) % 2
    flipped = {name: labels[name].with_columns(flip) for name in labels.keys() & {"episodes", "ratings"}}
    shared = pl.DataFrame({"actor": reader, "post": targets, "kind": "share"})
    for interactions in (INTERACTIONS.filter(~answers), pl.concat([INTERACTIONS, shared], how="diagonal")):
        after = evaluate(POSTS, interactions, **labels | flipped)
        assert_frame_equal(predictions(after, reader), before, check_exact=True)


def test_a_reader_is_one_person_however_the_tables_and_options_spell_them():
    own, loud = RATINGS.filter(reader=READERS[0]), "@" + READERS[0].upper()
    before = evaluate(POSTS, INTERACTIONS, ratings=own)
    for after in (
        evaluate(POSTS, INTERACTIONS, ratings=own.with_columns(reader=pl.lit(loud))),
        evaluate(POSTS, INTERACTIONS, ratings=own.drop("reader"), reader=loud),
        evaluate(POSTS.with_columns(source="@" + pl.col("source")), INTERACTIONS, ratings=own),
    ):
        assert_frame_equal(after.tables["predictions"], before.tables["predictions"])
        assert after.warnings == []


def test_a_reader_who_is_no_actor_and_posts_without_text_are_pointed_out():
    ratings = POSTS.select("post", reader=pl.lit("newcomer"), rating=pl.int_range(pl.len()) % 3 == 0)
    no_text, stranger = evaluate(POSTS.drop("text"), INTERACTIONS, ratings=ratings, method="newest").warnings
    assert "--column text=" in no_text
    assert "No interaction is by reader newcomer" in stranger


def test_ratings_that_the_readers_own_likes_would_give_away_are_refused():
    ratings = RATINGS.filter(reader=READERS[0]).drop("reader")
    with pytest.raises(InputError, match="Add --reader"):
        evaluate(POSTS, INTERACTIONS, ratings=ratings)
    with pytest.raises(InputError, match=f"call the reader {READERS[0]}"):
        evaluate(POSTS, INTERACTIONS, ratings=ratings, reader="misspelt")


def test_a_saved_report_names_no_reader_and_is_verified(files, cli, tmp_path):
    options = ["--reader", READERS[1], "--method", "newest", "--out", tmp_path / "r.json"]
    assert cli("relevance", "evaluate", *files[:2], *options).status == 0
    assert READERS[1] not in (tmp_path / "r.json").read_text()
    assert cli("verify", tmp_path / "r.json").status == 0


def test_a_study_gives_what_its_tables_give(cli, tmp_path):
    skewscope.study.init(study := tmp_path / "town.study")
    skewscope.study.add(study, posts=POSTS, interactions=INTERACTIONS)
    RATINGS.write_csv(ratings := tmp_path / "ratings.csv")
    outcome = cli("relevance", "evaluate", study, "--ratings", ratings, "--json")
    expected = evaluate(POSTS, INTERACTIONS, ratings=RATINGS).tables["scores"]
    assert_frame_equal(pl.DataFrame(outcome.json["tables"]["scores"]), expected)


def test_the_column_of_ratings_can_be_named():
    before, after = (
        evaluate(POSTS, INTERACTIONS, ratings=RATINGS.rename({"rating": name}), column=f"rating={name}")
        for name in ("rating", "Urteil")
    )
    assert_frame_equal(after.tables["scores"], before.tables["scores"])


def test_real_readers_interactions_with_their_targets_change_no_prediction(shared_data):
    folder = shared_data / "relevance" / "foc-community"
    posts, done, episodes = (
        pl.read_csv(folder / f"{name}.csv.gz") for name in ("posts", "interactions", "episodes")
    )
    options = {"episodes": episodes, "reader": "u0409"}
    answers = episodes.filter(reader="u0409", role="target").select("post_id", actor="reader")
    without = done.join(answers, on=["actor", "post_id"], how="anti")
    assert without.height < done.height
    before, after = (evaluate(posts, table, **options).tables["predictions"] for table in (done, without))
    assert_frame_equal(after, before, check_exact=True)


def test_counts_in_the_posts_are_not_read_since_they_hold_the_answers():
    telling = POSTS.join(
        EPISODES.filter(reader=READERS[0]).select("post", likes="label"), on="post", how="left"
    )
    before, after = (
        evaluate(posts, INTERACTIONS, episodes=EPISODES, method="default") for posts in (POSTS, telling)
    )
    assert_frame_equal(after.tables["predictions"], before.tables["predictions"])


def test_a_comment_on_an_old_post_made_after_the_split_is_not_known():
    late = pl.DataFrame(
        {"actor": READERS[0], "post": POSTS["post"][:40], "kind": "comment", "at": POSTS["published_at"][-1]}
    )
    before, after = (
        evaluate(POSTS, done, episodes=EPISODES) for done in (INTERACTIONS, INTERACTIONS.vstack(late))
    )
    assert_frame_equal(predictions(after, READERS[0]), predictions(before, READERS[0]))


def test_row_order_and_the_kind_of_frame_change_nothing():
    shuffled = [
        table.sample(fraction=1, shuffle=True, seed=1).to_pandas()
        for table in (POSTS, INTERACTIONS, EPISODES)
    ]
    before, after = (
        evaluate(POSTS, INTERACTIONS, episodes=EPISODES),
        evaluate(*shuffled[:2], episodes=shuffled[2]),
    )
    for name, table in before.tables.items():
        assert_frame_equal(after.tables[name], table, check_exact=True)


def test_the_default_beats_every_other_method_where_readers_have_a_subject():
    report = evaluate(*town(500, seed=3))
    assert set(report.tables["differences"].filter(measure="f1")["verdict"]) == {"better"}
    assert {finding.code for finding in report.findings} == {"default-better"}


def test_ratings_are_split_by_time():
    report = evaluate(POSTS, INTERACTIONS, ratings=RATINGS.head(50).reverse(), method="newest")
    assert report.tables["predictions"]["post"].to_list() == RATINGS["post"][30:50].to_list()


def test_the_papers_protocol_predicts_20_posts_with_text_and_needs_40():
    posts = POSTS.with_columns(text=pl.when(pl.int_range(pl.len()) % 7 > 0).then("text"))
    ratings = pl.concat([RATINGS.filter(reader=READERS[0]), RATINGS.filter(reader=READERS[1]).head(39)])
    report = evaluate(posts, INTERACTIONS, ratings=ratings, protocol="paper", method="paper")
    with_text = posts.drop_nulls("text").filter(pl.col("source") != READERS[0])
    assert report.tables["predictions"]["post"].to_list() == with_text["post"][-20:].to_list()
    assert report.warnings == [f"Left out, as they lack 40 posts with text: reader {READERS[1]}."]


def test_a_reader_without_a_relevant_target_has_no_score_rather_than_zero():
    unmoved = (pl.col("reader") == READERS[0]) & (pl.col("role") == "target")
    report = evaluate(POSTS, INTERACTIONS, episodes=EPISODES.with_columns(label=pl.col("label") * ~unmoved))
    assert report.tables["scores"].filter(reader=READERS[0])["f1"].null_count() == len(METHODS)
    assert set(report.tables["means"]["readers"]) == {2}
    assert READERS[0] in report.warnings[0]


def test_history_from_after_the_split_is_left_out_with_a_warning():
    last = pl.int_range(pl.len()) == pl.len() - 1
    episodes = EPISODES.with_columns(role=pl.when(last).then(pl.lit("history")).otherwise("role"))
    report = evaluate(POSTS, INTERACTIONS, episodes=episodes, method="everything")
    assert report.warnings == ["Left out 1 history post published after the reader's first target."]


def test_a_repost_among_the_posts_is_a_share():
    shares = INTERACTIONS.filter(kind="share")
    reposts = POSTS.join(shares.select("post", shared_by="actor", shared_at="at"), on="post")
    before = evaluate(POSTS, INTERACTIONS, episodes=EPISODES)
    posts = pl.concat([POSTS, reposts], how="diagonal")
    after = evaluate(posts, INTERACTIONS.filter(pl.col("kind") != "share"), episodes=EPISODES)
    assert_frame_equal(after.tables["predictions"], before.tables["predictions"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ratings": RATINGS}, "Give one of them"),
        ({"method": "best"}, 'method cannot be "best"'),
        ({"column": "text=Inhalt"}, 'no input has a column "Inhalt"'),
        ({"column": "txt=text"}, "txt is not one of"),
        ({"interactions": INTERACTIONS.rename({"post": "parent"}).with_row_index("id")}, 'no column "post"'),
        ({"interactions": None}, "interactions are missing"),
        ({"reader": "nobody"}, "no reader nobody"),
        ({"posts": POSTS.drop("source")}, 'no column "source"'),
        ({"posts": POSTS.vstack(POSTS.head(1).with_columns(source=pl.lit("x")))}, "row 261.*another author"),
        (
            {"interactions": INTERACTIONS.with_columns(kind=pl.lit("poke"))},
            'row 1: "poke".*like, comment and share',
        ),
        ({"interactions": INTERACTIONS.with_columns(post="x" + pl.col("post"))}, "spell their ids alike"),
        ({"episodes": EPISODES.with_columns(label=3)}, 'row 1: "3" in column "label"'),
        ({"episodes": EPISODES.vstack(EPISODES.head(1).with_columns(role=pl.lit("target")))}, "another role"),
        ({"episodes": EPISODES.filter(role="target")}, "No reader has both a history"),
        ({"episodes": None, "interactions": INTERACTIONS.head(3)}, "Nobody interacted"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"posts": POSTS, "interactions": INTERACTIONS, "episodes": EPISODES} | change)


@settings(max_examples=25)
@given(st.integers(2, 12), st.integers(0, 99), st.sampled_from([None, "", "same words"]), st.booleans())
def test_any_tiny_community_gives_finite_scores(size, seed, text, simultaneous):
    random = np.random.default_rng(seed)
    posts = POSTS.head(size).with_columns(text=pl.lit(text, pl.String))
    if simultaneous:
        posts = posts.with_columns(pl.col("published_at").min())
    done = pl.DataFrame({"actor": random.choice(["me", "you"], 3), "post": random.choice(posts["post"], 3)})
    ratings = posts.select("post", reader=pl.lit("me"), rating=random.random(size) < 0.5)
    report = evaluate(posts, done, ratings=ratings)
    assert report.tables["predictions"]["score"].is_finite().all()
    assert report.json()
