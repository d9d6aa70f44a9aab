import os
import shutil

import pytest

from tests.conftest import unavailable


@pytest.fixture(scope="session")
def chromium():
    """Headless, and it reaches no host."""
    from selenium import webdriver

    programs = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    options, driver = webdriver.ChromeOptions(), shutil.which("chromedriver")
    options.binary_location = next(filter(None, programs), "")
    if not (options.binary_location and driver):
        unavailable("needs Chromium and chromedriver")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-quic", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1200,1600"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    for flag in flags:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def browser(chromium, tmp_path):
    """The one browser, which saves downloads in `tmp_path`."""
    downloads = {"behavior": "allow", "downloadPath": str(tmp_path)}
    chromium.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
    yield chromium
    chromium.get("about:blank")
