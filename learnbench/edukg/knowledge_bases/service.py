"""One web service behind DBpedia: its requests, its error messages and its disk cache."""

import json
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import timedelta
from importlib.metadata import version
from itertools import batched
from typing import Any
from urllib.parse import urlsplit

from cachelib import FileSystemCache
from cachelib.serializers import JSONSerializer
from requests import Response

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.filesystem import get_cache_directory
from learnbench.benchmark.http_client import RETRY_STATUSES, HttpClient, HttpError

CACHE_TTL = timedelta(days=30)


class ServiceError(LearnbenchError):
    """A service returned no complete response."""


class _JsonCache(FileSystemCache):
    serializer: Any = JSONSerializer()  # the default is pickle


class Service:
    """Sends sequential requests to `url`. `url_option` is the CLI option that sets `url`."""

    def __init__(self, name: str, url: str, url_option: str, timeout: float) -> None:
        if not url.startswith(("http://", "https://")):
            raise LearnbenchError(
                f"{url_option} is {url!r}; the URL must start with http:// or https://."
            )
        self.name, self.url, self._url_option = name, url, url_option
        contact = os.environ.get("LEARNBENCH_CONTACT", "no contact given")
        self._client = HttpClient(
            timeout=timeout,
            headers={"User-Agent": f"learnbench/{version('learnbench')} ({contact})"},
            retry_statuses=RETRY_STATUSES | {403},  # these services also rate-limit with 403
        )

    def send_request[T](self, parse: Callable[[Response], T], method: str, **options: Any) -> T:
        """Return `parse(response)`. `parse` may raise RetryableError to request a retry."""
        try:
            return self._client.send_request(method, self.url, parse, **options)
        except HttpError as error:
            raise self.make_error(str(error)) from None
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise self.make_error(f"unexpected response structure ({error!r:.60})") from None

    def make_error(self, cause: str) -> ServiceError:
        host = urlsplit(self.url).netloc.rpartition("@")[2]
        return ServiceError(
            f"{self.name} at {host} failed: {cause}. Nothing was stored. Try again later, pass "
            f"another URL to {self._url_option}, or work offline with --kb foldoc."
        )

    def fetch_cached(
        self,
        namespace: str,
        items: Collection[str],
        fetch_batch: Callable[[Sequence[str]], Mapping[str, Any]],
        batch_size: int,
    ) -> dict[str, Any]:
        """Return a JSON value for every item, calling `fetch_batch` on the cache misses.

        `fetch_batch` must return a value other than None for every item, or raise.
        """
        directory = get_cache_directory() / "service-responses"
        cache = _JsonCache(str(directory), threshold=0, default_timeout=CACHE_TTL)
        keys = {item: json.dumps([self.url, namespace, item]) for item in items}
        values = {item: cache.get(key) for item, key in keys.items()}
        missing_items = [item for item, value in values.items() if value is None]
        for batch in batched(missing_items, batch_size, strict=False):
            fetched_values = fetch_batch(batch)
            cache.set_many({keys[item]: value for item, value in fetched_values.items()})
            values |= fetched_values
        return values
