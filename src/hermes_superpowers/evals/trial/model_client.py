"""Sends a trial's model requests to its gateway, and retries transient failures."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.evals.evidence.messages import parse_json_object
from hermes_superpowers.evals.evidence.model import EndReason, TrialError
from hermes_superpowers.gateway.address import GatewayAddress
from hermes_superpowers.gateway.apis import Api
from hermes_superpowers.gateway.apis.chat import extract_text
from hermes_superpowers.gateway.client import (
    CAP_ERROR_TYPE,
    GatewayConnectionError,
    GatewayResponse,
    post_model_request,
)

RETRY_DELAYS_SECONDS = (2, 8, 20, 45)
"""The delay before each retry, unless the response has a Retry-After header."""
MAX_RETRY_DELAY_SECONDS = 120

_RUN_CAP_REMEDY = "the next call could exceed the run's cap; raise it with `eval resume --max-usd`"
_PRICE_REMEDY = "a cap needs the model's price; give --price, or a `price` in config.yaml"


class ModelCallError(TrialError):
    """A model request failed. `response` is None if no valid response arrived."""

    def __init__(self, message: str, response: GatewayResponse | None = None) -> None:
        self.response = response
        self.is_transient = response is None or _is_transient(response)
        end_reason: EndReason = "provider error"
        if response and response.status in (401, 402, 403, 404) and not self.is_transient:
            end_reason = "spending cap" if response.error.type == CAP_ERROR_TYPE else "refused"
        super().__init__(message, end_reason)


class ModelResponse(NamedTuple):
    """A successful response."""

    body: str
    """The body as the provider sent it."""
    completion: JsonObject
    """Its Chat Completions view."""


@dataclass(frozen=True)
class ModelClient:
    """Calls `model` on `api` at the gateway `address`. `labels` are the headers that attribute the cost."""

    address: GatewayAddress
    model: str
    api: Api
    labels: Mapping[str, str]
    closed: threading.Event = field(default_factory=threading.Event)
    """Set when the trial ends, which cancels a pending retry."""

    def send_request(self, request: JsonObject, headers: Mapping[str, str] = frozendict()) -> ModelResponse:
        """Send `request` with `model` in place of its own. Raise ModelCallError if the retries fail."""
        request = request | {"model": self.model}
        for default_delay in RETRY_DELAYS_SECONDS:
            try:
                return self._send_once(request, headers)
            except ModelCallError as error:
                retry_after = error.response.headers.get("Retry-After", "") if error.response else ""
                delay = (
                    min(int(retry_after), MAX_RETRY_DELAY_SECONDS)
                    if retry_after.isdecimal()
                    else default_delay
                )
                if not error.is_transient or self.closed.wait(delay):
                    raise
        return self._send_once(request, headers)

    def request_json(self, instructions: str, text: str) -> JsonObject:
        """Return the JSON object in the model's answer to `text`. Raise TrialError after two failures."""
        for _ in range(2):
            completion = self.send_request(self.api.build_request(self.model, instructions, text)).completion
            answer = extract_text(completion["choices"][0]["message"].get("content"))
            if value := parse_json_object(answer[answer.find("{") :]):
                return value
        raise TrialError(f"{self.model} did not answer in JSON: {answer[:200]!r}")

    def _send_once(self, request: JsonObject, headers: Mapping[str, str]) -> ModelResponse:
        try:
            response = post_model_request(
                self.address, self.api.NAME, request, headers={**headers, **self.labels}
            )
        except GatewayConnectionError as error:
            raise ModelCallError(f"the model call failed: {error}") from error
        if response.status != 200:
            raise ModelCallError(_describe_failure(response), response)
        body = response.body.decode(errors="replace")
        try:
            completion = self.api.decode_completion(response.body, stream=bool(request.get("stream")))
            has_failed = completion.get("error") or completion["choices"][0]["finish_reason"] in (
                None,
                "error",
            )
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelCallError(
                f"the response is not in the {self.api.NAME} format: {body[:200]}"
            ) from error
        if has_failed:
            cause = completion.get("error") or "the response was truncated"
            raise ModelCallError(f"the model call failed: {str(cause)[:500]}")
        return ModelResponse(body, completion)


def _is_transient(response: GatewayResponse) -> bool:
    if response.status == 402:
        # OpenRouter also sends 402 while concurrent requests reserve the credit, which is temporary.
        can_retry = "Retry-After" in response.headers or b"in_flight_budget_exhausted" in response.body
        return can_retry and not response.error.type.startswith("superpowers_")
    return response.status in (408, 429) or response.status >= 500


def _describe_failure(response: GatewayResponse) -> str:
    error = response.error
    if (error.type, error.code) == (CAP_ERROR_TYPE, "bucket"):
        return _RUN_CAP_REMEDY
    if error.type == "superpowers_price":
        return _PRICE_REMEDY
    return f"the model call failed with {response.status}: {' '.join(error.message.split())[:500]}"
