"""Builds evidence without Hermes, for tests of the code that reads it."""

import json

from hermes_superpowers.evals.evidence.model import CheckoutSnapshot, CommandOutput, UserTurn
from hermes_superpowers.evals.trial.recorder import ConversationRecorder

SKILL = "superpowers:brainstorming"
SKILL_BODY = "\n".join(f'Line {number} of the "skill".' for number in range(20))
BOOTSTRAP = "<superpowers>\nUse skills.\n</superpowers>"
BLOCKED_WRITE_ERROR = "Superpowers blocked this write."


class EvidenceBuilder:
    """Plays a conversation through the real recorder. Each method updates `evidence` and chains."""

    def __init__(self, first_message=f"Go\n{BOOTSTRAP}"):
        self._recorder = ConversationRecorder({SKILL: SKILL_BODY})
        self._messages = [{"role": "system", "content": "You are Hermes."}]
        self._tools = [{"function": {"name": "terminal"}}]
        self._changed_paths = []
        self._scrollback = ""
        self._workspace = CheckoutSnapshot()
        self.add_user_input(first_message)

    def call_tool(self, tool, result, /, changed_paths=(), **arguments):
        return self.call_tools((tool, arguments, result), changed_paths=changed_paths)

    def call_tools(self, *calls, changed_paths=()):
        """Add one step with `calls`, each a tool name, its arguments and its result."""
        # The ids restart in each step, as they do with some providers.
        tool_calls = [
            {"id": f"call-{index}", "function": {"name": tool, "arguments": json.dumps(arguments)}}
            for index, (tool, arguments, _) in enumerate(calls)
        ]
        self._add_step({"tool_calls": tool_calls}, changed_paths)
        for tool_call, (_, _, result) in zip(tool_calls, calls, strict=True):
            content = json.dumps({**result, "at": len(self._messages)})
            self._messages.append({"role": "tool", "tool_call_id": tool_call["id"], "content": content})
        return self

    def load_skill(self):
        return self.call_tool("skill_view", {"content": SKILL_BODY}, name=SKILL)

    def write_file(self, path="app.py"):
        return self.call_tool("write_file", {}, changed_paths=[path], path=path)

    def run_command(self, command="pytest -q", exit_code=0, output="", changed_paths=()):
        return self.call_tool(
            "terminal", {"output": output, "exit_code": exit_code}, changed_paths, command=command
        )

    def add_reply(self, text="Done."):
        return self._add_step({"content": text})

    def add_user_input(self, text="Yes", kind="message"):
        self._recorder.record_turn(UserTurn(step_count=self._recorder.step_count, kind=kind, text=text))
        return self.add_follow_up(text) if kind == "message" else self._update_evidence()

    def add_follow_up(self, text):
        self._messages.append({"role": "user", "content": text})
        return self._update_evidence()

    def print_text(self, text):
        self._scrollback += f"{text}\n"
        self._recorder.record_scrollback(self._scrollback)
        return self._update_evidence()

    def replace_message(self, index, content):
        self._messages[index] = {**self._messages[index], "content": content}
        return self

    def compact_history(self):
        first_messages, tools = self._messages[:2], self._tools
        self._messages, self._tools = [{"role": "user", "content": "Summarize this."}], []
        self.add_reply("A summary.")
        self._messages, self._tools = first_messages, tools
        return self

    def start_subagent(self, first_message="Do it"):
        task = f"You are a focused subagent. Task {self._recorder.step_count}"
        self._messages = [{"role": "system", "content": task}, {"role": "user", "content": first_message}]
        return self

    def set_workspace(self, files=None, commands=None, **fields):
        """`commands` maps a probe's key to its exit code and output."""
        outputs = {
            key: CommandOutput(exit_code=code, output=text) for key, (code, text) in (commands or {}).items()
        }
        self._workspace = CheckoutSnapshot(
            files=list(files or {}), contents=files or {}, commands=outputs, **fields
        )
        return self._update_evidence()

    def _add_step(self, reply, changed_paths=()):
        message = {"role": "assistant", **reply}
        step_number = self._recorder.record_request(
            {"messages": self._messages, "tools": self._tools}, self._changed_paths
        )
        usage = {"prompt_tokens": 90, "completion_tokens": 10}
        self._recorder.record_reply(step_number, {"choices": [{"message": message}], "usage": usage})
        self._messages.append(message)
        self._changed_paths = list(changed_paths)
        return self._update_evidence()

    def _update_evidence(self):
        fields = {
            "cost_usd": 0.25,
            "final_changed_paths": self._changed_paths,
            "workspace_after": self._workspace,
        }
        self.evidence = self._recorder.get_evidence().model_copy(update=fields)
        return self
