"""Impressions without a clock, a rank or a source, and what else a table can say of them."""

import numpy as np
import polars as pl
import pytest

from skewscope import InputError, feed
from skewscope.feed._load import batches, load_feed
from tests.feed.studies import assert_same_tables, small


def frame_of(loaded, *names):
    return pl.concat(loaded.each_batch(lambda batch: batch.frame(*names).cast(pl.String)))


@pytest.fixture(scope="module")
def study():
    return small(viewers=4, days=3, hidden=0.2)


@pytest.fixture
def searches():
    rows = [
        (bot, run, query, order, rank, f"{query}{order}{rank + run}")
        for bot in "ab"
        for run in (1, 2, 10)
        for query in ("cats", "dogs", "owls")
        for order in ("new", "top")
        for rank in range(1, 6)
    ]
    names = ["bot", "Run #", "Search Query", "Sort", "Rank", "Video ID"]
    return pl.DataFrame(rows, names, orient="row").sample(fraction=1, shuffle=True, seed=0)


def test_run_numbers_stand_for_days_and_several_columns_make_a_snapshot(searches):
    loaded = load_feed(
        searches, columns=["search_query"], needs=(), column=["snapshot=Search Query", "snapshot=Sort"]
    )
    assert (loaded.has("day"), loaded.has("seen_at"), loaded.has("source")) == (True, False, False)
    assert loaded.counts[:3] == (2, 36, 180)
    assert loaded.counts.dates.tolist() == [1, 2, 10]
    rows = frame_of(loaded, "viewer", "day", "search_query", "position", "post")
    assert rows.sort(pl.all()).rows() == searches.drop("Sort").cast(pl.String).sort(pl.all()).rows()


def test_a_key_that_is_not_whole_is_refused_with_the_columns_that_complete_it(searches):
    with pytest.raises(InputError, match="Try --column snapshot=Sort --column snapshot='Search Query'"):
        load_feed(searches, needs=())


def test_a_table_of_viewers_and_topics_alone_loads():
    rows = pl.DataFrame({"user": ["a", "a", "a", "b"], "topic": ["x", "x", "y", "y"], "w": [1, 2, 3, 4]})
    loaded = load_feed(rows, columns=["topic"], optional=["weight", "text"], needs=(), column="weight=w")
    assert frame_of(loaded, "viewer", "topic", "weight").rows() == rows.cast(pl.String).rows()
    assert not any(map(loaded.has, ["position", "day", "text"]))


def test_views_without_a_rank_make_a_snapshot_of_each_sitting_and_count_once_across_files(tmp_path):
    times = ["09:00:00", "09:00:00", "09:04:00", "15:00:00"]
    lines = [f"anna,2026-03-10 {time},p\n" for time in times]
    (tmp_path / "a.csv").write_text("viewer,time,post\n" + "".join(lines[:3]))
    (tmp_path / "b.csv").write_text("viewer,time,post\n" + "".join(lines[1:]))
    assert frame_of(load_feed(tmp_path, needs=()), "snapshot")["snapshot"].to_list() == list("0001")


def test_unknown_ranks_count_among_all_posts_but_in_no_top(study):
    lost = (pl.col("position") > 4) & (pl.col("seen_at").dt.hour() < 12) | (pl.col("viewer") == "v04")
    rows = study.impressions.with_columns(position=pl.when(~lost).then("position"))
    assert load_feed(rows, needs=()).counts.impressions == rows.height
    report = feed.audit(rows, posts=study.posts)
    assert_same_tables(report, feed.audit(study.impressions.filter(~lost), posts=study.posts))
    assert any(f"rank of {rows['position'].null_count():,} impressions" in text for text in report.warnings)


@pytest.mark.parametrize("layout", ["{arm}/{v}.csv", "{arm}/bot{n}.csv", "{arm}/bot{n}/feed.csv"])
def test_a_folder_for_each_arm_names_the_groups(study, tmp_path, layout):
    for at, (viewer, rows) in enumerate(study.impressions.partition_by("viewer", as_dict=True).items()):
        path = tmp_path / layout.format(arm=["control", "treated"][at // 2], v=viewer[0], n=at % 2)
        path.parent.mkdir(exist_ok=True, parents=True)
        rows.drop("viewer").write_csv(path)
    viewers = load_feed(tmp_path).viewers
    assert [viewer.label for viewer in viewers] == ["control"] * 2 + ["treated"] * 2


def test_folders_that_are_people_give_no_labels(study, tmp_path):
    for viewer, name in zip(
        study.viewers["viewer"], ["anna/home", "anna/news", "bo/home", "bo/news"], strict=True
    ):
        study.impressions.filter(viewer=viewer).drop("viewer").write_parquet(
            tmp_path / f"{name}.parquet", mkdir=True
        )
    assert {viewer.label for viewer in load_feed(tmp_path).viewers} == {None}


def test_columns_come_from_any_table_and_several_files_of_posts(study):
    topics = study.posts.select("post", topic=pl.col("post").str.tail(1))
    loaded = load_feed(
        study.impressions,
        columns=["Topic", "rating", "site"],
        posts=[study.posts, topics],
        sources=[study.sources, study.sources.select("source", rating=pl.col("source").str.tail(2))],
        viewers=study.viewers.with_columns(site=pl.col("viewer") + "!"),
    )
    rows = frame_of(loaded, "Topic", "rating", "site", "post", "source", "viewer", "label")
    assert rows["Topic"].equals(rows["post"].str.tail(1))
    assert rows["rating"].equals(rows["source"].str.tail(2))
    assert rows["site"].equals(rows["viewer"] + "!")
    assert not rows["label"].has_nulls()
    grouping = loaded.grouping("topic")
    assert grouping.names.gather(grouping.codes).equals(loaded.posts.table["post"].str.tail(1))
    assert len(loaded.posts.pool.time) == study.posts.height


def test_a_viewer_follows_a_source_from_one_day_through_another(study):
    day = study.impressions["seen_at"].dt.date().unique().sort()[1]
    late = (pl.col("viewer") == "v02") & (pl.col("source") == "source 03")
    sources = study.sources.join(study.viewers.select("viewer"), how="cross")
    sources = sources.with_columns(**dict.fromkeys(["from", "until"], pl.when(late).then(pl.lit(str(day)))))
    loaded = load_feed(study.impressions.with_columns(is_pinned=pl.col("position") == 1), sources=sources)
    (batch,) = loaded.each_batch(lambda batch: batch)
    other_day = batch.frame("viewer", "source", "day").select(late & (pl.col("day") != day)).to_series()
    assert other_day.any()
    assert np.array_equal(batch.follows_at(batch.snapshot, batch.source), ~other_day)
    assert np.array_equal(batch.pinned, batch.position == 1)


@pytest.mark.parametrize("kind", ["csv", "ndjson", "parquet"])
def test_a_refusal_suggests_only_a_column_that_could_be_right(study, tmp_path, kind):
    rows = study.impressions.rename({"position": "serp_rank"}).with_columns(
        section=pl.lit("main"),
        description=pl.lit("words"),
        rank_name=pl.lit("top"),
        sub_rank=pl.col("serp_rank") % 2,
    )
    getattr(rows, f"write_{kind}")(tmp_path / f"feed.{kind}")
    with pytest.raises(InputError, match=r"Try --column position=serp_rank\."):
        feed.audit(tmp_path / f"feed.{kind}")
    with pytest.raises(InputError, match=r"Try --column position=NAME\."):
        feed.audit(rows.drop("serp_rank", "sub_rank", "likes"))


def test_a_guessed_column_can_be_switched_off(study):
    assert not load_feed(study.impressions, needs=(), column="position=none").has("position")


def test_views_in_a_folder_too_large_to_hold_are_those_that_would_be_held(study, tmp_path, monkeypatch):
    views = study.impressions.select("viewer", "seen_at", "post", topic=pl.col("post").str.tail(1))
    for start in range(0, views.height, 400):
        views.slice(start, 500).write_csv(tmp_path / f"{start}.csv")  # each overlaps the next
    (tmp_path / "z.csv").write_text("viewer,seen_at,post,topic" + "\n" * 48_000)

    def read():
        rows = frame_of(
            load_feed(tmp_path, columns=["topic"], needs=()), "viewer", "seen_at", "post", "topic"
        )
        return rows.sort(pl.all())

    held = read()
    monkeypatch.setattr(batches, "HELD_ROWS", 10)
    monkeypatch.setattr(batches, "BATCH_ROWS", 600)
    assert held.equals(read())
    assert held.height == views.height
