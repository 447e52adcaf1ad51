"""Which provider errors a trial retries, through a real gateway."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from hermes_superpowers.evals.trial import model_client
from hermes_superpowers.evals.trial.metering import TrialGateway
from hermes_superpowers.evals.trial.model_client import ModelCallError
from hermes_superpowers.gateway.config import GatewayConfig

COMPLETION = {"choices": [{"message": {"content": '{"ok": true}'}, "finish_reason": "stop"}]}
IN_FLIGHT = {"reason": "in_flight_budget_exhausted", "limit_source": "openrouter_in_flight_budget"}


@pytest.fixture
def request_after_error(monkeypatch):
    """Returns the model's answer from a provider whose first response is an error."""
    monkeypatch.setattr(model_client, "RETRY_DELAYS_SECONDS", (0,))

    def request_json(status, headers, metadata):
        error = {"error": {"code": status, "message": "No", "metadata": metadata}}
        responses = iter([(status, headers, error), (200, {}, COMPLETION)])

        class ProviderHandler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                status, headers, body = next(responses)
                self.send_response(status)
                for name, value in {"Content-Type": "application/json", **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        with HTTPServer(("127.0.0.1", 0), ProviderHandler) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            upstreams = {"main": {"base_url": f"http://127.0.0.1:{server.server_port}/v1"}}
            config = GatewayConfig.model_validate(
                {"upstreams": upstreams, "models": {"m": {"upstream": "main"}}}
            )
            gateway = TrialGateway(config, "test")
            try:
                with gateway.serve(script=None) as address:
                    return gateway.create_client(address, "m", "harness").request_json("Answer.", "Hello")
            finally:
                server.shutdown()

    return request_json


@pytest.mark.parametrize(
    ("status", "headers", "metadata"),
    [
        (402, {"Retry-After": "0"}, IN_FLIGHT),
        (402, {}, IN_FLIGHT),
        (429, {"Retry-After": "0"}, {}),
        (529, {}, {}),
    ],
)
def test_transient_error_is_retried(request_after_error, status, headers, metadata):
    assert request_after_error(status, headers, metadata) == {"ok": True}


@pytest.mark.parametrize(
    ("status", "metadata", "end_reason"),
    [
        (402, {"limit_source": "openrouter_credits"}, "refused"),
        (402, {"reason": "weight_exceeds_budget", "limit_source": "openrouter_credits"}, "refused"),
        (400, {}, "provider error"),
    ],
)
def test_permanent_error_is_not_retried(request_after_error, status, metadata, end_reason):
    with pytest.raises(ModelCallError) as error:
        request_after_error(status, {}, metadata)
    assert error.value.end_reason == end_reason
