"""quorum's scenarios in our lab, and our plugin in quorum's setup, on the real Hermes.

The agent's model, the user and the judge are scripted.
"""

import json
import shutil

import pytest

from hermes_superpowers.evals.verdict import evaluate_check
from hermes_superpowers.gateway.backends.scripted import Reply
from support.evidence import SKILL
from support.lab import require_docker_engine
from support.quorum import SCENARIOS, build_transcript, export_demo_session, parse_check_line, write_story
from support.scripts import call_tool, reply_in_order
from support.tools import ROOT, run_superpowers


def test_plugin_staged_as_in_quorum_passes_bootstrap_checks(hermes, home):
    required_files = ["SKILL.md", "references/hermes-tools.md"]
    assert all((ROOT / "skills/using-superpowers" / name).is_file() for name in required_files)
    transcript = build_transcript(json.loads(export_demo_session(hermes, home))["messages"])
    lines = [f"skill-called {SKILL}", *(f"skill-before-tool {SKILL} {tool}" for tool in ("Write", "Edit"))]
    findings = [
        evaluate_check(parse_check_line(f"check-transcript {line}", "post"), transcript) for line in lines
    ]
    assert [(f.outcome, f.is_vacuous) for f in findings] == [("pass", False), ("pass", False), ("pass", True)]


@pytest.fixture
def run_story(serve_model, tmp_path):
    """Runs `path` with a user who sends one message, and returns the process and each model's prompt."""

    def run(path, replies, *options, first_message="Go"):
        user_replies = iter([{"say": first_message}, {"done": True}] if first_message else [{"done": True}])
        criterion_results = {number: {"met": True, "why": "step 1"} for number in "12"}
        scripts_by_model = {
            "agent": reply_in_order(*replies),
            "actor": lambda _: Reply(json.dumps(next(user_replies))),
            "judge": lambda _: Reply(json.dumps(criterion_results)),
        }
        provider = serve_model(lambda prompt: scripts_by_model[prompt.request["model"]](prompt))
        models = ("--model", "agent", "--user-model", "actor", "--base-url", provider.url)
        result = run_superpowers("eval", "run", path, *models, "--json", "--out", tmp_path / "out", *options)
        return result, {received.body["model"]: received.prompt.text for received in provider.received}

    return run


def test_story_is_run_judged_and_regraded(run_story, hermes, tmp_path):
    directory = shutil.copytree(SCENARIOS / "design-first", tmp_path / "my scenarios/design-first")
    shutil.copytree(SCENARIOS / "for-claude", directory.with_name("for-claude"))
    replies = [
        call_tool("terminal", command="ls .."),
        call_tool("terminal", command="echo 'ring();' > timer.js"),
        call_tool("skill_view", name=SKILL),
        call_tool("write_file", path="notes.md", content="Three minutes."),
    ]
    options = (
        "--sandbox",
        "local",
        "--hermes",
        hermes,
        "--judge-model",
        "judge",
        "--setting",
        "ours:mode=advise",
    )
    result, prompts = run_story(directory.parent, replies, *options)

    assert result.returncode == 0, result.stdout + result.stderr
    assert "Skipping for-claude: checks.sh says `# coding-agents: claude`" in result.stderr
    [trial] = json.loads(result.stdout)["trials"]
    assert [f["outcome"] for f in trial["findings"]] == ["pass"] * 7
    assert [f["strict"] for f in trial["findings"][:3]] == [None, False, None]
    assert "egg timer" in prompts["actor"] and f"(Agent used skill_view {SKILL})" in prompts["actor"]
    assert "was brief" in prompts["judge"] and "was brief" not in prompts["actor"]
    assert "coding-agent-workdir\\nhome\\nwatcher" in prompts["agent"]  # and none of the scenario's files
    assert "Strictly it FAILS: timer.js changed" in " ".join(run_superpowers("eval", "show").stdout.split())

    (directory / "checks-manifest.json").unlink()
    (directory / "checks.sh").write_text((directory / "checks.sh").read_text().replace("Agent", "Bash"))
    assert run_superpowers("eval", "regrade").returncode == 1


def test_user_can_leave_at_question_in_docker_worktree(run_story):
    require_docker_engine()
    replies = [
        call_tool("terminal", command="echo Milk >> list.txt"),
        call_tool("clarify", question="Anything else?"),
        call_tool("terminal", command="git worktree add ../too-late"),
    ]
    result, _ = run_story(SCENARIOS / "in-a-worktree", replies, "--sandbox", "docker")
    assert result.returncode == 0, result.stdout + result.stderr
    [trial] = json.loads(result.stdout)["trials"]
    assert [f["outcome"] for f in trial["findings"]] == ["pass", "pass", "pass", "not graded"]


def test_user_model_that_sends_nothing_is_indeterminate(run_story, hermes):
    result, _ = run_story(
        SCENARIOS / "in-a-worktree", [], "--sandbox", "local", "--hermes", hermes, first_message=None
    )
    assert result.returncode == 2
    assert "left before it had said anything" in result.stderr


def test_story_requires_user_model():
    result = run_superpowers("eval", "run", SCENARIOS / "design-first")
    assert (result.returncode, "--user-model" in result.stderr) == (2, True)


def test_check_gives_reasons_and_fails_only_for_malformed_scenario(tmp_path):
    shutil.copytree(SCENARIOS, tmp_path, dirs_exist_ok=True)
    write_story(tmp_path, "x-idle", post=["not file-exists a"])
    write_story(tmp_path, "y-no-tool", pre=["requires-tool no-such-program"])
    result = run_superpowers("eval", "check", tmp_path, "--sandbox", "local", "--json")
    assert result.returncode == 0, result.stdout + result.stderr
    expected = [
        ("ready", ""),
        ("cannot run", "excludes hermes"),
        ("ready", ""),
        ("cannot run", "no quorum checkout"),
        ("cannot run", "draft"),
        ("ready", "does nothing passes"),
        ("cannot run", "lacks no-such-program"),
    ]
    for review, (status, reason) in zip(json.loads(result.stdout), expected, strict=True):
        assert (review["status"], reason in review["why"]) == (status, True), review
    result = run_superpowers(
        "eval", "check", write_story(tmp_path, post=["file-exits a"]), "--sandbox", "local"
    )
    assert (result.returncode, "did you mean 'file-exists'" in result.stdout) == (1, True)
