import json

import pytest

from hermes_superpowers.core.errors import UserError
from support.authoring import invoke_eval
from support.lab import write_scenario

NO_PYTEST = {"command-succeeds": "python3 -S -m pytest"}


def test_check_rejects_idle_pass_and_reports_missing_program(tmp_path):
    write_scenario(tmp_path, "a-good", checks=[{"file-exists": "a"}])
    write_scenario(tmp_path, "b-lacks-a-program", checks=[{"command-succeeds": "no-such-program"}])
    assert invoke_eval("check", tmp_path, "--sandbox", "local").exit_code == 0

    idle_checks = [{"skill-before-write": "superpowers:brainstorming"}, {"command-succeeds": "test -e a"}]
    write_scenario(tmp_path, "c-idle", files={"a": None}, checks=idle_checks)
    write_scenario(tmp_path, "d-misspelled", checks=[{"skill-not-loaded": "superpowers:brainstroming"}])
    write_scenario(tmp_path, "e-broken", setup="false")
    write_scenario(tmp_path, "f-no-runner", checks=[{"file-exists": "a"}, NO_PYTEST])
    result = invoke_eval("check", tmp_path, "--sandbox", "local", "--json")
    validations = json.loads(result.stdout)
    assert result.exit_code == 1
    assert [validation["status"] for validation in validations] == ["ready", "cannot run", *["rejected"] * 4]
    assert "does nothing passes" in validations[2]["why"]
    assert "scenario.yaml:5: unknown skill" in validations[3]["why"]
    assert "lacks its test runner" in validations[5]["why"]


def test_live_run_with_missing_test_runner_is_rejected_before_any_request(tmp_path, hermes, serve_model):
    provider = serve_model(lambda _: pytest.fail("a model was called"))
    options = ("--model", "m", "--base-url", provider.url, "--sandbox", "local", "--hermes", hermes)
    with pytest.raises(UserError, match="lacks its test runner"):
        invoke_eval("run", write_scenario(tmp_path, checks=[NO_PYTEST]), *options)
    assert not provider.received
