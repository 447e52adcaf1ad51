"""Serves the model requests of a sandbox: records each one, and relays it to the gateway."""

import json
import threading
from collections.abc import Callable
from typing import NamedTuple

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.evals.evidence.model import EndReason, Evidence
from hermes_superpowers.evals.trial.background import BackgroundTracker
from hermes_superpowers.evals.trial.model_client import ModelCallError, ModelClient
from hermes_superpowers.evals.trial.recorder import ConversationRecorder
from hermes_superpowers.guest.sandbox.model_proxy import ProxyRequest, ProxyResponse

_RECOVERABLE_STATUSES = (400, 413)
"""Hermes responds to an oversized prompt by compacting it and trying again."""
_STOPPED_WAIT_SECONDS = 600


class Termination(NamedTuple):
    """Why a conversation ended."""

    end_reason: EndReason
    error: str | None = None


class ModelRelay:
    """The runner's ModelService. `should_stop` is called before each request is paid for."""

    def __init__(
        self,
        recorder: ConversationRecorder,
        client: ModelClient,
        should_stop: Callable[[Evidence], Termination | None],
    ) -> None:
        self.background = BackgroundTracker()
        self._recorder = recorder
        self._client = client
        self._should_stop = should_stop
        self._pending_requests: dict[int, tuple[JsonObject, dict[str, str]]] = {}
        self._terminations: list[Termination] = []
        self._stopped = threading.Event()

    @property
    def has_pending_request(self) -> bool:
        return bool(self._pending_requests)

    def record_request(self, request: ProxyRequest, changed_paths: list[str]) -> int:
        """Record `request` and the files that changed before it, and return its step number."""
        body = json.loads(request["body"])
        chat_request = self._client.api.to_chat_request(body)
        step_number = self._recorder.record_request(chat_request, changed_paths)
        self._pending_requests[step_number] = body, request["headers"]
        self.background.observe_request(chat_request["messages"])
        if termination := self._should_stop(self._recorder.get_evidence()):
            self.stop(termination)
        return step_number

    def fetch_response(self, step_number: int) -> ProxyResponse:
        """Return the response to the request of `step_number`. After `stop`, wait for the trial to end."""
        try:
            if not self._stopped.is_set():
                response = self._client.send_request(*self._pending_requests[step_number])
                self._recorder.record_reply(step_number, response.completion)
                return {"status": 200, "body": response.body}
        except ModelCallError as error:
            self._recorder.record_error(step_number, str(error))
            if error.response and error.response.status in _RECOVERABLE_STATUSES:
                return {"status": error.response.status, "body": error.response.body.decode(errors="replace")}
            self.stop(Termination(error.end_reason, str(error)))
        finally:
            del self._pending_requests[step_number]
        self._client.closed.wait(_STOPPED_WAIT_SECONDS)  # Hermes waits too, so it changes nothing more.
        return {"status": 400, "body": "{}"}

    def stop(self, termination: Termination) -> Termination:
        """Send no more requests. Return the first `termination` that was given, which is the cause."""
        self._terminations.append(termination)
        self._stopped.set()
        return self._terminations[0]

    def wait_for_stop(self, timeout_seconds: float) -> bool:
        """Return True if the relay has stopped, or stops within `timeout_seconds`."""
        return self._stopped.wait(timeout_seconds)
