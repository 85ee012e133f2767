import polars as pl

import skewscope
from skewscope.study.loading import load
from skewscope.study.store import open_store
from tests.study.samples import impressions


def test_nothing_of_a_forgotten_viewer_is_left_on_disk_even_while_the_study_is_open(study):
    private = impressions(["giovanna"]).with_columns(
        post="own-" + pl.col("post"), text=pl.lit("her friend's news")
    )
    likes = pl.DataFrame({"actor": ["giovanna", "carlo", "carlo"], "post": ["p0-1", "own-p0-1", "p0-1"]})
    with open_store(study) as other:
        other.execute("SELECT count(*) FROM viewers").fetchall()
        skewscope.study.add(study, [impressions(["bruno"]), private], interactions=likes)
        assert not skewscope.study.forget(study, "giovanna").failed
        assert other.execute("SELECT actor, post FROM interactions").fetchall() == [("carlo", "p0-1")]
        on_disk = b"".join(file.read_bytes() for file in study.parent.glob("test.study*"))
    assert not [trace for trace in (b"giovanna", b"her friend", b"own-") if trace in on_disk]
    assert load(study).impressions["viewer"].to_list() == ["bruno"] * 12


def test_an_unknown_viewer_is_an_error_that_lists_the_known(study, cli):
    skewscope.study.add(study, impressions())
    outcome = cli("study", "forget", study, "Ana")
    assert (outcome.status, "anna and bruno" in outcome.err) == (2, True)


def test_a_viewer_is_forgotten_and_kept_out_in_any_letter_case(study):
    likes = pl.DataFrame({"actor": ["@Anna", "carlo"], "post": "p0-1"})
    skewscope.study.add(study, impressions(), interactions=likes)
    skewscope.study.forget(study, "Anna")
    again = skewscope.study.add(study, impressions(["ANNA"]), interactions=likes)
    assert again.warnings == ["Left out viewer @Anna and ANNA, whom this study was told to forget."]
    assert set(load(study).impressions["viewer"]) == {"bruno"}
    with open_store(study) as db:
        assert db.execute("SELECT actor FROM interactions").fetchall() == [("carlo",)]
