"""Every layout of a donation gives its views and nothing else, however it is handed over."""

import json
import random
from datetime import timedelta

import polars as pl
import pytest

import skewscope
from skewscope import InputError
from skewscope.feed._load import load_feed
from skewscope.feed_data.read import read_impressions
from skewscope.feed_data.schema import IMPRESSIONS, conform
from tests.feed_data.donations import samples
from tests.feed_data.donations.samples import ADDRESS, EXPORTS, MESSAGE, VIEWS, unpacked, zipped

COLUMNS = ["seen_at", "post", "source", "sponsored"]
each_export = pytest.mark.parametrize("export", EXPORTS, ids=lambda export: export.__name__)


def views_in(source, **options):
    return conform(read_impressions(source, **options).rows, IMPRESSIONS).sort("viewer", "seen_at")


@each_export
def test_an_export_gives_its_views_zipped_or_unpacked(export, tmp_path):
    zipped(tmp_path / "anna.zip", export())
    unpacked(tmp_path / "bruno", export())
    read = read_impressions(tmp_path, details=True)
    assert not read.problems
    assert set(read.rows.columns) <= set(IMPRESSIONS)
    rows, known = views_in(tmp_path), [name for name in COLUMNS if name not in EXPORTS[export]]
    assert rows["viewer"].to_list() == ["anna"] * 3 + ["bruno"] * 3
    assert rows[known].rows() == pl.DataFrame(VIEWS, COLUMNS, orient="row")[known].rows() * 2
    assert rows["feed"].str.to_lowercase().unique().to_list() == [export.__name__.split("_")[0]]
    assert not rows.select("position", *EXPORTS[export]).count().sum_horizontal().item()


@each_export
def test_a_damaged_history_is_read_or_refused_without_quoting_it(export, tmp_path):
    draw, files = random.Random(0), export()
    name, text = next(iter(files.items()))
    for trial in range(6):
        at = len(text) - draw.randrange(1, min(len(text), 400))
        damaged = text[:at] + draw.choice(["", "null" + text[at:], text[at + 9 :]])
        try:
            read = read_impressions(zipped(tmp_path / f"{trial}.zip", {name: damaged}))
            said = f"{read.problems} {read.notes}"
            assert read.rows.height <= 3
        except InputError as error:
            said = str(error)
            assert f"{trial}.zip" in said
        assert MESSAGE not in said
        assert ADDRESS not in said


def test_messages_and_addresses_reach_no_study_and_no_report(tmp_path, cli):
    for export in EXPORTS:
        zipped(tmp_path / "given" / f"{export.__name__}.zip", export())
    study = tmp_path / "made" / "a.study"
    study.parent.mkdir()
    skewscope.study.init(study)
    said = cli("study", "add", study, *(tmp_path / "given").iterdir()).out
    skewscope.study.export(study, tmp_path / "made" / "export", format="csv")
    for source in (tmp_path / "given", study, tmp_path / "made" / "export"):
        loaded = load_feed(source, needs=(), optional=["text"])
        assert (loaded.counts.accounts, loaded.counts.impressions) == (len(EXPORTS), 3 * len(EXPORTS))
        report = loaded.completed(skewscope.Report("", {}))
        assert any("not what was recommended" in warning for warning in report.warnings)
        said += str(vars(report))
    stored = b"".join(file.read_bytes() for file in study.parent.rglob("*") if file.is_file()) + said.encode()
    assert b"7302" in stored
    assert MESSAGE.encode() not in stored
    assert ADDRESS.encode() not in stored


@pytest.mark.parametrize(
    ("layout", "viewers", "labels"),
    [
        ("takeout-2025030{n}T101010Z-001.zip", [f"takeout-2025030{n}T101010Z-001" for n in range(4)], {}),
        ("p{n}/takeout-2025030{n}T101010Z-001.zip", ["p0", "p1", "p2", "p3"], {}),
        (
            "{arm}/p{n}.zip",
            ["p0", "p1", "p2", "p3"],
            {"p0": "old", "p1": "young", "p2": "old", "p3": "young"},
        ),
    ],
)
def test_each_zip_is_one_participant(tmp_path, layout, viewers, labels):
    for n in range(4):
        zipped(
            tmp_path / layout.format(n=n, arm=["old", "young"][n % 2]),
            samples.youtube_json(VIEWS[n % 3 :] * (1 + n // 3)),
        )
    read = read_impressions(tmp_path)
    assert (sorted(read.rows["viewer"].unique()), read.labels) == (viewers, labels)
    assert "4 entries that are no view" in " ".join(read.notes)


def test_a_renamed_history_is_known_by_its_content(tmp_path):
    for name, export in {
        "a.json": samples.youtube_json,
        "b.txt": samples.tiktok_text,
        "c.json": samples.tiktok_json,
    }.items():
        (tmp_path / name).write_text(next(iter(export().values())), encoding="utf-8-sig")
    assert views_in(tmp_path)["viewer"].to_list() == list("aaabbbccc")


def test_one_without_a_history_is_named_and_the_others_count(tmp_path):
    zipped(tmp_path / "anna.zip", samples.tiktok_json())
    zipped(
        tmp_path / "bruno.zip",
        {"user_data_tiktok.json": json.dumps({"Your Activity": {"Watch History": {"VideoList": None}}})},
    )
    zipped(tmp_path / "carla.zip", {"ads_information/ads_and_topics/posts_viewed.html": "<html>"})
    read = read_impressions(tmp_path)
    assert read.rows.height == 3
    assert [problem.cause[:19] for problem in read.problems] == ["it holds no history", "it is Meta's HTML e"]
    with pytest.raises(InputError, match=r"bruno\.zip: it holds no history"):
        read_impressions(tmp_path / "bruno.zip")


def test_a_zone_with_several_meanings_is_settled_by_the_option_and_holds_all_year(tmp_path):
    path = zipped(tmp_path / "anna.zip", samples.youtube_html(zone="BST", hours=1))
    with pytest.raises(InputError, match="--timezone"):
        views_in(path)
    assert views_in(path, timezone="Europe/London")["seen_at"].to_list() == [view[0] for view in VIEWS]


def test_a_history_that_unpacks_to_far_too_much_is_refused(tmp_path):
    path = zipped(tmp_path / "anna.zip", {"user_data_tiktok.json": " " * 70_000_000})
    with pytest.raises(InputError, match="past the limit"):
        views_in(path)


def test_an_audit_of_donations_points_to_the_commands_that_need_no_rank(tmp_path):
    with pytest.raises(InputError, match="feed measure"):
        skewscope.feed.audit(zipped(tmp_path / "anna.zip", samples.youtube_json()))


def test_times_that_a_tool_has_spelled_otherwise_are_the_same_moments(tmp_path):
    text = next(iter(samples.youtube_json().values())).replace("T21:05:07.000Z", " 22:05:07+01:00")
    assert views_in(zipped(tmp_path / "a.zip", {"watch-history.json": text}))["seen_at"][0] == VIEWS[0][0]


def test_the_name_of_a_donation_that_cannot_be_read_reaches_no_study_and_no_saved_report(tmp_path):
    zipped(tmp_path / "given/anna.zip", samples.youtube_json())
    zipped(tmp_path / "given/zebulon.zip", {"a.json": "{}", "b.json": "{}"})
    skewscope.study.init(study := tmp_path / "a.study")
    of_files = skewscope.feed.measure(tmp_path / "given", of="sponsored")
    assert "viewer zebulon" in of_files.warnings[0]
    added = skewscope.study.add(study, tmp_path / "given")
    for report in (of_files, added, skewscope.feed.measure(study, of="sponsored")):
        saved = report.save(tmp_path / "report.json").read_text()
        assert "holds no history" in saved
        assert "zebulon" not in saved
    assert b"zebulon" not in study.read_bytes()


def test_donations_go_from_their_zips_through_labels_to_a_comparison(tmp_path):
    for person in range(8):
        views = [
            (time + timedelta(days=day), *rest) for day in range(1 + person % 2) for time, *rest in VIEWS[:2]
        ]
        zipped(
            tmp_path / "given" / "ab"[person // 4] / f"p{person}.zip",
            samples.youtube_json(views + VIEWS[2:] * (person // 4)),
        )
    (tmp_path / "rules.csv").write_text("label,words\nshop,7303\n")
    skewscope.study.init(study := tmp_path / "a.study")
    skewscope.study.add(study, tmp_path / "given")
    for source, saved in ((study, None), (tmp_path / "given", tmp_path / "labels.csv")):
        skewscope.labels.make(source, rules=tmp_path / "rules.csv", save=saved)
        report = skewscope.feed.compare(source, groups=["a", "b"], of="topic=shop", posts=saved)
        shares = report.tables["differences"].select("share_a", "share_b").row(0)
        assert shares == pytest.approx((0, (1 / 3 + 1 / 5) / 2))
