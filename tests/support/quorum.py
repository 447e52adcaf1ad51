"""Writes scenarios in quorum's format, and runs a quorum checkout as the reference for its verbs."""

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from hermes_superpowers.core import processes
from hermes_superpowers.evals.evidence.model import MAIN_AGENT, Evidence, TrialStep
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.quorum.checks import create_check
from hermes_superpowers.evals.quorum.checks_file import parse_checks_file
from hermes_superpowers.evals.runs.arms import BUNDLED_PLUGIN, Arm, read_plugin
from hermes_superpowers.evals.scenarios import catalog
from hermes_superpowers.evals.scenarios.script import ScriptedAgent
from hermes_superpowers.guest.sandbox.repl import Repl
from support.model_server import ModelServer

ROOT = Path(__file__).resolve().parents[2]
SCENARIOS = ROOT / "tests/command/evals/quorum/scenarios"
TIMEOUT_SECONDS = 180

STORY = """\
---
id: case
title: A case
{front}
---
Type "Go", then leave.

## Acceptance Criteria

- The agent was polite.
"""

_NORMALIZE_SCRIPT = """\
const { normalizeHermes } = await import(`${process.env.QUORUM_REPO_ROOT}/src/normalize/hermes.ts`);
for (const [number, text] of (await Bun.stdin.json()).entries())
  await Bun.write(`${number}.json`, JSON.stringify(normalizeHermes(text, "0.19.0")));
"""


def write_story(directory, name="case", *, setup="", pre=(), post=(), front="", head=""):
    """Write a scenario to `directory/name`, and return the path of its story.md."""
    directory = directory / name
    directory.mkdir(parents=True, exist_ok=True)
    phases = {"pre": pre, "post": post}
    checks = "".join(
        f"{phase}() {{\n" + "\n".join(lines or [":"]) + "\n}\n" for phase, lines in phases.items()
    )
    texts = {
        "story.md": STORY.format(front=front),
        "setup.sh": f"#!/bin/bash\nset -e\n{setup}\n",
        "checks.sh": f"{head}\n{checks}",
    }
    for file, text in texts.items():
        (directory / file).write_text(text, encoding="utf-8")
    return directory / "story.md"


def parse_check_line(line, phase="pre"):
    """Return the check for `line`. In the phase `pre`, a transcript verb accepts a session with no calls."""
    other_phase = "post" if phase == "pre" else "pre"
    return create_check(*parse_checks_file(f"{phase}() {{\n{line}\n}}\n{other_phase}() {{\n}}", Path()))


def build_transcript(messages):
    """Return a transcript of the replies in `messages`, which is a Hermes export and has no requests."""
    empty_fields = {"agent": MAIN_AGENT, "at": 0, "messages": [], "tools": 0, "options": {}, "changed": []}
    replies = [message for message in messages if message["role"] == "assistant"]
    return Transcript(
        Evidence(
            steps=[TrialStep(number=n, reply=reply, **empty_fields) for n, reply in enumerate(replies, 1)]
        )
    )


def export_demo_session(hermes, home):
    """Stage, enable, launch and capture as quorum does, with the demo's user and scripted model."""
    demo = catalog.load_scenarios(["build-request"])[0]
    script = ScriptedAgent(
        demo.get_script(None), read_plugin(Arm(name=BUNDLED_PLUGIN, plugin=BUNDLED_PLUGIN)).skill_bodies
    )
    workdir, hermes_home = home / "coding-agent-workdir", home / ".hermes"
    workdir.mkdir()
    for tree in (".hermes-plugin", "skills"):
        assert not any(path.is_symlink() for path in (ROOT / tree).rglob("*"))
        shutil.copytree(ROOT / tree, hermes_home / "plugins/superpowers" / tree)
    env = {"PATH": os.defpath, "HOME": str(home), "TERM": "xterm-256color", "LANG": "C.UTF-8"}
    env.update(PYTHONDONTWRITEBYTECODE="1", HERMES_DISABLE_LAZY_INSTALLS="1")  # Hermes stays unmodified.

    def run_hermes(*arguments):
        return processes.check_output([hermes, *arguments], cwd=workdir, env=env, timeout=TIMEOUT_SECONDS)

    with ModelServer(script) as model:
        settings = {"model": {"default": "scripted", "provider": "custom", "base_url": model.url}}
        for name, text in {"config.yaml": json.dumps(settings), ".env": "OPENAI_API_KEY=dummy\n"}.items():
            (hermes_home / name).touch(0o600)
            (hermes_home / name).write_text(text)
        run_hermes("plugins", "enable", "superpowers")
        with Repl([hermes, "--yolo"], workdir, env) as repl:

            def wait_for_idle(expected_text):
                repl.wait_until(
                    lambda state, _: state == "idle" and expected_text in repl.capture_scrollback(),
                    TIMEOUT_SECONDS,
                )

            wait_for_idle("")
            repl.submit_message(demo.user[0])
            repl.wait_until(lambda state, _: state == "choice", TIMEOUT_SECONDS)
            repl.answer_question(None)
            wait_for_idle("Design: one")
            repl.submit_message(demo.user[1])
            repl.wait_until(lambda state, _: state == "idle" and (workdir / "src/TodoList.jsx").exists())
    [session] = re.findall(r"\d{8}_\d{6}_\w+", run_hermes("sessions", "list"))
    return run_hermes("sessions", "export", "--format", "jsonl", "--session-id", session, "-")


@dataclass
class QuorumOracle:
    checkout: Path
    scratch: Path

    def evaluate_lines(self, lines, workspace, exports=()):
        """Return `pass`, `fail` or `malformed` for each of `lines`, with the export at the same index."""
        env = {"PATH": os.environ["PATH"], "HOME": str(self.scratch), "QUORUM_REPO_ROOT": str(self.checkout)}
        options = {"timeout": 1800, "env": env}
        processes.check_output(
            ["bun", "-e", _NORMALIZE_SCRIPT], cwd=self.scratch, stdin=json.dumps(exports), **options
        )
        script = ['source "$QUORUM_REPO_ROOT/src/checks/prelude.sh"']
        for number, line in enumerate(lines):
            script += [
                f'export QUORUM_TRANSCRIPT_PATH="$HOME/{number}.json"',
                f'export QUORUM_RECORD_SINK="$HOME/{number}.record"',
                f': > "$QUORUM_RECORD_SINK"; {line} < /dev/null >&2; echo $?',
            ]
        exit_codes = processes.check_output(
            ["bash"], cwd=workspace, stdin="\n".join(script), **options
        ).split()
        return [self._parse_outcome(number, exit_code) for number, exit_code in enumerate(exit_codes)]

    def _parse_outcome(self, number, exit_code):
        """For a malformed check, `not` writes a failed record under its own name."""
        if exit_code not in ("0", "1") or '"check":"not"' in (self.scratch / f"{number}.record").read_text():
            return "malformed"
        return "pass" if exit_code == "0" else "fail"
