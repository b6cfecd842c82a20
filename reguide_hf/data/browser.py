"""Chromium, driven by Playwright: a page's screenshot and the controls on it."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..extras import needs_extra
from .viewport import Viewport

with needs_extra("data"):
    from playwright.sync_api import Browser, Page, sync_playwright
    from playwright.sync_api import Error as BrowserError
    from playwright.sync_api import TimeoutError as BrowserTimeout

# As JSON text, because Playwright hands over a large object several times more slowly.
FIND_CONTROLS = f"JSON.stringify(({files(__package__).joinpath('controls.js').read_text(encoding='utf-8')})())"
IDLE_WAIT_MS = 5000
QUIET_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


class PageError(OSError):
    """One page could not be captured."""


@contextmanager
def chromium(path: str | None = None) -> Iterator[Browser]:
    """The browser at `path`, or else one on PATH, or else Playwright's own."""
    installed = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=path or next(installed, None), args=QUIET_FLAGS)
        except BrowserError as error:
            raise OSError(
                f"Chromium did not start ({error.message.splitlines()[0]}). Install it with your package manager or "
                "`playwright install chromium`, or give its path with --browser."
            ) from error
        yield browser


def open_tab(browser: Browser, size: Viewport) -> Page:
    return browser.new_page(
        viewport={"width": size.width, "height": size.height},
        device_scale_factor=size.pixel_ratio,
        reduced_motion="reduce",
    )


def visit(tab: Page, url: str, screenshot: Path) -> dict[str, Any]:
    """Load the page and `observe` it."""
    try:
        tab.goto("about:blank")  # or a change of #route alone would not load, and nothing would be waited for
        response = tab.goto(url)
        if response and response.status >= 400:
            raise PageError(f"status {response.status}")
        if not url.startswith("file:"):
            with suppress(BrowserTimeout):  # a page that polls is never idle
                tab.wait_for_load_state("networkidle", timeout=IDLE_WAIT_MS)
        return observe(tab, screenshot)
    except BrowserError as error:
        # The URL may hold a password or a token.
        raise PageError(re.sub(r"( at)? \S+://\S+", "", error.message.splitlines()[0])) from None


def observe(tab: Page, screenshot: Path) -> dict[str, Any]:
    """Save the tab's screenshot and return what is in view. A control that moved meanwhile is not `usable`."""
    tab.evaluate("document.fonts.ready")
    before = json.loads(tab.evaluate(FIND_CONTROLS))
    tab.screenshot(path=screenshot, animations="disabled")
    after: dict[str, Any] = json.loads(tab.evaluate(FIND_CONTROLS))
    for control in after["controls"]:
        control["usable"] = control["usable"] and control in before["controls"]
    return after
