"""The real server in real Chromium."""

from datetime import UTC, datetime

import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from skewscope.study.labelling import read_answers, save_sample
from tests.web.studies import publish, served, town_study

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PICTURE = "https://pictures.example/1.png"


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    study = tmp_path_factory.mktemp("web") / "town.study"
    town_study(study)
    publish(study, post="photo", source="ann", published_at=datetime(2026, 1, 1, tzinfo=UTC), picture=PICTURE)
    posts = {"post": ["a", "b", "c"], "text": ["second", "third", "first"], "order": [2, 3, 1]}
    save_sample(
        study, pl.DataFrame({"of": "topic=health", "link": PICTURE, "chance": 0.1, "round": 1} | posts)
    )
    return study


@pytest.fixture(scope="module")
def address(sampled):
    with served(sampled) as (address, _):
        yield address


def order(page, part="#live"):
    return page.locator(f"{part} article").evaluate_all("cards => cards.map(card => card.id)")


def tab_to(page, name):
    for _ in range(200):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent || document.activeElement.id") == name:
            return
    pytest.fail(f"the keyboard cannot reach {name}")


def pressed(page):
    return page.locator("[aria-pressed=true]")


def stored(page, address):
    return [row["rating"] for row in page.request.get(address + "ratings.json").json()]


def test_a_rating_moves_nothing_until_the_next_load_and_lasts_past_a_restart(browser, study):
    page, faults = browser.new_page(**PHONE), []
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    with served(study) as (address, _):
        assert address.startswith("http://127.0.0.1:")
        page.goto(address)
        before = order(page)
        chosen = page.locator(f"#{before[3]}").get_by_role("button", name="Not relevant")
        chosen.scroll_into_view_if_needed()
        place = chosen.bounding_box()
        chosen.tap()
        expect(page.locator("#notice")).to_contain_text("Rated not relevant")
        assert (order(page), chosen.bounding_box()) == (before, place)
        page.evaluate("document.getAnimations().forEach(animation => animation.finish())")
        expect(page.get_by_role("button", name="Undo")).to_be_hidden()
        page.reload()
        after = order(page)
        assert before[3] in order(page, "#folded")
        page.get_by_label("Strictness").fill("0")
        expect(page.locator("output")).to_have_text("0")
        expect(page.locator("#kept article")).to_have_count(49)
    with served(study) as (address, _):
        page.goto(address)
        assert order(page)[:5] == after[:5]
        expect(pressed(page)).to_have_count(1)
    assert faults == []

    # The server is gone: no control may show what was not saved.
    page.get_by_role("button", name="Relevant", exact=True).first.tap()
    expect(page.locator("#notice")).to_contain_text("Not saved")
    expect(pressed(page)).to_have_count(1)
    page.get_by_label("Strictness").fill("80")
    expect(page.get_by_label("Strictness")).to_have_value("0")
    expect(page.locator("output")).to_have_text("0")


def test_a_double_tap_on_a_slow_link_rates_once_and_can_be_undone(page, address):
    page.goto(address)
    held = []
    page.route("**/rate*", lambda route: held.append(route), times=1)
    page.get_by_role("button", name="Relevant", exact=True).first.dblclick()
    expect(pressed(page)).to_have_count(1)
    assert "Rated" not in page.locator("#notice").inner_text()
    held[0].continue_()
    expect(page.locator("#notice")).to_contain_text("Rated relevant")
    assert stored(page, address) == [True]
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#notice")).to_contain_text("Undone")
    assert stored(page, address) == []


def test_back_finds_the_place_and_reasons_open_above_the_tabs(browser, address):
    page = browser.new_page(**PHONE)
    page.goto(address)
    page.locator("#folded summary").tap()
    why = page.get_by_role("link", name="Why this?").nth(45)
    why.evaluate("link => scrollBy(0, link.getBoundingClientRect().bottom - innerHeight + 60)")
    why.dispatch_event("click")
    reasons = page.locator(".reasons")
    expect(reasons).to_contain_text("Folded away")
    assert (
        reasons.bounding_box()["y"] + reasons.bounding_box()["height"]
        <= page.locator("nav").bounding_box()["y"]
    )

    page.get_by_role("link", name="Older posts").scroll_into_view_if_needed()
    left = order(page), page.evaluate("scrollY")
    page.get_by_role("link", name="Older posts").tap()
    expect(page.get_by_role("link", name="Newer posts")).to_have_attribute("href", "/")
    page.go_back()
    page.wait_for_function("top => Math.abs(scrollY - top) < 2", arg=left[1])
    assert order(page) == left[0]


def test_a_question_can_be_skipped(page, address):
    page.goto(address + "teach")
    asked = order(page)
    with page.expect_response("**/teach"):
        page.get_by_role("button", name="Skip").first.click()
    page.reload()
    assert order(page)[:2] == asked[1:]


def test_the_keyboard_alone_rates_asks_why_undoes_and_sets_the_strictness(page, address):
    page.goto(address)
    before = order(page, "#kept")
    tab_to(page, "strictness")
    page.keyboard.press("End")
    expect(page.locator("#kept article")).not_to_have_count(len(before))
    for _ in range(10):
        page.keyboard.press("ArrowLeft")
    expect(page.locator("#kept article")).to_have_count(len(before))
    page.wait_for_load_state("networkidle")
    tab_to(page, "Why this?")
    page.keyboard.press("Enter")
    expect(page.locator(".reasons")).to_contain_text("Kept")
    tab_to(page, "Not relevant")
    page.keyboard.press("Space")
    expect(page.locator(f"#{before[1]} [aria-pressed=true]")).to_be_focused()
    page.keyboard.press("Control+z")
    expect(page.locator("#notice")).to_contain_text("Undone")
    assert stored(page, address) == []


def test_a_sample_is_answered_by_tap_or_key_and_kept_by_coder(browser, address, sampled):
    page = browser.new_page(**PHONE)
    page.goto(address + "check")
    page.get_by_label("Your name").fill("Ann")
    page.keyboard.press("Enter")
    for key, then in [("y", "second"), ("n", "third"), ("u", "second"), ("s", "third")]:
        expect(page.locator("h2")).to_have_text("Is its topic “health”?")
        page.wait_for_load_state()
        with page.expect_navigation():
            page.keyboard.press(key)
        expect(page.locator("article")).to_contain_text(then)
    page.wait_for_timeout(350)  # sooner, and it would pass for the second half of a double tap
    page.get_by_role("button", name="No", exact=True).tap()
    expect(page.locator("main")).to_contain_text("Ann: 2 of 3 answered, 1 skipped")
    assert read_answers(sampled).select("post", "coder", "answer").rows() == [
        ("c", "Ann", "yes"),
        ("a", "Ann", "skip"),
        ("b", "Ann", "no"),
    ]
    for coder, told in [("ann", "2 of 3"), ("Bo", "0 of 3")]:
        page.goto(f"{address}check?coder={coder}")
        expect(page.locator("main")).to_contain_text(told)


def test_rating_and_undo_work_without_javascript(browser, address):
    page = browser.new_page(java_script_enabled=False)
    page.goto(address)
    top = page.locator(f"#{page.locator('article').first.get_attribute('id')}")
    top.get_by_role("button", name="Not relevant").click()
    expect(page.locator("#folded [aria-pressed=true]")).to_have_count(1)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("[aria-pressed=true]")).to_have_count(0)
    top.get_by_role("link", name="Why this?").click()
    expect(page.locator(".reasons")).to_be_visible()


@pytest.mark.parametrize("screen", [PHONE | {"color_scheme": "dark"}, DESKTOP], ids=["dark phone", "desktop"])
def test_no_page_has_a_serious_accessibility_fault_or_is_wider_than_the_screen(browser, address, screen):
    page = browser.new_page(**screen)
    for path in (
        "?rated=p000299",
        "teach",
        "why?post=p000299",
        "bias",
        "study",
        "study/health",
        "audit",
        "check?coder=x",
        "subscribe",
        "missing",
    ):
        page.goto(address + path)
        violations = Axe().run(page).response["violations"]
        assert [
            (path, found["id"]) for found in violations if found["impact"] in ("serious", "critical")
        ] == []
        assert page.evaluate("document.documentElement.scrollWidth") == screen["viewport"]["width"]


def test_nothing_is_fetched_from_elsewhere_until_the_reader_asks_for_a_picture(page, address):
    elsewhere = []

    def answer_here(route):
        elsewhere.append((route.request.url, route.request.headers.get("referer")))
        route.fulfill(body=page.request.get(address + "static/icon-192.png").body(), content_type="image/png")

    page.route(lambda url: not url.startswith(address), answer_here)
    page.goto(address)
    page.locator("#folded summary").click()
    page.wait_for_load_state("networkidle")
    assert elsewhere == []
    page.get_by_role("link", name="Load the picture from pictures.example").click()
    expect(page.get_by_role("img")).to_have_js_property("naturalWidth", 192)
    assert elsewhere == [(PICTURE, None)]


def test_chromium_finds_the_app_installable(chromium, address, tmp_path):
    from playwright.sync_api import sync_playwright

    from tests.conftest import QUIET_CHROMIUM

    with sync_playwright() as playwright:
        profile = playwright.chromium.launch_persistent_context(
            tmp_path, executable_path=chromium, args=QUIET_CHROMIUM
        )
        page = profile.new_page()
        page.goto(address)
        session = profile.new_cdp_session(page)
        assert '"standalone"' in session.send("Page.getAppManifest")["data"]
        assert session.send("Page.getInstallabilityErrors")["installabilityErrors"] == []
        profile.close()
