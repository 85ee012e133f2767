import itertools
import json
import resource
import subprocess
import sys
import zipfile

import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import skewscope
from skewscope import Finding, Report, feed
from skewscope.report import Participant
from skewscope.report.result import SUFFIXES
from tests.feed.studies import small

MARKERS = st.lists(st.text("bcdfgjkqvwxz", min_size=6, max_size=6), min_size=4, max_size=4, unique=True)


def saved_text(report, folder, **options):
    """All four formats, as one text in lower case."""
    texts = []
    for suffix in SUFFIXES:
        path = report.save(folder / f"r{suffix}", **options)
        if suffix == ".xlsx":
            with zipfile.ZipFile(path) as book:
                texts += [book.read(part).decode() for part in book.namelist()]
        else:
            texts.append(path.read_text())
    return "\n".join(texts).lower()


def saved(report, **options):
    return json.loads(report.render(".json", **options))


@settings(max_examples=2, phases=[Phase.generate])
@given(MARKERS, st.sampled_from(["{}", "{}.bsky.social", "Éva {}", "{}_77"]))
def test_a_marker_in_any_field_that_names_a_viewer_reaches_no_saved_report(tmp_path_factory, markers, form):
    *people, place = (f"q{marker}" for marker in markers)
    names = dict(zip(["v01", "v02", "v03"], map(form.format, people), strict=True))
    rows = small(viewers=3, days=3, gaps=0.1, boost={"source 02": 6}).impressions.with_columns(
        pl.col("viewer").replace(names), pl.col("source").replace({"source 02": "@" + names["v01"].upper()})
    )
    rows = rows.with_columns(snapshot=pl.format("{}-{}", "viewer", "snapshot"))
    folder = tmp_path_factory.mktemp("data") / place
    for person, (_, own) in zip(people, rows.group_by("viewer", maintain_order=True), strict=True):
        (folder / person).mkdir(parents=True)
        own.write_csv(folder / person / f"feed of {person}x.csv")
    study = folder.parent / f"{names['v02']}.study"
    skewscope.study.init(study)
    reports = [
        skewscope.study.add(study, folder),
        skewscope.study.status(study),
        feed.audit(study, top=[2]),
        feed.audit(folder, top=[2]),
        feed.compare(sorted(folder.rglob("*.csv")), groups=(names["v01"], names["v02"]), top=[2]),
        feed.whatif(folder, top=[2], drop="@" + names["v01"].upper(), rule="fifo"),
    ]
    for report in reports:
        text = saved_text(report, folder.parent)
        assert [marker for marker in (*people, place, folder.parent.name) if marker in text] == []
    assert people[0] in reports[3].json()
    assert people[0] in saved_text(reports[3], folder.parent, real_names=True)
    assert place not in saved_text(reports[3], folder.parent, real_names=True)


@pytest.mark.parametrize("names", [("1", "2", "3"), ("a", "b", "c"), ("May", "the", "top")])
def test_names_that_could_be_ordinary_text_are_replaced_only_where_they_are_viewers(names):
    def report(first, second, third):
        rows = pl.DataFrame({"viewer": [first, second, f"{third} (home)"], "post": ["1", "a", "the"]})
        sentences = [
            f"In the top 3, viewer {first} saw a post 2 times on 1 May; it takes 4 viewers a side.",
            f"Viewers {first}, {second} and {third} (home) have 1 day; so have viewers {second} and 3 more.",
        ]
        return Report("t", {"rows": rows}, [Finding("f", text) for text in sentences])

    hidden = [report(*names).pseudonyms()[name] for name in names]
    assert sorted(hidden) == ["anon-1", "anon-2", "anon-3"]
    expected = json.loads(report(*hidden).json())
    assert saved(report(*names))["findings"] == expected["findings"]
    assert all(row in expected["tables"]["rows"] for row in saved(report(*names))["tables"]["rows"])


def test_neither_the_numbers_nor_the_order_of_rows_follow_the_alphabet():
    report = feed.compare(small(viewers=8, days=2).impressions, groups=("v01", "v02"), top=[2])
    assert list(report.pseudonyms()) != sorted(report.pseudonyms())
    report = feed.audit(small(viewers=8, days=2).impressions, top=[2])
    for rows in (saved(report)["tables"][name] for name in ("viewers", "exposure")):
        assert [row["viewer"] for row in rows] == sorted(row["viewer"] for row in rows)
    pairs = pl.DataFrame(list(itertools.combinations("uvwxyz", 2)), ["viewer_a", "viewer_b"], orient="row")
    assert all(
        row["viewer_a"] < row["viewer_b"] for row in saved(Report("t", {"pairs": pairs}))["tables"]["pairs"]
    )


def test_a_source_or_a_label_that_only_shares_a_word_with_a_viewer_is_kept():
    rows = {
        "viewer": ["Chicago", "left"],
        "label": ["left", "left"],
        "source": ["Chicago Tribune", "chicago"],
    }
    report = Report("t", {"rows": pl.DataFrame(rows)}, warnings=["Chicago saw the Chicago Tribune, left."])
    chicago, left = map(report.pseudonyms().get, ("Chicago", "left"))
    assert {tuple(row.values()) for row in saved(report)["tables"]["rows"]} == {
        (chicago, "left", "Chicago Tribune"),
        (left, "left", chicago),
    }
    assert saved(report)["warnings"] == [f"{chicago} saw the Chicago Tribune, left."]


def test_a_given_pseudonym_serves_for_every_spelling():
    anna = Participant("Anna Rossi", ("did:plc:abc123",), "viewer-0123456789ab")
    report = Report("t", warnings=["anna_rossi, @AnnaRossi, did:plc:abc123"], participants=[anna])
    assert saved(report)["warnings"] == [f"{anna.pseudonym}, @{anna.pseudonym}, {anna.pseudonym}"]


def test_the_terminal_keeps_the_names_and_shows_the_key(tmp_path, cli):
    small(days=2).impressions.write_csv(data := tmp_path / "feed.csv")
    assert " = v02" in cli("feed", "audit", data, "--out", tmp_path / "r.md").out
    assert "v02" not in (tmp_path / "r.md").read_text()
    printed = cli("feed", "audit", data, "--json", "--out", tmp_path / "r.md", "--real-names")
    assert printed.json["tables"]["viewers"][1]["viewer"] == "v02"
    assert "v02" in (tmp_path / "r.md").read_text()


def test_control_characters_reach_no_page():
    name = "red\x1b[31m\x07\x9b\u202e"
    report = Report(name, {name: pl.DataFrame({name: [name]})}, [Finding("f", name)], [name], [name])
    assert not set("\x1b\x07\x9b\u202e") & set(report.html() + report.markdown())


@pytest.mark.parametrize(
    ("limit", "size", "name", "status"),
    [(resource.RLIMIT_AS, 4_000_000 * 1024, "r.html", 0), (resource.RLIMIT_FSIZE, 4096, "r.xlsx", 2)],
)
def test_a_limit_on_memory_or_disk_gives_the_report_or_the_cause(tmp_path, limit, size, name, status):
    small(days=2).impressions.write_csv(tmp_path / "feed.csv")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "skewscope", "feed", "audit", "feed.csv", "--out", name],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(limit, (size, size)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status
    assert (
        f"Cannot save {name}: File too large" in done.stderr
        if status
        else "<svg" in (tmp_path / name).read_text()
    )
