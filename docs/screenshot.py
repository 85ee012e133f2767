"""Photograph a page for the manual: python -m docs.screenshot PAGE.html OUT.png [WIDTH [HEIGHT [SELECTOR]]].

A height of 0 takes the whole page. A selector, such as `figure >> nth=1`, takes that element alone.
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright


def photograph(source, out, width=1100, height=1000, selector=None):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": int(width), "height": int(height) or 800})
        page.goto(Path(source).resolve().as_uri())
        picture = (
            page.locator(selector).screenshot() if selector else page.screenshot(full_page=not int(height))
        )
        browser.close()
    Image.open(io.BytesIO(picture)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
        out, optimize=True
    )


if __name__ == "__main__":
    photograph(*sys.argv[1:])
