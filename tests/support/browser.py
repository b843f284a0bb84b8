"""The page in headless Chromium. A script error or a breach of the page's policy fails any test."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import wait_for

PATIENCE_MS = 20_000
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
        faults, asked = [], []
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", lambda it: "Content Security" in it.text and faults.append(it.text))
        context.on("request", lambda request: asked.append(request.url))
        yield context.new_page()
    assert faults == []
    assert all(re.search(r"http://(127\.0\.0\.1|(\w+\.)?localhost):", url) for url in asked)


def sign_in(page, me, view="chat"):
    page.goto(f"{me.url}/#{view}")
    enter_key(page, me)
    expect(page.locator(f"#{view}")).to_be_visible()


def enter_key(page, me):
    page.get_by_label("API key").fill(me.token)
    page.keyboard.press("Enter")


def press(where, name):
    where.get_by_role("button", name=name, exact=True).click()


def follow(where, name):
    where.get_by_role("link", name=name, exact=True).click()


def look_again(page):
    """Brings on the page's next beat, as returning to the tab does."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def expect_plain_words(where):
    """No backtick, setting, field, exception or status code."""
    expect(where).to_be_visible()
    assert not re.search(r"`|[A-Z]+_[A-Z]+|[a-z][A-Z][a-z]+\b|Error|HTTP \d", where.inner_text())


class Held:
    """The next request to this address, which waits until the test lets it go."""

    def __init__(self, page, address):
        self._page, self._routes = page, []
        page.route(address, lambda route: self._routes.append(route), times=1)

    @property
    def route(self):
        wait_for(lambda: self._page.evaluate("1") and self._routes)  # a call delivers the events
        return self._routes[0]
