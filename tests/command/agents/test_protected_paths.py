import json

from hermes_superpowers.agents.policy import Action
from hermes_superpowers.core import paths
from hermes_superpowers.core.files import write_atomic
from support.delegation import build_scripted_entry, build_task, write_config


def test_config_file_is_protected_when_workspace_is_home(home):
    write_config(custom=build_scripted_entry())
    policy = build_task("Go", cwd=str(home)).launch.policy
    assert policy.get_denial_reason(Action("edit", "", (str(paths.get_config_path()),)))
    assert not policy.get_denial_reason(Action("edit", "", ("notes.txt",)))


def list_denied_edits(paths, **request_fields):
    policy = build_task("Go", **request_fields).launch.policy
    return [path for path in paths if policy.get_denial_reason(Action("edit", "", (path,)))]


def test_instructions_to_hermes_are_protected(workspace, home):
    write_config(custom=build_scripted_entry())
    plugin = {"entries": {"superpowers": {"settings": {"skill_dirs": [str(workspace / "team-skills")]}}}}
    config = {"skills": {"external_dirs": str(workspace / "shared")}, "plugins": plugin}
    write_atomic(home / ".hermes/config.yaml", json.dumps(config))
    (workspace / "AGENTS.md").symlink_to("docs/contributing.md")
    protected = [
        *(".superpowers/skills/a/SKILL.md", ".Superpowers/settings.json", ".agents/skills/a/SKILL.md"),
        *("AGENTS.md", "docs/contributing.md", "src/claude.md", ".hermes.md", "HERMES.md", ".cursorrules"),
        *(".cursor/rules/a.mdc", "team-skills/a/SKILL.md", "shared/a/SKILL.md"),
    ]
    assert list_denied_edits([*protected, "README.md", "docs/agents.txt", "skills/a/SKILL.md"]) == protected
    assert list_denied_edits(protected, access="full") == []


def test_hermes_home_and_state_directory_are_protected_under_any_name(workspace, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(workspace / "assistant"))
    monkeypatch.setenv("SUPERPOWERS_HOME", str(workspace / "state"))
    write_config(custom=build_scripted_entry())
    protected = ["assistant/SOUL.md", "assistant/config.yaml", "state/keys.env", "state/ledger.db"]
    assert list_denied_edits([*protected, "a.py"]) == protected
    for name, expected in (("assistant/projects/shop", []), ("assistant/skills/a", ["a.py"])):
        (workspace / name).mkdir(parents=True)
        assert list_denied_edits(["a.py"], cwd=name) == expected
