import io
import json
import re
import zipfile
from functools import wraps
from threading import Event

import polars as pl
import pytest

import skewscope
from skewscope.progress import progress
from skewscope.web import auditing
from skewscope.web.workspace import Workspace
from tests.feed_data.captures.samples import har, zeeschuimer
from tests.relevance.simulated import town
from tests.web.studies import town_study
from tests.web.test_reading import parsed


@pytest.fixture(scope="module")
def simulated():
    return skewscope.feed.simulate(viewers=2, sources=4, days=10, posts_per_day=60, boost={"source 03": 6})


@pytest.fixture
def gardener(client_of, tmp_path):
    town_study(tmp_path / "long.study", 1200)
    return client_of(tmp_path / "long.study", "garden1.example")


def finished(client, reply):
    while "/jobs/" in str(reply.url):
        reply = client.get(reply.url)
    return reply


def upload(client, files, address="/audit/files"):
    return finished(client, client.post(address, files=[("files", file) for file in files.items()]))


def submit(client, reply, **fields):
    return finished(client, client.post(reply.url, data=fields))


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
    assert "Your filter moves posts by sources labelled “garden” up" in page.text
    lifts = pl.DataFrame(report_of(gardener, page)["tables"]["lift"])
    assert lifts.filter(by="label", verdict="boosted")["value"].to_list() == ["garden"]
    full = parsed(gardener.get(page.select_one("a[href^='/reports/']")["href"])).main
    assert not re.search("viewer|slot|snapshot|changed|garden1", full.text, re.IGNORECASE)


def test_balance_brings_each_label_nearer_its_share_and_can_be_turned_off(gardener):
    before = shares(parsed(gardener.get("/bias")))
    page = parsed(gardener.post("/balance", data={"balanced": "true"}))
    for published, kept in shares(page).values():
        assert kept == pytest.approx(published, abs=0.025)
    assert "held in balance" in parsed(gardener.get("/")).text
    assert shares(parsed(gardener.post("/balance", data={}))) == before


def test_labels_match_in_any_case_and_a_reader_can_give_their_own(client_of, tmp_path):
    skewscope.study.init(study := tmp_path / "s.study")
    posts = town(100)[0]
    first, second, third = posts["source"].unique().sort()[:3]
    sources = pl.DataFrame({"source": [f"@{first.upper()}", second], "label": ["Left", "left"]})
    skewscope.study.add(study, posts=posts, sources=sources)
    client = client_of(study)
    published = shares(parsed(client.get("/bias")))
    assert published["Left"][0] == posts["source"].is_in([first, second]).mean()
    page = parsed(
        client.post("/labels", data={"source": [first, second, third], "label": ["Left", "", "right"]})
    )
    assert [shares(page)[label][0] for label in ("Left", "right")] == [
        (posts["source"] == name).mean() for name in (first, third)
    ]
    assert shares(parsed(client_of(study, "another").get("/bias"))).keys() == published.keys()


def test_the_study_page_shows_its_health_and_leads_to_its_audit(client_of, simulated, tmp_path):
    skewscope.study.init(study := tmp_path / "audit.study")
    days = pl.col("seen_at").dt.date().rank("dense")
    skewscope.study.add(study, simulated.impressions.filter(~days.is_in([4, 5])), posts=simulated.posts)
    client = client_of(study)
    page = parsed(client.get("/study"))
    assert "Needs attention" in page.select_one(".problem").text
    assert "52 missed" in page.text
    assert len(page.select(".chart rect[stroke]")) == 2 * 10
    assert "days" in report_of(client, parsed(client.get("/study/health")))["tables"]
    page = parsed(submit(client, finished(client, client.get("/study/audit")), run="audit"))
    saved = json.loads(skewscope.feed.audit(study).render(".json"))
    assert report_of(client, page)["findings"] == saved["findings"] != []
    assert "v01" not in str(page)
    for link in page.select(".toolbar a[href*='report.']"):
        reply = client.get(link["href"])
        assert "feed-audit-audit-20" in reply.headers["Content-Disposition"]
        assert b">v01" not in reply.content


def test_a_refusal_keeps_the_files_and_what_was_typed(client_of, simulated):
    client = client_of(None)
    assert client.get("/").url.path == "/audit"
    table = simulated.impressions.rename({"position": "platz"})
    reply = upload(client, {"../../feed.csv": table.write_csv()})
    fields = {f"impressions-0-{table.columns.index('platz')}": "position", "audit-top": "2", "run": "audit"}
    page = parsed(submit(client, reply, **fields, timezone="Mars/Base"))
    assert "Mars/Base" in page.select_one(".problem").text
    assert page.select_one("#audit-top")["value"] == "2"
    assert "feed.csv --top 2 --column position=platz" in page.select_one("#line-audit").text
    report = report_of(client, parsed(submit(client, reply, **fields)))
    assert report["provenance"]["parameters"]["impressions"] == ["feed.csv"]
    client.post(f"{reply.url}/forget")
    assert client.get(reply.url).status_code == 404


def test_menus_become_the_fewest_options_and_a_guess_can_be_switched_off(client, simulated):
    table = simulated.impressions.with_columns(query=pl.lit("q"), outlet=pl.lit("one"))
    reply = upload(client, {"feed.csv": table.write_csv()})
    menus = {"query": "snapshot", "outlet": "source", "published_at": ""}
    page = parsed(
        submit(
            client, reply, **{f"impressions-0-{table.columns.index(c)}": name for c, name in menus.items()}
        )
    )
    assert sorted(page.select_one("#line-audit").text.split(" --column ")[1:]) == [
        "published_at=none",
        "snapshot=query",
        "snapshot=snapshot",
        "source=outlet",
    ]


def test_uploads_are_deleted_when_the_app_stops_and_their_folder_stays_unnamed(client_of, simulated):
    with client_of(None) as client:
        reply = upload(client, {"the secret/feed.csv": simulated.impressions.write_csv()})
        page = parsed(submit(client, reply, run="audit"))
        (desk,) = client.app.state.desks.all()
        assert desk.files.root.exists()
    assert not desk.files.root.exists()
    assert "secret" not in str(report_of(client, page))


def test_long_work_shows_its_progress(client, simulated, monkeypatch):
    reply, go_on = upload(client, {"feed.csv": simulated.impressions.write_csv()}), Event()

    @wraps(skewscope.feed.audit)
    def slow(**arguments):
        with progress("Counting", 4) as advance:
            advance(3)
            go_on.wait(30)
        return skewscope.feed.audit(**arguments)

    monkeypatch.setitem(auditing.COMMANDS, "audit", slow)
    waiting = client.post(reply.url, data={"run": "audit"})
    assert parsed(waiting).progress.attrs == {"max": "4", "value": "3"}
    go_on.set()
    assert "boost or bury" in parsed(finished(client, waiting)).h1.text


@pytest.mark.parametrize(("name", "make"), [("anna.ndjson", zeeschuimer), ("anna.har", har)])
def test_a_capture_gets_its_report(client, name, make):
    reply = upload(client, {name: make("x")})
    assert "1 viewer" in reply.text
    report = report_of(client, parsed(submit(client, reply, run="audit")))
    assert report["tables"]["exposure"]
    assert "anna" not in str(report)


def test_names_in_a_zip_stay_inside_the_workspace_and_a_bomb_is_refused():
    def looked(members):
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        files = Workspace()
        files.store("in.zip", io.BytesIO(packed.getvalue()))
        files.look()
        return [str(file.relative_to(files.root)) for kind in files.kinds.values() for file in kind.files]

    assert looked({"../a.csv": "x\n1", "/b/c.csv": "x\n2"}) == ["in/a.csv", "in/b/c.csv"]
    with pytest.raises(skewscope.InputError, match="unpacks to more"):
        looked({"a.csv": b"0" * 70_000_000, "b.csv": ""})


def test_a_report_that_is_gone_says_so(client):
    reply = client.get("/reports/0000")
    assert reply.status_code == 404
    assert "Make it again" in reply.text
