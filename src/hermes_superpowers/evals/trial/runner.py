"""Runs one trial: prepares the workspace, converses, captures the workspace and assembles the evidence."""

import re
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.evidence.model import Evidence, TrialError
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.sandbox.client import HERMES_HOME, Sandbox
from hermes_superpowers.evals.sandbox.factory import open_sandbox
from hermes_superpowers.evals.sandbox.files import prefix_paths
from hermes_superpowers.evals.scenarios.script import ScriptedAgent
from hermes_superpowers.evals.trial.config import TrialConfig
from hermes_superpowers.evals.trial.conversation import ConversationLoop, ConversationResult
from hermes_superpowers.evals.trial.judge import judge_criteria
from hermes_superpowers.evals.trial.metering import SCRIPTED_MODEL, TrialGateway
from hermes_superpowers.evals.trial.model_client import ModelClient
from hermes_superpowers.evals.trial.recorder import ConversationRecorder
from hermes_superpowers.evals.trial.relay import ModelRelay, Termination
from hermes_superpowers.evals.trial.simulated_user import SimulatedUser
from hermes_superpowers.evals.trial.workspace import capture_workspace, prepare_workspace
from hermes_superpowers.evals.verdict import are_checks_final
from hermes_superpowers.gateway.apis import ApiName
from hermes_superpowers.guest.mappings import merge_mappings
from hermes_superpowers.guest.sandbox.rpc import RpcError

DIALOG_TIMEOUT_SECONDS = 3600
"""Hermes's own timeout for a dialog. It must not expire while a user model composes the answer."""

_HERMES_API_MODES = frozendict(
    chat="chat_completions", messages="anthropic_messages", responses="codex_responses"
)


def run_trial(config: TrialConfig) -> Evidence:
    """Run the trial of `config` and return its evidence. A failure is recorded there, and is not raised."""
    started_at = time.monotonic()
    scenario = config.scenario
    skill_bodies = config.skills.bodies | (config.plugin.skill_bodies if config.plugin else {})
    recorder = ConversationRecorder(skill_bodies)
    gateway = TrialGateway(config.gateway, config.bucket)
    sandbox_spec = replace(config.sandbox, has_network=config.sandbox.has_network or scenario.network)
    evidence = recorder.get_evidence()
    try:
        with gateway.serve(ScriptedAgent(scenario.get_script(config.script_name), skill_bodies)) as address:
            agent_client = gateway.create_client(address, config.agent_model or SCRIPTED_MODEL, "trial")
            user_client, judge_client = (
                gateway.create_client(address, model, "harness") if model else None
                for model in (config.user_model, config.judge_model)
            )
            with open_sandbox(sandbox_spec, scenario.timeout) as sandbox:
                launch_directory, workspace_before = prepare_workspace(scenario, sandbox, config.plugin)
                result = _converse(config, sandbox, launch_directory, recorder, agent_client, user_client)
                evidence = recorder.get_evidence()
                evidence.image, evidence.workspace_before = sandbox.image, workspace_before
                (evidence.end_reason, evidence.error), evidence.screen = result
                evidence.hermes_version = _parse_hermes_version(evidence)
                evidence.final_changed_paths = sandbox.scan_changes()
                evidence.workspace_after = capture_workspace(scenario, scenario.checks, sandbox, evidence)
            if judge_client and scenario.criteria and not evidence.error:
                try:
                    evidence.criterion_results = judge_criteria(
                        scenario.criteria, Transcript(evidence), judge_client
                    )
                except TrialError as error:  # The criteria become indeterminate, and the checks still count.
                    evidence.judge_error = str(error)
    except (TrialError, RpcError, UserError) as error:
        if evidence.error is None:  # The first failure is the cause of any later one.
            evidence.end_reason = error.end_reason if isinstance(error, TrialError) else "error"
            evidence.error = str(error)
    with suppress(UserError):  # An unreadable ledger has already failed the trial.
        evidence.cost_usd = gateway.read_cost_usd("trial")
        evidence.harness_cost_usd = gateway.read_cost_usd("harness")
    evidence.duration_seconds = time.monotonic() - started_at
    return evidence


def _converse(
    config: TrialConfig,
    sandbox: Sandbox,
    launch_directory: str,
    recorder: ConversationRecorder,
    agent_client: ModelClient,
    user_client: ModelClient | None,
) -> ConversationResult:
    scenario = config.scenario
    relay = ModelRelay(recorder, agent_client, partial(_find_termination, config, sandbox))
    # A live model's dangerous commands are allowed only in a container.
    is_contained = config.agent_model is None or config.sandbox.kind == "docker"
    user = SimulatedUser(scenario, user_client)
    loop = ConversationLoop(
        sandbox, recorder, relay, user, scenario.approvals == "auto" and is_contained, scenario.timeout
    )
    sandbox.write_files(prefix_paths(f"{HERMES_HOME}/skills", config.skills.files))
    hermes_config = _build_hermes_config(config, agent_client.api.NAME)
    try:
        with sandbox.run_hermes(launch_directory, hermes_config, agent_client.api.PATH, relay):
            return loop.run()
    finally:
        agent_client.closed.set()


def _find_termination(config: TrialConfig, sandbox: Sandbox, evidence: Evidence) -> Termination | None:
    """Return the reason, if there is one, not to send the last request in `evidence`."""
    scenario = config.scenario
    if len(evidence.steps) == 1 and (error := _find_plugin_error(config, sandbox)):
        return Termination("error", error)
    if len(evidence.steps) > scenario.max_steps:
        return Termination("step limit")
    needs_judge = config.judge_model and scenario.criteria
    return Termination("decided") if not needs_judge and are_checks_final(scenario.checks, evidence) else None


def _find_plugin_error(config: TrialConfig, sandbox: Sandbox) -> str | None:
    """Hermes only logs a plugin that fails to load, or an invalid setting, and continues without it."""
    if config.plugin is None:
        return None
    name = re.escape(config.plugin.name)
    pattern = f"Failed to load plugin '{name}'.*" + (f"|(?<= {name}: ).*" if config.plugin_settings else "")
    match = re.search(pattern, "".join(sandbox.read_texts(HERMES_HOME, ["logs/errors.log"]).values()))
    return f"the plugin {config.plugin.name}: {match[0]}" if match else None


def _build_hermes_config(config: TrialConfig, api_name: ApiName) -> dict[str, Any]:
    hermes_config: dict[str, Any] = {
        "model": {"default": config.agent_model or SCRIPTED_MODEL, "api_mode": _HERMES_API_MODES[api_name]},
        "approvals": {"timeout": DIALOG_TIMEOUT_SECONDS},
        "clarify": {"timeout": DIALOG_TIMEOUT_SECONDS},
    }
    if config.agent_model is None:
        hermes_config["agent"] = {"verify_on_stop": False}  # Its reminders would consume the script's steps.
    if plugin := config.plugin:
        settings = merge_mappings(config.scenario.settings, config.plugin_settings)
        hermes_config["plugins"] = {
            "enabled": [plugin.name],
            "entries": {plugin.name: {"settings": settings}},
        }
    return merge_mappings(hermes_config, config.scenario.hermes_config)


def _parse_hermes_version(evidence: Evidence) -> str | None:
    banner = "".join(output.text for output in (evidence.terminal_outputs or [])[:1])
    match = re.search(r"Hermes Agent v(\S+)", banner)
    return match[1] if match else None
