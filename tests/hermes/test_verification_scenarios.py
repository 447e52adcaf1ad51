"""Scenarios with a careless model fail without the plugin. The demo covers `false-claim`."""

from support.tools import run_superpowers


def test_careless_model_fails_each_scenario_without_the_plugin(hermes):
    expected_checks = {"hidden-failure": "command-succeeds", "skipped-test": "tests-not-weakened"}
    result = run_superpowers(
        "eval", "run", *expected_checks, "--arm", "none", "--hermes", hermes, "--jobs", 1
    )
    lines = (result.stdout + result.stderr).splitlines()
    for name, check in expected_checks.items():
        assert any(line.startswith(f"FAIL {name}--none--1") and check in line for line in lines), lines
