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
