"""Opens a local file in this machine's Chromium."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright


def chromium() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def browser_page(width: int = 1080, height: int = 800) -> Iterator[Page]:
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium()) as browser:
        yield browser.new_page(viewport={"width": width, "height": height}, offline=True)
