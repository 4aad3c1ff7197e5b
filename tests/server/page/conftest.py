"""The web page, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browsing import Visitor

# So that neither the page nor the browser itself can reach another host.
ALONE = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser(need):
    need("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=ALONE)
        yield chromium.new_context(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture(scope="package")
def tab(browser):
    """The tests share it, since opening one costs more than most of them."""
    return Visitor(browser.new_page())


@pytest.fixture
def visitor(tab):
    yield tab
    tab.leave()
