import json
from pathlib import Path

import pytest

import support.plugin  # noqa: F401
from support.sample_project import TEST_COMMAND, write_files

# isort: split
from superpowers_plugin.verification.project.detection import detect_test_command
from superpowers_plugin.verification.records.history import MAX_TURNS, ConversationHistory
from superpowers_plugin.verification.records.model import RunOutcome, SuiteRun, TurnRecord, TurnStatus
from superpowers_plugin.verification.records.report import format_json_report, format_text_report
from superpowers_plugin.verification.records.store import HistoryStore
from superpowers_plugin.verification.records.summary import format_summary


def redact(text):
    return text.replace("hunter2", "***")


def test_history_survives_a_restart(conversation, tmp_path):
    conversation.run(
        f"sed -i 's/def test_add/def add/' tests/test_money.py; echo 1/0 >> money.py; {TEST_COMMAND}"
    )
    conversation.end_turn(["tax.py"])
    store, history = HistoryStore(tmp_path / "turns"), conversation.verifier.history
    store.save(history, redact)
    assert store.load("session") == store.load_latest() == history
    [turn] = json.loads(format_json_report(history))["turns"]
    assert turn["weakened_tests"] == [{"file": "tests/test_money.py", "name": "test_add", "kind": "renamed"}]
    assert "renamed: tests/test_money.py test_add\n  blocked and not written: tax.py" in format_text_report(
        history
    )


@pytest.mark.parametrize(
    "content", ["", "[]", '{"version": 2}', '{"version": 1, "session_id": "a", "turns": [{}]}']
)
def test_unreadable_history_counts_as_none(tmp_path, content):
    store = HistoryStore(tmp_path / "turns")
    store.save(ConversationHistory("a"), redact)
    next(store.directory.iterdir()).write_text(content)
    assert (store.load("a"), store.load_latest()) == (None, None)


def test_version_1_record_loads_unchanged():
    stored = json.loads(Path(__file__).with_name("history_v1.json").read_text())
    history = ConversationHistory.from_json(stored)
    assert history.to_json(redact) == stored
    assert "TESTS FAILED (1 of 3: test_double); 1 test newly skipped" in format_summary(history.turns[0])


def test_secret_in_a_command_is_not_stored(conversation):
    conversation.run(f"PASSWORD=hunter2 {TEST_COMMAND}")
    conversation.end_turn()
    assert conversation.verifier.history.known_commands
    assert "hunter2" not in json.dumps(conversation.verifier.history.to_json(redact))


def test_history_is_bounded_and_keeps_true_counts():
    names = [f"tests/test_a.py::test_{index}" for index in range(5000)]
    runs = [SuiteRun("pytest", RunOutcome.FAILED, 1, 10, 5000, 0, names) for _ in range(60)]
    record = TurnRecord(TurnStatus.FAILED, "", 0, names, 5000, runs, deciding_run_index=0)
    history = ConversationHistory("a")
    for _ in range(MAX_TURNS + 5):
        stored = history.add_turn(record, redact)
    assert (len(history.turns), len(stored.test_runs), len(stored.changed_files)) == (MAX_TURNS, 21, 200)
    assert format_summary(stored) == (
        "Superpowers: 5000 files changed; TESTS FAILED (5000 of 5010: test_0, test_1, test_2 and 4997 more)"
    )


def test_summary_is_at_most_two_lines_of_plain_text():
    record = TurnRecord(
        TurnStatus.UNVERIFIED, "no tests found", changed_file_count=1, is_design_unapproved=True
    )
    record.blocked_files = ["a\x1b[2J\n.py"]
    assert format_summary(record).splitlines() == [
        "Superpowers: 1 file changed; not verified (no tests found)",
        "Superpowers: blocked and not written: a [2J .py; design not approved",
    ]
    assert format_summary(TurnRecord()) == ""


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"package.json": '\ufeff{"scripts": {"test": "rm x"}}', "yarn.lock": ""}, "yarn test"),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, None),
        ({"package.json": "[", "a.test.js": "require('node:test')"}, "node --test"),
        ({"Makefile": "all:\r\ntest: all\r\n", "go.mod": ""}, "make test"),
        ({"go.mod": ""}, "go test ./..."),
        ({"uv.lock": "", "tests/test_a.py": "def test_a(): ..."}, "uv run python -m pytest"),
        ({"tests/test_a.py": "class A(TestCase): ..."}, "python3 -m unittest discover -s tests"),
        ({"Gemfile": "", "spec/a_spec.rb": ""}, "bundle exec rspec"),
        ({"app.py": ""}, None),
    ],
)
def test_test_command_is_detected(tmp_path, files, expected):
    write_files(tmp_path, files)
    assert detect_test_command(tmp_path, list(files)) == expected
