"""An agent's process, from its start until its whole process tree has ended."""

import asyncio
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress

from hermes_superpowers.agents.adapters.base import Adapter, LaunchOptions
from hermes_superpowers.agents.drivers.acp import AcpDriver
from hermes_superpowers.agents.drivers.base import AgentChoices, AgentDriver, AgentError, PromptImage
from hermes_superpowers.agents.drivers.claude import ClaudeDriver
from hermes_superpowers.agents.drivers.permissions import PermissionBroker
from hermes_superpowers.agents.drivers.recorder import TurnRecorder
from hermes_superpowers.agents.policy import Policy, resolve_path
from hermes_superpowers.claude_code.protocol import StreamEndedError
from hermes_superpowers.core.async_processes import ChildProcess, spawn_process
from hermes_superpowers.core.errors import UserError

STARTUP_TIMEOUT_SECONDS: float = 120
SHUTDOWN_TIMEOUT_SECONDS = 0.5
EXPECTED_ERRORS = (AgentError, StreamEndedError, UserError)
"""The errors whose messages explain a failure. Any other means that the agent sent an invalid message."""

_DRIVER_CLASSES: Mapping[str, Callable[[LaunchOptions, str | None], AgentDriver]] = frozendict(
    {"acp": AcpDriver, "stream-json": ClaudeDriver}
)


class AgentProcess:
    """Runs the session `native_id`, or a new one. The process starts with the first turn."""

    def __init__(self, launch: LaunchOptions, native_id: str | None = None) -> None:
        self.launch = launch
        self._driver = _DRIVER_CLASSES[launch.adapter.wire_protocol](launch, native_id)
        self._child: ChildProcess | None = None
        self._is_ready = False
        self._stack = AsyncExitStack()

    @property
    def native_id(self) -> str | None:
        """The agent's own identifier of the session, once it has one."""
        return self._driver.native_id

    @property
    def has_exited(self) -> bool:
        return bool(self._child and self._child.process.returncode is not None)

    async def describe_exit(self) -> str:
        """Return the exit code and the end of the stderr of a process that `has_exited`."""
        assert self._child
        return await self._child.describe_exit()

    async def start(self) -> AgentChoices:
        """Start the process, open its session and return its modes and models, or raise EXPECTED_ERRORS."""
        try:
            async with asyncio.timeout(STARTUP_TIMEOUT_SECONDS):
                spec = await self.launch.adapter.prepare_process(self.launch, self.native_id, self._stack)
                child = spawn_process(spec.command, env=spec.environment, cwd=self.launch.policy.workspace)
                self._child = await self._stack.enter_async_context(child)
                choices = await self._driver.open_session(self._child, spec, self._stack)
        except TimeoutError as error:
            raise AgentError(
                f"the agent did not start in {STARTUP_TIMEOUT_SECONDS} s. Check its command"
            ) from error
        self._is_ready = True
        return choices

    async def run_turn(
        self, prompt: str, images: Sequence[PromptImage], recorder: TurnRecorder, broker: PermissionBroker
    ) -> str:
        """Send `prompt` with `images`, and return the stop reason, or raise EXPECTED_ERRORS."""
        adapter, texts = self.launch.adapter, [prompt]
        if not (self._is_ready and adapter.always_asks(self.launch)):
            await broker.wait_for_snapshot()
        if not self._is_ready:
            is_new_session = self.native_id is None
            await self.start()
            texts += adapter.build_notes(self.launch, is_new_session=is_new_session)
        return await self._driver.run_turn(texts, images, recorder, broker)

    async def interrupt_turn(self, turn: asyncio.Task[str]) -> None:
        """Give the agent SHUTDOWN_TIMEOUT_SECONDS to end `turn`, so that its session can be continued."""
        if self._is_ready:
            with suppress(Exception):
                async with asyncio.timeout(SHUTDOWN_TIMEOUT_SECONDS):
                    await self._driver.interrupt_turn()
                    await turn

    async def close(self, *, gracefully: bool = False) -> None:
        """Kill the process tree. With `gracefully`, close its stdin first so that it can save its session."""
        try:
            if gracefully and self._child:
                self._child.stdin.close()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._child.process.wait(), SHUTDOWN_TIMEOUT_SECONDS)
        finally:
            await self._stack.aclose()


async def fetch_choices(adapter: Adapter) -> AgentChoices:
    """Start the agent in an empty directory and return its modes and models. Raise UserError on failure."""
    with tempfile.TemporaryDirectory() as directory:
        # No prompt is sent, and a lower access level would add modes of our own.
        process = AgentProcess(LaunchOptions(adapter, Policy("full", resolve_path(directory))))
        try:
            choices = await process.start()
        except (AgentError, StreamEndedError) as error:
            raise UserError(f"{adapter.name}: {adapter.redact_text(str(error))}") from error
        finally:
            await process.close()
    return AgentChoices(choices.modes, list(dict.fromkeys([*adapter.settings.models, *choices.models])))
