from hermes_superpowers.guest import pipeline_plugin


def test_command_that_cannot_be_checked_is_blocked(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline_plugin, "PLUGIN_DIRECTORY", tmp_path)
    missing_hermes = str(tmp_path / "hermes")

    directive = pipeline_plugin.check_tool_call(missing_hermes, "terminal", {"command": "ls"})

    assert "could not be checked" in directive["message"]
    assert pipeline_plugin.check_tool_call(missing_hermes, "execute_code", {"code": "1"})["action"] == "block"
    assert pipeline_plugin.check_tool_call(missing_hermes, "read_file", {"path": "a"}) is None
