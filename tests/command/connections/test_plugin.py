"""`connect plugin`."""

import json

import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.hermes.config.yaml_text import read_config
from support.control import invoke_cli, invoke_cli_json, run_one_shot, use_hermes_outside_home
from support.scripts import call_tool, reply_in_order


def test_plugin_loads_in_real_hermes_and_undo_removes_it(hermes, serve_model, monkeypatch, home, tmp_path):
    model = serve_model(reply_in_order(call_tool("skill_view", name="superpowers:brainstorming")))
    hermes_home = use_hermes_outside_home(
        monkeypatch, home, model.url, {"plugins": {"disabled": ["superpowers"]}}
    )
    before = (hermes_home / "config.yaml").read_bytes()

    result = invoke_cli_json("connect", "plugin")
    file_count = sum(path.is_file() for path in (hermes_home / "plugins/superpowers").rglob("*"))
    assert result["applied"] and result["diff"][-1] == f"+ plugins/superpowers/ ({file_count} files)"
    run_one_shot(hermes, "Hello", tmp_path)

    assert "<superpowers>" in model.received[0].prompt.text
    assert json.loads(model.received[1].prompt.results[0])["success"]
    assert "Nothing to change" in invoke_cli("connect", "plugin").stdout
    invoke_cli("connect", "plugin", "--undo")
    assert (hermes_home / "config.yaml").read_bytes() == before
    assert not (hermes_home / "plugins/superpowers").exists()


def test_a_plugin_that_was_installed_another_way_is_not_overwritten(home):
    (home / ".hermes/plugins/superpowers/.git").mkdir(parents=True)

    with pytest.raises(UserError, match="hermes plugins remove superpowers"):
        invoke_cli("connect", "plugin")


def test_connect_changes_the_active_profile_and_a_dry_run_writes_nothing(home):
    profile_home = home / ".hermes/profiles/work"
    profile_home.mkdir(parents=True)

    assert "+ plugins.enabled" in invoke_cli("connect", "plugin", "--dry-run", "-p", "work").stdout
    assert list(profile_home.iterdir()) == []
    (home / ".hermes/active_profile").write_text("work")
    invoke_cli("connect", "plugin")

    assert read_config(profile_home) == {"plugins": {"enabled": ["superpowers"]}}
    assert read_config(home / ".hermes") == {}
