import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hermes_superpowers.evals.evidence.model import Evidence, UserTurn
from hermes_superpowers.evals.runs.arms import parse_arms
from hermes_superpowers.evals.runs.plan import RunPlan
from hermes_superpowers.evals.runs.scheduler import regrade_run
from hermes_superpowers.evals.runs.store import RunStore
from support.authoring import invoke_eval, store_run
from support.evidence import BLOCKED_WRITE_ERROR, SKILL, EvidenceBuilder
from support.lab import write_scenario
from support.tools import run_superpowers

MARKUP = "<script>alert(1)</script> [bold]x \x1b[2J \ud83d ]]>"


@pytest.fixture
def run(tmp_path):
    """Each arm has four solved trials and an indeterminate one. Only `ours` loads the skill."""
    source = write_scenario(
        tmp_path, title="<b>", checks=[{"skill-loaded": SKILL}, {"file-changed": "app.py"}]
    )
    arms = parse_arms(["ours", "none"])
    run = RunStore.create(
        RunPlan(scenarios={"case": str(source)}, arms=arms, repeat=5, sandbox="local"), None
    )
    for spec in run.plan.iter_trials():
        builder = EvidenceBuilder()
        if spec.arm.name == "ours":
            builder.call_tool("patch", {"error": BLOCKED_WRITE_ERROR}).load_skill()
        evidence = (
            builder.write_file()
            .run_command(MARKUP, 1, f"first\nsecond {MARKUP}")
            .add_reply(MARKUP)
            .start_subagent()
            .add_reply()
            .evidence
        )
        evidence.turns = [UserTurn(step_count=0, kind="message", text=MARKUP)]
        evidence.screen = evidence.workspace_after.diff = MARKUP
        run.save_evidence(spec.id, Evidence(error=MARKUP, screen=MARKUP) if spec.repeat == 5 else evidence)
    regrade_run(run)
    return run


def export_report(report_format):
    result = invoke_eval("report", "--format", report_format)
    assert result.exit_code == 0, result.stderr
    return Path(result.stdout.strip())


def test_skill_checks_outcomes_and_blocked_writes_are_reported_separately(run):
    summary = json.loads(export_report("json").read_text())
    assert {c["checks"]: round(c["p"], 3) for c in summary["comparisons"]} == {"outcome": 1, "skill": 0.029}
    figures = [
        (a["arm"], a["verdicts"]["passed"], a["verdicts"]["of"], a["indeterminate"]) for a in summary["arms"]
    ]
    assert figures == [("ours", 4, 4, 1), ("none", 0, 4, 1)]
    assert [arm["held_trials"] for arm in summary["arms"]] == [4, 0]
    assert summary == json.loads(run_superpowers("eval", "report", "--json").stdout)


def test_page_is_self_contained_and_escapes_text(run):
    class PageParser(HTMLParser):
        tags, links, text = set(), set(), ""

        def handle_starttag(self, tag, attributes):
            self.tags.add(tag)
            self.links |= {value for name, value in attributes if name in ("src", "href")}

        def handle_data(self, data):
            self.text += data

    page = PageParser()
    page.feed(export_report("html").read_text())
    assert "script" not in page.tags
    assert page.links == {"#case"}
    for expected_text in (
        "<script>alert(1)</script>",
        "The model was scripted",
        "4/4 (51%-100%)",
        "Diff",
        "call fails",
        "first\nsecond",
        "p is the probability",
        "Last screen",
    ):
        assert expected_text in page.text


def test_show_prints_timelines_with_no_terminal_controls(run):
    output = run_superpowers("eval", "show", "--trial", "ours--1").stdout
    assert output.index("is blocked") < output.index("has read") < output.index("changed")
    assert "[bold]x" in output
    assert "\x1b" not in output + run_superpowers("eval", "show").stdout
    assert "The last screen" in run_superpowers("eval", "show", "--trial", "none--5").stdout
    assert len(json.loads(run_superpowers("eval", "show", "--json").stdout)) == 10


def test_junit_distinguishes_failures_from_errors(run):
    suites = ElementTree.parse(export_report("junit")).getroot()
    assert [(s.get("name"), s.get("tests"), s.get("failures"), s.get("errors")) for s in suites] == [
        ("ours", "5", "0", "1"),
        ("none", "5", "4", "1"),
    ]


def test_trajectory_embeds_subagents_and_links_results_to_calls(run):
    trajectory = json.loads((export_report("atif") / "case--ours--1.json").read_text())
    steps = trajectory["steps"]
    assert [step["step_id"] for step in steps] == list(range(1, 8))
    assert [step["source"] for step in steps] == ["system", "user", *["agent"] * 5]
    assert all(isinstance(step["message"], str) for step in steps)
    assert (
        steps[3]["observation"]["results"][0]["source_call_id"] == steps[3]["tool_calls"][0]["tool_call_id"]
    )
    assert "Line 19" in steps[3]["observation"]["results"][0]["content"]
    assert [child["trajectory_id"] for child in trajectory["subagent_trajectories"]] == [
        "case--ours--1/subagent-1"
    ]


def test_page_opens_with_conclusion_and_draws_zero_passes_as_empty(tmp_path):
    follow_up = EvidenceBuilder().add_reply().add_follow_up("[System: Run the tests.]").add_reply().evidence
    store_run(tmp_path, parse_arms(["none", "ours"]), [["f", follow_up], "pp"])
    page = export_report("html").read_text()
    assert re.search("<h1>(.*)</h1>", page)[1].startswith("Too few trials to tell: ours solved 2 of 2")
    assert re.findall(r'class="fill" style="width: ([\d.]+)%', page) == ["0.0", "100.0"]
    assert "Hidden from the user: </small>[System: Run the tests.]" in page
