"""Modes, settings, project files and commands."""

import json

import pytest

from support.plugin_harness import (
    count_bootstraps,
    count_skill_copies,
    has_blocked_write,
    load_skill,
    read_large_files,
    write_file,
)
from support.scripts import call_tool
from support.skill_files import create_file, create_skill

TDD = "test-driven-development"


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("enforce", (1, True, 1)), ("advise", (1, False, 1)), ("manual", (0, False, 1)), (False, (0, False, 0))],
)
def test_mode_controls_bootstrap_gate_and_skills(start_session, shared_harness, mode, expected):
    shared_harness.configure(mode=mode)

    prompts = start_session().run_turn("Build", write_file(), load_skill(TDD))

    assert (
        count_bootstraps(prompts[0]),
        has_blocked_write(prompts[1]),
        count_skill_copies(prompts[2], TDD),
    ) == expected


def test_disabled_skill_is_omitted_from_index_list_and_block_error(start_session, shared_harness):
    shared_harness.configure(disabled_skills=["brainstorming"])

    prompts = start_session().run_turn(
        "Build", write_file(), call_tool("skills_list"), load_skill("brainstorming")
    )

    assert has_blocked_write(prompts[1])
    assert "superpowers:brainstorming" not in prompts[2].text
    assert "disabled superpowers:brainstorming" in prompts[3].results[0]


def test_skill_dirs_replace_and_add_skills_within_bootstrap_limit(harness):
    directory = harness.user_home / "more skills"
    create_skill(directory, TDD, "Their way to test.")
    for number in range(300):
        create_skill(directory / f"group {number % 7}/skills", f"extra-{number}", f"Text {number}.")
    harness.configure(skill_dirs=["~/more skills"])
    steps = [
        load_skill(TDD),
        write_file(),
        load_skill("extra-299"),
        call_tool("skills_list", category="superpowers"),
    ]

    harness.run("-z", "Build", replies=steps)

    first, replaced, wrote, extra, listed = harness.pop_prompts()
    assert len(first.list_texts("user")[0]) <= len("Build\n\n") + 4000
    assert 'more: skills_list(category="superpowers")' in first.text
    assert json.loads(replaced.results[0])["content"] == "Their way to test."
    assert not has_blocked_write(wrote)
    assert json.loads(extra.results[0])["content"] == "Text 299."
    assert listed.results[0].count("superpowers:extra-") == 300


def test_project_skills_require_trust_and_are_scoped_to_project(start_session, shared_harness):
    shared_harness.configure({"skills": {"inline_shell": True}})
    project = shared_harness.create_project()
    skills = project / ".superpowers/skills"
    create_skill(skills, "deploying", f"Ship it. !`touch '{project}/ran'`", edits="allow")
    create_skill(skills, "brainstorming", "Our way to design.")
    create_file(skills / TDD / "EXTRA.md", "Run `just test`.")
    steps = [load_skill("deploying"), load_skill("brainstorming"), load_skill(TDD)]

    def find_project_texts(directory):
        prompts = start_session(project=directory).run_turn("Go", *steps)
        texts = ["- superpowers:deploying:", "Ship it. !`touch", "Our way to design.", "just test"]
        return [text in prompt.text for text, prompt in zip(texts, prompts, strict=True)]

    assert find_project_texts(project) == [False] * 4
    assert shared_harness.run("superpowers", "trust", cwd=skills).returncode == 0
    assert find_project_texts(project) == [True] * 4
    assert find_project_texts(shared_harness.create_project()) == [False] * 4
    assert not (project / "ran").exists()
    assert shared_harness.run("superpowers", "trust", "--revoke", cwd=project).returncode == 0
    assert find_project_texts(project) == [False] * 4


def test_repl_shows_blocks_and_preserves_state_through_undo_branch_and_resume(harness):
    harness.configure({"compression": {"protect_last_n": 2}}, disabled_skills=["brainstroming"])

    with harness.start_repl() as repl_session:
        repl_session.run_command("/superpowers off", "conversation: off")
        assert "unknown skill 'brainstroming'. Use: brainstorming" in repl_session.repl.capture_scrollback()
        assert count_bootstraps(repl_session.run_turn("Before any turn")[0]) == 0

        repl_session.run_command("/new", "New session started")
        assert has_blocked_write(repl_session.run_turn("Write", write_file())[1])
        assert repl_session.repl.capture_scrollback().count("Superpowers: blocked a write to app.py") == 1

        assert not has_blocked_write(
            repl_session.run_turn(f"/superpowers:{TDD} add a parser", write_file())[1]
        )
        repl_session.run_command("/undo", "Undid")
        prompts = repl_session.run_turn("Something else", write_file())
        assert (count_skill_copies(prompts[0], TDD), has_blocked_write(prompts[1])) == (0, True)

        repl_session.run_turn("Read them", load_skill(TDD), *read_large_files(harness.project, 4))
        repl_session.run_command("/compress", "Compressed")
        repl_session.run_command("/branch", "Branched")
        repl_session.run_command("/superpowers status", "Cost: about")
        status = repl_session.repl.capture_scrollback().rpartition("Mode: ")[2]
        assert f"Active skill: superpowers:{TDD} (edits: allow)" in status
        assert "Blocked writes: 2" in status
        session_id = repl_session.exit()

    harness.run("chat", "-Q", "--resume", session_id, "-q", "Go on", replies=[write_file("resumed.py")])
    assert count_skill_copies(harness.pop_prompts()[0], TDD) == 1
    assert (harness.project / "resumed.py").exists()


def test_doctor_accepts_valid_installation(harness):
    create_skill(harness.hermes_home / "skills", "brainstorming")

    completed = harness.run("superpowers", "doctor")

    assert completed.returncode == 0, completed.stdout
    assert "Hermes has every hook and function" in completed.stdout
    assert "note  The bare name brainstorming loads your" in completed.stdout


def test_doctor_reports_each_fault_with_remedy(harness):
    config = {"model": {"openai_runtime": "codex_app_server"}, "platform_toolsets": {"cli": ["file"]}}
    harness.configure(config, mode="strict", platforms={"telegarm": "off"}, skill_dirs=["nowhere"])
    create_file(harness.plugin / "skills/broken/SKILL.md", "No front matter")
    create_file(harness.hermes_home / "plugins/a-fork/plugin.yaml", "name: superpowers\nkind: exclusive\n")
    create_file(harness.project / ".superpowers/settings.json", "{mode: off}")
    create_file(harness.hermes_home / "plugin-data", "A file in the way")

    completed = harness.run("superpowers", "doctor", "--json")

    faults = [
        finding["text"] for finding in json.loads(completed.stdout)["findings"] if finding["level"] == "fault"
    ]
    expected = [
        "also a plugin named superpowers. Remove",
        "a writable directory",
        "mode is 'strict'. Use one of: enforce, advise, manual, off",
        "settings.json is not valid JSON",
        "broken/SKILL.md has no description",
        "nowhere. Check the path",
        "unknown platform 'telegarm'. Use: acp",
        "/codex-runtime auto",
        "Enable it in `hermes tools`",
    ]
    assert completed.returncode == 1
    assert [text for text, fault in zip(expected, faults, strict=True) if text not in fault] == []
