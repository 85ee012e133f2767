import polars as pl
import pytest
from polars.testing import assert_frame_equal

import skewscope
from skewscope.study.impressions import add_impressions, add_viewers
from skewscope.study.sources import add_handles
from skewscope.study.store import open_store
from tests.study.samples import impressions

ITALY = (
    "viewer=bot snapshot=timelineId position=impressionOrder seen_at=impressionTime post=postId "
    "source=publisher published_at=publicationTime label=orientation label=profile"
)


def numbers(report, name):
    return report.tables[name].drop("viewer")


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_files_study_and_export_audit_to_the_same_numbers(study, shared_data, tmp_path, form):
    folder = shared_data / "italy2018"
    given = {"sources": folder / "publishers.csv", "viewers": folder / "viewers.csv", "column": ITALY.split()}
    skewscope.study.add(study, folder / "impressions.csv.gz", **given)
    skewscope.study.export(study, tmp_path / "out", format=form)
    files = skewscope.feed.audit(folder / "impressions.csv.gz", **given)
    kept, exported = skewscope.feed.audit(study), skewscope.feed.audit(tmp_path / "out")
    for name in ("exposure", "bias", "label_bias"):
        assert_frame_equal(kept.tables[name], files.tables[name])
        assert_frame_equal(numbers(exported, name), numbers(files, name), check_row_order=False)
    assert not set(exported.tables["exposure"]["viewer"]) & set(files.tables["exposure"]["viewer"])


def test_no_name_or_account_of_a_viewer_is_anywhere_in_an_export(study, tmp_path):
    own = {"post": "at://did:plc:rossi/1", "source": "rossi.test", "source_id": "did:plc:rossi"}
    own |= {"url": "https://bsky.app/profile/did:plc:rossi", "text": "I live at number 5"}
    first = (pl.col("snapshot") == "anna-0") & (pl.col("position") == 1)
    rows = impressions().with_columns(
        source_id=None,
        url=None,
        text=pl.lit("Ask @Rossi.test or @bruno@social.example"),
        shared_by=pl.lit("anna"),
    )
    rows = rows.with_columns(pl.when(first).then(pl.lit(v)).otherwise(k).alias(k) for k, v in own.items())
    skewscope.study.add(study, rows, sources=pl.DataFrame({"source": ["The Post"], "viewer": ["anna"]}))
    with open_store(study) as db:
        add_viewers(
            db, pl.DataFrame({"viewer": ["anna"], "account": ["rossi.test"], "account_id": ["did:plc:rossi"]})
        )

    skewscope.study.export(study, tmp_path / "out", format="csv")
    text = "".join(file.read_text() for file in (tmp_path / "out").iterdir()).lower()
    assert "ask @viewer or @viewer" in text
    assert not [word for word in ("anna", "bruno", "rossi", "number 5") if word in text]


@pytest.mark.parametrize(
    "author",
    [
        {"source": "@Anna"},
        {"source": "https://x.com/ANNA"},
        {"source": "Anna Rossi", "handle": "anna"},
        {"source": "Anna Rossi", "source_id": "42007"},
    ],
)
def test_a_viewers_own_post_is_known_under_any_spelling_of_its_author(study, tmp_path, author):
    own = impressions(["bruno"], days=1, depth=1).with_columns(
        post=pl.lit("own"), text=pl.lit("I live at number 5"), **{k: pl.lit(v) for k, v in author.items()}
    )
    skewscope.study.add(study, impressions(["anna"]))
    with open_store(study) as db:
        add_viewers(db, pl.DataFrame({"viewer": ["anna"], "account_id": ["42007"]}))
        add_impressions(db, own)
        add_handles(db, own)
    skewscope.study.export(study, tmp_path / "out", format="csv")
    text = "".join(file.read_text() for file in (tmp_path / "out").iterdir()).lower()
    assert not [word for word in ("anna", "42007,", "number 5") if word in text]


def test_pseudonyms_stay_the_same_and_real_names_are_an_option(study, tmp_path):
    def viewers(**options):
        skewscope.study.export(study, tmp_path / "out", **options)
        return set(pl.read_parquet(tmp_path / "out" / "impressions.parquet")["viewer"])

    skewscope.study.add(study, impressions())
    before = viewers()
    skewscope.study.add(study, impressions(["aaron"]))
    assert before < viewers()
    assert viewers(real_names=True) == {"aaron", "anna", "bruno"}


def test_a_formula_stays_text_in_a_spreadsheet_and_comes_back_whole(study, tmp_path):
    skewscope.study.add(study, impressions())
    skewscope.study.export(study, tmp_path / "out", format="csv")
    assert set(pl.read_csv(tmp_path / "out" / "impressions.csv")["source"]) == {
        "The Post",
        "'=1+1",
        "<script>",
    }
    assert "=1+1" in skewscope.feed.audit(tmp_path / "out").tables["exposure"]["source"]


def test_an_export_replaces_an_earlier_one_but_nobody_elses_files(study, tmp_path, cli):
    assert "is empty" in cli("study", "export", study, tmp_path / "out").err
    skewscope.study.add(study, impressions())
    skewscope.study.export(study, tmp_path / "out", format="csv", real_names=True)
    skewscope.study.export(study, tmp_path / "out")
    assert not list((tmp_path / "out").glob("*.csv"))
    (tmp_path / "impressions.csv").write_text("mine")
    assert "would be lost" in cli("study", "export", study, tmp_path).err
    assert (tmp_path / "impressions.csv").read_text() == "mine"
