import signal
import subprocess
import sys
from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import skewscope
from skewscope.feed_data.read import read_impressions
from skewscope.feed_data.schema import IMPRESSIONS, conform
from skewscope.study.impressions import add_impressions
from skewscope.study.loading import load
from skewscope.study.posts import add_coverage
from skewscope.study.sources import add_handles
from skewscope.study.store import open_store, transaction
from tests.feed_data.donations import samples as donated
from tests.study.samples import START, impressions


def assert_holds(study, rows):
    assert_frame_equal(load(study).impressions, conform(rows, IMPRESSIONS), check_row_order=False)


def test_adding_the_same_data_twice_changes_nothing(study):
    rows = impressions()
    tables = {
        "posts": rows.select("post", "source", "published_at").unique(),
        "sources": pl.DataFrame({"source": ["The Post"], "label": ["left"], "aliases": ["thepost|77"]}),
        "viewers": pl.DataFrame({"viewer": ["anna"], "label": ["control"]}),
        "interactions": pl.DataFrame(
            {"User": ["u", "u"], "post_id": ["p0-1", "p0-1"], "kind": ["Like", "reply"]}
        ),
    }
    first = skewscope.study.add(study, rows, **tables)
    before = study.read_bytes()
    second = skewscope.study.add(study, rows.reverse(), **tables)
    assert first.tables["added"]["stored"].to_list() == [1, 1, 12, 24, 2]
    assert "Nothing changed" in second.summary[0]
    assert study.read_bytes() == before
    assert_holds(study, rows)


ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "viewer": st.sampled_from("ab"),
            "feed": st.sampled_from([None, "home"]),
            "snapshot": st.sampled_from("12"),
            "seen_at": st.sampled_from([START, START + timedelta(seconds=1)]),
            "position": st.integers(1, 3),
            "post": st.sampled_from([None, "1", "2"]),
            "source": st.none() | st.text(max_size=2),
            "published_at": st.sampled_from([None, START]),
            "shared_by": st.sampled_from([None, "x"]),
            "sponsored": st.none() | st.booleans(),
            "likes": st.none() | st.integers(0, 2**62),
        }
    ),
    min_size=1,
    max_size=12,
)


@settings(max_examples=25)
@given(ROWS)
def test_any_impressions_come_back_as_they_went_in_faults_and_all(tmp_path_factory, rows):
    skewscope.study.init(study := tmp_path_factory.mktemp("any") / "a.study")
    frame = pl.DataFrame(rows, {name: IMPRESSIONS[name] for name in rows[0]})
    for version in (frame, frame.reverse()):
        with open_store(study) as db, transaction(db):
            add_impressions(db, version)
    assert_holds(study, frame)


def test_rows_that_fill_several_batches_are_all_stored(study, monkeypatch):
    monkeypatch.setattr("skewscope.study.store.ROWS_A_BATCH", 250)
    skewscope.study.add(study, impressions(days=70))
    assert_holds(study, impressions(days=70))


def test_a_growing_export_adds_only_what_is_new(study):
    skewscope.study.add(study, impressions(days=2).head(-2))
    report = skewscope.study.add(study, impressions(days=3))
    assert report.tables["added"].row(0) == ("impressions", 24, 10)
    assert_holds(study, impressions(days=3))


def test_a_file_that_numbers_its_snapshots_from_1_again_loses_and_merges_nothing(study):
    week = impressions()
    next_week = week.with_columns(pl.col("seen_at") + timedelta(weeks=1))
    reports = [skewscope.study.add(study, rows) for rows in (week, next_week, next_week)]
    assert "6 snapshots reused an earlier id" in reports[1].warnings[0]
    assert (load(study).snapshots.height, load(study).impressions.height) == (12, 48)


def test_a_snapshot_that_contradicts_a_stored_one_is_refused_and_nothing_is_added(study):
    skewscope.study.add(study, impressions(days=1))
    before = study.read_bytes()
    changed = impressions().with_columns(pl.col("post").replace("p0-2", "other"))
    with pytest.raises(skewscope.InputError, match=r'"anna-0".*"p0-2" at position 2.*"other"'):
        skewscope.study.add(study, changed, sources=pl.DataFrame({"source": ["The Post"]}))
    assert study.read_bytes() == before


KILLED = """
import os, signal, sys, apsw, skewscope
from tests.study.samples import impressions

def trace(cursor, sql, bindings):
    if sql.startswith(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    return True

def hook(db):
    if not db.readonly("main"):
        db.pragma("cache_size", 1)  # so that uncommitted pages reach the disk
    db.set_exec_trace(trace)

apsw.connection_hooks.append(hook)
skewscope.study.add(sys.argv[1], impressions(days=300))
"""


@pytest.mark.parametrize("statement", ["INSERT INTO impressions", "COMMIT"])
def test_a_kill_during_add_leaves_none_of_it(study, statement):
    skewscope.study.add(study, impressions(days=1))
    assert subprocess.run([sys.executable, "-c", KILLED, study, statement]).returncode == -signal.SIGKILL
    assert study.with_name("test.study-wal").stat().st_size > 0
    assert load(study).snapshots.height == 2
    assert_holds(study, impressions(days=1))


@pytest.mark.parametrize("name", ["zeeschuimer_x/home_2026.ndjson", "fbtrex_2019/facebook_summary.csv"])
def test_a_capture_is_added_with_no_flags(study, shared_data, cli, name):
    file = shared_data / "captures" / name
    assert cli("study", "add", study, file).status == 0
    columns = ["viewer", "snapshot", "seen_at", "position", "post", "source", "published_at", "sponsored"]
    read = conform(read_impressions(file).rows, IMPRESSIONS)
    assert_frame_equal(load(study).impressions[columns], read[columns], check_row_order=False)


def test_a_cut_off_line_is_kept_as_a_problem_and_forgotten_with_its_viewer(study, shared_data, tmp_path):
    (file := tmp_path / "anna.ndjson").write_bytes(
        (shared_data / "captures/zeeschuimer_x/home_2026.ndjson").read_bytes()[:-500]
    )
    assert "line 77" in skewscope.study.add(study, file).warnings[0]
    assert (load(study).impressions.height, load(study).problems.height) == (76, 1)
    skewscope.study.forget(study, "anna")
    assert b"anna.ndjson" not in study.read_bytes()
    assert "told to forget" in skewscope.study.add(study, file).warnings[0]
    assert (load(study).impressions.height, load(study).problems.height) == (0, 0)


def test_a_page_that_is_listed_by_its_handle_is_known_by_its_name(study):
    with open_store(study) as db:
        add_handles(db, pl.DataFrame({"source": ["The Post", "Other"], "handle": ["thepost", "other"]}))
    skewscope.study.add(study, sources=pl.DataFrame({"source": ["facebook.com/ThePost"]}))
    assert load(study).sources["aliases"].to_list() == [["The Post"]]


def test_times_without_a_zone_are_in_the_studys(tmp_path):
    skewscope.study.init(study := tmp_path / "rome.study", timezone="Europe/Rome")
    (file := tmp_path / "anna.csv").write_text("time,rank,post,source\n2026-01-05 10:00,1,p,The Post\n")
    skewscope.study.add(study, file)
    assert load(study).impressions.select("viewer", "seen_at").row(0) == ("anna", START)


def test_a_mistyped_column_or_no_file_is_an_error(study, cli, tmp_path):
    impressions().write_csv(file := tmp_path / "feed.csv")
    assert "no input has a column" in cli("study", "add", study, file, "--column", "likes=hearts").err
    assert "Nothing to add" in cli("study", "add", study).err
    assert load(study).impressions.is_empty()


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 5)), min_size=1, max_size=6))
def test_coverage_is_the_union_of_its_stretches(tmp_path_factory, stretches):
    skewscope.study.init(study := tmp_path_factory.mktemp("any") / "a.study")
    hour = timedelta(hours=1)
    with open_store(study) as db, transaction(db):
        for start, length in stretches:
            add_coverage(db, "a", START + start * hour, START + (start + length) * hour)
    stored = [range((a - START) // hour, (b - START) // hour) for _, a, b in load(study).coverage.rows()]
    hours = {h for start, length in stretches for h in range(start, start + length)}
    assert [h for stretch in stored for h in stretch] == sorted(hours)
    assert len(stored) == sum(h - 1 not in hours for h in hours)


def test_an_export_of_published_posts_needs_no_flag(study, tmp_path):
    export, seen = tmp_path / "crowdtangle.csv", tmp_path / "seen.csv"
    export.write_text(
        "Page Name,Post Created,URL\nDaily,2024-03-01 09:00:00 UTC,https://www.facebook.com/1/posts/22\n"
    )
    impressions().write_csv(seen)
    skewscope.study.add(study, [export, seen])
    assert load(study).posts["post"].to_list() == ["22"]
    assert_holds(study, impressions())


def test_adding_again_fills_in_and_corrects_but_erases_nothing(study):
    rows = impressions().with_columns(sponsored=pl.col("position") == 2)
    skewscope.study.add(study, rows.drop("published_at", "sponsored").with_columns(source=pl.lit("Teh Post")))
    skewscope.study.add(study, rows)
    assert_holds(study, rows)
    assert "Nothing changed" in skewscope.study.add(study, rows.drop("published_at", "sponsored")).summary[0]


@pytest.mark.parametrize("whole_first", [True, False])
def test_ids_that_restart_each_day_are_stored_once_whether_the_days_come_apart_or_together(
    study, whole_first
):
    rows = impressions().with_columns(snapshot=pl.lit("1"))
    files = [*rows.partition_by("seen_at")[::-1], rows]
    for file in files[::-1] if whole_first else files:
        skewscope.study.add(study, file)
    assert (load(study).impressions.height, load(study).snapshots.height) == (rows.height, 6)


@pytest.mark.parametrize("order", [1, -1])
def test_exports_that_overlap_inside_a_snapshot_are_one_snapshot(study, order):
    rows = impressions(["anna"], days=1, depth=6).drop("snapshot")
    rows = rows.with_columns(pl.col("seen_at") + pl.duration(seconds="position"))
    for part in [rows.head(4), rows.tail(4)][::order]:
        skewscope.study.add(study, part)
    assert (load(study).snapshots.height, load(study).impressions["position"].to_list()) == (
        1,
        [*range(1, 7)],
    )


def test_sources_that_number_their_own_posts_keep_their_own_words(study):
    rows = impressions(depth=3).with_columns(post=pl.lit("1"), text=pl.format("by {}", "source"))
    skewscope.study.add(study, rows.head(1))
    skewscope.study.add(study, rows)
    skewscope.study.forget(study, "anna")
    assert load(study).impressions["text"].to_list() == rows["text"].to_list()[9:]


def test_a_column_that_its_table_does_not_use_is_refused(study):
    posts = impressions().select("post", "source", "published_at", topic=pl.lit("sport"))
    with pytest.raises(skewscope.InputError, match="label is read only from"):
        skewscope.study.add(study, posts=posts, column="label=topic")


@pytest.mark.parametrize("absent", [[], ["snapshot"], ["snapshot", "seen_at", "source"]])
def test_rows_with_no_rank_keep_their_order_and_are_stored_once_as_their_file_grows(study, absent):
    rows = impressions(["anna"]).with_columns(post=pl.col("post").replace("p1-3", "p1-2"), source=pl.lit("s"))
    rows = rows.with_columns(position=None, published_at=None, **dict.fromkeys(absent))
    with open_store(study) as db:
        added = [
            add_impressions(db, part).impressions for part in (rows.head(6), rows.tail(9).reverse(), rows)
        ]
    kept = load(study).impressions
    assert (added, kept["post"].head(6).to_list()) == ([6, 6, 0], rows["post"].head(6).to_list())
    assert sorted(kept["post"]) == sorted(rows["post"])
    assert [kept[name].count() for name in ("position", *absent)] == [0] * (1 + len(absent))
    assert skewscope.study.status(study).summary[0] == "All is well."


@pytest.mark.parametrize("files", [1, 4])
def test_parts_of_any_size_give_the_same_study(study, tmp_path, monkeypatch, files):
    rows = impressions(["anna", "Anna", "bruno"], days=5).sample(fraction=1, shuffle=True, seed=1)
    rows = rows.with_columns(topic=pl.when(pl.col("position") > 1).then("post"))
    skewscope.study.add(study, rows)
    whole = load(study).impressions.sort(pl.all())
    skewscope.study.init(other := tmp_path / "other.study")
    for module in ("adding", "loading"):
        monkeypatch.setattr(f"skewscope.study.{module}.ROWS_A_PART", 7)
    parts = [rows] if files == 1 else rows.sort(pl.col("viewer") != "Anna").partition_by("position")
    assert skewscope.study.add(other, parts).tables["added"].rows() == [("impressions", 60, 60)]
    skewscope.study.export(other, tmp_path / "out", real_names=True)
    exported = pl.read_parquet(tmp_path / "out" / "impressions.parquet")
    assert exported.drop("topic").sort(pl.all()).equals(whole)
    assert exported["topic"].count() == 45


def test_donations_that_overlap_count_each_view_once_and_export_to_the_same_numbers(study, tmp_path):
    for round_, files in enumerate([donated.youtube_json(donated.VIEWS[1:]), donated.youtube_html()]):
        (folder := tmp_path / str(round_)).mkdir()
        for donor in ("donor1", "donor2"):
            donated.zipped(folder / f"{donor}.zip", files)
        skewscope.study.add(study, folder)
    assert load(study).impressions.height == 2 * len(donated.VIEWS)
    assert skewscope.study.status(study).summary[0] == "All is well."
    skewscope.study.export(study, tmp_path / "out")
    direct, kept, exported = (
        skewscope.feed.measure(given, of="sponsored").tables["measures"]
        for given in (folder, study, tmp_path / "out")
    )
    assert direct.equals(kept)
    assert direct.equals(exported)
