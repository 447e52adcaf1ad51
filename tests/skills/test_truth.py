"""Every skill, file, tool, parameter and command that a skill names exists."""

import re
import shlex

import pytest
import typer.main
import yaml

from hermes_superpowers import cli
from hermes_superpowers.agents.frontends import mcp_server
from hermes_superpowers.agents.settings import AgentsConfig
from hermes_superpowers.core import processes
from hermes_superpowers.evals.grading.checks import parse_check
from hermes_superpowers.evals.scenarios.model import Scenario
from hermes_superpowers.gateway.backends.scripted import Reply
from hermes_superpowers.guest.offline_home import write_offline_home
from support.model_server import ModelServer
from support.skill_library import NAMES, SKILLS, run_skill_script

PAGES = {
    path.relative_to(SKILLS).as_posix(): path.read_text("utf-8") for path in sorted(SKILLS.rglob("*.md"))
}
EXAMPLE_SKILL = "migrating-databases"
NOT_TOOLS = {"disabled_skills", "skill_dirs", "register", "test_command"}


def find_code_spans(text):
    """Return the inline code spans of a Markdown page."""
    return re.findall(r"`([^`\n]+)`", re.sub(r"(?ms)^```.*?^```", "", text))


def find_code_blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def find_named_files(skill, text):
    qualified_pattern = r'name="superpowers:([\w-]+)", file_path="([^"]+)"'
    relative_pattern = r"(?:\$\{HERMES_SKILL_DIR\}/|`(?=references/))([\w./-]+)"
    named = [
        *re.findall(qualified_pattern, text),
        *((skill, path) for path in re.findall(relative_pattern, text)),
    ]
    return {(SKILLS / owner / path).resolve() for owner, path in named}


def find_missing_skills_and_files(skill, text):
    skills = set(re.findall(r"superpowers:([a-z][\w-]*)", text)) - {*NAMES, EXAMPLE_SKILL}
    unqualified = set(find_code_spans(text)) & set(NAMES)
    return [
        *skills,
        *unqualified,
        *(path.name for path in find_named_files(skill, text) if not path.is_file()),
    ]


def find_invalid_tools(text, schemas):
    known = {*schemas, *NOT_TOOLS, *(name for fields in schemas.values() for name in fields)}
    for span in find_code_spans(text):
        if re.fullmatch(r"[a-z]+(_[a-z]+)+", span) and span not in known:
            yield span
        call = re.fullmatch(r"(\w+)\((.*)\)", span)
        if not call or call[1] in NOT_TOOLS:
            continue
        if call[1] not in schemas:
            yield call[1]
            continue
        for name, value in re.findall(r'(\w+)(?:="([^"]*)"|=\w+)?', call[2]):
            field = schemas[call[1]].get(name)
            if field is None or (value and value not in field.get("enum", [value])):
                yield f"{call[1]}.{name}"


def find_invalid_command_words(line):
    command = typer.main.get_command(cli.app)
    for word in shlex.split(line)[1:]:
        if hasattr(command, "commands"):
            if word not in command.commands:
                return [word]
            command = command.commands[word]
        elif word.startswith("--") and not any(word in option.opts for option in command.params):
            return [word]
    return []


@pytest.fixture(scope="module")
def schemas(hermes, tmp_path_factory):
    """The parameters of each tool that real Hermes offers a model, and of those that our MCP server adds."""
    home = tmp_path_factory.mktemp("home")
    with ModelServer(lambda _: Reply("Hello.")) as model:
        env = write_offline_home(home, model.url, {}) | {"PATH": "/usr/bin:/bin"}
        completed = processes.run_process(
            [hermes, "chat", "-Q", "-q", "Hello"], env=env, cwd=home, timeout=240
        )
    assert completed.returncode == 0, completed.stderr
    sent_tools = [tool["function"] for request in model.received for tool in request.body.get("tools", [])]
    mcp_schemas = {
        tool.name: tool.input_schema["properties"] for tool in mcp_server.build_tools(AgentsConfig())
    }
    return mcp_schemas | {tool["name"]: tool["parameters"]["properties"] for tool in sent_tools}


@pytest.mark.parametrize("page", PAGES)
def test_skills_and_files_exist(page):
    assert find_missing_skills_and_files(page.partition("/")[0], PAGES[page]) == []


def test_missing_skill_or_file_is_detected():
    text = """`superpowers:nope`, `writing-plans`, `references/a.md`, "${HERMES_SKILL_DIR}/scripts/b.py",
    `skill_view(name="superpowers:writing-plans", file_path="references/mockups.md")`"""
    invalid_names = {"nope", "writing-plans", "a.md", "b.py", "mockups.md"}
    assert set(find_missing_skills_and_files("brainstorming", text)) == invalid_names


def test_every_support_file_is_named_by_its_skill():
    for name in NAMES:
        support = {path for path in (SKILLS / name).glob("*/*") if path.is_file()}
        assert support <= find_named_files(name, PAGES[f"{name}/SKILL.md"])


def test_tools_and_parameters_match_the_request_schemas(schemas):
    invalid_names = {page: list(find_invalid_tools(text, schemas)) for page, text in PAGES.items()}
    assert {page: names for page, names in invalid_names.items() if names} == {}


def test_invalid_tool_parameter_or_value_is_detected(schemas):
    text = '`edit_file`, `ask(question)`, `delegate_task(goal, model)`, `acp_send(prompt, access="all")`'
    assert list(find_invalid_tools(text, schemas)) == [
        "edit_file",
        "ask",
        "delegate_task.model",
        "acp_send.access",
    ]


def test_superpowers_commands_and_their_options_exist():
    text = "\n".join(PAGES.values())
    lines = [*find_code_spans(text), *"".join(find_code_blocks(text, "sh")).splitlines()]
    commands = [line for line in lines if line.startswith("superpowers ")]
    assert commands
    assert [word for line in commands for word in find_invalid_command_words(line)] == []
    assert find_invalid_command_words("superpowers eval nope") == ["nope"]
    assert find_invalid_command_words("superpowers eval run --nope") == ["--nope"]


def test_script_options_exist(tmp_path):
    invocations = re.findall(r'/scripts/(\w+)\.py"([^`\n]*)', "\n".join(PAGES.values()))
    assert {name for name, _ in invocations} == {path.stem for path in SKILLS.glob("*/scripts/*.py")}
    for name, arguments in invocations:
        # Outside a project each stops early, but only a usage error exits with 2.
        words = shlex.split(arguments.replace("pytest", "true"))
        assert run_skill_script(name, *words, cwd=tmp_path).returncode == 1


def test_the_lab_accepts_the_example_scenarios():
    *scenarios, checks = map(
        yaml.safe_load, find_code_blocks(PAGES["writing-skills/references/scenarios.md"], "yaml")
    )
    assert [len(Scenario.model_validate(scenario).checks) for scenario in scenarios] == [2, 2]
    assert len([parse_check(check) for check in checks]) == 5
