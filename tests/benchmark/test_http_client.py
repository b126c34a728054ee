import subprocess
import sys
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from requests import Response

from learnbench.benchmark.http_client import MAX_ATTEMPTS, HttpClient, HttpError, RetryableError
from tests.helpers import find_free_port
from tests.mock_http import MockHttpServer, MockResponse, serve_in_thread

SUCCESS = MockResponse(b"[1]")
TRUNCATED = MockResponse(b"[", headers={"Content-Length": "3"})
UNAVAILABLE = MockResponse(status=503)


@pytest.fixture
def server():
    with serve_in_thread(MockHttpServer()) as server:
        yield server


@pytest.fixture(autouse=True)
def delays(monkeypatch):
    """Record the seconds that urllib3's Retry would sleep, without sleeping."""
    delays = []
    monkeypatch.setattr(
        "urllib3.util.retry.time", SimpleNamespace(sleep=delays.append, time=time.time)
    )
    return delays


def fetch_json(url, method="GET", parse=Response.json, timeout=30):
    with HttpClient(timeout=timeout) as client:
        return client.send_request(method, url, parse)


def make_rate_limit_response(retry_after):
    return MockResponse(status=429, headers={"Retry-After": retry_after})


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("failure", [UNAVAILABLE, TRUNCATED, MockResponse(b"[")])
def test_transient_failure_is_retried_with_exponential_backoff(server, delays, method, failure):
    assert fetch_json(server.add_route("/", *[failure] * 3, SUCCESS), method) == [1]
    assert delays == [1, 2, 4]


@pytest.mark.parametrize(("retry_after", "expected_delay"), [("7", 7), ("120", 120), ("soon", 1)])
def test_retry_after_sets_the_delay(server, delays, retry_after, expected_delay):
    assert fetch_json(server.add_route("/", make_rate_limit_response(retry_after), SUCCESS)) == [1]
    assert delays == [expected_delay]


def test_retry_after_may_be_a_date(server, delays):
    response = make_rate_limit_response(formatdate(time.time() + 100, usegmt=True))
    assert fetch_json(server.add_route("/", response, SUCCESS)) == [1]
    assert delays == [pytest.approx(100, abs=20)]


def test_retry_after_above_the_maximum_fails_immediately(server, delays):
    with pytest.raises(HttpError, match=r"HTTP 429 .* 121 s \(maximum 120 s\)"):
        fetch_json(server.add_route("/", make_rate_limit_response("121"), SUCCESS))
    assert not delays


def test_retry_requested_by_the_parser_honours_retry_after(server, delays):
    def parse_response(response):
        if not response.json():
            raise RetryableError("empty")
        return response.json()

    url = server.add_route("/", MockResponse(b"[]", headers={"Retry-After": "5"}), SUCCESS)
    assert fetch_json(url, parse=parse_response) == [1]
    assert delays == [5]


@pytest.mark.parametrize(
    ("responses", "cause"),
    [
        ([UNAVAILABLE], "HTTP 503"),
        ([TRUNCATED], "truncated"),
        ([UNAVAILABLE, TRUNCATED] * 2, "truncated"),
        ([TRUNCATED, UNAVAILABLE] * 2, "HTTP 503"),
    ],
)
def test_status_and_body_failures_share_one_attempt_limit(server, responses, cause):
    with pytest.raises(HttpError, match=f"{cause}.*after {MAX_ATTEMPTS} attempts"):
        fetch_json(server.add_route("/", *responses))
    assert len(server.request_times["/"]) == MAX_ATTEMPTS


def test_attempt_limit_is_per_request(server):
    url = server.add_route("/", *([TRUNCATED] * 3 + [SUCCESS]) * 2)
    with HttpClient(timeout=30) as client:
        assert [client.send_request("GET", url, Response.json) for _ in range(2)] == [[1], [1]]


@pytest.mark.parametrize("status", [403, 404])
def test_client_error_is_not_retried(server, status):
    with pytest.raises(HttpError, match=f"HTTP {status}"):
        fetch_json(server.add_route("/", MockResponse(status=status), SUCCESS))


def test_timeout_and_connection_error_are_retried_and_named(server, delays):
    with pytest.raises(HttpError, match=r"did not respond in 0\.05 s"):
        fetch_json(server.add_route("/", MockResponse(delay_seconds=5)), timeout=0.05)
    with pytest.raises(HttpError, match="cannot be reached"):
        fetch_json(f"http://127.0.0.1:{find_free_port()}/")
    assert delays == [1, 2, 4] * 2


def test_dataset_store_does_not_import_requests():
    code = "import sys, learnbench.benchmark.datasets.store; sys.exit('requests' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
