"""What the reader guesses is right, or refused with the option that mends it, and always told."""

import shutil

import polars as pl
import pytest

from skewscope import InputError, feed
from skewscope.feed_data.read import read_impressions
from tests.feed.studies import assert_same_tables, small

HEADER = "viewer,seen_at,position,post,source\n"


@pytest.fixture(scope="module")
def study():
    return small(viewers=3, days=3, hidden=0.3)


def viewers_of(impressions, **options):
    report = feed.audit(impressions, method="none", **options)
    return report.tables["viewers"].select("viewer", "snapshots", "impressions").rows()


@pytest.mark.parametrize("without", [[], ["snapshot"]])
@pytest.mark.parametrize("seconds", [0, 7])
def test_viewers_under_an_unknown_name_are_refused_with_their_column(study, without, seconds):
    scrolled = pl.duration(seconds=seconds * (3 * pl.col("position") + pl.col("viewer").rank("dense")))
    rows = study.impressions.with_columns(
        pl.col("seen_at") + scrolled,
        snapshot=pl.col("viewer") + pl.col("snapshot"),
        site=pl.col("position") % 2,
    )
    rows = rows.rename({"viewer": "utente"}).drop(without)
    with pytest.raises(InputError, match="--column viewer=utente"):
        feed.audit(rows)
    assert len(viewers_of(rows, column="viewer=utente")) == 3


def test_italy_under_another_name_for_its_accounts_is_refused(shared_data):
    rows = pl.read_csv(shared_data / "italy2018/impressions.csv.gz", infer_schema=False).drop("profile")
    for table in (rows, rows.drop("timelineId")):
        with pytest.raises(InputError, match="--column viewer=utente"):
            read_impressions(table.rename({"bot": "utente"}))


def test_times_of_publication_are_not_taken_for_the_times_of_snapshots(study):
    rows = study.impressions.drop("snapshot").rename({"seen_at": "quando", "published_at": "date"})
    with pytest.raises(InputError, match="--column snapshot=quando"):
        feed.audit(rows)


@pytest.mark.parametrize(
    "name",
    ["{v}-{d}.csv", "{v}/{d}.csv", "{v}_{d:%Y%m%d}_0900.csv", "{d:%d.%m.%Y} {v}.csv", "{v} day {d.day}.csv"],
)
def test_daily_files_are_their_accounts(study, tmp_path, name):
    for (viewer, day), rows in study.impressions.group_by("viewer", pl.col("seen_at").dt.date()):
        (path := tmp_path / name.format(v=viewer, d=day)).parent.mkdir(exist_ok=True)
        rows.drop("viewer").write_csv(path)
    assert viewers_of(tmp_path) == viewers_of(study.impressions)


def test_numbers_that_only_look_like_dates_are_still_viewers(study, tmp_path):
    for number, (_, rows) in enumerate(study.impressions.group_by("viewer")):
        rows.drop("viewer").write_csv(tmp_path / f"20101{number}.csv")
    assert len(viewers_of(tmp_path)) == 3


def test_a_copy_of_a_file_is_no_other_viewer(study, tmp_path):
    study.impressions.filter(viewer="v01").drop("viewer").write_csv(tmp_path / "anna.csv")
    alone = viewers_of(tmp_path)
    shutil.copy(tmp_path / "anna.csv", tmp_path / "anna (1).csv")
    assert viewers_of(tmp_path) == alone
    shutil.copy(tmp_path / "anna.csv", tmp_path / "backup.csv")
    with pytest.raises(InputError, match="are the same file"):
        viewers_of(tmp_path)
    assert len(viewers_of(tmp_path, viewers=pl.DataFrame({"viewer": ["anna", "backup"]}))) == 2


def test_exports_that_overlap_inside_a_snapshot_make_one(tmp_path):
    lines = [f"anna,2026-03-10 09:00:{5 * at:02},{at},p{at},s{at}\n" for at in range(1, 8)]
    (tmp_path / "a.csv").write_text(HEADER + "".join(lines[:6]))
    (tmp_path / "b.csv").write_text(HEADER + "".join(lines[3:]))
    assert viewers_of(tmp_path) == [("anna", 1, 7)]
    assert read_impressions(tmp_path).rows["snapshot"].n_unique() == 1


@pytest.mark.parametrize("without", [[], ["published_at"]])
def test_ids_that_are_unique_only_within_a_source_are_keyed_by_it(study, without):
    ids = study.posts.select("post", own=pl.col("post").rank().over("source").cast(int))
    seen, posts = (rows.drop(without) for rows in (study.impressions, study.posts))
    own = [rows.join(ids, on="post").drop("post").rename({"own": "post"}) for rows in (seen, posts)]
    assert_same_tables(feed.audit(own[0]), feed.audit(seen))
    report = feed.audit(own[0], posts=own[1])
    assert_same_tables(report, feed.audit(seen, posts=posts))
    assert any("unique only within a source" in note for note in report.notes)


def test_a_column_option_that_its_table_does_not_take_is_an_error(study):
    with pytest.raises(InputError, match="is a column of the posts, but label is read only from the sources"):
        feed.audit(study.impressions, posts=study.posts.with_columns(topic=1), column="label=topic")


def test_every_repair_leaves_a_note(tmp_path):
    rows = [
        f"{4 * day + at},{'' if at else 'anna'},2026-03-1{day} 09:00,{at},https://a{at}.org/x?fbclid={day},1970-01-01\n"
        for day in range(3)
        for at in range(4)
    ]
    header = "id,viewer,seen_at,position,url,published_at\n"
    (tmp_path / "feed.csv").write_text(
        header + "".join(rows[:8]) + header + "".join(rows[8:]) + "Total,,,,,\n"
    )
    report = feed.audit(tmp_path / "feed.csv")
    for repair in (
        "numbers the rows",
        "raised by 1",
        "value above",
        "header that comes again",
        "totals",
        "1970",
    ):
        assert repair in " ".join(report.notes)
    assert report.tables["exposure"].filter(k=10)["unique_posts"].to_list() == [1] * 4
