"""`skill_view` and `skills_list` on real Hermes."""

import json
import shutil

import pytest

from hermes_superpowers.core import processes
from support.plugin import ROOT
from support.plugin_harness import (
    SKILLS,
    combine_calls,
    count_skill_copies,
    has_blocked_write,
    load_skill,
    write_file,
)
from support.scripts import call_tool
from support.skill_files import create_skill

TDD = "test-driven-development"
TOOLS_PAGE = "references/hermes-tools.md"


def get_results(session, *replies):
    results = [result for prompt in session.run_turn("Look", *replies)[1:] for result in prompt.results]
    return [json.JSONDecoder().raw_decode(result)[0] for result in results]  # Hermes may add a warning


@pytest.fixture
def hermes_skills(shared_harness):
    directory = shared_harness.hermes_home / "skills"
    yield directory
    shutil.rmtree(directory)
    directory.mkdir()


def test_skills_list_includes_plugin_and_user_skills(start_session, hermes_skills):
    create_skill(hermes_skills / "home", "cooking")
    plugin_names = {skill.qualified_name for skill in SKILLS.values()}

    lists = get_results(
        start_session(), *(call_tool("skills_list", category=name) for name in ("", "superpowers", "home"))
    )

    names = [{skill["name"] for skill in result["skills"]} for result in lists]
    assert names == [plugin_names | {"cooking"}, plugin_names, {"cooking"}]
    assert lists[0]["count"] == len(plugin_names) + 1


def test_skill_view_returns_only_body_also_when_repeated_or_concurrent(start_session, shared_harness):
    names = [TDD, "writing-plans", "brainstorming", TDD]
    first, second, *concurrent = map(load_skill, names)

    loads = get_results(start_session(), first, second, combine_calls(*concurrent))

    for result, name in zip(loads, names, strict=True):
        directory = str(shared_harness.plugin / "skills" / name)
        assert result["content"] == SKILLS[name].body.replace("${HERMES_SKILL_DIR}", directory)


def test_skill_view_serves_support_file_and_rejects_invalid_paths(
    start_session, shared_harness, pytestconfig
):
    invalid_paths = [
        "missing.md",
        "references",
        "../brainstorming/SKILL.md",
        str(shared_harness.hermes_home / "config.yaml"),
    ]

    page, *errors = get_results(
        start_session(), *(load_skill("using-superpowers", file_path=p) for p in [TOOLS_PAGE, *invalid_paths])
    )

    assert page["content"] == (ROOT / "skills/using-superpowers" / TOOLS_PAGE).read_text()
    assert [(error["success"], "content" in error) for error in errors] == [(False, False)] * 4
    if not pytestconfig.getoption("hermes"):  # newer Hermes serves the files, with its own errors
        assert TOOLS_PAGE in errors[0]["available_files"]
        assert "resolves outside" in errors[2]["error"]


def test_bare_name_loads_plugin_skill_unless_user_has_one(
    start_session, shared_harness, hermes_skills, tmp_path
):
    view_bare_name = call_tool("skill_view", name=TDD)
    assert get_results(start_session(), view_bare_name)[0]["name"] == f"superpowers:{TDD}"

    create_skill(tmp_path / "software-development", TDD, "Hermes's bundled text.")
    sync = [
        shared_harness.hermes.with_name("python"),
        "-c",
        "from tools.skills_sync import sync_skills as s; s()",
    ]
    processes.check_output(
        sync, env={**shared_harness.env, "HERMES_BUNDLED_SKILLS": str(tmp_path)}, cwd=tmp_path, timeout=120
    )
    [bundled_skill] = hermes_skills.rglob("SKILL.md")
    prompts = start_session().run_turn("Build", view_bare_name, write_file())
    assert count_skill_copies(prompts[1], TDD) == 1
    assert not has_blocked_write(prompts[2])

    shared_harness.configure(mode="manual")
    assert "bundled text" in get_results(start_session(), view_bare_name)[0]["content"]

    shared_harness.configure()
    bundled_skill.write_text(bundled_skill.read_text() + "The user's own line.\n")
    prompts = start_session().run_turn("Build", view_bare_name, write_file())
    assert "own line" in prompts[1].results[0]
    assert has_blocked_write(prompts[2])

    create_skill(tmp_path / "external", "brainstorming", "The team's way.")
    shared_harness.configure({"skills": {"external_dirs": [str(tmp_path / "external")]}})
    assert (
        "team's way"
        in get_results(start_session(), call_tool("skill_view", name="brainstorming"))[0]["content"]
    )


def test_one_shot_skill_command_loads_skill_and_block_is_only_logged(harness, format_skill_command):
    command = format_skill_command("brainstorming")

    completed = harness.run("chat", "-Q", "-q", f"{command} a game", replies=[write_file()])

    first, second = harness.pop_prompts()
    assert count_skill_copies(first, "brainstorming") == 1
    assert has_blocked_write(second)
    assert completed.stdout.strip() == "Done."
    assert "blocked a write" not in completed.stderr
    assert "blocked a write to app.py" in harness.read_log()
