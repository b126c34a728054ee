"""An HTTP server on loopback that sends scripted responses."""

import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class MockResponse:
    body: bytes = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    delay_seconds: float = 0


class MockHttpServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.responses = {}  # by path
        self.request_times = defaultdict(list)  # by path

    def add_route(self, path, *responses):
        """Serve `responses` in order at `path`, repeating the last one. Return the URL."""
        self.responses[path] = responses
        return f"http://127.0.0.1:{self.server_port}{path}"

    def handle_error(self, *_):
        """Ignore the broken pipe after a client timeout."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        responses = self.server.responses[self.path]
        request_times = self.server.request_times[self.path]
        response = responses[min(len(request_times), len(responses) - 1)]
        request_times.append(time.monotonic())
        time.sleep(response.delay_seconds)
        self.send_response(response.status)
        for name, value in ({"Content-Length": len(response.body)} | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(response.body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serve_in_thread(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
