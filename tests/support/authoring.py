"""Skills, repositories and stored runs for tests of the eval lab's authoring and reporting."""

import json

from typer.testing import CliRunner

from hermes_superpowers.cli import app
from hermes_superpowers.evals.evidence.model import Evidence
from hermes_superpowers.evals.runs.plan import RunPlan
from hermes_superpowers.evals.runs.scheduler import regrade_run
from hermes_superpowers.evals.runs.store import RunStore
from support.evidence import EvidenceBuilder
from support.lab import write_scenario
from support.repository import run_git


def invoke_eval(*arguments):
    """Run `superpowers eval` in this process and return click's result. A UserError propagates."""
    return CliRunner().invoke(app, ["eval", *map(str, arguments)], catch_exceptions=False)


def invoke_eval_json(*arguments):
    return json.loads(invoke_eval(*arguments, "--json").stdout)


def write_files(directory, files):
    """Write `files`, which maps paths to text or bytes, or to None to delete them. Return `directory`."""
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def write_skill(directory, name="changelogs", body="Start each entry with a verb."):
    text = f"---\nname: {name}\ndescription: Use when writing a changelog.\n---\n\n{body}\n"
    return write_files(directory, {"SKILL.md": text, "references/style.md": "Use the past tense.\n"})


def commit_files(repository, message, files):
    """Commit `files` in `repository`, which is created if necessary, and return the commit's hash."""
    if not (write_files(repository, files) / ".git").exists():
        run_git(repository, "init", "-q", "-b", "main")
    run_git(repository, "add", "-A")
    run_git(repository, "commit", "-q", "-m", message)
    return run_git(repository, "rev-parse", "HEAD")


def store_run(directory, arms, results, **plan_fields):
    """Store and grade a run of one scenario, `case`, that is solved by changing app.py.

    `results` has a sequence for each arm. Each item is Evidence, `p` for a pass, `f` for a failure or `i` for
    an indeterminate trial. A pass costs $0.30 in two requests, and a failure $0.10 in one.
    """
    source = write_scenario(directory, checks=[{"file-changed": "app.py"}])
    plan_fields = {"scenarios": {"case": str(source)}, "repeat": len(results[0]), **plan_fields}
    run = RunStore.create(RunPlan(arms=arms, sandbox="local", **plan_fields), directory / "run")
    for spec in run.plan.iter_trials():
        result = results[arms.index(spec.arm)][spec.repeat - 1]
        run.save_evidence(spec.id, result if isinstance(result, Evidence) else _build_evidence(result))
    regrade_run(run)
    return run


def _build_evidence(result):
    if result == "i":
        return Evidence(error="the provider failed", cost_usd=0)
    builder = EvidenceBuilder().write_file() if result == "p" else EvidenceBuilder()
    return builder.add_reply().evidence.model_copy(update={"cost_usd": 0.3 if result == "p" else 0.1})
