import json

import polars as pl
import pytest

import skewscope
from tests.feed_data.captures.samples import har, zeeschuimer
from tests.web.studies import town_study
from tests.web.test_reading import parsed


@pytest.fixture(scope="module")
def simulated():
    return skewscope.feed.simulate(viewers=2, sources=4, days=10, posts_per_day=60, boost={"source 03": 6})


@pytest.fixture
def gardener(client_of, tmp_path):
    town_study(tmp_path / "long.study", 1200)
    return client_of(tmp_path / "long.study", "garden1.example")


def report_of(client, page):
    link = page.select_one("a[href^='/reports/']")["href"]
    return client.get(f"/reports/{link.split('/')[2]}/report.json").json()


def shares(page):
    rows = page.select(".shares tbody tr")
    return {row.th.text: [float(meter["value"]) for meter in row.select("meter")] for row in rows}


def test_the_audit_of_the_filter_finds_the_label_that_its_reader_favours(gardener):
    page = parsed(gardener.get("/bias"))
    published, kept = shares(page)["garden"]
    assert kept > 2 * published
    bias = pl.DataFrame(report_of(gardener, page)["tables"]["label_bias"]).filter(k=10)
    assert bias.filter(verdict="boosted")["label"].to_list() == ["garden"]


def test_balance_holds_each_label_near_its_share_and_can_be_turned_off(gardener):
    before = shares(parsed(gardener.get("/bias")))
    page = parsed(gardener.post("/balance", data={"balanced": "true"}))
    for published, kept in shares(page).values():
        assert kept == pytest.approx(published, abs=0.06)
    assert "held in balance" in parsed(gardener.get("/")).text
    assert shares(parsed(gardener.post("/balance", data={}))) == before


def test_the_study_page_shows_its_health_and_its_audit(client_of, simulated, tmp_path):
    study = tmp_path / "audit.study"
    skewscope.study.init(study)
    skewscope.study.add(study, simulated.impressions, posts=simulated.posts)
    client = client_of(study)
    assert "2 viewers" in parsed(client.get("/study")).text
    assert "days" in report_of(client, parsed(client.get("/study/health")))["tables"]
    page = parsed(client.get("/study/audit"))
    findings = [finding["text"] for finding in report_of(client, page)["findings"]]
    saved = json.loads(skewscope.feed.audit(study).render(".json"))
    assert findings == [finding["text"] for finding in saved["findings"]] != []
    assert "v01" not in str(findings)
    shown = client.get(page.iframe["src"])
    assert "<svg" in shown.text
    assert "script-src" not in shown.headers["Content-Security-Policy"]


def test_an_uploaded_file_gets_the_report_that_the_command_gives(client, simulated, tmp_path):
    simulated.impressions.rename({"position": "platz"}).write_csv(file := tmp_path / "feed.csv")
    upload = {"files": ("../../feed.csv", file.read_bytes())}
    refused = client.post("/study/capture", files=upload)
    assert refused.status_code == 400
    assert '"problem">feed.csv has no column' in refused.text
    page = parsed(
        client.post("/study/capture", files=upload, data={"column": "position=platz", "timezone": ""})
    )
    report, expected = report_of(client, page), skewscope.feed.audit(file, column="position=platz")
    assert [row["bias"] for row in report["tables"]["bias"]] == expected.tables["bias"]["bias"].to_list()
    assert report["provenance"]["parameters"]["impressions"] == ["feed.csv"]
    assert report["provenance"]["inputs"]["impressions"][0]["file"] == "feed.csv"


@pytest.mark.parametrize(("name", "make"), [("anna.ndjson", zeeschuimer), ("anna.har", har)])
def test_a_capture_gets_its_report(client, name, make):
    report = report_of(client, parsed(client.post("/study/capture", files={"files": (name, make("x"))})))
    assert report["tables"]["exposure"]


def test_a_report_that_is_gone_says_so(client):
    reply = client.get("/reports/0000")
    assert reply.status_code == 404
    assert "Make it again" in reply.text
