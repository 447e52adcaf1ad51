import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.runs.arms import parse_arms, read_arm_files, read_plugin
from hermes_superpowers.evals.scenarios.skill_files import read_installable_files
from support.authoring import write_files, write_skill

SCENARIO = "title: T\nuser: [Go]\nchecks: [git-clean]\n"


def test_plugin_arm_has_settings_and_omits_keys_checks_and_results(tmp_path):
    kept = {
        "plugin.yaml": "name: mine",
        "results/parser.py": "",
        "skills/evals/scenarios/outage.yaml": "user: Ann",
        "skills/tidy/SKILL.md": "---\nname: tidy\n---\nTidy up.",
    }
    omitted = {
        ".env": "K=1",
        "evals/a/scenario.yaml": "checks",
        "evals/a/hidden.py": "",
        "cases/b.yaml": SCENARIO,
        "out/run.json": '{"arms": [], "digests": {}}',
        "out/trials/a/evidence.json": "{}",
    }
    write_files(tmp_path, kept | omitted)
    (tmp_path / "link").symlink_to(tmp_path / ".env")
    [arm] = parse_arms([f"a={tmp_path}"], ["a:mode=off", "a:platforms.cli=manual", "a:disabled_skills=[x]"])
    assert arm.settings == {"mode": "off", "platforms": {"cli": "manual"}, "disabled_skills": ["x"]}
    assert sorted(read_plugin(arm).files) == sorted(kept)
    assert read_plugin(arm).skill_bodies == {"mine:tidy": "Tidy up."}


def test_plugin_digest_of_first_release_is_still_accepted(tmp_path):
    write_files(
        tmp_path, {"plugin.yaml": "name: p\n", "skills/a/SKILL.md": "A\n", "docs/results/r.txt": "x\n"}
    )
    [arm], stored_digest = parse_arms([f"p={tmp_path}"]), "3f30153c8c42ea0a"
    assert read_arm_files(arm).digest != stored_digest == read_arm_files(arm, stored_digest).digest


@pytest.mark.parametrize(
    ("options", "expected_names"),
    [
        ({"specs": [], "skills": ["a/tidy/SKILL.md"]}, ["none", "tidy"]),
        ({"specs": [], "skills": ["v1/tidy", "v2/tidy"]}, ["none", "v1-tidy", "v2-tidy"]),
        ({"specs": [], "skills": ["short=v1/tidy", "x/none"]}, ["none", "short", "x-none"]),
        ({"specs": ["ours"], "skills": ["tidy"]}, ["ours", "ours+tidy"]),
        ({"specs": [], "models": ["a/b:free", "c"]}, ["ours@a-b-free", "ours@c"]),
    ],
)
def test_arms_get_distinct_names(options, expected_names):
    assert [arm.name for arm in parse_arms(**options)] == expected_names


@pytest.mark.parametrize(
    "options",
    [
        {"models": ["a", "a"]},
        {"skills": ["tidy", "./tidy"]},
        {"settings": ["ours:mode=off", "ours:mode=advise"]},
        {"settings": ["ours:platforms.cli=off", "ours:platforms=null"]},
    ],
)
def test_duplicate_values_are_rejected(options):
    with pytest.raises(UserError, match="once"):
        parse_arms([], **options)


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf---\r\nname: tidy\r\ndescription: Use when: tidying\r\n---\r\nTidy up.\r\n",
        b"---\nname: 'tidy'  # short\n---\nTidy up.",
    ],
)
def test_skill_is_named_by_front_matter_and_keeps_support_files(tmp_path, content):
    files = {
        "SKILL.md": content,
        "evals/a.txt": "",
        "examples/SKILL.md": "",
        ".env": "K=1",
        "case/scenario.yaml": "",
    }
    [_, arm] = parse_arms([], skills=[str(write_files(tmp_path / "draft", files))])
    skills = read_arm_files(arm).skills
    assert skills.bodies == {"tidy": "Tidy up."}
    assert sorted(skills.files) == ["tidy/SKILL.md", "tidy/evals/a.txt", "tidy/examples/SKILL.md"]


def test_directory_must_contain_skills_with_distinct_names(tmp_path):
    [_, arm] = parse_arms([], skills=[str(tmp_path)])
    with pytest.raises(UserError, match=r"contains no SKILL\.md"):
        read_arm_files(arm)
    write_skill(tmp_path / "a")
    write_skill(tmp_path / "b")
    with pytest.raises(UserError, match="both named 'changelogs'"):
        read_arm_files(arm)


def test_environment_files_are_not_installed(tmp_path):
    (tmp_path / "scripts").mkdir()
    for name in (".env.local", ".env.production", ".envrc", "scripts/keys.env", ".env.example", "env.py"):
        (tmp_path / name).touch()
    assert sorted(read_installable_files(tmp_path)) == [".env.example", "env.py"]
