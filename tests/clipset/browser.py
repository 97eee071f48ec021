"""Chromium for the tests of pages, unable to reach anything but loopback."""

import os
import shutil
from contextlib import contextmanager

import pytest

FLAGS = [
    *("--disable-quic", "--no-first-run", "--disable-sync", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *("--use-angle=swiftshader", "--enable-unsafe-swiftshader"),  # WebGL without a GPU.
]
TIMEOUT_MS = 90_000


@contextmanager
def browser_page(width, height):
    """A page that fails the test if a script throws. `page.requested` lists what it loaded."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        context = browser.new_context(viewport={"width": width, "height": height})
        context.set_default_timeout(TIMEOUT_MS)
        page, errors = context.new_page(), []
        page.requested = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: page.requested.append(request.url))
        yield page
        browser.close()
    assert not errors
