"""A scripted ACP agent, built on the SDK's typed models so that it validates what the client sends.

The prompt is a JSON list of steps, each `[method, *arguments]`. Command-line flags select faults.
"""

import asyncio
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import acp
from acp import schema

MODES = ("ask", "safe", "broken", "wild")


class ScriptedAcpAgent:
    def on_connect(self, client):
        self.client = client
        self.cancelled = asyncio.Event()
        self.mode = "ask"

    async def initialize(self, **_):
        if "--no-handshake" in sys.argv:
            await asyncio.Event().wait()
        capabilities = schema.AgentCapabilities(load_session="--no-load-session" not in sys.argv)
        return schema.InitializeResponse(protocol_version=1, agent_capabilities=capabilities)

    def get_modes(self):
        offered = [schema.SessionMode(id=name, name=name) for name in MODES]
        return schema.SessionModeState(current_mode_id=self.mode, available_modes=offered)

    async def new_session(self, **_):
        self.id = uuid.uuid4().hex
        return schema.NewSessionResponse(session_id=self.id, modes=self.get_modes())

    async def load_session(self, session_id, **_):
        self.id = session_id
        await self.send_text("REPLAYED HISTORY")
        return schema.LoadSessionResponse(modes=self.get_modes())

    async def set_session_mode(self, mode_id, **_):
        if mode_id == "broken":
            raise acp.RequestError(-32603, "cannot switch")
        self.mode = mode_id
        return schema.SetSessionModeResponse()

    async def cancel(self, **_):
        self.cancelled.set()

    async def prompt(self, prompt, **_):
        self.text, self.stop_reason = prompt[0].text, "end_turn"
        for name, *arguments in json.JSONDecoder().raw_decode(self.text)[0]:
            try:
                await getattr(self, name)(*arguments)
            except acp.RequestError as error:
                await self.send_text(f"error: {error}\n")
        return schema.PromptResponse(stop_reason=self.stop_reason)

    async def send_update(self, update):
        await self.client.session_update(session_id=self.id, update=update)

    async def send_text(self, text, times=1):
        content = schema.TextContentBlock(type="text", text=text * times)
        await self.send_update(
            schema.AgentMessageChunk(session_update="agent_message_chunk", content=content)
        )

    async def echo_prompt(self):
        await self.send_text(self.text)

    async def report_state(self):
        await self.send_text(
            json.dumps({"pid": os.getpid(), "id": self.id, "mode": self.mode, "env": {**os.environ}})
        )

    async def send_plan(self, *steps):
        entries = [schema.PlanEntry(content=step, priority="high", status="pending") for step in steps]
        await self.send_update(schema.AgentPlanUpdate(session_update="plan", entries=entries))

    async def request_permission(self, kind, arguments, kinds=("allow_always", "allow_once", "reject_once")):
        call = schema.ToolCallUpdate(
            tool_call_id=uuid.uuid4().hex, kind=kind, title=kind, raw_input=arguments
        )
        options = [schema.PermissionOption(option_id=f"id-{kind}", name="?", kind=kind) for kind in kinds]
        response = await self.client.request_permission(session_id=self.id, tool_call=call, options=options)
        await self.send_text(getattr(response.outcome, "option_id", "cancelled") + "\n")

    async def touch_file(self, name):
        Path(name).touch()

    async def edit_without_request(self, name):
        await self.touch_file(name)
        call = {"tool_call_id": "1", "title": "Write", "kind": "edit", "raw_input": {"path": name}}
        await self.send_update(schema.ToolCallStart(session_update="tool_call", status="completed", **call))

    async def read_file(self, path, line=None, limit=None):
        file = await self.client.read_text_file(session_id=self.id, path=path, line=line, limit=limit)
        await self.send_text(file.content)

    async def write_file(self, path, content):
        await self.client.write_text_file(session_id=self.id, path=path, content=content)

    async def run_terminal(self, command, arguments=(), env=None, wait=True):
        variables = [schema.EnvVariable(name=name, value=value) for name, value in (env or {}).items()]
        created = await self.client.create_terminal(
            session_id=self.id, command=command, args=list(arguments), env=variables
        )
        terminal = {"session_id": self.id, "terminal_id": created.terminal_id}
        if wait:
            await self.send_text(f"exit {(await self.client.wait_for_terminal_exit(**terminal)).exit_code}\n")
        while not (output := (await self.client.terminal_output(**terminal)).output) and not wait:
            await asyncio.sleep(0.02)
        await self.send_text(output)
        await self.client.release_terminal(**terminal)

    async def start_daemon(self):
        """Start an orphaned process in a new session, which inherits stdout."""
        subprocess.run(["sh", "-c", "sleep 600 &"], start_new_session=True, check=True)

    async def wait_for_file(self, name):
        while not Path(name).exists():
            await asyncio.sleep(0.1)

    async def wait_for_cancel(self, ignores_cancel=False):
        await self.send_text("working\n")
        await (asyncio.Event() if ignores_cancel else self.cancelled).wait()
        await self.send_text("LATE CHUNK\n")
        self.stop_reason = "cancelled"

    async def set_stop_reason(self, reason):
        self.stop_reason = reason

    async def crash(self):
        print("fatal error", file=sys.stderr, flush=True)
        os._exit(3)


if __name__ == "__main__":
    asyncio.run(acp.run_agent(ScriptedAcpAgent()))
