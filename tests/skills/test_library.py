"""The skills' format, sizes and declarations."""

import re

import pytest
import skills_ref

from support import skill_library as library
from support.skill_library import NAMES, SKILLS, read_skill_text

EDITS = {
    "hold": "brainstorming writing-plans",
    "allow": "dispatching-parallel-agents executing-plans finishing-a-development-branch "
    "making-small-changes receiving-code-review subagent-driven-development systematic-debugging "
    "test-driven-development writing-skills",
    # These are loaded in the middle of other work, and must neither open nor close the gate.
    "": "delegating-work diagnosing-superpowers requesting-code-review using-git-worktrees using-superpowers "
    "verification-before-completion",
}
# Evals match these literally.
INTERFACE = {
    "brainstorming": ["docs/superpowers/specs/"],
    "writing-plans": ["docs/superpowers/plans/", "none - requirements"],
    "subagent-driven-development": [
        ".superpowers/sdd/",
        "progress.md",
        "Task 3: complete",
        "fix round 2/5",
        "parked",
        "Ruling: <decision> — <reason>",
    ],
    "using-git-worktrees": [".worktrees/"],
    "finishing-a-development-branch": ["`discard`"],
}


@pytest.mark.parametrize("name", NAMES)
def test_reference_parser_accepts_skill_and_agrees_with_plugin(name):
    assert skills_ref.validate(SKILLS / name) == []
    reference, parsed = skills_ref.read_properties(SKILLS / name), library.parse_skills()[name]
    assert (parsed.description, parsed.trigger) == (
        reference.description,
        reference.metadata["superpowers-trigger"],
    )


def test_the_validator_rejects_a_misnamed_skill(tmp_path):
    (tmp_path / "SKILL.md").write_text(read_skill_text("brainstorming"), encoding="utf-8")
    assert skills_ref.validate(tmp_path)


def test_each_skill_declares_the_expected_edits():
    declared = {name: skill.edit_policy or "" for name, skill in library.parse_skills().items()}
    assert declared == {name: edits for edits, names in EDITS.items() for name in names.split()}
    assert sorted(declared) == NAMES


def test_skill_that_blocks_edits_names_one_that_allows_them():
    for name in EDITS["hold"].split():
        assert any(f"superpowers:{other}" in read_skill_text(name) for other in EDITS["allow"].split())


def test_sizes_are_within_limits():
    assert library.count_feature_bytes() <= library.MAX_FEATURE_BYTES
    assert len(library.build_bootstrap()) <= library.MAX_BOOTSTRAP_CHARS
    assert len(read_skill_text("making-small-changes").split()) <= library.MAX_SMALL_CHANGE_WORDS


def test_no_skill_sends_the_model_to_load_the_verification_skill():
    """The plugin checks the tests itself, so that load would only cost a request."""
    assert [
        name for name in NAMES if "superpowers:verification-before-completion" in read_skill_text(name)
    ] == []


def test_no_skill_is_long_enough_for_newer_hermes_to_prune():
    assert [name for name in NAMES if len(read_skill_text(name)) > 5_000] == []


@pytest.mark.parametrize("name", INTERFACE)
def test_paths_and_markers_are_kept(name):
    assert [token for token in INTERFACE[name] if token not in read_skill_text(name)] == []


def test_the_manual_lists_every_skill_with_its_edits():
    page = (SKILLS.parent / "docs/skills.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| \[([\w-]+)\]\(\.\./skills/\1/SKILL\.md\) \|.*\| ?(\w*) \|$", page)
    assert dict(rows) == {name: skill.edit_policy or "" for name, skill in library.parse_skills().items()}
