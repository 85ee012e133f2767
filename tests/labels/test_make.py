import json
import os
import signal
import subprocess
import sys
import zipfile

import polars as pl
import pytest

from skewscope import InputError, feed, labels, study


def posts(*texts, **columns):
    rows = pl.DataFrame({"text": texts, "position": range(1, len(texts) + 1)} | columns)
    rows = rows.with_columns(post=pl.format("p{}", "position"), snapshot=1)
    return pl.concat(rows.with_columns(viewer=pl.lit(name)) for name in ("anna", "ben"))


def made(rows, **options):
    return labels.make(rows, **options).tables["labels"]


@pytest.mark.parametrize(
    ("kind", "rule", "hit", "miss"),
    [
        ("words", "cat", "A CAT!", "category"),
        ("words", "dog, lab leak", "the Lab\n leak", "lab leaks"),
        ("words", "vaccin*", "Vaccines", "antivaccine"),
        ("words", "вакцина", "ВАКЦИНА?", "вакцинация"),
        ("words", "疫苗", "新冠疫苗很好", "疫情"),
        ("words", "covid", "新冠covid疫苗", "covidé"),
        ("words", "Straße", "STRASSE", "Straßenbahn"),
        ("words", "टीका", "यह टीका है", "टीकाकरण"),
        ("words", "vax", "\U0001d42f\U0001d41a\U0001d431", "vaxx"),
        ("words", "c++", "I like C++.", "cc"),
        ("hashtags", "cats #dogs", "so#cute#Cats", "cats #catsup"),
        ("patterns", r"\d{1,2}g\b", "5G masts", "5GB"),
        (
            "domains",
            "https://www.bbc.com/",
            "see http://news.BBC.com/a",
            "notbbc.com bbc.com.evil.org x.org/bbc.com",
        ),
        ("rule", "/co+l/", "cool", "cl"),
    ],
)
def test_rules_match_whole_words_in_any_case_and_script(kind, rule, hit, miss):
    table = made(posts(hit, miss, None), rules=pl.DataFrame({"label": ["x"], kind: [rule]}))
    assert table["topic"].to_list() == ["x", "none", None]


def test_a_table_of_labels_is_measured_and_called_uncorrected(tmp_path):
    rules = pl.DataFrame(
        {
            "Label": ["pets", None, "food"],
            "Kind": ["word", "hashtag", "domain"],
            "Rule": ["cat", "woof", "eat.org"],
        }
    )
    rows = posts(
        "cat",
        "tea",
        "hi",
        "sun",
        hashtags=[None, None, "fyp woof", None],
        url=["https://eat.org/1", None, None, None],
    )
    assert made(rows, rules=rules, save=tmp_path / "labels.csv")["topic"].to_list() == [
        "food|pets",
        "none",
        "pets",
        "none",
    ]
    report = feed.measure(rows, posts=tmp_path / "labels.csv", of="topic=pets", top=10)
    assert report.tables["measures"]["estimate"].item() == 0.5
    assert "model-labelled posts that are not corrected" in report.summary[0]
    assert "rules sha256:" in " ".join(report.method)


@pytest.mark.parametrize(
    ("answer", "label", "score"),
    [
        ("a", "a", None),
        (-1, "-1", None),
        (True, "yes", None),
        (0.2, "no", 0.2),
        (-0.5, "-0.5", None),
        (("a", 0.9), "a", 0.9),
        (["b", "a"], "a|b", None),
        ({"a": 0.3, "b": 0.7}, "b", 0.7),
        ({"a": 0.3}, "none", 0.3),
        ([{"label": "a", "score": 0.9}, {"label": "b", "score": 0.8}], "a|b", 0.9),
    ],
)
def test_a_function_may_answer_in_any_usual_form(answer, label, score):
    assert made(posts("x"), model=lambda texts: [answer] * len(texts)).row(0)[1:3] == (label, score)


LABELLER = """
import os, signal
def label(texts):
    if os.environ.get("KILL") and "t5" in texts:
        os.kill(os.getpid(), signal.SIGKILL)
    open("asked", "a").write(" ".join(texts) + " ")
    return [text.upper() for text in texts]
"""


def test_a_killed_run_goes_on_without_doing_a_post_twice(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    texts = [f"t{at}" for at in range(8)]
    posts(*texts).write_csv("feed.csv")
    (tmp_path / "killed_labeller.py").write_text(LABELLER)
    arguments = [
        "labels",
        "make",
        "feed.csv",
        "--model",
        "killed_labeller.py:label",
        "--batch",
        "2",
        "--save",
        "l.xlsx",
    ]
    killed = subprocess.run(
        [sys.executable, "-m", "skewscope", *arguments], env=os.environ | {"KILL": "1"}, check=False
    )
    assert killed.returncode == -signal.SIGKILL
    for _ in range(2):
        table = cli(*arguments, "--json").json["tables"]["labels"]
        assert [row["topic"] for row in table] == [text.upper() for text in texts]
    assert (tmp_path / "asked").read_text().split() == texts
    assert not list(tmp_path.glob(".*"))


def test_another_name_adds_columns_and_no_other_file_is_overwritten(tmp_path):
    for name in ("first", "second"):
        made(posts("=1+1"), model=lambda texts: texts, name=name, save=tmp_path / "l.csv")
    assert pl.read_csv(tmp_path / "l.csv").select("first", "second").row(0) == ("'=1+1", "'=1+1")
    posts("x").write_csv(tmp_path / "feed.csv")
    with pytest.raises(InputError, match="no table of labels"):
        made(tmp_path / "feed.csv", model=list, save=tmp_path / "feed.csv")


def test_texts_may_come_from_a_plain_list_of_posts(tmp_path):
    listed, rules = (
        pl.DataFrame({"post": ["p1", "p2"], "title": ["cat", "tea"]}),
        pl.DataFrame({"label": ["x"], "words": ["cat"]}),
    )
    listed.write_csv(tmp_path / "posts.csv")
    for table in (
        made(tmp_path / "posts.csv", rules=rules),
        made(posts("", "").drop("text"), posts=listed, rules=rules),
    ):
        assert table.select("post", "topic").rows() == [("p1", "x"), ("p2", "none")]


def test_a_study_keeps_its_labels(tmp_path):
    study.init(path := tmp_path / "s.skewscope")
    study.add(path, impressions=posts("cat", "tea"))
    made(path, rules=pl.DataFrame({"label": ["pets"], "words": ["cat"]}))
    assert feed.measure(path, of="topic=pets", top=10).tables["measures"]["estimate"].item() == 0.5


def test_a_model_of_the_hub_labels_real_titles_as_its_pipeline_does(shared_data):
    transformers = pytest.importorskip("transformers")
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    with zipfile.ZipFile(min((shared_data / "youtube_geo/results").iterdir())) as archive:
        rows = pl.read_csv(archive.read(archive.namelist()[0]), columns=["Video ID", "Video Title"])
    rows = rows.unique("Video ID", maintain_order=True).head(12).sort("Video ID")
    report = labels.make(rows, model=name, text="Video Title", name="mood")
    theirs = transformers.pipeline("text-classification", name)(rows["Video Title"].to_list())
    assert report.tables["labels"]["mood"].to_list() == [each["label"] for each in theirs]
    assert report.tables["labels"]["mood_score"].to_list() == pytest.approx(
        [each["score"] for each in theirs], abs=1e-4
    )
    assert len(json.loads(report.json())["provenance"]["labeller"].partition(f"{name}@")[2]) == 12


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "one of --rules FILE and --model"),
        ({"model": lambda texts: []}, "given 1 text and returned 0"),
        ({"model": lambda texts: 1 / 0}, "ZeroDivisionError"),
        ({"model": list, "name": "source"}, "column of the feed itself"),
        ({"model": list, "save": "l.txt"}, "ends in .csv"),
        ({"rules": pl.DataFrame({"label": ["x"], "patterns": ["(a"]})}, "is no pattern"),
        ({"rules": pl.DataFrame({"label": ["x"], "notes": ["a"]})}, "needs a column words"),
    ],
)
def test_what_cannot_label_is_told_why(options, cause):
    with pytest.raises(InputError, match=cause):
        made(posts("x"), **options)
