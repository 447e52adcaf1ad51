"""The driver for agents that use the Agent Client Protocol (ACP).

It sends plain JSON over the SDK's connection, because the SDK's typed models drop `usage` and `models`,
which current agents still send.
"""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

from hermes_superpowers.agents.adapters.base import LaunchOptions, ProcessSpec
from hermes_superpowers.agents.drivers.acp_client_methods import ClientMethods
from hermes_superpowers.agents.drivers.acp_sdk import Connection, RequestError
from hermes_superpowers.agents.drivers.acp_turn import AcpTurn
from hermes_superpowers.agents.drivers.base import AgentChoices, AgentError, PromptImage
from hermes_superpowers.agents.drivers.permissions import PermissionBroker
from hermes_superpowers.agents.drivers.recorder import TurnRecorder
from hermes_superpowers.agents.usage import JobUsage
from hermes_superpowers.core.async_processes import ChildProcess
from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.core.suggestions import format_unknown_name_error

_AUTH_REQUIRED = -32000
_INVALID_PARAMS = -32602


class AcpDriver:
    """Implements AgentDriver."""

    _child: ChildProcess
    _connection: Connection

    def __init__(self, launch: LaunchOptions, native_id: str | None) -> None:
        self.native_id = native_id
        self._launch = launch
        self._client_methods: ClientMethods | None = None
        self._capabilities: JsonObject = {}
        self._login_method_id: str | None = None
        self._selection: dict[str, str | None] = {}
        self._turn: AcpTurn | None = None
        self._is_interrupted = False

    async def open_session(
        self, child: ChildProcess, spec: ProcessSpec, stack: AsyncExitStack
    ) -> AgentChoices:
        launch, adapter = self._launch, self._launch.adapter
        self._child = child
        connection = Connection(self._handle_message, child.stdin, child.stdout)
        self._connection = await stack.enter_async_context(connection)
        if is_offered := adapter.uses_client_methods:
            self._client_methods = ClientMethods(spec.environment)
            stack.push_async_callback(self._client_methods.close)
        capabilities = {
            "fs": {"readTextFile": is_offered, "writeTextFile": is_offered},
            "terminal": is_offered,
        }
        handshake = await self._send_request("initialize", protocolVersion=1, clientCapabilities=capabilities)
        if handshake.get("protocolVersion") != 1:
            raise AgentError(f"the agent uses ACP version {handshake.get('protocolVersion')}, expected 1")
        self._capabilities = handshake.get("agentCapabilities") or {}
        # Any other login method needs a person.
        key_methods = (
            method["id"]
            for method in handshake.get("authMethods") or []
            if spec.environment.keys() & adapter.list_login_variables(method)
        )
        self._login_method_id = next(key_methods, None)
        session = await self._create_or_load_session()
        return AgentChoices(
            modes=await self._select_option("mode", adapter.list_acceptable_modes(launch), session),
            models=await self._select_option("model", [launch.model] if launch.model else [], session),
        )

    async def run_turn(
        self,
        texts: Sequence[str],
        images: Sequence[PromptImage],
        recorder: TurnRecorder,
        broker: PermissionBroker,
    ) -> str:
        if images and not (self._capabilities.get("promptCapabilities") or {}).get("image"):
            raise AgentError("the agent does not accept images")
        # An agent would run a prompt such as `/logout` as its own command.
        blocks = [{"type": "text", "text": "Task: " * text.lstrip().startswith("/") + text} for text in texts]
        blocks += [
            {"type": "image", "mimeType": image.media_type, "data": image.base64_data} for image in images
        ]
        recorder.record_selection(model=self._selection["model"], mode=self._selection["mode"])
        self._turn = turn = AcpTurn(recorder, broker)
        request = asyncio.create_task(
            self._send_request("session/prompt", sessionId=self.native_id, prompt=blocks)
        )
        try:
            futures: list[asyncio.Future[Any]] = [request, turn.violation]
            await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._turn = None
            request.cancel()
            await asyncio.gather(request, return_exceptions=True)
        if turn.violation.done():
            raise AgentError(turn.violation.result())
        usage = request.result().get("usage") or {}
        recorder.record_usage(
            JobUsage(
                input_tokens=usage.get("inputTokens", 0),
                output_tokens=usage.get("outputTokens", 0),
                cache_read_tokens=usage.get("cachedReadTokens", 0),
                cache_write_tokens=usage.get("cachedWriteTokens", 0),
            )
        )
        return str(request.result()["stopReason"])

    async def interrupt_turn(self) -> None:
        self._is_interrupted = True
        await self._connection.send_notification("session/cancel", {"sessionId": self.native_id})

    async def _send_request(self, method: str, **params: Any) -> JsonObject:
        try:
            return await self._connection.send_request(method, params) or {}
        except RequestError as error:
            needs_login = error.code == _AUTH_REQUIRED
            if needs_login and (method_id := self._login_method_id):
                self._login_method_id = None  # one attempt
                await self._send_request("authenticate", methodId=method_id)
                return await self._send_request(method, **params)
            details = f" {error.data}" if error.data else ""
            remedy = ". Log in with the agent's own program, or pass it a key" if needs_login else ""
            raise AgentError(f"{method}: {error}{details}{remedy}") from error
        except ConnectionError as error:
            raise AgentError(f"the agent {await self._child.describe_exit()}") from error

    async def _create_or_load_session(self) -> JsonObject:
        params = {"cwd": str(self._launch.policy.workspace), "mcpServers": []}
        if not self.native_id:
            session = await self._send_request("session/new", **params)
            self.native_id = session["sessionId"]
            return session
        if self._capabilities.get("loadSession"):
            return await self._send_request("session/load", sessionId=self.native_id, **params)
        if (self._capabilities.get("sessionCapabilities") or {}).get("resume") is not None:
            return await self._send_request("session/resume", sessionId=self.native_id, **params)
        raise AgentError("the agent cannot continue a session after its process has ended. Start a new one")

    async def _select_option(
        self, category: str, acceptable: Sequence[str], session: JsonObject
    ) -> list[str]:
        """Set the `mode` or `model` to the first offered value in `acceptable`. Return all offered ones."""
        option = _find_config_option(session, category)
        if option:
            groups = [entry.get("options", [entry]) for entry in option["options"]]
            offered = [entry["value"] for group in groups for entry in group]
            self._selection[category] = option["currentValue"]
        else:  # the form that preceded config options
            state, name = session.get(f"{category}s") or {}, category.title()
            offered = [entry.get("id") or entry["modelId"] for entry in state.get(f"available{name}s", [])]
            self._selection[category] = state.get(f"current{name}Id")
        if not acceptable:
            return offered
        value = next((value for value in acceptable if value in offered), None)
        if value is None:
            raise AgentError(format_unknown_name_error(category, acceptable[0], offered))
        # Set even the current value: Codex can report a mode without applying its sandbox and approvals.
        if option:
            response = await self._send_request(
                "session/set_config_option", sessionId=self.native_id, configId=option["id"], value=value
            )
            if (_find_config_option(response, category) or {}).get("currentValue", value) != value:
                raise AgentError(f"the agent did not switch to the {category} {value!r}")
        else:
            params = {"sessionId": self.native_id, f"{category}Id": value}
            await self._send_request(f"session/set_{category}", **params)
        self._selection[category] = value
        return offered

    async def _handle_message(self, method: str, params: Any, is_notification: bool) -> JsonObject | None:
        turn = self._turn  # None between prompts, as when a loaded session replays its history
        if is_notification:
            if turn and method == "session/update":
                turn.handle_update(params["update"])
            return None
        if method == "session/request_permission":
            option_id = (
                await turn.choose_permission_option(params) if turn and not self._is_interrupted else None
            )
            outcome = (
                {"outcome": "selected", "optionId": option_id} if option_id else {"outcome": "cancelled"}
            )
            return {"outcome": outcome}
        if not (self._client_methods and turn and method in ClientMethods.METHODS):
            raise RequestError.method_not_found(method)
        try:
            return await self._client_methods.call_method(method, params, turn.broker)
        except FileNotFoundError as error:
            raise RequestError.resource_not_found(error.filename) from error
        except (OSError, ValueError, KeyError) as error:
            raise RequestError(_INVALID_PARAMS, str(error)) from error


def _find_config_option(response: JsonObject, category: str) -> JsonObject | None:
    options = response.get("configOptions") or []
    return next((option for option in options if category in (option.get("category"), option["id"])), None)
