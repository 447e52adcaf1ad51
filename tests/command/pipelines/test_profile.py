import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.hermes.config.yaml_text import read_config
from hermes_superpowers.pipelines.definition import load_pipeline
from hermes_superpowers.pipelines.profile import PipelineProfile
from support.control import invoke_cli, use_hermes


def test_profile_follows_user_home_and_rejects_foreign_profile(pipeline_file, home, monkeypatch):
    user_config = {"plugins": {"enabled": ["custom"]}, "terminal": {"cwd": "/"}, "slack": {"enabled": True}}
    base_home = use_hermes(monkeypatch, home, "http://127.0.0.1:1/v1", user_config)
    invoke_cli("connect", "agents")
    for name in ("custom", "model-providers/custom", "model-providers/superpowers-gateway"):
        (base_home / "plugins" / name).mkdir(parents=True)
    (base_home / ".env").write_text("KEY=dummy\n")
    pipeline_file.write_text("hermes: {terminal: {timeout: 5}}\nsteps: [{name: a, gate: x}]")
    profile = PipelineProfile(load_pipeline(pipeline_file), "job", base_home)

    profile.link_shared_files()
    profile.write_session_files({}, "hermes", is_metered=False)

    config = read_config(profile.home)
    assert config["terminal"] == {"cwd": str(pipeline_file.parent), "timeout": 5}
    assert config["plugins"]["enabled"] == ["custom", "superpowers-pipeline"]
    assert config["mcp_servers"]["superpowers"]["enabled"] is False
    assert config["slack"] == config["platforms"]["telegram"] == {"enabled": False}
    assert profile.environment["KEY"] == "dummy" and "dummy" not in (profile.home / ".env").read_text()
    assert (profile.home / "plugins/custom").is_dir()
    assert [path.name for path in profile.home.glob("plugins/model-providers/*")] == ["custom"]
    (profile.home / "plugins").rename(profile.home / "moved")
    with pytest.raises(UserError, match="in use for something else"):
        PipelineProfile(load_pipeline(pipeline_file), "job", base_home)
