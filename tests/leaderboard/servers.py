"""Start a leaderboard server, and open its pages in a browser."""

import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import psutil
from playwright.sync_api import Page, expect

from tests.helpers import find_free_port, wait_until

EXTERNAL_URL = re.compile(r"https?://(?!127\.0\.0\.1:)")


@dataclass(frozen=True)
class Site:
    page: Page
    port: int
    server: psutil.Popen

    def open_page(self, path="", **query):
        """Load `path`, wait until its script has finished, and assert that it shows no error."""
        self.page.goto(f"http://127.0.0.1:{self.port}/{path}?{urlencode(query)}")
        expect(self.page.locator("h2")).to_be_visible()
        expect(self.page.locator("[data-test-script-state=notRunning]")).to_be_attached()
        expect(self.page.get_by_test_id("stException")).to_have_count(0)
        expect(self.page.get_by_test_id("stAlertContentError")).to_have_count(0)
        return self.page

    def download_text(self, button_label):
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=button_label).first.click()
        return Path(download.value.path()).read_text()


def list_listening_addresses(process):
    connections = process.net_connections()
    return {connection.laddr.ip for connection in connections if connection.status == "LISTEN"}


@contextmanager
def run_server(browser, command, port):
    """Yield a `Site` for `command`. Fail on a dialog, an external request or an import of torch."""
    server = psutil.Popen(command, stdin=subprocess.DEVNULL)
    dialogs, external_urls = [], []

    def block_request(route):
        external_urls.append(route.request.url)
        route.abort()

    try:
        wait_until(lambda: list_listening_addresses(server))
        with browser.new_page(viewport={"width": 1366, "height": 768}) as page:
            page.on("dialog", dialogs.append)
            page.route(EXTERNAL_URL, block_request)
            yield Site(page, port, server)
        assert (dialogs, external_urls) == ([], [])
        assert not any("libtorch" in mapping.path for mapping in server.memory_maps())
    finally:
        server.kill()
        server.wait()


def run_leaderboard(browser, *options):
    port = find_free_port()
    command = [sys.executable, "-m", "learnbench", "leaderboard", f"--port={port}", *options]
    return run_server(browser, command, port)
