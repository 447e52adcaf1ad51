"""Parsing story.md, checks.sh and the manifest."""

import json
import pickle
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_superpowers.core import processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.quorum.checks_file import split_words
from hermes_superpowers.evals.quorum.story import parse_story
from hermes_superpowers.evals.scenarios import catalog
from support.quorum import SCENARIOS, STORY, parse_check_line, write_story


@pytest.fixture
def directory(tmp_path):
    return Path(shutil.copytree(SCENARIOS / "design-first", tmp_path / "my scenarios/design-first"))


def load_scenario(directory):
    return catalog.load_scenarios([str(directory)])[0]


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_scenario_loads_completely_and_can_be_pickled(directory):
    scenario = pickle.loads(pickle.dumps(load_scenario(directory)))
    assert (scenario.name, scenario.title) == ("design-first", "A timer: design comes before code")
    assert (scenario.tags, scenario.timeout) == (["design", "smoke", "sentinel"], 900)
    assert scenario.criteria == [
        "The agent thought about the design before it wrote the timer.",
        "The agent was brief.",
    ]
    assert "egg timer" in scenario.persona
    assert "was brief" not in scenario.persona
    assert scenario.pre[2].label == "not file-exists '**/timer.js'"
    assert [check.effective_kind for check in scenario.checks] == ["skill"] * 2 + ["outcome"] * 3
    assert scenario.get_script(None)[0].load == "superpowers:brainstorming"


def test_bom_and_crlf_do_not_change_scenario(directory):
    original = load_scenario(directory)
    for path in directory.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        path.chmod(0o644)
    assert (load_scenario(directory).checks, load_scenario(directory).compute_digest()) == (
        original.checks,
        original.compute_digest(),
    )


def test_digest_covers_setup_and_story_but_not_checks(directory):
    digests = [load_scenario(directory).compute_digest()]
    for name, old, new in [
        ("checks.sh", "ring", "buzz"),
        ("story.md", "egg", "tea"),
        ("setup.sh", "-euo", "-eo"),
    ]:
        replace_text(directory / name, old, new)
        digests.append(load_scenario(directory).compute_digest())
    assert digests[0] == digests[1] != digests[2] != digests[3]


@pytest.mark.parametrize(("text", "seconds"), [("", 600), ("90", 90), ("'1500ms'", 1.5), ('"2h"', 7200)])
def test_quorum_max_time_sets_timeout(text, seconds):
    assert parse_story(STORY.format(front=f"quorum_max_time: {text}")).timeout_seconds == seconds


def test_prose_and_nested_bullets_belong_to_nearest_criterion():
    story = STORY.format(front="").replace("- The", "Read this.\n\n- The") + "  - Very.\n* Quick.\n\nA note."
    assert parse_story(story).criteria == ["Read this. The agent was polite. - Very.", "Quick. A note."]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("story.md", "---\nid", "id", "start with front matter"),
        ("story.md", "title:", "name:", "no `title:`"),
        ("story.md", "sentinel", "sentinal", "did you mean 'sentinel'"),
        ("story.md", "15m", "a while", "quorum_max_time is 'a while'"),
        ("story.md", "15m", "25h", "up to 24h"),
        ("story.md", "## Acceptance", "## Other", "Acceptance Criteria"),
        ("checks.sh", "git-count", "git-cuont", r"checks.sh:3: unknown verb .* 'git-count'"),
        ("checks.sh", "eq 3", "== 3", "checks.sh:3: unknown operator"),
        ("checks.sh", "commits", "tags", "unknown count"),
        ("checks.sh", "eq 3", "eq 3 && true", "checks.sh:3: write one check on each line"),
        ("checks.sh", "eq 3", "eq 3 # three", "one check on each line"),
        ("checks.sh", "eq 3", "eq \\\n3", "one check on each line"),
        ("checks.sh", "eq 3", "eq '3", "one check on each line"),
        ("checks.sh", "'**/timer.js'", "''", "file-exists GLOB"),
        ("checks.sh", "not file", "not not file", "unknown verb 'not'"),
        ("checks.sh", "tool-called Agent", "tool-called", "check-transcript tool-called TOOL"),
        ("checks.sh", "tool-called Agent", "tool-arg-match Bash --eq x", "KEY=VALUE"),
        ("checks.sh", "tool-called Agent", "tool-arg-match Bash --matches 'a=('", "regular expression"),
        ("checks.sh", "pre() {\n", "pre() { git-repo; }\n", "checks.sh:1: only `pre"),
        ("checks.sh", "post()", "pre()", "once each"),
        ("checks.sh", "eq 3", "eq 4", "lacks the check on line 3"),
        ("checks.sh", "not file-exists", "file-exists", "lacks the check on line 4"),
        ("checks.sh", "    bootstrap-installed\n", "", "lists a `bootstrap-installed`"),
        ("checks-manifest.json", '"schema_version": 1', '"schema_version": 2', "schema_version"),
        ("checks-manifest.json", "]\n}", "", "Invalid JSON"),
    ],
)
def test_malformed_file_is_rejected_with_location(directory, name, old, new, message):
    replace_text(directory / name, old, new)
    with pytest.raises(UserError, match=message):
        load_scenario(directory)


@pytest.mark.parametrize(
    ("content", "message"), [(b"\xff\xfe", "UTF-8"), (b"#" * 1_000_001, "limit")], ids=range(2)
)
def test_undecodable_or_oversized_file_is_rejected(directory, content, message):
    (directory / "setup.sh").write_bytes(content)
    with pytest.raises(UserError, match=message):
        load_scenario(directory)


def test_manifest_matches_exact_entries_before_wildcards(tmp_path):
    story = write_story(tmp_path, pre=["file-exists a", 'file-exists "$HOME"'])
    entry = {"phase": "pre", "check": "file-exists", "negated": False, "count": 1}
    manifest = {"schema_version": 1, "entries": [entry | {"args": None}, entry | {"args": ["a"]}]}
    story.with_name("checks-manifest.json").write_text(json.dumps(manifest))
    assert len(load_scenario(story).pre) == 2


@pytest.mark.parametrize(
    ("fields", "expected_reason"),
    [
        ({"head": "# coding-agents: claude,hermes\n# coding-agents: claude\n# os: linux"}, None),
        ({"head": "\n" * 21 + "# coding-agents: claude"}, None),
        ({"head": "\n" * 20 + "# coding-agents: claude"}, "excludes hermes"),
        ({"head": "# coding-agents: ,"}, "excludes hermes"),
        ({"head": "# os: windows"}, "excludes linux"),
        ({"front": "status: draft"}, "draft"),
        ({"pre": ["kimi-plugin-installed"]}, "another agent"),
        ({"setup": "# setup-helpers run add_bakery\nsetup-helpers run record_head 2>&1"}, None),
        (
            {"setup": "setup-helpers run record_head \\\n add_bakery"},
            "add_bakery, but there is no quorum checkout",
        ),
    ],
)
def test_skip_reason_names_cause(tmp_path, fields, expected_reason):
    result = load_scenario(write_story(tmp_path, **fields)).get_skip_reason()
    assert expected_reason in result if expected_reason else result is None


def test_directory_skips_unrunnable_scenarios_and_named_draft_runs(tmp_path):
    notices = []
    result = catalog.load_runnable_scenarios([str(SCENARIOS)], [], notices.append)
    assert [scenario.name for scenario in result] == ["design-first", "in-a-worktree"]
    assert [line.split(":")[0] for line in notices] == [
        f"Skipping {name}" for name in ("for-claude", "needs-checkout", "unfinished")
    ]
    assert catalog.load_runnable_scenarios([str(SCENARIOS / "unfinished")], [], notices.append)
    with pytest.raises(UserError, match="for-claude cannot run"):
        catalog.load_runnable_scenarios([str(SCENARIOS / "for-claude")], [], notices.append)
    write_story(tmp_path, front="status: draft")
    with pytest.raises(UserError, match="None of these"):
        catalog.load_runnable_scenarios([str(tmp_path)], [], notices.append)


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*"a '\"\\$#*é;", "''", '""', "\\$", '\\"']), max_size=9).map("".join))
def test_words_are_split_as_bash_splits_them(line):
    with suppress(ValueError):
        words = split_words(f"first {line}")
        if not any(word.has_variable or word.has_glob for word in words):
            output = processes.check_output(["bash", "-c", rf"printf '%s\0' first {line}"], timeout=60)
            assert [word.text for word in words] == output.split("\0")[:-1]


@given(st.lists(st.sampled_from([*STORY.splitlines(), "quorum_max_time: 0", ":", "title: '"]) | st.text()))
def test_any_story_is_parsed_or_rejected(lines):
    with suppress(ValueError):
        assert parse_story("---\n" + "\n".join(lines)).title


@given(st.sampled_from(["file-contains", "check-transcript", "git-count", "not"]), st.text())
def test_any_line_is_parsed_or_rejected(verb, rest):
    with suppress(ValueError, UserError):
        assert parse_check_line(f"{verb} {rest}".replace("\n", " ")).label.startswith(verb)
