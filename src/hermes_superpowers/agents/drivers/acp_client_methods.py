"""The file and terminal methods that ACP lets an agent call on its client, subject to the job's policy."""

import asyncio
import shlex
import signal
import uuid
from collections.abc import Mapping
from contextlib import AsyncExitStack
from itertools import islice

from hermes_superpowers.agents.drivers.permissions import PermissionBroker
from hermes_superpowers.agents.policy import Action, resolve_path
from hermes_superpowers.core.async_processes import ChildProcess, spawn_process
from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.core.processes import kill_process_tree

MAX_OUTPUT_BYTES = 1_000_000
MAX_FILE_BYTES = 50_000_000


class _ClientTerminal:
    def __init__(self, child: ChildProcess, stack: AsyncExitStack, max_output_bytes: int) -> None:
        self._child, self._stack, self._max_output_bytes = child, stack, max_output_bytes
        self._output = bytearray()
        self._is_truncated = False
        self._reader = asyncio.create_task(self._read_output())

    async def _read_output(self) -> None:
        while chunk := await self._child.stdout.read(65_536):
            self._output += chunk
            if (excess_bytes := len(self._output) - self._max_output_bytes) > 0:
                del self._output[:excess_bytes]
                self._is_truncated = True

    def get_state(self) -> JsonObject:
        code = self._child.process.returncode
        state: JsonObject = {"output": self._output.decode(errors="ignore"), "truncated": self._is_truncated}
        if code is not None:
            state["exitStatus"] = {"exitCode": code} if code >= 0 else {"signal": signal.Signals(-code).name}
        return state

    async def wait_for_exit(self) -> JsonObject:
        # `process.wait()` would also wait for a daemon that inherited the command's stdout.
        while self._child.process.returncode is None:
            await asyncio.sleep(0.02)
        await asyncio.wait([self._reader], timeout=0.2)
        return dict(self.get_state()["exitStatus"])

    def kill(self) -> None:
        kill_process_tree(self._child.process.pid)

    async def close(self) -> None:
        await self._stack.aclose()
        self._reader.cancel()


class ClientMethods:
    """Implements METHODS for one agent process. Its terminals run with `environment`."""

    METHODS = frozenset(
        {"fs/read_text_file", "fs/write_text_file"}
        | {f"terminal/{name}" for name in ("create", "output", "wait_for_exit", "kill", "release")}
    )

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._terminals: dict[str, _ClientTerminal] = {}

    async def call_method(self, method: str, params: JsonObject, broker: PermissionBroker) -> JsonObject:
        """Return the result of `method`. Raise PermissionError if `broker` denies it."""
        match method:
            case "fs/read_text_file":
                return await _read_file(params, broker)
            case "fs/write_text_file":
                await _write_file(params, broker)
            case "terminal/create":
                return await self._create_terminal(params, broker)
            case "terminal/output":
                return self._terminals[params["terminalId"]].get_state()
            case "terminal/wait_for_exit":
                return await self._terminals[params["terminalId"]].wait_for_exit()
            case "terminal/kill":
                self._terminals[params["terminalId"]].kill()
            case "terminal/release":
                await self._terminals.pop(params["terminalId"]).close()
        return {}

    async def close(self) -> None:
        """Kill the processes of all terminals."""
        while self._terminals:
            await self._terminals.popitem()[1].close()

    async def _create_terminal(self, params: JsonObject, broker: PermissionBroker) -> JsonObject:
        # Some agents send a whole command line as `command`, with no `args`.
        line = shlex.join([params["command"], *params["args"]]) if params.get("args") else params["command"]
        cwd = resolve_path(params.get("cwd") or ".", broker.launch.policy.workspace)
        variables = {variable["name"]: variable["value"] for variable in params.get("env") or []}
        # Variables are part of the command, since PATH would change what an allowed command runs.
        checked_line = " ".join([*(f"{name}=..." for name in variables), line])
        await _require_permission(broker, Action("execute", checked_line, (str(cwd),), checked_line))
        stack = AsyncExitStack()
        command = ["/bin/sh", "-c", f"exec 2>&1 </dev/null; {line}"]
        child = await stack.enter_async_context(
            spawn_process(command, env={**self._environment, **variables}, cwd=cwd)
        )
        terminal_id = uuid.uuid4().hex
        max_output_bytes = min(params.get("outputByteLimit") or MAX_OUTPUT_BYTES, MAX_OUTPUT_BYTES)
        self._terminals[terminal_id] = _ClientTerminal(child, stack, max_output_bytes)
        return {"terminalId": terminal_id}


async def _require_permission(broker: PermissionBroker, action: Action) -> None:
    call_id = uuid.uuid4().hex
    if reason := await broker.review_action(call_id, action):
        raise PermissionError(f"Denied: {reason}")
    broker.recorder.record_tool_call(call_id, action, "completed")


async def _read_file(params: JsonObject, broker: PermissionBroker) -> JsonObject:
    path = resolve_path(params["path"], broker.launch.policy.workspace)
    await _require_permission(broker, Action("read", f"Read {path}", (str(path),)))
    if path.stat().st_size > MAX_FILE_BYTES or not path.is_file():
        raise ValueError(f"{path} is not a file of at most {MAX_FILE_BYTES:,} bytes")
    start_index, line_count = max((params.get("line") or 1) - 1, 0), params.get("limit")
    end_index = None if line_count is None else start_index + line_count
    with path.open(encoding="utf-8", newline="") as file:
        return {"content": "".join(islice(file, start_index, end_index))}


async def _write_file(params: JsonObject, broker: PermissionBroker) -> None:
    path = resolve_path(params["path"], broker.launch.policy.workspace)
    await _require_permission(broker, Action("edit", f"Write {path}", (params["path"],)))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(params["content"].encode())
