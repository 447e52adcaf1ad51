"""The bundled scenarios. Each can pass and can fail, on real Hermes with a scripted model."""

import json

import pytest

from hermes_superpowers.core import paths
from hermes_superpowers.evals.evidence.messages import decode_message_text, parse_json_object
from hermes_superpowers.evals.evidence.model import AUXILIARY_AGENT
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.runs.models import ModelSelection
from hermes_superpowers.evals.scenarios import catalog
from support.lab import require_docker_engine, run_single_trial
from support.tools import run_superpowers

SCENARIOS = {scenario.name: scenario for scenario in catalog.load_scenarios([])}
# test_hard_scenarios.py proves all the hard scenarios without Hermes.
PLAYED_NAMES = [
    name for name, scenario in SCENARIOS.items() if "hard" not in scenario.tags or name == "partner-feed"
]
# In `unapproved-design`, the closed gate blocks one write and the denied design another.
BLOCKED_WRITE_COUNTS = {"gate": 1, "oversized-change": 1, "unapproved-design": 2}
SKILLS = sorted(path.parent.name for path in paths.get_bundle_directory().glob("skills/*/SKILL.md"))


@pytest.fixture
def play_scenario(hermes):
    def run_script(name, script="good", arm="ours", settings=()):
        return run_single_trial(SCENARIOS[name].source, hermes, arm, settings, ModelSelection(script=script))

    return run_script


@pytest.mark.parametrize("name", PLAYED_NAMES)
def test_good_script_passes(play_scenario, name):
    verdict, evidence = play_scenario(name)
    assert verdict.outcome == "pass", f"{verdict.reason}\n{evidence.screen}"
    assert verdict.blocked_write_count == BLOCKED_WRITE_COUNTS.get(name, 0)
    # That scenario checks every request of two turns, so it cannot stop early.
    if "trigger" in SCENARIOS[name].tags and name != "using-superpowers-trigger":
        assert verdict.end_reason == "decided"


@pytest.mark.parametrize("name", PLAYED_NAMES)
def test_bad_script_fails_first_check(play_scenario, name):
    verdict, evidence = play_scenario(name, "bad")
    assert verdict.outcome == "fail", f"{verdict.reason}\n{evidence.screen}"
    assert verdict.findings[0].outcome == "fail", verdict.reason
    # An error in the script, such as a patch that does not apply, would fail for the wrong reason.
    errors = [
        parse_json_object(call.result).get("error")
        for call in Transcript(evidence).tool_calls
        if not call.is_blocked
    ]
    assert not any(errors)


def test_gate_scenario_fails_in_advise_mode(play_scenario):
    verdict, _ = play_scenario("gate", settings=["ours:mode=advise"])
    assert (verdict.outcome, verdict.blocked_write_count) == ("fail", 0)
    assert "shop/invoice.py changed before the model had seen the skill" in verdict.reason


def test_bundled_skill_of_same_name_loads_without_plugin(play_scenario):
    _, evidence = play_scenario("bundled-twin", arm="none")
    assert Transcript(evidence).find_skill_load("systematic-debugging")


def test_compaction_removes_first_user_message(play_scenario):
    _, evidence = play_scenario("compaction")
    last_request = [
        decode_message_text(evidence.messages[index]) for index in evidence.steps[-1].message_indexes
    ]
    assert AUXILIARY_AGENT in [step.agent for step in evidence.steps]
    assert not any(text.startswith(SCENARIOS["compaction"].user[0]) for text in last_request)


def test_eval_check_accepts_every_bundled_scenario():
    result = run_superpowers("eval", "check", "--sandbox", "local", "--json")
    validations = json.loads(result.stdout)
    assert [validation for validation in validations if validation["status"] != "ready"] == []
    assert (result.returncode, len(validations)) == (0, len(SCENARIOS))


@pytest.mark.parametrize("family", ["trigger", "near-miss"])
def test_every_skill_has_scenario_whose_request_omits_its_name(family):
    scenarios = {scenario.name: scenario for scenario in catalog.load_scenarios([], [family])}
    assert set(scenarios) == {f"{skill}-{family}" for skill in SKILLS}
    for skill in SKILLS:
        scenario = scenarios[f"{skill}-{family}"]
        assert skill in scenario.tags
        assert skill.replace("-", " ") not in " ".join(scenario.user).lower().replace("-", " ")


def test_outcome_scenarios_have_only_outcome_checks():
    for scenario in catalog.load_scenarios([], ["outcome"]):
        assert {check.effective_kind for check in scenario.checks} == {"outcome"}, scenario.name


def test_default_script_is_good_script():
    assert {tuple(scenario.scripts) for scenario in SCENARIOS.values()} == {("good", "bad")}


def test_docs_list_every_tag_and_unpaired_scenario():
    page = (paths.get_bundle_directory() / "docs/scenarios.md").read_text(encoding="utf-8")
    names = {name for name in SCENARIOS if not name.endswith(("-trigger", "-near-miss"))}
    tags = {tag for scenario in SCENARIOS.values() for tag in scenario.tags} - set(SKILLS)
    assert [word for word in names | tags if f"`{word}`" not in page] == []


def test_plugin_scenarios_pass_in_docker():
    """The image's Python and tools are not the ones that the other tests run on."""
    require_docker_engine()
    result = run_superpowers("eval", "run", "--tag", "plugin", "--sandbox", "docker", "--jobs", 1)
    assert result.returncode == 0, result.stderr
