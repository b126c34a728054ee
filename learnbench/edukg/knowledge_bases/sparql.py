"""Run SELECT queries to completion, although a server may truncate results under HTTP 200."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from requests import Response

from learnbench.edukg.knowledge_bases.service import Service

PAGE_SIZE = 5_000  # DBpedia returns at most 10,000 rows
_MAX_ROW_COUNT = 500_000
_HEADERS = {"Accept": "application/sparql-results+json"}

type Row = dict[str, str]


class _QueryTimeoutError(Exception):
    """The server aborted the query and returned partial results, with invalid aggregates."""


def escape_iri(iri: str) -> str:
    """Percent-encode the characters that SPARQL forbids in an IRI. Existing escapes are kept."""
    return re.sub(r'[\x00-\x20\x7f<>"{}|^`\\]', lambda match: quote(match[0], safe=""), iri)


def select_rows(service: Service, query: str, variables: str, iris: Sequence[str]) -> list[Row]:
    """Return all rows of `query`, ordered by `variables`, with `iris` substituted for $IRIS.

    After a server-side timeout, the query is repeated on both halves of `iris`.
    """
    bound_query = query.replace("$IRIS", " ".join(f"<{escape_iri(iri)}>" for iri in iris))
    try:
        return _fetch_all_pages(service, f"{bound_query} ORDER BY {variables}", variables)
    except _QueryTimeoutError:
        if len(iris) == 1:
            cause = f"the query for {iris[0]} timed out on the server, with partial results"
            raise service.make_error(cause) from None
        halves = iris[: len(iris) // 2], iris[len(iris) // 2 :]
        return [row for half in halves for row in select_rows(service, query, variables, half)]


def _fetch_all_pages(service: Service, ordered_query: str, variables: str) -> list[Row]:
    """Fetch pages until one is empty, because a server may limit rows without a header."""
    rows, limit = list[Row](), PAGE_SIZE
    while True:
        # Virtuoso rejects a large OFFSET next to ORDER BY, but accepts it outside a subquery.
        query = (
            f"SELECT {variables} WHERE {{ {{ {ordered_query} }} }} LIMIT {limit} OFFSET {len(rows)}"
        )
        page, is_truncated = service.send_request(
            _parse_page, "POST", data={"query": query}, headers=_HEADERS
        )
        if is_truncated and limit > 1:
            limit = max(1, min(limit, len(page)) // 2)
        elif not (page or is_truncated):
            return rows
        elif is_truncated or len(rows) > _MAX_ROW_COUNT or page[0] in rows:
            raise service.make_error("the server does not support pagination by LIMIT and OFFSET")
        else:
            rows += page


def _parse_page(response: Response) -> tuple[list[Row], bool]:
    """Return the rows, and whether the server's row limit truncated the page."""
    if response.status_code == 206 or response.headers.get("X-SQL-State") == "S1TAT":
        raise _QueryTimeoutError
    bindings = response.json()["results"]["bindings"]
    rows = [{name: term["value"] for name, term in binding.items()} for binding in bindings]
    return rows, "X-SPARQL-MaxRows" in response.headers
