"""The model endpoint that Hermes calls: a loopback server that forwards each request to the runner."""

import socketserver
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Protocol, TypedDict

MAX_REQUEST_BYTES = 64_000_000
_FORWARDED_HEADERS = ("anthropic-beta", "anthropic-version")


class ProxyRequest(TypedDict):
    headers: dict[str, str]
    body: str


class ProxyResponse(TypedDict):
    status: int
    body: str


class ModelService(Protocol):
    """The runner's methods that the sandbox calls for each model request."""

    def record_request(self, request: ProxyRequest, changed_paths: list[str]) -> int:
        """Record `request` and the files that changed before it, and return its step number."""

    def fetch_response(self, step_number: int) -> ProxyResponse:
        """Return the model's response to the request of `step_number`."""


class ModelProxy(socketserver.ThreadingTCPServer):
    """Passes each POST whose path ends in `route` to `forward`, and answers other requests with 404."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, route: str, forward: Callable[[ProxyRequest], ProxyResponse]) -> None:
        super().__init__(("127.0.0.1", 0), _ProxyHandler)
        self.route = route
        self.forward = forward
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"


class _ProxyHandler(BaseHTTPRequestHandler):
    server: ModelProxy

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        self._send_body(404, "{}")

    def do_POST(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        if not self.path.partition("?")[0].endswith(self.server.route):
            self._send_body(404, "{}")
        elif size > MAX_REQUEST_BYTES:
            self._send_body(413, "{}")
        else:
            headers = {name: self.headers[name] for name in _FORWARDED_HEADERS if name in self.headers}
            body = self.rfile.read(size).decode(errors="replace")
            self._send_body(**self.server.forward({"headers": headers, "body": body}))

    def _send_body(self, status: int, body: str) -> None:
        data = body.encode()
        content_type = "application/json" if body.lstrip().startswith("{") else "text/event-stream"
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)
