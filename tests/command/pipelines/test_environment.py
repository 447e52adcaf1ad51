import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.pipelines.environment import build_session_environment


def test_only_variables_that_cannot_override_config_are_kept(home):
    kept = ["OPENROUTER_API_KEY", "HERMES_API_TIMEOUT", "HERMES_TEAM", "APP_BASE_URL", "CUSTOM_BASE_URL"]
    dropped = [
        "HERMES_MODEL",
        "HERMES_KANBAN_TASK",
        "HERMES_NEW_SWITCH",
        "AUXILIARY_VISION_MODEL",
        "LLM_MODEL",
    ]
    text = "".join(f"{name}='a b'\r\n" for name in (*kept, *dropped, "TERMINAL_CWD"))
    (home / ".env").write_text(text, encoding="utf-8-sig")
    config = {"terminal": {"cwd": "/project"}, "model": {"provider": "custom", "default": "${HERMES_TEAM}"}}

    environment = build_session_environment(home, config)

    assert [name for name in (*kept, *dropped) if environment.get(name) == "a b"] == kept
    assert environment["TERMINAL_CWD"] == "/project"


def test_terminal_backend_must_come_from_config(home):
    (home / ".env").write_text("TERMINAL_ENV=ssh\n")
    with pytest.raises(UserError, match="TERMINAL_ENV=ssh"):
        build_session_environment(home, {})
    assert build_session_environment(home, {"terminal": {"backend": "docker"}})["TERMINAL_ENV"] == "docker"
