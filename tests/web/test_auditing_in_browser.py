"""From dropped files to a report, through the real server in real Chromium."""

import json
import shlex
import zipfile

import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import skewscope
from tests.feed_data.captures import samples
from tests.web.studies import served

ITALIAN = {
    "bot": ("utente", "viewer"),
    "timelineId": ("visita", "snapshot"),
    "impressionOrder": ("posizione", "position"),
    "impressionTime": ("ora", "seen_at"),
    "postId": ("codice", "post"),
    "publicationTime": ("pubblicato", "published_at"),
    "publisher": ("editore", "source"),
    "orientation": ("orientamento", "label"),
    "aliases": ("altri nomi", "aliases"),
    "profile": ("profilo", "label"),
}


@pytest.fixture(scope="module")
def address():
    with served() as (address, _):
        yield address


def settled(page):
    page.wait_for_selector("#status:not([aria-busy])")
    return page.locator("#status")


def run(page, command):
    """The tables of the report that the button leads to, and the name of its file."""
    page.get_by_role("button", name=command, exact=True).click()
    page.get_by_role("link", name="Show real names").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="JSON", exact=True).click()
    page.get_by_role("link", name="Back").click()
    return json.loads(download.value.path().read_bytes())["tables"], download.value.suggested_filename


def tables_of(report):
    return json.loads(report.json())["tables"]


def test_italy_with_italian_column_names_gives_the_command_lines_numbers(
    browser, address, shared_data, tmp_path, cli, monkeypatch
):
    files = [
        shared_data / "italy2018" / name for name in ("impressions.csv.gz", "publishers.csv", "viewers.csv")
    ]
    roles = {"impressioni.csv": "impressions", "editori.csv": "sources", "utenti.csv": "viewers"}
    columns = {}
    for file, name in zip(files, roles, strict=True):
        table = pl.read_csv(file, infer_schema=False)
        columns[name] = [
            ITALIAN[old] for old in table.columns if old in ITALIAN and (old, file) != ("profile", files[0])
        ]
        table.rename(lambda old: ITALIAN.get(old, [f"campo {old[::-1]}"])[0]).write_csv(tmp_path / name)
    page, faults = browser.new_page(viewport={"width": 390, "height": 844}), []
    page.on("pageerror", faults.append)
    page.goto(address)
    page.get_by_label("Files or zips").set_input_files([tmp_path / name for name in roles])
    expect(settled(page).locator(".problem")).to_be_visible()
    page.locator("#audit-top").fill("3, 10")
    for name, role in roles.items():
        card = page.get_by_role("region", name=name)
        card.get_by_role("combobox").first.select_option(role)
        settled(page)
        for column, meaning in columns[name]:
            card.get_by_label(column, exact=True).select_option(meaning)
    expect(settled(page)).to_contain_text("6 viewers, 412 snapshots, 6 days")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert [
        found["id"]
        for found in Axe().run(page).response["violations"]
        if found["impact"] in ("serious", "critical")
    ] == []

    tables, name = run(page, "Audit")
    assert tables == tables_of(
        skewscope.feed.audit(files[0], sources=files[1], viewers=files[2], top=[3, 10])
    )
    assert name.startswith("feed-audit-impressioni-")
    monkeypatch.chdir(tmp_path)
    assert cli(*shlex.split(page.locator("#line-audit").inner_text())[1:], "--json").json["tables"] == tables

    for group in ("left", "right"):
        page.get_by_label(group, exact=True).check()
    expected = skewscope.feed.compare(files[0], sources=files[1], viewers=files[2], groups=("left", "right"))
    assert run(page, "Compare")[0] == tables_of(expected)
    page.locator("#measure-of").fill("label=left")
    page.locator("#measure-top").fill("10")
    expected = skewscope.feed.measure(files[0], sources=files[1], viewers=files[2], of="label=left", top=[10])
    assert run(page, "Measure")[0] == tables_of(expected)
    assert faults == []


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "zip"])
def test_apple_news_with_its_lookup_gives_the_command_lines_numbers(
    page, address, shared_data, tmp_path, packed
):
    folder = shared_data / "captures" / "apple_news_2019"
    page.goto(address)
    if packed:
        with zipfile.ZipFile(tmp_path / "apple.zip", "w") as archive:
            for file in folder.iterdir():
                archive.write(file, file.name)
        page.get_by_label("Files or zips").set_input_files(tmp_path / "apple.zip")
    else:
        page.get_by_label("A folder").set_input_files(folder)
    expect(settled(page)).to_contain_text("2 viewers")
    expected = skewscope.feed.audit(
        sorted(folder.glob("*-2019-*.csv")), lookup=sorted(folder.glob("*-links-*.csv"))
    )
    assert run(page, "Audit")[0] == tables_of(expected)


def test_a_dropped_file_is_read_and_one_that_is_too_large_is_refused_before_it_is_sent(page, address):
    def drop(text):
        files = (
            "text => { const d = new DataTransfer(); d.items.add(new File([text], 'feed.csv')); return d }"
        )
        page.dispatch_event(".drop", "drop", {"dataTransfer": page.evaluate_handle(files, text)})

    page.goto(address)
    drop(skewscope.feed.simulate(viewers=3, sources=3, days=2).impressions.write_csv())
    expect(settled(page)).to_contain_text("3 viewers, 78 snapshots, 2 days")
    page.locator(".drop").evaluate("form => form.dataset.largest = 1e6")
    drop("x" * 1_500_000)
    expect(page.locator("#notice")).to_contain_text("That is 2 MB, and this page takes 1")


def test_a_har_that_the_browser_recorded_is_audited(browser, page, address, tmp_path):
    def answer_here(route):
        made = samples.posts("x")
        first = route.request.resource_type == "document"
        body = "<html></html>" if first else samples.SAMPLES["x"].reply(made)
        route.fulfill(body=body, content_type="text/html" if first else "application/json")

    with browser.new_context(record_har_path=tmp_path / "anna.har", offline=True) as context:
        context.route("**", answer_here)
        visit = context.new_page()
        visit.goto("https://x.com/home")
        path, form = samples.SAMPLES["x"].request(None)
        visit.evaluate(
            "async ([url, body]) => (await fetch(url, {method: body ? 'POST' : 'GET', body})).text()",
            [path, form],
        )
    page.goto(address)
    page.get_by_label("Files or zips").set_input_files(tmp_path / "anna.har")
    expect(settled(page)).to_contain_text("1 viewer, 1 snapshot, 1 day")
    tables, _ = run(page, "Audit")
    assert tables == tables_of(skewscope.feed.audit(tmp_path / "anna.har"))
    assert tables["exposure"]
