"""Loads a quorum scenario's directory as a Scenario."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import ClassVar

from pydantic import Field

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.evidence.model import Evidence, TrialError
from hermes_superpowers.evals.grading.checks import AnyCheck
from hermes_superpowers.evals.grading.checks.base import Check
from hermes_superpowers.evals.quorum import checks_file
from hermes_superpowers.evals.quorum.checkout import (
    find_checkout,
    find_missing_requirement,
    list_external_helpers,
    provide_helpers,
)
from hermes_superpowers.evals.quorum.checks import OTHER_AGENT_VERBS, create_check
from hermes_superpowers.evals.quorum.checks_file import CheckLine, Phase
from hermes_superpowers.evals.quorum.rules import WORKSPACE_DIRECTORY
from hermes_superpowers.evals.quorum.story import read_story, read_text
from hermes_superpowers.evals.quorum.tool_calls import build_trajectory, list_main_calls
from hermes_superpowers.evals.sandbox.client import Sandbox
from hermes_superpowers.evals.sandbox.files import (
    FileEntry,
    FileMap,
    encode_texts,
    hash_files,
    prefix_paths,
    read_directory,
)
from hermes_superpowers.evals.scenarios.model import NonEmptyText, Scenario
from hermes_superpowers.evals.scenarios.workspace import SETUP_TIMEOUT_SECONDS
from hermes_superpowers.guest.sandbox.rpc import RpcError

MAX_STEPS = 5000
"""quorum limits only the time, and some of its stories take hundreds of steps."""

_PERSONA_PREAMBLE = """\
This brief was written for someone at a terminal. What you say is typed and sent for you, so where it gives \
exact words, say only those. Where it says that you are done, or asks for a report, leave.

"""
_HELPER_SCRIPT = '#!/bin/sh\nexec "$LAB_PYTHON" -I -S "$QUORUM_REPO_ROOT/helpers.py" {} "$@"\n'
_SETUP_COMMAND = 'PATH="$QUORUM_REPO_ROOT/bin:$PATH" QUORUM_WORKDIR="$PWD" "$QUORUM_SCENARIO_DIR/setup.sh"'
_LAUNCH_DIRECTORY_COMMAND = 'test ! -f .quorum-launch-cwd || cd "$(cat .quorum-launch-cwd)" && pwd'


class QuorumScenario(Scenario):
    """A scenario from a `story.md`, a `setup.sh` and a `checks.sh`."""

    user: list[NonEmptyText] = Field(default_factory=list)
    checks: list[AnyCheck]
    setup: str
    is_draft: bool
    exclusion: str | None = None
    """Why the scenario does not apply to Hermes."""
    expected_skills: list[str]

    is_native: ClassVar[bool] = False
    workspace: ClassVar[str] = WORKSPACE_DIRECTORY

    @property
    def name(self) -> str:
        return self.source.parent.name

    def get_skip_reason(self, *, is_named: bool = False) -> str | None:
        if self.exclusion:
            return self.exclusion
        if self.is_draft and not is_named:
            return "it is a draft, which runs only when named by its own path"
        helpers = list_external_helpers(self.setup)
        if helpers and (missing := find_missing_requirement(find_checkout(self.source))):
            return f"setup.sh needs quorum's own helper {helpers[0]}, but {missing}"
        return None

    def read_project_files(self) -> FileMap:
        scenario_files = read_directory(self.source.parent) | {
            "setup.sh": FileEntry(self.setup.encode(), True)
        }
        for name in (self.source.name, "checks.sh", "checks-manifest.json"):
            scenario_files.pop(name, None)
        checkout = find_checkout(self.source)
        fixtures = prefix_paths("fixtures", read_directory(checkout / "fixtures")) if checkout else {}
        return prefix_paths(f"scenarios/{self.name}", scenario_files) | fixtures

    def compute_digest(self) -> str:
        return hash_files(self.read_project_files(), self.persona, self.criteria, self.timeout)

    def prepare_workspace(self, sandbox: Sandbox) -> str:
        with self._stage_tools(sandbox, {}) as env:
            if list_external_helpers(self.setup):
                env.update(
                    provide_helpers(
                        find_checkout(self.source), sandbox, PurePosixPath(env["QUORUM_REPO_ROOT"])
                    )
                )
            result = sandbox.run_command(_SETUP_COMMAND, self.workspace, SETUP_TIMEOUT_SECONDS, env)
        if result.exit_code is None:
            raise TrialError(f"setup.sh was still running after {SETUP_TIMEOUT_SECONDS} s")
        if result.exit_code:
            installs_packages = sandbox.image and re.search(r"\b(pip|uv|npm)\b", result.output)
            hint = (
                " (To install packages, a container needs `eval run --network`.)" if installs_packages else ""
            )
            raise TrialError(f"setup.sh failed: {result.output.strip()[-1000:] or 'no output'}{hint}")
        launch = sandbox.run_command(_LAUNCH_DIRECTORY_COMMAND, self.workspace)
        if launch.exit_code != 0:
            raise TrialError(f".quorum-launch-cwd names no directory: {launch.output.strip()}")
        return launch.output.strip()

    @contextmanager
    def open_probe_environment(self, sandbox: Sandbox, evidence: Evidence) -> Iterator[dict[str, str]]:
        texts = {"trajectory.json": json.dumps(build_trajectory(list_main_calls(evidence.steps)))}
        with self._stage_tools(sandbox, texts) as env:
            yield {**env, "QUORUM_TRANSCRIPT_PATH": f"{env['QUORUM_REPO_ROOT']}/trajectory.json"}

    def list_expected_skills(self) -> list[str]:
        return self.expected_skills

    @contextmanager
    def _stage_tools(self, sandbox: Sandbox, extra_texts: dict[str, str]) -> Iterator[dict[str, str]]:
        """Copy the scenario's files and the helpers into `sandbox` for the block. Yield their variables."""
        root = PurePosixPath(sandbox.run_command('mktemp -d "$PWD/quorum.XXXXXX"', ".").output.strip())
        package = files("hermes_superpowers.guest.quorum")
        tools = {name: (package / name).read_text(encoding="utf-8") for name in ("helpers.py", "verbs.py")}
        for name in ("setup-helpers", "inject-user-preference"):
            tools[f"bin/{name}"] = _HELPER_SCRIPT.format(name)
        sandbox.write_files(
            prefix_paths(root.name, self.read_project_files() | encode_texts(tools | extra_texts))
        )
        try:
            yield {
                "QUORUM_REPO_ROOT": str(root),
                "QUORUM_SCENARIO_DIR": f"{root}/scenarios/{self.name}",
                "QUORUM_RUN_DIR": str(root.parent),
                "QUORUM_CODING_AGENT": "hermes",
                "QUORUM_AGENT_CONFIG_DIR": f"{root.parent}/home/.hermes",
                "SUPERPOWERS_ROOT": f"{root.parent}/home/.hermes/plugins/superpowers",
            }
        finally:
            with suppress(RpcError):
                sandbox.run_command(f"rm -r {root.name}", ".")


def load_quorum_scenario(source: Path) -> QuorumScenario:
    """Load the scenario whose `story.md` is `source`. Raise UserError if one of its files is malformed."""
    story = read_story(source)
    path = source.with_name("checks.sh")
    text = read_text(path)
    lines = checks_file.parse_checks_file(text, path)
    pre, post = _create_checks(lines, "pre", path), _create_checks(lines, "post", path)
    if (manifest := source.with_name("checks-manifest.json")).exists():
        checks_file.validate_manifest(lines, manifest)
    positive_checks = [[word.text for word in line.words] for line in lines if not line.is_negated]
    fields = {
        "title": story.title,
        "tags": story.tags,
        "is_draft": story.is_draft,
        "timeout": story.timeout_seconds,
        "max_steps": MAX_STEPS,
        "persona": _PERSONA_PREAMBLE + story.brief,
        "criteria": story.criteria,
        "setup": read_text(source.with_name("setup.sh")),
        "pre": pre,
        "checks": post,
        "exclusion": _find_exclusion(text, lines),
        "expected_skills": [
            words[2] for words in positive_checks if words[:2] == ["check-transcript", "skill-called"]
        ],
    }
    return QuorumScenario.model_validate(fields, context={"path": source})


def _create_checks(lines: list[CheckLine], phase: Phase, path: Path) -> list[Check]:
    checks, command_count = [], 0
    for line in (line for line in lines if line.phase == phase):
        try:
            checks.append(create_check(line, command_count))
        except ValueError as error:
            raise UserError(f"{path}:{line.number}: {error}") from error
        command_count += line.words[0].text == "command-succeeds"
    return checks


def _find_exclusion(text: str, lines: list[CheckLine]) -> str | None:
    for name, required_value in (("coding-agents", "hermes"), ("os", "linux")):
        allowed = checks_file.parse_directive(text, name)
        if allowed is not None and required_value not in allowed:
            return f"checks.sh says `# {name}: {', '.join(allowed)}`, which excludes {required_value}"
    for line in lines:
        if line.words[0].text in OTHER_AGENT_VERBS:
            return f"`{line.words[0].text}` checks the install of another agent"
    return None
