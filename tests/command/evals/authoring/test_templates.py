import json
import shlex

import pytest
import yaml

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.runs.models import ModelSelection
from hermes_superpowers.evals.scenarios import catalog
from support.authoring import commit_files, invoke_eval, write_skill
from support.lab import run_single_trial
from support.tools import ROOT, run_superpowers


def test_default_template_passes_and_fails_and_is_never_overwritten(tmp_path, hermes):
    directory = tmp_path / "my first"
    assert invoke_eval("new", directory).exit_code == 0
    with pytest.raises(UserError, match="File exists"):
        invoke_eval("new", directory)
    assert "my first" in invoke_eval("list", directory).stdout
    verdicts = [
        run_single_trial(directory, hermes, "ours", models=ModelSelection(script=name))[0]
        for name in ("good", "bad")
    ]
    assert [verdict.outcome for verdict in verdicts] == ["pass", "fail"]


def test_two_commands_lead_from_skill_to_report(tmp_path, hermes):
    skill, directory = write_skill(tmp_path / "my skill"), tmp_path / "first"
    assert invoke_eval("new", directory, "--skill", skill).exit_code == 0
    assert invoke_eval("check", directory, "--sandbox", "local").stdout.startswith("ready")

    options = ("--skill", skill, "--min-pass-rate", 1, "--hermes", hermes, "--out", tmp_path / "run")
    result = run_superpowers("eval", "run", directory, *options)

    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.startswith("Too few trials to tell")
    assert "skill checks: my-skill 1/1 (21%-100%), none 0/1" in result.stdout
    assert "Start each entry with a verb." in (tmp_path / "run/report.html").read_text()
    assert "references/style.md" in (tmp_path / "run/trials/first--my-skill--1/evidence.json").read_text()


def test_repository_template_is_pinned_to_head(tmp_path):
    commit = commit_files(tmp_path / "repository", "Start", {"app.py": ""})
    invoke_eval("new", tmp_path / "case", "--repo", tmp_path / "repository")
    assert catalog.load_scenarios([str(tmp_path / "case")])[0].commit == commit
    assert invoke_eval("check", tmp_path / "case", "--sandbox", "local").stdout.startswith("ready")


def test_example_workflow_commands_pass(hermes, tmp_path):
    example = ROOT / "examples/skill-ci"
    steps = yaml.safe_load((example / "workflow.yml").read_text())["jobs"]["evals"]["steps"]
    check, scripted_run, dry_run, live_run = (
        shlex.split(line)[1:]
        for step in steps
        for line in step.get("run", "").splitlines()
        if "--skill" in line
    )
    assert run_superpowers(*check, "--sandbox", "local", cwd=example).returncode == 0
    assert run_superpowers(*dry_run, cwd=example).returncode == 0
    assert run_superpowers(*live_run, "--dry-run", cwd=example).returncode == 0
    scripted_run[scripted_run.index("--out") + 1] = tmp_path / "run"
    result = run_superpowers(*scripted_run, "--hermes", hermes, "--json", cwd=example)
    assert result.returncode == 0, result.stderr
    assert [trial["outcome"] for trial in json.loads(result.stdout)["trials"]] == ["fail", "pass"]
