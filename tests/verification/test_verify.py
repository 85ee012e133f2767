import hashlib
import json
import shutil

import pytest

import skewscope
from tests.feed.studies import small
from tests.study.samples import impressions


@pytest.fixture
def saved(tmp_path, cli, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    study, folder = small(boost={"source 02": 4}), tmp_path / "work"
    folder.mkdir()
    study.impressions.write_csv(folder / "feed.csv")
    study.sources.write_csv(folder / "sources.csv")
    options = ["--sources", folder / "sources.csv", "--method", "paper", "--seed", 7, "--top", 2]
    assert cli("feed", "audit", folder / "feed.csv", *options, "--out", folder / "r.json").status == 0
    return folder / "r.json"


def edit(path, change):
    report = json.loads(path.read_text())
    change(report)
    path.write_text(json.dumps(report))


def test_a_report_is_reproduced_also_after_its_folder_has_moved(saved, tmp_path, cli):
    assert "Yes:" in cli("verify", saved).out
    shutil.move(saved.parent, tmp_path / "elsewhere")
    assert cli("verify", tmp_path / "elsewhere" / "r.json").status == 0
    (tmp_path / "sent").mkdir()
    report = shutil.move(tmp_path / "elsewhere" / "r.json", tmp_path / "sent")
    (tmp_path / "elsewhere" / "feed.csv").rename(tmp_path / "elsewhere" / "renamed.csv")
    assert "calls feed.csv" in cli("verify", report).err
    assert cli("verify", report, "--data", tmp_path / "elsewhere").status == 0


def test_inputs_are_found_where_they_were_although_the_report_names_no_folder(saved, tmp_path, cli):
    (tmp_path / "sent").mkdir()
    assert cli("verify", shutil.move(saved, tmp_path / "sent")).status == 0


@pytest.mark.parametrize("options", [[], ["--real-names"], ["--json"]])
def test_a_folder_of_viewers_files_and_viewers_in_parameters_are_found_again(tmp_path, cli, options):
    (folder := tmp_path / "mine" / "donated").mkdir(parents=True)
    for name, (_, rows) in zip(
        ("anna", "bruno"), small(viewers=2, hidden=0.3).impressions.group_by("viewer"), strict=True
    ):
        rows.drop("viewer").write_csv(folder / f"{name}.csv")
    for given in ([folder], sorted(folder.iterdir())):
        report = tmp_path / "r.json"
        made = cli(
            "feed", "compare", *given, "--groups", "bruno", "anna", "--top", 1, "--out", report, *options
        )
        assert made.status == 0, made.err
        if "--json" in options:
            report.write_text(made.out)
        shutil.copytree(tmp_path / "mine", tmp_path / "theirs", dirs_exist_ok=True)
        assert "Yes:" in cli("verify", report, "--data", tmp_path / "theirs").out


def test_a_studys_digest_is_of_its_rows_as_text_and_changes_with_them(tmp_path, cli):
    study, rows = tmp_path / "s.study", impressions(["anna"], days=1, depth=1).drop("published_at")
    skewscope.study.init(study)
    skewscope.study.add(study, rows)
    report = skewscope.feed.audit(study)
    text = b"viewer,snapshot,seen_at,position,post,source\nanna,anna-0,1767603600000000,1,p0-1,=1+1\n"
    assert report.provenance["inputs"]["impressions"][0]["sha256"] == hashlib.sha256(text).hexdigest()
    assert cli("verify", report.save(tmp_path / "r.json")).status == 0
    skewscope.study.add(study, impressions(["bruno"]))
    assert "has another hash" in cli("verify", tmp_path / "r.json").out


def test_a_measure_with_a_table_of_benchmarks_is_reproduced(saved, cli):
    (votes := saved.with_name("votes.csv")).write_text("source,share\nsource 01,0.3\n")
    options = ["--of", "source", "--benchmark", votes, "--out", saved]
    assert cli("feed", "measure", saved.with_name("feed.csv"), *options).status == 0
    assert str(saved.parent) not in saved.read_text()
    assert "Yes:" in cli("verify", saved).out


def test_one_edited_number_is_found_and_placed(saved, cli):
    edit(
        saved,
        lambda report: report["tables"]["bias"][3].update(high=report["tables"]["bias"][3]["high"] + 1e-6),
    )
    outcome = cli("verify", saved)
    assert outcome.status == 1
    assert '"bias" is not as recorded: row 4, high' in outcome.out


def test_an_edited_finding_is_found(saved):
    edit(saved, lambda report: report["findings"].append({"code": "source_buried", "text": "Made up."}))
    assert skewscope.verify(saved).failed


def test_a_changed_input_is_found_even_if_the_numbers_stay(saved):
    with (saved.parent / "sources.csv").open("a") as file:
        file.write("\n")
    assert [finding.code for finding in skewscope.verify(saved).findings] == ["input_differs"]


@pytest.mark.parametrize(
    ("provenance", "cause"),
    [
        ({"command": "study forget", "parameters": {"study": "s", "viewer": "v"}}, "not an audit"),
        (
            {"command": "model influence", "parameters": {"model": "their_module:model", "data": "feed.csv"}},
            "--run-code",
        ),
        ({"command": "model influence", "private": True}, "differentially private"),
        ({"parameters": {"impressions": {"python object": "DataFrame"}}}, "Python objects"),
        ({"parameters": {"colour": 1}}, "this release"),
        ({"command": "labels sample"}, "not an audit"),
        ({"parameters": None}, "not a skewscope report"),
    ],
)
def test_a_report_that_must_not_or_cannot_be_rerun_is_refused(saved, cli, provenance, cause):
    edit(saved, lambda report: report["provenance"].update(provenance))
    outcome = cli("verify", saved)
    assert outcome.status == 2
    assert cause in outcome.err


def test_a_warning_that_was_taken_out_is_found(saved):
    edit(saved, lambda report: report["warnings"].pop())
    assert skewscope.verify(saved).failed


def test_reports_saved_in_the_data_folder_are_not_taken_for_data(tmp_path, cli):
    small().impressions.write_csv(tmp_path / "feed.csv")
    outs = [word for suffix in ("json", "xlsx") for word in ("--out", tmp_path / f"r.{suffix}")]
    assert cli("feed", "audit", tmp_path, "--top", 1, *outs).status == 0
    assert cli("verify", tmp_path / "r.json").status == 0
