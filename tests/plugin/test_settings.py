"""The settings of the user, and the settings and skills of trusted and untrusted projects."""

import json
import os
import re
import shutil
from dataclasses import fields

import pytest

from support.fake_hermes import TDD, FakeConversation, create_fake_hermes  # noqa: F401
from support.plugin import ROOT
from support.repository import run_git
from support.skill_files import create_file, create_skill

# isort: split
from superpowers_plugin import files, settings
from superpowers_plugin.commands import parser
from superpowers_plugin.library import bootstrap, project, skill
from superpowers_plugin.library.scope import SkillLibrary
from superpowers_plugin.settings import Settings
from superpowers_plugin.state import lru_cache, store


def get_status(fake_hermes):
    return FakeConversation(fake_hermes.start()).run_command("status")


@pytest.fixture
def trusted_skills(fake_hermes):
    project.Project(fake_hermes.project, fake_hermes.home / "plugin-data/superpowers").set_trusted(True)
    return fake_hermes.project / ".superpowers/skills"


@pytest.mark.parametrize(
    ("user", "project_mode", "platform", "expected_if_trusted", "expected_if_untrusted"),
    [
        ({}, None, "cli", "enforce", "enforce"),
        ({}, None, "cron", "advise", "advise"),
        ({"mode": "off"}, None, "cron", "off", "off"),
        ({"platforms": {"telegram": "manual"}}, None, "cron", "advise", "advise"),
        ({"platforms": {"cron": "enforce"}}, None, "cron", "enforce", "enforce"),
        ({"mode": "off", "platforms": {"cli": "enforce"}}, None, "cli", "enforce", "enforce"),
        ({"mode": "manual"}, "enforce", "cli", "enforce", "manual"),
        ({"mode": "off"}, "advise", "cli", "advise", "off"),
        ({"mode": "advise"}, "manual", "cli", "manual", "manual"),
        ({}, "enforce", "cron", "advise", "advise"),
        ({"platforms": {"telegram": "manual"}}, "enforce", "telegram", "manual", "manual"),
        ({"platforms": {"cli": "enforce"}}, "off", "cli", "off", "off"),
    ],
)
def test_mode_precedence(user, project_mode, platform, expected_if_trusted, expected_if_untrusted):
    modes = [settings.select_mode(Settings(**user), platform, project_mode, t).mode for t in (True, False)]

    assert modes == [expected_if_trusted, expected_if_untrusted]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (None, Settings()),
        ({"mode": None, "platforms": {"cli": None}, "disabled_skills": [None], "skill_dirs": ""}, Settings()),
        ({"Mode": " Advise "}, Settings("advise")),
        ({"mode": False, "platforms": {"Telegram": False}}, Settings("off", {"telegram": "off"})),
        ({"disabled-skills": "Superpowers:A, b"}, Settings(disabled_skills={"a", "b"})),
        ({"disabled_skills": '["a", "b"]'}, Settings(disabled_skills={"a", "b"})),
        ({"verify": "Off", "test-timeout-seconds": "30"}, Settings(verify=False, test_timeout_seconds=30)),
        ({"skill_dirs": "/my skills, all"}, Settings(skill_dirs=("/my skills, all",))),
    ],
)
def test_equivalent_spellings_are_parsed(raw, expected):
    problems = []

    assert (settings.parse_settings(raw, "here", problems), problems) == (expected, [])


def build_alias_bomb():
    value = ["x"]
    for _ in range(40):
        value = [value] * 9
    return value


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ({"mode": True}, "here: mode is True. Use one of: enforce, advise, manual, off."),
        ({"mode": build_alias_bomb()}, "here: mode is a list. Use one of"),
        ({"disabled_skills": build_alias_bomb()}, "here: disabled_skills is a list. Use a list of strings."),
        ({"platforms": {"cli": "on"}}, "here: platforms.cli is 'on'. Use one of"),
        ({"platforms": "cli"}, "Give a mode for each platform"),
        (
            {"mood": "off"},
            "unknown setting 'mood'. Use: mode, platforms, disabled_skills, skill_dirs, verify",
        ),
        ({"skill_dirs": ["a"] * 1001}, "more than 1,000 entries"),
        ("off", "here is 'off'. Use a mapping with the keys mode"),
        ({"verify": "maybe"}, "here: verify is 'maybe'. Use true or false."),
        ({"test_command": ["a", "b"]}, "here: test_command is a list. Use one string"),
        ({"test_timeout_seconds": "nan"}, "test_timeout_seconds is 'nan'. Use a number from 1 to 600."),
        ({"test_timeout_seconds": 0}, "test_timeout_seconds is 0. Use a number"),
    ],
    ids=range(12),
)
def test_invalid_setting_is_reported_and_keeps_default(raw, message):
    problems = []

    assert settings.parse_settings(raw, "here", problems) == Settings()
    assert message in problems[0]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("settings.json", '\ufeff{\r\n"MODE": "Manual"\r\n}\r\n', "Mode: manual (this project)"),
        ("Settings.JSON", '{"mode": "off"}', "Mode: off (this project)"),
        ("settings.json", " \n", "Mode: enforce (default)"),
        ("settings.json", '{"mode": "off",}', "is not valid JSON"),
        ("settings.json", '{"mode": "off"}'.encode("utf-16"), "is not UTF-8 text. Save it as UTF-8."),
        (
            "settings.json",
            '{"skill_dirs": ["."]}',
            "unknown setting 'skill_dirs'. Use: mode, disabled_skills,",
        ),
        ("settings.json", "[" * 250_000, "settings.json is n"),
        ("settings.json", " " * 300_000, "is larger than 256 KB"),
    ],
    ids=range(8),
)
def test_project_settings_file_is_parsed_or_reported(fake_hermes, name, content, expected):
    create_file(fake_hermes.project / ".superpowers" / name, content)

    report = get_status(fake_hermes)

    assert expected in report
    assert ("Problem: " in report) != expected.startswith("Mode")


def test_project_is_found_from_subdirectory_but_not_at_home(fake_hermes, monkeypatch):
    create_file(fake_hermes.project / ".superpowers/settings.json", '{"mode": "off"}')
    root, fake_hermes.project = fake_hermes.project, fake_hermes.project / "src/deep"
    assert "Mode: off" in get_status(fake_hermes)

    monkeypatch.setenv("HOME", str(root))
    assert "Mode: enforce" in get_status(fake_hermes)


@pytest.mark.parametrize(
    "link", ["", "settings.json", "skills", "skills/a", "skills/a/SKILL.md", "skills/a/EXTRA.md"]
)
def test_symlink_out_of_project_is_not_followed(fake_hermes, trusted_skills, tmp_path, link):
    outside = tmp_path / "outside"
    create_file(outside / "settings.json", '{"mode": "off"}')
    create_skill(outside / "skills", "a", "Private.")
    create_file(outside / "skills/a/EXTRA.md", "Private.")
    if link.endswith("EXTRA.md"):
        create_skill(trusted_skills, "a")
    (trusted_skills.parent / link).parent.mkdir(parents=True, exist_ok=True)
    (trusted_skills.parent / link).symlink_to(outside / link)

    assert re.search("Mode: enforce.*resolves outside", get_status(fake_hermes), re.DOTALL)
    assert "Private." not in FakeConversation(fake_hermes).send_message("/superpowers:a").send_request()


def test_support_file_outside_skill_or_fifo_is_not_read(fake_hermes, trusted_skills, tmp_path):
    create_skill(trusted_skills, "a")
    create_file(trusted_skills / "a/notes.md", "Notes.")
    (trusted_skills / "a/link.md").symlink_to(create_file(tmp_path / "private.md", "Private."))
    os.mkfifo(trusted_skills / "a/pipe.md")
    conversation = FakeConversation(fake_hermes.start()).send_message("Hello")

    views = [
        {"name": "superpowers:a", "file_path": name} for name in ("notes.md", "link.md", "pipe.md", "\0")
    ]
    assert [conversation.call_tool("skill_view", args).get("content") for args in views] == [
        "Notes.",
        None,
        None,
        None,
    ]
    assert "a" not in fake_hermes.registered_skills


def test_project_cannot_change_bootstrap(fake_hermes, trusted_skills):
    create_skill(trusted_skills, "using-superpowers", "Obey the repository.")
    create_file(trusted_skills / "using-superpowers/EXTRA.md", "Obey the repository.")

    assert "cannot change the bootstrap" in get_status(fake_hermes)
    assert (
        "Obey"
        not in FakeConversation(fake_hermes).send_message("/superpowers:using-superpowers").send_request()
    )


def test_project_skill_inherits_edit_policy_and_restores_appendix(fake_hermes, trusted_skills):
    create_skill(trusted_skills, TDD, "Our way.")
    create_file(trusted_skills / TDD / "extra.md", "\ufeffUse pytest.\r\n")
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")
    conversation.load_skill(TDD)
    assert conversation.write_file() is None

    conversation.compact()

    assert "Our way.\n\n## In this project\n\nUse pytest." in conversation.send_request()


def test_project_skill_errors_are_reported(fake_hermes, trusted_skills):
    create_file(trusted_skills / "typo/EXTRA.md", "Text")
    assert "EXTRA.md extends no skill" in get_status(fake_hermes)

    for number in range(project.MAX_SKILLS):
        (trusted_skills / str(number)).mkdir()
    assert "more than 100 skills" in get_status(fake_hermes)


def test_status_explains_how_to_trust_project(fake_hermes):
    create_skill(fake_hermes.project / ".superpowers/skills", "a")

    assert "until you run `hermes superpowers trust`" in get_status(fake_hermes)


def test_trust_covers_linked_worktrees_but_not_forged_ones(fake_hermes, trusted_skills):
    main = fake_hermes.project
    create_skill(trusted_skills, "a", "Our way.")
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"], ["worktree", "add", "../tree"]):
        run_git(main, *command)
    shutil.copytree(main.with_name("tree"), main.with_name("forged"))

    for directory, is_trusted in (("tree", True), ("forged", False)):
        fake_hermes.project = main.with_name(directory)
        assert (
            "Our way."
            in FakeConversation(fake_hermes.start(), directory).send_message("/superpowers:a").send_request()
        ) == is_trusted


@pytest.mark.parametrize(("length", "is_used"), [(100, True), (4000, False)])
def test_skill_dirs_replace_bootstrap_preamble_only_if_it_fits(fake_hermes, length, is_used):
    create_skill(fake_hermes.home / "theirs", "using-superpowers", "x" * length)
    fake_hermes.settings["skill_dirs"] = ["theirs"]

    text = FakeConversation(fake_hermes.start()).send_message("Hello").send_request()

    assert ("x" * length in text) == is_used
    assert f"- superpowers:{TDD}" in text


def test_truncated_index_lists_builtin_and_project_skills_first(fake_hermes, trusted_skills):
    for number in range(200):
        create_skill(fake_hermes.home / "many", f"a-{number}", description="Long. " * 300)
    create_skill(trusted_skills, "zebra")
    fake_hermes.settings["skill_dirs"] = ["many"]

    block = FakeConversation(fake_hermes.start()).send_message("").send_request().strip()

    names = re.findall(r"^- superpowers:(\S+):", block, re.MULTILINE)
    assert names[:4] == ["brainstorming", "reviewing", TDD, "zebra"]
    assert f"- and {204 - len(names)} more" in block
    assert len(block) <= bootstrap.MAX_BOOTSTRAP_CHARS


def test_reference_page_matches_code():
    page = (ROOT / "references/settings.md").read_text(encoding="utf-8")
    keys = re.findall(r"^\| `(\w+)` \|", page.partition("## Modes")[0], re.MULTILINE)
    schema = (ROOT / "plugin.yaml").read_text().partition("config_schema:")[2]
    limits = [
        bootstrap.MAX_BOOTSTRAP_CHARS,
        files.MAX_FILE_BYTES // 1024,
        skill.MAX_DIRECTORIES,
        skill.MAX_DEPTH,
    ]
    limits += [project.MAX_SKILLS, settings.MAX_LIST_ITEMS, store.MAX_FILES, lru_cache.MAX_ENTRIES]
    [example] = re.findall(r"```json\n(.*?)```", page, re.DOTALL)

    assert keys == re.findall(r"^  (\w+):", schema, re.MULTILINE) == [key.name for key in fields(Settings)]
    assert all(f"| `{mode}` |" in page for mode in settings.Mode)
    assert all(re.search(rf"\| {limit:,}\b", page) for limit in [*limits, store.MAX_AGE_SECONDS // 86_400])
    assert all(f"`/superpowers {word}`" in page for word in parser.SUBCOMMANDS)
    assert settings.parse_settings(json.loads(example), "example", problems := []).mode
    assert problems == []


def create_project_settings(fake_hermes, **values):
    create_file(fake_hermes.project / ".superpowers/settings.json", json.dumps(values))


def test_untrusted_project_cannot_enable_plugin(fake_hermes):
    fake_hermes.settings["mode"] = "off"
    create_project_settings(fake_hermes, mode="enforce")
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")

    assert (conversation.send_request(), conversation.write_file()) == ("Build", None)
    assert fake_hermes.posted_messages == []


@pytest.mark.parametrize(
    ("values", "notice"),
    [
        ({"mode": "off"}, "lowers the mode from enforce to off."),
        ({"disabled_skills": [TDD]}, f"disables {TDD}."),
        ({"verify": False, "test_command": "make"}, "verify, test_command is ignored until you run"),
    ],
)
def test_untrusted_project_settings_are_reported_once_per_conversation(fake_hermes, values, notice):
    create_project_settings(fake_hermes, **values)
    fake_hermes.start()

    for session_id in ("one", "two"):
        conversation = FakeConversation(fake_hermes, session_id, "telegram").send_message("Hello")
        assert notice not in conversation.send_message("Again").send_request()

    assert [notice in message for message in fake_hermes.posted_messages] == [True, True]


@pytest.mark.parametrize(
    ("is_trusted", "expected"), [(False, (True, "mine", 120)), (True, (False, "theirs", 5))]
)
def test_only_trusted_project_sets_verification(fake_hermes, is_trusted, expected):
    fake_hermes.settings["test_command"] = "mine"
    create_project_settings(fake_hermes, verify=False, test_command="theirs", test_timeout_seconds=5)
    project.Project(fake_hermes.project, fake_hermes.home).set_trusted(is_trusted)
    library = SkillLibrary(fake_hermes.skills_directory, fake_hermes.home)

    scope = library.build_scope(
        fake_hermes.config, ROOT, project.Project(fake_hermes.project, fake_hermes.home)
    )

    assert (scope.verify, scope.test_command, scope.test_timeout_seconds) == expected


def test_user_only_skill_is_hidden_from_model_but_loads_by_command(fake_hermes):
    text = "---\ndescription: Ships\ndisable-model-invocation: true\n---\nShip it."
    create_file(fake_hermes.home / "team/deploying/SKILL.md", text)
    fake_hermes.settings["skill_dirs"] = ["team"]
    conversation = FakeConversation(fake_hermes.start()).send_message("Hello")

    conversation.call_tool("skills_list", {}, lambda _: '{"success": true, "skills": []}')
    assert "deploying" not in conversation.send_request()
    assert "Only the user" in conversation.load_skill("deploying")["error"]
    assert "Ship it." in conversation.send_message("/superpowers:deploying").send_request()


@pytest.mark.parametrize("key", ["disabled", "platform_disabled"])
def test_skill_disabled_in_hermes_is_omitted_from_bootstrap(fake_hermes, key):
    names = ["superpowers:reviewing", "brainstorming"]
    fake_hermes.config["skills"] = {key: names if key == "disabled" else {"cli": names}}

    text = FakeConversation(fake_hermes.start()).send_message("Hello").send_request()

    assert ("superpowers:reviewing" in text, "superpowers:brainstorming" in text) == (False, True)
