import shutil

import pytest
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not (executable_path := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        expect.set_options(timeout=120_000)
        yield playwright.chromium.launch(executable_path=executable_path)
