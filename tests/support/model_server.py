"""A model provider on loopback that answers Chat Completions, Messages and Responses from one script."""

import json
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hermes_superpowers.gateway.apis import chat, find_api, messages
from hermes_superpowers.gateway.apis.events import encode_named_events
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.backends.scripted import Prompt, build_scripted_completion

__all__ = ["ModelServer", "ReceivedRequest", "build_message_events", "encode_named_events"]


@dataclass
class ReceivedRequest:
    path: str
    headers: dict
    body: dict
    """The body as received."""
    prompt: Prompt
    """Its Chat Completions view, which the script received."""


class ModelServer(ThreadingHTTPServer):
    """`script` returns a Reply, an event stream as bytes or an iterator of bytes, or raises GatewayError."""

    request_queue_size = 512

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.received = []
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send_body(404, b"{}")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = find_api(self.path)
        if api is None:
            return self._send_body(404, b"{}")
        prompt = Prompt(api.to_chat_request(body))
        self.server.received.append(ReceivedRequest(self.path, dict(self.headers), body, prompt))
        try:
            reply = self.server.script(prompt)
        except GatewayError as error:
            error_body = messages.build_error_body({"type": "api_error", "message": error.message})
            return self._send_body(error.status, json.dumps(error_body).encode())
        if isinstance(reply, bytes):
            return self._send_body(200, reply, stream=True)
        if isinstance(reply, Iterator):
            self._send_headers(200, {"Content-Type": "text/event-stream"})
            return self.wfile.writelines(reply)
        time.sleep(reply.delay)
        completion = build_scripted_completion(reply, prompt)
        if api is not chat:
            # Hermes decides from the reported input tokens when to compact a conversation.
            completion["usage"] = chat.build_usage(len(json.dumps(body)) // 4, 10, 0)
        stream = bool(body.get("stream"))
        return self._send_body(200, api.encode_completion(completion, stream=stream), stream=stream)

    def _send_body(self, status, body, *, stream=False):
        content_type = "text/event-stream" if stream else "application/json"
        self._send_headers(status, {"Content-Type": content_type, "Content-Length": str(len(body))})
        self.wfile.write(body)

    def _send_headers(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


def build_message_events(model, blocks, stop_reason, usage):
    """Return a Messages stream of text, thinking and tool_use `blocks`."""
    return messages.build_events(messages.build_message(model, list(blocks), stop_reason, usage))
