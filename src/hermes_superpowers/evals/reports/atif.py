"""A trial as an ATIF v1.7 trajectory, with the trajectories of its subagents embedded."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.evals.evidence.model import MAIN_AGENT, Evidence, TrialStep
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.verdict import Verdict
from hermes_superpowers.gateway.apis.chat import extract_text


def build_trajectory(verdict: Verdict, evidence: Evidence) -> JsonObject | None:
    """Return the trajectory of the trial with `verdict` and `evidence`, or None if it made no request."""
    transcript = Transcript(evidence)
    if not transcript.steps:
        return None
    trajectory = _build_agent_trajectory(MAIN_AGENT, verdict, transcript)
    trajectory["extra"] = {"verdict": verdict.outcome, "scripted_model": verdict.provenance.is_scripted}
    if verdict.cost_usd is not None:
        trajectory["final_metrics"]["total_cost_usd"] = verdict.cost_usd
    if transcript.subagents:
        trajectory["subagent_trajectories"] = [
            _build_agent_trajectory(name, verdict, transcript) for name in transcript.subagents
        ]
    return trajectory


def _build_agent_trajectory(agent: str, verdict: Verdict, transcript: Transcript) -> JsonObject:
    steps = [step for step in transcript.steps if step.agent == agent]
    entries = [
        entry | {"step_id": number} for number, entry in enumerate(_iter_entries(steps, transcript), 1)
    ]
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": verdict.trial_id,
        "trajectory_id": f"{verdict.trial_id}/{agent}",
        "agent": {
            "name": "hermes",
            "version": verdict.provenance.hermes_version or "unknown",
            "model_name": verdict.provenance.model,
        },
        "steps": entries,
        "final_metrics": {
            "total_prompt_tokens": sum(step.usage.get("prompt_tokens") or 0 for step in steps),
            "total_completion_tokens": sum(step.usage.get("completion_tokens") or 0 for step in steps),
            "total_steps": len(entries),
        },
    }


def _iter_entries(steps: list[TrialStep], transcript: Transcript) -> Iterator[JsonObject]:
    previous_indexes: Counter[int] = Counter()
    for step in steps:
        timestamp = {"timestamp": datetime.fromtimestamp(step.timestamp, UTC).isoformat()}
        new_indexes = Counter(step.message_indexes) - previous_indexes  # a user may send the same text twice
        previous_indexes = Counter(step.message_indexes)
        for message in (transcript.evidence.messages[index] for index in new_indexes.elements()):
            if message["role"] not in ("assistant", "tool"):
                source = "user" if message["role"] == "user" else "system"
                yield timestamp | {"source": source, "message": extract_text(message.get("content"))}
        if step.reply is not None:
            yield timestamp | _build_reply_entry(step, transcript)


def _build_reply_entry(step: TrialStep, transcript: Transcript) -> JsonObject:
    metrics = {key: step.usage.get(key) for key in ("prompt_tokens", "completion_tokens")}
    entry: JsonObject = {"source": "agent", "message": step.text, "metrics": metrics}
    if calls := [call for call in transcript.tool_calls if call.step_number == step.number]:
        entry["tool_calls"] = [
            {"tool_call_id": call.id, "function_name": call.name, "arguments": call.arguments}
            for call in calls
        ]
        results = [
            {"source_call_id": call.id, "content": call.result} for call in calls if call.result is not None
        ]
        entry["observation"] = {"results": results}
    return entry
