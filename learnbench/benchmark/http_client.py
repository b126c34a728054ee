"""The HTTP client for dataset downloads and web services.

A request is sent at most MAX_ATTEMPTS times. Each retry waits for the server's Retry-After, or for
an exponential backoff without that header. No wait exceeds MAX_RETRY_DELAY_SECONDS, so a request
waits at most 6 minutes in total. A longer Retry-After fails the request immediately.

This module imports requests, so code that runs in a job or at CLI start-up imports it lazily.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Self

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import InvalidHeader, MaxRetryError, ReadTimeoutError
from urllib3.util import Retry

MAX_ATTEMPTS = 4
MAX_RETRY_DELAY_SECONDS = 120
BACKOFF_SECONDS = 1.0  # before the first retry; doubles for every further retry
RETRY_STATUSES = frozenset({429, *range(500, 600)})


class HttpError(Exception):
    """A request failed permanently. The message is the cause; callers add the URL and a remedy."""


class RetryableError(Exception):
    """Raised by a response parser to request a retry. The message is the cause."""


class _BoundedRetry(Retry):
    """Enforces MAX_RETRY_DELAY_SECONDS, and ignores a malformed Retry-After header."""

    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        try:
            delay = super().get_retry_after(response)
        except InvalidHeader:
            return None
        if delay and delay > MAX_RETRY_DELAY_SECONDS:
            raise HttpError(
                f"the server returned HTTP {response.status} with a Retry-After of {delay:,.0f} s "
                f"(maximum {MAX_RETRY_DELAY_SECONDS} s)"
            )
        return delay

    def get_backoff_time(self) -> float:
        # By default, urllib3 sends the first retry without a delay.
        return max(super().get_backoff_time(), self.backoff_factor)


class HttpClient:
    """A session with retries. Not thread-safe: use one client per thread."""

    def __init__(
        self,
        *,
        timeout: float | tuple[float, float],
        headers: Mapping[str, str] | None = None,
        retry_statuses: Collection[int] = RETRY_STATUSES,
    ) -> None:
        """`timeout` is in seconds: one value, or a (connect, read) pair."""
        self._timeouts = timeout if isinstance(timeout, tuple) else (timeout, timeout)
        self._initial_retry = _BoundedRetry(
            total=MAX_ATTEMPTS - 1,
            allowed_methods=None,  # POST too: every request that learnbench sends is read-only
            status_forcelist=retry_statuses,
            backoff_factor=BACKOFF_SECONDS,
            raise_on_status=False,
        )
        self._adapter = HTTPAdapter()
        self._session = requests.Session()
        self._session.headers.update(headers or {})
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, self._adapter)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def send_request[T](
        self, method: str, url: str, parse: Callable[[requests.Response], T], **options: Any
    ) -> T:
        """Send a request with requests' `options`, and return `parse(response)`.

        The adapter retries connection errors, timeouts and `retry_statuses`, but never sees the
        body. This loop retries truncated bodies and RetryableError, within the same attempt limit.

        Raises:
            HttpError: the last attempt failed, or the status is not retryable.
        """
        self._adapter.max_retries = self._initial_retry
        while True:
            with self._open_response(method, url, options) as response:
                try:
                    return parse(response)
                except RetryableError as error:
                    cause = str(error)
                except requests.JSONDecodeError:
                    cause = "the response body was truncated or is not JSON"
                except requests.RequestException:
                    cause = "the response body was truncated"
            retry = response.raw.retries or self._adapter.max_retries  # with the adapter's attempts
            try:
                self._adapter.max_retries = retry.increment(method, url)
            except MaxRetryError:
                raise HttpError(f"{cause}, after {MAX_ATTEMPTS} attempts") from None
            self._adapter.max_retries.sleep(response.raw)

    def _open_response(self, method: str, url: str, options: Any) -> requests.Response:
        """Return a successful response whose body has not been read yet."""
        try:
            response = self._session.request(
                method, url, stream=True, timeout=self._timeouts, **options
            )
        except requests.RequestException as error:
            reason = getattr(error.args[0], "reason", None) if error.args else None
            if isinstance(reason, ReadTimeoutError):
                raise HttpError(f"the server did not respond in {self._timeouts[1]:g} s") from None
            raise HttpError(
                f"the server cannot be reached ({type(error).__name__}); check the network"
            ) from None
        if response.ok:
            return response
        response.close()
        cause = f"the server returned HTTP {response.status_code} {response.reason}"
        if response.status_code in self._initial_retry.status_forcelist:
            cause += f", after {MAX_ATTEMPTS} attempts"
        raise HttpError(cause)
