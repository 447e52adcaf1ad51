"""Parsing of SKILL.md files in the forms that editors save."""

import pytest

import support.plugin  # noqa: F401
from support.skill_files import create_file, create_skill

# isort: split
from superpowers_plugin.files import ConfigurationError
from superpowers_plugin.library import frontmatter
from superpowers_plugin.library import skill as skills

VALID_SKILL = """---
name: cafe
description: Use für 咖啡: now
metadata:
  superpowers-edits: allow
---

Line one.

---

Línea dos.
"""


def read_skills(tmp_path, content, name="SKILL.md"):
    create_file(tmp_path / "my skills/café directory" / name, content)
    problems = []
    return skills.read_skill_directory(tmp_path, problems), problems


@pytest.mark.parametrize(
    "content",
    [
        VALID_SKILL,
        "\ufeff" + VALID_SKILL,
        VALID_SKILL.replace("\n", "\r\n"),
        "\n" + VALID_SKILL.replace("---\nname", "--- \n# A comment\nName"),
        VALID_SKILL.replace("allow", '"Allow"  # quoted')
        .replace("  super", "\tSuper")
        .replace("cafe", "Cafe"),
        VALID_SKILL.replace("\n  superpowers-edits: allow", ' {a: "b, c", superpowers-edits: allow}'),
        VALID_SKILL.replace("Use für 咖啡: now", ">-\n  Use für\n  咖啡: now"),
        VALID_SKILL.replace("Use für 咖啡: now", '\n  "Use f\\xfcr \\u5496啡:\n  now"'),
        VALID_SKILL.replace(
            "metadata:", "license:\ntools:\n- a\n- name: b\nmetadata:\n  other:\n    name: c"
        ),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("name", ["SKILL.md", "skill.md"])
def test_equivalent_files_give_same_skill(tmp_path, content, name):
    skills_by_name, problems = read_skills(tmp_path, content, name)

    skill = skills_by_name["cafe"]
    assert (skill.description, skill.edit_policy, problems) == ("Use für 咖啡: now", "allow", [])
    assert skill.body == "Line one.\n\n---\n\nLínea dos."


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no description"),
        ("---\nname: a\ndescription:\n---\nText", "has no description"),
        ("---\nname: a\ndescription: b\nText", "has no description"),
        ("---\nname: a\ndescription: b\n---\n", "has no text"),
        (VALID_SKILL.replace("cafe", "咖啡"), "has no valid name"),
        (VALID_SKILL.replace("allow", "yes"), "superpowers-edits is 'yes'. Use allow or hold."),
        (VALID_SKILL.replace("metadata:\n  ", ""), "Move it under `metadata:`"),
        (VALID_SKILL.replace("edits: allow", "max-lines: many"), "'many'. Use a positive integer."),
        (VALID_SKILL.replace("edits: allow", "max-lines: 0"), "'0'. Use a positive integer."),
        (VALID_SKILL.encode("utf-16"), "is not UTF-8 text"),
        (VALID_SKILL + "x" * 300_000, "larger than 256 KB"),
    ],
    ids=range(11),
)
def test_invalid_file_is_skipped_and_reported(tmp_path, content, message):
    create_skill(tmp_path, "valid")

    skills_by_name, [problem] = read_skills(tmp_path, content)

    assert list(skills_by_name) == ["valid"]
    assert message in problem
    assert "café directory" in problem


def test_aliases_and_nesting_are_not_expanded():
    bomb = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(50))
    text = f"---\na0: &a0 x\n{bomb}deep: {'[' * 100_000}\ndescription: *a50\n---\nText"

    assert frontmatter.split_frontmatter(text)[0]["description"] == "*a50"


def test_name_defaults_to_directory_and_duplicate_is_reported(tmp_path):
    create_file(tmp_path / "a/My Skill/SKILL.md", "---\ndescription: One\n---\nFirst")
    create_skill(tmp_path / "b", "my-skill", "First")
    create_skill(tmp_path / "c", "my-skill", "Second")
    create_skill(tmp_path / "a/My Skill/examples", "part-of-another")

    skills_by_name = skills.read_skill_directory(tmp_path, problems := [])

    assert {name: skill.body for name, skill in skills_by_name.items()} == {"my-skill": "First"}
    assert ["has the same name as" in problem for problem in problems] == [True]


def test_symlink_loop_and_large_tree_terminate(tmp_path, monkeypatch):
    create_skill(tmp_path, "a")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert list(skills.read_skill_directory(tmp_path, problems := [])) == ["a"]
    assert problems == []

    monkeypatch.setattr(skills, "MAX_DIRECTORIES", 3)
    with pytest.raises(ConfigurationError, match="more than 3 directories"):
        list(skills.iterate_skill_files(tmp_path))


@pytest.mark.parametrize(
    ("value", "is_supported"),
    [
        ("[macos]", False),
        ("windows", False),
        ("\n  - macos\n  - 'windows'  # not linux", False),
        ('["macOS", "Linux"]', True),
        ("\n- linux", True),
        ("[]", True),
        ("", True),
    ],
)
def test_skill_for_another_operating_system_is_omitted(tmp_path, monkeypatch, value, is_supported):
    monkeypatch.setattr("sys.platform", "linux")

    skills_by_name, problems = read_skills(
        tmp_path, VALID_SKILL.replace("metadata:", f"platforms: {value}\nmetadata:")
    )

    assert ("cafe" in skills_by_name, problems) == (is_supported, [])
