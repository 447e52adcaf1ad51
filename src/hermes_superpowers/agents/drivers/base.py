"""The interface that each protocol's driver implements."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Protocol

from hermes_superpowers.agents.adapters.base import ProcessSpec
from hermes_superpowers.agents.drivers.permissions import PermissionBroker
from hermes_superpowers.agents.drivers.recorder import TurnRecorder
from hermes_superpowers.core.async_processes import ChildProcess

END_TURN = "end_turn"
"""The stop reason of a turn that the agent finished."""


class AgentError(Exception):
    """The agent crashed, responded with an error, or violated its protocol or the policy."""


@dataclass(frozen=True)
class PromptImage:
    media_type: str
    base64_data: str


@dataclass(frozen=True)
class AgentChoices:
    """The modes and models that an agent offers. The field names are JSON keys."""

    modes: list[str]
    models: list[str]


class AgentDriver(Protocol):
    """The connection to one agent process, which has one session."""

    native_id: str | None
    """The agent's own identifier of the session, once it has one."""

    async def open_session(
        self, child: ChildProcess, spec: ProcessSpec, stack: AsyncExitStack
    ) -> AgentChoices:
        """Open the session `native_id`, or a new one, in `child`. `stack` owns the connection."""

    async def run_turn(
        self,
        texts: Sequence[str],
        images: Sequence[PromptImage],
        recorder: TurnRecorder,
        broker: PermissionBroker,
    ) -> str:
        """Send one prompt and return the stop reason. Raise AgentError if the turn fails."""

    async def interrupt_turn(self) -> None:
        """Ask the agent to end the current turn."""
