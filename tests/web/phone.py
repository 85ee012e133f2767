"""A phone's first visit. `test_access.py` runs this in a network namespace that has only `ADDRESS` and loopback."""

import re
import sys

import feedparser
from playwright.sync_api import expect, sync_playwright

from tests.conftest import QUIET_CHROMIUM
from tests.web.studies import served

ADDRESS = "192.168.77.1"


def visit(study, chromium):
    with served(study, "--host", "0.0.0.0") as (_, printed), sync_playwright() as playwright:
        address = re.search(r"scan this code or open (\S+)", printed)[1]
        assert address.startswith(f"http://{ADDRESS}:")
        assert "█" in printed
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[*QUIET_CHROMIUM, "--no-proxy-server"]
        )
        page = browser.new_page()
        assert page.goto(address.partition("?")[0]).status == 403
        expect(page.locator(".problem")).to_contain_text("not signed in")
        expect(page.locator(".problem")).to_have_css("border-left-width", "3px")
        page.goto(address)
        assert "token" not in page.url
        page.get_by_role("button", name="Relevant", exact=True).first.click()
        expect(page.locator("#notice")).to_contain_text("Rated relevant")
        page.get_by_role("link", name="Atom feed").click()
        feed = feedparser.parse(page.get_by_label("Atom address").input_value())
        assert (feed.status, feed.bozo, feed.version, bool(feed.entries)) == (200, False, "atom10", True)


if __name__ == "__main__":
    visit(*sys.argv[1:])
