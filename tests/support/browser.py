"""The page in headless Chromium. A script error or a breach of the page's policy fails any test."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")  # Playwright runs an event loop, which other tests must not meet
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        page, faults, asked = context.new_page(), [], []
        page.on("pageerror", faults.append)
        page.on(
            "console", lambda line: "Content Security" in line.text and faults.append(line.text)
        )
        page.on("request", lambda request: asked.append(request.url))
        yield page
    assert faults == []
    assert all("http://127.0.0.1:" in url for url in asked)


def sign_in(page, me, view="chat"):
    page.goto(f"{me.url}/#{view}")
    page.get_by_label("API key").fill(me.token)
    page.keyboard.press("Enter")
    expect(page.locator(f"#{view}")).to_be_visible()
