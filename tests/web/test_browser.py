"""The real server in real Chromium."""

from datetime import UTC, datetime

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import skewscope
from tests.web.studies import publish, served, town_study

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PICTURE = "https://pictures.example/1.png"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    study = tmp_path_factory.mktemp("web") / "town.study"
    town_study(study)
    publish(study, post="photo", source="ann", published_at=datetime(2026, 1, 1, tzinfo=UTC), picture=PICTURE)
    with served(study) as (address, _):
        yield address


def order(page, part="#live"):
    return page.locator(f"{part} article").evaluate_all("cards => cards.map(card => card.id)")


def tab_to(page, name):
    for _ in range(200):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent || document.activeElement.id") == name:
            return
    pytest.fail(f"the keyboard cannot reach {name}")


@pytest.mark.parametrize("screen", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_a_reader_rates_undoes_sees_the_order_change_and_finds_it_kept_after_a_restart(
    browser, study, screen
):
    page, faults = browser.new_page(**screen), []
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    with served(study) as (address, _):
        assert address.startswith("http://127.0.0.1:")
        page.goto(address)
        before = order(page)
        top = page.locator(f"#{before[0]}")
        top.get_by_role("button", name="Not relevant").click()
        expect(top).to_be_hidden()
        assert [post for post in order(page) if post != before[0]] != before[1:]
        page.get_by_role("button", name="Undo").click()
        expect(top).to_be_focused()
        assert order(page) == before

        chosen = page.locator(f"#{before[6]}").get_by_role("button", name="Relevant", exact=True)
        chosen.scroll_into_view_if_needed()
        chosen.click()
        expect(chosen).to_have_attribute("aria-pressed", "true")
        expect(chosen).to_be_in_viewport()
        after = order(page)
        assert after != before
        page.get_by_label("Strictness").fill("0")
        expect(page.locator("#kept article")).to_have_count(50)
    with served(study) as (address, _):
        page.goto(address)
        assert order(page, "#kept") == after
        expect(chosen).to_have_attribute("aria-pressed", "true")
    assert faults == []
    chosen.click()
    expect(page.get_by_role("status")).to_contain_text("Not saved")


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
    expect(page.locator(".reasons li").first).to_be_visible()
    tab_to(page, "Not relevant")
    page.keyboard.press("Space")
    expect(page.locator(f"#{before[1]}")).to_be_hidden()
    expect(page.locator("#kept article").nth(1)).to_be_focused()
    page.keyboard.press("Control+z")
    expect(page.locator(f"#{before[1]}")).to_be_focused()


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
    for path in ("?rated=p000299", "teach", "why?post=p000299", "bias", "study", "study/health", "missing"):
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
    page.locator("summary").click()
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


def test_a_file_dropped_on_the_study_page_gets_its_report(page, address):
    table = skewscope.feed.simulate(viewers=1, sources=3, days=2).impressions.write_csv()
    page.goto(address + "study")
    dragged = page.evaluate_handle(
        "text => { const d = new DataTransfer(); d.items.add(new File([text], 'feed.csv')); return d }",
        table,
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": dragged})
    expect(page.frame_locator("iframe").get_by_role("heading", level=1)).to_contain_text(
        "boost or bury", timeout=20_000
    )
