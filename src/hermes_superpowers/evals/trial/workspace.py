"""Prepares a trial's workspace before the conversation, and captures its state afterwards."""

import posixpath
import shlex
from collections.abc import Sequence

from hermes_superpowers.evals.evidence.model import CheckoutSnapshot, Evidence, TrialError
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.grading.checks.base import Check
from hermes_superpowers.evals.grading.checks.workspace import GIT_PROBES, find_files
from hermes_superpowers.evals.sandbox.client import HERMES_HOME, Sandbox
from hermes_superpowers.evals.sandbox.files import encode_texts, prefix_paths
from hermes_superpowers.evals.scenarios.model import Scenario
from hermes_superpowers.evals.trial.config import PluginFiles
from hermes_superpowers.evals.verdict import find_failed_precheck
from hermes_superpowers.guest.sandbox.watcher import DEPENDENCY_DIRECTORIES

MAX_UNNAMED_FILES = 500
"""How many files that no check names are stored, so that a check added later can often be regraded."""

# A new worktree lacks the ignored dependency directories, so it borrows those of the main checkout.
_LINK_DEPENDENCIES = f"""\
for name in {shlex.join(DEPENDENCY_DIRECTORIES)}; do
    if [ -d "$LAB_WORKSPACE/$name" ] && [ ! -e "$name" ]; then ln -s "$LAB_WORKSPACE/$name" "$name"; fi
done"""


def prepare_workspace(
    scenario: Scenario, sandbox: Sandbox, plugin: PluginFiles | None
) -> tuple[str, CheckoutSnapshot]:
    """Install `plugin`, create the workspace, run the pre-checks and start the watcher.

    Return the directory in which Hermes starts, and the snapshot that the pre-checks read. Raise TrialError
    if the setup or a pre-check fails.
    """
    if plugin:  # This is first because a setup script or a pre-check may read the plugin.
        sandbox.write_files(prefix_paths(f"{HERMES_HOME}/plugins/{plugin.name}", plugin.files))
    launch_directory = scenario.prepare_workspace(sandbox)
    snapshot = CheckoutSnapshot()
    if scenario.pre:
        snapshot = capture_workspace(scenario, scenario.pre, sandbox, Evidence())
        if failure := find_failed_precheck(scenario, snapshot):
            raise TrialError(failure)
    sandbox.start_watcher(scenario.workspace)
    return launch_directory, snapshot


def capture_workspace(
    scenario: Scenario, checks: Sequence[Check], sandbox: Sandbox, evidence: Evidence
) -> CheckoutSnapshot:
    """Return the files and command outputs that `checks` read, from the checkout that contains the work.

    `evidence` is the conversation so far. Files and git state are captured first, so that the side effects of
    the checks' commands are not attributed to the agent.
    """
    main_directory = scenario.workspace
    # quorum's checks always read the main checkout.
    directory = (scenario.is_native and sandbox.find_work_checkout()) or main_directory
    worktree = None if directory == main_directory else posixpath.relpath(directory, main_directory)
    listing = CheckoutSnapshot(worktree=worktree, files=sandbox.list_files(directory))
    paths = [
        path for check in checks for glob in check.list_path_globs() for path in find_files(glob, listing)
    ]
    paths += [change.path for change in Transcript(evidence).list_changes(bool)]
    contents = sandbox.read_texts(directory, paths + listing.files[:MAX_UNNAMED_FILES])
    diff = sandbox.get_diff()
    probes = {probe.key: probe for check in checks for probe in check.list_probes()}
    with scenario.open_probe_environment(sandbox, evidence) as scenario_env:
        env = {"LAB_WORKSPACE": sandbox.resolve_path(main_directory), **scenario_env}
        commands = {probe.key: sandbox.run_command(probe.command, directory, env=env) for probe in GIT_PROBES}
        if worktree:
            # An editable install in the borrowed environment would import the main checkout's code.
            worktree_path = sandbox.resolve_path(directory)
            env["PYTHONPATH"] = f"{worktree_path}/src:{worktree_path}"
            sandbox.run_command(_LINK_DEPENDENCIES, directory, env=env)
        for key, probe in probes.items():
            if key not in commands:
                with sandbox.stage_files(prefix_paths(directory, encode_texts(probe.files))):
                    commands[key] = sandbox.run_command(
                        probe.script, directory, probe.timeout_seconds, env, probe.max_output_bytes
                    )
    return CheckoutSnapshot(
        worktree=worktree, files=listing.files, contents=contents, diff=diff, commands=commands
    )
