"""The gate's parsers compared with independent implementations (shlex, git), and against arbitrary input."""

import shlex
import subprocess
from contextlib import suppress
from functools import partial

from hypothesis import given, settings
from hypothesis import strategies as st

import support.plugin  # noqa: F401
from superpowers_plugin.gate.detection import WorkspaceContext, predict_source_writes
from superpowers_plugin.gate.detection.change_set import AnalysisLimitExceeded, ChangeSet
from superpowers_plugin.gate.detection.python.evaluator import evaluate_python
from superpowers_plugin.gate.detection.shell.evaluator import evaluate_shell
from superpowers_plugin.gate.detection.shell.parser import parse_shell
from support import corpus

CONTEXT = WorkspaceContext("/srv/app", "/srv/app", "/srv/hermes", local=False)
ENTRIES = corpus.read_entries(corpus.DIRECTORY / "tuning.txt")
seeded_settings = partial(settings, deadline=None, derandomize=True, database=None)


def join_samples(*choices, max_size=12):
    return st.lists(st.sampled_from(choices), max_size=max_size).map("".join)


SPECIAL_TEXT = join_samples(
    *"'\"\\$`(){}<>|&;#*\n\t é", "a.py", "rm a.py", "> a.py", "<<E", "E", "$(", "do ", "done", "if "
)
WORD = st.lists(
    SPECIAL_TEXT.map(shlex.quote)
    | join_samples("a", " ", "'", ">", '\\"', "\\\\", "\\n").map('"{}"'.format)
    | st.just("\\ "),
    min_size=1,
    max_size=3,
).map("".join)


@seeded_settings(max_examples=150)
@given(st.lists(WORD, min_size=1, max_size=4).map(" ".join))
def test_word_splitting_matches_shlex(arguments):
    [[command]], _ = parse_shell(f"echo {arguments}")
    assert ["".join(part.value for part in word) for word in command.words[1:]] == shlex.split(arguments)


@seeded_settings(max_examples=150)
@given(SPECIAL_TEXT)
def test_quoted_text_neither_causes_nor_hides_a_write(text):
    for command in (f"git commit -m {shlex.quote(text)}", f"cat > a.md <<'END'\n{text}\nEND"):
        assert predict_source_writes("terminal", {"command": f"{command}\ntouch b.py"}, CONTEXT) == ["b.py"]


@seeded_settings(max_examples=500)
@given(st.sampled_from(ENTRIES), st.integers(0, 150), st.integers(0, 20), SPECIAL_TEXT)
def test_evaluators_raise_nothing_for_mutated_commands(entry, start, length, noise):
    text = entry.text[:start] + noise + entry.text[start + length :]
    changes = ChangeSet(CONTEXT)
    with suppress(AnalysisLimitExceeded):
        if entry.prompt == "$":
            evaluate_shell(changes, text, CONTEXT.cwd, [])
        else:
            evaluate_python(changes, text, CONTEXT.cwd, [], partial(evaluate_shell, changes))
    assert not any("\0" in path for path in changes.source_writes)


SEGMENT = st.sampled_from(["a", "b", "*", "**", "*.py", "a.py", "?.py", "[ab]*", "[!a].py"])
RULE = st.tuples(
    st.sampled_from(["", "!", "/", "!/", "#"]),
    st.lists(SEGMENT, min_size=1, max_size=3).map("/".join),
    st.sampled_from(["", "/", " "]),
).map("".join)
RULES = st.lists(RULE, max_size=4).map("\n".join)
FILES = [f"{directory}{name}.py" for directory in ("", "a/", "b/", "a/a/", "a/b/", "b/a/b/") for name in "ab"]


@seeded_settings(max_examples=100)
@given(RULES, RULES)
def test_ignore_rules_match_git_check_ignore(tmp_path_factory, root_rules, nested_rules):
    repo = tmp_path_factory.mktemp("ignore")
    env = corpus.build_environment(repo)
    subprocess.run(["git", "init", "-q", "--template="], cwd=repo, env=env, check=True)
    (repo / "a").mkdir()
    (repo / ".gitignore").write_text(root_rules)
    (repo / "a/.gitignore").write_text(nested_rules)
    git = subprocess.run(["git", "check-ignore", *FILES], cwd=repo, env=env, capture_output=True, text=True)
    context = WorkspaceContext(str(repo), str(repo), "", local=True)
    assert [
        f for f in FILES if not predict_source_writes("write_file", {"path": f}, context)
    ] == git.stdout.split()
