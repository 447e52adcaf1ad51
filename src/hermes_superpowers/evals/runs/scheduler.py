"""Runs the trials of a plan that have no result yet, and stores each result as it arrives."""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property
from importlib.metadata import version
from typing import NamedTuple

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.evidence.model import RETRYABLE_REASONS, RUN_STOPPING_REASONS, Evidence
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.runs.arms import ArmFiles, read_arm_files
from hermes_superpowers.evals.runs.budget import RunBudget, read_bucket_cost, sum_costs
from hermes_superpowers.evals.runs.executors import claim_on_cluster, connect_to_cluster, open_thread_pool
from hermes_superpowers.evals.runs.plan import RunPlan, TrialSpec
from hermes_superpowers.evals.runs.store import RunStore
from hermes_superpowers.evals.sandbox.factory import SandboxSpec
from hermes_superpowers.evals.scenarios import catalog
from hermes_superpowers.evals.scenarios.model import Scenario
from hermes_superpowers.evals.scenarios.skill_files import SkillSet
from hermes_superpowers.evals.trial.config import TrialConfig
from hermes_superpowers.evals.trial.metering import SCRIPTED_MODEL
from hermes_superpowers.evals.trial.runner import run_trial
from hermes_superpowers.evals.verdict import Provenance, Verdict, grade_trial, measure_trial
from hermes_superpowers.gateway.config import GatewayConfig

MAX_LOST_ATTEMPTS = 3


class LostAttempt(NamedTuple):
    """An attempt whose worker died. Its cost is None unless the ledger of the next worker has it."""

    cost_usd: Decimal | None


def compute_digests(scenarios: Mapping[str, Scenario], arms: Mapping[str, ArmFiles]) -> dict[str, str | None]:
    """Return the value of `RunPlan.digests` for `scenarios` and `arms`, which are given by name."""
    scenario_digests = {f"scenario {name}": scenario.compute_digest() for name, scenario in scenarios.items()}
    return scenario_digests | {f"arm {name}": files.digest for name, files in arms.items()}


def _load_planned_scenarios(plan: RunPlan) -> dict[str, Scenario]:
    return {name: catalog.load_scenarios([reference])[0] for name, reference in plan.scenarios.items()}


def _build_verdict(plan: RunPlan, spec: TrialSpec, scenario: Scenario, evidence: Evidence) -> Verdict:
    transcript = Transcript(evidence)
    grade = grade_trial(scenario, transcript)
    return Verdict(
        trial_id=spec.id,
        scenario=spec.scenario,
        title=scenario.title,
        arm=spec.arm.name,
        repeat=spec.repeat,
        outcome=grade.outcome,
        reason=grade.reason,
        findings=grade.findings,
        end_reason=evidence.end_reason,
        step_count=len(transcript.steps),
        blocked_write_count=transcript.blocked_write_count,
        token_count=transcript.token_count,
        cost_usd=evidence.cost_usd,
        harness_cost_usd=evidence.harness_cost_usd,
        duration_seconds=evidence.duration_seconds,
        measures=measure_trial(scenario, transcript),
        provenance=Provenance(
            model=spec.arm.model or plan.models.agent or SCRIPTED_MODEL,
            is_scripted=plan.is_scripted,
            user_model=plan.models.user,
            judge_model=plan.models.judge,
            sandbox=plan.sandbox,
            image=evidence.image,
            hermes_version=evidence.hermes_version,
            lab_version=_get_lab_version(),
            plugin_digest=plan.get_arm_digest(spec.arm.name),
            scenario_digest=plan.get_scenario_digest(spec.scenario),
        ),
    )


@cache
def _get_lab_version() -> str:
    return version("hermes-superpowers")


def regrade_run(run: RunStore) -> None:
    """Replace the verdicts of `run` with those that its scenarios' current checks give on its evidence."""
    scenarios = _load_planned_scenarios(run.plan)
    with run.acquire_lock():
        for spec in run.plan.iter_trials():
            if run.has_evidence(spec.id):
                run.save_verdict(
                    _build_verdict(run.plan, spec, scenarios[spec.scenario], run.load_evidence(spec.id))
                )


def execute_run(
    run: RunStore,
    jobs: int,
    on_verdict: Callable[[Verdict], None],
    scheduler: str | None = None,
    max_usd: Decimal | None = None,
) -> list[Verdict]:
    """Run the unfinished trials of `run`, `jobs` at once, and return all its verdicts.

    `scheduler` is the address of a dask scheduler. `max_usd` replaces the run's cap. Raise UserError, and
    change nothing, if a scenario or an arm has changed or if another process has locked the run.
    """
    plan = run.plan
    scenarios = _load_planned_scenarios(plan)
    arms = {arm.name: read_arm_files(arm, plan.get_arm_digest(arm.name)) for arm in plan.arms}
    for name, digest in compute_digests(scenarios, arms).items():
        if digest != plan.digests[name]:
            raise UserError(f"The {name} has changed since this run began. Restore it, or start a new run.")
    with run.acquire_lock(), ExitStack() as stack:
        # The budget is closed last, so that it includes the calls that end during the executor's shutdown.
        budget = stack.enter_context(closing(RunBudget(run, is_remote=bool(scheduler))))
        executor = stack.enter_context(connect_to_cluster(scheduler) if scheduler else open_thread_pool(jobs))
        if max_usd is not None:
            run.save_plan(plan.model_copy(update={"max_usd": max_usd}))
        _TrialDispatcher(run, scenarios, arms, budget, on_verdict, bool(scheduler)).run_trials(executor, jobs)
    return run.load_verdicts()


def _run_trial_once(trial: TrialConfig) -> Evidence | LostAttempt:
    """dask resubmits a dead worker's task, which would spend its share of the cap a second time."""
    if claim_on_cluster(trial.bucket):
        return run_trial(trial)
    return LostAttempt(read_bucket_cost(trial.bucket) or None)


@dataclass(frozen=True)
class _TrialDispatcher:
    run: RunStore
    scenarios: Mapping[str, Scenario]
    arms: Mapping[str, ArmFiles]
    budget: RunBudget
    on_verdict: Callable[[Verdict], None]
    is_remote: bool

    # Both are read once, so that a file that is edited during the run does not affect its later trials.
    @cached_property
    def _gateway_configs(self) -> dict[str, GatewayConfig]:
        plan = self.run.plan
        return {arm.name: plan.models.select_for_arm(arm).build_gateway_config() for arm in plan.arms}

    @cached_property
    def _scenario_skills(self) -> dict[str, SkillSet]:
        """A scenario may itself install a skill under test, which the baseline must not receive."""
        tested_names = {name for files in self.arms.values() for name in files.skills.texts}
        return {
            name: scenario.read_skills().exclude_skills(tested_names)
            for name, scenario in self.scenarios.items()
        }

    def run_trials(self, executor: Executor, jobs: int) -> None:
        waiting = self._list_unfinished_trials()
        running: dict[Future[Evidence | LostAttempt], tuple[TrialSpec, str]] = {}
        lost_counts: Counter[str] = Counter()
        while waiting or running:
            while waiting and len(running) < jobs:
                trial = self._build_trial(waiting[0], len(waiting))
                future = executor.submit(_run_trial_once if self.is_remote else run_trial, trial)
                running[future] = waiting.popleft(), trial.bucket
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                spec, bucket = running.pop(future)
                if error := future.exception():  # one trial's crash must not lose the others
                    evidence = Evidence(end_reason="error", error=f"the trial crashed: {error!r}")
                elif isinstance(result := future.result(), LostAttempt):
                    self.budget.settle_attempt(bucket, result.cost_usd)
                    lost_counts[spec.id] += 1
                    if lost_counts[spec.id] < MAX_LOST_ATTEMPTS:
                        waiting.appendleft(spec)
                        continue
                    evidence = Evidence(
                        end_reason="error",
                        error=f"{MAX_LOST_ATTEMPTS} workers died in this trial",
                        cost_usd=0,
                    )
                else:
                    evidence = result
                    self.budget.settle_attempt(bucket, sum_costs([evidence]))
                self.run.save_evidence(spec.id, evidence)
                self._record_verdict(spec, evidence)
                if evidence.end_reason in RUN_STOPPING_REASONS and not self.is_remote:
                    waiting.clear()

    def _list_unfinished_trials(self) -> deque[TrialSpec]:
        """A trial with evidence has been paid for. It is repeated only if a cap or the provider ended it."""
        end_reasons = {verdict.trial_id: verdict.end_reason for verdict in self.run.load_verdicts()}
        waiting: deque[TrialSpec] = deque()
        for spec in self.run.plan.iter_trials():
            if spec.id not in end_reasons and self.run.has_evidence(spec.id):
                self._record_verdict(spec, self.run.load_evidence(spec.id))
            elif spec.id not in end_reasons or end_reasons[spec.id] in RETRYABLE_REASONS:
                waiting.append(spec)
        return waiting

    def _build_trial(self, spec: TrialSpec, waiting_count: int) -> TrialConfig:
        plan, scenario, arm = self.run.plan, self.scenarios[spec.scenario], self.arms[spec.arm.name]
        models = plan.models.select_for_arm(spec.arm)
        config = self._gateway_configs[spec.arm.name]
        bucket, max_usd = self.budget.allocate_share(waiting_count)
        return TrialConfig(
            sandbox=SandboxSpec(plan.sandbox, plan.hermes, plan.network),
            agent_model=models.agent,
            user_model=models.user,
            judge_model=models.judge,
            script_name=models.script,
            plugin_settings=spec.arm.settings,
            scenario=scenario.embed_project() if self.is_remote and scenario.is_native else scenario,
            plugin=arm.plugin,
            skills=self._scenario_skills[spec.scenario].merge_skills(arm.skills),
            gateway=config if max_usd is None else config.with_bucket_cap(bucket, max_usd),
            bucket=bucket,
        )

    def _record_verdict(self, spec: TrialSpec, evidence: Evidence) -> None:
        verdict = _build_verdict(self.run.plan, spec, self.scenarios[spec.scenario], evidence)
        self.run.save_verdict(verdict)
        self.on_verdict(verdict)
