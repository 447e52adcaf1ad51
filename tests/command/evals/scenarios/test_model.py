import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.scenarios import catalog
from support.authoring import write_skill
from support.lab import write_scenario

VALID_START = "title: T\nuser: [Go]\nchecks:\n  - git-clean\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            VALID_START + "  - skill-laoded: a\n",
            r":5: checks.1: unknown check 'skill-laoded'; did you mean 'skill-loaded'",
        ),
        (
            VALID_START + "  - tool-called: Terminal\n",
            r":5: .*unknown tool 'Terminal'; did you mean 'terminal'",
        ),
        (VALID_START + "  - not: {tool-order: [patch, wirte_file]}\n", r":5: .*did you mean 'write_file'"),
        (VALID_START + "  - file-contains: {path: a, patern: b}\n", r":5: .*unknown key 'patern'"),
        (VALID_START + "  - reply-matches: (\n", r":5: .*not a regular expression"),
        (VALID_START + "  - skill-loaded:\n", r":5: .*skill: Field required"),
        (VALID_START + "  - subagents\n", r":5: .*give a number"),
        (VALID_START + "Files: {}\n", r":5: Files: unknown key 'Files'; did you mean 'files'"),
        (VALID_START + "files:\n  ../a: b\n", r":6: .*not inside the workspace"),
        (VALID_START + "fixture: nowhere\n", r":5: fixture: unknown fixture"),
        (VALID_START + "skills: {a: ./nowhere}\n", r":5: skills: .*nowhere does not exist"),
        (VALID_START + "commit: main\n", r":5: commit: it needs `fixture`"),
        (VALID_START + "fixture: .\ncommit: main\n", r":6: commit: git failed"),
        ("title: T\nuser:\n  - Fix this: it breaks\nchecks: [git-clean]\n", r":3: user.0: .*quotes"),
    ],
)
def test_error_names_file_and_line(tmp_path, text, message):
    (tmp_path / "scenario.yaml").write_text(text)
    with pytest.raises(UserError, match=f"scenario.yaml{message}"):
        catalog.load_scenarios([str(tmp_path)])


@pytest.mark.parametrize(
    "skills", ["../tools", ["../tools/notes"], {"changelogs": "../tools/notes/SKILL.md"}, {"any": "../tools"}]
)
def test_path_under_skills_is_read_with_support_files(tmp_path, skills):
    write_skill(tmp_path / "tools/notes")
    write_skill(tmp_path / "tools/more/deploys", name="deploys")
    skill_set = catalog.load_scenario(write_scenario(tmp_path, skills=skills)).read_skills()
    assert skill_set.bodies["changelogs"] == "Start each entry with a verb."
    assert "changelogs/references/style.md" in skill_set.files


@pytest.mark.parametrize("text", ["Always greet the user first.", "---\nname: a\n---\n" + "Long. " * 2000])
def test_text_under_skills_stays_text(tmp_path, text):
    assert catalog.load_scenario(write_scenario(tmp_path, skills={"a": text})).read_skills().texts == {
        "a": text
    }


def test_digest_covers_skill_content_but_not_its_location(tmp_path):
    def compute_digest(parent, body):
        write_skill(parent / "skill", body=body)
        return catalog.load_scenario(write_scenario(parent, skills=["../skill"])).compute_digest()

    digests = [
        compute_digest(tmp_path / name, body) for name, body in zip("abc", ["One", "One", "Two"], strict=True)
    ]
    assert digests[0] == digests[1] != digests[2]
