import json
import re

import openpyxl
import polars as pl
import pytest

from skewscope import InputError, Report, ads, feed
from tests.feed.studies import audit_of, small

HOSTILE = {
    "source 01": "<script>alert(1)</script>",
    "source 02": "=1+1",
    "source 04": "constructor",
    "source 06": "two\nlines",
    "source 05": "a" + "👩" * 40,
    "source 03": '"><img src=x> | [a](http://b) \x1b[2J',
}


@pytest.fixture(scope="module")
def report():
    study = small(days=14, boost={"source 02": 6, "source 01": 0.25})
    return feed.audit(
        study.impressions.with_columns(pl.col("source").replace(HOSTILE), viewer="<b>" + pl.col("viewer"))
    )


def test_the_page_works_offline_without_scripts_on_a_phone_and_text_stays_text(report, browser, tmp_path):
    path = report.save(tmp_path / "r.html")
    page = browser.new_page(java_script_enabled=False, viewport={"width": 390, "height": 800})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert page.locator("main script, img, svg b").count() == 0
    assert HOSTILE["source 01"] in page.locator("main").text_content()
    assert "=1+1" in page.locator(".findings").first.inner_text()
    assert page.locator("svg text", has_text="=1+1").count() > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    headings = page.locator("h2").all_inner_texts()
    assert (headings[0], headings[2], headings[-1]) == (
        "Findings",
        "What could make this wrong",
        "Cite and verify",
    )
    assert page.pdf().startswith(b"%PDF")


def test_the_name_of_a_command_is_set_as_code_and_the_rest_is_escaped(tmp_path):
    page = Report("t", summary=["Run `feed audit` on `<b>`."]).save(tmp_path / "r.html").read_text()
    assert "Run <code>feed audit</code> on `&lt;b&gt;`." in page


def test_a_long_rule_is_drawn_on_several_lines(tmp_path):
    name = "shops at the garden centre on most weekends of the year, and at the market on all the others"
    people = pl.DataFrame({"sex": ["f", "m"] * 200, name: [1, 0] * 150 + [0, 1] * 50})
    page = ads.proxies(people, sensitive="sex").save(tmp_path / "r.html").read_text()
    lines = re.findall(r"<text[^>]*>([^<]*)</text>", page.partition("<template>")[0])
    assert name in " ".join(lines)
    assert max(map(len, lines)) < 65


def test_a_workbook_has_every_row_and_no_formula(report, tmp_path):
    book = openpyxl.load_workbook(report.save(tmp_path / "r.xlsx"))
    assert book["exposure"].max_row == report.tables["exposure"].height + 1
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert any(cell.value == "=1+1" for cell in cells)
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)


def test_markdown_holds_no_markup_from_the_data(report):
    text = report.markdown()
    assert "&lt;script&gt;" in text
    assert not re.search(r"<|(?<!\\)\]\(", text)


def test_json_is_strict_and_has_every_digit():
    table = pl.DataFrame({"x": [0.1 + 0.2, float("nan"), float("inf")]})
    text = Report("t", {"t": table, "empty": table.clear()}).json()
    assert json.loads(text, parse_constant=pytest.fail) == {
        "tables": {"t": [{"x": 0.1 + 0.2}, {"x": None}, {"x": None}], "empty": []},
        "findings": [],
        "warnings": [],
        "provenance": {},
    }


def test_a_notebook_shows_the_page_in_a_frame(report):
    assert report._repr_html_().startswith("<iframe sandbox=")


def test_a_page_of_500_sources_and_200_viewers_stays_under_10_mb():
    study = feed.simulate(
        viewers=200, sources=500, days=3, snapshots_per_day=2, depth=10, posts_per_day=3000, taste=1
    )
    assert len(audit_of(study).render(".html")) < 10_000_000


def test_an_unknown_suffix_is_refused(report, tmp_path):
    with pytest.raises(InputError, match=r"\.html, \.json"):
        report.save(tmp_path / "r.pdf")
