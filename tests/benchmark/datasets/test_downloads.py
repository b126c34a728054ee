import hashlib

import pytest

from learnbench.benchmark.datasets.downloads import LockedFile
from learnbench.benchmark.errors import DataError
from tests.helpers import find_free_port
from tests.mock_http import MockHttpServer, MockResponse, serve_in_thread

BODY = b"1,0,1\n" * 100
CHECKSUM = hashlib.sha256(BODY).hexdigest()
SUCCESS = MockResponse(BODY)
NOT_FOUND = MockResponse(status=404)
INTERRUPTED = MockResponse(BODY[:300], headers={"Content-Length": str(len(BODY))})
TOO_SHORT = MockResponse(BODY[:300])


@pytest.fixture(autouse=True)
def disable_backoff(monkeypatch):
    monkeypatch.setattr("learnbench.benchmark.http_client.BACKOFF_SECONDS", 0)


@pytest.fixture
def server():
    with serve_in_thread(MockHttpServer()) as server:
        yield server


def fetch_file(url):
    file = LockedFile(
        name="kt/a.csv", url=url, sha256=CHECKSUM, size=len(BODY), terms="", credit=""
    )
    return file.fetch()


def test_file_is_downloaded_once(server):
    url = server.add_route("/", SUCCESS, NOT_FOUND)
    assert fetch_file(url).read_bytes() == BODY
    assert fetch_file(url).read_bytes() == BODY


def test_rate_limited_download_waits_for_retry_after(server):
    url = server.add_route("/", MockResponse(status=429, headers={"Retry-After": "1"}), SUCCESS)
    assert fetch_file(url).read_bytes() == BODY
    first_time, second_time = server.request_times["/"]
    assert second_time - first_time >= 1


def test_truncated_download_restarts(server):
    assert fetch_file(server.add_route("/", INTERRUPTED, TOO_SHORT, SUCCESS)).read_bytes() == BODY


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (NOT_FOUND, "404"),
        (MockResponse(b"<html>Sign in</html>", headers={"Content-Type": "text/html"}), "HTML page"),
        (INTERRUPTED, "was truncated"),
        (TOO_SHORT, "only 300 of 600 bytes"),
        (
            MockResponse(BODY[::-1]),
            f"expected SHA-256 {CHECKSUM}, got {hashlib.sha256(BODY[::-1]).hexdigest()}",
        ),
        (MockResponse(status=429, headers={"Retry-After": "3600"}), "3,600 s"),
    ],
)
def test_failed_download_caches_nothing(server, tmp_path, response, cause):
    with pytest.raises(DataError, match=cause):
        fetch_file(server.add_route("/", response))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_connection_error_names_the_mirror_variable():
    with pytest.raises(DataError, match=r"cannot be reached.*LEARNBENCH_DATA_MIRROR"):
        fetch_file(f"http://127.0.0.1:{find_free_port()}/a")


def test_mirror_has_priority_and_is_verified(server, tmp_path, monkeypatch):
    mirror_path = tmp_path / "mirror/kt/a.csv"
    mirror_path.parent.mkdir(parents=True)
    mirror_path.write_bytes(BODY)
    monkeypatch.setenv("LEARNBENCH_DATA_MIRROR", str(tmp_path / "mirror"))
    url = server.add_route("/", SUCCESS)
    assert fetch_file(url) == mirror_path
    mirror_path.write_bytes(b"other")
    with pytest.raises(DataError, match=f"{CHECKSUM}, got {hashlib.sha256(b'other').hexdigest()}"):
        fetch_file(url)
    assert not server.request_times
