"""Runs a pipeline, from its first step or from where its last run stopped."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, STDOUT, TimeoutExpired
from typing import IO

from hermes_superpowers.core import processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.money import format_usd
from hermes_superpowers.core.redaction import find_secret_values, redact_secrets
from hermes_superpowers.core.shell_script import SHELL, build_fail_fast_script
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.hermes.install import find_hermes
from hermes_superpowers.pipelines import records
from hermes_superpowers.pipelines.definition import Pipeline, PipelineStep, load_pipeline
from hermes_superpowers.pipelines.events import ToolBlockedEvent, read_events, read_report
from hermes_superpowers.pipelines.metering import StepMeter, create_meter
from hermes_superpowers.pipelines.outcomes import (
    AttemptOutcome,
    classify_gate,
    classify_session,
    read_log_tail,
)
from hermes_superpowers.pipelines.profile import PipelineProfile
from hermes_superpowers.pipelines.records import PipelineRun, StepRecord

_FINISHED_STATUSES = ("passed", "skipped")
_APPROVAL_NOTICES = frozendict(
    deny="commands that need a person's approval are refused",
    allow="EVERY command runs without approval (approvals: allow)",
)


def run_pipeline(
    file: Path, *, base_home: Path, hermes: Path | None, first_step: str | None, notify: Callable[[str], None]
) -> PipelineRun | None:
    """Run or resume the pipeline in `file` and return the run, or None if it is running already.

    The profile is derived from `base_home`. `first_step` starts a new run at that step, and `notify` receives
    progress messages. Raise UserError, before any step has run, if the file or a config is invalid.
    """
    pipeline, program = load_pipeline(file), find_hermes(hermes)
    state_name = records.claim_state_name(pipeline.name, file.resolve())
    profile = PipelineProfile(pipeline, state_name, base_home)
    # `status` takes the lock briefly, and a killed run releases it only after its processes have ended.
    with records.try_lock_pipeline(state_name, timeout_seconds=1) as lock:
        if lock is None:
            return None
        meter = create_meter(pipeline, profile, program)
        run = _resume_or_create_run(pipeline, file.resolve(), state_name, first_step)
        if step := next((step for step in pipeline.steps if step.prompt), None):
            profile.link_shared_files()
            with meter.open_route(run, step):  # a missing key must stop the run before any gate has run
                pass
        notify(
            f"{pipeline.name}: run {run.id} in {pipeline.workdir}; {_APPROVAL_NOTICES[pipeline.approvals]}"
        )
        _StepRunner(pipeline, run, program, profile, meter, lock, notify).run_steps()
        records.prune_runs(state_name)
    return run


def _resume_or_create_run(
    pipeline: Pipeline, file: Path, state_name: str, first_step: str | None
) -> PipelineRun:
    """Return the last run if it was killed or postponed, up to its first edited step, or else a new run."""
    steps = [StepRecord(name=step.name, fingerprint=step.fingerprint) for step in pipeline.steps]
    run = PipelineRun(pipeline=pipeline.name, file=file, state_name=state_name, steps=steps)
    if first_step is not None:
        names = [step.name for step in steps]
        if first_step.lower() not in names:
            raise UserError(format_unknown_name_error("step", first_step, names))
        for record in steps[: names.index(first_step.lower())]:
            record.status = "skipped"
    elif (last_run := records.load_last_run(state_name)) and last_run.status in ("running", "later"):
        for index, (stored, current) in enumerate(zip(last_run.steps, steps, strict=False)):
            if stored.fingerprint != current.fingerprint:
                break
            steps[index] = stored
        run = last_run.model_copy(update={"steps": steps, "status": "running"})
    run.approvals = pipeline.approvals
    return run


@dataclass(frozen=True)
class _StepRunner:
    pipeline: Pipeline
    run: PipelineRun
    hermes: Path
    profile: PipelineProfile
    meter: StepMeter
    lock: IO[bytes]
    notify: Callable[[str], None]

    def run_steps(self) -> None:
        for step, record in zip(self.pipeline.steps, self.run.steps, strict=True):
            if record.status not in _FINISHED_STATUSES:
                self._run_step(step, record)
            if record.status not in _FINISHED_STATUSES:
                self.run.status = record.status
                break
        else:
            self.run.status = "passed"
        self.run.save()

    def _run_step(self, step: PipelineStep, record: StepRecord) -> None:
        record.status, record.started = "running", record.started or time.time()
        while record.status == "running":
            self.run.save()
            outcome = self._run_attempt(step, record)
            # The reason is stored, printed and sent to the model in a retry.
            reason = "\n".join(filter(None, (outcome.reason, outcome.output)))
            secrets = [*find_secret_values(os.environ), *find_secret_values(self.profile.environment)]
            record.reason = redact_secrets(reason, secrets)
            if outcome.kind != "later":
                record.attempts += 1
                record.awaits_gate, record.feedback = False, record.reason
            if outcome.kind != "retry":
                record.status = outcome.kind
            elif record.attempts > step.retries or not step.prompt:
                record.status = "failed"
            verdict = "will be retried" if record.status == "running" else record.status
            self.notify(f"{step.name}: {verdict} ({format_usd(record.usd)}) {outcome.reason}".strip())

    def _get_attempt_path(self, record: StepRecord, suffix: str) -> Path:
        return self.run.directory / f"{record.name}-{record.attempts + 1}.{suffix}"

    def _run_attempt(self, step: PipelineStep, record: StepRecord) -> AttemptOutcome:
        if step.prompt and not record.awaits_gate:
            self.notify(f"{step.name}: attempt {record.attempts + 1} of {step.retries + 1}")
            outcome = self._run_session(step, record)
            if outcome.kind != "passed":
                return outcome
            record.awaits_gate = True
            self.run.save()
        environment = {**os.environ, "SUPERPOWERS_ANSWER": str(self._get_attempt_path(record, "answer.txt"))}
        log_path, script_path = (self._get_attempt_path(record, f"gate.{suffix}") for suffix in ("txt", "sh"))
        script_path.write_text(build_fail_fast_script(step.gate), encoding="utf-8")
        exit_code = self._run_command([SHELL, script_path], environment, log_path, step.gate_timeout_seconds)
        return classify_gate(exit_code, read_log_tail(log_path))

    def _run_session(self, step: PipelineStep, record: StepRecord) -> AttemptOutcome:
        answer_path, report_path = (
            self._get_attempt_path(record, name) for name in ("answer.txt", "usage.json")
        )
        report_path.unlink(missing_ok=True)
        # Unlike `chat -q`, a one-shot waits for its subagents.
        command = [
            str(self.hermes),
            f"--oneshot={_build_prompt(step, record)}",
            "--usage-file",
            str(report_path),
        ]
        with self.meter.open_route(self.run, step) as route:
            self.profile.write_session_files(route.settings, self.hermes, is_metered=route.is_metered)
            environment = {**self.profile.environment, **route.variables}
            exit_code = self._run_command(
                command,
                environment,
                answer_path,
                step.timeout_seconds,
                lambda: self._stop_daemon(environment),
            )
        cost, events = self.meter.measure_cost(self.run, record), read_events(self.profile.events_path)
        record.usd, record.unpriced_calls = cost.usd, cost.unpriced_calls
        for event in events:
            if isinstance(event, ToolBlockedEvent):
                record.refused.append(f"{event.tool_name}: {event.reason}")
                self.notify(f"{step.name}: refused {record.refused[-1]}")
        if cost.unmetered_calls:
            return AttemptOutcome(
                "failed",
                f"{cost.unmetered_calls} of Hermes's model calls bypassed the gateway, so no cap applied "
                "to them; check for a plugin or a managed setting that selects another provider",
            )
        return classify_session(exit_code, read_report(report_path), events, read_log_tail(answer_path))

    def _run_command(
        self,
        command: processes.Command,
        environment: Mapping[str, str],
        log_path: Path,
        timeout_seconds: float,
        shut_down: Callable[[], None] = lambda: None,
    ) -> int | None:
        """Return the exit code, or None after the timeout. `shut_down` runs before leftovers are killed.

        The pipeline's lock outlasts the command's processes, even if this process is killed.
        """
        marker = processes.create_process_marker()
        options = {"cwd": self.pipeline.workdir, "env": {**environment, **marker}, "stdin": DEVNULL}
        with (
            log_path.open("wb") as log,
            processes.start_process(command, stdout=log, stderr=STDOUT, **options) as process,
            processes.supervise_process_tree(process.pid, marker, lock_fds=[self.lock.fileno()]),
        ):
            try:
                exit_code: int = process.wait(timeout_seconds)
            except TimeoutExpired:
                return None
            finally:
                shut_down()
        return exit_code if exit_code >= 0 else 128 - exit_code

    def _stop_daemon(self, environment: Mapping[str, str]) -> None:
        """Stop the daemon in which current Hermes runs a one-shot. It would keep this session's config."""
        if (self.profile.home / "gateway.pid").exists():
            with suppress(TimeoutExpired):
                processes.run_process([self.hermes, "gateway", "stop", "--yes"], env=environment, timeout=60)


def _build_prompt(step: PipelineStep, record: StepRecord) -> str:
    parts = [step.prompt, "Nobody can answer questions. Afterwards this command must succeed:", step.gate]
    if record.feedback:
        parts.append(f"An earlier attempt, whose files are still there, failed: {record.feedback}")
    return "\n\n".join(str(part).strip() for part in parts)
