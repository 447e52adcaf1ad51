"""Drives the plugin's verification without Hermes: commands run in a real bash. Standard library only."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import support.plugin  # noqa: F401 - makes superpowers_plugin importable

# isort: split
from superpowers_plugin.gate.detection import WorkspaceContext
from superpowers_plugin.verification.conversation import ConversationVerifier
from superpowers_plugin.verification.records.history import ConversationHistory
from superpowers_plugin.verification.records.summary import format_summary

TIMEOUT_SECONDS = 300


class VerifiedConversation:
    """A conversation in `directory`. With `is_local` false, the terminal counts as remote."""

    def __init__(self, directory, *, test_command="", timeout_seconds=120, is_local=True, path_prefix=None):
        self.directory = Path(directory)
        self.verifier = ConversationVerifier(ConversationHistory("session"))
        self.reruns = []
        """The shell text of each command that the plugin ran."""
        self.record = self.summary = None
        self._is_local = is_local
        self._scope = SimpleNamespace(
            project=None,
            working_directory=self.directory,
            test_command=test_command,
            test_timeout_seconds=timeout_seconds,
        )
        identity = {
            f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")
        }
        self._variables = {
            **identity,
            "PATH": os.pathsep.join([str(path_prefix or Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(Path.home()),
            "PYTHONDONTWRITEBYTECODE": "1",
        }

    def get_context(self):
        root = str(self.directory)
        return WorkspaceContext(root, root, str(Path.home() / ".hermes"), self._is_local)

    def run_tests(self, command, shell_text, timeout_seconds):
        self.reruns.append(shell_text)
        return self.execute(shell_text)

    def read_process(self, process_id):
        return None

    def execute(self, command):
        """Run `command` unobserved, and return a result in the format of Hermes's terminal tool."""
        completed = subprocess.run(
            ["bash", "-c", command],
            cwd=self.directory,
            env=self._variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
        return json.dumps(
            {"output": completed.stdout.strip(), "exit_code": completed.returncode, "error": None}
        )

    def call_tool(self, tool_name, arguments, perform):
        """Observe the tool call that `perform()` carries out."""
        context = self.get_context()
        tracker = self.verifier.get_turn(context).tracker
        call = tracker.begin_call(tool_name, arguments, context, self._scope.test_command, "model")
        tracker.end_call(call, perform())

    def run(self, command):
        self.call_tool("terminal", {"command": command}, lambda: self.execute(command))

    def write(self, path, content):
        file = self.directory / path
        file.parent.mkdir(parents=True, exist_ok=True)
        self.call_tool("write_file", {"path": path, "content": content}, lambda: file.write_text(content))

    def patch(self, path, old_string, new_string):
        file = self.directory / path
        arguments = {"path": path, "old_string": old_string, "new_string": new_string}
        self.call_tool(
            "patch", arguments, lambda: file.write_text(file.read_text().replace(old_string, new_string))
        )

    def start_turn(self, message=""):
        self.verifier.start_turn(None, message)

    def answer(self, text="All tests pass."):
        """Give a final answer in mode `enforce`. Returns the follow-up, or None if the turn ended."""
        if self.verifier.review_answer(text, self._scope, self):
            return self.verifier.follow_up.message
        self.end_turn()
        return None

    def end_turn(self, blocked_paths=()):
        """End the turn without a rerun, as mode `advise` does, and return its record."""
        self.record = self.verifier.end_turn(blocked_paths, False, self, lambda text: text)
        self.summary = format_summary(self.record)
        self.start_turn()
        return self.record
