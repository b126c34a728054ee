"""Building a graph on DBpedia while its services fail."""

import json
import time
from pathlib import Path

import pytest

from learnbench import GraphStore, LearnbenchError
from learnbench.edukg.knowledge_bases import sparql
from learnbench.edukg.store import Origin
from tests.edukg.mock_services import assert_complete_graph, make_override
from tests.helpers import make_sample_graph

ROW_LIMIT_HEADERS = {"X-SPARQL-MaxRows": "1"}
QUERY_TIMEOUT_HEADERS = {"X-SQL-State": "S1TAT"}


def truncate_rows(headers, status=200):
    return lambda body: (
        status,
        headers,
        {"results": {"bindings": body["results"]["bindings"][:1]}},
    )


def make_api_error(code):
    return make_override({"error": {"code": code, "info": "Waiting"}})


def skip_first_query(*overrides):
    """Apply `overrides` after the two requests of the first query, which only counts links."""
    return [lambda body: (200, {}, body)] * 2 + list(overrides)


TRANSIENT_FAILURES = {
    "row-limit": ("sparql", skip_first_query(truncate_rows(ROW_LIMIT_HEADERS))),
    "silent-row-limit": ("sparql", skip_first_query(truncate_rows({}))),
    "query-timeout": (
        "sparql",
        skip_first_query(make_override({"results": {"bindings": []}}, 200, QUERY_TIMEOUT_HEADERS)),
    ),
    "206": ("sparql", skip_first_query(truncate_rows({}, 206))),
    "truncated-json": ("sparql", [lambda body: (200, {}, json.dumps(body)[:-9])]),
    "403": ("sparql", [make_override("<html>", 403)]),
    "503": ("sparql", [make_override("<html>", 503)]),
    "maxlag": ("wikipedia", [make_api_error("maxlag")] * 2),
}


@pytest.mark.parametrize("name", TRANSIENT_FAILURES)
def test_transient_failure_does_not_change_the_graph(name, build_graph, services):
    service, overrides = TRANSIENT_FAILURES[name]
    services.overrides[service] += overrides
    assert_complete_graph(build_graph())
    assert not services.overrides[service]


def test_request_is_retried_after_a_timeout(build_graph, services):
    def delay_response(body):
        time.sleep(10)
        return 200, {}, body

    services.overrides["spotlight"].append(delay_response)
    assert_complete_graph(build_graph(timeout=1))
    assert [request.service for request in services.received_requests[:2]] == ["spotlight"] * 2


def test_pagination_and_retry_after(build_graph, services, monkeypatch):
    monkeypatch.setattr(sparql, "PAGE_SIZE", 2)
    services.overrides["spotlight"].append(make_override("Slow down", 429, {"Retry-After": "1"}))
    assert_complete_graph(build_graph())
    first_request, second_request = services.received_requests[:2]
    assert second_request.time - first_request.time >= 1


@pytest.mark.parametrize(
    ("service", "overrides", "cause"),
    [
        ("sparql", skip_first_query(*[truncate_rows(QUERY_TIMEOUT_HEADERS)] * 2), "timed out"),
        ("sparql", skip_first_query(*[truncate_rows(ROW_LIMIT_HEADERS)] * 2), "pagination"),
        ("wikipedia", [make_api_error("maxlag")] * 4, "'maxlag', after 4 attempts"),
        ("wikipedia", [make_api_error("badvalue")], "'badvalue'"),
        ("wikipedia", [make_override({"query": {"pages": []}})], "omits the title"),
        ("spotlight", [make_override("No text", 400)], "HTTP 400"),
        ("spotlight", [make_override([])], "unexpected response structure"),
        ("spotlight", [make_override("", 429, {"Retry-After": "3600"})], "3,600 s"),
    ],
)
def test_permanent_failure_stores_and_caches_no_partial_result(
    service, overrides, cause, build_graph, services
):
    GraphStore().save(original_graph := make_sample_graph("hashing"), Origin("slides.pdf", "0"))
    services.overrides[service] += overrides
    with pytest.raises(LearnbenchError, match=cause):
        build_graph(replace=True, out="g.json")
    assert GraphStore().graph("hashing") == original_graph
    assert not Path("g.json").exists()
    assert_complete_graph(build_graph(replace=True))
