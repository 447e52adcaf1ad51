"""Bidirectional calls over one pair of byte streams, which is a sandbox's only link to the runner."""

import itertools
import json
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class RpcError(Exception):
    """The peer raised an exception, disconnected or did not respond in time."""


class RpcChannel:
    """One JSON object per line: `{id, method, args, kwargs}`, then `{id, result}` or `{id, error}`."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self.service: object = None
        """The object whose public methods the peer may call."""
        self._write = write
        self._write_lock = threading.Lock()
        self._call_ids = itertools.count()
        self._pending_calls: dict[int, Future[Any]] = {}
        self._close_reason: str | None = None

    def call(
        self,
        timeout_seconds: float,
        method: Callable[Concatenate[Any, Parameters], Result],
        /,
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> Result:
        """Call the unbound `method` on the peer's service. Its arguments and result must be JSON values.

        Raise RpcError if it fails, or does not return within `timeout_seconds`.
        """
        call_id = next(self._call_ids)
        future = self._pending_calls[call_id] = Future()
        try:
            if self._close_reason:
                raise RpcError(self._close_reason)
            self._send_message({"id": call_id, "method": method.__name__, "args": args, "kwargs": kwargs})
            return cast("Result", future.result(timeout_seconds))
        except TimeoutError as error:
            raise RpcError(f"no response to `{method.__name__}` in {timeout_seconds:g} s") from error
        finally:
            del self._pending_calls[call_id]

    def dispatch_messages(self, lines: Iterable[bytes]) -> None:
        """Serve the calls and deliver the responses in `lines`, until the stream ends."""
        with suppress(OSError, ValueError):
            for line in lines:
                message = json.loads(line)
                if "method" in message:
                    threading.Thread(target=self._serve_call, args=(message,), daemon=True).start()
                elif future := self._pending_calls.get(message["id"]):
                    _resolve_future(future, message)

    def close(self, reason: str) -> None:
        """Make every pending and later call raise RpcError with the first `reason` given."""
        self._close_reason = self._close_reason or reason
        for future in list(self._pending_calls.values()):
            _resolve_future(future, {"error": self._close_reason})

    def _serve_call(self, message: Mapping[str, Any]) -> None:
        name = message["method"]
        try:
            if name.startswith("_"):
                raise AttributeError("the method is private")
            response = {"result": getattr(self.service, name)(*message["args"], **message["kwargs"])}
        except Exception as error:  # The caller receives it as an RpcError.
            response = {"error": f"`{name}` failed: {str(error) or type(error).__name__}"}
        self._send_message({"id": message["id"], **response})

    def _send_message(self, message: Mapping[str, Any]) -> None:
        line = json.dumps(message).encode() + b"\n"
        # A write fails only after the peer has disconnected, which the reader of the stream reports.
        with self._write_lock, suppress(OSError, ValueError):
            self._write(line)


def _resolve_future(future: Future[Any], response: Mapping[str, Any]) -> None:
    with suppress(InvalidStateError):
        if "error" in response:
            future.set_exception(RpcError(response["error"]))
        else:
            future.set_result(response["result"])
