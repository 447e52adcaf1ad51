import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic
from support.delegation import build_scripted_entry, build_task, write_config


def test_read_access_allows_only_read_commands(workspace):
    write_config({"commands": ["make"], "read_commands": ["git log"]}, custom=build_scripted_entry())
    assert build_task("Go", access="read").launch.policy.commands == ("git log",)
    assert build_task("Go").launch.policy.commands == ("git log", "make")


@pytest.mark.parametrize(
    ("agent", "name", "content"),
    [
        ("codex", ".codex/config.toml", ""),
        ("opencode", ".opencode/plugins/a.js", ""),
        ("opencode", "opencode.jsonc", '{"plugin": ["./a.js"]}'),
        ("opencode", ".opencode/opencode.json", r'{"\u0070lugin": ["./a.js"]}'),
    ],
)
def test_always_loaded_project_settings_require_trusted_project(workspace, agent, name, content):
    (workspace / "src").mkdir()
    write_atomic(workspace / name, content)
    write_config(**{agent: build_scripted_entry()})
    with pytest.raises(UserError, match="trusted_projects"):
        build_task("Go", cwd="src", access="read")
    write_config({"trusted_projects": [workspace]}, **{agent: build_scripted_entry()})
    assert build_task("Go", cwd="src").launch.is_trusted


@pytest.mark.parametrize(
    ("request_fields", "expected_error"),
    [
        ({"access": "full"}, "max_access"),
        ({"cwd": ".."}, "roots"),
        ({"cwd": "link"}, "roots"),
        ({"cwd": "../new", "should_initialize": True}, "roots"),
        ({"cwd": ".git/hooks", "should_initialize": True}, "root itself"),
        ({"timeout_seconds": 1e6}, "max_timeout"),
        ({"image_paths": ["../a.png"]}, "roots"),
    ],
)
def test_limits_apply_to_model_but_not_to_user(workspace, request_fields, expected_error):
    write_config(custom=build_scripted_entry())
    (workspace / "link").symlink_to(workspace.parent)
    (workspace.parent / "a.png").write_bytes(b"\x89PNG")
    assert build_task("Go", **request_fields)
    with pytest.raises(UserError, match=expected_error):
        build_task("Go", from_model=True, **request_fields)


def test_limits_apply_when_model_continues_user_session(workspace):
    write_config(custom=build_scripted_entry())
    for request_fields, expected_error in (({"access": "full"}, "max_access"), ({"cwd": ".."}, "roots")):
        session = build_task("Go", **request_fields).session
        session.save()
        with pytest.raises(UserError, match=expected_error):
            build_task("Go", from_model=True, session_id=session.session_id)


def test_home_is_not_a_default_root(home, workspace, monkeypatch):
    monkeypatch.chdir(home)
    write_config(custom=build_scripted_entry())
    with pytest.raises(UserError, match="none yet"):
        build_task("Go", from_model=True)
    write_config({"default_cwd": workspace, "max_access": "read"}, custom=build_scripted_entry())
    session = build_task("Go", from_model=True).session
    assert (session.cwd, session.access) == (workspace, "read")


@pytest.mark.parametrize(
    ("request_fields", "message"),
    [
        ({"prompt": " \n"}, "empty"),
        ({"prompt": "x" * 16_000_001}, "longer than"),
        ({"agent_name": "cutsom"}, "did you mean 'custom'"),
        ({"agent_name": "opencode"}, "npm install -g opencode-ai"),
        ({"cwd": "missing"}, "not a directory"),
        ({"cwd": "a\0b"}, "not a directory"),
        ({"timeout_seconds": 0}, "greater than 0"),
        ({"timeout_seconds": float("nan")}, "greater than 0"),
        ({"max_usd": 1}, "cannot enforce a cost limit"),
        ({"session_id": "../../config"}, "no session"),
        ({"session_id": "last"}, "no session to continue"),
        ({"image_paths": [__file__]}, "not a PNG"),
        ({"should_initialize": True, "access": "read"}, "needs edit access"),
    ],
)
def test_invalid_request_error_names_cause(workspace, request_fields, message):
    write_config(custom=build_scripted_entry())
    with pytest.raises(UserError, match=message):
        build_task(**{"prompt": "Go"} | request_fields)


@pytest.mark.parametrize("access", ["read", "edit"])
def test_generic_agent_below_full_access_requires_declaration(workspace, access):
    write_config(
        custom=build_scripted_entry(asks_first=False),
        declared=build_scripted_entry(asks_first=False, modes={access: "safe", "full": "wild"}),
    )
    with pytest.raises(UserError, match=f"{access} access cannot be enforced"):
        build_task("Go", access=access)
    assert build_task("Go", access="full").launch.mode is None
    assert build_task("Go", agent_name="declared", access=access).launch.mode == "safe"
    with pytest.raises(UserError, match="needs full access"):
        build_task("Go", agent_name="declared", access=access, mode="wild")


def test_hermes_home_is_not_a_default_root(workspace, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(workspace))
    write_config(custom=build_scripted_entry())
    with pytest.raises(UserError, match="none yet"):
        build_task("Go", from_model=True)
