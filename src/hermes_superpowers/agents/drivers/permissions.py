"""Answers the permission requests of one turn."""

import asyncio
from dataclasses import dataclass

from hermes_superpowers.agents.adapters.base import LaunchOptions
from hermes_superpowers.agents.drivers.recorder import TurnRecorder
from hermes_superpowers.agents.policy import Action
from hermes_superpowers.agents.workspace import WorkspaceSnapshot


@dataclass(frozen=True)
class PermissionBroker:
    launch: LaunchOptions
    recorder: TurnRecorder
    snapshot: asyncio.Task[WorkspaceSnapshot]
    """The capture of the workspace's initial state. Until it is done the agent may think, but not act."""

    async def wait_for_snapshot(self) -> None:
        """Wait until the workspace's initial state has been captured. Raise the capture's error, if any."""
        await asyncio.shield(self.snapshot)

    async def review_action(self, call_id: str, action: Action) -> str | None:
        """Return None if `action` may run now. Otherwise record its denial and return the reason."""
        await self.wait_for_snapshot()
        if reason := self.launch.adapter.get_denial_reason(self.launch, action):
            self.recorder.record_denial(call_id, action, reason)
        return reason
