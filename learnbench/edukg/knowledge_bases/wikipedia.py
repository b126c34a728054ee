"""Fetch article introductions from the MediaWiki API."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from requests import Response

from learnbench.benchmark.http_client import RetryableError
from learnbench.edukg.knowledge_bases.service import Service

_BATCH_SIZE = 20  # the API's limit on extracts per response
_MAX_CONTINUATIONS = 2 * _BATCH_SIZE
_RETRYABLE_ERROR_CODES = ("maxlag", "ratelimited")
_PARAMETERS = {
    "action": "query",
    "prop": "extracts",
    "explaintext": 1,
    "exintro": 1,
    "redirects": 1,
    "format": "json",
    "formatversion": 2,
    "maxlag": 5,
}


def fetch_introductions(service: Service, titles: Collection[str]) -> dict[str, str]:
    """Map every title to its article's introduction, or to "" if no article exists."""
    valid_titles = [title for title in titles if "|" not in title]  # | separates titles in a query
    fetch_batch = partial(_fetch_batch, service)
    introductions = service.fetch_cached("introduction", valid_titles, fetch_batch, _BATCH_SIZE)
    return {title: introductions.get(title, "") for title in titles}


def _fetch_batch(service: Service, titles: Sequence[str]) -> dict[str, str]:
    extracts: dict[str, str] = {}
    redirects: dict[str, str] = {}

    def parse_response(response: Response) -> dict[str, Any]:
        """Update `extracts` and `redirects`, and return the continuation parameters."""
        body = response.json()
        if code := body.get("error", {}).get("code"):
            cause = f"the API returned the error {code!r:.40}"
            if code in _RETRYABLE_ERROR_CODES:
                raise RetryableError(cause)
            raise service.make_error(cause)
        result = body["query"]
        for redirect in [*result.get("normalized", []), *result.get("redirects", [])]:
            redirects[redirect["from"]] = redirect["to"]
        pages = result.get("pages", [])
        for page in pages.values() if isinstance(pages, dict) else pages:  # dict: formatversion 1
            if {"extract", "missing", "invalid", "special"} & page.keys():
                extracts[page["title"]] = page.get("extract", "")
        extracts.update((link["title"], "") for link in result.get("interwiki", []))
        return body.get("continue", {})

    continuation: dict[str, Any] = {}
    for _ in range(_MAX_CONTINUATIONS):
        parameters = _PARAMETERS | {"titles": "|".join(titles)} | continuation
        if not (continuation := service.send_request(parse_response, "GET", params=parameters)):
            break
    introductions = {}
    for title in titles:
        resolved_title = title
        for _ in range(len(redirects)):  # bounded, in case of a redirect cycle
            resolved_title = redirects.get(resolved_title, resolved_title)
        if resolved_title not in extracts:
            raise service.make_error(f"the response omits the title {title!r}")
        introductions[title] = extracts[resolved_title]
    return introductions
