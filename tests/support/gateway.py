"""A raw HTTP client for gateway tests, a provider whose bytes they control, and the real `gateway serve`."""

import http.client
import json
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from hermes_superpowers.core import paths, processes
from hermes_superpowers.gateway import daemon
from hermes_superpowers.gateway.address import GatewayAddress
from hermes_superpowers.gateway.apis import APIS, chat
from support.model_server import ModelServer
from support.tools import SUPERPOWERS

HELLO = [{"role": "user", "content": "Hello"}]
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
# A call to MODEL reserves $0.01 and, with USAGE, costs $0.001.
MODEL = {"upstream": "main", "id": "real", "max_output_tokens": 1000, "price": {"input": 0, "output": 10}}
TEXT = chat.encode_event({"choices": [{"index": 0, "delta": {"content": "Hi"}, "finish_reason": None}]})
FINISH = chat.encode_event({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
DONE = chat.DONE_EVENT


@dataclass
class ClientResponse:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        return self.json["error"]


def send_request(address, path, body=None, headers=None):
    """Send a request, and return the connection with the response unread."""
    url = urlsplit(address.url)
    connection = http.client.HTTPConnection(url.netloc, timeout=120)
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    defaults = {"Authorization": f"Bearer {address.token}", "Content-Type": "application/json"}
    connection.request("GET" if body is None else "POST", url.path + path, data, defaults | (headers or {}))
    return connection


def fetch_response(address, path, body=None, headers=None):
    with closing(send_request(address, path, body, headers)) as connection:
        response = connection.getresponse()
        return ClientResponse(response.status, response.headers, response.read())


def build_request_body(api_name, model="m", **fields):
    return {"model": model, "input" if api_name == "responses" else "messages": HELLO} | fields


def call_model(address, model="m", headers=None, api="chat", **fields):
    """Call `model` on `api` with the request `fields`, and return the whole response."""
    return fetch_response(address, APIS[api].PATH, build_request_body(api, model, **fields), headers)


def begin_stream(address):
    """Return the connection and response of a chat stream whose first event has arrived."""
    connection = send_request(address, chat.PATH, build_request_body("chat", stream=True))
    response = connection.getresponse()
    assert response.readline() + response.readline() == TEXT
    return connection, response


def encode_usage_event(usage=USAGE):
    return chat.encode_event({"choices": [], "usage": usage})


@dataclass
class MockResponse:
    body: object
    """A JSON object, or an iterable of chunks. A chunk that is None closes the connection."""
    status: int = 200
    headers: dict = field(default_factory=dict)


def build_response(request, usage=USAGE, api="chat"):
    """Return the text "Hi" on `api`, with the counts in the chat `usage`, streamed if `request` says so."""
    message = {"role": "assistant", "content": "Hi"}
    completion = {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage}
    stream = bool(request.get("stream"))
    if api == "chat":
        return MockResponse([TEXT, FINISH, encode_usage_event(usage), DONE] if stream else completion)
    body = APIS[api].encode_completion(completion | {"model": request["model"]}, stream=stream)
    return MockResponse(body.splitlines(keepends=True) if stream else json.loads(body))


def pause_stream(resume_event):
    """Return a script that streams one event, and the rest once `resume_event` is set."""

    def iterate_chunks():
        yield TEXT
        resume_event.wait(120)
        yield FINISH + encode_usage_event() + DONE

    return lambda _: MockResponse(iterate_chunks())


class MockProvider(ModelServer):
    """`script(body)` returns the MockResponse to a POST, and `account()` the one to a GET."""

    def __init__(self):
        super().__init__(build_response)
        self.RequestHandlerClass = _MockHandler
        self.account = lambda: MockResponse({}, 404)
        self.paths, self.headers = [], []

    @property
    def keys(self):
        return [headers.get("authorization") for headers in self.headers]


class _MockHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._record_request()
        self._send(self.server.account())

    def do_CONNECT(self):
        self.send_error(407)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._record_request()
        self.server.received.append(body)
        self._send(self.server.script(body))

    def _record_request(self):
        self.server.paths.append(self.path)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})

    def _send(self, response):
        is_json = isinstance(response.body, dict)
        self.send_response(response.status)
        content_type = "application/json" if is_json else "text/event-stream"
        for name, value in (
            {"Content-Type": content_type, "Transfer-Encoding": "chunked"} | response.headers
        ).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in [json.dumps(response.body).encode()] if is_json else response.body:
            if chunk is None:
                self.close_connection = True
                return
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")


def record_calls(ledger, calls):
    """Add `calls`, which are pairs of Labels and Charge, to `ledger` without reserving."""
    with ledger.begin_write():
        for labels, charge in calls:
            ledger.insert_call(labels, charge)


def build_config(provider, *, model=(), upstream=(), others=(), **sections):
    """Return a config with MODEL as `m` on `provider`, the overrides `model` and `upstream`, and `others`."""
    upstreams = {"main": {"base_url": provider.url} | dict(upstream)}
    return {"upstreams": upstreams, "models": {"m": MODEL | dict(model)} | dict(others)} | sections


def write_config(config):
    paths.get_config_path().parent.mkdir(parents=True, exist_ok=True)
    paths.get_config_path().write_text(json.dumps(config))


@contextmanager
def start_gateway_process(command=(SUPERPOWERS, "gateway", "serve", "--port", "0"), **options):
    """Run the real command on the config in SUPERPOWERS_HOME, and yield its process and address."""
    pipe = subprocess.PIPE
    with processes.start_process(command, stdout=pipe, stderr=pipe, text=True, **options) as process:
        line = process.stdout.readline()
        assert line.startswith("Listening on "), process.stderr.read()
        yield process, GatewayAddress(line.split()[-1], daemon.load_token())
