"""The saved page in real Chromium."""

import html
import io
import re
import shlex
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect

from skewscope import Finding, Report
from skewscope.cli.display import show_report
from skewscope.report import Figure, charts
from skewscope.report.tables import written
from tests.feed.studies import small

PAPERS = [f"Frankfurter Allgemeine Zeitung – {part}" for part in ("Politik", "Wirtschaft", "Feuilleton")]
MOST_ROWS, ROWS = 900, 1200  # the first in place of the page's own limit, which is slow to test
PHONE = {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def report():
    random = np.random.default_rng(0)
    lifts = pl.DataFrame(
        {
            "viewer": [f"person{at % 6}" for at in range(ROWS)],
            "source": [f"=Città {at // 6}" for at in range(ROWS)],
            **{f"share_{name}": random.random(ROWS) for name in "abcdef"},
            "verdict": "cannot tell",
        }
    )
    pooled = pl.DataFrame(
        {
            "source": PAPERS,
            "lift": [2.3, 1.0, 0.0],
            "low": [2.299, 0.9, 0.0],
            "high": [2.301, 1.1, np.inf],
            "verdict": ["boosted", "no material difference", "cannot tell"],
        }
    )
    last = {"source": lifts["source"][-1], "viewer": ["person4", "person5"]}
    chart = charts.estimates(pooled, "source", "lift", unit="ratio", axis="lift in the top 10")
    return Report(
        "Who is boosted?",
        {"each": lifts},
        [Finding("boosted", "Its lift in the top K is 2.3.", table="each", rows=last)],
        figures=[Figure("Lift by source", "With 95% intervals.", lambda: [chart])],
        method=["Shares have Korn–Graubard intervals."],
        context="6 accounts, 24 to 29 January 2018",
    )


@pytest.fixture(scope="module")
def address(report, tmp_path_factory):
    with mock.patch("skewscope.report.pages.MOST_ROWS", MOST_ROWS):
        return report.save(tmp_path_factory.mktemp("page") / "r.html").as_uri()


def downloaded(page, part, name):
    with page.expect_download() as download:
        page.locator(part).get_by_role("button", name=name, exact=True).click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def test_any_result_is_found_by_link_search_sort_and_download(browser, address, report):
    page, faults = browser.new_page(viewport=PHONE), []
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.goto(address)
    rows, named = page.locator("tbody tr"), sorted(map(report.pseudonyms().get, ("person4", "person5")))
    page.get_by_role("link", name="2 rows").click()
    expect(rows).to_have_text([re.compile(f"{name}=Città {ROWS // 6 - 1}") for name in named])
    page.get_by_role("searchbox").fill(f"CITTA 123 {min(report.pseudonyms().values())}")
    expect(rows).to_have_count(1)
    page.get_by_role("button", name="Show all").click()
    page.get_by_role("button", name="share a").click()
    expect(rows.first.locator("td").nth(2)).to_have_text(re.compile(r"99\.\d%"))
    page.get_by_role("button", name="share a").click()
    expect(rows.first.locator("td").nth(2)).to_have_text(re.compile(r"^(under )?0\.\d%"))

    page.locator(".scroll").evaluate("box => box.scrollTo(2000, 900)")
    box = page.locator(".scroll").bounding_box()
    heading, name = (
        page.locator(cell).bounding_box() for cell in ("th >> nth=1", "tr:nth-child(40) td >> nth=1")
    )
    assert heading["y"] == pytest.approx(box["y"], abs=1)
    assert box["x"] < name["x"] < 150

    file, content = downloaded(page, "#tables", "CSV")
    table = pl.read_csv(content)
    assert (file, table.height, table["source"][0], table["viewer"][0]) == (
        "each.csv",
        MOST_ROWS,
        "'=Città 0",
        "anon-1",
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert [
        found["id"] for found in Axe().run(page).response["violations"] if found["impact"] != "moderate"
    ] == []
    assert faults == []


def test_without_a_script_the_rows_behind_a_finding_are_there_and_terms_are_explained(browser, address):
    page = browser.new_page(java_script_enabled=False)
    page.goto(address)
    expect(page.locator("dfn")).to_contain_text(["lift", "top K", "95% interval"])
    expect(page.locator("#method")).to_contain_text("Survey Methodology")
    page.get_by_role("link", name="2 rows").click()
    expect(page.locator("tr:target")).to_be_in_viewport()
    expect(page.locator("tr:target")).to_contain_text(f"Città {ROWS // 6 - 1}")


def test_a_chart_is_legible_on_a_phone_and_downloads_as_it_is_saved(browser, address, report, tmp_path):
    page = browser.new_page(viewport=PHONE)
    page.goto(address)
    sizes, overflow = page.locator(".panels svg").evaluate(
        """svg => [
            [...svg.querySelectorAll('text')].map(t => parseFloat(getComputedStyle(t).fontSize) * t.getScreenCTM().a),
            svg.getBBox().width - svg.viewBox.baseVal.width]"""
    )
    assert min(sizes) >= 11
    assert overflow <= 1
    saved = {path.name: path.read_bytes() for path in report.save_charts(tmp_path)}
    offered = dict(downloaded(page, "figure", name) for name in ("SVG", "PNG", "CSV"))
    assert (
        offered.keys() == saved.keys() == {f"1-lift-by-source.{suffix}" for suffix in ("svg", "png", "csv")}
    )
    assert offered["1-lift-by-source.csv"] == saved["1-lift-by-source.csv"]
    for files in (offered, saved):
        words = " ".join(ElementTree.fromstring(files["1-lift-by-source.svg"]).itertext())
        for needed in (
            "Lift by source",
            "top 10 (log scale)",
            "6 accounts, 24 to 29",
            "Politik",
            "Feuilleton",
        ):
            assert needed in words
        colours = {
            colour
            for _, colour in Image.open(io.BytesIO(files["1-lift-by-source.png"]))
            .convert("RGB")
            .getcolors(10**6)
        }
        assert {
            tuple(bytes.fromhex(colour[1:])) for colour in (charts.BLUE, charts.GREEN, charts.GREY)
        } <= colours


def test_cells_have_the_units_of_the_sentences():
    row = {
        "share": 0.471,
        "low": 0.019,
        "gap": -0.042,
        "high": 0.1,
        "ratio": 0.0161,
        "ratio_high": 2.3,
        "p": 1e-5,
    }
    assert written(pl.DataFrame(row), {"gap": "points"}) == {
        "share": ["47%"],
        "low": ["1.9%"],
        "gap (points)": ["−4.2"],
        "high (points)": ["+10"],
        "ratio": ["0.016"],
        "ratio_high": ["2.30"],
        "p": ["< 0.001"],
    }
    other = pl.DataFrame({"effective_sources": 5.5, "share": 0.5, "effective_low": 2.5})
    assert written(other, {})["effective_low"] == ["2.500"]
    narrow = pl.DataFrame({"share": 0.2192, "low": 0.2169, "high": 0.2214})
    assert list(written(narrow, {}).values()) == [["21.9%"], ["21.7%"], ["22.1%"]]
    mixed = pl.DataFrame({"unit": ["share", None], "estimate": [0.5, 0.5], "low": [0.25, 0.25]})
    assert written(mixed, {"estimate": pl.col("unit")})["low"] == ["25%", "0.250"]


def test_the_terminal_has_the_same_units(capsys):
    show_report(
        Report("t", {"gaps": pl.DataFrame({"name": "a", "gap": 0.042})}, units={"gaps": {"gap": "points"}}),
        [],
    )
    assert "+4.2" in capsys.readouterr().out


def test_the_command_on_the_page_gives_the_report_again(cli, tmp_path, monkeypatch):

    monkeypatch.chdir(tmp_path)
    small(days=2).impressions.rename({"position": "il posto"}).write_csv("my feed.csv")
    options = ["--column", "position=il posto", "--top", 2, "--top", 4, "--method", "none"]
    first = cli("feed", "audit", "my feed.csv", *options, "--json", "--out", "r.html", "--charts", "charts")
    typed = html.unescape(re.search("<pre>skewscope (.*) --out", (tmp_path / "r.html").read_text())[1])
    assert cli(*shlex.split(typed), "--json").json == first.json
    assert not any(b"v01" in file.read_bytes() for file in (tmp_path / "charts").glob("*.[sc][vs][gv]"))
