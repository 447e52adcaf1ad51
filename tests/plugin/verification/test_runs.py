"""Test commands and their output.

runner_output/ holds real output for a suite of three tests, with paths shortened and library stack frames
removed: pytest 9.2, Python 3.15, Node.js 26, Jest 30, Vitest 5, Mocha 12, Go 1.26, Cargo 1.95, Maven 3.8 with
Surefire 3.2, and RSpec 3.12.
"""

import json
import random
from pathlib import Path

import pytest

import support.plugin  # noqa: F401

# isort: split
from superpowers_plugin.verification.records.summary import shorten_test_name
from superpowers_plugin.verification.runs.command_line import analyze_command_line
from superpowers_plugin.verification.runs.outcome import determine_outcome
from superpowers_plugin.verification.runs.output import parse_runner_output

CAPTURES = [
    {"runner": path.stem, **json.loads(line)}
    for path in sorted(Path(__file__).with_name("runner_output").iterdir())
    for line in path.read_text(encoding="utf-8").splitlines()
]
UNCOUNTED = {("go test ./...", "passing"), ("go test ./...", "all_skipped"), ("go test ./...", "failing")}


def parametrize_captures(*cases):
    selected = [capture for capture in CAPTURES if capture["case"] in cases]
    return pytest.mark.parametrize("capture", selected, ids=lambda item: f"{item['case']}: {item['command']}")


def get_output(command, case):
    return next(item["output"] for item in CAPTURES if (item["command"], item["case"]) == (command, case))


def analyze(command, test_command=""):
    return analyze_command_line(command, "/project", "/home/user", test_command)


def get_result(command, output, exit_code, test_command=""):
    line = analyze(command, test_command)
    assert line.invocations
    return determine_outcome(line, command, output, exit_code)


@parametrize_captures("passing")
def test_passing_run_has_its_counts(capture):
    outcome, report, _ = get_result(capture["command"], capture["output"], 0)
    if capture["command"] == "mvn -o -B -q test":  # It prints nothing.
        assert outcome == "indeterminate"
    elif (capture["command"], "passing") in UNCOUNTED:
        assert (outcome, report.has_uncounted_passes) == ("passed", True)
    else:
        assert (outcome, report.passed_count, report.failed_count, report.skipped_count) == (
            "passed",
            2,
            0,
            1,
        )


@parametrize_captures("failing")
def test_failing_run_names_its_tests_even_with_a_hidden_exit_code(capture):
    outcome, report, _ = get_result(f"{capture['command']} || true", capture["output"], 0)
    names = sorted(shorten_test_name(name).lower()[-6:] for name in report.failing_tests)
    assert (outcome, report.failed_count, names) == ("failed", 2, ["rounds", "totals"])
    assert report.passed_count == 1 or (capture["command"], "failing") in UNCOUNTED


@parametrize_captures("all_skipped", "none_collected")
def test_run_without_an_executed_test_proves_nothing(capture):
    result = get_result(capture["command"], capture["output"], capture["exit_code"])
    if (capture["command"], capture["case"]) in UNCOUNTED:
        assert capture["output"].startswith("ok ")  # Without -v, Go prints the same as for a pass.
    else:
        reason = "every test was skipped" if capture["case"] == "all_skipped" else "no tests ran"
        assert (result.outcome, result.reason) == ("indeterminate", reason)


@parametrize_captures("build_error")
def test_build_error_is_a_failure(capture):
    assert get_result(f"{capture['command']} | cat", capture["output"], 0).outcome == "failed"


@parametrize_captures("failing", "build_error")
def test_no_excerpt_of_a_failing_run_passes(capture):
    lines, command = capture["output"].splitlines(), capture["command"]
    excerpts = {
        f"grep -i {word}": [row for row in lines if word in row.lower()] for word in ("pass", "ok", "ran")
    }
    for count in range(1, len(lines) + 1):
        excerpts.update({f"head -{count}": lines[:count], f"tail -{count}": lines[-count:]})
    for program, excerpt in excerpts.items():
        assert get_result(f"{command} 2>&1 | {program}", "\n".join(excerpt), 0).outcome != "passed", program


@parametrize_captures("failing")
def test_output_truncated_by_hermes_still_fails(capture):
    output = capture["output"]
    truncated = f"{output[:40]}\n\n... [OUTPUT TRUNCATED - 900 chars omitted out of 51000 total] ...\n\n"
    result = get_result(capture["command"], truncated + output[len(output) // 3 :], capture["exit_code"])
    assert result.outcome == "failed"


@pytest.mark.parametrize(
    ("command", "exit_code", "expected"),
    [
        ("pytest -q 2>&1 | tail -1", 0, "passed"),
        ("pytest -q | grep passed", 0, "passed"),
        ("pytest -q > run.log 2>&1; tail -20 run.log", 0, "passed"),
        ("pytest -q && git commit -m done", 1, "passed"),
        ("pytest -q --cov --cov-fail-under=99", 1, "failed"),
        ("pytest -q > new.log; cat old.log", 0, "indeterminate"),
        ("pytest -q >/dev/null; echo '2 passed, 1 skipped in 0.01s'", 0, "indeterminate"),
        ("pytest -q & cat old.log", 0, "indeterminate"),
        ("pytest -q a; pytest -q b | head -0", 0, "indeterminate"),
        ("make test | head -3", 0, "indeterminate"),
        ("pytest -q", 124, "indeterminate"),
    ],
)
def test_passing_summary_counts_only_if_it_is_the_result(command, exit_code, expected):
    assert get_result(command, get_output("pytest -q", "passing"), exit_code).outcome == expected


@pytest.mark.parametrize(
    ("command", "test_command", "exit_code", "expected"),
    [
        ("./ci verify", "./ci verify", 0, "passed"),
        ("cd /project && ./ci verify 2>&1", "./ci verify", 3, "failed"),
        ("./ci verify || true", "./ci verify", 0, "indeterminate"),
        ("./ci verify | tail", "./ci verify", 0, "indeterminate"),
        ("set -o pipefail; ./ci verify | tail", "./ci verify", 1, "failed"),
        ("./ci verify", "./ci verify", 127, "indeterminate"),
        ("cmake . && ./ci", "cmake . && ./ci", 0, "passed"),
        ("make test", "make test", 2, "failed"),
        ("make test", "", 0, "indeterminate"),
        ("python3 -m pytest", "python3 -m pytest", 1, "indeterminate"),
    ],
)
def test_unknown_output_counts_by_exit_code_only_for_test_command(command, test_command, exit_code, expected):
    assert get_result(command, "some output", exit_code, test_command).outcome == expected


@pytest.mark.parametrize(
    "command",
    [
        ".venv/bin/pytest -x -q --tb short",
        "uv run --with pytest-cov pytest tests/",
        "poetry run python -m pytest -n 4 -p no:cacheprovider",
        "python3.12 -u -m unittest discover -s tests -v",
        "python -m coverage run -m pytest",
        "timeout 60 env CI=1 npm run test",
        "python manage.py test",
        "npx --yes vitest run",
        "pnpm exec jest --ci",
        "yarn jest",
        "node --test",
        "go test -race -count=1 ./...",
        "cargo +nightly test --workspace",
        "./mvnw -B clean test",
        "bundle exec rspec --format documentation",
        "make -j 4 check",
        "tox -e py312",
        "./run_tests.sh",
    ],
)
def test_whole_suite_command_is_recognized_and_repeatable(command):
    [invocation] = analyze(command).invocations
    assert (invocation.rerun_command, invocation.call.paths, invocation.call.filters) == (command, (), ())


@pytest.mark.parametrize(
    "command",
    [
        "pytest tests/test_a.py",
        "pytest -k 'a and not b'",
        "pytest tests/test_a.py::test_b",
        "python -m unittest tests.test_a",
        "python tests/test_a.py",
        "npm test -- -t rounds",
        "npm run test:unit",
        "go test ./money",
        "go test -run TestA ./...",
        "cargo test rounds",
        "mvn test -Dtest=MoneyTest",
        "rspec spec/a_spec.rb:4",
    ],
)
def test_selection_is_recognized(command):
    [invocation] = analyze(command).invocations
    assert invocation.call.paths or invocation.call.filters


@pytest.mark.parametrize(
    "command",
    [
        "echo pytest",
        "pip install pytest",
        "cat tests/test_a.py",
        "git commit -m 'npm test'",
        "pytest --collect-only",
        "command -v pytest",
        "test -f a.py",
        "cat > run.sh <<'END'\npytest\nEND",
        "python -c 'import pytest'",
        "mvn package -DskipTests",
        "npm run build",
    ],
)
def test_other_command_is_no_test_run(command):
    assert analyze(command).invocations == []


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("rm -rf build && pytest -q 2>&1 | tail -5 && git push", ("/project", "pytest -q")),
        (
            "cd 'my api' && PYTHONPATH=$PWD/src pytest > out.log",
            ("/project/my api", "PYTHONPATH=${PWD}/src pytest"),
        ),
        (
            "source .venv/bin/activate; export DB=test; pytest",
            ("/project", "source .venv/bin/activate && export DB=test && pytest"),
        ),
        ("(cd web && ls); bash -lc 'pytest -k \"a b\"; deploy'", ("/project", "pytest -k 'a b'")),
        ("node --test test/*.js", ("/project", "node --test test/*.js")),
        ("mvn -q test", ("/project", "mvn test")),
        ("pytest $(touch a)", ("/project", "")),
        ("source deploy.sh && pytest", ("/project", "")),
        ("for f in a b; do pytest $f; done", ("/project", "")),
        ("make test deploy", ("/project", "")),
        ("mvn install", ("/project", "")),
        ("npx jest -u", ("/project", "")),
        ("npm run test:watch", ("/project", "")),
        ("pytest --snapshot-update", ("/project", "")),
    ],
)
def test_rerun_command_repeats_no_side_effect(command, expected):
    [invocation] = analyze(command).invocations
    assert (invocation.directory, invocation.rerun_command) == expected


def test_random_commands_and_output_raise_nothing():
    generator = random.Random(1)
    words = [
        "pytest",
        "npm",
        "test",
        "run",
        "make",
        "-C",
        "uv",
        "--directory",
        "cd",
        "(",
        ")",
        "|",
        "&&",
        ";",
        "&",
        ">",
        "$(",
        "`",
        "'",
        '"',
        "-m",
        "python",
        "go",
        "--",
        "mvn",
        "=",
        "\n",
    ]
    lines = [line for capture in CAPTURES for line in capture["output"].splitlines()]
    for _ in range(1500):
        line = analyze(" ".join(generator.choices(words, k=generator.randrange(12))))
        assert all("\0" not in invocation.rerun_command for invocation in line.invocations)
    for _ in range(200):
        assert parse_runner_output("\n".join(generator.choices(lines, k=20))).passed_count >= 0
