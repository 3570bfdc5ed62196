"""Drives the Chromium on the path, with its own traffic to Google turned off."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from selenium.webdriver import Chrome, ChromeOptions, ChromeService

PROGRAMS = ("chromium", "chromedriver")

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
    # The pages are files, so no name needs looking up.
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


@contextmanager
def chromium() -> Iterator[Chrome]:
    browser, driver = map(shutil.which, PROGRAMS)
    # Given no path, Selenium would download a browser.
    if not (browser and driver):
        raise FileNotFoundError("install the Debian packages chromium and chromium-driver")
    options = ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # Chromium does not start as root with its sandbox.
    for flag in (*_FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    with Chrome(options, ChromeService(driver)) as running:
        yield running


def resize(browser: Chrome, width: int, height: int) -> None:
    """A window cannot be as narrow as a phone, but its viewport can."""
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
