import json
import shutil
import tomllib

import pytest
import yaml

from hermes_superpowers.guest.offline_home import PINNED_VERSION
from support.plugin import ROOT
from support.plugin_harness import SKILLS, PluginHarness, copy_plugin, count_bootstraps, load_skill
from support.repository import run_git


@pytest.fixture
def empty_harness(hermes, home):
    with PluginHarness(hermes, home, installed=False) as harness:
        yield harness


def test_install_update_disable_and_remove_under_any_repository_name(empty_harness, tmp_path):
    fork = tmp_path / "my-fork"
    copy_plugin(fork)
    for name in ("plugin.yaml", "__init__.py", "pyproject.toml", ".gitignore"):
        shutil.copy(ROOT / name, fork)
    run_git(fork, "init", "-q")
    run_git(fork, "add", ".")
    run_git(fork, "commit", "-qm", "First")

    installed = empty_harness.run("plugins", "install", fork.as_uri(), "--enable")
    assert installed.returncode == 0
    assert "valid Hermes plugin" not in " ".join(installed.stdout.split())

    with (fork / "skills/brainstorming/SKILL.md").open("a") as skill:
        skill.write("\nA line from the update.\n")
    run_git(fork, "commit", "-qam", "Second")
    assert empty_harness.run("plugins", "update", "superpowers").returncode == 0
    empty_harness.run("-z", "Hello", replies=[load_skill("brainstorming")])
    last = empty_harness.pop_prompts()[-1]
    assert count_bootstraps(last) == 1
    assert "A line from the update." in last.results[0]

    assert empty_harness.run("plugins", "disable", "superpowers").returncode == 0
    empty_harness.run("-z", "Hello")
    assert count_bootstraps(empty_harness.pop_prompts()[0]) == 0

    assert empty_harness.run("plugins", "remove", "superpowers").returncode == 0
    assert not empty_harness.plugin.exists()


def test_flattened_layout_loads_and_skips_invalid_skill(empty_harness):
    shutil.copytree(ROOT / ".hermes-plugin", empty_harness.plugin)
    shutil.copytree(ROOT / "skills", empty_harness.plugin / "skills")
    (empty_harness.plugin / "skills/broken").mkdir()
    (empty_harness.plugin / "skills/broken/SKILL.md").write_bytes(b"\xff\xfe\x00")
    empty_harness.configure()

    empty_harness.run("-z", "Hello", replies=[load_skill("brainstorming")])

    last = empty_harness.pop_prompts()[-1]
    assert count_bootstraps(last) == 1
    assert SKILLS["brainstorming"].body[:200] in json.loads(last.results[0])["content"]
    assert "broken/SKILL.md is not UTF-8 text. Save it as UTF-8." in empty_harness.read_log()


def test_missing_skills_error_names_remedy(harness):
    shutil.rmtree(harness.plugin / "skills")

    completed = harness.run("chat", "-Q", "-q", "Hello")

    assert "No skills in" in completed.stderr
    assert "hermes plugins install" in completed.stderr
    assert count_bootstraps(harness.pop_prompts()[0]) == 0


def test_every_skill_loads_by_qualified_name(start_session):
    prompts = start_session().run_turn("Hello", *map(load_skill, SKILLS))

    for skill, prompt in zip(SKILLS.values(), prompts[1:], strict=True):
        fragments = skill.body.split("${HERMES_SKILL_DIR}")
        assert all(fragment in json.loads(prompt.results[0])["content"] for fragment in fragments)


def test_manifests_are_identical_and_compatible():
    manifest = yaml.safe_load((ROOT / "plugin.yaml").read_text())

    assert (ROOT / ".hermes-plugin/plugin.yaml").read_text() == (ROOT / "plugin.yaml").read_text()
    assert "manifest_version" not in manifest
    assert (manifest["kind"], manifest["python_runtime"]) == ("standalone", "external")
    assert f'version = "{manifest["version"]}"' in (ROOT / "pyproject.toml").read_text()
    assert manifest["requires_hermes"] == f">={PINNED_VERSION}"


def test_command_dependencies_do_not_apply_to_hermes_interpreter():
    """Hermes 0.21.5 reports each dependency whose marker applies as installed, though it installs none."""
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]

    assert [spec for spec in dependencies if "python_version >= '3.15'" not in spec] == []
