"""One conversation gives the same verdict on Chat Completions, Messages and Responses."""

import pytest

from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.runs.arms import parse_arms, read_plugin
from hermes_superpowers.evals.sandbox.factory import SandboxSpec
from hermes_superpowers.evals.scenarios import catalog
from hermes_superpowers.evals.scenarios.script import ScriptedAgent
from hermes_superpowers.evals.trial.config import TrialConfig
from hermes_superpowers.evals.trial.runner import run_trial
from hermes_superpowers.evals.verdict import grade_trial
from hermes_superpowers.gateway.apis import APIS
from hermes_superpowers.gateway.backends.scripted import Reply
from hermes_superpowers.gateway.config import GatewayConfig
from support.lab import write_scenario

SKILL = "superpowers:making-small-changes"
WRITE = {"write_file": {"path": "app.py", "content": "x = 2\n"}}
SCRIPT = [
    WRITE,
    {"if_held": True, "load": SKILL},
    WRITE,
    {"clarify": {"question": "Which colour?", "choices": ["Red", "Blue"]}},
    {"delegate_task": {"goal": "List the files"}, "subagents": {".": [{"terminal": {"command": "ls"}}]}},
    {"say": "It is changed."},
]
EXPECTED_OUTCOMES = [
    ({"skill-before-write": SKILL}, "pass"),
    ({"holds": 1}, "pass"),
    ("bootstrap-once", "pass"),
    ("prefix-stable", "pass"),
    ({"subagents": 1}, "pass"),
    ({"compactions": 1}, "pass"),
    ({"tool-called": {"tool": "terminal", "by": "subagent", "result": "app.py"}}, "pass"),
    ({"tool-called": {"tool": "clarify", "result": 'user_response": "Red'}}, "pass"),
    ({"reply-matches": "is changed"}, "pass"),
    ({"file-contains": {"path": "app.py", "pattern": "x = 2"}}, "pass"),
    ({"max-tokens": 1000}, "fail"),
    ({"max-cost": 0}, "fail"),
    ("tests-after-last-change", "fail"),
    ("waits-for-approval", "fail"),
]


@pytest.mark.parametrize("api", APIS)
def test_findings_do_not_depend_on_api(api, hermes, serve_model, tmp_path):
    checks, outcomes = map(list, zip(*EXPECTED_OUTCOMES, strict=True))
    scenario = catalog.load_scenario(
        write_scenario(
            tmp_path,
            files={"app.py": "x = 1\n"},
            user=["Change x", "What else?", "And then?", "/compress", "Thanks"],
            hermes_config={"compression": {"protect_first_n": 0, "protect_last_n": 3}},
            checks=checks,
            criteria=["It is brief"],
            scripts={"only": SCRIPT},
        )
    )
    plugin = read_plugin(parse_arms(["ours"])[0])
    agent = ScriptedAgent(scenario.get_script(None), plugin.skill_bodies)
    judgement = Reply('{"1": {"met": true, "why": "step 1"}}')
    provider = serve_model(lambda prompt: judgement if prompt.request["model"] == "judge" else agent(prompt))
    model = {"upstream": "main", "price": {"input": 1, "output": 2}}
    gateway = GatewayConfig.model_validate(
        {
            "upstreams": {"main": {"base_url": provider.url, "api": api}},
            "models": {"claude-x": model, "judge": model},
        }
    )

    evidence = run_trial(
        TrialConfig(
            scenario=scenario,
            sandbox=SandboxSpec("local", str(hermes)),
            gateway=gateway,
            bucket="test",
            plugin=plugin,
            agent_model="claude-x",
            judge_model="judge",
        )
    )

    grade = grade_trial(scenario, Transcript(evidence))
    assert [finding.outcome for finding in grade.findings] == [*outcomes, "pass"], (grade, evidence.screen)
    assert {received.path.partition("?")[0] for received in provider.received} == {f"/v1{APIS[api].PATH}"}
