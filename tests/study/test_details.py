from unittest.mock import ANY

import polars as pl
from polars.testing import assert_frame_equal

import skewscope
from skewscope.study.loading import load
from tests.study.samples import impressions


def with_details(viewer="anna", **columns):
    return impressions([viewer]).with_columns(
        Language=pl.when(pl.col("position") == 1).then(pl.lit("fr")).otherwise(pl.lit('e"n\n=')), **columns
    )


def test_a_tables_own_column_can_be_compared_from_the_study_and_from_a_named_export(study, tmp_path):
    files = [with_details(), with_details("bruno").rename({"Language": "language"}), impressions(["carlo"])]
    for rows in files:
        skewscope.study.add(study, rows)
    skewscope.study.export(study, tmp_path / "out", format="csv", real_names=True)
    direct, kept, exported = (
        skewscope.feed.compare(source, groups=("bruno", "carlo"), by="language").tables["differences"]
        for source in (files, study, tmp_path / "out")
    )
    assert direct.filter(value="fr", k=1)["share_a"].item() == 1
    assert_frame_equal(kept, direct)
    assert_frame_equal(exported, direct)


def test_secrets_are_not_stored_and_an_export_with_pseudonyms_has_no_own_column(study, tmp_path):
    rows = with_details(
        access_token=pl.lit("hunter2"),
        thumbnail=pl.lit("https://cdn.example/a.jpg?signature=hunter2"),
        volunteer=pl.lit("Anna Rossi"),
        raw=pl.struct(cookie=pl.lit("hunter2")),
    )
    assert "access_token and raw" in " ".join(skewscope.study.add(study, rows).summary)
    assert b"hunter2" not in b"".join(file.read_bytes() for file in study.parent.glob("test.study*"))
    assert [column.name for column in load(study).details] == ["Language", "thumbnail", "volunteer"]
    report = skewscope.study.export(study, tmp_path / "out", format="csv")
    assert "volunteer" in report.notes[0]
    assert "Rossi" not in (tmp_path / "out" / "impressions.csv").read_text()


def test_a_column_that_has_one_of_our_names_is_kept_beside_ours(study):
    rows = impressions().with_columns(page="source", source=pl.lit("extension"))
    skewscope.study.add(study, rows, column="source=page")
    ((name, value),) = [(column.name, column[0]) for column in load(study).details]
    assert (name, value) == ("own source", "extension")


def test_a_column_that_was_coded_or_corrected_later_joins_the_stored_rows(study):
    skewscope.study.add(study, with_details(topic=pl.lit("sprot")))
    recoded = impressions(["anna"]).with_columns(topic=pl.lit("sport"), tone=pl.lit("calm"))
    assert skewscope.study.add(study, recoded).summary[0] == "Stored 12 impressions."
    kept = {column.name: column[0] for column in load(study).details}
    assert kept == {"Language": "fr", "topic": "sport", "tone": "calm"}
    assert "Nothing changed" in skewscope.study.add(study, recoded).summary[0]


def test_contact_details_are_known_by_the_names_that_people_type(study):
    names = ("E-mail", "IP address", "API key", "Device ID")
    skewscope.study.add(study, with_details(**dict.fromkeys(names, pl.lit("hunter2"))))
    assert [column.name for column in load(study).details] == ["Language"]


def test_values_are_spelled_as_in_a_comparison_of_the_frame(study):
    rows = with_details(score=pl.Series([1.0, float("nan")] * 6), tags=pl.lit(["a", "b"]))
    skewscope.study.add(study, rows)
    kept = {column.name: column.head(2).to_list() for column in load(study).details}
    assert (kept["score"], kept["tags"]) == (["1", None], ["a|b", "a|b"])


def test_every_column_of_the_lists_is_kept_and_exported(study, tmp_path):
    posts = impressions(["anna"]).select(
        "post", "source", "published_at", likes=3, counted_at="seen_at", topic=pl.lit("sport")
    )
    sources = pl.DataFrame({"source": ["The Post"], "credibility": [0.5]})
    skewscope.study.add(study, impressions(), posts=posts, sources=sources)
    skewscope.study.add(study, posts=posts.with_columns(topic=None, tone=pl.lit("calm")))
    assert "Nothing changed" in skewscope.study.add(study, posts=posts, sources=sources).summary[0]
    skewscope.study.export(study, tmp_path / "out")
    for kept in (load(study).posts, pl.read_parquet(tmp_path / "out" / "posts.parquet")):
        assert kept.select("counted_at", "topic", "tone").row(0) == (posts["counted_at"][0], "sport", "calm")
    assert pl.read_parquet(tmp_path / "out" / "sources.parquet")["credibility"].to_list() == ["0.5"]


def test_weights_queries_and_spells_of_following_survive_an_export(study, tmp_path):
    rows = impressions().with_columns(weight=2, query=pl.lit("who is anna"), note=pl.lit("private"))
    sources = pl.DataFrame(
        {"source": "The Post", "viewer": "anna", "followed_from": ["2026-01-01", "2026-01-07"]}
    )
    skewscope.study.add(study, rows, sources=sources)
    assert "Nothing changed" in skewscope.study.add(study, sources=sources).summary[0]
    skewscope.study.export(study, tmp_path / "out")
    exported = pl.read_parquet(tmp_path / "out" / "impressions.parquet")
    assert (exported.select("weight", "query").row(0), "note" in exported) == (("2", ANY), False)
    assert exported["query"][0].startswith("who is @viewer")
    assert pl.read_parquet(tmp_path / "out" / "sources.parquet")[
        "followed_from"
    ].dt.day().sort().to_list() == [1, 7]


def test_a_folder_for_each_arm_labels_its_viewers(study, tmp_path):
    for arm, viewer in [("left", "a1"), ("left", "a2"), ("right", "b1"), ("right", "b2")]:
        (tmp_path / "arms" / arm).mkdir(parents=True, exist_ok=True)
        rows = impressions([viewer]).drop("viewer")
        rows.write_csv(tmp_path / "arms" / arm / f"{viewer}.csv")
    skewscope.study.add(study, tmp_path / "arms")
    assert load(study).viewers["label"].to_list() == ["left", "left", "right", "right"]
