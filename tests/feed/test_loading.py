"""A feed gives the same audit in whatever shape it is handed over."""

from datetime import UTC, datetime

import openpyxl
import polars as pl
import pytest

import skewscope
from skewscope import InputError, feed
from skewscope.feed._load import batches, load_feed
from tests.feed.studies import assert_same_tables, audit_of, small

TIMES = pl.col("seen_at", "published_at")


@pytest.fixture(scope="module")
def study():
    return small(viewers=6, days=3, boost={"source 04": 3}, gaps=0.05, sponsored=0.05)


@pytest.fixture(scope="module")
def clean(study):
    return feed.audit(study.impressions)


RESAVED = {
    "epoch seconds": lambda rows: rows.with_columns(TIMES.dt.epoch("s")),
    "epoch milliseconds": lambda rows: rows.with_columns(TIMES.dt.epoch("ms")),
    "words": lambda rows: rows.with_columns(TIMES.dt.to_string("%b %-d, %Y %I:%M:%S %p")),
    "day first": lambda rows: rows.with_columns(TIMES.dt.to_string("%d.%m.%Y %H:%M:%S"), made=pl.lit("x")),
    "offsets": lambda rows: rows.with_columns(
        TIMES.dt.convert_time_zone("Asia/Kolkata").dt.to_string("%F %T%:z")
    ),
    "positions from 0": lambda rows: rows.with_columns(pl.col("position") - 1),
    "one viewer from 0": lambda rows: rows.with_columns(pl.col("position") - (pl.col("viewer") == "v02")),
    "1970 for no time": lambda rows: rows.with_columns(
        pl.col("published_at").fill_null(datetime(1970, 1, 1, tzinfo=UTC))
    ),
    "no snapshot id": lambda rows: rows.drop("snapshot"),
    "ids that restart each day": lambda rows: rows.with_columns(snapshot=pl.col("seen_at").dt.hour()),
    "date and time apart": lambda rows: rows.with_columns(
        Date=pl.col("seen_at").dt.date(), Time=pl.col("seen_at").dt.to_string("%H:%M")
    ).drop("seen_at"),
    "other names": lambda rows: rows.rename(
        {
            "viewer": "Account",
            "position": "RANK",
            "source": "Publisher",
            "seen_at": "Timestamp",
            "post": "Post ID",
            "sponsored": "is_ad",
        }
    ),
}


@pytest.mark.parametrize("change", RESAVED)
def test_a_resaved_table_gives_the_same_audit(study, clean, tmp_path, change):
    text = RESAVED[change](study.impressions).write_csv(separator=";")
    (tmp_path / "feed.csv").write_text(f"Our feeds;;\n\n{text}\n;;\n", encoding="utf-8-sig")
    order = "day-first" if change == "day first" else None
    assert_same_tables(feed.audit(tmp_path / "feed.csv", date_order=order), clean)


def test_the_mapping_is_shown_and_a_column_option_applies_to_each_input_that_has_it(study, tmp_path, cli):
    study.impressions.rename({"position": "Rank", "source": "who"}).write_csv(tmp_path / "feed.csv")
    study.sources.rename({"source": "who", "label": "side"}).write_csv(tmp_path / "sources.csv")
    study.viewers.rename({"label": "kind"}).write_csv(tmp_path / "viewers.csv")
    options = ["--sources", tmp_path / "sources.csv", "--viewers", tmp_path / "viewers.csv"]
    options += ["--column", "source=who", "--column", "label=side", "--column", "label=kind"]
    assert "Rank as position" in cli("feed", "audit", tmp_path / "feed.csv", *options).out
    tables = cli("feed", "audit", tmp_path / "feed.csv", *options, "--json").json["tables"]
    assert (
        {row["label"] for row in tables["label_bias"]}
        == {row["label"] for row in tables["viewers"]}
        == {"left", "centre", "right"}
    )


def test_files_and_sheets_without_a_viewer_are_the_viewer_of_their_name(study, clean, tmp_path):
    (tmp_path / "feeds").mkdir()
    book = openpyxl.Workbook()
    for (name,), rows in study.impressions.with_columns(TIMES.dt.replace_time_zone(None)).group_by("viewer"):
        rows.drop("viewer").write_ndjson(tmp_path / "feeds" / f"{name}.ndjson")
        sheet = book.create_sheet(name)
        for row in [rows.columns[1:], *rows.drop("viewer").rows()]:
            sheet.append(row)
    book.save(tmp_path / "feeds.xlsx")
    assert_same_tables(feed.audit(tmp_path / "feeds"), clean)
    assert_same_tables(feed.audit(tmp_path / "feeds.xlsx"), clean)
    assert feed.audit(tmp_path / "feeds" / "v01.ndjson", viewer="me").tables["viewers"][
        "viewer"
    ].to_list() == ["me"]


@pytest.mark.parametrize("split", ["viewer", "day"])
def test_a_folder_too_large_to_hold_is_read_in_batches_to_the_same_result(
    study, tmp_path, monkeypatch, split
):
    for (name,), rows in study.impressions.with_columns(day=pl.col("seen_at").dt.day()).group_by(split):
        rows.write_parquet(tmp_path / f"{name}.parquet")
    whole = audit_of(study)
    monkeypatch.setattr(batches, "HELD_ROWS", 100)
    monkeypatch.setattr(batches, "BATCH_ROWS", 500)
    assert_same_tables(audit_of(study, impressions=tmp_path), whole)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_study_and_its_export_audit_as_the_files_did(study, tmp_path, kind):
    path = tmp_path / "my.study"
    skewscope.study.init(path)
    skewscope.study.add(
        path, study.impressions, posts=study.posts, sources=study.sources, viewers=study.viewers
    )
    skewscope.study.export(path, tmp_path / "shared", format=kind, real_names=True)
    assert_same_tables(feed.audit(path), audit_of(study))
    assert_same_tables(feed.audit(tmp_path / "shared"), audit_of(study))


def test_spellings_resolve_to_one_source_and_look_alikes_are_only_suggested(study):
    spellings = [
        "source 01",
        "@One",
        "https://x.com/one/",
        "https://www.facebook.com/profile.php?id=123456789012",
        "SOURCE 01",
    ]
    spelled = pl.lit(pl.Series(spellings)).gather(pl.col("position") % 5)
    rows = study.impressions.with_columns(
        source=pl.when(pl.col("source") == "source 01").then(spelled).otherwise("source")
    )
    sources = study.sources.with_columns(
        aliases=pl.when(pl.col("source") == "source 01").then(pl.lit("one|123456789012"))
    )
    assert_same_tables(audit_of(study, impressions=rows, sources=sources), audit_of(study))

    rows = study.impressions.with_columns(
        pl.col("source").replace({"source 02": "Source-01", "source 03": "Source 01"})
    )
    report = feed.audit(rows)
    details = dict(
        report.tables["quality"].filter(pl.col("viewer").is_null()).select("check", "detail").iter_rows()
    )
    assert details == {
        "merged_spellings": '"Source 01" is counted as "source 01"',
        "similar_names": '"Source-01" may be "source 01"',
    }
    assert "Source-01" in report.tables["exposure"]["source"]


def test_a_wide_table_of_links_takes_its_sources_from_their_domains(tmp_path):
    (tmp_path / "w.csv").write_text(
        "time,Rank 1,Rank 2\n2026-03-02 "
        "10:00,https://www.bbc.co.uk/a,https://edition.cnn.com/b\n2026-03-03 "
        "10:00,,https://news.bbc.co.uk/c\n"
    )
    exposure = feed.audit(tmp_path / "w.csv", top=[1, 2]).tables["exposure"]
    assert exposure.select("source", "k", "impressions").rows() == [
        ("bbc.co.uk", 1, 1),
        ("cnn.com", 1, 0),
        ("bbc.co.uk", 2, 2),
        ("cnn.com", 2, 1),
    ]


def test_a_cut_off_last_line_is_counted_with_its_place(study, tmp_path):
    (tmp_path / "feed.csv").write_text(
        study.impressions.drop("type", "likes", "sponsored").drop_nulls().head(50).write_csv()[:-20]
    )
    report = feed.audit(tmp_path / "feed.csv")
    assert "feed.csv, line 51" in report.tables["quality"].filter(check="unreadable")["detail"][0]
    assert report.tables["viewers"]["impressions"].sum() == 49


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows.clear(), "no rows"),
        (lambda rows: rows.with_columns(source=None), 'column "source" .* is empty in every row'),
        (lambda rows: rows.drop("position"), 'no column "position"'),
        (
            lambda rows: rows.with_columns(pl.col("position").cast(str).replace("3", "third")),
            'line 4: "third" in column "position"',
        ),
        (lambda rows: rows.with_columns(pl.col("position") - 2), "not a position"),
        (lambda rows: rows.with_columns(post=pl.lit("1.23457E+18")), "rounded"),
        (
            lambda rows: rows.with_columns(
                seen_at=pl.col("seen_at").shift(fill_value=datetime(9999, 12, 31, tzinfo=UTC))
            ),
            "line 2: .* cannot be when a feed was seen",
        ),
        (lambda rows: rows.with_columns(viewer=pl.lit("one")), "several posts in the same position"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, change, cause):
    change(small(hidden=0.5).impressions).write_csv(tmp_path / "feed.csv")
    with pytest.raises(InputError, match=cause):
        feed.audit(tmp_path / "feed.csv")


def test_a_pandas_index_is_part_of_the_table_and_mixed_objects_are_text(study, clean):
    rows = study.impressions.to_pandas()
    rows["post"] = [int(post[1:]) if post[-1] in "02468" else post for post in rows["post"]]
    assert_same_tables(feed.audit(rows.set_index(["viewer", "snapshot"])), clean)


def test_a_column_that_numbers_the_rows_is_not_taken_for_the_post(study, clean):
    rows = (
        study.impressions.with_row_index("id")
        .with_columns(url="https://example.org/" + pl.col("post"))
        .drop("post")
    )
    assert feed.audit(rows).tables["exposure"].equals(clean.tables["exposure"])


def test_a_viewer_spelled_two_ways_is_one_in_a_study_and_its_export(study, tmp_path):
    rows = study.impressions.with_columns(
        viewer=pl.when(pl.col("position") == 3).then(pl.col("viewer").str.to_uppercase()).otherwise("viewer"),
    )
    skewscope.study.init(tmp_path / "my.study")
    skewscope.study.add(tmp_path / "my.study", rows)
    skewscope.study.export(tmp_path / "my.study", tmp_path / "shared")
    assert (
        feed.audit(tmp_path / "shared").tables["viewers"].height
        == feed.audit(rows).tables["viewers"].height
        == 6
    )


def _workbook(path, sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in [
            rows.columns,
            *rows.with_columns(pl.selectors.datetime().dt.replace_time_zone(None)).rows(),
        ]:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_with_a_column_of_its_own_is_read_and_one_of_another_kind_is_named(study, clean, tmp_path):
    sheets = {name: rows for (name,), rows in study.impressions.group_by("viewer")}
    sheets["v02"] = sheets["v02"].with_columns(Notes=pl.lit("slow line"))
    sheets["v03"] = sheets["v03"].rename({"position": "Rank"})
    report = feed.audit(_workbook(tmp_path / "feeds.xlsx", sheets | {"Published": study.posts}))
    assert_same_tables(report, clean)
    assert "Sheets of feeds.xlsx that have other columns were not read: Published." in report.notes


@pytest.mark.parametrize(
    ("date", "time", "column"),
    [("Day", "Time", ()), ("Datum", "Uhrzeit", ("seen_at=Datum", "seen_at=Uhrzeit"))],
)
def test_dates_beside_times_of_day_and_merged_cells_are_read(study, clean, tmp_path, date, time, column):
    seen, published = pl.col("seen_at").dt, pl.col("published_at").dt
    rows = study.impressions.with_columns(
        seen.date().alias(date),
        seen.time().alias(time),
        published.date().alias("Publication date"),
        published.time().alias("Publication time"),
    ).drop(TIMES)
    above = [
        pl.when(pl.col(name).ne_missing(pl.col(name).shift())).then(name)
        for name in ("viewer", "snapshot", date, time)
    ]
    path = _workbook(tmp_path / "typed.xlsx", {"feeds": rows.with_columns(above)})
    assert_same_tables(feed.audit(path, column=column), clean)


def test_a_viewer_that_was_merely_left_out_is_not_taken_from_the_row_above(study):
    with pytest.raises(InputError, match="gives no value"):
        feed.audit(study.impressions.with_columns(pl.when(pl.col("viewer") == "v01").then("viewer")))


@pytest.mark.parametrize(
    "layout", ["{v}/feed.parquet", "{v}/feed-{d}.parquet", "{d}/{v}.parquet", "viewer={v}/{d}-{v}.parquet"]
)
def test_folders_tell_viewers_apart_where_the_names_of_files_do_not(study, clean, tmp_path, layout):
    by = ["viewer", pl.col("seen_at").dt.date() if "{d}" in layout else pl.lit(0)]
    for (viewer, day), rows in study.impressions.group_by(by):
        rows.drop("viewer").write_parquet(tmp_path / "feeds" / layout.format(v=viewer, d=day), mkdir=True)
    assert_same_tables(feed.audit(tmp_path / "feeds"), clean)
    skewscope.study.init(tmp_path / "my.study")
    skewscope.study.add(tmp_path / "my.study", tmp_path / "feeds")
    assert_same_tables(feed.audit(tmp_path / "my.study"), clean)


def test_a_header_that_comes_again_is_no_row_and_later_rows_keep_their_lines(study, clean, tmp_path):
    text = "".join(part.write_csv() for part in study.impressions.iter_slices(500))
    (tmp_path / "log.csv").write_text(text)
    assert_same_tables(feed.audit(tmp_path / "log.csv"), clean)
    bad = study.impressions.tail(1).with_columns(position=pl.lit("top")).write_csv(include_header=False)
    (tmp_path / "log.csv").write_text(text + bad)
    with pytest.raises(InputError, match=f"line {len(text.splitlines()) + 1}: .top"):
        feed.audit(tmp_path / "log.csv")


@pytest.mark.parametrize("slip", ["V01", "v01.", "\uff5601"])
def test_a_slip_in_a_viewers_name_adds_no_account(study, slip):
    rows = study.impressions.with_columns(study.impressions["viewer"].clone().scatter(0, slip))
    assert load_feed(rows).counts[:3] == load_feed(study.impressions).counts[:3]


def test_a_bad_cell_in_one_of_many_parquet_files_is_named_with_its_file(study, tmp_path):
    for (name,), rows in study.impressions.group_by("viewer"):
        rows.with_columns(pl.col("position") * (-1 if name == "v03" else 1)).write_parquet(
            tmp_path / f"{name}.parquet"
        )
    with pytest.raises(InputError, match=r"v03\.parquet, row 1"):
        load_feed(tmp_path)


@pytest.mark.parametrize(
    ("later", "moment"),
    [("2026-03-10T11:00:00+01:00", 10), ("10 March 2026 10:00", 10), ("2026-03-10 10:00:00", 9)],
)
def test_a_time_in_another_spelling_than_the_first_is_the_same_moment(tmp_path, later, moment):
    (tmp_path / "a.csv").write_text(
        f"seen_at,position,post,source\n2026-03-10T08:00:00Z,1,p,s\n{later},#1,p,s\n"
    )
    zone = "Europe/Rome" if moment == 9 else None
    (times,) = load_feed(tmp_path / "a.csv", timezone=zone).each_batch(lambda batch: batch.column("seen_at"))
    assert times.dt.hour().to_list() == [8, moment]


@pytest.mark.parametrize("time", ["2026-03-10 09:00", "2026-03-10T09:00:00Z"])
@pytest.mark.parametrize("footer", ["Total,6,,", "Total,,,3", ",Total,,3"])
def test_a_last_row_of_totals_is_left_out_whichever_columns_were_parsed(tmp_path, time, footer):
    rows = "".join(f"{time},{k},p{k},s{k}\n" for k in (1, 2, 3))
    (tmp_path / "feed.csv").write_text(f"seen_at,position,post,source\n{rows}{footer}\n")
    assert feed.audit(tmp_path / "feed.csv").tables["viewers"]["impressions"].sum() == 3


def test_a_date_that_was_saved_with_midnight_takes_its_time_of_day(tmp_path):
    (tmp_path / "a.csv").write_text("Datum,Uhr,position,post,source\n2026-03-10 00:00:00,09:05,1,p,s\n")
    loaded = load_feed(tmp_path / "a.csv", column=["seen_at=Datum", "seen_at=Uhr"])
    assert next(loaded.each_batch(lambda batch: batch.column("seen_at")))[0] == datetime(
        2026, 3, 10, 9, 5, tzinfo=UTC
    )
