"""Runs the plugin in a real Hermes with a scripted model, and inspects the requests that it received."""

import json
import os
import re
import shutil
import subprocess
import uuid
from collections import deque
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from hermes_superpowers.core import processes
from hermes_superpowers.gateway.backends.scripted import Reply
from hermes_superpowers.guest.mappings import merge_mappings
from hermes_superpowers.guest.offline_home import write_offline_home
from hermes_superpowers.guest.process_tree import kill_marked_processes
from hermes_superpowers.guest.sandbox.repl import Repl
from support.model_server import ModelServer
from support.plugin import ROOT
from support.repository import run_git
from support.scripts import call_tool

# isort: split
from superpowers_plugin.library.scope import SkillLibrary

_DEFAULT_SCOPE = SkillLibrary(ROOT / "skills", ROOT).build_scope({}, ROOT)
SKILLS, BOOTSTRAP = _DEFAULT_SCOPE.skills, _DEFAULT_SCOPE.bootstrap
BLOCKED_PREFIX = "Superpowers blocked this write."
SMALL_CONTEXT = {"model": {"context_length": 64_000}, "compression": {"protect_last_n": 4}}
TIMEOUT_SECONDS = 120


def load_skill(name, **arguments):
    """Return a reply that loads the plugin's skill `name`."""
    return call_tool("skill_view", name=f"superpowers:{name}", **arguments)


def write_file(path="app.py", line_count=1):
    """Return a reply that writes `line_count` lines to `path`."""
    return call_tool("write_file", path=path, content="".join(f"print({n + 1})\n" for n in range(line_count)))


def combine_calls(*replies):
    """Return one reply with the tool calls of all `replies`."""
    return Reply(calls=tuple(call for reply in replies for call in reply.calls))


def read_large_files(project, count):
    """Create `count` large files in `project`, and return a reply that reads each."""
    for index in range(count):
        (project / f"{index}.txt").write_text(f"line of file {index} {'word ' * 20}\n" * 400)
    return [call_tool("read_file", path=f"{index}.txt") for index in range(count)]


def count_compactions(prompts):
    return sum(len(after.text) < len(before.text) for before, after in pairwise(prompts))


def has_blocked_write(prompt):
    return any(BLOCKED_PREFIX in result for result in prompt.results)


def count_skill_copies(prompt, name):
    """Count the occurrences of the skill's text in `prompt`, as plain text or inside a tool's JSON."""
    line = max(re.split(r"\n|\$\{HERMES_SKILL_DIR\}", SKILLS[name].body), key=len)
    return sum(prompt.text.count(form) for form in {line, json.dumps(line, ensure_ascii=False)[1:-1]})


def is_subagent(prompt):
    return "focused subagent" in prompt.list_texts("system")[0]


def count_bootstraps(prompt):
    """Count the bootstraps in `prompt`. A truncated or outdated one fails the test."""
    text = "\n".join(prompt.list_texts("system", "user"))
    assert text.count("<superpowers>") == text.count(BOOTSTRAP)
    return text.count(BOOTSTRAP)


def assert_stable_prefix(prompts):
    """Assert that each of `prompts` starts with the whole of the previous one."""
    for before, after in pairwise(prompts):
        assert after.list_texts()[: len(before.list_texts())] == before.list_texts()


def copy_plugin(directory):
    for name in (".hermes-plugin", "skills"):
        shutil.copytree(ROOT / name, directory / name)


def exchange_json(process, request):
    """Write `request` to `process` as a line of JSON, and return the next line that it writes."""
    print(json.dumps(request), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


class PluginHarness(ModelServer):
    """The model returns `replies` and `subagent_replies` in order, then "Done.". An entry may be a script."""

    def __init__(self, hermes, home, *, installed=True):
        super().__init__(self._get_reply)
        self.hermes, self.home = hermes, home
        self.hermes_home = home / ".hermes"
        # Under pytest, newer Hermes refuses a HERMES_HOME of ~/.hermes, which could be a real one.
        self.user_home = home / "user"
        self.user_home.mkdir()
        self.plugin = self.hermes_home / "plugins/superpowers"
        self.project = self.create_project()
        self.replies, self.subagent_replies = deque(), deque()
        self._consumed_count = 0
        if installed:
            copy_plugin(self.plugin)
        self.configure({} if installed else {"plugins": {"enabled": []}})

    def __exit__(self, *exception_info):
        kill_marked_processes("HERMES_HOME", str(self.hermes_home))  # newer Hermes leaves its daemon running
        super().__exit__(*exception_info)

    def create_project(self):
        project = self.home / f"my project {uuid.uuid4().hex[:6]}"
        project.mkdir()
        run_git(project, "init", "-q")
        return project

    def configure(self, config=None, **settings):
        """Write Hermes's config, with the overrides `config` and the plugin's `settings`."""
        plugins = {"enabled": ["superpowers"], "entries": {"superpowers": {"settings": settings}}}
        base = {
            "plugins": plugins,
            "agent": {"verify_on_stop": False},  # it adds requests after a write
            "delegation": {"oneshot_max_children": 10},  # newer Hermes defaults to 2
        }
        variables = write_offline_home(self.home, self.url, merge_mappings(base, config or {}))
        self.env = {**variables, "HOME": str(self.user_home), "PATH": os.defpath}

    def pop_prompts(self):
        """Return the conversation's requests since the last call, without titles and summaries."""
        requests = self.received[self._consumed_count :]
        self._consumed_count += len(requests)
        return [request.prompt for request in requests if request.prompt.tools]

    def run(self, *arguments, replies=(), cwd=None):
        """Run `hermes` with `arguments`, and return the completed process."""
        self.replies.extend(replies)
        command = [self.hermes, *map(str, arguments)]
        return processes.run_process(command, cwd=cwd or self.project, env=self.env, timeout=TIMEOUT_SECONDS)

    def read_log(self):
        return (self.hermes_home / "logs/agent.log").read_text()

    @contextmanager
    def start_repl(self, *arguments):
        with Repl([self.hermes, *arguments], self.project, self.env) as repl:
            repl.wait_until(lambda state, _: state == "idle", TIMEOUT_SECONDS)
            yield ReplSession(self, repl)

    @contextmanager
    def start_process(self, *command):
        """Start a program for use with `exchange_json`."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with processes.start_process(command, cwd=self.project, env=self.env, **pipes) as process:
            yield process

    @contextmanager
    def start_agent_process(self):
        """Yield a function that starts an AgentSession. All sessions share one Hermes process."""
        script = Path(__file__).with_name("agent_process.py")
        with self.start_process(self.hermes.with_name("python"), "-P", script) as process:
            yield lambda **options: AgentSession(self, process, **options)

    def _get_reply(self, prompt):
        if not prompt.tools:
            return Reply("A summary of the work so far.")
        queue = self.subagent_replies if is_subagent(prompt) else self.replies
        reply = queue.popleft() if queue else Reply("Done.")
        return reply(prompt) if callable(reply) else reply


class AgentSession:
    """A conversation with Hermes's AIAgent, constructed with `options`."""

    def __init__(self, harness, process, project=None, **options):
        self._harness, self._process = harness, process
        self.id = uuid.uuid4().hex
        self.project = project or harness.create_project()
        self.final_response = None
        exchange_json(process, ["start", self.id, str(self.project), options])

    def run_turn(self, message, *replies):
        """Send `message`, and return the turn's requests."""
        self._harness.replies = deque(replies)
        self.final_response = exchange_json(self._process, ["run_turn", self.id, message])
        return self._harness.pop_prompts()


class ReplSession:
    def __init__(self, harness, repl):
        self._harness, self.repl = harness, repl

    def run_turn(self, text, *replies):
        """Send `text`, and return the turn's requests."""
        end_marker = f"End of turn {uuid.uuid4().hex[:8]}."
        self._harness.replies.extend([*replies, Reply(end_marker)])
        self.run_command(text, end_marker)
        return self._harness.pop_prompts()

    def run_command(self, text, expected_output):
        """Send `text`, and wait for one more occurrence of `expected_output`."""
        previous_count = self.repl.capture_scrollback().count(expected_output)
        self.repl.submit_message(text)
        self.wait_until(lambda: self.repl.capture_scrollback().count(expected_output) > previous_count)

    def wait_until(self, condition):
        """Wait until the REPL is idle and `condition()` is true."""
        state = self.repl.wait_until(lambda state, _: state == "idle" and condition(), TIMEOUT_SECONDS)
        assert state == "idle", self.repl.capture_scrollback()

    def exit(self):
        """Exit the REPL, and return the session's id."""
        self.repl.submit_message("/exit")
        self.repl.wait_until(lambda *_: False, TIMEOUT_SECONDS)
        return re.findall(r"--resume (\S+)", self.repl.capture_scrollback())[-1]
