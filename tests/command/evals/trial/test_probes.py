from support.lab import run_single_trial, write_scenario


def test_command_check_fails_at_its_first_failing_command(tmp_path, hermes):
    commands = ["false\ntrue", "false | tee log; true", "(exit 3)\ntest $? = 3"]
    checks = [{"command-succeeds": command} for command in commands]
    scenario = write_scenario(tmp_path, checks=checks, scripts={"good": [{"say": "Done."}]})
    verdict, _ = run_single_trial(scenario, hermes)
    assert [finding.outcome for finding in verdict.findings] == ["fail", "fail", "pass"]
