"""Calls the plugin in-process, for cases that need a controlled clock or many conversations.

Hermes's results come from tests/plugin/payloads/, which were captured from real installations.
tests/hermes/test_contract.py checks the callbacks' arguments. Standard library and pytest only.
"""

import json
import time
from collections import defaultdict
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.plugin import ROOT
from support.skill_files import create_skill

# isort: split
from superpowers_plugin.host import hermes_api, registration

TDD = "test-driven-development"
TOOLS = [{"type": "function", "function": {"name": "skill_view"}}]
PAYLOADS = {
    version: json.loads((ROOT / f"tests/plugin/payloads/hermes-{version}.json").read_bytes())
    for version in ("0.19.0", "current")
}


class FakeHermes:
    """Both the plugin's `ctx` and the Hermes behind it."""

    def __init__(self, directory):
        self.home, self.project = directory / "hermes", directory / "my project"
        self.skills_directory = directory / "skills"
        (self.project / ".git").mkdir(parents=True)
        self.settings, self.now = {}, 1e9
        self.posted_messages = []
        self.runs_hook_inside_middleware = False
        """False as on Hermes 0.19.0, true as on newer versions."""
        self.config = {"plugins": {"entries": {"superpowers": {"settings": self.settings}}}}
        self.features = {
            "hermes_constants.get_hermes_home": lambda: self.home,
            "hermes_cli.config.load_config_readonly": lambda: self.config,
            "agent.skill_commands.get_plugin_skill_commands": dict,
        }
        create_skill(self.skills_directory, "using-superpowers", "Skills, and when to load each:")
        create_skill(self.skills_directory, "brainstorming", "Design first.", "hold")
        create_skill(self.skills_directory, TDD, "Test first, with ${HERMES_SKILL_DIR}/run.py.", "allow")
        create_skill(self.skills_directory, "reviewing", "Read it twice.")

    def start(self):
        """Load the plugin, as a new process would."""
        self.callbacks, self.commands, self.registered_skills = defaultdict(list), {}, {}
        registration.register_plugin(self)
        return self

    def register_hook(self, name, callback):
        self.callbacks[name].append(callback)

    register_middleware = register_hook

    def register_skill(self, name, path, description="", frontmatter=None):
        self.registered_skills[name] = (path, description)

    def register_command(self, name, handler, description="", args_hint="", argument_mode=None):
        self.commands[name] = handler

    def register_cli_command(self, name, help, setup_fn, handler_fn=None):
        self.cli = setup_fn, handler_fn

    def session_cwd(self):
        return str(self.project)

    def post_message(self, text):
        self.posted_messages.append(text)
        return SimpleNamespace(ok=True)

    def invoke_hook(self, name, **payload):
        """Run every callback of the hook `name`, and return the first result that is not None."""
        results = [callback(**payload) for callback in self.callbacks[name]]
        return next((result for result in results if result is not None), None)

    def run_middleware(self, kind, next_call, **payload):
        """Run the middleware of `kind` around `next_call`."""
        key = "request" if kind == "llm_execution" else "args"

        def call_at(index, value):
            if index == len(self.callbacks[kind]):
                return next_call(value)
            callback = self.callbacks[kind][index]
            return callback(**{**payload, key: value}, next_call=partial(call_at, index + 1))

        return call_at(0, payload[key])

    def send_request(self, request, session_id="one"):
        """Return `request` as it would reach the provider."""
        return self.run_middleware("llm_execution", lambda sent: sent, request=request, session_id=session_id)

    def view_skill(self, args):
        path, description = self.registered_skills[args["name"].removeprefix("superpowers:")]
        text = path.read_text(encoding="utf-8-sig").replace("${HERMES_SKILL_DIR}", str(path.parent))
        captured = PAYLOADS["current"]["skill_view"]
        banner = captured["content"].partition("---")[0]
        return json.dumps(
            {**captured, "name": args["name"], "content": banner + text, "description": description}
        )


class FakeConversation:
    """One conversation. A step is a request followed by the model's tool calls."""

    def __init__(self, hermes, session_id="one", platform="cli"):
        self._hermes, self.id, self.platform = hermes, session_id, platform
        self._call_ids = count()
        self.messages = []

    def send_message(self, text):
        """Start a turn with the user message `text`."""
        is_first_turn = not self.messages
        self.messages.append({"role": "user", "content": text})
        turn = {"user_message": text, "conversation_history": self.messages, "is_first_turn": is_first_turn}
        result = self._hermes.invoke_hook("pre_llm_call", platform=self.platform, **turn, **self._get_ids())
        if result:
            self.messages[-1]["content"] += f"\n\n{result['context']}"
        return self

    def send_request(self):
        """Start a step, and return the text that the model receives."""
        request = self._hermes.send_request({"messages": list(self.messages), "tools": TOOLS}, self.id)
        self.messages.append({"role": "assistant", "content": ""})
        return "\n".join(message["content"] for message in request["messages"])

    def call_tool(self, tool_name, args, run_tool=None, *, same_step=False):
        """Call a tool that `run_tool(args)` implements, in a new step by default. Return its result."""
        if not same_step:
            self.send_request()
        run_tool = run_tool or (self._hermes.view_skill if tool_name == "skill_view" else lambda _: "{}")
        call = {"tool_name": tool_name, "tool_call_id": f"call_{next(self._call_ids)}", **self._get_ids()}

        def run_hook(next_call, args):
            directive = self._hermes.invoke_hook("pre_tool_call", args=args, **call)
            return json.dumps({"error": directive["message"]}) if directive else next_call(args)

        def run_middleware(next_call, args):
            return self._hermes.run_middleware("tool_execution", next_call, args=args, **call)

        if self._hermes.runs_hook_inside_middleware:
            result = run_middleware(partial(run_hook, run_tool), args)
        else:
            result = run_hook(partial(run_middleware, run_tool), args)
        self.messages.append({"role": "tool", "content": result})
        return json.loads(result)

    def load_skill(self, name, **options):
        return self.call_tool("skill_view", {"name": f"superpowers:{name}"}, **options)

    def write_file(self, path="app.py", line_count=0, **options):
        """Return the error if the write is blocked, else None."""
        content = "".join(f"value_{index} = {index}\n" for index in range(line_count))
        return self.call_tool("write_file", {"path": path, "content": content}, **options).get("error")

    def compact(self):
        self.messages = [{"role": "user", "content": "[CONTEXT COMPACTION] A summary."}]

    def run_command(self, text):
        """Return the output of `/superpowers text`."""
        return self._hermes.commands["superpowers"](text, session_id=self.id, platform=self.platform)

    def _get_ids(self):
        return {"session_id": self.id, "task_id": f"task of {self.id}"}


@pytest.fixture(name="fake_hermes")
def create_fake_hermes(tmp_path, monkeypatch, caplog):
    """Not yet started. The plugin catches its own exceptions, so any that it logs fail the test."""
    hermes = FakeHermes(Path(tmp_path).resolve())
    monkeypatch.setattr(hermes_api, "get_feature", hermes.features.get)
    monkeypatch.setattr(registration, "find_builtin_directory", lambda _: hermes.skills_directory)
    monkeypatch.setattr(time, "time", lambda: hermes.now)
    monkeypatch.setattr("sys.argv", ["hermes"])
    yield hermes
    assert [record.exc_text for record in caplog.get_records("call") if record.exc_info] == []
